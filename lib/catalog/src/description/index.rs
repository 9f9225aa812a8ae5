//! Finds what a reference points at, reading only the objects on the way to it, and each once.

use std::{collections::HashMap, fmt};

use percent_encoding::percent_decode_str;
use serde::{
    Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;
use url::Url;

use super::{Description, Document};

/// Where a JSON value stands in a description.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub document: usize,
    pub start: usize,
    pub end: usize,
}

#[derive(Default)]
pub struct Index(HashMap<Span, HashMap<String, Span>>);

impl Index {
    /// Of two members with one name, the later counts.
    pub fn member(&mut self, description: &Description, parent: Span, name: &str) -> Option<Span> {
        let members = self.0.entry(parent);
        let members = members.or_insert_with(|| description.members(parent).into_iter().collect());
        members.get(name).copied()
    }

    /// Follows one reference that stands in document `from`.
    pub fn resolve(
        &mut self,
        description: &Description,
        from: usize,
        reference: &str,
    ) -> Result<Span, String> {
        let document = match locate(description.url(from), reference)? {
            None => from,
            Some(url) => match description.documents.get_full(&url) {
                Some((document, _, Document::Text(_))) => document,
                Some((_, _, Document::Missing(cause))) => return Err(cause.clone()),
                None => return Err("its document was not read".into()),
            },
        };
        let pointer = reference.split_once('#').map_or("", |(_, pointer)| pointer);
        let mut span = description.root(document);
        for segment in pointer.split('/').filter(|segment| !segment.is_empty()) {
            let name = segment.replace("~1", "/").replace("~0", "~");
            let decoded = percent_decode_str(&name).decode_utf8_lossy();
            span = (self.member(description, span, &decoded))
                .or_else(|| self.member(description, span, &name))
                .ok_or_else(|| format!("there is no `{decoded}`"))?;
        }
        Ok(span)
    }
}

/// The document that a reference names, unless it is only a fragment.
pub fn locate(base: &Url, reference: &str) -> Result<Option<Url>, String> {
    let (document, _) = reference.split_once('#').unwrap_or((reference, ""));
    if document.is_empty() {
        return Ok(None);
    }
    let url = base.join(document).map_err(|error| error.to_string())?;
    // A document from the network must not be able to read files or ConfigMaps.
    if !matches!(url.scheme(), "http" | "https") && url.scheme() != base.scheme() {
        let (from, to) = (base.scheme(), url.scheme());
        return Err(format!(
            "a document read from `{from}:` may not refer to `{to}:`"
        ));
    }
    Ok(Some(url))
}

impl Description {
    /// The members of an object, or the numbered items of an array, in order. A scalar has none.
    pub(crate) fn members(&self, parent: Span) -> Vec<(String, Span)> {
        let text = self.text(parent);
        let members = serde_json::Deserializer::from_str(text).deserialize_any(Members);
        let place = |(name, value): (String, &RawValue)| {
            let start = parent.start + (value.get().as_ptr().addr() - text.as_ptr().addr());
            (
                name,
                Span {
                    start,
                    end: start + value.get().len(),
                    ..parent
                },
            )
        };
        members.unwrap_or_default().into_iter().map(place).collect()
    }
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| members.next_entry().transpose()).collect()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items
            .enumerate()
            .map(|(position, item)| Ok((position.to_string(), item?)))
            .collect()
    }
}
