//! The resource types and their CRDs.
//!
//! ```text
//! Exposition ─► ConfigurationPlan ─► Service ─► URL, ConfigMap or inline text
//!     │                 │               │
//!     ▼                 └───────────────┴─► SecretSource entry ─► Secret
//! GatewayGroup ─► pools of proxies
//!
//! CustomTools, ToolsOutputFilters, Prompts, Resources, Skills ─► Service
//! ```
//!
//! The doc comments of the types are what `kubectl explain` shows. Specs refuse unknown fields,
//! since an ignored one could be a gate, and leave out defaults when they are written.

#![expect(
    clippy::duplicated_attributes,
    reason = "printer columns of one type look like repeats to clippy"
)]

mod access;
mod artifact;
mod content;
mod custom_tools;
mod exposition;
mod fields;
mod filters;
mod gateway_group;
mod manifest;
mod plan;
mod secret_source;
mod service;
mod status;
mod workload;

pub use access::{Access, OAuth2Configuration, Scopes, ToolPolicy};
pub use artifact::{ArtifactKind, ArtifactSpec, ArtifactStatus};
pub use content::{
    AppTool, Icon, Prompt, PromptArgument, PromptMessage, Resource, ResourceAnnotations,
    ResourceTemplate, Role, Skill, Theme, Visibility,
};
pub use custom_tools::{CustomTool, DeclaredTool, ToolAnnotations, ToolWorkload};
pub use exposition::{Exposition, ExpositionSpec, ExpositionStatus, SkippedOperation};
pub use fields::{Json, KeyRef, Reserved, Sensitive, ServiceRef};
pub use filters::{JsonPatch, OutputFilter, PatchOp};
pub use gateway_group::{
    DEFAULT_GATEWAY_GROUP, GatewayGroup, GatewayGroupSpec, GatewayGroupStatus,
};
pub use kube::core::ObjectMeta;
pub use manifest::{crds, crds_yaml};
pub use plan::{
    CachePolicy, CacheScope, ConfigurationPlan, ConfigurationPlanSpec, ConfigurationPlanStatus,
    HeaderPolicy, HeaderRename, HeaderRules, Limits, SchemaDialect, ToolExposureMode, ToolHint,
    ToolNaming,
};
pub use secret_source::{
    AuthMethod, OAuth2Client, SecretEntry, SecretSource, SecretSourceSpec, SecretType, ValuesFrom,
};
pub use service::{JsonType, Service, ServiceSpec, ServiceStatus};
pub use status::{Condition, Phase, Progress};
pub use workload::Workload;

pub const API_VERSION: &str = "reshapr.io/v1alpha1";

/// The annotation by which an Exposition asks for an organization other than its namespace.
pub const ORGANIZATION_ANNOTATION: &str = "reshapr.io/organization";
