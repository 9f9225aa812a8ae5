//! Manifests as Git holds them: compiled into tools, without the credentials that serving needs.

use std::{collections::HashMap, path::Path, sync::Arc};

use anyhow::bail;
use toolgate_catalog::{
    Api, Bundle, Descriptions, Endpoint, Namespace, Problem, Reach, Resolver, Settled,
};
use toolgate_crds::{API_VERSION, ArtifactSpec, ConfigurationPlan};

use super::{Configuration, Manifests};
use crate::text_file;

pub struct Project {
    pub manifests: Manifests,
    /// By namespace.
    descriptions: HashMap<String, Descriptions>,
    /// By digest.
    apis: HashMap<String, Arc<Api>>,
}

impl Project {
    /// Reads the description of every Service.
    pub async fn load(mut manifests: Manifests) -> anyhow::Result<Self> {
        for namespace in manifests.resources.namespaces.values_mut() {
            for artifact in namespace.artifacts.values_mut() {
                forget_secrets(&mut Arc::make_mut(artifact).spec);
            }
        }
        let configuration = Configuration::start(manifests).await;
        let manifests = &configuration.manifests;
        let (mut descriptions, mut apis) = (HashMap::<_, Descriptions>::new(), HashMap::new());
        for (at, namespace) in &manifests.resources.namespaces {
            let described = descriptions.entry(at.clone()).or_default();
            let resolver = Resolver::new(namespace);
            for (name, service) in &namespace.services {
                let source = resolver
                    .source(service)
                    .map_err(|p| located(manifests, p))?;
                let reading = configuration.reading(at, name);
                let Some((description, api)) = reading.good else {
                    let cause = reading.failure.unwrap_or_default();
                    bail!(manifests.fault("Service", at, name, source.field(), cause));
                };
                apis.insert(description.digest.clone(), api);
                described.insert(name.clone(), description);
            }
        }
        Ok(Self {
            manifests: configuration.manifests,
            descriptions,
            apis,
        })
    }

    pub fn namespaces(&self) -> impl Iterator<Item = (&Namespace, &String, &Descriptions)> {
        let all = self.manifests.resources.namespaces.iter();
        all.map(|(name, namespace)| (namespace, name, &self.descriptions[name]))
    }

    /// The bundle's plan lacks the fields that refer to credentials.
    pub fn compile(
        &self,
        resolver: &Resolver,
        plan: &ConfigurationPlan,
        descriptions: &Descriptions,
    ) -> anyhow::Result<Settled<Endpoint>> {
        let plan = without_credentials(plan);
        let draft = resolver.plan(&plan, descriptions);
        let draft = draft.map_err(|problem| self.error(problem))?.after(None);
        let api = &self.apis[&draft.bundle.description];
        let compile = |bundle: &Bundle| Endpoint::compile(bundle, api.clone(), Reach::Local);
        Ok(draft.settle(None, compile))
    }

    pub fn error(&self, problem: Problem) -> anyhow::Error {
        located(&self.manifests, problem)
    }
}

/// The plan without the fields that refer to Secrets. None of them changes its tools.
pub fn without_credentials(plan: &ConfigurationPlan) -> ConfigurationPlan {
    let mut plan = plan.clone();
    let spec = &mut plan.spec;
    spec.api_key = false;
    spec.api_key_secret_ref = None;
    spec.backend_secret_ref = None;
    if let Some(oauth) = &mut spec.oauth2_configuration {
        oauth.secret_ref = None;
    }
    if let Some(workload) = &mut spec.workload {
        workload.secret_ref = None;
    }
    plan
}

/// Tells manifests from a description, where a command takes either.
pub fn holds_manifests(path: &Path) -> bool {
    // A descriptor set is not text.
    path.is_dir() || path.is_file() && text_file::read(path).is_ok_and(|text| is_manifest(&text))
}

/// A description of a Kubernetes API names our group too, but not as its own `apiVersion`.
pub fn is_manifest(text: &str) -> bool {
    text.match_indices(API_VERSION).any(|(at, _)| {
        let before = text[..at].trim_end_matches([' ', '"', '\'', ':']);
        before.ends_with("apiVersion")
    })
}

fn located(manifests: &Manifests, problem: Problem) -> anyhow::Error {
    let (kind, field) = (problem.kind, &problem.field);
    let fault = manifests.fault(
        kind,
        &problem.namespace,
        &problem.name,
        field,
        problem.message,
    );
    anyhow::Error::msg(fault)
}

fn forget_secrets(spec: &mut ArtifactSpec) {
    for resource in spec.resources.values_mut() {
        resource.remote_secret = None;
    }
    for template in spec.resource_templates.values_mut() {
        template.remote_secret = None;
    }
    for skill in spec.skills.values_mut() {
        skill.remote_secret = None;
    }
}
