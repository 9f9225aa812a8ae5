//! Imports schemas: rewrites them as JSON Schema 2020-12, and gives each one that they refer to a
//! name among the definitions. References are followed from a queue, never by recursion.

use std::{collections::HashMap, rc::Rc};

use serde_json::Value;

use super::{
    documents::{Documents, Node},
    keywords::{self, Patterns},
    subtypes::Families,
};
use crate::{
    Definitions, Schema,
    description::Span,
    schema::{Object, combine, keyword, reference},
    text::{UniqueNames, sanitise},
};

/// A schema nested deeper than this becomes a definition, so that each can be parsed again.
const MAX_DEPTH: usize = 14;
const MAX_NAME: usize = 100;

pub struct Schemas<'a> {
    pub documents: Documents<'a>,
    pub definitions: Definitions,
    pub(super) families: Families,
    slots: Vec<Slot>,
    known: HashMap<(Span, Role), usize>,
    names: UniqueNames,
    queue: Vec<(usize, Pending)>,
    patterns: Patterns,
}

/// A schema with a discriminator is two definitions.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// Any of its subtypes.
    Whole,
    /// What its subtypes inherit.
    Base,
}

enum Pending {
    Referred(Span, Role),
    Nested(Node),
}

struct Slot {
    name: String,
    /// A reference in it, or in a definition that it needs, that leads nowhere.
    problem: Option<Rc<str>>,
    users: Vec<usize>,
}

/// The schema being converted, and what it is found to need.
pub struct Scope {
    pub document: usize,
    /// Where it stands, if it is a definition.
    pub span: Option<Span>,
    needs: Vec<usize>,
    problem: Option<Rc<str>>,
}

/// A schema in which a reference that leads nowhere allows anything.
pub struct Imported {
    pub schema: Value,
    problem: Option<Rc<str>>,
}

impl Imported {
    pub fn checked(self) -> Result<Value, String> {
        self.problem
            .map_or(Ok(self.schema), |problem| Err(problem.to_string()))
    }
}

impl Scope {
    fn new(document: usize, span: Option<Span>) -> Self {
        Self {
            document,
            span,
            needs: Vec::new(),
            problem: None,
        }
    }

    fn fail(&mut self, problem: String) -> Object {
        self.problem.get_or_insert(problem.into());
        Object::new()
    }
}

impl<'a> Schemas<'a> {
    pub fn new(documents: Documents<'a>) -> Self {
        Self {
            documents,
            definitions: Definitions::default(),
            families: Families::default(),
            slots: Vec::new(),
            known: HashMap::new(),
            names: UniqueNames::default(),
            queue: Vec::new(),
            patterns: Patterns::default(),
        }
    }

    pub fn import(&mut self, node: Node) -> Imported {
        let mut scope = Scope::new(node.document, None);
        let schema = self.convert(node.value, &mut scope, 0, false).into();
        while let Some((slot, pending)) = self.queue.pop() {
            self.define(slot, pending);
        }
        let inherited = || {
            scope
                .needs
                .iter()
                .find_map(|slot| self.slots[*slot].problem.clone())
        };
        Imported {
            schema,
            problem: scope.problem.clone().or_else(inherited),
        }
    }

    fn define(&mut self, slot: usize, pending: Pending) {
        let (schema, scope) = match pending {
            Pending::Nested(Node { document, value }) => {
                let mut scope = Scope::new(document, None);
                (self.convert(value, &mut scope, 0, false), scope)
            }
            Pending::Referred(span, role) => {
                let mut scope = Scope::new(span.document, Some(span));
                let schema = match self.documents.parse(span) {
                    Ok(value) => {
                        let name = self.slots[slot].name.clone();
                        self.convert_definition(value, &name, role, &mut scope)
                    }
                    Err(problem) => scope.fail(problem),
                };
                (schema, scope)
            }
        };
        self.definitions
            .insert(self.slots[slot].name.clone(), Schema::new(&schema.into()));

        let mut problem = scope.problem;
        for needed in scope.needs {
            self.slots[needed].users.push(slot);
            problem = problem.or_else(|| self.slots[needed].problem.clone());
        }
        let mut spoiled = Vec::from_iter(problem.is_some().then_some(slot));
        while let Some(slot) = spoiled.pop() {
            let slot = &mut self.slots[slot];
            if slot.problem.is_none() {
                slot.problem = problem.clone();
                spoiled.append(&mut slot.users);
            }
        }
    }

