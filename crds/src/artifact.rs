//! The five kinds that attach to a Service. They share one spec, of which each kind has a part.

use std::collections::BTreeMap;

use kube::{CustomResource, core::ApiResource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    CustomTool, OutputFilter, Phase, Progress, Prompt, Resource, ResourceTemplate, ServiceRef,
    Skill, fields::is_default,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ArtifactKind {
    CustomTools,
    ToolsOutputFilters,
    Prompts,
    Resources,
    Skills,
}

impl ArtifactKind {
    pub const ALL: [Self; 5] = [
        Self::CustomTools,
        Self::ToolsOutputFilters,
        Self::Prompts,
        Self::Resources,
        Self::Skills,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::CustomTools => "CustomTools",
            Self::ToolsOutputFilters => "ToolsOutputFilters",
            Self::Prompts => "Prompts",
            Self::Resources => "Resources",
            Self::Skills => "Skills",
        }
    }

    /// Whether the spec of this kind has such a field.
    pub fn has_field(self, field: &str) -> bool {
        ["service", "keepOnDelete"].contains(&field) || self.payloads().contains(&field)
    }

    /// The fields that hold its entries.
    pub fn payloads(self) -> &'static [&'static str] {
        match self {
            Self::CustomTools => &["customTools"],
            Self::ToolsOutputFilters => &["filters"],
            Self::Prompts => &["prompts"],
            Self::Resources => &["resources", "resourceTemplates"],
            Self::Skills => &["skills"],
        }
    }

    pub fn resource(self) -> ApiResource {
        ApiResource {
            kind: self.name().to_owned(),
            plural: self.name().to_lowercase(),
            ..ApiResource::erase::<AnyArtifact>(&())
        }
    }
}

/// What the resource adds to the endpoints of a Service.
// Serde cannot tell which kind it reads, so readers refuse unknown fields by `has_field`.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "reshapr.io",
    version = "v1alpha1",
    kind = "AnyArtifact",
    namespaced
)]
#[kube(status = "ArtifactStatus")]
#[kube(printcolumn(name = "Service", type_ = "string", json_path = ".spec.service.name"))]
#[serde(rename_all = "camelCase")]
pub struct ArtifactSpec {
    /// The Service, in this namespace.
    pub service: ServiceRef,
    /// Tools by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub custom_tools: BTreeMap<String, CustomTool>,
    /// Filters by the name of their tool.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub filters: BTreeMap<String, OutputFilter>,
    /// Prompts by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub prompts: BTreeMap<String, Prompt>,
    /// Resources by URI.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, Resource>,
    /// Families of resources, by a URI that holds `{variables}`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resource_templates: BTreeMap<String, ResourceTemplate>,
    /// Skills by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub skills: BTreeMap<String, Skill>,
    /// Has no effect: a deleted resource is no longer served.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_on_delete: bool,
}

impl ArtifactSpec {
    /// Each `remoteSecret`, after the path of its field.
    pub fn remote_secrets(&self) -> impl Iterator<Item = (String, &String)> {
        let resources =
            (self.resources.iter()).map(|(key, entry)| ("resources", key, &entry.remote_secret));
        let templates = (self.resource_templates.iter())
            .map(|(key, entry)| ("resourceTemplates", key, &entry.remote_secret));
        let skills = (self.skills.iter()).map(|(key, entry)| ("skills", key, &entry.remote_secret));
        (resources.chain(templates).chain(skills)).filter_map(|(payload, key, secret)| {
            let secret = secret.as_ref()?;
            Some((format!("spec.{payload}[{key}].remoteSecret"), secret))
        })
    }
}

/// What the operator made of the resource.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ArtifactStatus {
    #[serde(flatten)]
    pub progress: Progress,
    /// The same as `status`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<Phase>,
    /// The `serviceId` of the Service that it is attached to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_id: Option<String>,
    /// A hash of the kind, namespace and name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact_id: Option<String>,
}
