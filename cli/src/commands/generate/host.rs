//! The Service that the tools belong to, and whether it would serve them.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{anyhow, bail};
use serde_json::Value;
use toolgate_catalog::{
    Attachment, Catalog, NO_BACKEND, Namespace, Problem, Resolver, service_name, service_version,
};
use toolgate_crds::{
    ArtifactKind, ArtifactSpec, ConfigurationPlan, ConfigurationPlanSpec, ObjectMeta, Service,
    ServiceRef,
};

use super::tool_file::ToolFile;
use crate::{
    commands::starter,
    exit::Exit,
    files::{Manifests, Outline, Project},
    output, text_file,
};

const KIND: ArtifactKind = ArtifactKind::CustomTools;
const SUFFIX: &str = "-mcp-tools";

pub struct Host {
    /// They hold no other Service, so that no other description is read.
    manifests: Manifests,
    namespace: String,
    name: String,
    service: Service,
    has_namesakes: bool,
    /// The Service of the last run, if that is another one and still there.
    pub former: Option<String>,
}

impl Host {
    /// `output` is the resource of the last run, which is not read as a manifest.
    pub fn find(paths: &[PathBuf], wanted: Option<&str>, output: &Path) -> anyhow::Result<Self> {
        let mut manifests = Manifests::read_without(paths, Some(output))?;
        let (namespace, name, service) = choose(&manifests, wanted, output)?;
        let namespaces = &mut manifests.resources.namespaces;
        let former = last_service(output).filter(|label| {
            let (at, other) = label.split_once('/').unwrap_or_default();
            let exists = |all: &Namespace| all.services.contains_key(other);
            (at, other) != (&namespace, &name) && namespaces.get(at).is_some_and(exists)
        });
        namespaces.retain(|other, _| *other == namespace);
        let mut namesakes = 0;
        for all in namespaces.values_mut() {
            let is_namesake = |other: &&Service| service_name(other) == service_name(&service);
            namesakes = all.services.values().filter(is_namesake).count();
            all.services.retain(|other, _| *other == name);
        }
        Ok(Self {
            manifests,
            namespace,
            name,
            service,
            has_namesakes: namesakes > 1,
            former,
        })
    }

    /// The resource that holds the tools, and the Service's catalog with them in it.
    pub async fn attach(self, tools: &[ToolFile]) -> anyhow::Result<(Value, Catalog)> {
        let mut project = Project::load(self.manifests).await?;
        let descriptions =
            (project.namespaces().next().map(|(.., all)| all.clone())).unwrap_or_default();
        let version = service_version(&self.service, &descriptions).filter(|_| self.has_namesakes);
        let entries = tools
            .iter()
            .map(|tool| (tool.name.clone(), tool.entry.clone()));
        let spec = ArtifactSpec {
            service: ServiceRef {
                name: service_name(&self.service).to_owned(),
                version: version.map(String::from),
            },
            custom_tools: entries.collect(),
            ..ArtifactSpec::default()
        };
        let name = self.name + SUFFIX;
        let metadata = ObjectMeta {
            name: Some(name.clone()),
            namespace: self.service.metadata.namespace.clone(),
            ..ObjectMeta::default()
        };
        let resource = starter::resource(KIND.name(), &name, metadata.namespace.as_deref(), &spec);

        let mut trial = ConfigurationPlan::new(
            "trial",
            ConfigurationPlanSpec {
                service: spec.service.clone(),
                backend_endpoint: NO_BACKEND.into(),
                ..ConfigurationPlanSpec::default()
            },
        );
        trial.metadata.namespace.clone_from(&metadata.namespace);
        let namespaces = &mut project.manifests.resources.namespaces;
        let artifacts = &mut namespaces
            .entry(self.namespace.clone())
            .or_default()
            .artifacts;
        artifacts.insert(
            (KIND, name.clone()),
            Arc::new(Attachment::new(KIND, &metadata, spec)),
        );

        // A plan decides what tools are called, and which other artifacts they meet.
        let namespace = &project.manifests.resources.namespaces[&self.namespace];
        let resolver = Resolver::new(namespace);
        let is_ours = |plan: &&ConfigurationPlan| resolver.service_of(plan, &descriptions).is_ok();
        let plans = Vec::from_iter(namespace.plans.values().filter(is_ours));
        let plan = plans.iter().copied().find(|plan| {
            let selected = &plan.spec.artifacts;
            selected.is_empty() || selected.contains(&name)
        });
        if plan.is_none() && !plans.is_empty() {
            output::remark(format_args!(
                "warning: no plan serves these tools until its `artifacts` name {name}"
            ));
        }
        let settled = project.compile(&resolver, plan.unwrap_or(&trial), &descriptions)?;
        let error = |problem: Problem| {
            let in_file = (problem.name == name).then(|| in_tool_file(&problem, tools));
            in_file.flatten().unwrap_or_else(|| project.error(problem))
        };
        let mut problems = settled.setbacks.into_iter().map(|setback| setback.problem);
        if let Some(problem) = problems.find(|problem| problem.kind == KIND.name()) {
            return Err(error(problem));
        }
        Ok((resource, settled.outcome.map_err(error)?.catalog))
    }
}

fn in_tool_file(problem: &Problem, tools: &[ToolFile]) -> Option<anyhow::Error> {
    tools.iter().find_map(|tool| {
        let rest = (problem.field).strip_prefix(&format!("spec.customTools[{}]", tool.name))?;
        let field = rest.split(['.', '[']).nth(1).unwrap_or_default();
        let about = format!("{}{rest}", tool.name);
        Some(anyhow!(
            tool.fault(field, format!("{about}: {}", problem.message))
        ))
    })
}

/// The namespace and the name of the Service, with the Service.
fn choose(
    manifests: &Manifests,
    wanted: Option<&str>,
    output: &Path,
) -> anyhow::Result<(String, String, Service)> {
    let mut all = Vec::new();
    for (at, namespace) in &manifests.resources.namespaces {
        all.extend(
            namespace
                .services
                .iter()
                .map(|(name, it)| (format!("{at}/{name}"), at, name, it)),
        );
    }
    if all.is_empty() {
        bail!(
            "custom tools belong to a Service, and the manifests here hold none; run `toolgate \
             init DESCRIPTION` first, or name the manifests with -f"
        );
    }
    let labels = Vec::from_iter(all.iter().map(|(label, ..)| label.clone())).join(", ");
    let remembered = (all.len() > 1).then(|| last_service(output)).flatten();
    if let Some(wanted) = wanted.or(remembered.as_deref()) {
        all.retain(|(label, _, name, it)| [label, *name, service_name(it)].contains(&wanted));
    }
    match all[..] {
        [(_, at, name, service)] => Ok((at.clone(), name.clone(), service.clone())),
        _ => bail!(Exit::Usage.because(format!("name one of these with --service: {labels}"))),
    }
}

/// The Service that the resource of the last run belongs to, as `namespace/name`.
fn last_service(output: &Path) -> Option<String> {
    let documents = Outline::of_stream(&text_file::read(output).ok()?).ok()?;
    let metadata = documents.first()?.fields.get("metadata")?;
    let name = metadata.text_of("name")?.strip_suffix(SUFFIX)?;
    let namespace = metadata.text_of("namespace").unwrap_or("default");
    Some(format!("{namespace}/{name}"))
}
