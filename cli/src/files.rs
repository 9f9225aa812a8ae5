//! Configuration from files: what the operator does in a cluster, for one process.

mod artifact;
mod descriptions;
mod fault;
mod manifests;
mod object;
mod outline;
mod stamps;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use toolgate_catalog::{
    Api, Attachment, Blame, Bundle, Descriptions, Draft, Endpoint, Namespace, Problem, Reach,
    Reason, Resolver, Setback, requested_organization, resource_id,
};
use toolgate_proxy::{Address, BuildError, Exposition, Gateway};

use descriptions::Readers;
pub use descriptions::Reading;
pub use fault::Fault;
pub use manifests::Manifests;
pub use object::{Resource, parse};
pub use outline::Outline;
pub use stamps::Stamps;

/// One Exposition, as the last compilation left it.
struct Built {
    exposition: Arc<Exposition>,
    /// What it was built from, unless it is broken.
    source: Option<(Draft, Vec<Setback>)>,
    /// Holds the last good version of each artifact.
    last_good: Option<Bundle>,
}

pub struct Configuration {
    pub manifests: Manifests,
    readers: Readers,
    /// So that what has not changed is not compiled again.
    built: HashMap<String, Built>,
}

#[derive(Default)]
pub struct Compiled {
    /// Those with a fault are among them, and answer 503.
    pub expositions: Vec<Arc<Exposition>>,
    pub faults: BTreeSet<Fault>,
    pub warnings: BTreeSet<Fault>,
}

impl Compiled {
    pub fn served(&self) -> impl Iterator<Item = &Arc<Exposition>> {
        self.expositions
            .iter()
            .filter(|exposition| exposition.is_served())
    }
}

impl Configuration {
    /// Returns once every description has been read, or has failed to be.
    pub async fn start(manifests: Manifests) -> Self {
        let mut readers = Readers::default();
        readers.follow(&manifests);
        readers.settled().await;
        Self {
            manifests,
            readers,
            built: HashMap::new(),
        }
    }

    /// Waits until a manifest or a description changes. A slow host holds back no other change.
    pub async fn changed(&mut self) {
        tokio::select! {
            () = self.manifests.changed() => self.readers.follow(&self.manifests),
            () = self.readers.changed() => {}
        }
    }

    pub fn reading(&self, namespace: &str, service: &str) -> Reading {
        self.readers.reading(namespace, service)
    }

    pub fn compile(&mut self, gateway: &Gateway) -> Compiled {
        let mut pass = Pass {
            manifests: &self.manifests,
            gateway,
            before: std::mem::take(&mut self.built),
            built: &mut self.built,
            compiled: Compiled::default(),
        };
        pass.compiled
            .faults
            .extend(self.manifests.faults.iter().cloned());
        for (name, namespace) in &self.manifests.resources.namespaces {
            pass.namespace(name, namespace, &self.readers);
        }
        pass.compiled
    }
}

/// One compilation of everything.
struct Pass<'a> {
    manifests: &'a Manifests,
    gateway: &'a Gateway,
    before: HashMap<String, Built>,
    built: &'a mut HashMap<String, Built>,
    compiled: Compiled,
}

