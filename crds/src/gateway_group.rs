use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Progress, fields::is_default};

/// The group that every namespace has without declaring it. It selects the default pool.
pub const DEFAULT_GATEWAY_GROUP: &str = "Default Gateway Group";

/// Which pools of proxies the group selects.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "reshapr.io",
    version = "v1alpha1",
    kind = "GatewayGroup",
    namespaced
)]
#[kube(status = "GatewayGroupStatus", shortname = "gatewaygroup")]
#[kube(doc = "A choice among the pools of proxies that this namespace may use.")]
#[kube(printcolumn(name = "Pools", type_ = "string", json_path = ".status.pools"))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct GatewayGroupSpec {
    /// The name that Expositions refer to; `metadata.name` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub name: Option<String>,
    /// A pool is selected if all of its labels are among these.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Has no effect: a deleted resource is no longer served.
    #[serde(skip_serializing_if = "is_default")]
    pub keep_on_delete: bool,
}

/// What the group selects.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GatewayGroupStatus {
    #[serde(flatten)]
    pub progress: Progress,
    /// A hash of the namespace and name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gateway_group_id: Option<String>,
    /// The names of the selected pools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<String>,
}
