//! A schema that a tool's author wrote. No backend stands behind it, so all of it is enforced.

use std::sync::OnceLock;

use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::{Value, json};

use super::inline::inline;
use crate::{
    ArgumentError, Definitions, Operation, arguments,
    schema::{Object, list},
    text::abridge,
};

const MAX_CAUSE_BYTES: usize = 400;

pub struct Contract {
    /// As clients are shown it.
    pub schema: Value,
    pub(super) inlined: Value,
    /// `None` where the schema is not valid, and only the checks of generated tools apply.
    validator: Option<Validator>,
    /// Of `inlined`, to say where a value fails. Following a schema that holds itself, the search
    /// for errors multiplies with each level of the value.
    locator: OnceLock<Option<Validator>>,
}

impl Contract {
    pub(super) fn new(schema: &Value) -> Result<Self, String> {
        let mut contract = Self::unchecked(schema)?;
        contract.validator = Some(validator(&contract.schema)?);
        Ok(contract)
    }

    pub(super) fn lenient(schema: &Value) -> Result<Self, String> {
        Self::new(schema).or_else(|_| Self::unchecked(schema))
    }

    /// For a tool that takes no arguments.
    pub(super) fn empty() -> Self {
        let schema = json!({"type": "object", "properties": {}, "additionalProperties": false});
        Self::new(&schema).expect("the schema is valid")
    }

    fn unchecked(schema: &Value) -> Result<Self, String> {
        let mut schema = schema.clone();
        let kind = schema
            .as_object_mut()
            .map(|root| root.entry("type").or_insert("object".into()));
        if kind.is_none_or(|kind| kind != "object") {
            return Err("it must be a JSON Schema with type: object".into());
        }
        tidy(&mut schema);
        Ok(Self {
            inlined: inline(&schema)?,
            schema,
            validator: None,
            locator: OnceLock::new(),
        })
    }

    /// Says where a value fails. It quotes the schema, and never the value.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        if (self.validator.as_ref()).is_none_or(|v| v.is_valid(value)) {
            return Ok(());
        }
        let locator = self.locator.get_or_init(|| {
            let mut inlined = self.inlined.clone();
            if let Some(draft) = self.schema.get("$schema") {
                inlined["$schema"] = draft.clone();
            }
            validator(&inlined).ok()
        });
        let error = locator.as_ref().and_then(|v| v.validate(value).err());
        Err(match error {
            Some(error) => located(&error, error.masked()),
            None => "a part of the value does not match, or matches several of a oneOf".into(),
        })
    }

    pub(super) fn accept(
        &self,
        operation: &Operation,
        mut arguments: Value,
    ) -> Result<Value, ArgumentError> {
        // A schema need not take its own defaults, as with `default: null` on a string. So only
        // those that it could not do without come before the check.
        apply_defaults(&self.inlined, &mut arguments, Defaults::Required);
        if !(self.validator.as_ref()).is_some_and(|v| v.is_valid(&arguments)) {
            // What clients get wrong is mended or explained as it is for generated tools.
            arguments = arguments::accept(&Definitions::default(), operation, arguments)?.into();
            apply_defaults(&self.inlined, &mut arguments, Defaults::Required);
            (self.check(&arguments)).map_err(|cause| {
                ArgumentError::new("arguments", format!("fail their schema: {cause}"))
            })?;
        }
        apply_defaults(&self.inlined, &mut arguments, Defaults::All);
        Ok(arguments)
    }

    pub(super) fn names(&self, argument: &str) -> bool {
        self.inlined["properties"].get(argument).is_some()
    }

    pub(super) fn takes_only_what_it_names(&self) -> bool {
        self.inlined["additionalProperties"] == false
    }
}

/// MCP's own schema wants objects here, and a client that checks it refuses the whole list.
fn tidy(schema: &mut Value) {
    let Value::Object(root) = schema else { return };
    root.retain(|key, value| !(value.is_null() && matches!(&**key, "properties" | "required")));
    let properties = root.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(Object::values_mut) {
        match property {
            Value::Null | Value::Bool(true) => *property = json!({}),
            Value::Bool(false) => *property = json!({"not": {}}),
            _ => {}
        }
    }
}

fn validator(schema: &Value) -> Result<Validator, String> {
    // This engine takes linear time, whatever the pattern.
    let options = jsonschema::options().with_pattern_options(PatternOptions::regex());
    (options
        .should_validate_formats(false)
        .offline()
        .build(schema))
    .map_err(|error| {
        let advice = match error.instance_path().as_str().ends_with("/pattern") {
            true => "; look-around and back-references are not supported",
            false => "",
        };
        format!(
            "it is not a usable JSON Schema: {}{advice}",
            located(&error, &error)
        )
    })
}

fn located(error: &ValidationError, cause: impl ToString) -> String {
    let text = match error.instance_path().as_str() {
        "" => cause.to_string(),
        path => format!("at {path}, {}", cause.to_string()),
    };
    abridge(&text, MAX_CAUSE_BYTES)
}

#[derive(Clone, Copy, PartialEq)]
enum Defaults {
    Required,
    All,
}

/// Fills in what is absent from each object that is there. A union's branches give no defaults.
fn apply_defaults(schema: &Value, value: &mut Value, which: Defaults) {
    for part in list(schema.get("allOf")) {
        apply_defaults(part, value, which);
    }
    match (value, &schema["properties"], &schema["items"]) {
        (Value::Object(given), Value::Object(properties), _) => {
            let required = list(schema.get("required"));
            for (name, property) in properties {
                if let Some(default) = property.get("default")
                    && !given.contains_key(name)
                    && (which == Defaults::All || required.iter().any(|one| one == name))
                {
                    given.insert(name.clone(), default.clone());
                }
                if let Some(value) = given.get_mut(name) {
                    apply_defaults(property, value, which);
                }
            }
        }
        (Value::Array(items), _, item @ Value::Object(_)) => {
            for value in items {
                apply_defaults(item, value, which);
            }
        }
        _ => {}
    }
}
