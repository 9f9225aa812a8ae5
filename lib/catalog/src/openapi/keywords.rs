//! Rewrites the keywords of one schema as JSON Schema 2020-12 has them, and mends or drops those
//! that are written wrongly, so that the result is always a valid schema.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_json::{Value, json};

use crate::{
    request::scalar_text,
    schema::{ANNOTATIONS, Object, Types, depth, keyword, list, note},
};

const COUNTS: [&str; 6] = [
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
];
const FLAGS: [&str; 4] = ["uniqueItems", "deprecated", "readOnly", "writeOnly"];
/// How deeply a `default` or a member of an `enum` may be nested.
const MAX_VALUE_DEPTH: usize = 8;
/// The longest `pattern` or `default`.
const MAX_TEXT_BYTES: usize = 4096;

/// Which patterns both JavaScript and the validator can run.
#[derive(Default)]
pub struct Patterns(HashMap<String, bool>);

impl Patterns {
    fn is_usable(&mut self, pattern: &str) -> bool {
        *self.0.entry(pattern.into()).or_insert_with(|| {
            // `/a/i` is how JavaScript writes a pattern, and as a pattern it matches nothing useful.
            let is_delimited = pattern.starts_with('/')
                && pattern
                    .trim_end_matches(['g', 'i', 'm', 's', 'u'])
                    .ends_with('/');
            pattern.len() <= MAX_TEXT_BYTES
                && !is_delimited
                && jsonschema_regex::is_valid_ecma_regex(pattern)
                && jsonschema_regex::to_standard_regex(pattern)
                    .is_ok_and(|p| regex_syntax::parse(&p).is_ok())
        })
    }
}

pub fn is_nullable(source: &Object) -> bool {
    let says_so = |schema: &Object| {
        ["nullable", "x-nullable"]
            .iter()
            .any(|k| schema.get(*k) == Some(&true.into()))
    };
    let only_says_so = |part: &Object| says_so(part) && !part.contains_key("properties");
    says_so(source)
        || list(source.get("type")).iter().any(|name| name == "null")
        || list(source.get("allOf"))
            .iter()
            .filter_map(Value::as_object)
            .any(only_says_so)
}

pub fn required(source: &Object) -> IndexSet<String> {
    list(source.get("required"))
        .iter()
        .map(|name| scalar_text(name).into_owned())
        .collect()
}

/// The properties that apply only under some condition.
pub fn conditional_names(source: &Object) -> Vec<String> {
    let dependent = ["dependentSchemas", "dependencies"]
        .iter()
        .filter_map(|name| source.get(*name)?.as_object())
        .flat_map(Object::values);
    ["then", "else"]
        .iter()
        .filter_map(|name| source.get(*name))
        .chain(dependent)
        .filter_map(|branch| branch["properties"].as_object())
        .flat_map(|properties| properties.keys().cloned())
        .collect()
}

/// The schemas in a list, or in a mapping.
pub fn take_schemas(source: &mut Object, name: &str) -> Vec<Value> {
    let mut schemas = match source.swap_remove(name) {
        Some(Value::Array(schemas)) => schemas,
        Some(Value::Object(schemas)) if name == "patternProperties" => {
            schemas.into_values().collect()
        }
        stated => Vec::from_iter(stated),
    };
    schemas.retain(|schema| schema.is_object() || schema == true);
    schemas
}