impl Pass<'_> {
    fn namespace(&mut self, name: &str, namespace: &Namespace, readers: &Readers) {
        let resolver = Resolver::new(namespace);
        let mut descriptions = Descriptions::new();
        let mut apis = HashMap::new();
        for (service_name, service) in &namespace.services {
            let at = |field, cause| {
                self.manifests
                    .fault("Service", name, service_name, field, cause)
            };
            let reading = readers.reading(name, service_name);
            let field = resolver
                .source(service)
                .map_or("spec", |source| source.field());
            self.compiled
                .faults
                .extend(reading.failure.map(|cause| at(field, cause)));
            if let Some((described, api)) = reading.good {
                let skips = (api.skipped.iter()).map(|skip| {
                    at(
                        field,
                        format!("{} is skipped: {}", skip.operation, skip.reason),
                    )
                });
                self.compiled.warnings.extend(skips);
                apis.insert(described.digest.clone(), api);
                descriptions.insert(service_name.clone(), described);
            }
            self.check(resolver.source(service));
        }
        for source in namespace.secret_sources.values() {
            for index in 0..source.spec.secrets.len() {
                self.check(resolver.entry(source, index));
            }
        }
        for (plan_name, plan) in &namespace.plans {
            if let Err(error) = Endpoint::check(&plan.spec)
                && !self.manifests.backend_from_description
            {
                let fault = self.manifests.fault(
                    "ConfigurationPlan",
                    name,
                    plan_name,
                    &error.field,
                    error.cause,
                );
                self.compiled.faults.insert(fault);
            }
            self.check(resolver.plan(plan, &descriptions));
        }
        let mut applied = HashSet::new();
        let mut served = HashMap::new();
        for (exposition_name, exposition) in &namespace.expositions {
            let organization = requested_organization(exposition);
            let draft = resolver.gateway_group(exposition).and_then(|_| {
                let mut draft = resolver.plan(resolver.plan_of(exposition)?, &descriptions)?;
                draft.bundle = Resolver::expose(exposition, organization, &draft.bundle)?;
                Ok(draft)
            });
            let id = resource_id(name, exposition_name);
            let before = self.before.remove(&id);
            // Its older URL must not pass to another plan of its Service while it is broken.
            let last_address = before
                .as_ref()
                .map(|built| built.exposition.address.clone());
            let mut built = before.unwrap_or_else(|| Built {
                exposition: Exposition::unavailable(Address::default()),
                source: None,
                last_good: None,
            });
            let is_served = self.check(draft).is_some_and(|draft| {
                applied.extend(draft.applied().map(|it| (it.kind, it.name.clone())));
                let api = &apis[&draft.bundle.description];
                self.build(draft, api, &mut built)
            });
            if is_served {
                served.insert(
                    &*exposition.spec.configuration_plan,
                    built.exposition.clone(),
                );
            } else {
                built.source = None;
                built.exposition = Exposition::unavailable(Address {
                    id: id.clone(),
                    namespace: name.to_owned(),
                    name: exposition_name.clone(),
                    organization: organization.to_owned(),
                    ..last_address.unwrap_or_default()
                });
            }
            self.compiled.expositions.push(built.exposition.clone());
            self.built.insert(id, built);
        }

        let is_applied = |it: &Attachment| applied.contains(&(it.kind, it.name.clone()));
        for service in namespace.services.values() {
            if let Some(draft) = resolver.trial(service, &descriptions, is_applied) {
                let api = &apis[&draft.bundle.description];
                let compile =
                    |bundle: &Bundle| Ok(Endpoint::compile(bundle, api.clone(), Reach::Local)?);
                for Setback { problem, .. } in draft.settle(None, compile).setbacks {
                    self.report(problem);
                }
            }
        }
        for artifact in namespace.artifacts.values() {
            self.check(resolver.host_of(artifact, &descriptions));
            let can_reach = |plan: &str, _tool: &str| served.get(plan).map(|_| true);
            self.check(resolver.check_callees(artifact, &descriptions, can_reach));
        }
    }

    /// Brings `built` up to date, and says whether it can be served.
    fn build(&mut self, draft: Draft, api: &Arc<Api>, built: &mut Built) -> bool {
        let mut draft = draft.after(built.last_good.as_ref());
        if self.manifests.backend_from_description {
            let Some(server) = api.server.clone() else {
                let cause = "the description names no server to call; give one with --backend URL";
                self.compiled.faults.insert(Fault::anywhere(cause));
                return false;
            };
            draft.bundle.plan.backend_endpoint = server;
        }
        let (setbacks, outcome) = match built.source.take() {
            Some((before, setbacks)) if before == draft => (setbacks, Ok(())),
            _ => {
                let settled = draft.settle(built.last_good.as_ref(), |bundle| {
                    (self.gateway.build(bundle, api.clone())).map_err(|error| match error {
                        BuildError::Plan(error) => error.into(),
                        error => Blame::plan("spec", error),
                    })
                });
                let outcome = settled.outcome.map(|exposition| {
                    (built.exposition, built.last_good) = (exposition, Some(settled.bundle));
                });
                (settled.setbacks, outcome)
            }
        };
        for setback in &setbacks {
            let mut problem = setback.problem.clone();
            if setback.is_kept {
                problem.message += &format!("; {}", setback.consequence());
            }
            self.report(problem);
        }
        if self.check(outcome).is_none() {
            return false;
        }
        let Bundle {
            namespace,
            plan_name,
            ..
        } = &draft.bundle;
        for (field, cause) in built.exposition.warnings() {
            let warning = (self.manifests).fault(
                "ConfigurationPlan",
                namespace,
                plan_name,
                field,
                cause.clone(),
            );
            self.compiled.warnings.insert(warning);
        }
        built.source = Some((draft, setbacks));
        true
    }

    fn check<T>(&mut self, outcome: Result<T, Problem>) -> Option<T> {
        outcome.map_err(|problem| self.report(problem)).ok()
    }

    fn report(&mut self, problem: Problem) {
        // The Service has a fault of its own, or is still being read.
        if problem.reason == Reason::ServiceNotReady {
            return;
        }
        let Problem {
            kind,
            namespace,
            name,
            field,
            message,
            ..
        } = problem;
        self.compiled.faults.insert(
            self.manifests
                .fault(kind, &namespace, &name, &field, message),
        );
    }
}
