//! Finds the entries of a plan's selection that match nothing. One that was meant to exclude an
//! operation leaves it on offer.

use std::collections::HashSet;

use toolgate_crds::ConfigurationPlanSpec;

use super::{Catalog, matches};
use crate::text;

impl Catalog {
    /// A warning for each field that has such entries.
    pub(crate) fn slips(&self, plan: &ConfigurationPlanSpec) -> Vec<(&'static str, String)> {
        let operations = || self.api.operations.iter();
        let names: HashSet<&str> = operations()
            .flat_map(|op| [&op.name, op.bare_name()])
            .collect();
        let all_tags = || operations().flat_map(|op| &op.tags).map(String::as_str);
        let tags: HashSet<&str> = all_tags().collect();
        let is_operation = |entry: &str| {
            names.contains(entry)
                || entry.contains('*') && names.iter().any(|name| matches(entry, name))
        };
        // Including only a custom tool is the way to offer no generated one.
        let is_custom = |entry: &str| self.customs().any(|(tool, _)| matches(entry, &tool.name));
        let operation_for = |entry: &str| match self.reach(entry) {
            Some(tool) if self.custom(tool).is_none() => Some(self.operation(tool).name.as_str()),
            _ => text::nearest(entry, operations().map(|op| op.name.as_str())),
        };
        let of_operations = |entries, is_known: &dyn Fn(&str) -> bool| {
            slip("operation", entries, is_known, operation_for)
        };
        let tag_for = |entry: &str| text::nearest(entry, all_tags());
        let of_tags = |entries| slip("tag", entries, |tag| tags.contains(tag), tag_for);
        let found = [
            (
                "spec.includedOperations",
                of_operations(&plan.included_operations, &|entry| {
                    is_operation(entry) || is_custom(entry)
                }),
            ),
            (
                "spec.excludedOperations",
                of_operations(&plan.excluded_operations, &is_operation),
            ),
            ("spec.includedTags", of_tags(&plan.included_tags)),
            ("spec.excludedTags", of_tags(&plan.excluded_tags)),
        ];
        found
            .into_iter()
            .filter_map(|(field, warning)| Some((field, warning?)))
            .collect()
    }
}

fn slip<'a>(
    kind: &str,
    entries: &[String],
    is_known: impl Fn(&str) -> bool,
    meant: impl Fn(&str) -> Option<&'a str>,
) -> Option<String> {
    let mut unknown = entries.iter().filter(|entry| !is_known(entry));
    let first = unknown.next()?;
    let others = match unknown.count() {
        0 => String::new(),
        count => format!(", nor do {count} more"),
    };
    let advice = meant(first).map(|meant| format!("; did you mean {meant:?}?"));
    Some(format!(
        "{first:?} matches no {kind}{others}{}",
        advice.unwrap_or_default()
    ))
}