/// Adds the keywords of `source` that hold no schemas to `schema`.
pub fn convert(mut source: Object, schema: &mut Object, patterns: &mut Patterns) {
    // Generators put `type: object` beside references to anything.
    let types = if schema.contains_key("$ref") {
        Types::ANY
    } else {
        types(&source)
    };
    schema.extend(types.to_keyword().map(|types| ("type".into(), types)));
    if let Some(description) = source.swap_remove("description").filter(is_prose) {
        schema.insert("description".into(), description);
    }
    format(&source, schema);
    values(&mut source, schema, types);
    bounds(&source, schema);
    for (name, value) in source {
        let value = match name.as_str() {
            name if COUNTS.contains(&name) => number(&value).filter(Value::is_u64),
            name if FLAGS.contains(&name) => Some(value).filter(|flag| flag == true),
            // Steps such as 0.01 have no exact float, so they would refuse good values.
            "multipleOf" => {
                number(&value).filter(|step| step.as_u64().is_some_and(|step| step > 1))
            }
            "default" => retyped(value, types).filter(|default| {
                !default.is_null() && default.to_string().len() <= MAX_TEXT_BYTES
            }),
            "pattern" => match value.as_str() {
                Some(pattern) if patterns.is_usable(pattern) => Some(value),
                pattern => {
                    pattern.inspect(|pattern| note(schema, &format!("Pattern: {pattern}")));
                    None
                }
            },
            _ => None,
        };
        schema.extend(value.map(|value| (name, value)));
    }
    if types.is(Types::ARRAY) {
        schema.entry("items").or_insert(json!({}));
    }
}

fn is_prose(text: &Value) -> bool {
    text.as_str().is_some_and(|text| !text.trim().is_empty())
}

fn types(source: &Object) -> Types {
    let named = |name: &Value| match scalar_text(name).to_ascii_lowercase().as_str() {
        "file" | "text" | "date" | "datetime" => Types::STRING,
        "int" | "long" => Types::INTEGER,
        "float" | "double" => Types::NUMBER,
        "bool" => Types::BOOLEAN,
        name => Types::named(name).unwrap_or(Types::ANY),
    };
    match source.get("type") {
        Some(Value::Array(names)) if !names.is_empty() => names.iter().map(named).collect(),
        Some(name @ Value::String(_)) => named(name),
        _ => Types::ANY,
    }
}

/// Every way to say "a file" becomes `format: binary`.
fn format(source: &Object, schema: &mut Object) {
    let text = |name: &str| {
        source
            .get(name)
            .and_then(Value::as_str)
            .filter(|text| !text.is_empty())
    };
    let format = match (text("type"), text("format"), text("contentEncoding")) {
        (Some("file"), ..) | (_, Some("file"), _) | (_, _, Some("binary")) => Some("binary"),
        (_, None, Some(encoding)) => Some(encoding),
        (_, None, None) if text("contentMediaType").is_some_and(|name| !name.ends_with("json")) => {
            Some("binary")
        }
        (_, format, _) => format,
    };
    schema.extend(format.map(|format| ("format".into(), format.into())));
}

fn values(source: &mut Object, schema: &mut Object, types: Types) {
    let stated = match (source.swap_remove("const"), source.swap_remove("enum")) {
        (Some(only), _) => {
            if let Some(title) = source.swap_remove("title").filter(is_prose) {
                schema.entry("description").or_insert(title);
            }
            vec![only]
        }
        (None, Some(Value::Array(values))) => values,
        _ => return,
    };
    // An `enum` of scalars on an array is meant for its items.
    let is_for_items = types.is(Types::ARRAY) && !stated.iter().any(Value::is_array);
    let target = if is_for_items {
        schema.entry("items").or_insert(json!({})).as_object_mut()
    } else {
        Some(schema)
    };
    let Some(target) = target.filter(|target| !target.contains_key("enum")) else {
        return;
    };
    let types = Types::stated(target);
    let mended: Option<IndexSet<_>> = stated
        .into_iter()
        .map(|value| retyped(value, types))
        .collect();
    if let Some(values) = mended.filter(|values| !values.is_empty()) {
        if values.contains(&Value::Null) {
            target.extend(
                (types | Types::NULL)
                    .to_keyword()
                    .map(|types| ("type".into(), types)),
            );
        }
        target.insert("enum".into(), Value::from_iter(values));
    }
}

/// The value as one of `types`, where only quotes are missing or too many.
fn retyped(value: Value, types: Types) -> Option<Value> {
    match value {
        value if depth(&value) > MAX_VALUE_DEPTH => None,
        value if value.is_null() || types.has(Types::of(&value)) => Some(value),
        Value::Number(_) | Value::Bool(_) if types.has(Types::STRING) => {
            Some(value.to_string().into())
        }
        Value::String(text) => serde_json::from_str(&text)
            .ok()
            .filter(|value| types.has(Types::of(value)) && depth(value) == 0),
        _ => None,
    }
}

