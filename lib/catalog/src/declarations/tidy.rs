//! Passes over all named types together.

use std::collections::{HashMap, HashSet};

use super::shape::{NameId, Named, Shape};

/// A chain of aliases this long is cut like a cycle: the compiler would give up on it too.
const MAX_ALIASES: usize = 500;

/// TypeScript lets a type refer to itself only from within an object or array. The usual
/// offender is `Pet = Cat | Dog` with `Cat = Pet & {…}`, so supertypes are let go first.
pub fn break_cycles(named: &mut [Named]) {
    for cut_unions in [false, true] {
        for id in 0..named.len() {
            if !aliases(&named[id].shape).is_empty() {
                let leads_back = |from: NameId| leads_to(named, from, id);
                named[id].shape = without(named[id].shape.clone(), &leads_back, cut_unions);
            }
        }
    }
}

/// The names that `shape` consists of, outside any object or array.
fn aliases(shape: &Shape) -> Vec<NameId> {
    match shape {
        Shape::Named(id) => vec![*id],
        Shape::Union(parts) | Shape::Intersection(parts) => {
            parts.iter().flat_map(aliases).collect()
        }
        _ => Vec::new(),
    }
}

fn leads_to(named: &[Named], from: NameId, to: NameId) -> bool {
    let (mut seen, mut open) = (HashSet::new(), vec![from]);
    while let Some(id) = open.pop() {
        if id == to || seen.len() > MAX_ALIASES {
            return true;
        }
        let next = aliases(&named[id].shape);
        if !next.is_empty() && seen.insert(id) {
            open.extend(next);
        }
    }
    false
}

fn without(shape: Shape, is_cut: &impl Fn(NameId) -> bool, cut_unions: bool) -> Shape {
    let cut_all = |parts: Vec<Shape>| parts.into_iter().map(|p| without(p, is_cut, cut_unions));
    match shape {
        Shape::Named(id) if is_cut(id) => Shape::Any,
        Shape::Intersection(parts) => Shape::intersection(cut_all(parts)),
        Shape::Union(branches) if cut_unions => Shape::union(cut_all(branches)),
        other => other,
    }
}

/// OpenAPI 3.0 cannot make a reference nullable, so descriptions repeat whole schemas instead.
pub fn share_nullable_twins(named: &mut [Named]) {
    let objects: HashMap<&Shape, NameId> = (named.iter().enumerate().rev())
        .filter(|(_, named)| matches!(&named.shape, Shape::Object(members, _) if members.len() > 3))
        .map(|(id, named)| (&named.shape, id))
        .collect();
    let twin = |named: &Named| match &named.shape {
        Shape::Union(branches) if branches.len() == 2 && branches[1].is("null") => {
            objects.get(&branches[0]).copied()
        }
        _ => None,
    };
    let twins: Vec<Option<NameId>> = named.iter().map(twin).collect();
    for (named, twin) in named.iter_mut().zip(twins) {
        if let Some(twin) = twin {
            named.shape = Shape::union([Shape::Named(twin), Shape::atom("null")]);
        }
    }
}

/// For each type, whether it differs between inputs and answers, at any depth.
pub fn directional(named: &[Named]) -> Vec<bool> {
    let mut users = vec![Vec::new(); named.len()];
    let mut open = Vec::new();
    for (id, named) in named.iter().enumerate() {
        named.shape.walk(&mut |shape| match shape {
            Shape::Named(used) => users[*used].push(id),
            Shape::Object(members, _) if members.iter().any(|m| m.notes.only_in.is_some()) => {
                open.push(id);
            }
            _ => {}
        });
    }
    let mut differs = vec![false; named.len()];
    while let Some(id) = open.pop() {
        if !std::mem::replace(&mut differs[id], true) {
            open.extend(&users[id]);
        }
    }
    differs
}
