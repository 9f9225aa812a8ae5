//! Which artifacts a plan applies, and what they refer to.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use toolgate_crds::{ConfigurationPlan, ConfigurationPlanSpec, Service, ServiceRef};

use super::{
    Attachment, Descriptions, Problem, Reason, Resolver, Subject,
    draft::{Candidate, Claim, Draft},
    name, service_name, service_version,
};
use crate::{Artifacts, Credential};

/// For a plan that is compiled, but never served.
pub const NO_BACKEND: &str = "http://backend.invalid";

impl<'a> Resolver<'a> {
    /// The Service that an artifact is attached to.
    pub fn host_of(
        &self,
        artifact: &Attachment,
        descriptions: &Descriptions,
    ) -> Result<&'a Service, Problem> {
        self.find_service(artifact, &artifact.spec.service, descriptions)
    }

    /// What each `remoteSecret` of an artifact stands for. A problem comes with those that resolve.
    fn secrets_of(&self, artifact: &Attachment) -> (BTreeMap<String, Credential>, Option<Problem>) {
        let mut problem = (artifact.malformed.as_ref())
            .map(|(field, cause)| artifact.invalid(field, cause.as_str()));
        let mut secrets = BTreeMap::new();
        for (field, entry) in artifact.spec.remote_secrets() {
            match self.credential(artifact, &field, &Some(entry.clone())) {
                Ok(found) => secrets.extend(found.map(|found| (entry.clone(), found))),
                Err(cause) if cause.kind == artifact.kind.name() => {
                    _ = problem.get_or_insert(cause)
                }
                Err(cause) => {
                    let message = format!("SecretSource {}: {}", cause.name, cause.message);
                    problem.get_or_insert(artifact.problem(cause.reason, &field, message));
                }
            }
        }
        (secrets, problem)
    }

    /// Oldest first.
    fn attached_to(&self, service: &Service, descriptions: &Descriptions) -> Vec<&Arc<Attachment>> {
        let namesakes = self.artifacts.get(service_name(service)).into_iter();
        let is_host = |host: &Service| std::ptr::eq(host, service);
        (namesakes.flatten().copied())
            .filter(|artifact| self.host_of(artifact, descriptions).is_ok_and(is_host))
            .collect()
    }

    /// The artifacts of a Service, and those that belong to none and may have slipped off this one.
    pub(super) fn candidates(
        &self,
        plan: &ConfigurationPlan,
        service: &Service,
        descriptions: &Descriptions,
    ) -> Result<Vec<Candidate>, Problem> {
        let wanted = &plan.spec.artifacts;
        let namesakes = self.artifacts.get(service_name(service)).into_iter();
        let mut candidates = Vec::new();
        for artifact in namesakes.flatten().chain(&self.strays) {
            let is_named = wanted.iter().any(|name| artifact.answers_to(name));
            let version = artifact.spec.service.version.as_deref();
            let (claim, problem) = match self.host_of(artifact, descriptions) {
                Ok(host) if std::ptr::eq(host, service) => (Claim::Attached, None),
                Ok(_) if is_named => continue,
                Ok(host) if version.is_some() && service_version(host, descriptions).is_some() => {
                    continue;
                }
                Ok(host) => {
                    let message = format!(
                        "it may now mean the Service {:?} in place of {:?}; give the version of one",
                        name(&host.metadata),
                        name(&service.metadata)
                    );
                    let problem = artifact.invalid("spec.service.version", message);
                    (Claim::Drifted, Some(problem))
                }
                Err(problem) if artifact.spec.service.name == service_name(service) => {
                    (Claim::Namesake, Some(problem))
                }
                Err(problem) => (Claim::Stray, Some(problem)),
            };
            if is_named || wanted.is_empty() {
                let (secrets, own_problem) = self.secrets_of(artifact);
                candidates.push(Candidate {
                    artifact: Arc::clone(artifact),
                    problem: problem.or(own_problem),
                    secrets,
                    claim,
                    is_named,
                });
            }
        }
        let is_missing = |name: &String| !candidates.iter().any(|c| c.artifact.answers_to(name));
        match wanted.iter().position(is_missing) {
            Some(index) => Err(plan.missing(
                &format!("spec.artifacts[{index}]"),
                format!(
                    "artifact {:?} for Service {:?}",
                    wanted[index],
                    service_name(service)
                ),
            )),
            None => Ok(candidates),
        }
    }

    /// A plan that is never served. It finds the faults of the artifacts that no real plan applies.
    pub fn trial(
        &self,
        service: &Service,
        descriptions: &Descriptions,
        is_applied: impl Fn(&Attachment) -> bool,
    ) -> Option<Draft> {
        let mut untried = self.attached_to(service, descriptions);
        untried.retain(|artifact| !is_applied(artifact));
        if untried.is_empty() {
            return None;
        }
        let spec = ConfigurationPlanSpec {
            service: ServiceRef {
                name: service_name(service).to_owned(),
                version: service_version(service, descriptions).map(str::to_owned),
            },
            backend_endpoint: NO_BACKEND.into(),
            allow_anonymous: true,
            tool_naming: (self.plans_of(service, descriptions).next())
                .map(|plan| plan.spec.tool_naming)
                .unwrap_or_default(),
            ..ConfigurationPlanSpec::default()
        };
        let mut plan = ConfigurationPlan::new(&trial_name(name(&service.metadata)), spec);
        plan.metadata.namespace = service.metadata.namespace.clone();
        let mut draft = self.plan(&plan, descriptions).ok()?.after(None);
        // An alternative to an applied artifact may have the same tools.
        let tools: BTreeSet<_> = (untried.iter())
            .flat_map(|artifact| artifact.spec.custom_tools.keys())
            .collect();
        draft.candidates.retain(|Candidate { artifact, .. }| {
            let own = &artifact.spec.custom_tools;
            !is_applied(artifact) || !own.is_empty() && !own.keys().any(|key| tools.contains(key))
        });
        Some(draft)
    }

    fn plans_of(
        &self,
        service: &Service,
        descriptions: &Descriptions,
    ) -> impl Iterator<Item = &'a ConfigurationPlan> {
        self.namespace.plans.values().filter(move |plan| {
            plan.spec.service.name == service_name(service)
                && (self.service_of(plan, descriptions)).is_ok_and(|s| std::ptr::eq(s, service))
        })
    }

    /// The other Services whose credentials these tools can use, through whichever of their plans.
    pub(super) fn lenders(
        &self,
        candidates: &[Candidate],
        own: &Service,
        descriptions: &Descriptions,
    ) -> Artifacts {
        let mut open: Vec<_> = (candidates.iter())
            .filter(|candidate| candidate.claim == Claim::Attached)
            .flat_map(|candidate| candidate.artifact.callees())
            .collect();
        let mut seen = BTreeSet::from([name(&own.metadata)]);
        let mut lenders = BTreeSet::new();
        while let Some(wanted) = open.pop() {
            for service in self.services_named(&wanted.name) {
                let version = service_version(service, descriptions);
                let differs = (version.zip(wanted.version.as_deref())).is_some_and(|(a, b)| a != b);
                if differs || !seen.insert(name(&service.metadata)) {
                    continue;
                }
                if (self.plans_of(service, descriptions)).any(|plan| self.lends(plan)) {
                    lenders.insert(service_name(service).to_owned());
                }
                let artifacts = self.attached_to(service, descriptions);
                open.extend(artifacts.iter().flat_map(|artifact| artifact.callees()));
            }
        }
        Artifacts {
            lending_services: lenders.into_iter().collect(),
            ..Artifacts::default()
        }
    }

    /// A credential that does not resolve yet counts as one.
    fn lends(&self, plan: &ConfigurationPlan) -> bool {
        self.credential(plan, "spec.backendSecretRef", &plan.spec.backend_secret_ref)
            .map_or(true, |found| found.is_some_and(|c| c.authenticates()))
    }

    /// The first tool of another Service that an artifact declares and that is not there.
    /// `can_reach` says if a plan has a tool, once that is known.
    pub fn check_callees(
        &self,
        artifact: &Attachment,
        descriptions: &Descriptions,
        can_reach: impl Fn(&str, &str) -> Option<bool>,
    ) -> Result<(), Problem> {
        let expositions = || self.namespace.expositions.values();
        for (key, tool) in &artifact.spec.custom_tools {
            for (index, declared) in tool.tools.iter().enumerate() {
                let Some(text) = &declared.service else {
                    continue;
                };
                let field = format!("spec.customTools[{key}].tools[{index}]");
                let service = self
                    .find_service(artifact, &super::attachment::callee(text), descriptions)
                    .map_err(|cause| artifact.problem(cause.reason, &field, cause.message))?;
                let answers: Vec<_> = (self.plans_of(service, descriptions))
                    .map(|plan| name(&plan.metadata))
                    .filter(|plan| expositions().any(|e| e.spec.configuration_plan == *plan))
                    .map(|plan| can_reach(plan, &declared.tool))
                    .collect();
                if answers.contains(&Some(true)) {
                    continue;
                }
                return Err(if answers.is_empty() {
                    artifact.missing(&field, format!("Exposition of Service {text:?}"))
                } else if answers.contains(&None) {
                    let message = format!("a plan of Service {text:?} is not ready");
                    artifact.problem(Reason::ServiceNotReady, &field, message)
                } else {
                    let tool = &declared.tool;
                    artifact.invalid(&field, format!("Service {text:?} has no tool {tool:?}"))
                });
            }
        }
        Ok(())
    }
}

/// The name of the plan that tries the artifacts of a Service. No resource can have it.
pub fn trial_name(service: &str) -> String {
    format!("{service}/trial")
}
