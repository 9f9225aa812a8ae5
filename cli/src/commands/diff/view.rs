//! One place in a schema, with its references followed and the parts of its `allOf` joined.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    slice,
};

use serde_json::Value;
use toolgate_catalog::Definitions;

const LOWER_BOUNDS: [&str; 5] = [
    "minimum",
    "exclusiveMinimum",
    "minLength",
    "minItems",
    "minProperties",
];
const UPPER_BOUNDS: [&str; 5] = [
    "maximum",
    "exclusiveMaximum",
    "maxLength",
    "maxItems",
    "maxProperties",
];

/// The schemas that all apply to one value.
pub type Node<'a> = Vec<&'a Value>;

#[derive(Default)]
pub struct View<'a> {
    /// `None` allows all, here and in `values`.
    pub types: Option<BTreeSet<&'a str>>,
    pub values: Option<Vec<&'a Value>>,
    pub properties: BTreeMap<&'a str, Node<'a>>,
    pub required: BTreeSet<&'a str>,
    pub items: Node<'a>,
    /// The schema of the values of a map.
    pub others: Node<'a>,
    /// Two or more alternatives, apart from null.
    pub branches: Vec<&'a Value>,
    pub keywords: BTreeMap<&'a str, &'a Value>,
    /// The last definition that it leads to.
    pub name: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Unrelated,
    Namesake,
    Same,
}

impl<'a> View<'a> {
    pub fn new(node: &[&'a Value], definitions: &'a Definitions) -> Self {
        let (mut view, mut open, mut seen) = (Self::default(), node.to_vec(), HashSet::new());
        let mut takes_null = false;
        while let Some(schema) = open.pop() {
            if let Some(name) = Definitions::referred_by(schema).filter(|name| seen.insert(*name)) {
                open.extend(definitions.tree(name));
                view.name = Some(name);
            }
            open.extend(items_of(&schema["allOf"]));
            let all = items_of(&schema["anyOf"]).chain(items_of(&schema["oneOf"]));
            let (nulls, branches): (Vec<_>, Vec<_>) = all.partition(|it| it["type"] == "null");
            takes_null |= !nulls.is_empty();
            match branches[..] {
                [only] => open.push(only),
                _ => view.branches.extend(branches),
            }
            view.add(schema);
        }
        if let Some(types) = view.types.as_mut().filter(|_| takes_null) {
            types.insert("null");
        }
        view
    }

    fn add(&mut self, schema: &'a Value) {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match (keyword.as_str(), value) {
                ("$ref" | "allOf" | "anyOf" | "oneOf", _) => {}
                ("type", _) => {
                    let named = items_of(value).chain([value]).filter_map(Value::as_str);
                    let known = self.types.take();
                    let allowed = named.filter(|kind| allows(known.as_ref(), kind));
                    self.types = Some(allowed.collect());
                }
                ("enum", Value::Array(values)) => self.limit_to(values),
                ("const", _) => self.limit_to(slice::from_ref(value)),
                ("required", _) => self
                    .required
                    .extend(items_of(value).filter_map(Value::as_str)),
                ("items", _) => self.items.push(value),
                ("additionalProperties", Value::Object(_)) => self.others.push(value),
                ("properties", Value::Object(properties)) => {
                    for (name, property) in properties {
                        self.properties.entry(name).or_default().push(property);
                    }
                }
                (keyword, _) => {
                    let known = self.keywords.entry(keyword).or_insert(value);
                    if let Some((known_bound, bound)) = known.as_f64().zip(value.as_f64())
                        && is_tighter(keyword, known_bound, bound) == Some(true)
                    {
                        *known = value;
                    }
                }
            }
        }
    }

    fn limit_to(&mut self, values: &'a [Value]) {
        let known = self.values.take().map(HashSet::<_>::from_iter);
        let is_allowed = |value: &&Value| known.as_ref().is_none_or(|all| all.contains(value));
        self.values = Some(values.iter().filter(is_allowed).collect());
    }

    /// Whether it takes every type that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        match &other.types {
            Some(types) => types.iter().all(|kind| allows(self.types.as_ref(), kind)),
            None => self.types.is_none(),
        }
    }

    pub fn type_name(&self) -> String {
        match &self.types {
            Some(types) => Vec::from_iter(types.iter().copied()).join(" | "),
            None => "any".into(),
        }
    }

    /// How sure it is that `other` is what became of it, with the properties that they share.
    pub fn likeness(&self, other: &Self) -> (Likeness, usize) {
        let names = self.properties.keys();
        let shared = names.filter(|name| other.properties.contains_key(*name));
        match self.label() == other.label() {
            true => (Likeness::Namesake, shared.count()),
            false => (Likeness::Unrelated, shared.count()),
        }
    }

    /// What tells it from the other alternatives of a union.
    pub fn label(&self) -> String {
        let title = self.keywords.get("title").and_then(|title| title.as_str());
        (self.name.or(title)).map_or_else(|| self.type_name(), String::from)
    }
}

/// `None` if the keyword is no bound.
pub fn is_tighter(keyword: &str, was: f64, is: f64) -> Option<bool> {
    let lower = LOWER_BOUNDS.contains(&keyword).then_some(is > was);
    lower.or(UPPER_BOUNDS.contains(&keyword).then_some(is < was))
}

fn allows(types: Option<&BTreeSet<&str>>, kind: &str) -> bool {
    types.is_none_or(|types| types.contains(kind) || kind == "integer" && types.contains("number"))
}

fn items_of(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
