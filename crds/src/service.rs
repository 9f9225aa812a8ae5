use std::{collections::BTreeMap, time::Duration};

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{KeyRef, Progress, fields::is_default};

/// Where the description of the API is, and which of its operations are imported.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "reshapr.io",
    version = "v1alpha1",
    kind = "Service",
    namespaced
)]
#[kube(status = "ServiceStatus", shortname = "service")]
#[kube(doc = "An API, known by its description.")]
#[kube(printcolumn(name = "Version", type_ = "string", json_path = ".status.version"))]
#[kube(printcolumn(
    name = "Operations",
    type_ = "integer",
    json_path = ".status.operations"
))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "[has(self.url), has(self.inline), has(self.configMapRef)].exists_one(given, given)",
        "message": "set exactly one of url, inline and configMapRef",
    },
    {
        "rule": "has(self.url) || !has(self.interval)",
        "message": "interval applies only to url",
    },
]))]
pub struct ServiceSpec {
    /// The HTTP or HTTPS address of the description or of a GraphQL endpoint, or the `grpc://` or
    /// `grpcs://` address of a server with reflection. In a manifest that `toolgate serve` reads,
    /// it may be a path relative to that manifest.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(
        length(max = 8192),
        pattern("^([Hh][Tt][Tt][Pp][Ss]?|grpcs?)://[^/?#]")
    )]
    pub url: Option<String>,
    /// The text of the description, instead of `url`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub inline: Option<String>,
    /// The ConfigMap key that holds the description, plain or gzipped, instead of `url`. A
    /// relative `$ref` names another key of the same ConfigMap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_map_ref: Option<KeyRef>,
    /// How often `url` is read again, such as `30s` or `1h30m`. At least `1s`; `10m` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [{
        "rule": "duration(self) >= duration('1s')",
        "message": "must be a duration of at least 1s, such as 30s or 1h30m",
    }]))]
    pub interval: Option<String>,
    /// The SecretSource entry whose credential and CA are used to read `url`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<String>,
    /// Folders in which the imports of a `.proto` file are looked for, before its own parent
    /// folders. Each is written as `url` is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub proto_paths: Vec<String>,
    /// The JSON type of custom GraphQL scalars, by name. Most take any JSON by default.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub scalars: BTreeMap<String, JsonType>,
    /// The name that plans refer to; `metadata.name` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub name: Option<String>,
    /// The version that plans refer to; the description's own by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub version: Option<String>,
    /// Import only these operations, such as `GET /pets/{id}`. `*` matches any text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub included_operations: Vec<String>,
    /// Do not import these operations. `*` matches any text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub excluded_operations: Vec<String>,
    /// Has no effect: a deleted resource is no longer served.
    #[serde(skip_serializing_if = "is_default")]
    pub keep_on_delete: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum JsonType {
    String,
    Integer,
    Number,
    Boolean,
    Object,
    Array,
    Any,
}

impl ServiceSpec {
    /// `interval` or its default; `None` if it is not a duration of at least a second.
    pub fn parsed_interval(&self) -> Option<Duration> {
        let text = self.interval.as_deref().unwrap_or("10m");
        let interval: kube::core::Duration = text.parse().ok()?;
        (interval >= Duration::from_secs(1)).then(|| interval.into())
    }
}

/// What the operator made of the Service.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceStatus {
    #[serde(flatten)]
    pub progress: Progress,
    /// A hash of the namespace and name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_id: Option<String>,
    /// The version that plans refer to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The digest of the description in use: the last good one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// How many usable operations that description has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operations: Option<usize>,
}
