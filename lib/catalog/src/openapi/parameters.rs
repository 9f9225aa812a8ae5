//! Turns the parameters of an operation into arguments.

use http::HeaderName;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::{
    Root,
    documents::{Documents, Node},
    inputs::Inputs,
    media::Kind,
    schemas::Schemas,
    swagger,
};
use crate::{
    Definitions,
    request::{Format, Location, Parameter, Style, Template},
    schema::{Shape, lead_with},
    text::clip,
};

const MAX_PARAMETERS: usize = 2000;
/// Headers that frame, route or authenticate a request. No argument sets them.
const RESERVED_HEADERS: [&str; 24] = [
    "accept-encoding",
    "authorization",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "cookie",
    "expect",
    "forwarded",
    "host",
    "http2-settings",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-real-ip",
    "x-reshapr-key",
    "x-rewrite-url",
    "via",
];
const RESERVED_PREFIXES: [&str; 2] = ["proxy-", "x-forwarded-"];

/// The parameters in `lists`, where a later one replaces an earlier of that name and location.
pub fn merge(
    documents: &mut Documents,
    lists: impl Iterator<Item = Node>,
) -> Result<Vec<Node>, String> {
    let mut merged = IndexMap::new();
    for Node { document, value } in lists {
        let list = match value {
            Value::Array(list) => list,
            Value::Null => continue,
            _ => return Err("its `parameters` are not a list".into()),
        };
        for value in list.into_iter().filter(|value| !value.is_null()) {
            let mut parameter = documents.dereference(Node { document, value })?;
            // Postman exports the empty row of its table.
            if parameter.value["name"] == "" && parameter.value["in"] != "body" {
                continue;
            }
            let location = parameter.text("in").ok_or("a parameter has no `in`")?;
            let location = match location.to_ascii_lowercase() {
                location if location == "formdata" => "formData".into(),
                location => location,
            };
            parameter.value["in"] = location.as_str().into();
            if parameter.value["name"].is_number() {
                parameter.value["name"] = parameter.value["name"].to_string().into();
            }
            let name = match parameter.text("name") {
                _ if location == "body" => String::new(),
                Some(name) if location == "header" => name.to_ascii_lowercase(),
                name => name.ok_or("a parameter has no `name`")?.to_owned(),
            };
            if location != "body" {
                swagger::upgrade_parameter(&mut parameter.value);
            }
            merged.insert((location, name), parameter);
        }
    }
    Ok(merged.into_values().collect())
}

pub fn compile(
    root: &Root,
    schemas: &mut Schemas,
    template: &Template,
    declared: Vec<Node>,
    inputs: &mut Inputs,
) -> Result<Vec<Parameter>, String> {
    let mut undeclared: IndexSet<_> = template.variables().collect();
    if declared.len() + template.variables().count() > MAX_PARAMETERS {
        return Err(format!(
            "it is over the limit of {MAX_PARAMETERS} parameters"
        ));
    }
    let mut placed = Vec::new();
    for node in declared {
        let name = node.text("name").unwrap_or_default().to_owned();
        let location = match node.text("in").unwrap_or_default() {
            "path" => undeclared
                .shift_remove(name.as_str())
                .then_some(Location::Path),
            "query" => Some(Location::Query),
            "cookie" => Some(Location::Cookie),
            "header" => header(root, &name)?.map(Location::Header),
            "body" | "formData" => None,
            other => {
                return Err(format!(
                    "a parameter has the unknown location `{}`",
                    clip(other, 40)
                ));
            }
        };
        placed.extend(location.map(|location| (name, location, node)));
    }
    placed.extend(undeclared.into_iter().map(|name| {
        (
            name.into(),
            Location::Path,
            Node {
                document: 0,
                value: json!({"schema": {"type": "string"}}),
            },
        )
    }));
    // Where two share a name, the one in the path keeps it.
    placed.sort_by_key(|(_, location, _)| *location != Location::Path);

    let wire_names: Vec<_> = placed.iter().map(|(name, ..)| name.as_str()).collect();
    let arguments = inputs.name_all(&wire_names);
    let mut parameters = Vec::with_capacity(placed.len());
    for ((name, location, mut node), argument) in placed.into_iter().zip(arguments) {
        let is_pair = matches!(location, Location::Query | Location::Cookie);
        let mut format = format(&node, if is_pair { Style::Form } else { Style::Simple });
        let mut schema = node.take("schema");
        if let Some((media_type, media)) = node.value["content"]
            .as_object()
            .and_then(|c| c.iter().next())
        {
            schema.value = media["schema"].clone();
            format = Format::plain(if Kind::of(media_type).is_json() {
                Style::Json
            } else {
                Style::Items
            });
        }
        let mut schema = schemas.import(schema).checked()?;
        annotate(&schemas.definitions, &mut schema, &node);
        if argument != name {
            let place = node.text("in").unwrap_or("path");
            lead_with(
                &schemas.definitions,
                &mut schema,
                &format!("The {place} parameter `{name}`."),
            );
        }
        let is_accept = location == Location::Header(http::header::ACCEPT);
        let required =
            location == Location::Path || node.flag("required") == Some(true) && !is_accept;
        inputs.add(&argument, schema, required);
        if format.style != Style::Json {
            inputs.rules.textual.insert(argument.clone());
        }
        parameters.push(Parameter {
            argument,
            name,
            location,
            format,
        });
    }
    Ok(parameters)
}

/// The header that an argument may set, if it may.
fn header(root: &Root, name: &str) -> Result<Option<HeaderName>, String> {
    let header = HeaderName::try_from(name)
        .map_err(|_| format!("`{}` is not a header name", clip(name, 80)))?;
    // Some servers read `_` as `-`.
    let spelled = header.as_str().replace('_', "-");
    let is_reserved = RESERVED_HEADERS.contains(&spelled.as_str())
        || RESERVED_PREFIXES
            .iter()
            .any(|prefix| spelled.starts_with(prefix))
        || root.credential_headers.contains(header.as_str());
    Ok((!is_reserved).then_some(header))
}

/// Reads `style`, `explode` and `allowReserved`.
pub fn format(node: &Node, default: Style) -> Format {
    let style = match node.text("style") {
        Some("label") => Style::Label,
        Some("matrix") => Style::Matrix,
        Some("simple") => Style::Simple,
        Some("spaceDelimited") => Style::Delimited(" "),
        Some("pipeDelimited") => Style::Delimited("|"),
        Some("tabDelimited") => Style::Delimited("\t"),
        Some("deepObject") => Style::DeepObject,
        _ => default,
    };
    Format {
        style,
        explode: node.flag("explode").unwrap_or(style == Style::Form),
        allow_reserved: node.flag("allowReserved") == Some(true),
    }
}

/// Puts what a parameter or a request body says of itself into its schema.
pub fn annotate(definitions: &Definitions, schema: &mut Value, owner: &Node) {
    if let Some(description) = owner.text("description") {
        let own = schema["description"]
            .as_str()
            .filter(|own| !description.contains(own));
        schema["description"] = match own {
            Some(own) if own.starts_with(description) => own.into(),
            Some(own) => format!("{description}\n\n{own}").into(),
            None => description.into(),
        };
    }
    if owner.flag("deprecated") == Some(true) {
        schema["deprecated"] = true.into();
    }
    // An id that only the server assigns is still an argument when it names what to read.
    if Shape::of(definitions, &[schema]).flag("readOnly") {
        schema["readOnly"] = false.into();
    }
}
