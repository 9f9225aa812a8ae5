//! The part of `status` that every kind has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    /// The `Ready` condition as one word: `READY`, `IN_PROGRESS` or `ERROR`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Phase>,
    /// What the resource does, or why it is not ready and how to fix that.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The `metadata.generation` that this status describes; -1 until the operator has seen one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`; `Reconciling` while the resource waits; `Stalled` while it needs a person.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Phase {
    Unknown,
    InProgress,
    Preexisting,
    Ready,
    Error,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// What the condition is about. A SecretSource also has one for each entry, named after it.
    #[serde(rename = "type")]
    pub type_: String,
    /// `True` or `False`; for an entry of a SecretSource, its phase.
    pub status: String,
    /// The cause, as one word.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The cause and the fix.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The `metadata.generation` that the condition describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// When `status` last changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<String>,
}
