//! Moves arguments that are given as reShapr takes them to where the input schema has them.

use serde_json::Value;

use super::{ArgumentError, Rules};
use crate::{
    schema::{Object, Shape, Types},
    text::nearest,
};

/// Accepts `page[size]` for `page_size`.
pub fn rename(given: &mut Object, rules: &Rules) -> Result<(), ArgumentError> {
    for (wire, argument) in &rules.aliases {
        if let Some(value) = given.shift_remove(wire)
            && given.insert(argument.clone(), value).is_some()
        {
            return Err(ArgumentError::new(
                argument,
                format!("is also given as `{wire}`"),
            ));
        }
    }
    Ok(())
}

/// Gathers body fields that are given as arguments into the argument that holds the body.
pub fn wrap(given: &mut Object, input: &Shape, rules: &Rules) {
    let Some(wrapper) = rules.wrapper.as_deref() else {
        return;
    };
    let Some(body) = input.property(wrapper) else {
        return;
    };
    let choices = body.choices();
    let types: Types = choices.iter().map(Shape::types).collect();
    let fields = body.known_names();
    let is_the_body = |value: &Value| match value {
        Value::String(text) if serde_json::from_str::<Object>(text).is_ok() => true,
        value => !fields.contains(wrapper) || types.has(Types::of(value)),
    };
    if !types.has(Types::OBJECT) || given.get(wrapper).is_some_and(is_the_body) {
        return;
    }

    let arguments = input.properties();
    let is_loose = |name: &str| name == wrapper || !arguments.contains_key(name);
    // A misspelt parameter must be reported, not sent as a field that the backend ignores.
    let is_open = fields.is_empty() || choices.iter().any(|choice| choice.additional().is_some());
    let is_field = |name: &str| {
        fields.contains(name) || is_open && nearest(name, arguments.keys().copied()).is_none()
    };
    let mut loose = given.keys().filter(|name| is_loose(name)).peekable();
    if loose.peek().is_some() && loose.all(|name| is_field(name)) {
        let (body, rest): (Object, Object) = std::mem::take(given)
            .into_iter()
            .partition(|(name, _)| is_loose(name));
        *given = rest;
        given.insert(wrapper.into(), body.into());
    }
}
