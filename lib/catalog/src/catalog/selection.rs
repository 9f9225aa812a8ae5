//! Which operations a plan offers, and with which hints. Every rule only ever narrows.

use toolgate_crds::ConfigurationPlanSpec;

use crate::{BundledService, Hints, Operation};

/// A Service that is named after one gRPC service, as in reShapr, offers only that one.
pub fn scope<'a>(operations: &[Operation], service: &'a BundledService) -> Option<&'a str> {
    let bare = service.name.rsplit('.').next();
    bare.filter(|bare| operations.iter().any(|op| op.is_method_of(bare)))
}

/// Whether the Service has the operation at all.
pub fn is_imported(operation: &Operation, scope: Option<&str>, service: &BundledService) -> bool {
    scope.is_none_or(|service| operation.is_method_of(service))
        && passes(
            operation,
            scope,
            &service.included_operations,
            &service.excluded_operations,
        )
}

pub fn is_selected(
    operation: &Operation,
    scope: Option<&str>,
    plan: &ConfigurationPlanSpec,
) -> bool {
    let is_tagged = |tags: &[String]| operation.tags.iter().any(|tag| tags.contains(tag));
    passes(
        operation,
        scope,
        &plan.included_operations,
        &plan.excluded_operations,
    ) && (plan.included_tags.is_empty() || is_tagged(&plan.included_tags))
        && !is_tagged(&plan.excluded_tags)
}

/// An operation that is included by its exact name is never excluded, as in reShapr. One that
/// is included by a pattern can be.
fn passes(
    operation: &Operation,
    scope: Option<&str>,
    included: &[String],
    excluded: &[String],
) -> bool {
    let names = &[&operation.name, operation.bare_name()];
    // A bare name includes an operation only where it can mean no other.
    let own = if scope.is_some() { names } else { &names[..1] };
    let any = |names: &[&str], patterns| names.iter().any(|name| matches_any(patterns, name));
    included.iter().any(|exact| own.contains(&exact.as_str()))
        || (included.is_empty() || any(own, included)) && !any(names, excluded)
}

/// Where several entries set one hint, the last counts.
pub fn hints(operation: &Operation, plan: &ConfigurationPlanSpec) -> Hints {
    let (mut read_only, mut destructive, mut idempotent) = (None, None, None);
    for hint in plan.tool_hints.iter().filter(|h| {
        [&operation.name, operation.bare_name()]
            .iter()
            .any(|name| matches_any(&h.operations, name))
    }) {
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
