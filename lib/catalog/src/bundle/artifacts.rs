//! The artifacts that a plan applies.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use toolgate_crds::{
    ArtifactKind, ArtifactSpec, CustomTool, OutputFilter, Prompt, Resource, ResourceTemplate, Skill,
};

use super::Credential;

/// Each list is in the order in which its resources were created.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Artifacts {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub custom_tools: Vec<Artifact<CustomTool>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub filters: Vec<Artifact<OutputFilter>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prompts: Vec<Artifact<Prompt>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<Artifact<Resource>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_templates: Vec<Artifact<ResourceTemplate>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<Artifact<Skill>>,
    /// What each `remoteSecret` stands for.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, Credential>,
    /// The other Services that custom tools call and whose plans hold a backend credential.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lending_services: Vec<String>,
    /// For each broken CustomTools, the operations and generated tools that it would hide. They
    /// are not offered.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub withheld: BTreeMap<String, BTreeSet<String>>,
    /// The tools whose filters have no good version. Their calls fail.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub closed: BTreeSet<String>,
}

/// The entries of one resource.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Artifact<T> {
    /// Its `metadata.name`.
    pub name: String,
    pub entries: BTreeMap<String, T>,
}

/// A fault in an artifact. It never holds a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind} {name}: {field}: {cause}")]
pub struct ArtifactError {
    pub kind: &'static str,
    pub name: String,
    /// A path such as `spec.customTools[reports.revenue].handler`.
    pub field: String,
    pub cause: String,
}

impl Artifacts {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether callers steer a request that carries a `remoteSecret`.
    pub fn lends_secret(&self) -> bool {
        let templates = self
            .resource_templates
            .iter()
            .flat_map(|a| a.entries.values());
        (templates.filter_map(|template| self.secrets.get(template.remote_secret.as_ref()?)))
            .any(Credential::authenticates)
    }

    /// The kind and name of the largest artifact that is not as it was `before`.
    pub fn largest_change(&self, before: Option<&Self>) -> Option<(&'static str, String)> {
        let none = Self::default();
        let before = before.unwrap_or(&none);
        let changes = [
            largest(
                ArtifactKind::CustomTools,
                &self.custom_tools,
                &before.custom_tools,
            ),
            largest(
                ArtifactKind::ToolsOutputFilters,
                &self.filters,
                &before.filters,
            ),
            largest(ArtifactKind::Prompts, &self.prompts, &before.prompts),
            largest(ArtifactKind::Resources, &self.resources, &before.resources),
            largest(
                ArtifactKind::Resources,
                &self.resource_templates,
                &before.resource_templates,
            ),
            largest(ArtifactKind::Skills, &self.skills, &before.skills),
        ];
        let (_, kind, name) = changes.into_iter().flatten().max()?;
        Some((kind.name(), name.to_owned()))
    }

    pub(crate) fn add(&mut self, kind: ArtifactKind, name: &str, spec: &ArtifactSpec) {
        match kind {
            ArtifactKind::CustomTools => push(&mut self.custom_tools, name, &spec.custom_tools),
            ArtifactKind::ToolsOutputFilters => push(&mut self.filters, name, &spec.filters),
            ArtifactKind::Prompts => push(&mut self.prompts, name, &spec.prompts),
            ArtifactKind::Resources => {
                push(&mut self.resources, name, &spec.resources);
                push(&mut self.resource_templates, name, &spec.resource_templates);
            }
            ArtifactKind::Skills => push(&mut self.skills, name, &spec.skills),
        }
    }

    /// The entries that `add` was given.
    pub(crate) fn spec_of(&self, kind: ArtifactKind, name: &str) -> Option<ArtifactSpec> {
        let mut spec = ArtifactSpec::default();
        match kind {
            ArtifactKind::CustomTools => spec.custom_tools = find(&self.custom_tools, name)?,
            ArtifactKind::ToolsOutputFilters => spec.filters = find(&self.filters, name)?,
            ArtifactKind::Prompts => spec.prompts = find(&self.prompts, name)?,
            ArtifactKind::Resources => {
                spec.resources = find(&self.resources, name)?;
                spec.resource_templates = find(&self.resource_templates, name)?;
            }
            ArtifactKind::Skills => spec.skills = find(&self.skills, name)?,
        }
        Some(spec)
    }
}

fn push<T: Clone>(list: &mut Vec<Artifact<T>>, name: &str, entries: &BTreeMap<String, T>) {
    list.push(Artifact {
        name: name.to_owned(),
        entries: entries.clone(),
    });
}

fn find<T: Clone>(list: &[Artifact<T>], name: &str) -> Option<BTreeMap<String, T>> {
    let artifact = list.iter().find(|artifact| artifact.name == name)?;
    Some(artifact.entries.clone())
}

fn largest<'a, T: PartialEq + Serialize>(
    kind: ArtifactKind,
    list: &'a [Artifact<T>],
    before: &[Artifact<T>],
) -> Option<(usize, ArtifactKind, &'a str)> {
    let changed = list.iter().filter(|artifact| !before.contains(artifact));
    let size = |artifact| serde_json::to_vec(artifact).map_or(0, |json| json.len());
    changed
        .map(|artifact| (size(artifact), kind, &*artifact.name))
        .max()
}
