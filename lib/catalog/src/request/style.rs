//! Writes a value as text in one of OpenAPI's parameter styles.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::ArgumentError;

const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
/// What may not stand in a URL at all.
const ILLEGAL: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');
/// Even with `allowReserved`, a value must not end itself or start another.
const QUERY_VALUE: &AsciiSet = &ILLEGAL.add(b'%').add(b'&').add(b'+').add(b';').add(b'=');
const COOKIE: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b',')
    .add(b';')
    .add(b'\\')
    .add(b'%');

pub type Escape = fn(&str) -> Cow<'_, str>;

/// Takes one name and its value, or refuses once the request has grown too large.
type Emit<'a, V> = &'a mut dyn FnMut(&str, &V) -> Result<(), ArgumentError>;

pub fn component(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, COMPONENT).into()
}

/// For text that the description's author wrote as part of a URL.
pub fn literal(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, ILLEGAL).into()
}

pub fn cookie(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, COOKIE).into()
}

pub fn form(text: &str) -> Cow<'_, str> {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

pub fn verbatim(text: &str) -> Cow<'_, str> {
    text.into()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Simple,
    Label,
    Matrix,
    Form,
    /// Like `Form`, with items joined by this in place of a comma.
    Delimited(&'static str),
    DeepObject,
    /// The whole value as JSON.
    Json,
    /// Each item of an array apart, and objects as JSON: the default for fields of a form.
    Items,
}

#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub style: Style,
    pub explode: bool,
    pub allow_reserved: bool,
}

impl Format {
    pub const fn plain(style: Style) -> Self {
        Self {
            style,
            explode: false,
            allow_reserved: false,
        }
    }

    pub fn query_escape(&self) -> Escape {
        if self.allow_reserved {
            |text| utf8_percent_encode(text, QUERY_VALUE).into()
        } else {
            component
        }
    }

    /// The value as it stands in a path or a header.
    pub fn text(&self, name: &str, value: &Value, escape: Escape) -> String {
        let joined = |separator: &str| self.join(value, separator, escape);
        match (self.style, self.explode, value) {
            (Style::Json, ..) => escape(&value.to_string()).into_owned(),
            (Style::Label, true, _) => format!(".{}", joined(".")),
            (Style::Label, false, _) => format!(".{}", joined(",")),
            (Style::Matrix, true, Value::Object(_)) => format!(";{}", joined(";")),
            (Style::Matrix, explode, _) => {
                let prefix = format!(";{}=", escape(name));
                format!("{prefix}{}", joined(if explode { &prefix } else { "," }))
            }
            (Style::Delimited(delimiter), ..) => joined(&escape(delimiter)),
            _ => joined(","),
        }
    }

    /// Calls `emit` with each name and value, both escaped, that stand for the value in a query,
    /// a form or a cookie.
    pub fn pairs(
        &self,
        name: &str,
        value: &Value,
        escape: Escape,
        emit: Emit<str>,
    ) -> Result<(), ArgumentError> {
        let mut pair = |name: &str, value: &Value| match value {
            Value::Null => Ok(()),
            value => emit(&escape(name), &escape(&scalar(value))),
        };
        match (self.style, self.explode, value) {
            (Style::Json, ..) => pair(name, &value.to_string().into()),
            (Style::DeepObject, _, Value::Array(_)) => {
                deep(&mut name.trim_end_matches("[]").into(), value, &mut pair)
            }
            (Style::DeepObject, ..) => deep(&mut name.into(), value, &mut pair),
            (Style::Items, _, Value::Array(items)) | (_, true, Value::Array(items)) => {
                items.iter().try_for_each(|item| pair(name, item))
            }
            (Style::Items, ..) => pair(name, value),
            (_, true, Value::Object(members)) => {
                members.iter().try_for_each(|(name, member)| match member {
                    Value::Array(items) => items.iter().try_for_each(|item| pair(name, item)),
                    member => pair(name, member),
                })
            }
            (_, _, Value::Array(_) | Value::Object(_)) => {
                emit(&escape(name), &self.text(name, value, escape))
            }
            _ => pair(name, value),
        }
    }

    fn join(&self, value: &Value, separator: &str, escape: Escape) -> String {
        let text = |value: &Value| escape(&scalar(value)).into_owned();
        let pieces: Vec<_> = match value {
            Value::Array(items) => items
                .iter()
                .filter(|item| !item.is_null())
                .map(text)
                .collect(),
            Value::Object(members) => {
                let between = if self.explode { "=" } else { separator };
                let present = members.iter().filter(|(_, member)| !member.is_null());
                present
                    .map(|(name, member)| format!("{}{between}{}", escape(name), text(member)))
                    .collect()
            }
            scalar => return text(scalar),
        };
        pieces.join(separator)
    }
}

/// `name` grows by a step for each level of `value`, and is as it was afterwards.
fn deep(name: &mut String, value: &Value, pair: Emit<Value>) -> Result<(), ArgumentError> {
    let length = name.len();
    let mut below = |step: &str, child: &Value, pair: Emit<Value>| {
        name.extend(["[", step, "]"]);
        let outcome = deep(name, child, pair);
        name.truncate(length);
        outcome
    };
    match value {
        Value::Object(members) => {
            (members.iter()).try_for_each(|(key, member)| below(key, member, pair))
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .try_for_each(|(at, item)| match item {
                Value::Object(_) | Value::Array(_) => below(&at.to_string(), item, pair),
                scalar => below("", scalar, pair),
            }),
        scalar => pair(name, scalar),
    }
}

/// A string as it is, and anything else as JSON.
pub fn scalar(value: &Value) -> Cow<'_, str> {
    value
        .as_str()
        .map_or_else(|| value.to_string().into(), Cow::Borrowed)
}