fn number(value: &Value) -> Option<Value> {
    retyped(value.clone(), Types::NUMBER).filter(Value::is_number)
}

fn bounds(source: &Object, schema: &mut Object) {
    // A bound that only restates 64 bits has often been rounded on its way into the file.
    let bound =
        |name| number(source.get(name)?).filter(|n| n.as_f64().is_some_and(|n| n.abs() < 9e18));
    for (inclusive, exclusive) in [
        ("minimum", "exclusiveMinimum"),
        ("maximum", "exclusiveMaximum"),
    ] {
        let name = if source.get(exclusive) == Some(&true.into()) {
            exclusive
        } else {
            inclusive
        };
        schema.extend(bound(inclusive).map(|bound| (name.into(), bound)));
        schema.extend(bound(exclusive).map(|bound| (exclusive.into(), bound)));
    }
}

/// Writes a converted schema in its simplest form, and lets it be null if it was `nullable`.
pub fn tidy(mut schema: Object, nullable: bool) -> Object {
    unwrap_references(&mut schema);
    merge_constants(&mut schema);
    if !nullable {
        return schema;
    }
    if ["$ref", "allOf", "anyOf"]
        .iter()
        .any(|name| schema.contains_key(*name))
    {
        let (mut outer, inner): (Object, Object) = schema
            .into_iter()
            .partition(|(name, _)| ANNOTATIONS.contains(&name.as_str()));
        outer.extend(keyword(
            "anyOf",
            vec![inner.into(), json!({"type": "null"})],
        ));
        return outer;
    }
    let types = match Types::stated(&schema) {
        Types::ANY if schema.contains_key("properties") => Types::OBJECT,
        Types::ANY if schema.contains_key("items") => Types::ARRAY,
        stated => stated,
    };
    let types = (types | Types::NULL).to_keyword();
    schema.extend(types.map(|types| ("type".into(), types)));
    if let Some(Value::Array(values)) = schema.get_mut("enum")
        && !values.contains(&Value::Null)
    {
        values.push(Value::Null);
    }
    schema
}

/// `allOf` is how OpenAPI 3.0 puts a description beside a reference.
fn unwrap_references(schema: &mut Object) {
    let keywords = || {
        list(schema.get("allOf"))
            .iter()
            .filter_map(Value::as_object)
            .flat_map(Object::keys)
    };
    let mut constraints = keywords().filter(|name| !ANNOTATIONS.contains(&name.as_str()));
    let is_wrapper =
        constraints.next().is_some_and(|name| name == "$ref") && constraints.next().is_none();
    if is_wrapper
        && !schema.contains_key("$ref")
        && let Some(Value::Array(parts)) = schema.shift_remove("allOf")
    {
        schema.shift_remove("type");
        for part in parts.into_iter().rev() {
            let Value::Object(part) = part else { continue };
            for (name, value) in part {
                schema.entry(name).or_insert(value);
            }
        }
    }
}

/// A union of constants is an `enum` with a comment on each value.
fn merge_constants(schema: &mut Object) {
    let variants = list(schema.get("anyOf"));
    let constant = |variant: &Value| match list(variant.get("enum")) {
        [only] => Some(only.clone()),
        _ => None,
    };
    let values: Option<IndexSet<_>> = variants.iter().map(constant).collect();
    let Some(values) = values.filter(|values| !values.is_empty() && !schema.contains_key("enum"))
    else {
        return;
    };
    let meaning = |variant: &Value| {
        Some(format!(
            "{}: {}",
            variant["enum"][0],
            variant["description"].as_str()?
        ))
    };
    let meanings: Vec<_> = variants.iter().filter_map(meaning).collect();
    let types: Types = values.iter().map(Types::of).collect();
    schema.shift_remove("anyOf");
    schema.extend(types.to_keyword().map(|types| ("type".into(), types)));
    schema.insert("enum".into(), Value::from_iter(values));
    if !meanings.is_empty() {
        note(schema, &meanings.join("; "));
    }
}
