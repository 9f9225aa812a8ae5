//! Finds what a plan says in vain or by mistake. An entry that was meant to exclude an operation
//! and matches none, for one, leaves it on offer.

use std::collections::HashSet;

use toolgate_crds::ConfigurationPlanSpec;

use super::{Catalog, Tool, matches};
use crate::{Body, BundledService, arguments, format::Wire, text};

/// A field of the plan, and what is amiss with it.
type Warning = (&'static str, String);

impl Catalog {
    pub(crate) fn slips(
        &self,
        service: &BundledService,
        plan: &ConfigurationPlanSpec,
    ) -> Vec<Warning> {
        let mut warnings = self.unmatched_entries(service, plan);
        warnings.extend(self.other_servers(&plan.backend_endpoint));
        warnings.extend(self.tools.iter().filter_map(|tool| self.misnamed(tool)));
        warnings
    }

    /// A warning for each list that has entries which match nothing.
    fn unmatched_entries(
        &self,
        service: &BundledService,
        plan: &ConfigurationPlanSpec,
    ) -> Vec<Warning> {
        let operations = || self.api.operations.iter();
        let names: HashSet<&str> = operations()
            .flat_map(|op| [&op.name, op.bare_name()])
            .collect();
        let is_operation = |entry: &str| {
            names.contains(entry)
                || entry.contains('*') && names.iter().any(|name| matches(entry, name))
        };
        let operation_for = |entry: &str| match self.reach(entry) {
            Some(tool) if self.custom(tool).is_none() => Some(self.operation(tool).name.as_str()),
            _ => text::nearest(entry, operations().map(|op| op.name.as_str())),
        };
        let of_operations =
            |entries: &[String]| slip("operation", entries, is_operation, operation_for);

        let all_tags = || operations().flat_map(|op| &op.tags).map(String::as_str);
        let tags: HashSet<&str> = all_tags().collect();
        let tag_for = |entry: &str| text::nearest(entry, all_tags());
        let of_tags = |entries| slip("tag", entries, |tag| tags.contains(tag), tag_for);

        // Including only a custom tool is the way to offer no generated one.
        let is_includable = |entry: &str| {
            is_operation(entry) || self.customs().any(|(tool, _)| matches(entry, &tool.name))
        };
        let included = &plan.included_operations;
        let included = slip("operation", included, is_includable, operation_for);
        let hinted = plan.tool_hints.iter().flat_map(|hint| &hint.operations);
        let hinted: Vec<_> = hinted.cloned().collect();
        let of_service = |field: &str, entries: &[String]| {
            of_operations(entries).map(|warning| format!("in the Service's {field}, {warning}"))
        };
        let found = [
            ("spec.includedOperations", included),
            (
                "spec.excludedOperations",
                of_operations(&plan.excluded_operations),
            ),
            ("spec.includedTags", of_tags(&plan.included_tags)),
            ("spec.excludedTags", of_tags(&plan.excluded_tags)),
            ("spec.toolHints", of_operations(&hinted)),
            (
                "spec.service",
                of_service("includedOperations", &service.included_operations),
            ),
            (
                "spec.service",
                of_service("excludedOperations", &service.excluded_operations),
            ),
        ];
        found
            .into_iter()
            .filter_map(|(field, warning)| Some((field, warning?)))
            .collect()
    }

    /// All calls go to the one backend, wherever the description puts an operation.
    fn other_servers(&self, backend: &str) -> Option<Warning> {
        let backend = backend.trim_end_matches('/');
        let routes: Vec<_> = (self.tools().iter())
            .map(|tool| self.operation(self.replaced_by(tool).unwrap_or(tool)))
            .filter_map(|operation| match &operation.route {
                Wire::Http(route) => Some((&operation.name, &route.own_servers)),
                _ => None,
            })
            .collect();
        let mut strays = routes.iter().filter(|(_, servers)| {
            !servers.is_empty() && !servers.iter().any(|server| server == backend)
        });
        let (first, its_servers) = strays.next()?;
        // A plan for that server alone may know it by another address.
        if routes.iter().all(|(_, servers)| servers == its_servers)
            && self.api.server.as_deref() != Some(backend)
        {
            return None;
        }
        let subject = match strays.count() {
            0 => format!("{first:?} has `servers` of its own"),
            more => format!("{first:?} and {more} more have `servers` of their own"),
        };
        let warning = format!(
            "{subject}, but every call goes to this backend; \
             an operation on another server needs a plan of its own"
        );
        Some(("spec.backendEndpoint", warning))
    }

    /// What the operation of a declarative tool would say to the names in its `arguments`.
    fn misnamed(&self, tool: &Tool) -> Option<Warning> {
        let custom = self.custom(tool)?;
        let Body::Mapping { arguments, .. } = &custom.body else {
            return None;
        };
        let operation = self.operation(self.replaced_by(tool)?);
        let error =
            arguments::check_names(&self.api.definitions, operation, arguments.written()).err()?;
        let (artifact, tool, operation) = (&custom.artifact, &tool.name, &operation.name);
        let warning = format!(
            "the tool {tool:?} of CustomTools {artifact:?} does not fit {operation:?}. {error}"
        );
        Some(("spec.artifacts", warning))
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
