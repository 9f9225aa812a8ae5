//! Discriminators: a schema that has one stands for any of its subtypes, which inherit from it in
//! turn. Splitting it into a whole and a base offers the subtypes' fields and breaks that circle.

use std::{collections::HashMap, rc::Rc};

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::schemas::{Role, Schemas, Scope, name_of};
use crate::{
    description::{Span, is_reference},
    schema::{Object, keyword, list, note},
};

const CONTAINERS: [&[&str]; 2] = [&["components", "schemas"], &["definitions"]];

/// Schemas with their names.
type Members = IndexMap<Span, String>;

#[derive(Default)]
pub struct Families {
    /// The subtypes of each schema that was asked about.
    subtypes: HashMap<Span, Rc<Members>>,
    /// For each document that was searched, the named schemas that extend a given one.
    heirs: HashMap<usize, HashMap<Span, Members>>,
}

pub struct Discriminator {
    property: String,
    /// The values that select each schema, and its name.
    mapping: IndexMap<Span, (Vec<String>, String)>,
}

impl Schemas<'_> {
    pub(super) fn convert_definition(
        &mut self,
        mut value: Value,
        name: &str,
        role: Role,
        scope: &mut Scope,
    ) -> Object {
        let has_variants = value.get("oneOf").or(value.get("anyOf")).is_some();
        if let (Role::Base, Value::Object(source)) = (role, &mut value) {
            source.retain(|keyword, _| !matches!(keyword.as_str(), "oneOf" | "anyOf"));
        }
        let parent = scope.span.filter(|_| {
            role == Role::Whole && !has_variants && value.get("discriminator").is_some()
        });
        let Some((parent, subtypes)) = parent
            .map(|span| (span, self.subtypes(span)))
            .filter(|(_, s)| !s.is_empty())
        else {
            return self.convert(value, scope, 0, true);
        };

        let discriminator = self.discriminator(&value["discriminator"], scope.document);
        let base = self.refer(parent, Role::Base, name, scope);
        let (mut variants, mut tags) = (Vec::new(), Vec::new());
        for (span, name) in subtypes.iter() {
            let mut variant = self.refer(*span, Role::Whole, name, scope);
            variant.extend(self.pin(&discriminator, *span).into_iter().flatten());
            variants.push(variant);
            match discriminator.mapping.get(span) {
                Some((mapped, _)) => tags.extend_from_slice(mapped),
                None => tags.push(self.own_tag(*span).unwrap_or_else(|| name.clone())),
            }
        }
        // Without a mapping the values are a guess, and the base itself may be one of them.
        if discriminator.mapping.is_empty() || discriminator.mapping.contains_key(&parent) {
            variants.push(base.clone());
        }
        let mut tag = Object::new();
        let stated = &value["properties"][&discriminator.property];
        tag.extend(
            stated
                .get("description")
                .filter(|d| d.is_string())
                .map(|d| ("description".into(), d.clone())),
        );
        let mut whole = base;
        if stated.get("enum").or(stated.get("$ref")).is_none() {
            note(
                &mut tag,
                &format!("Selects the variant: {}.", tags.join(", ")),
            );
            whole.insert(
                "properties".into(),
                keyword(&discriminator.property, tag).into(),
            );
        }
        whole.insert("anyOf".into(), Value::from_iter(variants));
        whole
    }

    /// Swagger has no mapping, so generators put the tag of a subtype in an extension.
    fn own_tag(&mut self, subtype: Span) -> Option<String> {
        let extensions = ["x-discriminator-value", "x-ms-discriminator-value"];
        let span = extensions
            .iter()
            .find_map(|name| self.documents.below(subtype, &[name]))?;
        Some(self.documents.parse(span).ok()?.as_str()?.to_owned())
    }

    /// Whether `heir`, which extends `parent`, is one of the subtypes that `parent` stands for.
    pub(super) fn is_parent(&mut self, parent: Span, heir: Span) -> bool {
        self.subtypes(parent).contains_key(&heir)
    }

    fn subtypes(&mut self, parent: Span) -> Rc<Members> {
        if let Some(known) = self.families.subtypes.get(&parent) {
            return known.clone();
        }
        let subtypes = Rc::new(self.find_subtypes(parent).unwrap_or_default());
        self.families.subtypes.insert(parent, subtypes.clone());
        subtypes
    }

    fn find_subtypes(&mut self, parent: Span) -> Option<Members> {
        // Most schemas have none, and need not be parsed to tell.
        let text = self.documents.description.text(parent);
        if !text.contains("\"discriminator\"") {
            return None;
        }
        let value = self.documents.parse(parent).ok()?;
        let discriminator = self.discriminator(value.get("discriminator")?, parent.document);
        let listed = value.get("oneOf").or(value.get("anyOf"));
        let mut subtypes = self.targets(listed, parent.document);
        subtypes.extend(
            discriminator
                .mapping
                .into_iter()
                .map(|(span, (_, name))| (span, name)),
        );
        if listed.is_none() {
            subtypes.insert(parent, String::new());
            let mut next = 0;
            while let Some((&span, _)) = subtypes.get_index(next) {
                subtypes.extend(
                    self.heirs(0, span)
                        .into_iter()
                        .chain(self.heirs(parent.document, span)),
                );
                self.documents.spend(64);
                next += 1;
            }
        }
        subtypes.shift_remove(&parent);
        Some(subtypes)
    }

    /// The named schemas of `document` that have `parent` in their `allOf`.
    fn heirs(&mut self, document: usize, parent: Span) -> Members {
        if !self.families.heirs.contains_key(&document) {
            let description = self.documents.description;
            let mut heirs = HashMap::<_, Members>::new();
            let containers =
                CONTAINERS.map(|keys| self.documents.below(description.root(document), keys));
            for (name, span) in containers
                .into_iter()
                .flatten()
                .flat_map(|span| description.members(span))
            {
                let parts = description
                    .members(span)
                    .into_iter()
                    .rfind(|(key, _)| key == "allOf");
                let parts = parts.and_then(|(_, parts)| self.documents.parse(parts).ok());
                for parent in self.targets(parts.as_ref(), document).into_keys() {
                    heirs.entry(parent).or_default().insert(span, name.clone());
                }
            }
            self.families.heirs.insert(document, heirs);
        }
        self.families.heirs[&document]
            .get(&parent)
            .cloned()
            .unwrap_or_default()
    }

    /// What the references in a list of schemas point at.
    fn targets(&mut self, schemas: Option<&Value>, document: usize) -> Members {
        let references = list(schemas)
            .iter()
            .filter_map(|schema| schema["$ref"].as_str());
        references
            .filter_map(|r| Some((self.documents.resolve(document, r).ok()?, name_of(r))))
            .collect()
    }

    /// Reads Swagger's form, which is only a property name, and OpenAPI's.
    pub(super) fn discriminator(&mut self, stated: &Value, document: usize) -> Discriminator {
        let property = stated
            .as_str()
            .or(stated["propertyName"].as_str())
            .unwrap_or_default()
            .into();
        let mut mapping = IndexMap::<_, (Vec<_>, _)>::new();
        for (tag, target) in stated["mapping"].as_object().into_iter().flatten() {
            let Some(target) = target.as_str() else {
                continue;
            };
            let (span, name) = if is_reference(target) {
                (
                    self.documents.resolve(document, target).ok(),
                    name_of(target),
                )
            } else {
                (
                    self.documents.at(&["components", "schemas", target]),
                    target.into(),
                )
            };
            if let Some(span) = span {
                mapping
                    .entry(span)
                    .or_insert((Vec::new(), name))
                    .0
                    .push(tag.clone());
            }
        }
        Discriminator { property, mapping }
    }

    /// Keywords that tie a listed variant to its tag.
    pub(super) fn tag(
        &mut self,
        discriminator: &Discriminator,
        variant: &Value,
        document: usize,
    ) -> Option<Object> {
        let span = self
            .documents
            .resolve(document, variant["$ref"].as_str()?)
            .ok()?;
        self.pin(discriminator, span)
            .filter(|_| variant.get("properties").is_none())
    }

    /// Keywords that tie a subtype to its tag, unless it has none or seems to say so itself.
    fn pin(&mut self, discriminator: &Discriminator, subtype: Span) -> Option<Object> {
        let (tags, _) = discriminator.mapping.get(&subtype)?;
        let stated = self
            .documents
            .below(subtype, &["properties", &discriminator.property]);
        let stated = stated
            .and_then(|span| self.documents.parse(span).ok())
            .unwrap_or_default();
        let is_text = |tag: &String| serde_json::from_str::<Value>(tag).is_err();
        let says_so = ["enum", "const"]
            .iter()
            .any(|keyword| stated.get(keyword).is_some());
        (!says_so && tags.iter().all(is_text)).then(|| {
            keyword(
                "properties",
                keyword(&discriminator.property, json!({"enum": tags})),
            )
        })
    }
}
