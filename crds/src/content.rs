//! The entries of Prompts, Resources and Skills.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Prompt {}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Resource {
    /// The SecretSource entry for reading `remoteContent`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote_secret: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ResourceTemplate {
    /// The SecretSource entry for reading `remoteContent`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote_secret: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Skill {
    /// The SecretSource entry for reading `remoteContent`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote_secret: Option<String>,
}
