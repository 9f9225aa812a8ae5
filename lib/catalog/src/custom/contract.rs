//! A schema that a tool's author wrote. No backend stands behind it, so all of it is enforced.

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
        Ok(Self {
            inlined: inline(&schema)?,
            schema,
            validator: None,
        })
    }

    /// Says where a value fails. It quotes the schema, and never the value.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        let outcome = self
            .validator
            .as_ref()
            .map_or(Ok(()), |v| v.validate(value));
        outcome.map_err(|error| located(&error, error.masked()))
    }

    pub(super) fn accept(
        &self,
        operation: &Operation,
        mut arguments: Value,
    ) -> Result<Value, ArgumentError> {
        apply_defaults(&self.inlined, &mut arguments);
        if self
            .validator
            .as_ref()
            .is_some_and(|v| v.is_valid(&arguments))
        {
            return Ok(arguments);
        }
        // What clients get wrong is mended or explained as it is for generated tools.
        let mut mended = arguments::accept(&Definitions::default(), operation, arguments)?.into();
        apply_defaults(&self.inlined, &mut mended);
        (self.check(&mended)).map_err(|cause| {
            ArgumentError::new("arguments", format!("fail their schema: {cause}"))
        })?;
        Ok(mended)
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

/// Fills in what is absent from each object that is there. A union's branches give no defaults.
fn apply_defaults(schema: &Value, value: &mut Value) {
    for part in list(schema.get("allOf")) {
        apply_defaults(part, value);
    }
    match (value, &schema["properties"], &schema["items"]) {
        (Value::Object(given), Value::Object(properties), _) => fill(properties, given),
        (Value::Array(items), _, item @ Value::Object(_)) => {
            items
                .iter_mut()
                .for_each(|value| apply_defaults(item, value));
        }
        _ => {}
    }
}

fn fill(properties: &Object, given: &mut Object) {
    for (name, property) in properties {
        if let Some(default) = property.get("default")
            && !given.contains_key(name)
        {
            given.insert(name.clone(), default.clone());
        }
        if let Some(value) = given.get_mut(name) {
            apply_defaults(property, value);
        }
    }
}
