//! Finds the operations that a path leads to, so that neither a resource nor another tool's
//! arguments are a way around their selection, policies and filters.

use std::{collections::HashMap, sync::OnceLock};

use percent_encoding::percent_decode_str;

use crate::{Catalog, Format, catalog::matches};

#[derive(Default)]
pub struct Paths {
    operations: Vec<Operation>,
    /// Places in `operations`, by position in the catalog.
    of_tools: HashMap<usize, usize>,
}

struct Operation {
    /// The method and then the path's, with `*` for each variable.
    segments: Vec<String>,
    lower_case: Vec<String>,
    /// How many segments have no variable. Of two operations that fit, the higher one answers.
    rank: usize,
    /// Where its tool stands in the catalog, unless the Service leaves it out.
    position: Option<usize>,
    is_offered: bool,
    /// Those of a higher rank that some of its paths fit. Most have none.
    rivals: OnceLock<Vec<usize>>,
}

impl Operation {
    fn may_yield_to(&self, other: &Self) -> bool {
        let may_meet = |(own, other): (&String, &String)| {
            own == other || own.contains('*') || other.contains('*')
        };
        other.rank > self.rank
            && other.segments.len() == self.segments.len()
            && self.lower_case.iter().zip(&other.lower_case).all(may_meet)
    }
}

impl Paths {
    pub(super) fn new(catalog: &Catalog) -> Self {
        if catalog.api().format != Format::OpenApi {
            return Self::default();
        }
        let positions: HashMap<&str, usize> = (catalog.all().iter().zip(0..))
            .filter(|(tool, _)| catalog.custom(tool).is_none())
            .map(|(tool, position)| (catalog.operation(tool).name.as_str(), position))
            .collect();
        let operations = catalog.api().operations.iter().filter_map(|operation| {
            let (method, path) = operation.name.split_once(' ')?;
            let segments = segments(method, &starred(path));
            let position = positions.get(operation.name.as_str()).copied();
            Some(Operation {
                lower_case: segments.iter().map(|each| each.to_lowercase()).collect(),
                rank: segments.iter().filter(|each| !each.contains('*')).count(),
                segments,
                position,
                is_offered: position.is_some_and(|position| position < catalog.tools().len()),
                rivals: OnceLock::new(),
            })
        });
        let operations = Vec::from_iter(operations);
        let of_tools = operations
            .iter()
            .zip(0..)
            .filter_map(|(one, at)| Some((one.position?, at)));
        Self {
            of_tools: of_tools.collect(),
            operations,
        }
    }

    /// The other operations that a backend may take a call of a tool for, as with `export` for the
    /// id of `/users/{id}`. Each is the position of its tool, or `None` if that is not offered.
    pub fn taken_for(&self, position: usize, path: &str) -> Vec<Option<usize>> {
        let Some(own) = self.of_tools.get(&position).map(|at| &self.operations[*at]) else {
            return Vec::new();
        };
        let all = || self.operations.iter();
        let find_rivals = || {
            (all().zip(0..))
                .filter(|(one, _)| own.may_yield_to(one))
                .map(|(_, at)| at)
                .collect()
        };
        let rivals = own.rivals.get_or_init(find_rivals);
        let bare = path.split('?').next().unwrap_or_default();
        let has_slash = bare.contains("%2F") || bare.contains("%5C");
        if rivals.is_empty() && !has_slash {
            return Vec::new();
        }
        let written = segments(&own.segments[0], path);
        let loose = loosely(&written);
        let longer = has_slash.then(all).into_iter().flatten();
        (rivals.iter().map(|at| &self.operations[*at]))
            .chain(longer.filter(|one| one.segments.len() != own.segments.len()))
            .filter(|one| fits(&one.segments, &written) || fits(&one.lower_case, &loose))
            .map(|one| one.position.filter(|_| one.is_offered))
            .collect()
    }

    /// The positions of the tools that read `path`, to which an entry that says `declared` has led.
    /// `None` if only a caller's values lead to an operation that the plan does not offer.
    pub(crate) fn tools_at(&self, path: &str, declared: &str) -> Option<Vec<usize>> {
        let (_, named) = self.at(declared);
        let (is_exact, mut found) = self.at(path);
        // A description cannot say that a variable spans segments.
        if !is_exact {
            found.extend(&named);
            found.sort_unstable();
            found.dedup();
        }
        let is_allowed = |at: &usize| self.operations[*at].is_offered || named.contains(at);
        let positions = found.iter().filter_map(|at| self.operations[*at].position);
        found.iter().all(is_allowed).then(|| positions.collect())
    }

    /// Whether a GET operation fits `path` as it is written, and all that a backend may take it for.
    fn at(&self, path: &str) -> (bool, Vec<usize>) {
        let written = segments("GET", path);
        let loose = loosely(&written);
        let exact = self
            .operations
            .iter()
            .filter(|one| fits(&one.segments, &written));
        let best = exact.map(|one| one.rank).max();
        let may_answer = |one: &Operation| {
            Some(one.rank) >= best
                && (fits(&one.segments, &written) || fits(&one.lower_case, &loose))
        };
        let found = (0..self.operations.len()).filter(|at| may_answer(&self.operations[*at]));
        (best.is_some(), found.collect())
    }
}

fn fits(patterns: &[String], segments: &[String]) -> bool {
    patterns.len() == segments.len()
        && (patterns.iter().zip(segments)).all(|(pattern, segment)| matches(pattern, segment))
}

/// Many backends ignore case, and some read `%2F` as a slash.
fn loosely(segments: &[String]) -> Vec<String> {
    let parts = segments.iter().flat_map(|each| each.split(['/', '\\']));
    parts
        .filter(|each| !each.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Decoded, and without empty ones.
fn segments(method: &str, target: &str) -> Vec<String> {
    let path = target.split(['?', '#']).next().unwrap_or_default();
    let segments = path.split('/').filter(|each| !each.is_empty());
    let decode = |each| percent_decode_str(each).decode_utf8_lossy().into_owned();
    [method].into_iter().chain(segments).map(decode).collect()
}

fn starred(path: &str) -> String {
    let literals = path.split(['{', '}']).step_by(2);
    Vec::from_iter(literals).join("*")
}
