//! Reads JSON Schemas into shapes, naming what is shared and what is large.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{
    shape::{Direction, Member, NameId, Named, Notes, Shape},
    text::{TypeNames, string_literal},
};
use crate::{Definitions, Operation, Schema, search::summary::line, text::clip};

/// A nested type of more bytes gets a name, so that it can be left out and asked for.
const MAX_INLINE_BYTES: usize = 400;
const MAX_DOC_BYTES: usize = 160;
const MAX_DEFAULT_BYTES: usize = 40;
const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;
const BINARY: &str = "{ mimeType: string; base64: string }";

pub struct Reader<'a> {
    definitions: &'a Definitions,
    ids: HashMap<String, NameId>,
    /// Definitions that were referred to and are still to be read. Chains of them can be long.
    pending: Vec<(NameId, Value)>,
    named: Vec<Named>,
    names: TypeNames,
}

/// Where a schema stands, which gives it a name if it needs one.
#[derive(Clone, Copy)]
struct Place<'a> {
    owner: &'a str,
    member: &'a str,
    is_root: bool,
}

impl<'a> Place<'a> {
    fn root(owner: &'a str) -> Self {
        Self {
            owner,
            member: "",
            is_root: true,
        }
    }

    fn within(owner: &'a str, member: &'a str) -> Self {
        Self {
            owner,
            member,
            is_root: false,
        }
    }

    fn member_or(self, fallback: &'a str) -> &'a str {
        match self.member {
            "" => fallback,
            member => member,
        }
    }
}

impl<'a> Reader<'a> {
    pub fn new(definitions: &'a Definitions) -> Self {
        let (ids, pending, named, names) = Default::default();
        Self {
            definitions,
            ids,
            pending,
            named,
            names,
        }
    }

    /// The input and the answer of an operation.
    pub fn operation(
        &mut self,
        tool: &str,
        operation: &Operation,
        output: Option<&Schema>,
    ) -> (Shape, Shape) {
        let owner = operation.id.as_deref().unwrap_or(tool);
        let arguments = operation.input.parse();
        let mut input = self.shape(&arguments, Place::root(owner));
        if let Shape::Object(members, rest) = &mut input {
            for member in &mut *members {
                accept_long_id(member, &arguments);
            }
            if members.is_empty() && other_members(&arguments).next().is_none() {
                *rest = None;
            }
        }
        let output = output.map(Schema::parse);
        let output = match &output {
            Some(schema) if schema["format"] == "binary" => Shape::atom(BINARY),
            Some(schema) => self.shape(schema, Place::within(owner, "result")),
            None => Shape::Any,
        };
        (input, output)
    }

    pub fn finish(mut self) -> (Vec<Named>, TypeNames) {
        while let Some((id, schema)) = self.pending.pop() {
            let owner = &self.named[id].name.clone();
            self.named[id].shape = self.shape(&schema, Place::root(owner));
        }
        (self.named, self.names)
    }

    fn shape(&mut self, schema: &Value, place: Place) -> Shape {
        if *schema == false {
            return Shape::atom("never");
        }
        let kinds: Vec<&str> = match &schema["type"] {
            Value::Array(kinds) => kinds.iter().filter_map(Value::as_str).collect(),
            kind => kind
                .as_str()
                .or_else(|| implied_kind(schema))
                .into_iter()
                .collect(),
        };
        let shape = match literals(schema) {
            Some(literals) => self.name_if_large(literals, place),
            None => self.combine(schema, &kinds, place),
        };
        let null = kinds.contains(&"null").then(|| Shape::atom("null"));
        Shape::union([shape].into_iter().chain(null))
    }

