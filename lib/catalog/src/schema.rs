//! What is done with compiled schemas, whichever format they came from.

mod expand;
mod loose;
mod portable;
mod shape;

use serde_json::{Map, Value};

pub(crate) use expand::linked;
pub(crate) use loose::loose;
pub(crate) use portable::portable;
pub(crate) use shape::{Shape, Types};

use crate::Definitions;

pub(crate) type Object = Map<String, Value>;

/// How large a schema may be when it is written out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    /// About how much is written before nothing more is opened.
    pub bytes: usize,
    /// The longest description. With 0 there are none.
    pub description_bytes: usize,
}

/// Keywords that say something of a value without limiting it.
pub(crate) const ANNOTATIONS: [&str; 5] = [
    "description",
    "default",
    "deprecated",
    "readOnly",
    "writeOnly",
];

/// Puts a sentence before the description of an object schema, or the one that it inherits.
pub(crate) fn lead_with(definitions: &Definitions, schema: &mut Value, sentence: &str) {
    let rest = Shape::of(definitions, &[schema])
        .text("description")
        .unwrap_or_default();
    schema["description"] = format!("{sentence} {rest}").trim_end().into();
}

/// Adds a sentence to the description of a schema.
pub(crate) fn note(schema: &mut Object, sentence: &str) {
    let text = match schema
        .get("description")
        .and_then(Value::as_str)
        .map(str::trim_end)
    {
        None | Some("") => sentence.to_owned(),
        Some(text) if text.ends_with(char::is_alphanumeric) => format!("{text}. {sentence}"),
        Some(text) => format!("{text} {sentence}"),
    };
    schema.insert("description".into(), text.into());
}

/// An object with one member. Unlike `json!`, this does not copy the value.
pub(crate) fn keyword(name: &str, value: impl Into<Value>) -> Object {
    Object::from_iter([(name.to_owned(), value.into())])
}

/// Refers to a definition.
pub(crate) fn reference(name: &str) -> Object {
    keyword("$ref", [Definitions::PREFIX, name].concat())
}

/// An object schema that takes these properties and no others.
pub(crate) fn closed_object(properties: Object, required: Vec<String>) -> Object {
    let mut schema = keyword("type", "object");
    schema.insert("properties".into(), properties.into());
    schema.insert("required".into(), required.into());
    schema.insert("additionalProperties".into(), false.into());
    schema
}

/// Adds prose, if there is any, to the description of a schema, and marks it if it is deprecated.
pub(crate) fn annotate(schema: &mut Object, prose: &str, deprecated: bool) {
    if !prose.is_empty() {
        note(schema, prose);
    }
    if deprecated {
        schema.insert("deprecated".into(), true.into());
    }
}

/// The schemas under `combinator`, or the only one as it is.
pub(crate) fn combine(combinator: &str, mut schemas: Vec<Value>) -> Value {
    match schemas.len() {
        0 => Object::new().into(),
        1 => schemas.remove(0),
        _ => keyword(combinator, schemas).into(),
    }
}

/// The items of a JSON array. Anything else has none.
pub(crate) fn list(value: Option<&Value>) -> &[Value] {
    value.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// How many arrays and objects are around the innermost part of a value.
pub(crate) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Calls `visit` on each schema directly inside `schema`.
pub(crate) fn for_each_child(schema: &mut Object, mut visit: impl FnMut(&mut Object)) {
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "$defs", Value::Object(named)) => {
                named
                    .values_mut()
                    .filter_map(Value::as_object_mut)
                    .for_each(&mut visit);
            }
            ("anyOf" | "allOf", Value::Array(schemas)) => {
                schemas
                    .iter_mut()
                    .filter_map(Value::as_object_mut)
                    .for_each(&mut visit);
            }
            ("items" | "additionalProperties", Value::Object(child)) => visit(child),
            _ => {}
        }
    }
}
