//! Turns the request body of an operation into arguments: its fields where they fit beside the
//! parameters, and otherwise one argument, `body`.

use std::collections::{HashMap, HashSet};

use http::HeaderValue;
use serde_json::{Value, json};

use super::{
    documents::Node,
    fields::{Fields, is_file},
    inputs::Inputs,
    media::Kind,
    parameters::annotate,
    schemas::Schemas,
};
use crate::{
    Definitions,
    request::{Body, Encoding, Files, Parameter, Source, file_schema},
    schema::{Shape, Types, combine, keyword, lead_with},
};

/// One media type that the body can be sent as.
struct Offer {
    kind: Kind,
    media_type: String,
    media: Node,
}

pub fn compile(
    schemas: &mut Schemas,
    mut node: Node,
    parameters: &[Parameter],
    inputs: &mut Inputs,
) -> Result<Option<Body>, String> {
    let mut offers = offers(content(&mut node)).into_iter();
    let Some(mut offer) = offers.next() else {
        return Ok(None);
    };
    let others: Vec<_> = offers.collect();
    let mut schema = schemas.import(offer.media.take("schema")).checked()?;
    if offer.kind == Kind::Multipart
        && Shape::of(&schemas.definitions, &[&schema])
            .types()
            .is(Types::STRING)
    {
        // A part needs a name, and this is the one that such descriptions take for granted.
        schema = json!({"properties": {"file": schema}, "required": ["file"]});
    }
    let encoding = encoding(offer.kind, &Shape::of(&schemas.definitions, &[&schema]));
    let mut body = Body {
        source: Source::Flat {
            renamed: HashMap::new(),
        },
        required: node.flag("required") == Some(true),
        encoding,
        media_type: concrete(&offer.media_type, encoding),
        array_media_type: None,
        media_type_argument: None,
        fields: HashMap::new(),
    };
    inputs.rules.null_removes = offer.kind == Kind::MergePatch;

    let choices = alternatives(&offer, &others, encoding);
    let takes_json_patch = encoding == Encoding::Json
        && choices
            .iter()
            .chain([&&offer])
            .any(|choice| choice.kind == Kind::JsonPatch);
    let upload = others.iter().find(|other| {
        matches!(encoding, Encoding::Json | Encoding::Form) && other.kind == Kind::Multipart
    });
    let upload = upload.map(|upload| {
        (
            schemas.import(upload.media.clone().take("schema")).schema,
            upload,
        )
    });

    let definitions = &schemas.definitions;
    let shape = Shape::of(definitions, &[&schema]);
    let mut fields = Fields::of(&shape);
    if matches!(encoding, Encoding::Form | Encoding::Multipart) {
        body.fields = fields.as_form(definitions, &offer.media, encoding == Encoding::Multipart);
    }
    let taken: HashSet<_> = parameters
        .iter()
        .flat_map(|p| [p.name.as_str(), &p.argument])
        .collect();
    let is_flat = encoding.has_fields()
        && !takes_json_patch
        && is_plain_object(&shape)
        && !fields
            .offered
            .keys()
            .any(|name| taken.contains(name.as_str()));
    let cost = fields.cost;
    body.source = if is_flat {
        fields.offer_undeclared(&shape, &taken);
        if let Some((schema, upload)) = upload {
            let files = Fields::of(&Shape::of(definitions, &[&schema]));
            body.fields
                .extend(fields.adopt_files(files, definitions, &upload.media, &taken));
        }
        flatten(definitions, fields, &body, inputs)
    } else {
        schema = match encoding {
            Encoding::Json if takes_json_patch => with_json_patch(schema, offer.kind, &mut body),
            Encoding::Json => schema,
            Encoding::Form | Encoding::Multipart => fields.into_schema(),
            Encoding::Text if is_scalar(&shape) && !is_file(&shape) => schema,
            Encoding::Text => json!({"type": "string"}),
            Encoding::Binary => keyword("anyOf", file_schema(false).to_vec()).into(),
        };
        annotate(definitions, &mut schema, &node);
        if !encoding.has_fields() {
            lead_with(
                definitions,
                &mut schema,
                &format!("Sent as {}.", offer.media_type),
            );
        }
        Source::Argument(add_whole(schema, &body, inputs))
    };
    schemas.documents.spend(cost);

    if !choices.is_empty() {
        body.media_type_argument = Some(add_media_types(&offer, &choices, inputs));
    }
    Ok(Some(body))
}

/// Adds the one argument that holds the whole body, and gives its name.
fn add_whole(schema: Value, body: &Body, inputs: &mut Inputs) -> String {
    let wish = if inputs.has("body") {
        "requestBody"
    } else {
        "body"
    };
    let argument = inputs.name(wish);
    inputs.add(&argument, schema, body.required);
    if body.encoding == Encoding::Form {
        inputs.rules.textual.insert(argument.clone());
    }
    if body.encoding.has_fields() {
        inputs.rules.wrapper = Some(argument.clone());
    }
    argument
}

/// Adds the argument that chooses a media type, and gives its name.
fn add_media_types(usual: &Offer, others: &[&Offer], inputs: &mut Inputs) -> String {
    let offers = [&usual].into_iter().chain(others);
    let names: Vec<_> = offers.map(|offer| offer.media_type.as_str()).collect();
    let description = format!(
        "The media type of the body; {} by default.",
        usual.media_type
    );
    let argument = inputs.name("contentType");
    let schema = json!({"type": "string", "description": description, "enum": names});
    inputs.add(&argument, schema, false);
    argument
}

