//! The fields of an object body, with those of its variants and with files as arguments take them.

use std::collections::{HashMap, HashSet};

use http::HeaderValue;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::{documents::Node, media::Kind, parameters};
use crate::{
    Definitions,
    request::{Field, Files, Format, Style, file_schema},
    schema::{Object, Shape, Types, combine, keyword},
};

#[derive(Default)]
pub struct Fields {
    pub offered: Object,
    pub required: HashSet<String>,
    pub read_only: HashSet<String>,
    /// The schema of fields that are not declared, if there may be any.
    pub additional: Option<Value>,
    /// What the variants require, in words.
    pub description: Option<String>,
    /// Reading this much text is about as much work as these were.
    pub cost: usize,
}

impl Fields {
    pub fn of(shape: &Shape) -> Self {
        let mut fields = Self::default();
        let mut variants = IndexMap::<&str, IndexSet<Vec<&Value>>>::new();
        let own = shape.properties();
        let choices = shape.choices();
        for (name, schemas) in own
            .clone()
            .into_iter()
            .chain(choices.iter().flat_map(Shape::properties))
        {
            fields.cost += 32;
            if shape.with(&schemas).flag("readOnly") {
                fields.read_only.insert(name.into());
            } else if !own.contains_key(name) || !variants.contains_key(name) {
                variants.entry(name).or_default().insert(schemas);
            }
        }
        let required: Vec<_> = choices.iter().map(Shape::required).collect();
        for (name, variants) in variants {
            let whole = |schemas: Vec<&Value>| {
                combine("allOf", schemas.into_iter().rev().cloned().collect())
            };
            fields.offered.insert(
                name.into(),
                combine("anyOf", variants.into_iter().map(whole).collect()),
            );
            if required.iter().all(|required| required.contains(name)) {
                fields.required.insert(name.into());
            }
        }
        fields.cost += 32 * choices.len();
        fields.description = shape.alternative_requirements();
        let stated = choices
            .iter()
            .flat_map(|choice| choice.all("additionalProperties"));
        fields.additional = stated
            .into_iter()
            .find(|schema| schema.is_object())
            .cloned();
        fields
    }

    /// Also offers the names that are required and not declared. They stay optional, since some
    /// are misspellings.
    pub fn offer_undeclared(&mut self, shape: &Shape, taken: &HashSet<&str>) {
        if shape.is_closed() || self.additional.is_some() {
            return;
        }
        for name in shape.required() {
            if !taken.contains(name) && !self.read_only.contains(name) {
                self.offered.entry(name).or_insert(Object::new().into());
            }
        }
    }

    pub fn into_schema(self) -> Value {
        let required = self
            .offered
            .keys()
            .filter(|name| self.required.contains(*name));
        let required = Value::from_iter(required.cloned());
        let mut schema = keyword("type", "object");
        schema.extend(
            self.description
                .map(|text| ("description".into(), text.into())),
        );
        if !self.offered.is_empty() {
            schema.insert("properties".into(), self.offered.into());
            schema.insert("required".into(), required);
        }
        schema.extend(
            self.additional
                .map(|additional| ("additionalProperties".into(), additional)),
        );
        schema.into()
    }

    /// How each field of a form is encoded. In a multipart one, binary fields become files.
    pub fn as_form(
        &mut self,
        definitions: &Definitions,
        media: &Node,
        multipart: bool,
    ) -> HashMap<String, Field> {
        let mut encodings = HashMap::new();
        for (name, schema) in &mut self.offered {
            let stated = Node {
                document: media.document,
                value: media.value["encoding"][name].clone(),
            };
            let media_type = stated
                .text("contentType")
                .and_then(|list| list.split(',').next());
            let mut format = match (
                stated.text("style"),
                stated.flag("explode"),
                media_type.map(Kind::of),
            ) {
                (None, None, Some(kind))
                    if kind.is_json() && kind != Kind::Any && !is_text(definitions, schema) =>
                {
                    Format::plain(Style::Json)
                }
                (None, None, _) => Format::plain(Style::Items),
                _ => parameters::format(&stated, Style::Form),
            };
            let mut files = Files::None;
            let is_unformatted =
                |shape: Shape| shape.types().has(Types::STRING) && shape.get("format").is_none();
            if media_type.map(Kind::of) == Some(Kind::Binary) {
                let shape = Shape::of(definitions, &[schema]);
                if multipart && shape.items().is_some_and(is_unformatted) {
                    schema["items"] = keyword("format", "binary").into();
                } else if is_unformatted(shape) {
                    schema["format"] = "binary".into();
                }
            }
            if multipart
                && let Some((with_files, which)) = with_files(&Shape::of(definitions, &[schema]))
            {
                (*schema, files, format) = (with_files, which, Format::plain(Style::Items));
            }
            if files != Files::None || format.style != Style::Items || media_type.is_some() {
                let media_type = media_type.filter(|name| !name.contains('*'));
                let media_type =
                    media_type.and_then(|name| HeaderValue::try_from(name.trim()).ok());
                encodings.insert(
                    name.clone(),
                    Field {
                        format,
                        media_type,
                        files,
                    },
                );
            }
        }
        encodings
    }

    /// Also offers the files that only the multipart form of this body takes.
    pub fn adopt_files(
        &mut self,
        mut multipart: Self,
        definitions: &Definitions,
        media: &Node,
        taken: &HashSet<&str>,
    ) -> HashMap<String, Field> {
        let mut files = multipart.as_form(definitions, media, true);
        files.retain(|name, field| {
            let is_free = self
                .offered
                .get(name)
                .is_none_or(|own| with_files(&Shape::of(definitions, &[own])).is_some());
            field.files != Files::None && is_free && !taken.contains(name.as_str())
        });
        self.offered.extend(
            multipart
                .offered
                .into_iter()
                .filter(|(name, _)| files.contains_key(name)),
        );
        files
    }
}

pub fn is_file(shape: &Shape) -> bool {
    shape.text("format") == Some("binary")
}

/// A string that is declared to hold JSON is JSON already.
fn is_text(definitions: &Definitions, schema: &Value) -> bool {
    Shape::of(definitions, &[schema]).types().is(Types::STRING)
}

/// The schema of a field with files in place of its binary strings, if it has any.
fn with_files(shape: &Shape) -> Option<(Value, Files)> {
    let is_files = |choice: &Shape| {
        choice
            .items()
            .is_some_and(|items| items.choices().iter().any(is_file))
    };
    let choices = shape.choices();
    let (one, many) = (choices.iter().any(is_file), choices.iter().any(is_files));
    if !one && !many {
        return None;
    }
    let others = choices
        .iter()
        .filter(|choice| !is_file(choice) && !is_files(choice));
    let others: Types = others.map(Shape::types).collect();
    let [base64, object] = file_schema(true);
    let (files, forms) = match others {
        Types::NONE | Types::NULL => (Files::All, vec![base64, object]),
        _ => (Files::Objects, vec![object]),
    };

    let mut variants = if one { forms.clone() } else { Vec::new() };
    if many {
        let mut array = keyword("type", "array");
        array.insert("items".into(), combine("anyOf", forms));
        variants.push(array.into());
    }
    if files == Files::Objects {
        variants.push(
            others
                .to_keyword()
                .map(|types| keyword("type", types))
                .unwrap_or_default()
                .into(),
        );
    }
    if shape.types() != Types::ANY && shape.types().has(Types::NULL) {
        variants.push(keyword("type", "null").into());
    }
    let mut schema = combine("anyOf", variants);
    if let Some(description) = shape.get("description") {
        schema["description"] = description.clone();
    }
    Some((schema, files))
}