    fn enqueue(&mut self, wish: &str, pending: Pending) -> usize {
        let mut name = sanitise(wish, &['.', '-']);
        name.truncate(MAX_NAME);
        let name = self
            .names
            .claim(if name.is_empty() { "Schema" } else { &name });
        self.slots.push(Slot {
            name,
            problem: None,
            users: Vec::new(),
        });
        self.queue.push((self.slots.len() - 1, pending));
        self.slots.len() - 1
    }

    /// A reference to the definition for `span`, which is called `name` if that is free.
    pub(super) fn refer(
        &mut self,
        span: Span,
        role: Role,
        name: &str,
        scope: &mut Scope,
    ) -> Object {
        let slot = self.known.get(&(span, role)).copied().unwrap_or_else(|| {
            let suffix = if role == Role::Base { "Base" } else { "" };
            self.enqueue(&format!("{name}{suffix}"), Pending::Referred(span, role))
        });
        self.known.insert((span, role), slot);
        self.link(slot, scope)
    }

    fn link(&self, slot: usize, scope: &mut Scope) -> Object {
        scope.needs.push(slot);
        reference(&self.slots[slot].name)
    }

    /// `inherits` is set for the definition itself and the members of its `allOf`.
    pub(super) fn convert(
        &mut self,
        value: Value,
        scope: &mut Scope,
        depth: usize,
        inherits: bool,
    ) -> Object {
        let Value::Object(mut source) = value else {
            return Object::new();
        };
        if depth > MAX_DEPTH {
            let nested = Pending::Nested(Node {
                document: scope.document,
                value: source.into(),
            });
            let slot = self.enqueue("Nested", nested);
            return self.link(slot, scope);
        }
        let nullable = keywords::is_nullable(&source);
        let mut schema = self.reference(&source, scope, inherits && depth > 0);
        self.members(&mut source, &mut schema, scope, depth + 1);
        self.combinators(&mut source, &mut schema, scope, depth + 1, inherits);
        keywords::convert(source, &mut schema, &mut self.patterns);
        keywords::tidy(schema, nullable)
    }

    fn reference(&mut self, source: &Object, scope: &mut Scope, inherits: bool) -> Object {
        let is_recursive =
            source.contains_key("$recursiveRef") || source.contains_key("$dynamicRef");
        let Some(reference) = source.get("$ref").and_then(Value::as_str) else {
            let own = scope.span.filter(|_| is_recursive);
            return own
                .map(|span| self.refer(span, Role::Whole, "Schema", scope))
                .unwrap_or_default();
        };
        // A schema that was pasted in whole refers to its own `$defs` as if it were the document.
        let local = |schemas: &mut Self| {
            let keys: Vec<_> = reference.strip_prefix("#/")?.split('/').collect();
            schemas.documents.below(scope.span?, &keys)
        };
        match self
            .documents
            .resolve(scope.document, reference)
            .or_else(|problem| local(self).ok_or(problem))
            .or_else(|problem| self.by_name(scope.document, reference).ok_or(problem))
        {
            Ok(span) => {
                let is_base = inherits && scope.span.is_some_and(|heir| self.is_parent(span, heir));
                self.refer(
                    span,
                    if is_base { Role::Base } else { Role::Whole },
                    &name_of(reference),
                    scope,
                )
            }
            Err(problem) => scope.fail(problem),
        }
    }

    /// The schema that a reference means if it is a bare name, leaves a `/` in the name unescaped,
    /// or looks where the other version of OpenAPI keeps schemas.
    fn by_name(&mut self, document: usize, reference: &str) -> Option<Span> {
        let name = ["#/definitions/", "#/components/schemas/"]
            .iter()
            .find_map(|prefix| reference.strip_prefix(prefix))
            .unwrap_or(reference);
        let root = self.documents.description.root(document);
        (self.documents.below(root, &["definitions", name]))
            .or_else(|| self.documents.below(root, &["components", "schemas", name]))
    }

