//! Respells the parameters and responses of Swagger 2.0 as OpenAPI 3 has them.

use serde_json::{Value, json};

use super::{documents::Node, media::Kind};
use crate::schema::{Object, keyword, list};

/// Gives a parameter that states its type directly a `schema` and a `style`.
pub fn upgrade_parameter(parameter: &mut Value) {
    let Value::Object(fields) = parameter else {
        return;
    };
    if fields.contains_key("schema") || fields.contains_key("content") {
        return;
    }
    let mut schema = fields.clone();
    schema.shift_remove("required");
    schema.entry("type").or_insert("string".into());
    if schema["type"] == "array" && !fields.contains_key("style") && !fields.contains_key("explode")
    {
        let collection = fields.get("collectionFormat").and_then(Value::as_str);
        let style = match collection {
            Some("ssv") => Some("spaceDelimited"),
            Some("tsv") => Some("tabDelimited"),
            Some("pipes") => Some("pipeDelimited"),
            _ => None,
        };
        fields.insert("explode".into(), (collection == Some("multi")).into());
        fields.extend(style.map(|style| ("style".into(), style.into())));
    }
    fields.insert("schema".into(), schema.into());
}

/// The request body that `body` or `formData` parameters stand for.
pub fn request_body(parameters: &mut [Node], consumes: &Value) -> Option<Node> {
    let takes = |kind| names(consumes).any(|name| Kind::of(name) == kind);
    // Beside the fields of a multipart form, a `body` is one more part.
    let has_parts =
        takes(Kind::Multipart) && parameters.iter().any(|p| p.value["in"] == "formData");
    if !has_parts
        && let Some(body) = parameters
            .iter_mut()
            .find(|parameter| parameter.value["in"] == "body")
    {
        return Some(body.with(|body| {
            let content = content(&body["schema"], consumes);
            json!({"required": body["required"], "description": body["description"], "content": content})
        }));
    }
    let (mut properties, mut encoding, mut required) = (Object::new(), Object::new(), Vec::new());
    let (mut document, mut has_file) = (None, false);
    for field in parameters
        .iter_mut()
        .filter(|parameter| matches!(parameter.text("in"), Some("formData" | "body")))
    {
        let name = field.text("name").unwrap_or("body").to_owned();
        document = Some(field.document);
        required.extend((field.flag("required") == Some(true)).then(|| name.clone()));
        let schema = field.take("schema").value;
        let is_file = schema["type"] == "file" || schema["items"]["type"] == "file";
        has_file |= is_file;
        if !is_file {
            encoding.insert(
                name.clone(),
                json!({"style": field.value["style"], "explode": field.value["explode"]}),
            );
        }
        properties.insert(name, schema);
    }
    let is_multipart = has_file || takes(Kind::Multipart) && !takes(Kind::Form);
    let media_type = if is_multipart {
        "multipart/form-data"
    } else {
        "application/x-www-form-urlencoded"
    };
    let schema = json!({"type": "object", "properties": properties, "required": required});
    let content = keyword(media_type, json!({"schema": schema, "encoding": encoding}));
    Some(Node {
        document: document?,
        value: json!({"required": !required.is_empty(), "content": content}),
    })
}

/// The media types in a list, or the one that stands in its place.
fn names(media_types: &Value) -> impl Iterator<Item = &str> {
    let listed = list(Some(media_types)).iter();
    listed.chain([media_types]).filter_map(Value::as_str)
}

/// `schema` under each of `media_types`, or as JSON if there are none.
pub fn content(schema: &Value, media_types: &Value) -> Value {
    const MAX_MEDIA_TYPES: usize = 16;
    let mut names: Vec<_> = names(media_types).collect();
    if names.is_empty() {
        names.push("*/*");
    }
    names
        .into_iter()
        .take(MAX_MEDIA_TYPES)
        .map(|name| (name, json!({"schema": schema})))
        .collect()
}
