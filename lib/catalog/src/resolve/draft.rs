//! A bundle whose artifacts are yet to be tried. Only compiling shows which of them are good.

use std::{cell::LazyCell, collections::BTreeMap, sync::Arc};

use toolgate_crds::{ArtifactKind, ArtifactSpec};

use super::{Attachment, Problem, Reason, Subject, fallback::Fallback};
use crate::{Api, Artifacts, Bundle, Credential, EndpointError, Filters};

#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    /// It has no artifacts, so it must not be served as it is.
    pub bundle: Bundle,
    pub(super) candidates: Vec<Candidate>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Candidate {
    pub artifact: Arc<Attachment>,
    /// What is known to be wrong with it without compiling.
    pub problem: Option<Problem>,
    pub secrets: BTreeMap<String, Credential>,
    pub claim: Claim,
    /// Whether the plan's `artifacts` names it.
    pub is_named: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Claim {
    Attached,
    /// It names this Service, in a version that does not exist.
    Namesake,
    /// It names no Service that exists.
    Stray,
    /// A stray filter that this plan never had. It may have been meant for any Service.
    Suspect,
    /// It is attached to another Service of this name, but only for want of a known version.
    Drifted,
}

pub struct Settled<T> {
    pub bundle: Bundle,
    pub setbacks: Vec<Setback>,
    pub outcome: Result<T, Problem>,
}

/// An artifact that is not served as it is written.
#[derive(Clone, Debug, PartialEq)]
pub struct Setback {
    pub problem: Problem,
    /// Whether its last good version is served.
    pub is_kept: bool,
    /// Whether calls of some tools fail for want of its filters.
    pub closes_tools: bool,
}

impl Setback {
    pub fn consequence(&self) -> &'static str {
        match (self.is_kept, self.closes_tools) {
            (true, false) => "its last good version stays in use",
            (true, true) => {
                "its last good version stays in use, and the tools that it cannot filter are closed"
            }
            (false, true) => "the tools that it cannot filter are closed",
            (false, false) => "it is not served",
        }
    }
}

struct Slot<'a> {
    candidate: &'a Candidate,
    fallback: Option<(Problem, Fallback<'a>)>,
}

impl Draft {
    /// The artifacts that are attached to the plan's Service, and that the plan selects.
    pub fn applied(&self) -> impl Iterator<Item = &Attachment> {
        let attached = (self.candidates.iter()).filter(|c| c.claim == Claim::Attached);
        attached.map(|candidate| &*candidate.artifact)
    }

    /// Leaves out the artifacts that do not name this Service, but for those that the plan names or
    /// had before, and for filters that would otherwise guard nothing.
    pub fn after(mut self, last_good: Option<&Bundle>) -> Self {
        let before = self.artifacts_of(last_good);
        self.candidates.retain_mut(|candidate| {
            let Attachment { kind, name, .. } = &*candidate.artifact;
            let was_served = || before.is_some_and(|all| all.spec_of(*kind, name).is_some());
            match candidate.claim {
                Claim::Attached | Claim::Namesake | Claim::Suspect => true,
                _ if candidate.is_named || was_served() => true,
                Claim::Drifted => false,
                Claim::Stray => {
                    candidate.claim = Claim::Suspect;
                    candidate.artifact.guarded().next().is_some()
                }
            }
        });
        self
    }

    /// Leaves out the filters of no Service that name none of this one's tools.
    pub fn concerning(&self, api: &Api) -> Self {
        let is_operation = LazyCell::new(|| Filters::matcher(&api.operations));
        let is_tool = |key: &String| {
            let mut applied = self.applied();
            is_operation(key) || applied.any(|it| it.spec.custom_tools.contains_key(key))
        };
        let mut draft = self.clone();
        draft.candidates.retain(|candidate| {
            candidate.claim != Claim::Suspect || candidate.artifact.guarded().any(is_tool)
        });
        draft
    }

