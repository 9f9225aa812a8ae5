//! Writes an input schema out so that it stands alone: `allOf` merged, read-only properties left
//! out, and definitions either inlined or attached.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{ANNOTATIONS, Budget, Object, Shape, Types, keyword, list, note, shape::is_null};
use crate::{Definitions, text::abridge};

const COPIED: [&str; 17] = [
    "format",
    "contentEncoding",
    "pattern",
    "minLength",
    "maxLength",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
    "default",
    "deprecated",
];
/// About what the punctuation and `type` of one schema take.
const BYTES_PER_SCHEMA: usize = 24;

const LEFT_OUT: &str = "Its fields are left out here.";

#[derive(Clone, Copy)]
pub struct Limits {
    /// Objects nested deeper than this lose their properties. Arguments are at level 1.
    pub levels: usize,
    /// Descriptions nested deeper than this are left out.
    pub described_levels: usize,
    pub budget: Budget,
}

/// One argument with no `$ref`, and about how many bytes it takes.
pub fn inlined(definitions: &Definitions, schemas: &[&Value], limits: Limits) -> (Object, usize) {
    let mut expander = Expander::new(definitions, limits, None);
    let inlined = expander.write(&Shape::of(definitions, schemas), Place::ROOT.inside());
    (inlined, expander.written)
}

/// The schema with the definitions that it needs under `$defs`.
pub fn linked(definitions: &Definitions, schema: &Value, budget: Budget) -> Object {
    let limits = Limits {
        levels: 16,
        described_levels: usize::MAX,
        budget,
    };
    let mut expander = Expander::new(definitions, limits, Some(IndexSet::new()));
    let mut linked = expander.write(&Shape::of(definitions, &[schema]), Place::ROOT);
    let mut attached = Object::new();
    while let Some(name) = expander
        .links
        .as_ref()
        .and_then(|l| l.get_index(attached.len()).copied())
    {
        let shape = Shape::of(definitions, definitions.tree(name).as_slice());
        attached.insert(
            name.into(),
            expander.write(&shape, Place::ROOT.inside()).into(),
        );
    }
    if !attached.is_empty() {
        linked.insert("$defs".into(), attached.into());
    }
    linked
}

#[derive(Clone, Copy)]
struct Place {
    /// How many objects are around the schema.
    level: usize,
    /// How many schemas of any kind are.
    depth: usize,
    /// The schema is a variant of an object with properties of its own, which it must allow.
    shares_object: bool,
}

impl Place {
    const ROOT: Self = Self {
        level: 0,
        depth: 0,
        shares_object: false,
    };
    /// Keeps the result within the nesting that JSON parsers take.
    const MAX_DEPTH: usize = 24;

    fn inside(self) -> Self {
        Self {
            level: self.level + 1,
            ..self.beside(false)
        }
    }

    fn beside(self, shares_object: bool) -> Self {
        Self {
            depth: self.depth + 1,
            shares_object,
            ..self
        }
    }
}

struct Expander<'a> {
    definitions: &'a Definitions,
    limits: Limits,
    written: usize,
    /// The definitions referred to so far, if references are kept.
    links: Option<IndexSet<&'a str>>,
    /// The identities of the shapes being written.
    enclosing: Vec<Vec<usize>>,
}

impl<'a> Expander<'a> {
    fn new(definitions: &'a Definitions, limits: Limits, links: Option<IndexSet<&'a str>>) -> Self {
        Self {
            definitions,
            limits,
            written: 0,
            links,
            enclosing: Vec::new(),
        }
    }

