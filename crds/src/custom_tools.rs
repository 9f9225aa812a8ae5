//! One entry of a CustomTools resource.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Access, Json, Scopes};

/// A tool with one of three bodies: `tool` and `arguments`, `script`, or `handler`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct CustomTool {
    /// The name that people see.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What the tool does, for the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// `true`, `false`, or a CEL rule over `caller` and `tool`. `false` drops the tool. A
    /// `handler` needs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// A scope or a list of scopes, all of which the caller must hold; or `false` for none. A
    /// `handler` needs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scopes: Option<Scopes>,
    /// The JSON Schema of the arguments. Without it, the tool takes none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<Json>,
    /// Another name for `inputSchema`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Json>,
    /// The JSON Schema that a handler's `structuredContent` must pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Json>,
    /// Hints for clients. Those that are left out follow from the tools that this one calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotations: Option<ToolAnnotations>,
    /// Served as the tool's `_meta`.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<Json>,
    /// Offers the tool on plans that have `workload`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<ToolWorkload>,

    /// The operation that this tool stands in for, such as `GET /pets/{id}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The arguments of that operation. A value `${name}` is replaced by this tool's argument.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Json>,
    /// The body of a JavaScript or TypeScript function. What it returns is the answer, as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// The body of a JavaScript or TypeScript function that returns an MCP tool result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handler: Option<String>,
    /// The only tools that the `script` or `handler` may call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<DeclaredTool>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclaredTool {
    /// The tool's name.
    #[schemars(length(min = 1))]
    pub tool: String,
    /// Another Service of this namespace, as `name:version`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ToolAnnotations {
    /// The name that people see, for clients that read it here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Whether it changes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only_hint: Option<bool>,
    /// Whether it may delete or overwrite something.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destructive_hint: Option<bool>,
    /// Whether repeating a call has no further effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotent_hint: Option<bool>,
    /// Whether it reaches things outside a closed set, as a web search does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_world_hint: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolWorkload {
    /// What the authorizer is told that the tool needs. toolgate does not interpret it.
    pub capabilities: Json,
    /// One of the plan's `handoffs`, which must also agree to each call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handoff: Option<String>,
}
