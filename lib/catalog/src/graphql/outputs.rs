//! JSON Schemas of answers: exactly the default selection, and beside it what can be asked for.

use std::collections::HashMap;

use apollo_compiler::Name;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{
    inputs,
    selection::{self, Pick, Selection},
    types::{Field, Types, is_deprecated},
};
use crate::{
    Definitions,
    format::Written,
    schema::{Object, annotate, closed_object, keyword, reference},
    text::UniqueNames,
};

pub struct Outputs<'a> {
    pub written: Written,
    types: &'a Types,
    definitions: Definitions,
    names: UniqueNames,
    /// The schema of each type that operations return.
    returned: HashMap<&'a Name, Object>,
    /// The names of the definitions of selections, by type and text.
    selections: HashMap<(&'a Name, String), String>,
    /// The names of the definitions that offer every field of a type, in order of first use.
    whole: IndexMap<&'a Name, String>,
}

impl<'a> Outputs<'a> {
    pub fn new(types: &'a Types) -> Self {
        let mut names = UniqueNames::default();
        for (name, definition) in &types.schema.types {
            if definition.is_input_type() {
                names.reserve(name);
            }
        }
        Self {
            written: Written::default(),
            types,
            definitions: Definitions::default(),
            names,
            returned: HashMap::new(),
            selections: HashMap::new(),
            whole: IndexMap::new(),
        }
    }

    /// The whole answer, in its `data` wrapper.
    pub fn of_operation(&mut self, field: &'a Field) -> Value {
        let name = field.ty.inner_named_type();
        if !self.returned.contains_key(name) {
            let schema = match selection::default(self.types, field) {
                Some(selection) => self.subject(&selection),
                None => inputs::named(self.types, name),
            };
            self.returned.insert(name, schema);
        }
        let value = inputs::wrap(&field.ty, self.returned[name].clone());
        let data = all_required(keyword(&field.name, value));
        all_required(keyword("data", data)).into()
    }

    pub fn finish(mut self) -> Definitions {
        let mut done = 0;
        while let Some((&name, definition)) = self.whole.get_index(done) {
            let definition = definition.clone();
            let schema = self.every_field(name);
            self.define(definition, name, schema);
            done += 1;
        }
        self.definitions
    }

    /// What an operation returns also offers the fields that only a caller selects.
    fn subject(&mut self, selection: &Selection<'a>) -> Object {
        let mut schema = self.object(selection);
        for field in &selection.of.fields {
            if schema["properties"].get(field.name.as_str()).is_none() {
                schema["properties"][field.name.as_str()] = self.offered(field).into();
            }
        }
        let name = self.names.claim(selection.name);
        self.define(name, selection.name, schema)
    }

    fn nested(&mut self, selection: &Selection<'a>) -> Object {
        if selection.is_brief {
            return self.object(selection);
        }
        let key = (selection.name, selection.text());
        if let Some(name) = self.selections.get(&key) {
            return reference(name);
        }
        let name = self.names.claim(selection.name);
        self.selections.insert(key, name.clone());
        let schema = self.object(selection);
        self.define(name, selection.name, schema)
    }

    fn object(&mut self, selection: &Selection<'a>) -> Object {
        let mut properties = Object::new();
        if selection.has_typename() {
            properties.insert("__typename".into(), json!({"type": "string"}));
        }
        properties.extend(self.properties(&selection.picks, selection.is_brief));
        let mut schema = all_required(properties);
        if selection.variants.is_empty() {
            return schema;
        }
        let tag =
            |names: Vec<&str>| keyword("__typename", json!({"type": "string", "enum": names}));
        let mut others: Vec<&str> = selection.of.possible.iter().map(Name::as_str).collect();
        let mut variants = Vec::new();
        for (name, picks) in &selection.variants {
            others.retain(|other| *other != name.as_str());
            let mut properties = tag(vec![name.as_str()]);
            properties.extend(self.properties(picks, true));
            variants.push(all_required(properties));
        }
        if !others.is_empty() {
            variants.push(all_required(tag(others)));
        }
        schema.insert("anyOf".into(), variants.into());
        schema
    }

    fn properties(&mut self, picks: &[Pick<'a>], is_terse: bool) -> Object {
        let property = |pick: &Pick<'a>| {
            let named = match &pick.inner {
                Some(inner) => self.nested(inner),
                None => inputs::named(self.types, pick.field.ty.inner_named_type()),
            };
            let schema = match is_terse {
                true => inputs::wrap(&pick.field.ty, named),
                false => self.described(pick.field, named),
            };
            let key = pick.alias.as_deref().unwrap_or(&pick.field.name);
            (key.to_owned(), schema.into())
        };
        picks.iter().map(property).collect()
    }

    fn every_field(&mut self, name: &Name) -> Object {
        let Some(composite) = self.types.composite(name) else {
            return Object::new();
        };
        if composite.fields.is_empty() && !composite.possible.is_empty() {
            let members = composite.possible.iter().map(|member| self.whole(member));
            return keyword("anyOf", members.collect::<Value>());
        }
        let mut properties = keyword("__typename", json!({"type": "string"}));
        for field in &composite.fields {
            properties.insert(field.name.to_string(), self.offered(field).into());
        }
        open_object(properties, Vec::new())
    }

    fn offered(&mut self, field: &'a Field) -> Object {
        let name = field.ty.inner_named_type();
        let named = match self.types.composite(name) {
            Some(_) => self.whole(name),
            None => inputs::named(self.types, name),
        };
        self.described(field, named)
    }

    fn whole(&mut self, name: &'a Name) -> Object {
        let claim = || self.names.claim(&format!("{name}Fields"));
        reference(self.whole.entry(name).or_insert_with(claim))
    }

    fn described(&self, field: &Field, named: Object) -> Object {
        let mut schema = inputs::wrap(&field.ty, named);
        let prose = self.types.prose(&field.description, field.location());
        annotate(&mut schema, &prose, is_deprecated(&field.directives));
        schema
    }

    fn define(&mut self, name: String, of: &Name, mut schema: Object) -> Object {
        let description = self.types.schema.types[of].description();
        annotate(&mut schema, description.map_or("", |text| text), false);
        let link = reference(&name);
        self.definitions
            .insert(name, self.written.schema(&schema.into()));
        link
    }
}

fn all_required(properties: Object) -> Object {
    let required = properties.keys().cloned().collect();
    open_object(properties, required)
}

fn open_object(properties: Object, required: Vec<String>) -> Object {
    let mut schema = closed_object(properties, required);
    schema.shift_remove("additionalProperties");
    schema
}
