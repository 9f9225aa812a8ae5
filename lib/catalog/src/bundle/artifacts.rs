//! The artifacts that a plan applies.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toolgate_crds::{CustomTool, OutputFilter, Prompt, Resource, ResourceTemplate, Skill};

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
}
