//! Which operations a plan offers, and with which hints. Every rule only ever narrows.

use std::collections::HashSet;

use toolgate_crds::{ConfigurationPlanSpec, ToolHint};

use crate::{BundledService, Hints, Operation};

/// A Service that is named after one gRPC service, as in reShapr, offers only that one.
pub fn scope<'a>(operations: &[Operation], service: &'a BundledService) -> Option<&'a str> {
    let bare = service.name.rsplit('.').next();
    bare.filter(|bare| operations.iter().any(|op| op.is_method_of(bare)))
}

/// What a Service imports, and what a plan selects of that.
pub struct Selection<'a> {
    scope: Option<&'a str>,
    /// The operations that are included, and those that are excluded.
    of_service: [List<'a>; 2],
    of_plan: [List<'a>; 2],
    plan: &'a ConfigurationPlanSpec,
}

impl<'a> Selection<'a> {
    pub fn new(
        scope: Option<&'a str>,
        service: &'a BundledService,
        plan: &'a ConfigurationPlanSpec,
    ) -> Self {
        let lists = |included: &'a [String], excluded| [included, excluded].map(List::new);
        Self {
            scope,
            of_service: lists(&service.included_operations, &service.excluded_operations),
            of_plan: lists(&plan.included_operations, &plan.excluded_operations),
            plan,
        }
    }

    /// Whether the Service has the operation at all.
    pub fn is_imported(&self, operation: &Operation) -> bool {
        (self.scope).is_none_or(|service| operation.is_method_of(service))
            && self.passes(operation, &self.of_service)
    }

    pub fn is_offered(&self, operation: &Operation) -> bool {
        let is_tagged = |tags: &[String]| operation.tags.iter().any(|tag| tags.contains(tag));
        self.passes(operation, &self.of_plan)
            && (self.plan.included_tags.is_empty() || is_tagged(&self.plan.included_tags))
            && !is_tagged(&self.plan.excluded_tags)
            && !(self.plan.read_only && may_write(operation, hints(operation, self.plan)))
    }

    /// An operation that is included by its exact name is never excluded, as in reShapr. One that
    /// is included by a pattern can be.
    fn passes(&self, operation: &Operation, [included, excluded]: &[List; 2]) -> bool {
        let names = &[&operation.name, operation.bare_name()];
        // A bare name includes an operation only where it can mean no other.
        let own = &names[..if self.scope.is_some() { 2 } else { 1 }];
        included.names(own)
            || (included.entries.is_empty() || included.matches(own)) && !excluded.matches(names)
    }
}

/// A list can name thousands of operations, so only its patterns are gone through.
struct List<'a> {
    entries: HashSet<&'a str>,
    patterns: Vec<&'a String>,
}

impl<'a> List<'a> {
    fn new(entries: &'a [String]) -> Self {
        Self {
            entries: entries.iter().map(String::as_str).collect(),
            patterns: entries.iter().filter(|entry| entry.contains('*')).collect(),
        }
    }

    fn names(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.entries.contains(name))
    }

    fn matches(&self, names: &[&str]) -> bool {
        let fits = |name: &&str| self.patterns.iter().any(|pattern| matches(pattern, name));
        self.names(names) || names.iter().any(fits)
    }
}

/// Where several entries set one hint, the last counts.
pub fn hints(operation: &Operation, plan: &ConfigurationPlanSpec) -> Hints {
    let (mut read_only, mut destructive, mut idempotent) = (None, None, None);
    let names = [&operation.name, operation.bare_name()];
    let applies = |hint: &&ToolHint| names.iter().any(|name| matches_any(&hint.operations, name));
    for hint in plan.tool_hints.iter().filter(applies) {
        read_only = hint.read_only.or(read_only);
        destructive = hint.destructive.or(destructive);
        idempotent = hint.idempotent.or(idempotent);
    }
    let read_only = read_only.unwrap_or(operation.hints.read_only && destructive != Some(true));
    let was_read = operation.hints.read_only;
    Hints {
        read_only,
        destructive: destructive.unwrap_or(!read_only && (was_read || operation.hints.destructive)),
        idempotent: idempotent.unwrap_or(read_only || !was_read && operation.hints.idempotent),
    }
}

/// A hint is advice to clients: it can take an operation out of a read-only plan, but a pattern
/// that matches too much must not let a write in.
pub fn may_write(operation: &Operation, hints: Hints) -> bool {
    !(operation.hints.read_only && hints.read_only)
}

fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, name))
}

/// `*` matches any text. Nothing else is special, since paths hold `{`, `?` and `[`.
pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, others)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
    let between = name
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last));
    between.is_some_and(|between| {
        middle
            .split('*')
            .try_fold(between, |rest, piece| Some(rest.split_once(piece)?.1))
            .is_some()
    })
}
