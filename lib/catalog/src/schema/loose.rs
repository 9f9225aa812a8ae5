//! An output schema that tells what to expect and refuses nothing. Clients check results against
//! it, and real answers differ from their descriptions.

use serde_json::Value;

use super::{Object, Shape, Types, keyword};
use crate::{Definitions, text::abridge};

const MAX_LEVELS: usize = 3;
const MAX_PROPERTIES: usize = 150;
const DESCRIPTION_BYTES: usize = 100;

/// An answer that is not an object is described as the property `result`.
pub fn loose(definitions: &Definitions, output: Option<&Value>) -> Object {
    let mut schema = keyword("type", "object");
    let Some(output) = output else { return schema };
    let shape = Shape::of(definitions, &[output]);
    let attempt = |levels| {
        let mut room = Some(MAX_PROPERTIES);
        let outline = outline(&shape, levels, &mut room);
        room.map(|_| outline)
    };
    let fitting = (2..=MAX_LEVELS).rev().find_map(attempt);
    let mut outline = fitting.unwrap_or_else(|| outline(&shape, 1, &mut Some(MAX_PROPERTIES)));
    if types(&shape.choices()).has(Types::OBJECT) {
        schema.extend(outline.shift_remove_entry("properties"));
    } else {
        schema.insert("properties".into(), keyword("result", outline).into());
    }
    schema
}

fn types(choices: &[Shape]) -> Types {
    choices.iter().map(Shape::types).collect()
}

/// `room` counts the properties that may still be written, and is gone once some did not fit.
fn outline(shape: &Shape, levels: usize, room: &mut Option<usize>) -> Object {
    let choices = shape.choices();
    let mut schema = describe(shape, types(&choices));
    if levels == 0 {
        return schema;
    }
    match choices.iter().find_map(Shape::items) {
        None => schema.extend(properties(&choices, levels, room)),
        Some(items) => {
            let choices = items.choices();
            let mut item = describe(&items, types(&choices));
            item.extend(properties(&choices, levels, room));
            schema.insert("items".into(), item.into());
        }
    }
    schema
}

fn properties(choices: &[Shape], levels: usize, room: &mut Option<usize>) -> Object {
    let mut properties = Object::new();
    for choice in choices {
        for (name, schemas) in choice.properties() {
            let property = choice.with(&schemas);
            if properties.contains_key(name) || property.flag("writeOnly") {
                continue;
            }
            *room = room.and_then(|room| room.checked_sub(1));
            if room.is_some() {
                properties.insert(name.into(), outline(&property, levels - 1, room).into());
            }
        }
    }
    if properties.is_empty() {
        properties
    } else {
        keyword("properties", properties)
    }
}

fn describe(shape: &Shape, types: Types) -> Object {
    let kind = (types != Types::ANY).then(|| format!("({})", types.names().join(" or ")));
    let prose = shape
        .text("description")
        .map(|text| abridge(text, DESCRIPTION_BYTES));
    let words: Vec<_> = kind.into_iter().chain(prose).collect();
    if words.is_empty() {
        Object::new()
    } else {
        keyword("description", words.join(" "))
    }
}