/// A body that has a `schema` in place of `content`, or is a schema itself, is JSON.
fn content(body: &mut Node) -> Node {
    const TELLING: [&str; 7] = [
        "content",
        "schema",
        "type",
        "properties",
        "allOf",
        "oneOf",
        "anyOf",
    ];
    let schema = match TELLING
        .into_iter()
        .find(|key| body.value.get(key).is_some())
    {
        None | Some("content") => return body.take("content"),
        Some("schema") => body.take("schema").value,
        Some(_) => body.value.clone(),
    };
    body.with(|_| json!({"application/json": {"schema": schema}}))
}

/// The best first.
fn offers(Node { document, value }: Node) -> Vec<Offer> {
    let Value::Object(content) = value else {
        return Vec::new();
    };
    let offer = |(media_type, value): (String, Value)| Offer {
        kind: Kind::of(&media_type),
        media_type,
        media: Node { document, value },
    };
    let mut offers: Vec<_> = content.into_iter().map(offer).collect();
    offers.sort_by_key(|offer| offer.kind);
    offers
}

fn encoding(kind: Kind, shape: &Shape) -> Encoding {
    let is_string = shape.types().is(Types::STRING);
    match kind {
        Kind::Form if is_string => Encoding::Text,
        Kind::Form => Encoding::Form,
        Kind::Multipart => Encoding::Multipart,
        Kind::Text => Encoding::Text,
        Kind::Binary => Encoding::Binary,
        _ if is_file(shape) => Encoding::Binary,
        Kind::Any | Kind::Yaml if is_string => Encoding::Text,
        // JSON is YAML too.
        _ => Encoding::Json,
    }
}

/// A media type without wildcards.
fn concrete(media_type: &str, encoding: Encoding) -> HeaderValue {
    let stated = HeaderValue::try_from(media_type)
        .ok()
        .filter(|_| !media_type.contains('*'));
    stated.unwrap_or(HeaderValue::from_static(match encoding {
        Encoding::Json => "application/json",
        Encoding::Form => "application/x-www-form-urlencoded",
        Encoding::Multipart => "multipart/form-data",
        Encoding::Text => "text/plain; charset=utf-8",
        Encoding::Binary => "application/octet-stream",
    }))
}

/// The other media types that the same argument can be sent as, where that changes its meaning:
/// kinds of patch, or of text.
fn alternatives<'a>(chosen: &Offer, others: &'a [Offer], encoding: Encoding) -> Vec<&'a Offer> {
    let fits = |other: &&Offer| match encoding {
        Encoding::Json => {
            chosen.kind != Kind::Json && (other.kind.is_json() || other.kind == Kind::Yaml)
        }
        Encoding::Text => matches!(other.kind, Kind::Text | Kind::Yaml),
        _ => false,
    };
    let is_concrete = |offer: &Offer| {
        !offer.media_type.contains('*') && HeaderValue::try_from(&offer.media_type).is_ok()
    };
    others
        .iter()
        .filter(|other| is_concrete(chosen) && is_concrete(other))
        .filter(fits)
        .collect()
}

fn is_plain_object(shape: &Shape) -> bool {
    shape.types().is(Types::OBJECT)
        && (shape.get("properties").is_some() || shape.is_closed() && shape.unions.is_empty())
}

fn is_scalar(shape: &Shape) -> bool {
    !shape.types().has(Types::OBJECT) && !shape.types().has(Types::ARRAY)
}

fn with_json_patch(schema: Value, chosen: Kind, body: &mut Body) -> Value {
    let steps = json!({
        "type": "array",
        "description": "A JSON Patch, sent as application/json-patch+json.",
        "items": {
            "type": "object",
            "properties": {
                "op": {"type": "string", "enum": ["add", "remove", "replace", "move", "copy", "test"]},
                "path": {"type": "string"},
                "from": {"type": "string"},
                "value": {},
            },
            "required": ["op", "path"],
        },
    });
    body.array_media_type = Some(HeaderValue::from_static("application/json-patch+json"));
    combine(
        "anyOf",
        (chosen != Kind::JsonPatch)
            .then_some(schema)
            .into_iter()
            .chain([steps])
            .collect(),
    )
}

fn flatten(definitions: &Definitions, fields: Fields, body: &Body, inputs: &mut Inputs) -> Source {
    let wire_names: Vec<_> = fields.offered.keys().map(String::as_str).collect();
    let arguments = inputs.name_all(&wire_names);
    let mut renamed = HashMap::new();
    for ((name, mut schema), argument) in fields.offered.into_iter().zip(arguments) {
        if argument != name {
            lead_with(definitions, &mut schema, &format!("The field `{name}`."));
        }
        inputs.add(&argument, schema, fields.required.contains(&name));
        let is_file = (body.fields.get(&name)).is_some_and(|field| field.files != Files::None);
        let is_text = body.encoding != Encoding::Json && !is_file;
        if is_text {
            inputs.rules.textual.insert(argument.clone());
        }
        if !body.required && !fields.required.is_empty() {
            inputs.rules.optional_group.insert(argument.clone());
        }
        if argument != name {
            renamed.insert(argument, name);
        }
    }
    inputs.rules.tolerated = fields.read_only;
    inputs.additional = fields.additional;
    inputs.description = fields.description;
    Source::Flat { renamed }
}
