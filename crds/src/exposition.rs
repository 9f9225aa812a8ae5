use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Progress, ServiceRef, ToolExposureMode, fields::is_default};

/// Which plan is served, and by which proxies.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "reshapr.io",
    version = "v1alpha1",
    kind = "Exposition",
    namespaced
)]
#[kube(status = "ExpositionStatus", shortname = "exposition")]
#[kube(doc = "An MCP endpoint, served at /mcp/{organization}/{name}.")]
#[kube(printcolumn(name = "Mode", type_ = "string", json_path = ".status.mode"))]
#[kube(printcolumn(name = "Tools", type_ = "integer", json_path = ".status.tools"))]
#[kube(printcolumn(name = "Proxies", type_ = "integer", json_path = ".status.proxies"))]
#[kube(printcolumn(name = "URL", type_ = "string", json_path = ".status.url"))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ExpositionSpec {
    /// The plan's Service. If it is given, it must be the one that the plan names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<ServiceRef>,
    /// The `metadata.name` of a ConfigurationPlan in this namespace.
    #[schemars(length(min = 1))]
    pub configuration_plan: String,
    /// The name of a GatewayGroup in this namespace; `Default Gateway Group` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub gateway_group: Option<String>,
    /// Has no effect: a deleted resource is no longer served.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_on_delete: bool,
}

/// Where and how the Exposition is served.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExpositionStatus {
    #[serde(flatten)]
    pub progress: Progress,
    /// A hash of the namespace and name. The endpoint is also served at `/mcp/{expositionId}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exposition_id: Option<String>,
    /// The address of the endpoint, on the first of its pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The pools that its gateway group selects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<String>,
    /// How many proxies serve it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxies: Option<usize>,
    /// The plan's `toolExposureMode`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<ToolExposureMode>,
    /// How many tools `tools/list` returns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<usize>,
    /// The size of that list in bytes, without the three tools of Code Mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_list_bytes: Option<usize>,
    /// How many operations the plan selects, which scripts can call in Code Mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operations: Option<usize>,
    /// How many operations of the description could not become tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<usize>,
    /// The first 20 of those operations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped_operations: Vec<SkippedOperation>,
    /// Names the configuration that every proxy serves. It changes whenever that does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct SkippedOperation {
    /// The name of the operation.
    pub operation: String,
    /// What is wrong with it.
    pub reason: String,
}
