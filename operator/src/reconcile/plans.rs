//! Whether each plan resolves and compiles.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use toolgate_catalog::{
    Attachment, Bundle, Draft, Problem, Reason, Setback, generated_key, resource_id,
};
use toolgate_crds::{ArtifactKind, ConfigurationPlan, ConfigurationPlanStatus};

use super::{
    Pass,
    services::{ServiceView, Services},
};
use crate::{
    compiled::{Compiled, Summary},
    event::Event,
    extent::Extent,
    jobs::{Key, Work},
    status::{Details, Health, State, Verdict},
};

pub struct PlanView<'a> {
    /// The `metadata.name` of its Service.
    pub service: Option<&'a str>,
    pub standing: Standing<'a>,
    pub verdict: Verdict,
    /// If it resolves. Until it is compiled, this lacks the artifacts.
    pub bundle: Option<Arc<Bundle>>,
    pub applied: Vec<(ArtifactKind, &'a String)>,
    /// What the compiler made of it as it now stands.
    pub compiled: Option<&'a Compiled>,
}

impl<'a> PlanView<'a> {
    pub fn setbacks(&self) -> impl Iterator<Item = &'a Setback> + use<'a> {
        self.compiled
            .into_iter()
            .flat_map(|compiled| &compiled.setbacks)
    }
}

#[derive(Clone, Copy)]
pub enum Standing<'a> {
    /// Not known yet, and only for a moment.
    Pending,
    /// Its Service does not exist.
    Orphaned,
    Broken,
    Good(&'a Summary),
}

pub type Plans<'a> = BTreeMap<&'a str, PlanView<'a>>;

