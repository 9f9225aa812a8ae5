//! Configuration from files: what the operator does in a cluster, for one process.

mod descriptions;
mod fault;
mod manifests;
mod object;
mod outline;
mod stamps;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use toolgate_catalog::{
    Api, Bundle, Descriptions, Endpoint, Namespace, Problem, Reason, Resolver,
    requested_organization, resource_id,
};
use toolgate_proxy::{Address, BuildError, Exposition, Gateway};

use descriptions::Readers;
pub use fault::Fault;
pub use manifests::Manifests;
pub use stamps::Stamps;

/// Each Exposition by id, with the bundle that it was built from unless it is broken.
type Built = HashMap<String, (Option<Bundle>, Arc<Exposition>)>;

pub struct Configuration {
    manifests: Manifests,
    readers: Readers,
    /// So that what has not changed is not compiled again.
    built: Built,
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
    before: Built,
    built: &'a mut Built,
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
                    error.field,
                    error.cause,
                );
                self.compiled.faults.insert(fault);
            }
            self.check(resolver.plan(plan, &descriptions));
        }
        for (exposition_name, exposition) in &namespace.expositions {
            let organization = requested_organization(exposition);
            let bundle = (resolver.gateway_group(exposition))
                .and_then(|_| resolver.bundle(exposition, organization, &descriptions));
            let id = resource_id(name, exposition_name);
            // Its older URL must not pass to another plan of its Service while it is broken.
            let last_address = self.before.get(&id).map(|(_, good)| good.address.clone());
            let built = self.check(bundle).and_then(|bundle| {
                let api = apis.get(&bundle.description)?.clone();
                self.build(bundle, api)
            });
            self.compiled.expositions.push(built.unwrap_or_else(|| {
                let broken = Exposition::unavailable(Address {
                    id: id.clone(),
                    namespace: name.to_owned(),
                    name: exposition_name.clone(),
                    organization: organization.to_owned(),
                    ..last_address.unwrap_or_default()
                });
                self.built.insert(id, (None, broken.clone()));
                broken
            }));
        }
    }

    fn build(&mut self, mut bundle: Bundle, api: Arc<Api>) -> Option<Arc<Exposition>> {
        if self.manifests.backend_from_description {
            let Some(server) = api.server.clone() else {
                let cause = "the description names no server to call; give one with --backend URL";
                self.compiled.faults.insert(Fault::anywhere(cause));
                return None;
            };
            bundle.plan.backend_endpoint = server;
        }
        let outcome = match self.before.remove(&bundle.id()) {
            Some((Some(before), exposition)) if before == bundle => Ok(exposition),
            _ => self.gateway.build(&bundle, api),
        };
        let (field, cause) = match outcome {
            Ok(exposition) => {
                for (field, cause) in exposition.warnings() {
                    let (namespace, plan) = (&bundle.namespace, &bundle.plan_name);
                    let warning = self.manifests.fault(
                        "ConfigurationPlan",
                        namespace,
                        plan,
                        field,
                        cause.clone(),
                    );
                    self.compiled.warnings.insert(warning);
                }
                self.built
                    .insert(bundle.id(), (Some(bundle), exposition.clone()));
                return Some(exposition);
            }
            Err(BuildError::Plan(error)) => (error.field, error.cause),
            Err(error) => ("spec", error.to_string()),
        };
        let (namespace, plan) = (&bundle.namespace, &bundle.plan_name);
        let fault = self
            .manifests
            .fault("ConfigurationPlan", namespace, plan, field, cause);
        self.compiled.faults.insert(fault);
        None
    }

    fn check<T>(&mut self, outcome: Result<T, Problem>) -> Option<T> {
        let problem = match outcome {
            Ok(value) => return Some(value),
            // The Service has a fault of its own, or is still being read.
            Err(problem) if problem.reason == Reason::ServiceNotReady => return None,
            Err(problem) => problem,
        };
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
        None
    }
}
