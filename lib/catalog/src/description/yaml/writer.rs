//! Writes YAML's values as JSON while they are parsed.
//!
//! Authors leave strings such as `1.10` and `+1` unquoted, and as numbers those lose their spelling.
//! A schema may give its `type` after its `enum`, so such values are noted and put right at the end.

use std::{fmt, ops::Range, string::FromUtf8Error};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::Spanned;

use crate::description::MAX_DOCUMENT_BYTES;

#[derive(Default)]
pub struct Json {
    bytes: Vec<u8>,
    /// Values of the mappings that are still open, which are strings if their mapping says so.
    undecided: Vec<Unquoted>,
    strings: Vec<Unquoted>,
}

/// Where a number or a boolean stands in each text.
struct Unquoted {
    json: Range<usize>,
    yaml: Range<usize>,
}

impl Json {
    /// The text, in which strings that were taken for something else are spelled as in `yaml`.
    pub fn finish(mut self, yaml: &str) -> Result<String, FromUtf8Error> {
        let json = String::from_utf8(self.bytes)?;
        self.strings.sort_by_key(|string| string.json.start);
        let (mut mended, mut copied) = (String::with_capacity(json.len()), 0);
        for string in self.strings {
            if let Some(spelling) = yaml.get(string.yaml) {
                let quoted = serde_json::Value::from(spelling).to_string();
                mended.extend([&json[copied..string.json.start], &quoted]);
                copied = string.json.end;
            }
        }
        mended.push_str(&json[copied..]);
        mended.shrink_to_fit();
        Ok(mended)
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D, place: Place) -> Result<Self, D::Error> {
        let mut json = Self::default();
        json.writer(place).deserialize(deserializer)?;
        Ok(json)
    }

    fn writer(&mut self, place: Place) -> Writer<'_> {
        Writer { json: self, place }
    }

    fn write<E: de::Error>(&mut self, scalar: impl Serialize) -> Result<(), E> {
        serde_json::to_writer(&mut self.bytes, &scalar).map_err(E::custom)?;
        self.check_size()
    }

    fn append<E: de::Error>(&mut self, part: Spanned<Part>) -> Result<(), E> {
        let (start, span) = (self.bytes.len(), part.defined.span());
        self.bytes.extend(part.value.0);
        let is_number_or_boolean = matches!(self.bytes[start], b'-' | b'0'..=b'9' | b't' | b'f');
        if is_number_or_boolean && let Some((at, length)) = span.byte_offset().zip(span.byte_len())
        {
            self.undecided.push(Unquoted {
                json: start..self.bytes.len(),
                yaml: at as usize..(at + length) as usize,
            });
        }
        self.check_size()
    }

    fn close(&mut self, bracket: u8) {
        self.bytes.pop_if(|last| *last == b',');
        self.bytes.push(bracket);
    }

    fn check_size<E: de::Error>(&self) -> Result<(), E> {
        if self.bytes.len() <= MAX_DOCUMENT_BYTES {
            return Ok(());
        }
        let limit = MAX_DOCUMENT_BYTES >> 20;
        Err(E::custom(format!(
            "it expands past the limit of {limit} MiB"
        )))
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer, Place::Root)
    }
}

/// A value that is written apart, since only then does the parser tell where it stands.
struct Part(Vec<u8>);

impl<'de> Deserialize<'de> for Part {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::read(deserializer, Place::WithinValue).map(|json| Self(json.bytes))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    Info,
    /// The API's version, which is always a string.
    Version,
    /// Those of a server.
    Variables,
    /// One of them, whose values are always strings.
    Variable,
    /// A `default`, a `const` or a member of an `enum`.
    Value,
    /// Data, in which no key is a keyword.
    WithinValue,
    Enum,
    /// A mapping whose keys are names, even if one is `default`.
    Names,
    Other,
}

impl Place {
    fn member(self, key: &str) -> Self {
        match (self, key) {
            (Self::Root, "info") => Self::Info,
            (Self::Info, "version") => Self::Version,
            (Self::Variables, _) => Self::Variable,
            (Self::WithinValue, _) => Self::WithinValue,
            (Self::Names, _) => Self::Other,
            (_, "properties" | "responses") => Self::Names,
            (_, "variables") => Self::Variables,
            (_, "default" | "const") => Self::Value,
            (_, "enum") => Self::Enum,
            _ => Self::Other,
        }
    }

    fn item(self) -> Self {
        match self {
            Self::Enum => Self::Value,
            Self::WithinValue => Self::WithinValue,
            _ => Self::Other,
        }
    }
}

struct Writer<'a> {
    json: &'a mut Json,
    place: Place,
}

impl<'de> DeserializeSeed<'de> for Writer<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.place {
            Place::Version => deserializer.deserialize_string(self),
            Place::Value => self.json.append(Spanned::deserialize(deserializer)?),
            _ => deserializer.deserialize_any(self),
        }
    }
}

macro_rules! write_scalars {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E: de::Error>(self, scalar: $type) -> Result<(), E> {
            self.json.write(scalar)
        }
    )*};
}

impl<'de> Visitor<'de> for Writer<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }

    write_scalars! {
        visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128,
        visit_f64: f64, visit_str: &str
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.json.write(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Self { json, place } = self;
        json.bytes.push(b'[');
        while let Some(()) = items.next_element_seed(json.writer(place.item()))? {
            json.bytes.push(b',');
        }
        json.close(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let Self { json, place } = self;
        let first_own = json.undecided.len();
        let mut holds_strings = place == Place::Variable;
        json.bytes.push(b'{');
        while let Some(key) = members.next_key::<String>()? {
            json.write(&key)?;
            json.bytes.push(b':');
            let start = json.bytes.len();
            members.next_value_seed(json.writer(place.member(&key)))?;
            if key == "type" {
                holds_strings = is_string_type(&json.bytes[start..]);
            }
            json.bytes.push(b',');
        }
        json.close(b'}');
        let own = json.undecided.drain(first_own..);
        if holds_strings {
            json.strings.extend(own);
        }
        Ok(())
    }
}

/// Whether the JSON of a `type` allows strings and, null aside, nothing else.
fn is_string_type(json: &[u8]) -> bool {
    let words = json.split(|byte| !byte.is_ascii_alphabetic());
    words
        .filter(|word| !word.is_empty() && *word != b"null")
        .eq([b"string"])
}
