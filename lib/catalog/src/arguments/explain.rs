//! Says what is wrong with arguments: which one, what was expected, and the nearest known name.

use jsonschema::{
    ValidationError, Validator, error::ValidationErrorKind as Kind, paths::LocationSegment,
};
use serde_json::Value;

use super::coerce::{item_choices, likely, member_choices, types};
use crate::{
    schema::{Shape, Types, keyword, list},
    text::{clip, nearest},
};

pub const MAX_PROBLEMS: usize = 10;
const MAX_LISTED: usize = 40;
/// The validator gathers every error of every variant before it gives the first. An argument for
/// which that could take more steps than this is only named.
const MAX_STEPS: usize = 200_000;

pub fn unknown<'a>(names: impl Iterator<Item = &'a String>, input: &Shape) -> Vec<String> {
    let known: Vec<_> = input.properties().into_keys().collect();
    let mut problems: Vec<_> = (names.take(MAX_PROBLEMS / 2))
        .map(|name| {
            format!(
                "`{}` is not an argument of this tool.{}",
                clip(name, 80),
                hint(name, &known)
            )
        })
        .collect();
    if let Some(last) = problems.last_mut() {
        match known.as_slice() {
            [] => last.push_str(" It takes none."),
            known => last.push_str(&format!(" It takes: {}.", listing(known))),
        }
    }
    problems
}

pub fn missing(name: &str, input: &Shape) -> String {
    format!(
        "`{name}` is required{}.",
        expected(input.property(name).map(|shape| shape.choices()))
    )
}

pub fn values(validator: &Validator, arguments: &Value, input: &Shape) -> Vec<String> {
    let mut problems = Vec::new();
    if validator.is_valid(arguments) {
        return problems;
    }
    for (name, value) in arguments.as_object().into_iter().flatten() {
        let alone = Value::Object(keyword(name, value.clone()));
        if problems.len() >= MAX_PROBLEMS || validator.is_valid(&alone) {
            continue;
        }
        let (mut room, before) = (MAX_STEPS, problems.len());
        if fits(&alone, std::slice::from_ref(input), 1, &mut room) {
            for error in validator.iter_errors(&alone).take(MAX_PROBLEMS) {
                explain(&error, &alone, input, &mut problems);
            }
        }
        if problems.len() == before {
            problems.push(format!("`{}` does not match its schema.", clip(name, 80)));
        }
    }
    problems
}

/// Counts the steps that gathering errors could take, where `value` is reached in so many `ways`.
fn fits(value: &Value, choices: &[Shape], ways: usize, room: &mut usize) -> bool {
    *room = room.saturating_sub(ways * choices.len().max(1));
    let ways_to = |leads_on: &dyn Fn(&Shape) -> bool| {
        ways * choices.iter().filter(|c| leads_on(c)).count().max(1)
    };
    *room > 0
        && match value {
            Value::Array(items) => {
                let (ways, choices) = (
                    ways_to(&|choice| choice.items().is_some()),
                    item_choices(choices),
                );
                items.iter().all(|item| fits(item, &choices, ways, room))
            }
            Value::Object(members) => members.iter().all(|(name, member)| {
                let ways = ways_to(&|choice| {
                    choice
                        .property(name)
                        .or_else(|| choice.additional())
                        .is_some()
                });
                fits(
                    member,
                    &member_choices(&Vec::from_iter(choices), name),
                    ways,
                    room,
                )
            }),
            _ => true,
        }
}

fn explain(error: &ValidationError, arguments: &Value, input: &Shape, problems: &mut Vec<String>) {
    let (path, choices) = locate(error, arguments, input);
    let given = error.instance().as_ref();
    let problem = match error.kind() {
        Kind::AnyOf { context } => match closest(context, error) {
            Some(errors) => {
                let errors = errors.iter().take(MAX_PROBLEMS);
                return errors.for_each(|error| explain(error, arguments, input, problems));
            }
            None => mismatch(&choices, given),
        },
        Kind::Type { .. } | Kind::Enum { .. } | Kind::Constant { .. } => mismatch(&choices, given),
        Kind::Required { property } => {
            let name = property.as_str().unwrap_or_default();
            let property = choices.iter().find_map(|choice| choice.property(name));
            let expected = expected(property.map(|shape| shape.choices()));
            return add(problems, format!("`{path}.{name}` is required{expected}."));
        }
        Kind::AdditionalProperties { unexpected } => {
            let known: Vec<_> = choices
                .iter()
                .flat_map(|c| c.properties().into_keys())
                .collect();
            let name = unexpected.first().map_or("", String::as_str);
            format!("has no field `{}`.{}", clip(name, 80), hint(name, &known))
        }
        Kind::Minimum { limit } => format!("must be at least {limit}."),
        Kind::Maximum { limit } => format!("must be at most {limit}."),
        Kind::ExclusiveMinimum { limit } => format!("must be greater than {limit}."),
        Kind::ExclusiveMaximum { limit } => format!("must be less than {limit}."),
        Kind::Pattern { pattern } => format!("must match the pattern {}.", clip(pattern, 200)),
        _ => format!("is not valid: {}.", error.masked_with("it")),
    };
    add(problems, format!("`{path}` {problem}"));
}

