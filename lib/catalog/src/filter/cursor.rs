//! Reads JSON a value at a time. Scalars stay text, so no number loses a digit.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{FilterError, MAX_DEPTH};

pub struct Cursor<'a> {
    rest: &'a str,
    depth: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Object,
    Array,
    Scalar,
}

impl<'a> Cursor<'a> {
    /// Runs `read`, which must take the one value of `text`.
    pub fn over<T>(
        text: &'a str,
        read: impl FnOnce(&mut Self) -> Result<T, FilterError>,
    ) -> Result<T, FilterError> {
        let mut cursor = Self {
            rest: text,
            depth: 0,
        };
        let value = read(&mut cursor)?;
        match cursor.peek() {
            None => Ok(value),
            Some(_) => Err(FilterError::NotJson),
        }
    }

    pub fn kind(&mut self) -> Kind {
        match self.peek() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            _ => Kind::Scalar,
        }
    }

    /// Checks and takes the next value, of any kind.
    pub fn value(&mut self) -> Result<&'a str, FilterError> {
        self.peek();
        let mut parser = serde_json::Deserializer::from_str(self.rest);
        let value = <&RawValue>::deserialize(&mut parser).or(Err(FilterError::NotJson))?;
        self.rest = &self.rest[value.get().len()..];
        Ok(value.get())
    }

    /// Goes through an array. `visit` must take each element.
    pub fn elements(
        &mut self,
        visit: impl FnMut(&mut Self) -> Result<(), FilterError>,
    ) -> Result<(), FilterError> {
        self.between(b'[', b']', visit)
    }

    /// Goes through an object. `visit` gets each key as it is written, and must take its value.
    pub fn members(
        &mut self,
        mut visit: impl FnMut(&mut Self, &'a str) -> Result<(), FilterError>,
    ) -> Result<(), FilterError> {
        self.between(b'{', b'}', |cursor| {
            let key = cursor.value()?;
            if !key.starts_with('"') {
                return Err(FilterError::NotJson);
            }
            cursor.expect(b':')?;
            visit(cursor, key)
        })
    }

    fn between(
        &mut self,
        opening: u8,
        closing: u8,
        mut visit: impl FnMut(&mut Self) -> Result<(), FilterError>,
    ) -> Result<(), FilterError> {
        self.expect(opening)?;
        if self.depth == MAX_DEPTH {
            return Err(FilterError::TooDeep);
        }
        self.depth += 1;
        if self.peek() != Some(closing) {
            visit(self)?;
            while self.take(b',') {
                visit(self)?;
            }
        }
        self.depth -= 1;
        self.expect(closing)
    }

    fn expect(&mut self, byte: u8) -> Result<(), FilterError> {
        self.take(byte).then_some(()).ok_or(FilterError::NotJson)
    }

    #[inline]
    fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        if found {
            self.rest = &self.rest[1..];
        }
        found
    }

    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.rest.as_bytes().first() {
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.rest = &self.rest[1..],
                next => return next.copied(),
            }
        }
    }
}

/// The text of a JSON string that a cursor has checked.
pub fn unquote(string: &str) -> Result<Cow<'_, str>, FilterError> {
    match string.as_bytes().contains(&b'\\') {
        true => (serde_json::from_str(string).map(Cow::Owned)).or(Err(FilterError::NotUnicode)),
        false => Ok(Cow::Borrowed(&string[1..string.len() - 1])),
    }
}
