//! Takes the arguments of a call as clients really send them, and lets only valid ones through.
//!
//! Arguments that are valid as they come cost one check. Repairs and explanations are for the rest.

mod coerce;
mod explain;
mod regroup;

use std::{
    collections::{HashMap, HashSet},
    sync::OnceLock,
};

use jsonschema::{Draft, PatternOptions, Validator};
use serde_json::Value;

use crate::{
    Definitions, Operation,
    schema::{self, Budget, Object, Shape, for_each_child, list},
};

const MAX_NESTING: usize = 64;
/// What a schema says beyond this is left for the backend to check.
const CHECKED: Budget = Budget {
    bytes: 1 << 20,
    description_bytes: 0,
};

/// Why a call was not sent, worded so that a model can correct it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("Invalid arguments: {}", .problems.join(" "))]
pub struct ArgumentError {
    problems: Vec<String>,
}

impl ArgumentError {
    pub(crate) fn new(argument: &str, problem: impl std::fmt::Display) -> Self {
        Self {
            problems: vec![format!("`{argument}` {problem}.")],
        }
    }
}

/// What an operation accepts beyond its input schema.
#[derive(Debug, Default)]
pub(crate) struct Rules {
    /// Arguments by the names that they have on the wire, where those differ.
    pub aliases: HashMap<String, String>,
    /// Arguments that are sent as text, so that `7` and `"7"`, or `"a"` and `["a"]`, are the same.
    pub textual: HashSet<String>,
    /// Arguments that are not offered but are passed on, as when a record is read and sent back.
    pub tolerated: HashSet<String>,
    /// The argument that holds the body, whose fields may also be given as arguments.
    pub wrapper: Option<String>,
    /// The fields of an optional body. None is required unless one is given.
    pub optional_group: HashSet<String>,
    /// In a merge patch, null removes a field whatever its type.
    pub null_removes: bool,
    checker: OnceLock<Box<Checker>>,
}

/// Built on the first call, since most tools of a large API are never called.
#[derive(Debug)]
struct Checker {
    input: Value,
    /// Checks values; which arguments must and may be there is checked apart.
    validator: Validator,
    required: Vec<String>,
    /// The names that are accepted, unless any are.
    known: Option<HashSet<String>>,
}

pub(crate) fn accept(
    definitions: &Definitions,
    operation: &Operation,
    arguments: Value,
) -> Result<Object, ArgumentError> {
    let rules = &operation.rules;
    let checker = Checker::of(definitions, operation);
    let mut arguments = match arguments {
        Value::Null => Value::Object(Object::new()),
        Value::String(text) => serde_json::from_str(&text).unwrap_or_default(),
        other => other,
    };
    let needs_care = has_whole_float(&arguments, 0)?;
    let Value::Object(given) = &mut arguments else {
        return Err(ArgumentError::new("arguments", "must be an object"));
    };
    regroup::rename(given, rules)?;
    if needs_care || !checker.passes(&arguments, rules) {
        checker.repair(definitions, &mut arguments, rules)?;
    }
    Ok(arguments
        .as_object_mut()
        .map(std::mem::take)
        .unwrap_or_default())
}

/// Finds the arguments that are unknown or missing, whatever their values may be.
pub(crate) fn check_names(
    definitions: &Definitions,
    operation: &Operation,
    arguments: &Object,
) -> Result<(), ArgumentError> {
    let (checker, rules) = (Checker::of(definitions, operation), &operation.rules);
    let shape = Shape::of(definitions, &[&checker.input]);
    let mut given = arguments.clone();
    operation.route.adapt(&mut given);
    regroup::rename(&mut given, rules)?;
    regroup::wrap(&mut given, &shape, rules);
    verdict(checker.misnamed(&given, &shape, rules))
}

fn verdict(mut problems: Vec<String>) -> Result<(), ArgumentError> {
    if problems.is_empty() {
        return Ok(());
    }
    problems.truncate(explain::MAX_PROBLEMS);
    Err(ArgumentError { problems })
}

