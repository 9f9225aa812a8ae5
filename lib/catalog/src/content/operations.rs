//! Finds the operations that a backend resource reads, so that it is no way around their tools'
//! policies and filters.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;

use crate::{Catalog, Format, catalog::matches};

/// The GET operations of an API.
#[derive(Default)]
pub struct Operations(Vec<Operation>);

struct Operation {
    /// With `*` for each variable.
    segments: Vec<String>,
    lower_case: Vec<String>,
    /// How many segments have no variable. Of two operations that fit, the higher one answers.
    rank: usize,
    /// Where its tool stands in the catalog, unless the Service leaves it out.
    position: Option<usize>,
    is_offered: bool,
}

impl Operations {
    pub fn new(catalog: &Catalog) -> Self {
        if catalog.api().format != Format::OpenApi {
            return Self::default();
        }
        let positions: HashMap<&str, usize> = (catalog.all().iter().zip(0..))
            .filter(|(tool, _)| catalog.custom(tool).is_none())
            .map(|(tool, position)| (catalog.operation(tool).name.as_str(), position))
            .collect();
        let operations = catalog.api().operations.iter().filter_map(|operation| {
            let segments = segments(&starred(operation.name.strip_prefix("GET ")?));
            let position = positions.get(operation.name.as_str()).copied();
            Some(Operation {
                lower_case: segments.iter().map(|each| each.to_lowercase()).collect(),
                rank: segments.iter().filter(|each| !each.contains('*')).count(),
                segments,
                position,
                is_offered: position.is_some_and(|position| position < catalog.tools().len()),
            })
        });
        Self(operations.collect())
    }

    /// The positions of the tools that read `path`, to which an entry that says `declared` has led.
    /// `None` if only a caller's values lead to an operation that the plan does not offer.
    pub fn tools_at(&self, path: &str, declared: &str) -> Option<Vec<usize>> {
        let (_, named) = self.at(declared);
        let (is_exact, mut found) = self.at(path);
        // A description cannot say that a variable spans segments.
        if !is_exact {
            found.extend(&named);
            found.sort_unstable();
            found.dedup();
        }
        let is_allowed = |at: &usize| self.0[*at].is_offered || named.contains(at);
        let positions = found.iter().filter_map(|at| self.0[*at].position);
        found.iter().all(is_allowed).then(|| positions.collect())
    }

    /// Whether an operation fits `path` as it is written, and all that a backend may take it for:
    /// many ignore case, and some read `%2F` as a slash.
    fn at(&self, path: &str) -> (bool, Vec<usize>) {
        let written = segments(path);
        let loose = written.iter().flat_map(|each| each.split(['/', '\\']));
        let loose = Vec::from_iter(loose.filter(|each| !each.is_empty()).map(str::to_lowercase));
        let exact = self.0.iter().filter(|one| fits(&one.segments, &written));
        let best = exact.map(|one| one.rank).max();
        let may_answer = |one: &Operation| {
            Some(one.rank) >= best
                && (fits(&one.segments, &written) || fits(&one.lower_case, &loose))
        };
        let found = (0..self.0.len()).filter(|at| may_answer(&self.0[*at]));
        (best.is_some(), found.collect())
    }
}

fn fits(patterns: &[String], segments: &[String]) -> bool {
    patterns.len() == segments.len()
        && (patterns.iter().zip(segments)).all(|(pattern, segment)| matches(pattern, segment))
}

/// Decoded, and without empty ones.
fn segments(target: &str) -> Vec<String> {
    let path = target.split(['?', '#']).next().unwrap_or_default();
    let segments = path.split('/').filter(|each| !each.is_empty());
    let decode = |each| percent_decode_str(each).decode_utf8_lossy().into_owned();
    segments.map(decode).collect()
}

fn starred(path: &str) -> String {
    let literals = path.split(['{', '}']).step_by(2);
    Vec::from_iter(literals).join("*")
}
