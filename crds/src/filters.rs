//! One entry of a ToolsOutputFilters resource.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Json, fields::is_default};

/// The steps that a tool's answers go through: `jsonRetain`, `jsonPatches`, `compact`,
/// `convertToToon`. If one fails, the caller gets nothing of the answer.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct OutputFilter {
    /// Keep only these JSON Pointers, such as `/items/id`. A pointer applies to every element of an
    /// array on its way, unless it gives an index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json_retain: Option<Vec<String>>,
    /// A JSON Patch (RFC 6902).
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub json_patches: Vec<JsonPatch>,
    /// Drop `null`, `""`, `[]` and `{}` from objects and arrays, innermost first.
    #[serde(skip_serializing_if = "is_default")]
    pub compact: bool,
    /// Encode the answer as TOON. A script then sees a string.
    #[serde(skip_serializing_if = "is_default")]
    pub convert_to_toon: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JsonPatch {
    /// `add`, `remove`, `replace`, `move`, `copy` or `test`.
    pub op: PatchOp,
    /// The JSON Pointer of the place that it acts on.
    pub path: String,
    /// For `move` and `copy`: the JSON Pointer of the source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// For `add`, `replace` and `test`. Leaving it out means `null`, since Kubernetes drops nulls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Json>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum PatchOp {
    Add,
    Remove,
    Replace,
    Move,
    Copy,
    Test,
}