impl<'a> Pass<'a> {
    pub(super) fn plans(&mut self, services: &Services<'a>) -> Plans<'a> {
        let mut plans = Plans::new();
        for (name, plan) in &self.resources.plans {
            if !self.extent.covers(&plan.spec.service.name) {
                continue;
            }
            let service = self.resolver.service_of(plan, &services.descriptions).ok();
            let service = service.and_then(|service| service.metadata.name.as_deref());
            let mut view = match (self.resolver.plan(plan, &services.descriptions), service) {
                (Ok(draft), Some(service)) => {
                    self.judge(draft, service, &services.by_name[service])
                }
                (Ok(_), None) => unreachable!("a plan that resolves has a Service"),
                (Err(problem), _) => {
                    let known = service.map(|name| (name, &services.by_name[name]));
                    let (standing, health) = self.unresolved(plan, &problem, known);
                    PlanView {
                        service,
                        standing,
                        verdict: Verdict::new(health, Details::None {}),
                        bundle: None,
                        applied: Vec::new(),
                        compiled: None,
                    }
                }
            };
            view.verdict.details = Details::Plan(ConfigurationPlanStatus {
                configuration_plan_id: Some(resource_id(self.namespace, name)),
                mode: Some(plan.spec.tool_exposure_mode),
                ..ConfigurationPlanStatus::default()
            });
            plans.insert(name, view);
        }
        plans
    }

    /// For each Service that has artifacts that no plan applies, a plan that is only compiled.
    pub(super) fn trials(&mut self, services: &Services<'a>, plans: &Plans) -> Vec<PlanView<'a>> {
        let applied: HashSet<_> = plans
            .values()
            .flat_map(|plan| plan.applied.clone())
            .collect();
        let is_applied = |artifact: &Attachment| applied.contains(&(artifact.kind, &artifact.name));
        let mut trials = Vec::new();
        for (name, view) in &services.by_name {
            let service = &self.resources.services[*name];
            if let Some(draft) = self
                .resolver
                .trial(service, &services.descriptions, is_applied)
            {
                let mut trial = self.judge(draft, name, view);
                trial.applied.retain(|key| !applied.contains(key));
                trials.push(trial);
            }
        }
        trials
    }

    fn unresolved(
        &self,
        plan: &ConfigurationPlan,
        problem: &Problem,
        service: Option<(&str, &ServiceView)>,
    ) -> (Standing<'a>, Health) {
        if let Some((name, view)) = service.filter(|_| problem.reason == Reason::ServiceNotReady) {
            let standing = match view.is_restoring {
                true => Standing::Pending,
                false => Standing::Broken,
            };
            return (standing, waiting_for(name, view));
        }
        let mut health = Health::of(problem, "ConfigurationPlan");
        let absent =
            generated_key(plan).filter(|at| !self.resources.secrets.contains_key(&at.name));
        let key = absent.map(|at| Key::new(Work::ApiKey, self.namespace, &at.name));
        if let Some(cause) = key.and_then(|key| self.cluster.jobs.failure(&key)) {
            let message = format!("spec.apiKey: the key's Secret cannot be created: {cause}");
            health = State::Failing.because("WriteFailed", message);
        }
        match problem.field == "spec.service.name" {
            true => (Standing::Orphaned, health),
            false => (Standing::Broken, health),
        }
    }

    fn judge(&mut self, draft: Draft, service: &'a str, view: &ServiceView) -> PlanView<'a> {
        let known = self.compiled.get(&draft.bundle.plan_name);
        let last_good = match known {
            // A trial serves nothing, so it keeps nothing.
            _ if !self.resources.plans.contains_key(&draft.bundle.plan_name) => None,
            Some(known) => known.last_good.clone(),
            None => self.stored_bundle(&draft.bundle.plan_name),
        };
        let draft = draft.after(last_good.as_deref());
        if draft.has_strays() {
            // Only a pass over all plans can write the status of an artifact that has no Service.
            self.waiting.add(Extent::Whole);
        }
        let artifacts = &self.resources.artifacts;
        let applied = (draft.applied())
            .filter_map(|artifact| artifacts.get(&(artifact.kind, artifact.name.clone())))
            .map(|artifact| (artifact.kind, &artifact.name))
            .collect();
        let compiled = known.filter(|known| known.draft == draft);
        let mut notices = Vec::new();
        let (standing, mut health, bundle) = match compiled.map(|compiled| &compiled.summary) {
            Some(Ok(summary)) => {
                let count = summary.operations;
                let message = format!("it selects {count} of the Service's operations");
                let health = match view.verdict.health.state {
                    State::Working => waiting_for(service, view),
                    _ => State::Ready.because("Compiled", message),
                };
                (Standing::Good(summary), health, last_good)
            }
            Some(Err(health)) => (Standing::Broken, health.clone(), None),
            None => {
                let bundle = Some(Arc::new(draft.bundle.clone()));
                self.compile(draft, last_good, view);
                let health = State::Checking.because("Compiling", "compiling the plan");
                (Standing::Pending, health, bundle)
            }
        };
        if let (Some(compiled), Standing::Good(summary)) = (compiled, standing) {
            notices.extend(compiled.notice());
            notices.extend(summary.warning());
            for notice in &notices {
                health.message += &format!("; {}", notice.message);
            }
        }
        PlanView {
            service: Some(service),
            standing,
            verdict: Verdict {
                health,
                notices,
                details: Details::None {},
            },
            bundle,
            applied,
            compiled,
        }
    }

    /// Parsing a plan's rules can take seconds, so all such checks are left to a worker.
    fn compile(&mut self, draft: Draft, last_good: Option<Arc<Bundle>>, service: &ServiceView) {
        let Some(good) = &service.good else { return };
        let key = Key::new(Work::Compile, self.namespace, &draft.bundle.plan_name);
        let (workers, api) = (self.cluster.workers.clone(), good.api.clone());
        self.cluster.jobs.compute(key, async move {
            let (copy, before) = (draft.clone(), last_good.clone());
            let work = move || Ok(Compiled::new(copy, before, &api));
            let outcome = workers.run(&draft.bundle.namespace, work).await;
            Event::Compiled(Box::new(outcome.unwrap_or_else(|cause| Compiled {
                draft,
                setbacks: Vec::new(),
                summary: Err(State::Stalled.because("Invalid", cause)),
                last_good,
            })))
        });
    }

    /// What was last published of a plan, which holds the last good version of its artifacts.
    fn stored_bundle(&self, plan: &str) -> Option<Arc<Bundle>> {
        let stores = self.cluster.pools.iter().map(|pool| &pool.store);
        let records = stores.flat_map(|store| store.records_of(self.namespace));
        let (_, record) = records
            .filter(|(_, record)| record.envelope.plan_name == plan)
            .max_by_key(|(_, record)| (record.bundle().is_some(), record.version))?;
        Some(Arc::new(record.last_good()?.clone()))
    }
}

pub fn waiting_for(name: &str, service: &ServiceView) -> Health {
    let health = service.verdict.health.clone().about("Service", name);
    let state = match health.state {
        State::Checking | State::Working => health.state,
        _ => State::Waiting,
    };
    state.because("ServiceNotReady", health.message)
}
