//! Rewrites a YAML document as JSON text, without building a tree.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::{
    DuplicateKeyPolicy, NonFiniteFloatPolicy, UserMessageFormatter, budget::BudgetBreach,
};

use super::{MAX_DOCUMENT_BYTES, MAX_NESTING};

const MAX_NODES: usize = 10_000_000;
/// Counted as the parser does: a scalar is one event, a list or mapping two more than it holds.
const MAX_ALIASED_EVENTS: usize = 500_000;

pub fn to_json(text: &str) -> Result<String, String> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        null_as_string: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        // As in JSON, where published descriptions have them too.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_EVENTS },
        budget: serde_saphyr::budget! {
            max_depth: MAX_NESTING,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_aliases: MAX_ALIASED_EVENTS,
            max_anchors: MAX_ALIASED_EVENTS,
            max_merge_keys: MAX_ALIASED_EVENTS,
            max_recorded_anchor_events: MAX_ALIASED_EVENTS,
            max_total_scalar_bytes: MAX_DOCUMENT_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let mut documents: Vec<Json> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| explain(&error))?;
    match (documents.pop(), documents.len()) {
        (Some(Json(json)), 0) => String::from_utf8(json).map_err(|error| error.to_string()),
        (None, _) => Err("it is empty".into()),
        (_, more) => Err(format!(
            "it holds {} YAML documents, and must hold one",
            more + 1
        )),
    }
}

fn explain(error: &serde_saphyr::Error) -> String {
    let line = error.location().map_or(1, |location| location.line());
    let is_replay = matches!(
        error.original_error(),
        serde_saphyr::Error::AliasReplayLimitExceeded { .. }
    );
    match error.original_error().budget_breach() {
        None if !is_replay => format!(
            "invalid YAML: {}",
            error.render_with_formatter(&UserMessageFormatter)
        ),
        Some(BudgetBreach::Depth { .. }) => {
            format!("line {line} is nested more than {MAX_NESTING} levels deep")
        }
        Some(BudgetBreach::Nodes { .. } | BudgetBreach::Events { .. }) => {
            format!("it is over the limit of {MAX_NODES} values")
        }
        Some(BudgetBreach::Documents { .. }) => {
            "it holds many YAML documents, and must hold one".into()
        }
        _ => format!(
            "at line {line}, its anchors and aliases expand past the limit of {MAX_ALIASED_EVENTS} values or {} MiB",
            MAX_DOCUMENT_BYTES >> 20
        ),
    }
}

struct Json(Vec<u8>);

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut json = Vec::new();
        Writer {
            json: &mut json,
            place: Place::Root,
        }
        .deserialize(deserializer)?;
        json.shrink_to_fit();
        Ok(Self(json))
    }
}

/// An unquoted `version: 1.10` must not be read as a number.
#[derive(Clone, Copy)]
enum Place {
    Root,
    Info,
    Version,
    Other,
}

struct Writer<'a> {
    json: &'a mut Vec<u8>,
    place: Place,
}

impl Writer<'_> {
    fn write<E: de::Error>(&mut self, scalar: impl Serialize) -> Result<(), E> {
        serde_json::to_writer(&mut *self.json, &scalar).map_err(E::custom)?;
        if self.json.len() > MAX_DOCUMENT_BYTES {
            let limit = MAX_DOCUMENT_BYTES >> 20;
            return Err(E::custom(format!(
                "it expands past the limit of {limit} MiB"
            )));
        }
        Ok(())
    }

    fn close(self, bracket: u8) {
        self.json.pop_if(|last| *last == b',');
        self.json.push(bracket);
    }
}

impl<'de> DeserializeSeed<'de> for Writer<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.place {
            Place::Version => deserializer.deserialize_string(self),
            _ => deserializer.deserialize_any(self),
        }
    }
}

macro_rules! write_scalars {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E: de::Error>(mut self, scalar: $type) -> Result<(), E> {
            self.write(scalar)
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

    fn visit_unit<E: de::Error>(mut self) -> Result<(), E> {
        self.write(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.json.push(b'[');
        while let Some(()) = items.next_element_seed(Writer {
            json: self.json,
            place: Place::Other,
        })? {
            self.json.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        self.json.push(b'{');
        while let Some(key) = members.next_key::<String>()? {
            let place = match (self.place, key.as_str()) {
                (Place::Root, "info") => Place::Info,
                (Place::Info, "version") => Place::Version,
                _ => Place::Other,
            };
            self.write(key)?;
            self.json.push(b':');
            members.next_value_seed(Writer {
                json: self.json,
                place,
            })?;
            self.json.push(b',');
        }
        self.close(b'}');
        Ok(())
    }
}
