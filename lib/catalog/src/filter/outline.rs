//! The schema of a filtered answer, so that types promise nothing that a filter takes away.

use serde_json::{Value, json};

use super::pointer::{Segment, within_member};
use crate::schema::{Object, Shape, Types};

/// Past these, a value is described as anything.
const MAX_LEVELS: usize = 8;
const MAX_SCHEMAS: usize = 400;

type Paths<'a> = Vec<&'a [Segment]>;

/// What a filter does within one value.
pub struct Cut<'a> {
    /// An empty path keeps everything.
    pub kept: Paths<'a>,
    pub removed: Paths<'a>,
    /// Whether any member, however deep, may be missing.
    pub loosened: bool,
}

impl<'a> Cut<'a> {
    pub fn outline(&self, shape: &Shape) -> Value {
        // Fewer levels, until all of a level has room.
        let attempt = |levels| self.of(shape, levels, &mut { MAX_SCHEMAS });
        ((1..=MAX_LEVELS).rev().find_map(attempt)).unwrap_or_else(|| json!({}))
    }

    fn keeps_all(&self) -> bool {
        self.kept.iter().any(|path| path.is_empty())
    }

    /// `None` once the `room` for schemas is used up. No member is ever required.
    fn of(&self, shape: &Shape, levels: usize, room: &mut usize) -> Option<Value> {
        *room = room.checked_sub(1)?;
        let mut choices = Vec::new();
        for choice in shape.choices() {
            let types = choice.types();
            let mut schema = Object::new();
            schema.extend(types.to_keyword().map(|types| ("type".into(), types)));
            if !types.has(Types::OBJECT) && !types.has(Types::ARRAY) {
                schema.extend(choice.values().map(|values| ("enum".into(), values.into())));
                schema.extend(choice.text("format").map(|f| ("format".into(), f.into())));
            }
            if levels > 0 {
                schema.extend(self.inside(&choice, levels - 1, room)?);
            }
            choices.push(Value::Object(schema));
        }
        let mut schema = match <[Value; 1]>::try_from(choices) {
            Ok([only]) => only,
            Err(several) => json!({"anyOf": several}),
        };
        if let Some(description) = shape.text("description") {
            schema["description"] = description.into();
        }
        Some(schema)
    }

    fn inside(&self, shape: &Shape, levels: usize, room: &mut usize) -> Option<Object> {
        let (mut keywords, mut properties) = (Object::new(), Object::new());
        for (name, schemas) in shape.properties() {
            let (Some(cut), member) = (self.member(name), shape.with(&schemas)) else {
                continue;
            };
            let is_untouched = cut.keeps_all() && cut.removed.is_empty() && !cut.loosened;
            let schema = match schemas[..] {
                _ if member.flag("writeOnly") => continue,
                [only] if is_untouched => only.clone(),
                _ => cut.of(&member, levels, room)?,
            };
            properties.insert(name.into(), schema);
        }
        if !properties.is_empty() {
            keywords.insert("properties".into(), properties.into());
        }
        if let Some(items) = shape.items() {
            keywords.insert("items".into(), self.element().of(&items, levels, room)?);
        }
        Some(keywords)
    }

    /// `None` for a member that never comes through.
    fn member(&self, name: &str) -> Option<Self> {
        let within = |paths: &Paths<'a>| -> Paths<'a> {
            let rests = paths.iter().filter_map(|path| within_member(path, name));
            rests.collect()
        };
        let cut = Self {
            kept: match self.keeps_all() {
                true => vec![&[]],
                false => within(&self.kept),
            },
            removed: within(&self.removed),
            loosened: self.loosened,
        };
        (!cut.kept.is_empty() && cut.removed.iter().all(|path| !path.is_empty())).then_some(cut)
    }

    /// What holds for any element. A path with an index may take a member out of it, or keep one.
    fn element(&self) -> Self {
        let step = |path: &&'a [Segment]| match path.split_first() {
            Some((first, rest)) if first.index.is_some() => rest,
            _ => *path,
        };
        let kept: Paths = self.kept.iter().map(step).collect();
        let is_uneven = kept != self.kept;
        Self {
            kept,
            removed: Vec::new(),
            loosened: self.loosened || is_uneven || !self.removed.is_empty(),
        }
    }
}