    fn members(
        &mut self,
        source: &mut Object,
        schema: &mut Object,
        scope: &mut Scope,
        depth: usize,
    ) {
        let mut convert = |value| Value::from(self.convert(value, scope, depth, false));
        let mut required = keywords::required(source);
        let mut properties = Object::new();
        if let Some(Value::Object(declared)) = source.swap_remove("properties") {
            properties = Object::with_capacity(declared.len());
            for (name, value) in declared.into_iter().filter(|(_, value)| value != false) {
                required.extend((value["required"] == true).then(|| name.clone()));
                properties.insert(name, convert(value));
            }
        }
        for name in keywords::conditional_names(source) {
            properties.entry(name).or_insert(Object::new().into());
        }
        if !properties.is_empty() {
            schema.insert("properties".into(), properties.into());
        }
        if !required.is_empty() {
            schema.insert("required".into(), Value::from_iter(required));
        }

        // Neither the names that patterns allow nor the positions in a tuple are kept apart.
        let mut additional = keywords::take_schemas(source, "patternProperties");
        let stated = source
            .swap_remove("additionalProperties")
            .or(source.swap_remove("unevaluatedProperties"));
        if additional.is_empty() && stated == Some(false.into()) {
            schema.insert("additionalProperties".into(), false.into());
        }
        additional.extend(stated.filter(|stated| stated.is_object() || stated == true));
        let mut items = keywords::take_schemas(source, "prefixItems");
        match source.swap_remove("items") {
            Some(Value::Array(tuple)) => items.extend(tuple),
            stated => items.extend(stated.filter(Value::is_object)),
        }
        for (name, schemas) in [("additionalProperties", additional), ("items", items)] {
            if !schemas.is_empty() {
                schema.insert(name.into(), convert(combine("anyOf", schemas)));
            }
        }
    }

    /// `oneOf` becomes `anyOf`: in real descriptions the variants overlap, and the backend knows
    /// which one it was given.
    fn combinators(
        &mut self,
        source: &mut Object,
        schema: &mut Object,
        scope: &mut Scope,
        depth: usize,
        inherits: bool,
    ) {
        let all = keywords::take_schemas(source, "allOf").into_iter();
        let mut all: Vec<Value> = all
            .map(|part| self.convert(part, scope, depth, inherits).into())
            .collect();
        let discriminator = source
            .get("discriminator")
            .map(|d| self.discriminator(d, scope.document));
        for combinator in ["oneOf", "anyOf"] {
            let mut variants = Vec::new();
            for variant in keywords::take_schemas(source, combinator) {
                let tag = discriminator
                    .as_ref()
                    .and_then(|d| self.tag(d, &variant, scope.document));
                let mut variant = self.convert(variant, scope, depth, false);
                variant.extend(tag.into_iter().flatten());
                variants.push(Value::from(variant));
            }
            if variants.is_empty() {
                continue;
            }
            if schema.contains_key("anyOf") {
                all.push(keyword("anyOf", variants).into());
            } else {
                schema.insert("anyOf".into(), variants.into());
            }
        }
        all.retain(|part| part.as_object().is_some_and(|part| !part.is_empty()));
        if !all.is_empty() {
            schema.insert("allOf".into(), all.into());
        }
    }
}

/// The last step of the pointer that says something, or else the name of the file.
pub fn name_of(reference: &str) -> String {
    let (document, pointer) = reference.split_once('#').unwrap_or((reference, ""));
    let file = document
        .split('?')
        .next()
        .and_then(|path| path.rsplit('/').next())
        .unwrap_or_default();
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let is_telling = |step: &&str| {
        !matches!(*step, "schema" | "items" | "allOf" | "oneOf" | "anyOf")
            && !step.bytes().all(|b| b.is_ascii_digit())
    };
    let step = pointer
        .rsplit('/')
        .find(is_telling)
        .unwrap_or(stem)
        .replace("~1", "/");
    percent_encoding::percent_decode_str(&step)
        .decode_utf8_lossy()
        .into_owned()
}
