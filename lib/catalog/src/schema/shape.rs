//! A schema seen through its `$ref`s and `allOf`s, as its author meant it: one list of
//! properties, where a later or outer part refines an earlier one.

use std::{collections::HashSet, ops::BitOr, ptr};

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::{ANNOTATIONS, Object, list};
use crate::Definitions;

/// Past these, further parts and choices are ignored, which only loosens a schema.
const MAX_PARTS: usize = 256;
const MAX_CHOICES: usize = 512;

/// A set of JSON types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(u8);

impl Types {
    pub const NONE: Self = Self(0);
    pub const STRING: Self = Self(1);
    pub const INTEGER: Self = Self(2);
    /// Integers are numbers too.
    pub const NUMBER: Self = Self(2 | 4);
    pub const BOOLEAN: Self = Self(8);
    pub const ARRAY: Self = Self(16);
    pub const OBJECT: Self = Self(32);
    pub const NULL: Self = Self(64);
    pub const ANY: Self = Self(127);

    const NAMES: [(&str, Self); 7] = [
        ("string", Self::STRING),
        ("number", Self::NUMBER),
        ("integer", Self::INTEGER),
        ("boolean", Self::BOOLEAN),
        ("array", Self::ARRAY),
        ("object", Self::OBJECT),
        ("null", Self::NULL),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, types)| *types)
    }

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(n) if n.as_f64().is_some_and(|n| n.fract() != 0.0) => Self::NUMBER,
            Value::Number(_) => Self::INTEGER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    /// What the `type` of a schema allows.
    pub fn stated(schema: &Object) -> Self {
        match schema.get("type") {
            Some(Value::String(name)) => Self::named(name).unwrap_or(Self::ANY),
            Some(Value::Array(names)) => names
                .iter()
                .filter_map(|name| Self::named(name.as_str()?))
                .collect(),
            _ => Self::ANY,
        }
    }

    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether these are `other`, null aside.
    pub fn is(self, other: Self) -> bool {
        self | Self::NULL == other | Self::NULL
    }

    pub fn names(self) -> Vec<&'static str> {
        let implied = |types| types == Self::INTEGER && self.has(Self::NUMBER);
        let names = Self::NAMES
            .iter()
            .filter(|(_, types)| self.has(*types) && !implied(*types));
        names.map(|(name, _)| *name).collect()
    }

    /// The value of `type`, unless it would say nothing.
    pub fn to_keyword(self) -> Option<Value> {
        match self.names().as_slice() {
            _ if self == Self::ANY => None,
            [] => None,
            [name] => Some((*name).into()),
            names => Some(names.into()),
        }
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl FromIterator<Types> for Types {
    fn from_iter<I: IntoIterator<Item = Self>>(types: I) -> Self {
        types.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}

#[derive(Clone)]
pub struct Shape<'a> {
    definitions: &'a Definitions,
    /// The schemas that all hold, the one that counts most first.
    parts: Vec<&'a Object>,
    /// Each `anyOf` that offers a real choice.
    pub unions: Vec<&'a [Value]>,
    /// Set by an `anyOf` of one schema and null.
    nullable: bool,
}

impl<'a> Shape<'a> {
    pub fn of(definitions: &'a Definitions, schemas: &[&'a Value]) -> Self {
        let mut shape = Self {
            definitions,
            parts: Vec::new(),
            unions: Vec::new(),
            nullable: false,
        };
        schemas.iter().for_each(|schema| shape.add(schema));
        shape
    }

    fn add(&mut self, schema: &'a Value) {
        let mut pending = vec![schema];
        while let Some(schema) = pending.pop() {
            let Some(part) = schema.as_object() else {
                continue;
            };
            if self.parts.len() == MAX_PARTS || self.parts.iter().any(|seen| ptr::eq(*seen, part)) {
                continue;
            }
            self.parts.push(part);
            pending.extend(Definitions::referred_by(schema).and_then(|n| self.definitions.tree(n)));
            pending.extend(list(part.get("allOf")));
            match list(part.get("anyOf")) {
                [] => {}
                [only] => pending.push(only),
                [one, null] | [null, one] if is_null(null) => {
                    self.nullable = true;
                    pending.push(one);
                }
                variants => self.unions.push(variants),
            }
        }
    }

    /// The shapes without unions that a value may have: this one with a variant of each.
    pub fn choices(&self) -> Vec<Self> {
        let (mut choices, mut pending) = (Vec::new(), vec![self.clone()]);
        let mut made = 0;
        while let Some(mut shape) = pending.pop() {
            let Some(variants) = shape.unions.pop() else {
                choices.push(shape);
                continue;
            };
            if made + variants.len() > MAX_CHOICES {
                choices.push(shape);
                continue;
            }
            made += variants.len();
            pending.extend(variants.iter().rev().map(|variant| {
                let mut choice = shape.clone();
                choice.add(variant);
                choice
            }));
        }
        choices
    }

    /// The choices of all these shapes, each once. None, which allows anything, if there are too many.
    pub fn choices_of(shapes: impl Iterator<Item = Self>) -> Vec<Self> {
        let (mut seen, mut choices) = (HashSet::new(), Vec::new());
        for choice in shapes.flat_map(|shape| shape.choices()) {
            let limits = |part: &&&Object| {
                part.keys()
                    .any(|k| k != "$ref" && !ANNOTATIONS.contains(&k.as_str()))
            };
            let parts = choice.parts.iter().filter(limits);
            if seen.insert(Vec::from_iter(parts.map(|part| ptr::from_ref(*part)))) {
                choices.push(choice);
            }
            if choices.len() > MAX_CHOICES {
                return Vec::new();
            }
        }
        choices
    }

    /// A sentence for a union whose variants each require fields of their own.
    pub fn alternative_requirements(&self) -> Option<String> {
        let variants = self.unions.first().filter(|variants| variants.len() <= 8)?;
        let common = self.required();
        let own = |variant| {
            Vec::from_iter(
                self.with(&[variant])
                    .required()
                    .difference(&common)
                    .copied(),
            )
            .join(" + ")
        };
        let sets: IndexSet<_> = variants.iter().map(own).collect();
        (sets.len() > 1 && !sets.contains(""))
            .then(|| format!("Needs one of: {}.", Vec::from_iter(sets).join("; ")))
    }

    /// Equal for two shapes that are made of the same schemas, however they were reached.
    pub fn identity(&self) -> Vec<usize> {
        let nested = ["properties", "items", "additionalProperties"];
        let parts = self
            .parts
            .iter()
            .filter(|part| nested.iter().any(|k| part.contains_key(*k)));
        // The address of a list is also that of its first variant.
        let unions = self
            .unions
            .iter()
            .map(|variants| variants.as_ptr().addr() + 1);
        parts
            .map(|part| ptr::from_ref(*part).addr())
            .chain(unions)
            .collect()
    }

    pub fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.parts.iter().find_map(|part| part.get(keyword))
    }

    pub fn all(&self, keyword: &str) -> Vec<&'a Value> {
        self.parts
            .iter()
            .filter_map(|part| part.get(keyword))
            .collect()
    }

    pub fn text(&self, keyword: &str) -> Option<&'a str> {
        self.get(keyword)?.as_str()
    }

    pub fn flag(&self, keyword: &str) -> bool {
        self.get(keyword) == Some(&Value::Bool(true))
    }

    /// The types that the parts agree on. Where they contradict each other, any.
    pub fn types(&self) -> Types {
        let common = self
            .parts
            .iter()
            .fold(Types::ANY.0, |all, part| all & Types::stated(part).0);
        let types = match Types(common) {
            Types::NONE if self.parts.iter().any(|p| Types::stated(p) == Types::NULL) => {
                Types::NULL
            }
            Types::NONE => Types::ANY,
            Types::ANY => self.implied_types(),
            types => types,
        };
        if self.nullable {
            types | Types::NULL
        } else {
            types
        }
    }

    pub fn is_nullable(&self) -> bool {
        self.nullable
    }

    fn implied_types(&self) -> Types {
        match self.get("enum") {
            Some(values) => list(Some(values)).iter().map(Types::of).collect(),
            None if self.get("properties").is_some() => Types::OBJECT,
            None if self.get("items").is_some() => Types::ARRAY,
            None => Types::ANY,
        }
    }

    pub fn values(&self) -> Option<&'a [Value]> {
        self.get("enum").map(|values| list(Some(values)))
    }

    /// Each property with the schemas that describe it. Inherited ones come first.
    pub fn properties(&self) -> IndexMap<&'a str, Vec<&'a Value>> {
        let mut properties = IndexMap::<_, Vec<_>>::new();
        for declared in self
            .all("properties")
            .into_iter()
            .rev()
            .filter_map(Value::as_object)
        {
            for (name, schema) in declared {
                properties
                    .entry(name.as_str())
                    .or_default()
                    .insert(0, schema);
            }
        }
        properties
    }

    pub fn property(&self, name: &str) -> Option<Self> {
        let declared = self
            .parts
            .iter()
            .filter_map(|part| part.get("properties")?.get(name));
        self.child(declared.collect())
    }

    pub fn items(&self) -> Option<Self> {
        self.child(self.all("items"))
    }

    /// The shape of properties that are not declared, if the schema says that there may be any.
    pub fn additional(&self) -> Option<Self> {
        let mut stated = self.all("additionalProperties");
        stated.retain(|schema| schema.is_object());
        self.child(stated)
    }

    pub fn is_closed(&self) -> bool {
        self.get("additionalProperties") == Some(&Value::Bool(false))
    }

    pub fn required(&self) -> IndexSet<&'a str> {
        let lists = self.all("required").into_iter().rev();
        lists
            .flat_map(|names| list(Some(names)))
            .filter_map(Value::as_str)
            .collect()
    }

    /// The names that this shape or any of its choices declares.
    pub fn known_names(&self) -> HashSet<&'a str> {
        self.choices()
            .iter()
            .flat_map(|choice| choice.properties().into_keys())
            .collect()
    }

    pub fn with(&self, schemas: &[&'a Value]) -> Self {
        Self::of(self.definitions, schemas)
    }

    fn child(&self, schemas: Vec<&'a Value>) -> Option<Self> {
        (!schemas.is_empty()).then(|| self.with(&schemas))
    }
}

pub fn is_null(schema: &Value) -> bool {
    schema.get("type").is_some_and(|name| name == "null")
}
