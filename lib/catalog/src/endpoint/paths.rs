//! Finds the operations that a path leads to, so that neither a resource nor another tool's
//! arguments are a way around their selection, policies and filters.

use std::{
    collections::{HashMap, HashSet},
    sync::OnceLock,
};

use percent_encoding::percent_decode_str;

use crate::{Api, Catalog, Format, catalog::matches, format::Wire, request::Template};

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
    /// Where its tool stands in the catalog, unless it is skipped or the Service leaves it out.
    position: Option<usize>,
    is_offered: bool,
    /// The more specific ones that some of its paths fit. Most have none.
    rivals: OnceLock<Vec<usize>>,
}

impl Operation {
    /// Some routers prefer the path with more fixed segments, and others the one that is first to
    /// be more specific.
    fn may_yield_to(&self, other: &Self) -> bool {
        let may_meet = |(own, other): (&String, &String)| {
            own == other || own.contains('*') || other.contains('*')
        };
        other.segments.len() == self.segments.len()
            && self.lower_case.iter().zip(&other.lower_case).all(may_meet)
            && (other.rank > self.rank || other.specificity().gt(self.specificity()))
    }

    /// For each segment, a key that orders `{name}`, `{name}.json` and `index`.
    fn specificity(&self) -> impl Iterator<Item = (bool, usize)> {
        self.lower_case.iter().map(|segment| {
            let variables = segment.matches('*').count();
            (variables == 0, segment.len() - variables)
        })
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
        let (mut paths, mut seen) = (Self::default(), HashSet::new());
        // The repeat of an operation that is declared twice is among the skipped.
        for (name, segments) in declared(catalog.api()).filter(|(name, _)| seen.insert(*name)) {
            let position = positions.get(name).copied();
            if let Some(position) = position {
                paths.of_tools.insert(position, paths.operations.len());
            }
            paths.operations.push(Operation {
                lower_case: segments.iter().map(|each| each.to_lowercase()).collect(),
                rank: segments.iter().filter(|each| !each.contains('*')).count(),
                segments,
                position,
                is_offered: position.is_some_and(|position| position < catalog.tools().len()),
                rivals: OnceLock::new(),
            });
        }
        paths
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

/// The name and segments of each operation. The backend has those that were skipped, too.
fn declared(api: &Api) -> impl Iterator<Item = (&str, Vec<String>)> {
    let served = api.operations.iter().filter_map(|operation| {
        let Wire::Http(route) = &operation.route else {
            return None;
        };
        let segments = segments(route.method.as_str(), &route.template.pattern());
        Some((operation.name.as_str(), segments))
    });
    let skipped = api.skipped.iter().filter_map(|skipped| {
        let (method, path) = skipped.operation.split_once(' ')?;
        let segments = segments(method, &Template::parse(path).ok()?.pattern());
        Some((skipped.operation.as_str(), segments))
    });
    served.chain(skipped)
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