    /// All that a schema's keywords say together, apart from `null`.
    fn combine(&mut self, schema: &Value, kinds: &[&str], place: Place) -> Shape {
        let mut parts: Vec<Shape> = self
            .reference(schema)
            .map(Shape::Named)
            .into_iter()
            .collect();
        parts.extend(list(schema, "allOf").map(|part| self.shape(part, place)));
        for keyword in ["oneOf", "anyOf"] {
            let place = Place::within(place.owner, place.member);
            let branches: Vec<_> = list(schema, keyword)
                .map(|b| self.shape(b, place))
                .collect();
            if !branches.is_empty() {
                parts.push(Shape::union(branches));
            }
        }
        let is_told = parts.iter().any(|part| *part != Shape::Any);
        let own: Vec<Shape> = (kinds.iter().filter(|kind| **kind != "null"))
            .filter(|kind| !is_told || ["object", "array"].contains(kind))
            .map(|kind| self.of_kind(kind, schema, place))
            .collect();
        if !own.is_empty() || (!is_told && kinds == ["null"]) {
            parts.push(Shape::union(own));
        }
        match Shape::intersection(parts) {
            // The name goes to the items, or to what stands beside `null`.
            array @ Shape::Array(_) => array,
            shape => self.name_if_large(shape, place),
        }
    }

    fn of_kind(&mut self, kind: &str, schema: &Value, place: Place) -> Shape {
        match kind {
            "string" | "boolean" | "number" => Shape::atom(kind),
            "integer" if is_wide(schema) => number_or_digits(),
            "integer" => Shape::atom("number"),
            "array" => {
                let place = Place::within(place.owner, place.member_or("item"));
                let schemas = list(schema, "prefixItems").chain(schema.get("items"));
                let items: Vec<Shape> = schemas.map(|item| self.shape(item, place)).collect();
                Shape::Array(Box::new(if items.is_empty() {
                    Shape::Any
                } else {
                    Shape::union(items)
                }))
            }
            "object" => self.object(schema, place.owner),
            _ => Shape::Any,
        }
    }

    fn object(&mut self, schema: &Value, owner: &str) -> Shape {
        let required: HashSet<&str> = (list(schema, "allOf").chain([schema]))
            .flat_map(|part| list(part, "required").filter_map(Value::as_str))
            .collect();
        let mut members = Vec::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            members.push(Member {
                name: name.clone(),
                shape: self.shape(property, Place::within(owner, name)),
                required: required.contains(name.as_str()),
                notes: self.notes_through_reference(property),
            });
        }
        let others: Vec<Shape> = other_members(schema)
            .map(|other| self.shape(other, Place::within(owner, "value")))
            .collect();
        let rest = match (members.is_empty(), others.is_empty()) {
            (true, false) => Some(Shape::union(others)),
            (false, true) => None,
            // An index signature has to admit every named member too.
            _ => Some(Shape::Any),
        };
        Shape::Object(members, rest.map(Box::new))
    }

    fn reference(&mut self, schema: &Value) -> Option<NameId> {
        let name = Definitions::referred_by(schema)?;
        if let Some(id) = self.ids.get(name) {
            return Some(*id);
        }
        let (id, definition) = (self.named.len(), self.definitions.get(name)?.parse());
        let (shape, notes) = (Shape::Any, notes(&definition));
        self.named.push(Named {
            name: self.names.for_definition(name),
            shape,
            notes,
        });
        self.ids.insert(name.to_owned(), id);
        self.pending.push((id, definition));
        Some(id)
    }

    fn notes_through_reference(&mut self, schema: &Value) -> Notes {
        let mut notes = notes(schema);
        for part in list(schema, "allOf").chain([schema]) {
            let inherited = match self.reference(part) {
                Some(id) => self.named[id].notes.clone(),
                None if std::ptr::eq(part, schema) => continue,
                None => self::notes(part),
            };
            notes.only_in = notes.only_in.or(inherited.only_in);
            if notes.doc.is_empty() {
                notes.doc = inherited.doc;
            }
        }
        notes
    }

    fn name_if_large(&mut self, shape: Shape, place: Place) -> Shape {
        if place.is_root || shape.size() <= MAX_INLINE_BYTES {
            return shape;
        }
        let member = place.member_or("variant");
        let name = self.names.claim(&format!("{} {member}", place.owner));
        self.named.push(Named {
            name,
            shape,
            notes: Notes::default(),
        });
        Shape::Named(self.named.len() - 1)
    }
}

