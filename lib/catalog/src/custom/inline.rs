//! Writes an author's schema without references, as search, types and defaults read it.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::schema::{Object, depth};

/// It also bounds the work of validating, which references can otherwise double at each step.
const MAX_SCHEMAS: usize = 20_000;
const MAX_DEPTH: usize = 48;
const MAX_BYTES: usize = 8 << 20;
/// The result is kept as text, and the JSON parser takes 127 levels.
const MAX_JSON_DEPTH: usize = 120;

/// Where a schema holds itself, or refers to anything but a JSON pointer, any value is taken.
pub fn inline(root: &Value) -> Result<Value, String> {
    let mut inliner = Inliner {
        root,
        open: vec![("#", 0)],
        written: 0,
        bytes: 0,
    };
    let inlined = inliner.schema(root, Place::default())?;
    if depth(&inlined) > MAX_JSON_DEPTH {
        return Err(format!(
            "with its references written out, its JSON may nest {MAX_JSON_DEPTH} levels deep"
        ));
    }
    Ok(inlined)
}

struct Inliner<'a> {
    root: &'a Value,
    /// The references being followed, each with the level at which it was met.
    open: Vec<(&'a str, usize)>,
    written: usize,
    bytes: usize,
}

#[derive(Clone, Copy, Default)]
struct Place {
    /// How many schemas are around this one.
    depth: usize,
    /// How deep in a value it applies.
    level: usize,
}

impl<'a> Inliner<'a> {
    fn schema(&mut self, schema: &'a Value, place: Place) -> Result<Value, String> {
        self.written += 1;
        if self.written > MAX_SCHEMAS || place.depth > MAX_DEPTH {
            return Err(format!(
                "with its references written out, it may hold {MAX_SCHEMAS} schemas, nested {MAX_DEPTH} deep"
            ));
        }
        let beside = Place {
            depth: place.depth + 1,
            ..place
        };
        let inside = Place {
            level: place.level + 1,
            ..beside
        };
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Array(schemas) => {
                return schemas.iter().map(|s| self.schema(s, beside)).collect();
            }
            other => return self.copy(other),
        };
        let mut written = Object::new();
        for (keyword, value) in keywords {
            let value = match keyword.as_str() {
                "$ref" | "$dynamicRef" | "$recursiveRef" | "$defs" | "definitions" | "$schema"
                | "$id" => continue,
                // Those who read this would take it to forbid what the patterns allow.
                "additionalProperties" if keywords.contains_key("patternProperties") => continue,
                "properties" | "patternProperties" => self.members(value, inside)?,
                "dependentSchemas" | "dependencies" => self.members(value, beside)?,
                "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => {
                    self.schema(value, beside)?
                }
                "items"
                | "prefixItems"
                | "additionalItems"
                | "contains"
                | "additionalProperties"
                | "propertyNames"
                | "unevaluatedItems"
                | "unevaluatedProperties" => self.schema(value, inside)?,
                _ => self.copy(value)?,
            };
            // Which branch a value takes is the validator's business.
            let keyword = if keyword == "oneOf" { "anyOf" } else { keyword };
            self.spend(keyword.len())?;
            written.insert(keyword.to_owned(), value);
        }
        if let Some(reference) = schema["$ref"].as_str()
            && let Value::Object(referred) = self.follow(reference, beside)?
        {
            if written.contains_key("properties") {
                let parts = written.entry("allOf").or_insert(Value::Array(Vec::new()));
                if let Value::Array(parts) = parts {
                    parts.push(referred.into());
                }
            } else {
                written = referred.into_iter().chain(written).collect();
            }
        }
        Ok(written.into())
    }

    fn members(&mut self, named: &'a Value, place: Place) -> Result<Value, String> {
        let mut written = Object::new();
        for (name, schema) in named.as_object().into_iter().flatten() {
            self.spend(name.len())?;
            written.insert(name.clone(), self.schema(schema, place)?);
        }
        Ok(written.into())
    }

    fn copy(&mut self, value: &Value) -> Result<Value, String> {
        self.spend(value.to_string().len())?;
        Ok(value.clone())
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes;
        if self.bytes <= MAX_BYTES {
            return Ok(());
        }
        let limit = MAX_BYTES >> 20;
        Err(format!(
            "with its references written out, it may take {limit} MiB"
        ))
    }

    fn follow(&mut self, reference: &'a str, place: Place) -> Result<Value, String> {
        match self.open.iter().find(|(open, _)| *open == reference) {
            Some((_, level)) if *level == place.level => {
                return Err(format!("the reference {reference:?} leads only to itself"));
            }
            Some(_) => return Ok(Value::Null),
            None => {}
        }
        let pointer = reference
            .strip_prefix('#')
            .map(|p| percent_decode_str(p).decode_utf8_lossy());
        let Some(target) = pointer.and_then(|pointer| self.root.pointer(&pointer)) else {
            return Ok(Value::Null);
        };
        self.open.push((reference, place.level));
        let written = self.schema(target, place);
        self.open.pop();
        written
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_that_holds_itself_is_cut_where_it_repeats() {
        let node = json!({"properties": {"next": {"$ref": "#/$defs/node"}}});
        let schema =
            json!({"properties": {"$ref": {"$ref": "#/$defs/node"}}, "$defs": {"node": node}});
        assert_eq!(
            inline(&schema).unwrap(),
            json!({"properties": {"$ref": {"properties": {"next": {}}}}})
        );
    }

    #[test]
    fn references_cannot_make_a_schema_too_large_or_too_deep_to_keep() {
        let through =
            |uses: Value, used: Value| inline(&json!({"allOf": uses, "$defs": {"a": used}}));
        let to_a = json!({"$ref": "#/$defs/a"});
        let wordy = json!({"description": "x".repeat(100_000)});
        let error = through(vec![to_a.clone(); 100].into(), wordy).unwrap_err();
        assert!(error.contains("8 MiB"), "{error}");

        let nested = (0..40).fold(to_a, |inner, _| json!({"properties": {"p": inner}}));
        let default = (0..50).fold(json!(1), |inner, _| json!([inner]));
        let error = through(json!([nested]), json!({"default": default})).unwrap_err();
        assert!(error.contains("120 levels"), "{error}");
    }

    #[test]
    fn references_that_would_never_end_are_refused() {
        assert!(inline(&json!({"allOf": [{"$ref": "#"}]})).is_err());
        let twice = |n| json!({"allOf": [{"$ref": format!("#/$defs/{n}")}, {"$ref": format!("#/$defs/{n}")}]});
        let definitions: Object = (0..15).map(|n| (n.to_string(), twice(n + 1))).collect();
        assert!(inline(&json!({"$ref": "#/$defs/0", "$defs": definitions})).is_err());
    }
}
