//! Who may call an endpoint, and which of its tools.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OAuth2Configuration {
    /// The issuers whose tokens are accepted, exactly as their tokens' `iss` spells them.
    #[schemars(length(min = 1, max = 16))]
    pub authorization_servers: Vec<String>,
    /// Where their signing keys are. By default, each issuer's metadata says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jwks_uri: Option<String>,
    /// Scopes that every token must hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// Audiences that are accepted beside the endpoint's public URL.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub static_audiences: Vec<String>,
    /// The SecretSource entry for talking to the issuers: their private CA, a token to read their
    /// keys, or the client with which users sign in when they are asked for a credential.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolPolicy {
    /// The tools that it guards, by tool or operation name. `*` matches any text.
    #[schemars(length(min = 1))]
    pub tools: Vec<String>,
    /// A scope or a list of scopes, all of which the caller must hold; or `false` for none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scopes: Option<Scopes>,
    /// `true`, `false`, or a CEL rule over `caller` and `tool`. A rule that fails to run denies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(
    untagged,
    expecting = "scopes must be a scope, a list of scopes or false"
)]
pub enum Scopes {
    /// Only `false` is valid.
    Switch(bool),
    One(String),
    All(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged, expecting = "access must be true, false or a CEL rule")]
pub enum Access {
    Fixed(bool),
    Rule(String),
}

/// A CRD cannot give a field a choice of types, so these are checked when a plan is compiled.
macro_rules! of_several_types {
    ($($name:ident),*) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"x-kubernetes-preserve-unknown-fields": true})
            }
        }
    )*};
}

of_several_types!(Scopes, Access);
