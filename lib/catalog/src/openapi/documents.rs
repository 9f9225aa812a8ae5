//! Parses pieces of a description on demand, and meters that work.

use std::collections::HashSet;

use serde_json::Value;

use crate::{
    Description,
    description::{Index, Span},
    text::clip,
};

const MAX_HOPS: usize = 32;
/// How much text may be parsed and written: this much, and a multiple of the description's size.
const BASE_WORK: usize = 64 << 20;
const WORK_PER_BYTE: usize = 4;
/// A tree takes far more memory than the text of short values, so each counts as this many bytes.
const WORK_PER_VALUE: usize = 32;
/// The most values in one operation or schema.
const MAX_VALUES: usize = 250_000;
/// Beside a reference, these replace what its target says.
const OVERRIDING: [&str; 6] = [
    "summary",
    "description",
    "required",
    "deprecated",
    "operationId",
    "tags",
];

/// A parsed piece, with the document that its references are relative to.
#[derive(Clone)]
pub struct Node {
    pub document: usize,
    pub value: Value,
}

impl Node {
    /// Takes a member out. One that is absent is null.
    pub fn take(&mut self, key: &str) -> Self {
        self.with(|node| node.get_mut(key).map(Value::take).unwrap_or_default())
    }

    pub fn with(&mut self, part: impl FnOnce(&mut Value) -> Value) -> Self {
        Self {
            document: self.document,
            value: part(&mut self.value),
        }
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.value[key]
            .as_str()
            .map(str::trim)
            .filter(|text| !text.is_empty())
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.value[key]
            .as_bool()
            .or_else(|| self.text(key)?.parse().ok())
    }
}

pub struct Documents<'a> {
    pub description: &'a Description,
    index: Index,
    work: usize,
    max_work: usize,
}

impl<'a> Documents<'a> {
    pub fn new(description: &'a Description) -> Self {
        let max_work = BASE_WORK + WORK_PER_BYTE * description.size();
        Self {
            description,
            index: Index::default(),
            work: 0,
            max_work,
        }
    }

    /// Counts text that is written on behalf of the description.
    pub fn spend(&mut self, bytes: usize) {
        self.work += bytes;
    }

    pub fn check_work(&self) -> Result<(), String> {
        if self.work <= self.max_work {
            return Ok(());
        }
        Err(format!(
            "its references expand past the limit of {} MiB",
            self.max_work >> 20
        ))
    }

    pub fn parse(&mut self, span: Span) -> Result<Value, String> {
        let text = self.description.text(span);
        let values = memchr::memchr_iter(b',', text.as_bytes()).count()
            + memchr::memchr2_iter(b'[', b'{', text.as_bytes()).count();
        self.spend(text.len().max(WORK_PER_VALUE * values.min(MAX_VALUES)));
        self.check_work()?;
        if values > MAX_VALUES {
            return Err(format!(
                "part of it is over the limit of {MAX_VALUES} values"
            ));
        }
        serde_json::from_str(text).map_err(|error| format!("part of it cannot be parsed: {error}"))
    }

    pub fn below(&mut self, start: Span, keys: &[&str]) -> Option<Span> {
        keys.iter().try_fold(start, |span, key| {
            self.index.member(self.description, span, key)
        })
    }

    /// A member of the entry document, by way of any references below its root.
    pub fn at(&mut self, keys: &[&str]) -> Option<Span> {
        let (first, others) = keys.split_first()?;
        let top = self.below(self.description.root(0), &[first])?;
        others.iter().try_fold(top, |span, key| {
            let span = self.follow(span).ok()?;
            self.below(span, &[key])
        })
    }

    pub fn value(&mut self, keys: &[&str]) -> Value {
        self.at(keys)
            .and_then(|span| self.parse(span).ok())
            .unwrap_or_default()
    }

    /// A string, or a number with the digits that it was written with.
    pub fn scalar(&mut self, keys: &[&str]) -> Option<String> {
        let span = self.at(keys)?;
        match self.parse(span).ok()? {
            Value::String(text) => Some(text).filter(|text| !text.is_empty()),
            Value::Number(_) => Some(self.description.text(span).into()),
            _ => None,
        }
    }

    pub fn resolve(&mut self, from: usize, reference: &str) -> Result<Span, String> {
        self.index
            .resolve(self.description, from, reference)
            .map_err(|cause| {
                format!(
                    "`$ref: {}` cannot be resolved: {cause}",
                    clip(&without_secrets(reference), 200)
                )
            })
    }

    fn target(&mut self, span: Span) -> Result<Option<Span>, String> {
        let Some(reference) = self.below(span, &["$ref"]) else {
            return Ok(None);
        };
        let reference = self.parse(reference)?;
        reference
            .as_str()
            .map(|reference| self.resolve(span.document, reference))
            .transpose()
    }

    /// What `span` holds or refers to, without parsing it.
    pub fn follow(&mut self, mut span: Span) -> Result<Span, String> {
        for _ in 0..MAX_HOPS {
            match self.target(span)? {
                Some(target) => span = target,
                None => return Ok(span),
            }
        }
        Err(endless())
    }

    /// The members of a path item, with those of the one it refers to.
    pub fn path_item(&mut self, span: Span) -> Result<Vec<(String, Span)>, String> {
        let mut members = self.description.members(span);
        if members.iter().any(|(key, _)| key == "$ref") {
            let target = self.follow(span)?;
            self.spend(target.end - target.start);
            let own: HashSet<_> = members.iter().map(|(key, _)| key.clone()).collect();
            members.extend(
                self.description
                    .members(target)
                    .into_iter()
                    .filter(|(key, _)| !own.contains(key)),
            );
        }
        Ok(members)
    }

    pub fn open(&mut self, span: Span) -> Result<Node, String> {
        let value = self.parse(span)?;
        self.dereference(Node {
            document: span.document,
            value,
        })
    }

    /// What `node` holds or refers to.
    pub fn dereference(&mut self, mut node: Node) -> Result<Node, String> {
        for _ in 0..MAX_HOPS {
            let Some(reference) = node.value["$ref"].as_str() else {
                return Ok(node);
            };
            let span = self.resolve(node.document, reference)?;
            let mut value = self.parse(span)?;
            for key in OVERRIDING {
                if let (Value::Object(target), Some(own)) = (&mut value, node.value.get(key)) {
                    target.insert(key.into(), own.clone());
                }
            }
            node = Node {
                document: span.document,
                value,
            };
        }
        Err(endless())
    }
}

fn endless() -> String {
    format!("a chain of `$ref`s is circular or longer than {MAX_HOPS}")
}

fn without_secrets(reference: &str) -> String {
    let (document, pointer) = reference.split_at(reference.find('#').unwrap_or(reference.len()));
    let (document, _query) = document.split_once('?').unwrap_or((document, ""));
    match document.split_once("//").zip(document.rsplit_once('@')) {
        Some(((scheme, _), (_, location))) => format!("{scheme}//{location}{pointer}"),
        None => format!("{document}{pointer}"),
    }
}
