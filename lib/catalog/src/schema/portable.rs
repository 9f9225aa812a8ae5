//! The input schema that every model provider takes: no references, a bounded size, and only the
//! keywords that all of them know. Other limits move into descriptions.

use serde_json::{Value, json};

use super::{
    Object, Types,
    expand::{Limits, inlined},
    for_each_child, list, note,
};
use crate::Definitions;

const BYTES: usize = 32 << 10;
const DESCRIPTION_BYTES: usize = 400;
/// Levels of objects and of descriptions, tried in turn until the schema fits.
const STEPS: [(usize, usize); 7] = [(12, 12), (12, 3), (12, 1), (6, 1), (4, 1), (3, 1), (2, 1)];

pub fn portable(definitions: &Definitions, schema: &Value) -> Object {
    let attempt = |(levels, described_levels), bytes| {
        let limits = Limits {
            levels,
            described_levels,
            description_bytes: DESCRIPTION_BYTES,
            bytes,
        };
        inlined(definitions, schema, limits)
    };
    let fitting = STEPS
        .into_iter()
        .map(|step| attempt(step, BYTES))
        .find(|(_, fits)| *fits);
    let (mut schema, _) = fitting.unwrap_or_else(|| attempt((1, 1), 4 * BYTES));
    simplify(&mut schema);
    schema
}

fn simplify(schema: &mut Object) {
    let types = Types::stated(schema);
    exclusive_bound(schema, "exclusiveMinimum", "minimum", "Greater than", 1);
    exclusive_bound(schema, "exclusiveMaximum", "maximum", "Less than", -1);
    enumeration(schema);
    format(schema);
    if let Some(step) = schema.shift_remove("multipleOf") {
        note(schema, &format!("A multiple of {step}."));
    }
    for (flag, sentence) in [
        ("uniqueItems", "No duplicates."),
        ("deprecated", "Deprecated."),
    ] {
        if schema.shift_remove(flag).is_some() {
            note(schema, sentence);
        }
    }
    if types != Types::ANY && types.has(Types::ARRAY) {
        schema.entry("items").or_insert(json!({}));
    }
    if schema.get("additionalProperties") == Some(&json!({})) {
        schema["additionalProperties"] = true.into();
    }
    for_each_child(schema, simplify);
}

fn exclusive_bound(schema: &mut Object, exclusive: &str, inclusive: &str, words: &str, step: i64) {
    let Some(bound) = schema.shift_remove(exclusive) else {
        return;
    };
    note(schema, &format!("{words} {bound}."));
    let whole = bound
        .as_i64()
        .filter(|_| Types::stated(schema).is(Types::INTEGER));
    let nearest = whole.map_or(bound, |bound| bound.saturating_add(step).into());
    schema.entry(inclusive).or_insert(nearest);
}

fn enumeration(schema: &mut Object) {
    let values = list(schema.get("enum"));
    if values
        .iter()
        .all(|value| value.is_string() || value.is_null())
    {
        return;
    }
    let spelled: Vec<_> = values.iter().map(Value::to_string).collect();
    let present = values.iter().filter(|value| !value.is_null());
    let whole: Vec<_> = present
        .map(Value::as_i64)
        .collect::<Option<_>>()
        .unwrap_or_default();
    if let Some((least, most)) = whole.iter().min().zip(whole.iter().max()) {
        schema.insert("minimum".into(), (*least).into());
        schema.insert("maximum".into(), (*most).into());
    }
    schema.shift_remove("enum");
    note(schema, &format!("One of: {}.", spelled.join(", ")));
}

fn format(schema: &mut Object) {
    let sentence = match schema.get("format").and_then(Value::as_str) {
        None | Some("date-time") => return,
        Some("int32" | "float" | "double") => None,
        Some(format @ ("int64" | "uint64")) if Types::stated(schema).is(Types::INTEGER) => {
            Some(format!("Format: {format}; may be given as a string."))
        }
        Some(format) => Some(format!("Format: {format}.")),
    };
    schema.shift_remove("format");
    if let Some(sentence) = sentence {
        note(schema, &sentence);
    }
}