    /// Whether it depends on an artifact that names another Service.
    pub fn has_strays(&self) -> bool {
        (self.candidates.iter()).any(|c| matches!(c.claim, Claim::Stray | Claim::Suspect))
    }

    fn artifacts_of<'b>(&self, bundle: Option<&'b Bundle>) -> Option<&'b Artifacts> {
        let same_service = bundle.filter(|bundle| bundle.service.id == self.bundle.service.id);
        same_service.map(|bundle| &bundle.artifacts)
    }

    /// Compiles with `build`, and gives way on each artifact that it blames: to its version in
    /// `last_good`, the bundle that this plan had before, or else to nothing.
    pub fn settle<T>(
        &self,
        last_good: Option<&Bundle>,
        mut build: impl FnMut(&Bundle) -> Result<T, EndpointError>,
    ) -> Settled<T> {
        let none = Artifacts::default();
        let before = self.artifacts_of(last_good).unwrap_or(&none);
        let mut slots = self.slots(before);
        // Checking each artifact alone spares a compilation of everything for each fault. Where all
        // are new, that waits for the first fault.
        let (mut is_time_to_check, mut are_checked) = (!before.is_empty(), false);
        loop {
            if is_time_to_check && !std::mem::replace(&mut are_checked, true) {
                slots.iter_mut().for_each(|slot| slot.check(before));
            }
            let bundle = self.assemble(&slots);
            let outcome = build(&bundle);
            if let Err(blame) = &outcome
                && let Some((kind, name)) = &blame.artifact
                && let Some(slot) = slots.iter_mut().find(|slot| {
                    let artifact = &slot.candidate.artifact;
                    artifact.kind.name() == *kind && artifact.name == *name
                })
                && slot.give_way(blame, before)
            {
                is_time_to_check = true;
                continue;
            }
            let outcome = match slots.iter().find_map(Slot::unmet) {
                Some(Problem {
                    kind,
                    name,
                    field,
                    message,
                    reason,
                    ..
                }) => {
                    let cause = format!("{kind} {name} has no good version: {field}: {message}");
                    Err(self.problem(*reason, "spec.artifacts", cause))
                }
                None => outcome.map_err(|blame| self.invalid(&blame.field, blame.cause)),
            };
            let setbacks = slots.into_iter().filter_map(|slot| {
                let (problem, fallback) = slot.fallback?;
                Some(Setback {
                    problem,
                    is_kept: fallback.is_kept() && outcome.is_ok(),
                    closes_tools: slot.candidate.artifact.kind == ArtifactKind::ToolsOutputFilters
                        && fallback
                            .shut
                            .iter()
                            .any(|tool| bundle.artifacts.closed.contains(tool)),
                })
            });
            return Settled {
                setbacks: setbacks.collect(),
                bundle,
                outcome,
            };
        }
    }

    fn slots(&self, before: &Artifacts) -> Vec<Slot<'_>> {
        let slot = |candidate| Slot::new(candidate, before);
        let mut slots: Vec<_> = self.candidates.iter().map(slot).collect();
        // Of two tools of one name the later is blamed, which must not be the one that is served.
        let owners: BTreeMap<_, _> = (before.custom_tools.iter())
            .flat_map(|artifact| artifact.entries.keys().map(|key| (key, &artifact.name)))
            .collect();
        let claims: BTreeMap<_, _> = (self.applied())
            .flat_map(|artifact| {
                artifact
                    .spec
                    .custom_tools
                    .keys()
                    .map(move |key| (key, artifact))
            })
            .filter(|(key, artifact)| owners.get(key) == Some(&&artifact.name))
            .collect();
        slots.sort_by_cached_key(|slot| {
            let Attachment { name, spec, .. } = &*slot.candidate.artifact;
            let is_taken = |key| claims.get(key).is_some_and(|owner| owner.name != *name);
            spec.custom_tools.keys().any(is_taken)
        });
        slots
    }

    fn assemble(&self, slots: &[Slot]) -> Bundle {
        let mut bundle = self.bundle.clone();
        let all = &mut bundle.artifacts;
        let mut doubtful = Vec::new();
        for Slot {
            candidate,
            fallback,
        } in slots
        {
            let Attachment {
                kind, name, spec, ..
            } = &*candidate.artifact;
            let fallback = fallback.as_ref().map(|(_, fallback)| fallback);
            let served = fallback.map_or(spec, |fallback| &fallback.served);
            if fallback.is_none_or(|fallback| fallback.is_kept() || !served.filters.is_empty()) {
                all.add(*kind, name, served);
            }
            let used = served.remote_secrets().map(|(_, secret)| secret);
            let used = used.filter_map(|secret| candidate.secrets.get_key_value(secret));
            all.secrets
                .extend(used.map(|(secret, value)| (secret.clone(), value.clone())));
            let is_ours =
                candidate.claim == Claim::Attached || fallback.is_some_and(Fallback::is_kept);
            let shut = fallback.map(|fallback| fallback.shut.clone());
            match (kind, shut.filter(|shut| !shut.is_empty())) {
                (_, None) => {}
                (ArtifactKind::CustomTools, Some(shut)) => {
                    all.withheld.insert(name.clone(), shut);
                }
                (_, Some(shut)) if is_ours => all.closed.extend(shut),
                (_, Some(shut)) => doubtful.extend(shut),
            }
        }
        // A tool that has a filter does not need one that may be for another Service or version.
        doubtful.retain(|tool| !all.filters.iter().any(|f| f.entries.contains_key(tool)));
        all.closed.extend(doubtful);
        let tools = all.custom_tools.iter().flat_map(|a| a.entries.values());
        if (tools.flat_map(|tool| &tool.tools)).all(|declared| declared.service.is_none()) {
            all.lending_services.clear();
        }
        bundle
    }
}

