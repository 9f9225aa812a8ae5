//! Checks and indexes JSON, a piece at a time and without recursion.

use std::collections::HashMap;

use bytes::Bytes;

use super::text::escaped;
use super::{Document, Entry, Kind, Node};

/// About a quarter of a millisecond of work.
const STEP_BYTES: usize = 128 << 10;

pub enum Progress {
    More(Scanner),
    Done(Document),
    NotJson(Bytes),
}

pub struct Scanner {
    text: Bytes,
    index: Index,
}

#[derive(Default)]
struct Index {
    /// Between steps, a value starts here.
    at: usize,
    entries: Vec<Entry>,
    nodes: Vec<Node>,
    /// The children of the arrays and objects that have not ended yet.
    pending: Vec<Entry>,
    /// For each of those: where its children start in `pending`, and what it is.
    open: Vec<(u32, Kind)>,
}

impl Scanner {
    /// The longest text that an index can describe.
    pub const MAX_BYTES: usize = Entry::MAX_LENGTH;

    pub fn new(text: Bytes) -> Self {
        let index = Index {
            entries: Vec::with_capacity(text.len().min(STEP_BYTES) / 6),
            pending: Vec::with_capacity(64),
            ..Index::default()
        };
        Self { text, index }
    }

    /// The memory of the text and of the index so far.
    pub fn bytes(&self) -> usize {
        let index = &self.index;
        let items =
            index.entries.len() + index.nodes.len() + index.pending.len() + index.open.len();
        self.text.len() + items * size_of::<Entry>()
    }

    pub fn step(mut self) -> Progress {
        match self.index.advance(&self.text) {
            None => Progress::NotJson(self.text),
            Some(false) => Progress::More(self),
            Some(true) => Progress::Done(Document {
                text: self.text,
                root: self.index.pending[0],
                entries: self.index.entries,
                nodes: self.index.nodes,
                tables: HashMap::new(),
            }),
        }
    }
}

impl Index {
    /// Returns whether the text has ended, or `None` if it is not JSON.
    fn advance(&mut self, text: &[u8]) -> Option<bool> {
        let pause = self.at + STEP_BYTES;
        let mut at = self.at;
        while at < pause {
            at = skip_space(text, at);
            at = match *text.get(at)? {
                bracket @ (b'[' | b'{') => {
                    let kind = if bracket == b'[' {
                        Kind::Array
                    } else {
                        Kind::Object
                    };
                    self.open.push((self.pending.len() as u32, kind));
                    at = skip_space(text, at + 1);
                    if !matches!(text.get(at)?, b']' | b'}') {
                        at = self.before_value(text, at, kind)?;
                        continue;
                    }
                    at
                }
                b'"' => self.string(text, at + 1)?,
                b'n' => self.word(text, at, b"null", Kind::Null)?,
                b'f' => self.word(text, at, b"false", Kind::False)?,
                b't' => self.word(text, at, b"true", Kind::True)?,
                _ => self.number(text, at)?,
            };
            loop {
                at = skip_space(text, at);
                let Some(&(start, kind)) = self.open.last() else {
                    return (at == text.len()).then_some(true);
                };
                match (text.get(at)?, kind) {
                    (b',', _) => break at = self.before_value(text, at + 1, kind)?,
                    (b']', Kind::Array) | (b'}', Kind::Object) => self.close(start as usize, kind),
                    _ => return None,
                }
                at += 1;
            }
        }
        self.at = at;
        Some(false)
    }

    /// In an object, a key and a colon come first.
    #[inline]
    fn before_value(&mut self, text: &[u8], at: usize, parent: Kind) -> Option<usize> {
        if parent == Kind::Array {
            return Some(at);
        }
        let at = self.string(text, expect(text, at, b'"')?)?;
        expect(text, at, b':')
    }

    fn close(&mut self, start: usize, kind: Kind) {
        let children = &self.pending[start..];
        let entry = Entry::new(kind, self.nodes.len(), 0);
        self.nodes.push(Node {
            first: self.entries.len() as u32,
            count: children.len() as u32,
        });
        self.entries.extend_from_slice(children);
        self.pending.truncate(start);
        self.pending.push(entry);
        self.open.pop();
    }

    fn word(&mut self, text: &[u8], at: usize, word: &[u8], kind: Kind) -> Option<usize> {
        self.pending.push(Entry::new(kind, at, word.len()));
        text[at..].starts_with(word).then_some(at + word.len())
    }

    fn number(&mut self, text: &[u8], start: usize) -> Option<usize> {
        let mut at = start + usize::from(text[start] == b'-');
        at = match text.get(at)? {
            b'0' => at + 1,
            _ => digits(text, at)?,
        };
        let integer_end = at;
        if text.get(at) == Some(&b'.') {
            at = digits(text, at + 1)?;
        }
        if let Some(b'e' | b'E') = text.get(at) {
            let sign = matches!(text.get(at + 1)?, b'+' | b'-');
            at = digits(text, at + 1 + usize::from(sign))?;
        }
        let kind = if at == integer_end {
            Kind::Integer
        } else {
            Kind::Decimal
        };
        self.pending.push(Entry::new(kind, start, at - start));
        Some(at)
    }

    #[inline]
    fn string(&mut self, text: &[u8], start: usize) -> Option<usize> {
        let (mut at, mut kind) = (start, Kind::Ascii);
        loop {
            at = skip_plain(text, at);
            at += match &text[at..] {
                [b'"', ..] => break,
                [b'\\', b'u', hex @ ..] if hex.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
                [b'\\', letter, ..] => escaped(*letter).map(|_| 2)?,
                rest @ [0x80..=0xff, ..] => rest.iter().take_while(|byte| !byte.is_ascii()).count(),
                _ => return None,
            };
            kind = Kind::Escaped;
        }
        self.pending.push(Entry::new(kind, start, at - start));
        Some(at + 1)
    }
}

#[inline]
fn skip_space(text: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\n' | b'\r' | b'\t') = text.get(at) {
        at += 1;
    }
    at
}

#[inline]
fn expect(text: &[u8], at: usize, byte: u8) -> Option<usize> {
    let at = skip_space(text, at);
    (*text.get(at)? == byte).then_some(at + 1)
}

/// Skips one digit or more.
#[inline]
fn digits(text: &[u8], start: usize) -> Option<usize> {
    let mut at = start;
    while let Some(b'0'..=b'9') = text.get(at) {
        at += 1;
    }
    (at > start).then_some(at)
}

/// Skips to the next quote, backslash, control character or byte outside ASCII, eight at a time.
#[inline]
fn skip_plain(text: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    while let Some(chunk) = text[at..].first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        // Each term sets the top bit of the first byte that it looks for, and of none before it.
        let quote = (word ^ (ONES * 0x22)).wrapping_sub(ONES);
        let backslash = (word ^ (ONES * 0x5c)).wrapping_sub(ONES);
        let control = word.wrapping_sub(ONES * 0x20);
        let found = (quote | backslash | control | word) & (ONES * 0x80);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    while let Some(b' ' | b'!' | b'#'..=b'[' | b']'..=0x7f) = text.get(at) {
        at += 1;
    }
    at
}
