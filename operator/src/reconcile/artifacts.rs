//! The status of each artifact, from what the plans that apply it made of it.

use std::collections::{BTreeSet, HashMap};

use toolgate_catalog::{Attachment, Problem, Setback, resource_id};
use toolgate_crds::{ArtifactKind, ArtifactStatus};

use super::{
    Pass,
    plans::{PlanView, Plans, Standing, waiting_for},
    services::Services,
};
use crate::{
    object::Kind,
    status::{Details, Health, State, Verdict},
};

impl<'a> Pass<'a> {
    pub(super) fn artifacts(&mut self, services: &Services<'a>, plans: &Plans<'a>) {
        let trials = self.trials(services, plans);
        let mut judges: HashMap<_, Vec<_>> = HashMap::new();
        let mut setbacks: HashMap<_, Vec<_>> = HashMap::new();
        for plan in plans.values().chain(&trials) {
            for key in &plan.applied {
                judges.entry(*key).or_default().push(plan);
            }
        }
        let of_plans = plans.values().flat_map(PlanView::setbacks);
        let of_trials = trials.iter().flat_map(|trial| {
            let tried = |problem: &Problem| {
                trial
                    .applied
                    .iter()
                    .any(|(kind, name)| (kind.name(), *name) == (problem.kind, &problem.name))
            };
            trial
                .setbacks()
                .filter(move |setback| tried(&setback.problem))
        });
        for setback in of_plans.chain(of_trials) {
            let Problem { kind, name, .. } = &setback.problem;
            setbacks.entry((*kind, name)).or_default().push(setback);
        }
        for ((kind, name), artifact) in &self.resources.artifacts {
            if !self.extent.covers(&artifact.spec.service.name) {
                continue;
            }
            let host = self.resolver.host_of(artifact, &services.descriptions);
            let host = host.map(|service| service.metadata.name.as_deref().unwrap_or_default());
            let setbacks = setbacks.remove(&(kind.name(), name)).unwrap_or_default();
            let judges = judges.remove(&(*kind, name)).unwrap_or_default();
            let is_pending = |plan: &&PlanView| matches!(plan.standing, Standing::Pending);
            let health = match (&host, setbacks.first()) {
                (Err(problem), _) => fault(*kind, problem, &setbacks),
                _ if judges.iter().any(is_pending) => {
                    State::Checking.because("Compiling", "compiling the plans that apply it")
                }
                (_, Some(setback)) => fault(*kind, &setback.problem, &setbacks),
                (Ok(host), None) if judges.is_empty() => waiting_for(host, &services.by_name[host]),
                (Ok(_), None) => self.sound(artifact, &judges, services, plans),
            };
            let details = Details::Artifact(ArtifactStatus {
                service_id: host.ok().map(|host| resource_id(self.namespace, host)),
                artifact_id: Some(resource_id(self.namespace, &format!("{kind:?}/{name}"))),
                ..ArtifactStatus::default()
            });
            let verdict = Verdict::new(health, details);
            self.report_after_rollout(Kind::Artifact(*kind), name, [name.as_str()], verdict);
        }
    }

    /// The health of an artifact in which no plan has found a fault.
    fn sound(
        &self,
        artifact: &Attachment,
        judges: &[&PlanView],
        services: &Services,
        plans: &Plans,
    ) -> Health {
        let can_reach = |plan: &str, tool: &str| match plans.get(plan)?.standing {
            Standing::Good(summary) => Some(summary.endpoint.catalog.reach(tool).is_some()),
            _ => None,
        };
        if let Err(problem) =
            (self.resolver).check_callees(artifact, &services.descriptions, can_reach)
        {
            let mut health = Health::of(&problem, artifact.kind.name());
            health.message += "; it is applied, and those calls fail";
            let is_compiling = |plan: &PlanView| matches!(plan.standing, Standing::Pending);
            if plans.values().any(is_compiling) {
                health.state = State::Checking;
            }
            return health;
        }
        let good = judges.iter().filter_map(|plan| match plan.standing {
            Standing::Good(summary) => Some((plan.compiled?, summary)),
            _ => None,
        });
        let good: Vec<_> = good.collect();
        let names: Vec<_> = (good.iter())
            .map(|(compiled, _)| compiled.draft.bundle.plan_name.as_str())
            .filter(|plan| self.resources.plans.contains_key(*plan))
            .collect();
        let mut message = match (good.is_empty(), names.is_empty()) {
            (true, _) => {
                let message = "no ConfigurationPlan that applies it is ready; see their status";
                return State::Waiting.because("PlanNotReady", message);
            }
            (false, true) => "it is valid, but no ConfigurationPlan applies it".to_owned(),
            (false, false) => format!("applied by ConfigurationPlan {}", names.join(", ")),
        };
        let source = format!("of {:?} {:?}", artifact.kind, artifact.name);
        let notes = (good.iter()).flat_map(|(_, summary)| &summary.endpoint.filters.unmatched);
        for note in BTreeSet::from_iter(notes.filter(|note| note.contains(&source))) {
            message += &format!("; {note}");
        }
        State::Ready.because("Compiled", message)
    }
}

fn fault(kind: ArtifactKind, problem: &Problem, setbacks: &[&Setback]) -> Health {
    let mut health = Health::of(problem, kind.name()).missing_is_failing();
    if let Some(setback) = setbacks
        .iter()
        .max_by_key(|it| (it.is_kept, it.closes_tools))
    {
        health.message = format!("{}; {}", health.message, setback.consequence());
    }
    health
}