fn add(problems: &mut Vec<String>, problem: String) {
    if problems.len() < MAX_PROBLEMS && !problems.contains(&problem) {
        problems.push(problem);
    }
}

/// The errors of the variant that the caller most likely meant, if any takes this kind of value.
fn closest<'a>(
    variants: &'a [Vec<ValidationError<'static>>],
    union: &ValidationError,
) -> Option<&'a Vec<ValidationError<'static>>> {
    let level = union.instance_path().segments().count();
    let is_mismatch = |error: &ValidationError, level| {
        let is_kind = match error.kind() {
            Kind::AnyOf { context } => closest(context, error).is_none(),
            kind => matches!(
                kind,
                Kind::Type { .. } | Kind::Enum { .. } | Kind::Constant { .. }
            ),
        };
        is_kind && error.instance_path().segments().count() == level
    };
    let is_wrong_tag = |error: &ValidationError| {
        matches!(error.kind(), Kind::Enum { .. } | Kind::Constant { .. })
            && is_mismatch(error, level + 1)
    };
    let is_here = |error: &&ValidationError| error.instance_path().segments().count() == level;
    (variants.iter())
        .filter(|errors| {
            !errors
                .iter()
                .filter(is_here)
                .any(|error| is_mismatch(error, level))
        })
        .min_by_key(|errors| {
            (
                errors.iter().any(is_wrong_tag),
                errors.iter().filter(is_here).count(),
                errors.len(),
            )
        })
}

/// The path of the value at fault, as in `lines[0].sku`, and the shapes that it may have.
fn locate<'a>(
    error: &ValidationError,
    arguments: &Value,
    input: &Shape<'a>,
) -> (String, Vec<Shape<'a>>) {
    let (mut path, mut value, mut choices) = (String::new(), arguments, vec![input.clone()]);
    for segment in error.instance_path().segments() {
        match (value, segment) {
            (Value::Array(_), LocationSegment::Index(at)) => {
                path.push_str(&format!("[{at}]"));
                (value, choices) = (&value[at], item_choices(&choices));
            }
            (Value::Object(given), segment) => {
                let name = match segment {
                    LocationSegment::Property(name) => name.to_string(),
                    LocationSegment::Index(digits) => digits.to_string(),
                };
                path.push_str(&format!(".{}", clip(&name, 80)));
                (value, choices) = (
                    &value[&name],
                    member_choices(&likely(&choices, given), &name),
                );
            }
            _ => break,
        }
    }
    (path.trim_start_matches('.').to_owned(), choices)
}

fn mismatch(choices: &[Shape], given: &Value) -> String {
    let shown = match given {
        Value::Array(_) => "an array".into(),
        Value::Object(_) => "an object".into(),
        scalar => clip(&scalar.to_string(), 60).into_owned(),
    };
    let values = choices.iter().flat_map(|choice| list(choice.get("enum")));
    let names: Vec<_> = values.filter_map(Value::as_str).collect();
    let hint = given
        .as_str()
        .map(|text| hint(text, &names))
        .unwrap_or_default();
    format!("must be {}, not {shown}.{hint}", expectation(choices))
}

fn expected(choices: Option<Vec<Shape>>) -> String {
    match choices {
        Some(choices) if types(&choices) != Types::ANY => format!(" ({})", expectation(&choices)),
        _ => String::new(),
    }
}

fn expectation(choices: &[Shape]) -> String {
    let open: Types = choices
        .iter()
        .filter(|c| c.values().is_none())
        .map(Shape::types)
        .collect();
    let article = |name: &str| match name {
        "null" => name.to_owned(),
        "integer" | "array" | "object" => format!("an {name}"),
        _ => format!("a {name}"),
    };
    let mut kinds: Vec<_> = open.names().into_iter().map(article).collect();
    let values = choices.iter().filter_map(Shape::values).flatten();
    let values: indexmap::IndexSet<_> = values.map(Value::to_string).collect();
    if !values.is_empty() {
        let values: Vec<_> = values.iter().map(String::as_str).collect();
        kinds.push(format!("one of {}", listing(&values)));
    }
    kinds.join(" or ")
}

fn hint(name: &str, known: &[&str]) -> String {
    let nearest = nearest(name, known.iter().copied());
    nearest
        .map(|nearest| format!(" Did you mean `{nearest}`?"))
        .unwrap_or_default()
}

fn listing(names: &[&str]) -> String {
    match names.split_at_checked(MAX_LISTED) {
        Some((shown, more)) if !more.is_empty() => {
            format!("{} and {} more", shown.join(", "), more.len())
        }
        _ => names.join(", "),
    }
}
