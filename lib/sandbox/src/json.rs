//! JSON that is indexed once and then read in place, value by value.
//!
//! serde_json cannot stand in: it rounds large integers, refuses the lone surrogates and the
//! nesting that `JSON.parse` accepts, and its tree is many times the size of the text.

mod scan;
mod shape;
mod text;

use std::collections::HashMap;

use bytes::Bytes;
use toolgate_script::is_unsafe_integer;

pub use scan::{Progress, Scanner};
pub use shape::describe;
pub use text::{Key, Text};

/// Objects with more members get a table for looking up keys.
const SCANNED_MEMBERS: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Null,
    False,
    True,
    Integer,
    Decimal,
    /// A string of ASCII without escapes.
    Ascii,
    Escaped,
    Array,
    Object,
}

/// A key or a value, in eight bytes.
#[derive(Clone, Copy)]
struct Entry {
    /// Where its text starts; for an array or object, its node.
    at: u32,
    length_and_kind: u32,
}

impl Entry {
    const MAX_LENGTH: usize = (1 << 28) - 1;

    fn new(kind: Kind, at: usize, length: usize) -> Self {
        Self {
            at: at as u32,
            length_and_kind: (length as u32) << 4 | kind as u32,
        }
    }

    fn kind(self) -> Kind {
        use Kind::*;
        const KINDS: [Kind; 9] = [
            Null, False, True, Integer, Decimal, Ascii, Escaped, Array, Object,
        ];
        KINDS[self.length_and_kind as usize & 15]
    }

    fn length(self) -> usize {
        self.length_and_kind as usize >> 4
    }

    fn range(self) -> std::ops::Range<usize> {
        self.at as usize..self.at as usize + self.length()
    }
}

/// An array or object: its children lie side by side, those of an object as key, value, key...
#[derive(Clone, Copy)]
struct Node {
    first: u32,
    count: u32,
}

pub enum Value {
    Null,
    Bool(bool),
    Number(f64),
    Text(Text),
    Array { node: u32, count: u32 },
    Object { node: u32, count: u32 },
}

pub struct Document {
    text: Bytes,
    entries: Vec<Entry>,
    /// In the order in which they end, so the root is the last.
    nodes: Vec<Node>,
    root: Entry,
    /// For large objects, by node: each key's hash and place, sorted.
    tables: HashMap<u32, Vec<(u32, u32)>>,
}

impl Document {
    pub fn root(&self) -> Value {
        self.value(self.root)
    }

    /// Its memory. Key tables come on top, at no more than half the size of the index.
    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&*self.entries) + size_of_val(&*self.nodes)
    }

    pub fn child(&self, node: u32, index: u32) -> Option<Value> {
        Some(self.value(*self.children(node).get(index as usize)?))
    }

    /// The last member of that name, as in `JSON.parse`.
    pub fn member(&mut self, node: u32, key: Key<'_>) -> Option<Value> {
        if self.children(node).len() > 2 * SCANNED_MEMBERS {
            return self.look_up(node, key);
        }
        let mut members = self.children(node).as_chunks().0.iter();
        let [_, value] = members.rfind(|[name, _]| self.is_named(*name, key))?;
        Some(self.value(*value))
    }

    fn look_up(&mut self, node: u32, key: Key<'_>) -> Option<Value> {
        if !self.tables.contains_key(&node) {
            let names = self.children(node).iter().step_by(2);
            let hashes = names.map(|name| hash(text::unescape(&self.text[name.range()])));
            let mut table: Vec<_> = hashes.zip(0..).collect();
            table.sort_unstable();
            self.tables.insert(node, table);
        }
        let (table, wanted) = (&self.tables[&node], hash(key.units()));
        let members = self.children(node).as_chunks().0;
        let end = table.partition_point(|(hash, _)| *hash <= wanted);
        let candidates = table[..end].iter().rev();
        let [_, value] = candidates
            .take_while(|(hash, _)| *hash == wanted)
            .filter_map(|(_, place)| members.get(*place as usize))
            .find(|[name, _]| self.is_named(*name, key))?;
        Some(self.value(*value))
    }

    fn is_named(&self, name: Entry, key: Key<'_>) -> bool {
        match (name.kind(), key) {
            (Kind::Ascii, Key::Latin1(key)) => {
                name.length() == key.len() && self.text[name.range()] == *key
            }
            (Kind::Ascii | Kind::Escaped, _) => {
                text::unescape(&self.text[name.range()]).eq(key.units())
            }
            _ => false,
        }
    }

    fn children(&self, node: u32) -> &[Entry] {
        self.nodes.get(node as usize).map_or(&[], |node| {
            &self.entries[node.first as usize..][..node.count as usize]
        })
    }

    fn value(&self, entry: Entry) -> Value {
        let node = entry.at;
        match entry.kind() {
            Kind::Null => Value::Null,
            Kind::False => Value::Bool(false),
            Kind::True => Value::Bool(true),
            Kind::Integer if is_unsafe_integer(&self.text[entry.range()]) => {
                Value::Text(Text::Latin1(self.text.slice(entry.range())))
            }
            Kind::Integer | Kind::Decimal => {
                let digits = str::from_utf8(&self.text[entry.range()]).unwrap_or_default();
                Value::Number(digits.parse().unwrap_or(f64::NAN))
            }
            Kind::Ascii => Value::Text(Text::Latin1(self.text.slice(entry.range()))),
            Kind::Escaped => Value::Text(Text::Escaped(self.text.slice(entry.range()))),
            Kind::Array => Value::Array {
                node,
                count: self.nodes[node as usize].count,
            },
            Kind::Object => Value::Object {
                node,
                count: self.nodes[node as usize].count / 2,
            },
        }
    }
}

/// FNV-1a.
fn hash(units: impl Iterator<Item = u16>) -> u32 {
    units.fold(0x811c_9dc5, |hash, unit| {
        (hash ^ u32::from(unit)).wrapping_mul(0x0100_0193)
    })
}
