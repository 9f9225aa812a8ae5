//! Names the tools. Every operation of the API takes part, selected or not, so that a name means
//! the same in every plan.

use std::collections::HashMap;

use aws_lc_rs::digest::{Digest, SHA256, digest};
use toolgate_crds::{ConfigurationPlanSpec, ToolNaming};

use crate::{
    Operation,
    text::{UniqueNames, is_safe, sanitise},
};

const SHORTEST_LIMIT: usize = 16;
const LONGEST_LIMIT: usize = 64;
const HASH_DIGITS: usize = 6;

pub struct Names {
    pub listed: String,
    /// Spellings that are not listed and still resolve.
    pub aliases: Vec<String>,
}

/// The methods of the gRPC service that is the `scope` keep their bare names.
pub fn assign(
    operations: &[Operation],
    scope: Option<&str>,
    plan: &ConfigurationPlanSpec,
) -> Vec<Names> {
    let limit = plan
        .max_tool_name_length
        .unwrap_or(LONGEST_LIMIT)
        .clamp(SHORTEST_LIMIT, LONGEST_LIMIT);
    let by_id = plan.tool_naming == ToolNaming::OperationId;
    let wishes: Vec<&str> = (operations.iter())
        .map(|op| match op.id.as_deref().filter(|_| by_id) {
            Some(id) => id,
            None if scope.is_some_and(|service| op.is_method_of(service)) => op.bare_name(),
            None => &op.tool_name,
        })
        .collect();
    let cleaned: Vec<String> = wishes.iter().map(|wish| sanitise(wish, &['-'])).collect();
    let wished = count(wishes.iter().copied());
    let alike = count(cleaned.iter().map(String::as_str));

    // Of two paths with one name the first keeps it, as in reShapr. Of two equal ids, neither.
    let mut taken = UniqueNames::default();
    let kept: Vec<bool> = (wishes.iter())
        .map(|wish| {
            is_safe(wish, &['-'], limit) && (!by_id || wished[wish] == 1) && taken.reserve(wish)
        })
        .collect();
    let mut names: Vec<Names> = (0..operations.len())
        .map(|at| {
            let clean = &cleaned[at];
            let is_free = is_safe(clean, &['-'], limit) && alike[clean.as_str()] == 1;
            let listed = if kept[at] {
                wishes[at].to_owned()
            } else if is_free && taken.reserve(clean) {
                clean.clone()
            } else {
                hashed(clean, &operations[at].name, limit, &mut taken)
            };
            Names {
                listed,
                aliases: Vec::new(),
            }
        })
        .collect();

    for ((names, operation), wish) in names.iter_mut().zip(operations).zip(&wishes) {
        let unambiguous = (wished[wish] == 1).then_some(*wish);
        let spellings = unambiguous
            .into_iter()
            .chain([operation.tool_name.as_str()]);
        names.aliases = spellings
            .filter(|name| taken.reserve(name))
            .map(String::from)
            .collect();
    }
    names
}

fn count<'a>(names: impl Iterator<Item = &'a str>) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}

/// The suffix of an operation's tool name, wherever that is shortened or has a namesake.
pub fn name_mark(operation: &str) -> String {
    mark(digest(&SHA256, operation.as_bytes()))
}

fn mark(hash: Digest) -> String {
    format!("_{}", &hex::encode(hash)[..HASH_DIGITS])
}

/// The name, shortened to fit, with a suffix that depends on its own operation alone.
fn hashed(name: &str, operation: &str, limit: usize, taken: &mut UniqueNames) -> String {
    let stem = shorten(name, limit - HASH_DIGITS - 1);
    let mut hash = digest(&SHA256, operation.as_bytes());
    loop {
        let name = format!("{stem}{}", mark(hash));
        if taken.reserve(&name) {
            return name;
        }
        hash = digest(&SHA256, hash.as_ref());
    }
}

/// Drops words from the middle: the verb is at the start, and what sets a path apart at its end.
fn shorten(name: &str, limit: usize) -> String {
    if name.len() <= limit {
        return name.to_owned();
    }
    let head = &name[..limit / 3 + 4];
    let head = head.rsplit_once('_').map_or(head, |(words, _)| words);
    let tail = &name[name.len() - (limit - head.len() - 1)..];
    let tail = tail.split_once('_').map_or(tail, |(_, words)| words);
    format!("{head}_{tail}")
}
