//! Finds the references that a compiler may follow, so that no other document is fetched.

use std::{borrow::Cow, fmt};

use memchr::memmem;
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};

pub fn within(json: &str) -> Vec<String> {
    let mut found = Vec::new();
    let scan = Scan {
        found: &mut found,
        place: Place::Keywords,
    };
    // What cannot be parsed here cannot be compiled either, and is reported then.
    let _ = scan.deserialize(&mut serde_json::Deserializer::from_str(json));
    found
}

/// Whether a document may refer to another. Most do not, and this is far quicker than a scan.
pub fn may_leave(json: &str) -> bool {
    let after = |start: &'static str| {
        memmem::find_iter(json.as_bytes(), start).map(move |at| &json[at + start.len()..])
    };
    // One that does not end soon is left to the scan.
    let is_local_mapping = |rest: &str| {
        let mapping = rest[..rest.floor_char_boundary(16 << 10)].split_once("\"}");
        mapping.is_some_and(|(mapping, _)| {
            mapping
                .split("\":\"")
                .skip(1)
                .all(|target| target.starts_with('#'))
        })
    };
    after(r#""$ref":""#).any(|reference| !reference.starts_with('#'))
        || !after(r#""mapping":{"#).all(is_local_mapping)
}

/// Whether a scan of the whole document that holds `reference` also passes through its target.
pub fn is_covered_by_scan(reference: &str) -> bool {
    reference.starts_with('#') && !reference.split('/').any(is_unused)
}

fn is_unused(keyword: &str) -> bool {
    const UNUSED: [&str; 9] = [
        "callbacks",
        "description",
        "example",
        "examples",
        "externalDocs",
        "headers",
        "links",
        "securityDefinitions",
        "webhooks",
    ];
    keyword.starts_with("x-") || UNUSED.contains(&keyword)
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Keywords,
    /// Keys are names that the author chose.
    Properties,
    Discriminator,
    /// A discriminator's, whose values are references or schema names.
    Mapping,
    Reference,
}

struct Scan<'a> {
    found: &'a mut Vec<String>,
    place: Place,
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for Scan<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! ignore_scalars {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E: de::Error>(self, _: $type) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Scan<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any JSON")
    }

    ignore_scalars! { visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64 }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        if self.place == Place::Reference || self.place == Place::Mapping && is_reference(text) {
            self.found.push(text.to_owned());
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let place = Place::Keywords;
        while let Some(()) = items.next_element_seed(Scan {
            found: self.found,
            place,
        })? {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(Key(key)) = members.next_key()? {
            let place = match (self.place, key.as_ref()) {
                (_, "$ref") => Place::Reference,
                (Place::Properties, _) => Place::Keywords,
                (Place::Mapping, _) | (Place::Discriminator, "mapping") => Place::Mapping,
                (_, "discriminator") => Place::Discriminator,
                (_, "properties") => Place::Properties,
                (_, keyword) if is_unused(keyword) => {
                    members.next_value::<IgnoredAny>()?;
                    continue;
                }
                _ => Place::Keywords,
            };
            members.next_value_seed(Scan {
                found: self.found,
                place,
            })?;
        }
        Ok(())
    }
}

/// Whether a value in a discriminator's mapping is a reference rather than the name of a schema.
pub fn is_reference(target: &str) -> bool {
    target.contains(['/', '#'])
        || [".yaml", ".yml", ".json"]
            .iter()
            .any(|e| target.ends_with(e))
}
