//! Whether each plan resolves and compiles.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use kube::ResourceExt;
use toolgate_catalog::{
    Api, Bundle, CODE_MODE_TOOLS, Credential, Endpoint, Reach, Reason, generated_key, resource_id,
};
use toolgate_crds::{ConfigurationPlan, ConfigurationPlanStatus};
use toolgate_outbound::Client;
use toolgate_sources::client_options;

use super::{
    Pass,
    services::{ServiceView, Services},
};
use crate::{
    event::Event,
    jobs::{Key, Work},
    status::{Details, Health, State, Verdict},
};

/// Half of what a Secret holds. A bundle that could not be stored would leave the old one serving.
const MAX_BUNDLE_BYTES: usize = 512 << 10;

/// What the compiler made of a plan. Nothing in that depends on the Exposition.
pub struct Compiled {
    pub bundle: Bundle,
    summary: Result<Summary, String>,
}

#[derive(Clone, Copy)]
pub struct Summary {
    pub operations: usize,
    pub tools: usize,
    pub tool_list_bytes: usize,
}

pub struct PlanView<'a> {
    /// The `metadata.name` of its Service.
    pub service: Option<&'a str>,
    pub standing: Standing,
    pub verdict: Verdict,
}

#[derive(Clone, Copy)]
pub enum Standing {
    /// Not known yet, and only for a moment.
    Pending,
    /// Its Service does not exist.
    Orphaned,
    Broken,
    Good(Summary),
}

pub type Plans<'a> = BTreeMap<&'a str, PlanView<'a>>;

impl<'a> Pass<'a> {
    pub(super) fn plans(
        &mut self,
        services: &Services,
        compiled: &HashMap<String, Compiled>,
    ) -> Plans<'a> {
        let mut plans = Plans::new();
        for (name, plan) in &self.resources.plans {
            if !self.extent.covers(&plan.spec.service.name) {
                continue;
            }
            let service = self.resolver.service_of(plan, &services.descriptions).ok();
            let service = service.and_then(|service| service.metadata.name.as_deref());
            let (standing, health) = self.judge(plan, services, service, compiled.get(name));
            let details = Details::Plan(ConfigurationPlanStatus {
                configuration_plan_id: Some(resource_id(self.namespace, name)),
                mode: Some(plan.spec.tool_exposure_mode),
                ..ConfigurationPlanStatus::default()
            });
            plans.insert(
                name,
                PlanView {
                    service,
                    standing,
                    verdict: Verdict::new(health, details),
                },
            );
        }
        plans
    }

    /// Parsing a plan's rules can take seconds, so all such checks are left to a worker.
    fn judge(
        &mut self,
        plan: &'a ConfigurationPlan,
        services: &Services,
        service: Option<&str>,
        compiled: Option<&Compiled>,
    ) -> (Standing, Health) {
        if let Some((filter, _)) = self
            .filters
            .iter()
            .find(|(_, name)| **name == plan.spec.service.name)
        {
            let message = format!(
                "ToolsOutputFilters {filter} is for this Service, and this release cannot apply it; \
                 delete it if callers may see unfiltered answers"
            );
            return (
                Standing::Broken,
                State::Stalled.because("Unsupported", message),
            );
        }
        let service = service.map(|name| (name, &services.by_name[name]));
        let bundle = match (self.resolver.plan(plan, &services.descriptions), service) {
            (Ok(resolved), _) => resolved.bundle("", self.namespace),
            (Err(problem), Some((name, view))) if problem.reason == Reason::ServiceNotReady => {
                let standing = if view.is_restoring {
                    Standing::Pending
                } else {
                    Standing::Broken
                };
                return (standing, waiting_for(name, view));
            }
            (Err(problem), _) => {
                let mut health = Health::of(&problem, "ConfigurationPlan");
                let key =
                    generated_key(plan).map(|at| Key::new(Work::ApiKey, self.namespace, &at.name));
                if let Some(cause) = key.and_then(|key| self.cluster.jobs.failure(&key)) {
                    let message =
                        format!("spec.apiKey: the key's Secret cannot be created: {cause}");
                    health = State::Failing.because("WriteFailed", message);
                }
                let is_orphan = problem.field == "spec.service.name";
                return (
                    if is_orphan {
                        Standing::Orphaned
                    } else {
                        Standing::Broken
                    },
                    health,
                );
            }
        };
        let Some((
            name,
            view @ ServiceView {
                good: Some(good), ..
            },
        )) = service
        else {
            unreachable!("a plan that resolves has a Service with a description");
        };
        match compiled
            .filter(|compiled| compiled.bundle == bundle)
            .map(|compiled| &compiled.summary)
        {
            Some(Ok(summary)) if view.verdict.health.state == State::Working => {
                (Standing::Good(*summary), waiting_for(name, view))
            }
            Some(Ok(summary)) => {
                let message = format!(
                    "it selects {} of the Service's operations",
                    summary.operations
                );
                (
                    Standing::Good(*summary),
                    State::Ready.because("Compiled", message),
                )
            }
            Some(Err(cause)) => (Standing::Broken, State::Stalled.because("Invalid", cause)),
            None => {
                let key = Key::new(Work::Compile, self.namespace, &plan.name_any());
                let (workers, api) = (self.cluster.workers.clone(), good.api.clone());
                self.cluster.jobs.compute(key, async move {
                    let copy = bundle.clone();
                    let summary = workers
                        .run(&bundle.namespace, move || compile(&copy, api))
                        .await;
                    Event::Compiled(Box::new(Compiled { bundle, summary }))
                });
                (
                    Standing::Pending,
                    State::Checking.because("Compiling", "compiling the plan"),
                )
            }
        }
    }
}

fn waiting_for(name: &str, service: &ServiceView) -> Health {
    let health = service.verdict.health.clone().about("Service", name);
    let state = match health.state {
        State::Checking | State::Working => health.state,
        _ => State::Waiting,
    };
    state.because("ServiceNotReady", health.message)
}

fn compile(bundle: &Bundle, api: Arc<Api>) -> Result<Summary, String> {
    if !serde_json::to_vec(bundle).is_ok_and(|json| json.len() <= MAX_BUNDLE_BYTES) {
        let limit = MAX_BUNDLE_BYTES >> 10;
        return Err(format!(
            "spec: with its credential, the plan is over {limit} KiB; select operations by pattern or tag"
        ));
    }
    // Found here, a bad certificate takes no place among the failures that a proxy can report.
    let is_fixed = |c: &&Credential| c.variables().is_ok_and(|names| names.is_empty());
    if let Some(credential) = bundle.credential.as_ref().filter(is_fixed) {
        Client::new(client_options(credential, false))
            .map_err(|error| format!("spec.backendSecretRef: {error}"))?;
    }
    let endpoint =
        Endpoint::compile(bundle, api, Reach::Public).map_err(|error| error.to_string())?;
    let sizes: Vec<usize> = (endpoint.listed())
        .map(|tool| endpoint.definition(tool).to_string().len())
        .collect();
    let brackets_and_commas = 2 + sizes.len().saturating_sub(1);
    let built_in = if endpoint.has_code_mode() {
        CODE_MODE_TOOLS.len()
    } else {
        0
    };
    Ok(Summary {
        operations: endpoint.catalog.tools().len(),
        tools: sizes.len() + built_in,
        tool_list_bytes: sizes.iter().sum::<usize>() + brackets_and_commas,
    })
}
