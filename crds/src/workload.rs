//! A plan for remote runtimes that bring their own authority.

use std::{collections::BTreeMap, num::NonZeroU64};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Workload {
    /// The URL that is asked about listing and about each call.
    #[schemars(length(min = 1, max = 8192))]
    pub authorizer: String,
    /// URLs by name. A call of a tool that names one runs only if it agrees.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub handoffs: BTreeMap<String, String>,
    /// The SecretSource entry for talking to the authorizer and the handoffs: their private CA, a
    /// client certificate, or a token or password.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<String>,
    /// How long the authorizer or a handoff may take, in milliseconds; 3000 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<NonZeroU64>,
}
