use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Progress, Sensitive, fields::is_default};

/// The credentials, each under a name of its own.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "reshapr.io",
    version = "v1alpha1",
    kind = "SecretSource",
    namespaced
)]
#[kube(status = "Progress", shortname = "secretsource")]
#[kube(doc = "Credentials for backends and for the hosts of descriptions.")]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SecretSourceSpec {
    /// The entries. Their names must be unique in the namespace.
    #[schemars(length(min = 1, max = 1000))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub secrets: Vec<SecretEntry>,
    /// Has no effect: a deleted resource is no longer served.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_on_delete: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SecretEntry {
    /// What `secretRef` and `backendSecretRef` refer to.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// A note for readers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// A note for readers: `ENDPOINT` for a backend, `ARTIFACT` for the host of a description.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_: Option<SecretType>,
    /// The user name for basic authentication. This and the other values may hold `${env:NAME}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<Sensitive>,
    /// The password for basic authentication.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Sensitive>,
    /// Sent as `Authorization: Bearer <token>`. It takes priority over basic authentication.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<Sensitive>,
    /// Send the bare token in this header instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_header: Option<Sensitive>,
    /// Send the bare token in this query parameter instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_query_param: Option<Sensitive>,
    /// The certificate authority to trust, in PEM. It is not a client certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert_pem: Option<Sensitive>,
    /// The client certificate to present, with its chain, in PEM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_cert_pem: Option<Sensitive>,
    /// The private key of the client certificate, in PEM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_key_pem: Option<Sensitive>,
    /// Takes values from a Kubernetes Secret, in place of those given here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values_from: Option<ValuesFrom>,
    /// Ask each user for a token of their own: in a form or, with `oauth2ClientConfiguration`, by
    /// sending them to its `authorizationEndpoint`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub use_elicitation: bool,
    /// The OAuth client with which tokens for the backend are obtained.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oauth2_client_configuration: Option<OAuth2Client>,
    /// How that client obtains them, without `useElicitation`: `OAUTH2_CLIENT_CREDENTIALS` (the
    /// default), or `OAUTH2_TOKEN_EXCHANGE` to trade each caller's token for one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth_method: Option<AuthMethod>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OAuth2Client {
    /// The client's id.
    pub client_id: Sensitive,
    /// The client's secret. A public client has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<Sensitive>,
    /// Where users approve access, with `useElicitation`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authorization_endpoint: Option<String>,
    /// Where tokens are obtained.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_endpoint: Option<String>,
    /// The scopes to ask for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// The `audience` to ask for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
    /// The `resource` to ask for (RFC 8707).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum AuthMethod {
    #[serde(rename = "OAUTH2_CLIENT_CREDENTIALS")]
    ClientCredentials,
    #[serde(rename = "OAUTH2_TOKEN_EXCHANGE")]
    TokenExchange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum SecretType {
    Endpoint,
    Artifact,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ValuesFrom {
    /// The name of a Secret in this namespace. Changes to it take effect at once.
    #[schemars(length(min = 1, max = 253))]
    pub secret_ref: String,
    /// The key that holds `username`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username_key: Option<String>,
    /// The key that holds `password`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password_key: Option<String>,
    /// The key that holds `token`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_key: Option<String>,
    /// The key that holds `tokenHeader`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_header_key: Option<String>,
    /// The key that holds `certPem`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert_pem_key: Option<String>,
    /// The key that holds `clientCertPem`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_cert_pem_key: Option<String>,
    /// The key that holds `clientKeyPem`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_key_pem_key: Option<String>,
    /// The key that holds the `clientSecret` of `oauth2ClientConfiguration`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oauth2_client_secret_key: Option<String>,
}
