//! One compilation of everything that the files hold.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use toolgate_catalog::{
    Api, Attachment, Bundle, Descriptions, Draft, Endpoint, EndpointError, Namespace, Problem,
    Reach, Reason, Resolver, Setback, requested_organization, resource_id,
};
use toolgate_proxy::{Address, BuildError, Exposition, Gateway};

use super::{Compiled, Fault, Manifests, Readers};

/// One Exposition, as the last compilation left it.
pub struct Built {
    exposition: Arc<Exposition>,
    /// What it was built from, unless it is broken.
    source: Option<(Draft, Vec<Setback>)>,
    /// Holds the last good version of each artifact.
    last_good: Option<Bundle>,
}

pub struct Pass<'a> {
    pub manifests: &'a Manifests,
    pub gateway: &'a Gateway,
    pub before: HashMap<String, Built>,
    pub built: &'a mut HashMap<String, Built>,
    pub compiled: Compiled,
    /// The fault of the problem that was reported last.
    pub latest: Option<Fault>,
}

/// What the steps of a pass know of one namespace.
struct Scope<'a> {
    name: &'a str,
    namespace: &'a Namespace,
    resolver: Resolver<'a>,
    descriptions: Descriptions,
    /// By digest.
    apis: HashMap<String, Arc<Api>>,
    /// The fault of each Service that has one.
    unread: HashMap<&'a str, Fault>,
    applied: HashSet<(&'static str, String)>,
    /// By the name of the plan.
    served: HashMap<&'a str, Arc<Exposition>>,
}

impl Pass<'_> {
    pub fn namespace(&mut self, name: &str, namespace: &Namespace, readers: &Readers) {
        let mut scope = Scope {
            name,
            namespace,
            resolver: Resolver::new(namespace),
            descriptions: Descriptions::new(),
            apis: HashMap::new(),
            unread: HashMap::new(),
            applied: HashSet::new(),
            served: HashMap::new(),
        };
        self.services(&mut scope, readers);
        self.plans(&scope);
        self.expositions(&mut scope);
        self.artifacts(&scope);
    }

    fn services(&mut self, scope: &mut Scope, readers: &Readers) {
        let (name, namespace) = (scope.name, scope.namespace);
        for (service_name, service) in &namespace.services {
            let at = |field, cause| {
                self.manifests
                    .fault("Service", name, service_name, field, cause)
            };
            let reading = readers.reading(name, service_name);
            let source = scope.resolver.source(service);
            let field = source.as_ref().map_or("spec", |source| source.field());
            self.latest = reading.failure.map(|cause| at(field, cause));
            self.compiled.faults.extend(self.latest.clone());
            if let Some((described, api)) = reading.good {
                let skips = (api.skipped.iter()).map(|skip| {
                    at(
                        field,
                        format!("{} is skipped: {}", skip.operation, skip.reason),
                    )
                });
                self.compiled.warnings.extend(skips);
                scope.apis.insert(described.digest.clone(), api);
                scope.descriptions.insert(service_name.clone(), described);
            }
            self.check(source);
            scope.unread.extend(
                self.latest
                    .take()
                    .map(|fault| (service_name.as_str(), fault)),
            );
        }
    }

    /// Those that no Exposition uses are checked too, and so are their credentials.
    fn plans(&mut self, scope: &Scope) {
        let Scope {
            name,
            namespace,
            resolver,
            descriptions,
            ..
        } = scope;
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
            self.check(resolver.plan(plan, descriptions));
        }
    }

    fn expositions(&mut self, scope: &mut Scope) {
        let (name, namespace) = (scope.name, scope.namespace);
        let Scope {
            resolver,
            descriptions,
            apis,
            unread,
            applied,
            served,
            ..
        } = scope;
        for (exposition_name, exposition) in &namespace.expositions {
            let organization = requested_organization(exposition);
            let draft = resolver.gateway_group(exposition).and_then(|_| {
                let mut draft = resolver.plan(resolver.plan_of(exposition)?, descriptions)?;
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
            self.latest = None;
            let is_served = self.check(draft).is_some_and(|draft| {
                applied.extend(draft.applied().map(|it| (it.kind.name(), it.name.clone())));
                let api = &apis[&draft.bundle.description];
                self.build(draft, api, &mut built)
            });
            if is_served {
                served.insert(
                    &*exposition.spec.configuration_plan,
                    built.exposition.clone(),
                );
            } else {
                let cause = self.latest.take().or_else(|| {
                    let plan = resolver.plan_of(exposition).ok()?;
                    let service = resolver.service_of(plan, descriptions).ok()?;
                    unread.get(service.metadata.name.as_deref()?).cloned()
                });
                (self.compiled.causes).extend(cause.map(|cause| (id.clone(), cause.to_string())));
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
    }

    /// Finds the faults that building the Expositions has not shown.
    fn artifacts(&mut self, scope: &Scope) {
        let Scope {
            namespace,
            resolver,
            descriptions,
            apis,
            applied,
            served,
            ..
        } = scope;
        let is_applied = |it: &Attachment| applied.contains(&(it.kind.name(), it.name.clone()));
        for service in namespace.services.values() {
            if let Some(draft) = resolver.trial(service, descriptions, is_applied) {
                let api = &apis[&draft.bundle.description];
                let compile =
                    |bundle: &Bundle| Endpoint::compile(bundle, api.clone(), Reach::Local);
                for Setback { problem, .. } in draft.settle(None, compile).setbacks {
                    if !applied.contains(&(problem.kind, problem.name.clone())) {
                        self.report(problem);
                    }
                }
            }
        }
        for artifact in namespace.artifacts.values() {
            self.check(resolver.host_of(artifact, descriptions));
            let can_reach = |plan: &str, tool: &str| Some(served.get(plan)?.can_reach(tool));
            self.check(resolver.check_callees(artifact, descriptions, can_reach));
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
                let last_good = built.last_good.as_ref();
                let settled = draft.concerning(api).settle(last_good, |bundle| {
                    (self.gateway.build(bundle, api.clone())).map_err(|error| match error {
                        BuildError::Plan(error) => error,
                        error => EndpointError {
                            artifact: None,
                            field: "spec".into(),
                            cause: error.to_string(),
                        },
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
        let fault = (self.manifests).fault(kind, &namespace, &name, &field, message);
        self.latest = Some(fault.clone());
        self.compiled.faults.insert(fault);
    }
}
