//! Filters, policies and exclusions know operations by name, so an operation that a new description
//! renames would be served without them.

use std::collections::HashSet;

use toolgate_crds::{Service, ServiceRef};

use super::{Namespace, name, service_name};
use crate::{Api, Filters, Operation, catalog::matches};

/// A list of names in one resource.
struct Guard<'a> {
    kind: &'static str,
    resource: &'a str,
    field: &'static str,
    entries: Vec<&'a String>,
}

impl Namespace {
    /// Why the description of a Service must stay `good` for now: `latest` has new operations, and
    /// some list loses more of its operations than it gains.
    pub fn lost_guard(&self, service: &Service, good: &Api, latest: &Api) -> Option<String> {
        let known: HashSet<_> = good.operations.iter().map(identity).collect();
        let is_new = |operation: &&Operation| !known.contains(&identity(operation));
        let new = &latest.operations.iter().find(is_new)?.name;
        let (had, has) = (matcher(good), matcher(latest));
        self.guards(service, good).find_map(|guard| {
            let entries = || guard.entries.iter();
            let lost: Vec<_> = entries().filter(|it| had(it) && !has(it)).collect();
            let gained = entries().filter(|it| has(it) && !had(it)).count();
            (lost.len() > gained).then(|| {
                format!(
                    "the description no longer has {:?}, which {} {} names in {}, and has new \
                     operations such as {new:?}; add its new name there, or remove the old one",
                    lost[0], guard.kind, guard.resource, guard.field
                )
            })
        })
    }

    fn guards<'a>(&'a self, service: &'a Service, api: &'a Api) -> impl Iterator<Item = Guard<'a>> {
        let version = service.spec.version.as_ref().or(api.version.as_ref());
        let is_meant = move |wanted: &ServiceRef| {
            wanted.name == service_name(service)
                && (wanted.version.is_none() || wanted.version.as_ref() == version)
        };
        let own = Guard {
            kind: "Service",
            resource: name(&service.metadata),
            field: "spec.excludedOperations",
            entries: service.spec.excluded_operations.iter().collect(),
        };
        let plans = self.plans.iter();
        let of_plans = plans
            .filter(move |(_, plan)| is_meant(&plan.spec.service))
            .flat_map(|(resource, plan)| {
                let guard = |field, entries| Guard {
                    kind: "ConfigurationPlan",
                    resource,
                    field,
                    entries,
                };
                let excluded = plan.spec.excluded_operations.iter();
                let policies = plan.spec.tool_policies.iter();
                policies
                    .map(move |policy| guard("spec.toolPolicies", policy.tools.iter().collect()))
                    .chain([guard("spec.excludedOperations", excluded.collect())])
            });
        let artifacts = self.artifacts.values();
        let of_filters = artifacts
            .filter(move |artifact| is_meant(&artifact.spec.service))
            .map(|artifact| Guard {
                kind: artifact.kind.name(),
                resource: &artifact.name,
                field: "spec.filters",
                entries: artifact.guarded().collect(),
            });
        [own].into_iter().chain(of_plans).chain(of_filters)
    }
}

/// What all the names of an operation's tool are made from.
fn identity(operation: &Operation) -> (&str, Option<&str>) {
    (&operation.name, operation.id.as_deref())
}

/// Tells whether a name or a pattern stands for any operation of this API.
fn matcher(api: &Api) -> impl Fn(&str) -> bool {
    let is_name = Filters::matcher(&api.operations);
    move |entry| {
        let fits = |operation: &Operation| {
            let names = [&operation.name, operation.bare_name(), &operation.tool_name];
            let mut names = names.into_iter().chain(operation.id.as_deref());
            names.any(|name| matches(entry, name))
        };
        is_name(entry) || entry.contains('*') && api.operations.iter().any(fits)
    }
}
