//! `jsonPatches` (RFC 6902). The libraries for it work on trees that round long numbers.

use std::mem;

use serde_json::Value;
use toolgate_crds::{JsonPatch, PatchOp};

use super::{
    FilterError, MAX_DEPTH,
    cursor::unquote,
    node::{Node, canonical, is_number},
    pointer::{self, Pointer, Segment},
};

#[derive(Debug, PartialEq)]
pub struct Patch {
    pub op: PatchOp,
    pub path: Pointer,
    from: Pointer,
    /// As JSON.
    value: String,
}

/// Why one patch cannot be applied.
enum Fault {
    Missing,
    Differs,
    Other(FilterError),
}

impl From<FilterError> for Fault {
    fn from(error: FilterError) -> Self {
        Self::Other(error)
    }
}

impl Patch {
    /// An error names the field and the cause.
    pub fn new(patch: &JsonPatch) -> Result<Self, (&'static str, String)> {
        let path = pointer::parse(&patch.path).map_err(|cause| ("path", cause))?;
        let from = match (patch.op, &patch.from) {
            (PatchOp::Move | PatchOp::Copy, Some(from)) => pointer::parse(from),
            (PatchOp::Move | PatchOp::Copy, None) => Err("move and copy need it".into()),
            (_, Some(_)) => Err("only move and copy take it".into()),
            (_, None) => Ok(Pointer::new()),
        };
        let from = from.map_err(|cause| ("from", cause))?;
        let (field, cause) = match patch.op {
            PatchOp::Remove | PatchOp::Move | PatchOp::Copy if patch.value.is_some() => {
                ("value", "only add, replace and test take it")
            }
            PatchOp::Remove if path.is_empty() => ("path", "the whole answer cannot be removed"),
            PatchOp::Move if path.len() > from.len() && path.starts_with(&from) => {
                ("path", "a value cannot be moved into itself")
            }
            op => {
                let value = patch.value.as_ref().map_or(&Value::Null, |json| &json.0);
                return Ok(Self {
                    op,
                    path,
                    from,
                    value: value.to_string(),
                });
            }
        };
        Err((field, cause.into()))
    }

    fn apply<'a>(&'a self, root: &mut Node<'a>, room: &mut Room) -> Result<(), Fault> {
        let (path, mut value) = (&self.path, Node::Text(&self.value));
        match self.op {
            PatchOp::Add => add(root, path, value),
            PatchOp::Remove => remove(root, path).map(drop),
            PatchOp::Replace => find(root, path).map(|old| *old = value),
            PatchOp::Test => {
                let same = equal(find(root, path)?, &mut value)?;
                same.then_some(()).ok_or(Fault::Differs)
            }
            PatchOp::Move if self.from == *path => find(root, path).map(drop),
            PatchOp::Move => {
                let moved = remove(root, &self.from)?;
                add(root, path, moved)
            }
            PatchOp::Copy => {
                let source = find(root, &self.from)?;
                room.spend(source.measure().0)?;
                let copy = source.clone();
                add(root, path, copy)
            }
        }
    }
}

/// Counts what is copied before it is, since each `copy` can double an answer.
struct Room {
    spent: usize,
    max_bytes: usize,
}

impl Room {
    fn spend(&mut self, bytes: usize) -> Result<(), FilterError> {
        self.spent += bytes;
        match self.spent > self.max_bytes {
            true => Err(FilterError::TooLarge(self.max_bytes)),
            false => Ok(()),
        }
    }
}

/// `json` has been checked, and has no white space.
pub fn apply(json: &str, patches: &[Patch], max_bytes: usize) -> Result<String, FilterError> {
    let mut root = Node::Text(json);
    let mut room = Room {
        spent: 0,
        max_bytes,
    };
    for (patch, number) in patches.iter().zip(1..) {
        (patch.apply(&mut root, &mut room)).map_err(|fault| match fault {
            Fault::Missing => FilterError::Missing(number),
            Fault::Differs => FilterError::Differs(number),
            Fault::Other(error) => error,
        })?;
    }
    let mut out = String::with_capacity(root.measure().0);
    root.write(&mut out);
    Ok(out)
}

fn find<'n, 'a>(root: &'n mut Node<'a>, path: &[Segment]) -> Result<&'n mut Node<'a>, Fault> {
    path.iter().try_fold(root, |node, segment| {
        let child = match node.open()? {
            Node::Object(members) => members.get_mut(segment.key.as_str()),
            Node::Array(elements) => segment.index.and_then(|at| elements.get_mut(at)),
            Node::Text(_) => None,
        };
        child.ok_or(Fault::Missing)
    })
}

fn add<'a>(root: &mut Node<'a>, path: &'a [Segment], value: Node<'a>) -> Result<(), Fault> {
    if path.len() + value.measure().1 > MAX_DEPTH {
        return Err(FilterError::TooDeep.into());
    }
    let Some((last, parent)) = path.split_last() else {
        *root = value;
        return Ok(());
    };
    match (find(root, parent)?.open()?, last.index) {
        (Node::Object(members), _) => _ = members.insert(last.key.as_str().into(), value),
        (Node::Array(elements), _) if last.key == "-" => elements.push(value),
        (Node::Array(elements), Some(at)) if at <= elements.len() => elements.insert(at, value),
        _ => return Err(Fault::Missing),
    }
    Ok(())
}

fn remove<'a>(root: &mut Node<'a>, path: &[Segment]) -> Result<Node<'a>, Fault> {
    let Some((last, parent)) = path.split_last() else {
        return Ok(mem::replace(root, Node::Text("null")));
    };
    let removed = match (find(root, parent)?.open()?, last.index) {
        (Node::Object(members), _) => members.shift_remove(last.key.as_str()),
        (Node::Array(elements), Some(at)) if at < elements.len() => Some(elements.remove(at)),
        _ => None,
    };
    removed.ok_or(Fault::Missing)
}

/// It goes no deeper than `expected`, which comes from a manifest.
fn equal(found: &mut Node, expected: &mut Node) -> Result<bool, FilterError> {
    let pairs: Vec<_> = match (found.open()?, expected.open()?) {
        (Node::Text(a), Node::Text(b)) if is_number(a) && is_number(b) => {
            return Ok(canonical(a) == canonical(b));
        }
        (Node::Text(a), Node::Text(b)) if a.starts_with('"') && b.starts_with('"') => {
            return Ok(unquote(a)? == unquote(b)?);
        }
        (Node::Text(a), Node::Text(b)) => return Ok(a == b),
        (Node::Array(a), Node::Array(b)) if a.len() == b.len() => a.iter_mut().zip(b).collect(),
        (Node::Object(a), Node::Object(b)) if a.len() == b.len() => {
            b.sort_by_cached_key(|key, _| a.get_index_of(&**key));
            if !a.keys().eq(b.keys()) {
                return Ok(false);
            }
            a.values_mut().zip(b.values_mut()).collect()
        }
        _ => return Ok(false),
    };
    (pairs.into_iter()).try_fold(true, |same, (a, b)| Ok(same && equal(a, b)?))
}