impl Checker {
    fn of<'a>(definitions: &Definitions, operation: &'a Operation) -> &'a Self {
        let build = || Box::new(Self::new(definitions, operation));
        operation.rules.checker.get_or_init(build)
    }

    fn new(definitions: &Definitions, operation: &Operation) -> Self {
        let input = operation.input.parse();
        let mut schema = schema::linked(definitions, &input, CHECKED);
        let required = schema.shift_remove("required");
        let required = list(required.as_ref()).iter().filter_map(Value::as_str);
        let is_closed = schema.get("additionalProperties") == Some(&Value::Bool(false));
        let known = is_closed.then(|| {
            schema.shift_remove("additionalProperties");
            let offered = input["properties"]
                .as_object()
                .into_iter()
                .flat_map(Object::keys);
            offered.chain(&operation.rules.tolerated).cloned().collect()
        });
        Self {
            validator: validator(schema),
            required: required.map(String::from).collect(),
            known,
            input,
        }
    }

    fn passes(&self, arguments: &Value, rules: &Rules) -> bool {
        arguments.as_object().is_some_and(|given| {
            self.unknown(given).next().is_none() && self.missing(given, rules).next().is_none()
        }) && self.validator.is_valid(arguments)
    }

    fn unknown<'a>(&'a self, given: &'a Object) -> impl Iterator<Item = &'a String> {
        given.keys().filter(|name| {
            self.known
                .as_ref()
                .is_some_and(|known| !known.contains(*name))
        })
    }

    fn missing<'a>(
        &'a self,
        given: &'a Object,
        rules: &'a Rules,
    ) -> impl Iterator<Item = &'a String> {
        let group = &rules.optional_group;
        let group_is_absent = !given.keys().any(|name| group.contains(name));
        (self.required.iter())
            .filter(|name| !given.contains_key(*name))
            .filter(move |name| !(group_is_absent && group.contains(*name)))
    }

    fn misnamed(&self, given: &Object, input: &Shape, rules: &Rules) -> Vec<String> {
        let mut problems = explain::unknown(self.unknown(given), input);
        let missing = self.missing(given, rules);
        problems.extend(missing.map(|name| explain::missing(name, input)));
        problems
    }

    fn repair(
        &self,
        definitions: &Definitions,
        arguments: &mut Value,
        rules: &Rules,
    ) -> Result<(), ArgumentError> {
        let shape = Shape::of(definitions, &[&self.input]);
        let mut problems = Vec::new();
        if let Value::Object(given) = arguments {
            regroup::wrap(given, &shape, rules);
            coerce::arguments(given, &shape, rules)?;
            problems = self.misnamed(given, &shape, rules);
        }
        // Parsing a string may have nested the arguments deeper.
        has_whole_float(arguments, 0)?;
        let without_nulls = rules.null_removes.then(|| without_nulls(arguments));
        problems.extend(explain::values(
            &self.validator,
            without_nulls.as_ref().unwrap_or(arguments),
            &shape,
        ));
        verdict(problems)
    }
}

fn validator(mut schema: Object) -> Validator {
    let options = jsonschema::options()
        .with_draft(Draft::Draft202012)
        .should_validate_formats(false)
        // This engine takes linear time, whatever the pattern.
        .with_pattern_options(PatternOptions::regex())
        .offline();
    options
        .build(&Value::Object(schema.clone()))
        .unwrap_or_else(|_| {
            // Patterns are known to parse, but one can be too large to compile.
            drop_patterns(&mut schema);
            options
                .build(&schema.into())
                .or_else(|_| options.build(&Value::Bool(true)))
                .expect("`true` is a schema")
        })
}

fn drop_patterns(schema: &mut Object) {
    schema.shift_remove("pattern");
    for_each_child(schema, drop_patterns);
}

/// Such a number passes for an integer, but is spelled `5.0` or has lost digits.
fn has_whole_float(value: &Value, depth: usize) -> Result<bool, ArgumentError> {
    let any = |found, child| Ok(has_whole_float(child, depth + 1)? || found);
    match value {
        _ if depth > MAX_NESTING => Err(ArgumentError::new(
            "arguments",
            format!("are nested more than {MAX_NESTING} levels deep"),
        )),
        Value::Number(n) => Ok(n.is_f64() && n.as_f64().is_some_and(|n| n.fract() == 0.0)),
        Value::Array(items) => items.iter().try_fold(false, any),
        Value::Object(members) => members.values().try_fold(false, any),
        _ => Ok(false),
    }
}

fn without_nulls(value: &Value) -> Value {
    let Value::Object(members) = value else {
        return value.clone();
    };
    let present = members.iter().filter(|(_, member)| !member.is_null());
    present
        .map(|(name, member)| (name.clone(), without_nulls(member)))
        .collect()
}
