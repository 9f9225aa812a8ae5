//! The words in the upper levels of an operation's schemas.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use serde_json::Value;

use super::{profile::Field, summary::line, words::words};
use crate::{Definitions, Schema};

/// The most schemas, names and values read for the arguments, or the answer, of one operation.
const MAX_STEPS: usize = 600;
const MAX_ENUM_VALUES: usize = 100;
const MAX_NOTE_BYTES: usize = 120;

pub struct SchemaWords<'a> {
    definitions: &'a Definitions,
    /// Many operations refer to the same large definitions.
    parsed: HashMap<String, Rc<Value>>,
}

struct Walk {
    field: Field,
    texts: Vec<(Field, Vec<String>)>,
    followed: HashSet<String>,
    steps: usize,
}

impl<'a> SchemaWords<'a> {
    pub fn new(definitions: &'a Definitions) -> Self {
        Self {
            definitions,
            parsed: HashMap::new(),
        }
    }

    pub fn of(&mut self, schema: &Schema, field: Field) -> Vec<(Field, Vec<String>)> {
        let mut walk = Walk {
            field,
            texts: Vec::new(),
            followed: HashSet::new(),
            steps: 0,
        };
        self.read(&schema.parse(), 2, &mut walk);
        walk.texts
    }

    fn read(&mut self, schema: &Value, levels: usize, walk: &mut Walk) {
        walk.steps += 1;
        if walk.is_spent() {
            return;
        }
        if let Some(name) = Definitions::referred_by(schema)
            && walk.followed.insert(name.to_owned())
            && let Some(definition) = self.definition(name)
        {
            if walk.field == Field::Answer {
                walk.texts
                    .extend([words(name), note(&definition)].map(|text| (Field::Topic, text)));
            }
            self.read(&definition, levels, walk);
        }
        let list = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
        let branches = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(list);
        for part in branches.chain(schema.get("items")).take(MAX_STEPS) {
            self.read(part, levels, walk);
        }
        let values = list("enum")
            .take(MAX_ENUM_VALUES)
            .chain(schema.get("const"));
        let values = values.filter_map(Value::as_str);
        walk.texts
            .extend(values.map(|value| (walk.field, words(value))));
        let properties = schema["properties"].as_object().filter(|_| levels > 0);
        for (name, property) in properties.into_iter().flatten() {
            if walk.is_spent() {
                break;
            }
            walk.texts.push((walk.field, words(name)));
            if walk.field != Field::Answer {
                walk.texts.push((Field::ArgumentNote, note(property)));
                self.read(property, levels - 1, walk);
            }
        }
    }

    fn definition(&mut self, name: &str) -> Option<Rc<Value>> {
        let schema = self.definitions.get(name)?;
        let parsed = self.parsed.entry(name.to_owned());
        Some(parsed.or_insert_with(|| Rc::new(schema.parse())).clone())
    }
}

impl Walk {
    fn is_spent(&self) -> bool {
        self.steps + self.texts.len() > MAX_STEPS
    }
}

fn note(schema: &Value) -> Vec<String> {
    words(&line(
        schema["description"].as_str().unwrap_or(""),
        MAX_NOTE_BYTES,
    ))
}