    fn child(&mut self, schemas: &[&'a Value], place: Place) -> Value {
        let link = match schemas {
            [only] if !place.shares_object => self.link(only, place),
            _ => None,
        };
        link.unwrap_or_else(|| self.write(&Shape::of(self.definitions, schemas), place))
            .into()
    }

    /// The reference that `schema` amounts to, if references are kept.
    fn link(&mut self, schema: &'a Value, place: Place) -> Option<Object> {
        let only_annotates = |schema: &Value| {
            let keywords = schema.as_object().into_iter().flat_map(Object::keys);
            keywords
                .filter(|keyword| !ANNOTATIONS.contains(&keyword.as_str()))
                .count()
                == 1
        };
        let links = self.links.as_mut()?;
        let (target, nullable) = match list(schema.get("anyOf")) {
            [target, null] if is_null(null) => (target, true),
            _ => (schema, false),
        };
        let name = Definitions::referred_by(target)?;
        if !only_annotates(schema) || !only_annotates(target) {
            return None;
        }
        links.insert(name);
        self.written += BYTES_PER_SCHEMA + name.len();
        let mut link = keyword("$ref", target["$ref"].clone());
        if nullable {
            link = keyword("anyOf", vec![link.into(), json!({"type": "null"})]);
        }
        self.describe(
            &mut link,
            schema.get("description").and_then(Value::as_str),
            place,
        );
        link.extend(
            schema
                .get("default")
                .map(|default| ("default".into(), default.clone())),
        );
        Some(link)
    }

    fn write(&mut self, shape: &Shape<'a>, place: Place) -> Object {
        let types = shape.types();
        let mut schema = types
            .to_keyword()
            .map(|types| keyword("type", types))
            .unwrap_or_default();
        self.written += BYTES_PER_SCHEMA;
        self.describe(&mut schema, shape.text("description"), place);
        self.copy_constraints(shape, &mut schema);

        let identity = shape.identity();
        if identity.is_empty() {
            return schema;
        }
        if self.enclosing.contains(&identity) {
            self.cut(
                shape,
                &mut schema,
                "Recursive: it takes the same form as the enclosing value of its kind.",
            );
        } else if place.depth >= Place::MAX_DEPTH || self.is_spent(place) {
            self.cut(shape, &mut schema, LEFT_OUT);
        } else {
            self.enclosing.push(identity);
            self.open(shape, &mut schema, place);
            self.enclosing.pop();
        }
        schema
    }

    /// The arguments themselves are always written.
    fn is_spent(&self, place: Place) -> bool {
        place.level > 0 && self.written > self.limits.budget.bytes
    }

    /// Says why a schema is not written in full, so that it is not taken for a free-form one.
    fn cut(&mut self, shape: &Shape<'a>, schema: &mut Object, why: &str) {
        if !shape.unions.is_empty() {
            schema.shift_remove("type");
        }
        let is_offered = |name: &&str| shape.property(name).is_some_and(|p| !p.flag("readOnly"));
        let required: Vec<_> = shape
            .required()
            .into_iter()
            .filter(is_offered)
            .take(12)
            .collect();
        let sentence = match required.join(", ") {
            names if names.is_empty() => why.to_owned(),
            names => format!("{why} Required: {names}."),
        };
        self.written += sentence.len() + "description".len();
        note(schema, &sentence);
    }

    fn describe(&mut self, schema: &mut Object, description: Option<&str>, place: Place) {
        let wanted =
            place.level <= self.limits.described_levels && self.limits.budget.description_bytes > 0;
        if let Some(description) = description.filter(|_| wanted) {
            let description = abridge(description, self.limits.budget.description_bytes);
            self.written += description.len() + "description".len();
            schema.insert("description".into(), description.into());
        }
    }

    fn copy_constraints(&mut self, shape: &Shape<'a>, schema: &mut Object) {
        for name in COPIED {
            if let Some(value) = shape.get(name) {
                self.written += name.len() + size(value);
                schema.insert(name.into(), value.clone());
            }
        }
        let room = self.limits.budget.bytes.saturating_sub(self.written);
        // A short list costs less than the calls that would fail for want of it.
        let Some(values) = shape.values() else { return };
        if values.len() > (room / 8).max(32) {
            note(
                schema,
                &format!("Its {} allowed values are left out here.", values.len()),
            );
        } else {
            let mut values = values.to_vec();
            if shape.types().has(Types::NULL) && !values.contains(&Value::Null) {
                values.push(Value::Null);
            }
            self.written += values.iter().map(size).sum::<usize>();
            schema.insert("enum".into(), values.into());
        }
    }

    fn open(&mut self, shape: &Shape<'a>, schema: &mut Object, place: Place) {
        let items = shape.all("items");
        if !items.is_empty() {
            schema.insert("items".into(), self.child(&items, place.beside(false)));
        }
        let has_fields = shape.get("properties").is_some()
            || shape.additional().is_some_and(|s| !s.identity().is_empty());
        if has_fields && place.level >= self.limits.levels {
            return self.cut(shape, schema, LEFT_OUT);
        }
        self.properties(shape, schema, place);
        let shares_object = place.shares_object || shape.get("properties").is_some();
        for variants in &shape.unions {
            self.union(shape, variants, schema, place.beside(shares_object));
        }
    }

    fn properties(&mut self, shape: &Shape<'a>, schema: &mut Object, place: Place) {
        let mut properties = Object::new();
        let mut hides_some = false;
        for (name, schemas) in shape.properties() {
            if self.is_spent(place) {
                return self.cut(shape, schema, LEFT_OUT);
            }
            if place.level > 0 && shape.with(&schemas).flag("readOnly") {
                hides_some = true;
                continue;
            }
            self.written += name.len();
            properties.insert(name.into(), self.child(&schemas, place.inside()));
        }
        let required = shape
            .required()
            .into_iter()
            .filter(|name| properties.contains_key(*name));
        let required: Vec<_> = required.collect();
        if place.level == 0 || !properties.is_empty() {
            schema.insert("properties".into(), properties.into());
        }
        if place.level == 0 || !required.is_empty() {
            schema.insert("required".into(), required.into());
        }

        let mut additional = shape.all("additionalProperties");
        additional.retain(|schema| schema.is_object());
        if hides_some || place.shares_object || !shape.unions.is_empty() {
            // Properties that are declared elsewhere would count as additional.
        } else if !additional.is_empty() {
            schema.insert(
                "additionalProperties".into(),
                self.child(&additional, place.inside()),
            );
        } else if shape.is_closed() {
            schema.insert("additionalProperties".into(), false.into());
        }
    }

    fn union(
        &mut self,
        shape: &Shape<'a>,
        variants: &'a [Value],
        schema: &mut Object,
        place: Place,
    ) {
        let mut written = IndexSet::new();
        for variant in variants {
            if self.is_spent(place) {
                return self.cut(shape, schema, LEFT_OUT);
            }
            // A chain of linked unions would take the validator's stack as deep as it is long.
            let shape = shape.with(&[variant]);
            written.insert(if shape.unions.is_empty() {
                self.child(&[variant], place)
            } else {
                self.write(&shape, place).into()
            });
        }
        let all_have = |keywords: &[&str]| {
            written
                .iter()
                .all(|variant| keywords.iter().any(|k| variant.get(k).is_some()))
        };
        if all_have(&["type", "$ref", "anyOf"]) && !schema.contains_key("properties") {
            // The variants say it better, and real descriptions contradict them here.
            schema.shift_remove("type");
        }
        let is_vacuous = |variant: &Value| {
            let keywords = variant.as_object().into_iter().flat_map(Object::keys);
            keywords
                .map(String::as_str)
                .all(|keyword| ANNOTATIONS.contains(&keyword))
        };
        if written.iter().any(is_vacuous) {
            if let Some(sentence) = shape.alternative_requirements() {
                note(schema, &sentence);
            }
            return;
        }
        let types = shape.types();
        if types != Types::ANY && types.has(Types::NULL) || shape.is_nullable() {
            written.insert(json!({"type": "null"}));
        }
        let union = Value::from_iter(written);
        if !schema.contains_key("anyOf") {
            schema.insert("anyOf".into(), union);
        } else if let Value::Array(more) = schema.entry("allOf").or_insert(json!([])) {
            more.push(keyword("anyOf", union).into());
        }
    }
}

fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 3,
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(members) => members.iter().map(|(k, value)| k.len() + size(value)).sum(),
        _ => 6,
    }
}
