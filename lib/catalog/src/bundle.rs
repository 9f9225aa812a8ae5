//! Everything that one Exposition needs, resolved. This is what proxies are given.

mod artifacts;
mod credential;

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use toolgate_crds::ConfigurationPlanSpec;

pub use artifacts::{Artifact, ArtifactError, Artifacts};
pub use credential::{Credential, CredentialError, Proof};

/// Unknown fields are refused, since an ignored one could be a gate.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Bundle {
    /// The oldest format that holds every field that this bundle uses.
    pub format: u32,
    pub namespace: String,
    pub name: String,
    pub organization: String,
    pub service: BundledService,
    pub plan_name: String,
    /// In seconds since 1970, where it is known. With `plan_name` to break a tie, it decides which
    /// plan of a Service is the latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan_created: Option<i64>,
    pub plan: ConfigurationPlanSpec,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential: Option<Credential>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key: Option<ApiKey>,
    /// For talking to the authorization servers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer_credential: Option<Credential>,
    /// For talking to a workload's authorizer and handoffs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload_credential: Option<Credential>,
    #[serde(default, skip_serializing_if = "Artifacts::is_empty")]
    pub artifacts: Artifacts,
    /// The digest of the description.
    pub description: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct BundledService {
    /// The `serviceId` of its status, which a token's claim of that name must match.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    pub name: String,
    /// Empty if neither the Service nor its description gives one.
    pub version: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub included_operations: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded_operations: Vec<String>,
}

impl Bundle {
    /// The newest format that this release reads. A release that adds a field raises it.
    pub const FORMAT: u32 = 1;

    pub fn credentials(&self) -> impl Iterator<Item = &Credential> {
        let own = [
            &self.credential,
            &self.issuer_credential,
            &self.workload_credential,
        ];
        own.into_iter()
            .flatten()
            .chain(self.artifacts.secrets.values())
    }

    pub fn without_credentials(&self) -> Self {
        let mut bundle = Self {
            credential: None,
            api_key: None,
            issuer_credential: None,
            workload_credential: None,
            ..self.clone()
        };
        bundle.artifacts.secrets.clear();
        bundle
    }

    pub fn id(&self) -> String {
        resource_id(&self.namespace, &self.name)
    }
}

/// The id of a resource. It is long enough that nobody can find a name that has another's id.
pub fn resource_id(namespace: &str, name: &str) -> String {
    hex::encode(&digest(&SHA256, format!("{namespace}/{name}").as_bytes()).as_ref()[..16])
}

/// The key that callers must send, kept only as its SHA-256 digest.
#[derive(Clone, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ApiKey {
    sha256: [u8; 32],
}

impl ApiKey {
    pub fn new(key: &[u8]) -> Self {
        let mut sha256 = [0; 32];
        sha256.copy_from_slice(digest(&SHA256, key).as_ref());
        Self { sha256 }
    }

    /// Digests are compared, so the time that this takes says nothing about the key.
    pub fn matches(&self, offered: &[u8]) -> bool {
        *self == Self::new(offered)
    }
}

impl std::fmt::Debug for ApiKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("<hidden>")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = r#"{"format":1,"namespace":"shop","name":"pets","organization":"shop",
        "service":{"name":"pets","version":"1"},"planName":"p","planCreated":7,
        "plan":{"service":{"name":"pets"},"backendEndpoint":"http://pets"},
        "credential":{"token":"hush"},"description":"ab"}"#;

    #[test]
    fn a_bundle_of_format_1_opens_and_is_written_back_without_defaults() {
        let bundle: Bundle = serde_json::from_str(FORMAT_1).unwrap();
        let stored: serde_json::Value = serde_json::from_str(FORMAT_1).unwrap();
        assert_eq!(serde_json::to_value(&bundle).unwrap(), stored);
        assert!(!format!("{bundle:?}").contains("hush"));
    }

    #[test]
    fn an_unknown_field_is_refused_at_any_depth() {
        for known in ["\"planName\"", "\"backendEndpoint\"", "\"token\""] {
            let newer = FORMAT_1.replace(known, &format!("\"gate\":true,{known}"));
            assert!(serde_json::from_str::<Bundle>(&newer).is_err(), "{known}");
        }
    }
}