impl Subject for Draft {
    fn problem(&self, reason: Reason, field: &str, message: impl Into<String>) -> Problem {
        let Bundle {
            namespace,
            plan_name,
            ..
        } = &self.bundle;
        Problem::new(
            ("ConfigurationPlan", namespace, plan_name),
            reason,
            field,
            message.into(),
        )
    }
}

impl<'a> Slot<'a> {
    fn new(candidate: &'a Candidate, before: &Artifacts) -> Self {
        let fallback = |problem| (problem, Fallback::new(candidate, before));
        Self {
            candidate,
            fallback: candidate.problem.clone().map(fallback),
        }
    }

    /// Why an artifact that the plan names has no good version.
    fn unmet(&self) -> Option<&Problem> {
        let (problem, fallback) = self.fallback.as_ref()?;
        (self.candidate.is_named && !fallback.is_kept()).then_some(problem)
    }

    /// Gives way if the artifact has a fault all by itself.
    fn check(&mut self, before: &Artifacts) {
        let Attachment {
            kind, name, spec, ..
        } = &*self.candidate.artifact;
        let is_as_served = |served| {
            *spec
                == ArtifactSpec {
                    service: spec.service.clone(),
                    keep_on_delete: spec.keep_on_delete,
                    ..served
                }
        };
        if self.fallback.is_some() || before.spec_of(*kind, name).is_some_and(is_as_served) {
            return;
        }
        let mut alone = Artifacts {
            secrets: self.candidate.secrets.clone(),
            ..Artifacts::default()
        };
        alone.add(*kind, name, spec);
        if let Err(error) = alone.check() {
            self.give_way(&error.into(), before);
        }
    }

    /// Says whether there was anything left to give up.
    fn give_way(&mut self, error: &EndpointError, before: &Artifacts) -> bool {
        if let Some((_, fallback)) = &mut self.fallback {
            return fallback.give_up(&error.field);
        }
        let problem = (self.candidate.artifact).invalid(&error.field, &error.cause);
        self.fallback = Some((problem, Fallback::new(self.candidate, before)));
        true
    }
}
