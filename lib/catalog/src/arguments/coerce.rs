//! Converts values whose meaning is plain but whose type the schema rules out.

use serde_json::{Number, Value};

use super::{ArgumentError, MAX_NESTING, Rules};
use crate::schema::{Object, Shape, Types};

/// From here on, a float no longer tells neighbouring integers apart.
const FIRST_INEXACT: f64 = (1u64 << 53) as f64;

#[derive(Clone, Copy)]
struct Mode {
    textual: bool,
    null_removes: bool,
    depth: usize,
}

/// The path to an integer that has lost digits, innermost step first.
struct Inexact(Vec<String>);

impl Inexact {
    fn within(mut self, step: String) -> Self {
        self.0.push(step);
        self
    }
}

pub fn arguments(given: &mut Object, input: &Shape, rules: &Rules) -> Result<(), ArgumentError> {
    let mode = |name: &str| {
        let textual = rules.textual.contains(name);
        Mode {
            textual,
            null_removes: rules.null_removes && !textual,
            depth: 0,
        }
    };
    members(given, std::slice::from_ref(input), &mode).map_err(|Inexact(steps)| {
        let path: String = steps.into_iter().rev().collect();
        let problem = "is a number too large to be sent exactly; give an integer of up to 64 bits \
                       with all its digits, or as a string of them";
        ArgumentError::new(path.trim_start_matches('.'), problem)
    })
}

/// `choices` are the shapes that the value may have. With none, it may be anything.
fn value(value: &mut Value, choices: &[Shape], mode: Mode) -> Result<(), Inexact> {
    let types = types(choices);
    let is_ruled_out =
        !types.has(Types::of(value)) || value.is_string() && !takes_text(value, choices);
    if is_ruled_out && let Some(converted) = convert(value, types, choices, mode.textual) {
        *value = converted;
    }
    let inner = Mode {
        depth: mode.depth + 1,
        ..mode
    };
    match value {
        _ if mode.depth > MAX_NESTING => Ok(()),
        Value::Number(number) => whole(number, types, choices),
        Value::Object(given) => members(given, choices, &|_| inner),
        Value::Array(items) => {
            let choices = item_choices(choices);
            let inner = Mode {
                null_removes: false,
                ..inner
            };
            items.iter_mut().enumerate().try_for_each(|(at, item)| {
                self::value(item, &choices, inner).map_err(|path| path.within(format!("[{at}]")))
            })
        }
        _ => Ok(()),
    }
}

fn members(
    given: &mut Object,
    choices: &[Shape],
    mode: &dyn Fn(&str) -> Mode,
) -> Result<(), Inexact> {
    let choices = likely(choices, given);
    let mut outcome = Ok(());
    given.retain(|name, member| {
        let allowed = member_choices(&choices, name);
        let mode = mode(name);
        // Models that must fill in every field say null for those they would leave out.
        let is_declared = || choices.iter().any(|choice| choice.property(name).is_some());
        if member.is_null()
            && !mode.null_removes
            && !types(&allowed).has(Types::NULL)
            && is_declared()
        {
            return false;
        }
        if outcome.is_ok() {
            outcome = value(member, &allowed, mode).map_err(|path| path.within(format!(".{name}")));
        }
        true
    });
    outcome
}

/// The choices that take an object and that no tag in `given`, such as `kind`, rules out.
pub fn likely<'s, 'a>(choices: &'s [Shape<'a>], given: &Object) -> Vec<&'s Shape<'a>> {
    let objects: Vec<_> = choices
        .iter()
        .filter(|c| c.types().has(Types::OBJECT))
        .collect();
    if objects.len() < 2 {
        return objects;
    }
    let fits = |choice: &&Shape| {
        given
            .iter()
            .filter(|(_, member)| member.is_string())
            .all(|(name, tag)| {
                let values = choice.property(name).and_then(|property| property.values());
                values.is_none_or(|values| values.contains(tag))
            })
    };
    let fitting: Vec<_> = objects.iter().copied().filter(fits).collect();
    if fitting.is_empty() { objects } else { fitting }
}

pub fn types(choices: &[Shape]) -> Types {
    if choices.is_empty() {
        Types::ANY
    } else {
        choices.iter().map(Shape::types).collect()
    }
}

pub fn item_choices<'a>(choices: &[Shape<'a>]) -> Vec<Shape<'a>> {
    Shape::choices_of(choices.iter().filter_map(Shape::items))
}

pub fn member_choices<'a>(choices: &[&Shape<'a>], name: &str) -> Vec<Shape<'a>> {
    let mut shapes: Vec<_> = choices
        .iter()
        .filter_map(|choice| choice.property(name))
        .collect();
    if shapes.is_empty() {
        shapes.extend(choices.iter().filter_map(|choice| choice.additional()));
    }
    Shape::choices_of(shapes.into_iter())
}

fn convert(value: &Value, types: Types, choices: &[Shape], textual: bool) -> Option<Value> {
    let parsed = value
        .as_str()
        .and_then(|text| serde_json::from_str::<Value>(text).ok());
    if let Some(parsed) = parsed.filter(|parsed| !parsed.is_null() && types.has(Types::of(parsed)))
    {
        return Some(parsed);
    }
    match value {
        _ if !textual => None,
        Value::Null | Value::Object(_) => None,
        Value::Array(items) if types.has(Types::STRING) => {
            let items: Option<Vec<_>> = items.iter().map(scalar_text).collect();
            Some(items?.join(",").into())
        }
        Value::Array(_) => None,
        scalar if types.has(Types::STRING) => scalar_text(scalar).map(Value::from),
        _ if !types.has(Types::ARRAY) => None,
        Value::String(text) if !takes_text(value, &item_choices(choices)) => {
            Some(text.split(',').collect())
        }
        scalar => Some(vec![scalar.clone()].into()),
    }
}

fn takes_text(text: &Value, choices: &[Shape]) -> bool {
    let takes = |choice: &Shape| {
        choice.types().has(Types::STRING)
            && choice.values().is_none_or(|values| values.contains(text))
    };
    choices.is_empty() || choices.iter().any(takes)
}

fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(n) if n.is_f64() && n.as_f64()?.abs() >= FIRST_INEXACT => None,
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Respells `5.0` as `5` where an integer is wanted, and refuses what was rounded when parsed.
fn whole(number: &mut Number, types: Types, choices: &[Shape]) -> Result<(), Inexact> {
    let Some(float) = number
        .as_f64()
        .filter(|float| number.is_f64() && float.fract() == 0.0)
    else {
        return Ok(());
    };
    let takes_fractions = types != Types::ANY && types.has(Types::NUMBER);
    if float.abs() < FIRST_INEXACT {
        if !types.has(Types::NUMBER) {
            *number = (float as i64).into();
        }
        return Ok(());
    }
    // `6.022e23` was written as a float. What fills all the digits of one was a long integer.
    let digits = format!("{float:e}")
        .chars()
        .take_while(|c| *c != 'e')
        .filter(char::is_ascii_digit)
        .count();
    let is_float = |choice: &Shape| matches!(choice.text("format"), Some("float" | "double"));
    let is_meant = digits <= f64::DIGITS as usize || choices.iter().any(is_float);
    if takes_fractions && is_meant {
        Ok(())
    } else {
        Err(Inexact(Vec::new()))
    }
}
