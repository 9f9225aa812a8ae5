//! The Secret of one Exposition.

use k8s_openapi::api::core::v1::Secret;
use serde::{Deserialize, Serialize};
use toolgate_catalog::{Bundle, resource_id};

use crate::{secret, version};

pub(crate) const PREFIX: &str = "bundle-";

/// What can be known of an Exposition without reading its bundle. Every release must be able to
/// read this, so it holds no gate, and fields that are unknown or missing are no error.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Envelope {
    pub namespace: String,
    pub name: String,
    pub organization: String,
    pub service: String,
    pub service_version: String,
    pub plan_name: String,
    pub plan_created: Option<i64>,
    /// With `description`, this is where an operator that starts finds a Service's last good one.
    pub service_uid: String,
    pub description: String,
}

impl Envelope {
    pub fn new(bundle: &Bundle, service_uid: &str) -> Self {
        Self {
            namespace: bundle.namespace.clone(),
            name: bundle.name.clone(),
            organization: bundle.organization.clone(),
            service: bundle.service.name.clone(),
            service_version: bundle.service.version.clone(),
            plan_name: bundle.plan_name.clone(),
            plan_created: bundle.plan_created,
            service_uid: service_uid.to_owned(),
            description: bundle.description.clone(),
        }
    }

    /// The Secret that publishes `bundle`, or without one closes the Exposition.
    pub fn to_secret(&self, bundle: Option<&Bundle>) -> Secret {
        self.secret_with("bundle", bundle)
    }

    fn secret_with(&self, key: &str, bundle: Option<&Bundle>) -> Secret {
        let mut data = vec![("envelope", json(self))];
        data.extend(bundle.map(|bundle| (key, secret::compress(&json(bundle)))));
        let name = Record::secret_name(&resource_id(&self.namespace, &self.name));
        let mut secret = secret::new("bundle", name, data);
        let exposition = format!("{}/{}", self.namespace, self.name);
        secret.metadata.annotations = Some([("toolgate/exposition".into(), exposition)].into());
        secret
    }
}

#[derive(Debug)]
pub struct Record {
    /// The Secret's resource version.
    pub version: u64,
    pub envelope: Envelope,
    pub content: Content,
    /// What a closed Exposition last served, less its credentials.
    withdrawn: Option<Box<Bundle>>,
}

#[derive(Debug, PartialEq)]
pub enum Content {
    Open(Box<Bundle>),
    /// The operator could not build a gate, so nobody gets in.
    Closed,
    /// Why this release cannot read the bundle.
    Unreadable(String),
}

impl Record {
    pub fn secret_name(id: &str) -> String {
        format!("{PREFIX}{id}")
    }

    pub fn bundle(&self) -> Option<&Bundle> {
        match &self.content {
            Content::Open(bundle) => Some(bundle),
            Content::Closed | Content::Unreadable(_) => None,
        }
    }

    /// Where an operator that starts finds the last good version of each artifact.
    pub fn last_good(&self) -> Option<&Bundle> {
        self.bundle().or(self.withdrawn.as_deref())
    }

    /// The Secret that closes the Exposition, and keeps the last good version of its artifacts.
    pub fn to_closed_secret(&self) -> Secret {
        let with_artifacts = self
            .last_good()
            .filter(|bundle| !bundle.artifacts.is_empty());
        let withdrawn = with_artifacts.map(Bundle::without_credentials);
        self.envelope.secret_with("withdrawn", withdrawn.as_ref())
    }

    /// Whether it is open with just this bundle, or closed if there is none.
    pub fn holds(&self, bundle: Option<&Bundle>) -> bool {
        self.bundle() == bundle && !matches!(self.content, Content::Unreadable(_))
    }

    pub(crate) fn from_secret(secret: &Secret) -> Self {
        let envelope = secret::value(secret, "envelope").map(serde_json::from_slice);
        Self {
            version: version(&secret.metadata),
            envelope: envelope.and_then(Result::ok).unwrap_or_default(),
            content: match secret::value(secret, "bundle").map(read_bundle) {
                Some(Ok(bundle)) => Content::Open(bundle),
                Some(Err(cause)) => Content::Unreadable(cause),
                None => Content::Closed,
            },
            withdrawn: secret::value(secret, "withdrawn").and_then(|it| read_bundle(it).ok()),
        }
    }
}

fn read_bundle(packed: &[u8]) -> Result<Box<Bundle>, String> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    // serde's own messages quote values, which here may be credentials.
    let unknown = |_| "the bundle has a field or value that this release does not know".to_owned();
    let json =
        secret::decompress(packed).map_err(|error| format!("the bundle is damaged: {error}"))?;
    let Versioned { format } = serde_json::from_slice(&json).map_err(unknown)?;
    if format > Bundle::FORMAT {
        let known = Bundle::FORMAT;
        return Err(format!(
            "the bundle has format {format}, and this release reads up to {known}"
        ));
    }
    serde_json::from_slice(&json).map_err(unknown)
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("plain data serialises")
}
