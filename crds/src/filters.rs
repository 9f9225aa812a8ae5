//! One entry of a ToolsOutputFilters resource.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The steps that a tool's answers go through, in this order.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct OutputFilter {}
