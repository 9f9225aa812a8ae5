//! JSON that is taken apart only as far as needed. The rest stays borrowed text.

use std::borrow::Cow;

use indexmap::IndexMap;

use super::{
    FilterError,
    cursor::{Cursor, Kind, unquote},
};

/// Of two members with one key, the last counts, so removing a key leaves no twin behind.
pub type Members<'a> = IndexMap<Cow<'a, str>, Node<'a>>;

#[derive(Clone)]
pub enum Node<'a> {
    /// Any one value, without white space around it.
    Text(&'a str),
    Array(Vec<Self>),
    Object(Box<Members<'a>>),
}

impl<'a> Node<'a> {
    /// Takes apart this many levels.
    pub fn parse(json: &'a str, levels: usize) -> Result<Self, FilterError> {
        Cursor::over(json, |cursor| Self::read(cursor, levels))
    }

    fn read(cursor: &mut Cursor<'a>, levels: usize) -> Result<Self, FilterError> {
        match cursor.kind() {
            Kind::Array if levels > 0 => {
                let mut elements = Vec::new();
                cursor.elements(|cursor| {
                    elements.push(Self::read(cursor, levels - 1)?);
                    Ok(())
                })?;
                Ok(Self::Array(elements))
            }
            Kind::Object if levels > 0 => {
                let mut members = Members::new();
                cursor.members(|cursor, key| {
                    members.insert(unquote(key)?, Self::read(cursor, levels - 1)?);
                    Ok(())
                })?;
                members.shrink_to_fit();
                Ok(Self::Object(members.into()))
            }
            _ => cursor.value().map(Self::Text),
        }
    }

    /// Takes its own level apart. After this, text is a scalar.
    pub fn open(&mut self) -> Result<&mut Self, FilterError> {
        if let Self::Text(json) = *self {
            *self = Self::parse(json, 1)?;
        }
        Ok(self)
    }

    pub fn write(&self, out: &mut String) {
        match self {
            Self::Text(json) => out.push_str(json),
            Self::Array(elements) => {
                out.push('[');
                for (at, element) in elements.iter().enumerate() {
                    out.push_str(if at == 0 { "" } else { "," });
                    element.write(out);
                }
                out.push(']');
            }
            Self::Object(members) => {
                out.push('{');
                for (at, (key, value)) in members.iter().enumerate() {
                    out.push_str(if at == 0 { "" } else { "," });
                    out.push_str(&serde_json::to_string(key).expect("a string serialises"));
                    out.push(':');
                    value.write(out);
                }
                out.push('}');
            }
        }
    }

    /// Its length as JSON, but for escapes in keys, and how many levels have been taken apart.
    pub fn measure(&self) -> (usize, usize) {
        let add = |(bytes, levels): (usize, usize), (more, node): (usize, &Self)| {
            let inner = node.measure();
            (bytes + more + inner.0, levels.max(inner.1 + 1))
        };
        match self {
            Self::Text(json) => (json.len(), 0),
            Self::Array(elements) => elements.iter().map(|node| (1, node)).fold((1, 1), add),
            Self::Object(members) => (members.iter())
                .map(|(key, node)| (key.len() + 4, node))
                .fold((1, 1), add),
        }
    }
}

/// The one spelling that all JSON numbers of this value share: no exponent, no idle zeros.
pub fn canonical(number: &str) -> Cow<'_, str> {
    /// Beyond what any float holds, an exponent stays, or a few bytes could become gigabytes.
    const MAX_EXPONENT: u16 = 400;
    if !number.contains(['.', 'e', 'E']) && number != "-0" {
        return number.into();
    }
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let exponent = exponent.parse::<i16>().ok();
    let Some(exponent) = exponent.filter(|e| e.unsigned_abs() <= MAX_EXPONENT) else {
        return number.into();
    };
    let unsigned = mantissa.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let zeros = "0".repeat(exponent.unsigned_abs().into());
    let digits = [&zeros, whole, fraction, &zeros].concat();
    let point = (zeros.len() + whole.len()).saturating_add_signed(exponent.into());
    let (whole, fraction) = digits.split_at(point);
    let sign = &mantissa[..mantissa.len() - unsigned.len()];
    match (
        whole.trim_start_matches('0'),
        fraction.trim_end_matches('0'),
    ) {
        ("", "") => "0".into(),
        (whole, "") => format!("{sign}{whole}").into(),
        ("", fraction) => format!("{sign}0.{fraction}").into(),
        (whole, fraction) => format!("{sign}{whole}.{fraction}").into(),
    }
}

pub fn is_number(scalar: &str) -> bool {
    scalar.starts_with(|first: char| first == '-' || first.is_ascii_digit())
}
