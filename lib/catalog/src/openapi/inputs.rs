//! Collects the flat arguments of one operation, under names that every client accepts.

use serde_json::Value;

use crate::{
    Schema,
    arguments::Rules,
    schema::{Object, keyword},
    text::{UniqueNames, is_safe, sanitise},
};

const MAX_NAME: usize = 64;
/// Leaves room for a number.
const MAX_DERIVED_NAME: usize = 58;

#[derive(Default)]
pub struct Inputs {
    names: UniqueNames,
    properties: Object,
    required: Vec<String>,
    /// The schema of arguments that are not declared, if there may be any.
    pub additional: Option<Value>,
    pub description: Option<String>,
    pub rules: Rules,
}

impl Inputs {
    /// The argument for each of these names on the wire. A name that is fine as it is never
    /// gives way to one that had to be changed.
    pub fn name_all(&mut self, wire_names: &[&str]) -> Vec<String> {
        let is_fine = |name: &str| is_safe(name, &['.', '-'], MAX_NAME);
        let kept: Vec<bool> = wire_names
            .iter()
            .map(|name| is_fine(name) && self.names.reserve(name))
            .collect();
        let name = |(wire, kept): (&&str, bool)| {
            if kept {
                return wire.to_string();
            }
            let mut clean = sanitise(wire, &['.', '-']);
            clean.truncate(MAX_DERIVED_NAME);
            let argument = self
                .names
                .claim(if clean.is_empty() { "param" } else { &clean });
            if !is_fine(wire) {
                self.rules
                    .aliases
                    .entry(wire.to_string())
                    .or_insert_with(|| argument.clone());
            }
            argument
        };
        wire_names.iter().zip(kept).map(name).collect()
    }

    /// An argument that has no name on the wire.
    pub fn name(&mut self, wish: &str) -> String {
        self.names.claim(wish)
    }

    pub fn has(&self, argument: &str) -> bool {
        self.properties.contains_key(argument)
    }

    pub fn add(&mut self, argument: &str, schema: Value, required: bool) {
        self.properties.insert(argument.into(), schema);
        self.required.extend(required.then(|| argument.into()));
    }

    pub fn finish(self) -> (Schema, Rules) {
        let mut schema = keyword("type", "object");
        schema.extend(
            self.description
                .map(|text| ("description".into(), text.into())),
        );
        schema.insert("properties".into(), self.properties.into());
        schema.insert("required".into(), self.required.into());
        schema.insert(
            "additionalProperties".into(),
            self.additional.unwrap_or(false.into()),
        );
        (Schema::new(&schema.into()), self.rules)
    }
}
