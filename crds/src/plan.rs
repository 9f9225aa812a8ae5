use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    KeyRef, OAuth2Configuration, Progress, Reserved, ServiceRef, ToolPolicy, Workload,
    fields::is_default,
};

/// Which operations become tools, who may call them, and how the backend is reached.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "reshapr.io",
    version = "v1alpha1",
    kind = "ConfigurationPlan",
    namespaced
)]
#[kube(status = "ConfigurationPlanStatus", shortname = "configplan")]
#[kube(doc = "One way of offering a Service as MCP tools.")]
#[kube(printcolumn(name = "Service", type_ = "string", json_path = ".spec.service.name"))]
#[kube(printcolumn(name = "Mode", type_ = "string", json_path = ".status.mode"))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!(has(self.oauth2) && has(self.backendSecretRef))",
    "message": "set only one of oauth2 and backendSecretRef",
}]))]
pub struct ConfigurationPlanSpec {
    /// The Service, in this namespace.
    pub service: ServiceRef,
    /// The base URL of the backend, its GraphQL endpoint, or its gRPC address, which may also start
    /// with `grpc://` or `grpcs://`. The description's `servers` are not used.
    #[schemars(
        length(max = 8192),
        pattern("^([Hh][Tt][Tt][Pp][Ss]?|grpcs?)://[^/?#]")
    )]
    pub backend_endpoint: String,
    /// The SecretSource entry that holds the backend's credential. The plan then needs `apiKey`,
    /// `apiKeySecretRef`, `oauth2Configuration` or `allowAnonymous`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend_secret_ref: Option<String>,
    /// How long one backend call may take, in milliseconds; 3000 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend_timeout: Option<NonZeroU64>,
    /// `TOOLS` (the default) lists a tool for each operation, `CODE` lists `search_tools`,
    /// `get_api_types` and `execute_code`, and `HYBRID` lists both.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool_exposure_mode: ToolExposureMode,

    /// Offer only these operations, such as `GET /pets/{id}`. `*` matches any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub included_operations: Vec<String>,
    /// Do not offer these operations. `*` matches any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded_operations: Vec<String>,
    /// Offer only operations that have one of these tags.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub included_tags: Vec<String>,
    /// Do not offer operations that have one of these tags.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded_tags: Vec<String>,
    /// Offer only operations that change nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,

    /// What tools are named after: `path` (the default, as in `get_pets_id`) or `operationId`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool_naming: ToolNaming,
    /// The longest tool name, for clients that add a prefix of their own; 64 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 16, max = 64))]
    pub max_tool_name_length: Option<usize>,
    /// `portable` (the default) lists schemas that every model provider takes, and `full` lists
    /// them with every keyword. Arguments are checked against the full schema either way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schema_dialect: SchemaDialect,
    /// List output schemas, and return JSON answers as structured content too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub structured_output: bool,
    /// Corrections to the hints that tools take from their HTTP method.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_hints: Vec<ToolHint>,

    /// Callers must send the key in Secret `<plan>-api-key`, key `key`. The operator generates
    /// that Secret if it is missing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub api_key: bool,
    /// Callers must send the key in this Secret. None is generated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_key_secret_ref: Option<KeyRef>,
    /// Callers must send an OAuth access token. It is not consulted while the plan has an API key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oauth2_configuration: Option<OAuth2Configuration>,
    /// Who may use which tools. Every policy that names a tool must pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_policies: Vec<ToolPolicy>,
    /// Let callers without a key or token use the backend's credential.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_anonymous: bool,

    /// Which headers pass between callers and the backend.
    #[serde(default, skip_serializing_if = "is_default")]
    pub header_policy: HeaderPolicy,
    /// How clients may cache lists. The proxy caches no backend answers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_policy: CachePolicy,
    /// Limits on scripts, answers and load.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: Limits,
    /// Log an audit record for each request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub audit: bool,

    /// The artifacts of the Service to apply, by `metadata.name`; all of them by default. The plan
    /// is not served while one of these is missing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<String>,
    /// A plan that sets it is not served, as it names no token endpoint. Use `backendSecretRef`,
    /// with an entry that has an `oauth2ClientConfiguration`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oauth2: Option<Reserved>,
    /// Serves remote runtimes that bring their own authority. Only custom tools that declare
    /// `workload` are offered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workload: Option<Workload>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum ToolExposureMode {
    #[default]
    Tools,
    Code,
    Hybrid,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ToolNaming {
    #[default]
    Path,
    OperationId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SchemaDialect {
    #[default]
    Portable,
    Full,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ToolHint {
    /// The operations that these hints are for. `*` matches any text.
    #[schemars(length(min = 1))]
    pub operations: Vec<String>,
    /// Whether they change nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_only: Option<bool>,
    /// Whether they may delete or overwrite something.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub destructive: Option<bool>,
    /// Whether repeating a call has no further effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotent: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HeaderPolicy {
    /// The caller's headers that reach the backend. By default, only trace context does.
    #[serde(skip_serializing_if = "is_default")]
    pub request: HeaderRules,
    /// The backend's headers that callers see.
    #[serde(skip_serializing_if = "is_default")]
    pub response: HeaderRules,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HeaderRules {
    /// Headers that pass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<String>,
    /// Headers that never pass, even if they are allowed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deny: Vec<String>,
    /// Headers that pass under another name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rename: Vec<HeaderRename>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HeaderRename {
    /// The name that the header arrives with.
    #[schemars(length(min = 1))]
    pub from: String,
    /// The name that it is passed on with.
    #[schemars(length(min = 1))]
    pub to: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct CachePolicy {
    /// How long a client may keep a list, in milliseconds; 30000 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_ms: Option<u64>,
    /// Whether callers may share a cached list. By default `private` if callers authenticate,
    /// otherwise `public`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_scope: Option<CacheScope>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum CacheScope {
    Public,
    Private,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Limits {
    /// The memory of one script, in pages of 64 KiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 65536))]
    pub memory_pages: Option<NonZeroU32>,
    /// How long one script may take, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<NonZeroU64>,
    /// How many tools one script may call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tool_calls: Option<NonZeroUsize>,
    /// The longest script, in characters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_code_size: Option<NonZeroUsize>,
    /// The longest result of a script, in characters. Once set, it caps direct calls too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_result_size: Option<NonZeroUsize>,
    /// The largest backend answer, in bytes after decompression.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_response_bytes: Option<NonZeroUsize>,
    /// How many tool calls one proxy serves at once for the Exposition; 256 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_concurrent_calls: Option<NonZeroUsize>,
    /// How many of those one caller may have: a token's subject, or else a client address. By
    /// default a subject may have half.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_concurrent_calls_per_caller: Option<NonZeroUsize>,
    /// How many requests a second one caller may send to one proxy, also in one burst.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_requests_per_second: Option<NonZeroU32>,
}

/// What the operator made of the plan.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigurationPlanStatus {
    #[serde(flatten)]
    pub progress: Progress,
    /// A hash of the namespace and name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub configuration_plan_id: Option<String>,
    /// The `toolExposureMode` in effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<ToolExposureMode>,
}
