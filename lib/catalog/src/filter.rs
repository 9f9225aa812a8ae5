//! Output filters: what a tool's answers go through before anyone sees them.

mod cursor;
mod keys;
mod node;
mod outline;
mod patch;
mod pointer;
mod prune;
mod selection;
#[cfg(test)]
mod tests;
mod toon;

use serde_json::{Value, json};
use toolgate_crds::{OutputFilter, PatchOp};

pub use self::keys::{Filters, check};
use self::{outline::Cut, patch::Patch, pointer::Pointer};
use crate::{Definitions, schema::Shape};

const MAX_DEPTH: usize = 128;
/// Of pointers to retain, and of patches.
const MAX_STEPS: usize = 1000;

/// Why an answer cannot be filtered. Callers see this, so it holds nothing of the answer, and no
/// path or value of the filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FilterError {
    #[error("it is not JSON")]
    NotJson,
    #[error("it holds half of a surrogate pair")]
    NotUnicode,
    #[error("it is neither an object nor an array")]
    NoMembers,
    #[error("it nests more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("it grows past the limit of {0} bytes")]
    TooLarge(usize),
    #[error("it lacks the place that patch {0} names")]
    Missing(usize),
    #[error("it fails the test of patch {0}")]
    Differs(usize),
    #[error("the filter is broken")]
    Closed,
}

#[derive(Debug, Default, PartialEq)]
pub struct Filter {
    retain: Option<Vec<Pointer>>,
    patches: Vec<Patch>,
    compact: bool,
    toon: bool,
    closed: bool,
}

impl Filter {
    /// An error names the field and the cause.
    fn new(entry: &OutputFilter) -> Result<Self, (String, String)> {
        if entry.json_patches.len() > MAX_STEPS {
            let cause = format!("a filter may have {MAX_STEPS} patches");
            return Err(("jsonPatches".into(), cause));
        }
        let patches = entry.json_patches.iter().enumerate().map(|(at, patch)| {
            Patch::new(patch).map_err(|(field, why)| (format!("jsonPatches[{at}].{field}"), why))
        });
        Ok(Self {
            retain: entry.json_retain.as_deref().map(pointers).transpose()?,
            patches: patches.collect::<Result<_, _>>()?,
            compact: entry.compact,
            toon: entry.convert_to_toon,
            closed: false,
        })
    }

    /// Stands in for a filter that has no good version.
    fn closed() -> Self {
        Self {
            closed: true,
            ..Self::default()
        }
    }

    /// Whether it lets nothing through, so that its tool need not be called.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn gives_toon(&self) -> bool {
        self.toon
    }

    /// Whether it may keep something from callers, and does not only save room.
    pub fn may_hide(&self) -> bool {
        self.closed || self.retain.is_some() || !self.patches.is_empty()
    }

    /// All the steps. `max_bytes` caps what they make of the answer.
    pub fn apply(&self, json: &str, max_bytes: usize) -> Result<String, FilterError> {
        let json = self.reshape(json, max_bytes)?;
        match self.toon {
            true => toon::encode(&json, max_bytes),
            false => Ok(json),
        }
    }

    /// The steps that give JSON.
    pub fn reshape(&self, json: &str, max_bytes: usize) -> Result<String, FilterError> {
        let mut json = match &self.retain {
            _ if self.closed => return Err(FilterError::Closed),
            Some(paths) => prune::retain(json, paths)?,
            None if self.patches.is_empty() => return prune::rewrite(json, self.compact),
            None => prune::rewrite(json, false)?,
        };
        if !self.patches.is_empty() {
            json = patch::apply(&json, &self.patches, max_bytes)?;
            within(&json, max_bytes)?;
        }
        match self.compact {
            true => prune::rewrite(&json, true),
            false => Ok(json),
        }
    }

    /// The schema of what comes out, where that of the answer is `output`. `None` if it is unknown.
    pub fn output(&self, definitions: &Definitions, output: Option<Value>) -> Option<Value> {
        if self.toon {
            return Some(json!({"type": "string", "description": "TOON text"}));
        }
        let mut removed = Vec::new();
        for patch in &self.patches {
            match patch.op {
                PatchOp::Remove => removed.push(patch.path.as_slice()),
                PatchOp::Test => {}
                _ => return None,
            }
        }
        let cut = Cut {
            kept: match &self.retain {
                Some(paths) => paths.iter().map(Vec::as_slice).collect(),
                None => vec![&[]],
            },
            removed,
            loosened: self.compact,
        };
        Some(cut.outline(&Shape::of(definitions, &[&output?])))
    }
}

fn pointers(texts: &[String]) -> Result<Vec<Pointer>, (String, String)> {
    if !(1..=MAX_STEPS).contains(&texts.len()) {
        let cause = format!("give 1 to {MAX_STEPS} pointers, or leave it out to keep everything");
        return Err(("jsonRetain".into(), cause));
    }
    (texts.iter().enumerate())
        .map(|(at, text)| pointer::parse(text).map_err(|why| (format!("jsonRetain[{at}]"), why)))
        .collect()
}

fn within(text: &str, max_bytes: usize) -> Result<(), FilterError> {
    match text.len() > max_bytes {
        true => Err(FilterError::TooLarge(max_bytes)),
        false => Ok(()),
    }
}
