//! Says what a result that is too large looks like, so that the next attempt can leave things out.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt::Write;

use super::{Document, Entry, Kind, text};

const LISTED_PARTS: usize = 5;
const MAX_DEPTH: usize = 4;

pub fn describe(document: &Document) -> String {
    let mut sizes = Sizes {
        document,
        of_nodes: Vec::with_capacity(document.nodes.len()),
    };
    // Children come before their parents.
    for node in 0..document.nodes.len() {
        let children = document.children(node as u32);
        let size = 1 + sizes.total(children) + children.len().max(1);
        sizes.of_nodes.push(size);
    }

    let mut report = format!("It is {}.", sizes.outline(&[document.root]));
    let (mut path, mut values) = ("result".to_owned(), vec![document.root]);
    for _ in 0..MAX_DEPTH {
        while values.iter().any(|value| value.kind() == Kind::Array) && path.len() < 200 {
            values = sizes.children(&values, Kind::Array).copied().collect();
            path += "[]";
        }
        let parts = sizes.largest_members(&values);
        let Some(largest) = parts.first() else { break };
        let listed = parts.iter().map(|part| {
            let outline = sizes.outline(&part.values);
            format!("{} ({outline}, {} bytes)", part.name, part.size)
        });
        let listed = listed.collect::<Vec<_>>().join(", ");
        let _ = write!(report, " Largest in {path}: {listed}.");
        path = format!("{path}.{}", largest.name);
        values = largest.values.clone();
    }
    report
}

struct Sizes<'a> {
    document: &'a Document,
    of_nodes: Vec<usize>,
}

/// The values of one key, over all the objects at one path.
struct Part {
    name: String,
    values: Vec<Entry>,
    size: usize,
}

impl Sizes<'_> {
    fn total(&self, values: &[Entry]) -> usize {
        let size = |value: &Entry| match value.kind() {
            Kind::Array | Kind::Object => self.of_nodes[value.at as usize],
            Kind::Ascii | Kind::Escaped => value.length() + 2,
            _ => value.length(),
        };
        values.iter().map(size).sum()
    }

    fn children(&self, values: &[Entry], kind: Kind) -> impl Iterator<Item = &Entry> {
        let parents = values.iter().filter(move |value| value.kind() == kind);
        parents.flat_map(|parent| self.document.children(parent.at))
    }

    fn largest_members(&self, values: &[Entry]) -> Vec<Part> {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        let mut children = self.children(values, Kind::Object);
        while let (Some(name), Some(value)) = (children.next(), children.next()) {
            let name = &self.document.text[name.range()];
            by_name.entry(name).or_default().push(*value);
        }
        let mut parts: Vec<_> = by_name.into_iter().collect();
        parts.sort_by_cached_key(|(name, values)| (Reverse(self.total(values)), *name));
        let part = |(name, values): (_, Vec<_>)| Part {
            name: String::from_utf16_lossy(&text::unescape(name).take(60).collect::<Vec<_>>()),
            size: self.total(&values),
            values,
        };
        parts.into_iter().take(LISTED_PARTS).map(part).collect()
    }

    fn outline(&self, values: &[Entry]) -> String {
        let typical = values.iter().find(|value| value.kind() != Kind::Null);
        let kind = typical.map_or(Kind::Null, |value| value.kind());
        let (one, many) = match kind {
            Kind::Null => ("null", "nulls"),
            Kind::False | Kind::True => ("a boolean", "booleans"),
            Kind::Integer | Kind::Decimal => ("a number", "numbers"),
            Kind::Ascii | Kind::Escaped => ("a string", "strings"),
            Kind::Array => ("an array", "arrays"),
            Kind::Object => ("an object", "objects"),
        };
        let children = || self.children(values, kind).count();
        match (values.len(), kind) {
            (1, Kind::Array) => format!("{one} of {} items", children()),
            (1, Kind::Object) => format!("{one} with {} keys", children() / 2),
            (1, _) => one.to_owned(),
            (count, _) => format!("{count} {many}"),
        }
    }
}