fn list<'a>(schema: &'a Value, keyword: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    schema[keyword].as_array().into_iter().flatten()
}

/// The schemas that an object states for members that it does not name.
fn other_members(schema: &Value) -> impl Iterator<Item = &Value> {
    let patterns = schema["patternProperties"].as_object().into_iter();
    (patterns.flat_map(|patterns| patterns.values()))
        .chain(schema.get("additionalProperties"))
        .filter(|other| **other != false)
}

fn implied_kind(schema: &Value) -> Option<&'static str> {
    let has = |keywords: [&str; 2]| keywords.iter().any(|keyword| schema.get(keyword).is_some());
    let is_object = has(["properties", "additionalProperties"]);
    is_object
        .then_some("object")
        .or(has(["items", "prefixItems"]).then_some("array"))
}

fn literals(schema: &Value) -> Option<Shape> {
    let literal = |value: &Value| match value {
        Value::String(text) => Some(Shape::Atom(string_literal(text))),
        Value::Number(number) if !number.is_f64() && is_unsafe(value) => {
            Some(Shape::Atom(format!("\"{number}\"")))
        }
        Value::Array(_) | Value::Object(_) => None,
        other => Some(Shape::Atom(other.to_string())),
    };
    let values = list(schema, "enum").chain(schema.get("const"));
    let literals: Vec<Shape> = values.map(literal).collect::<Option<_>>()?;
    (!literals.is_empty()).then(|| Shape::union(literals))
}

fn is_unsafe(number: &Value) -> bool {
    number
        .as_f64()
        .is_some_and(|number| number.abs() > MAX_SAFE_INTEGER)
}

fn upper_bound(schema: &Value) -> Option<&Value> {
    schema.get("maximum").or(schema.get("exclusiveMaximum"))
}

/// Whether an integer's format or bounds say that it may pass 2^53.
fn is_wide(schema: &Value) -> bool {
    let is_64_bit = schema["format"]
        .as_str()
        .is_some_and(|format| format.ends_with("64"));
    upper_bound(schema).map_or(is_64_bit, is_unsafe) || is_unsafe(&schema["minimum"])
}

fn number_or_digits() -> Shape {
    Shape::union([Shape::atom("number"), Shape::atom("string")])
}

/// Descriptions often say `int64` of an id in answers, and only `integer` where it is passed back.
fn accept_long_id(member: &mut Member, arguments: &Value) {
    let schema = &arguments["properties"][&member.name];
    let is_id = member.name == "id" || ["_id", "Id", "ID"].iter().any(|s| member.name.ends_with(s));
    let is_unbounded = upper_bound(schema).is_none() && schema.get("format").is_none();
    if is_id && is_unbounded && schema["type"] == "integer" && member.shape.is("number") {
        member.shape = number_or_digits();
    }
}

fn notes(schema: &Value) -> Notes {
    let description = line(schema["description"].as_str().unwrap_or(""), MAX_DOC_BYTES);
    let format = schema["format"]
        .as_str()
        .filter(|f| f.starts_with("date") || *f == "byte");
    let default = schema
        .get("default")
        .filter(|value| !value.is_null())
        .map(Value::to_string);
    let parts = [
        (!description.is_empty()).then_some(description),
        format.map(|format| format!("@format {}", clip(format, MAX_DEFAULT_BYTES))),
        default
            .filter(|text| text.len() <= MAX_DEFAULT_BYTES)
            .map(|text| format!("@default {text}")),
        (schema["deprecated"] == true).then(|| "@deprecated".to_owned()),
    ];
    let only_in = [
        ("readOnly", Direction::Output),
        ("writeOnly", Direction::Input),
    ]
    .into_iter()
    .find_map(|(keyword, direction)| (schema[keyword] == true).then_some(direction));
    Notes {
        doc: parts.into_iter().flatten().collect::<Vec<_>>().join(" "),
        only_in,
    }
}
