//! The resources that references can reach.

use std::{collections::BTreeMap, fmt, sync::Arc};

use bytes::Bytes;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use toolgate_crds::{
    ArtifactKind, ConfigurationPlan, Exposition, GatewayGroup, SecretSource, Service,
};

use super::Attachment;

/// The `type` of the Secrets that the operator writes for proxies.
pub const POOL_SECRET_TYPE: &str = "toolgate/pool";

#[derive(Debug, Default)]
pub struct Resources {
    pub namespaces: BTreeMap<String, Namespace>,
}

/// The resources of one namespace, by `metadata.name`.
#[derive(Debug, Default)]
pub struct Namespace {
    pub services: BTreeMap<String, Service>,
    pub plans: BTreeMap<String, ConfigurationPlan>,
    pub expositions: BTreeMap<String, Exposition>,
    pub gateway_groups: BTreeMap<String, GatewayGroup>,
    pub secret_sources: BTreeMap<String, SecretSource>,
    pub artifacts: BTreeMap<(ArtifactKind, String), Arc<Attachment>>,
    pub secrets: BTreeMap<String, Data>,
    pub config_maps: BTreeMap<String, Data>,
}

/// The values of a Secret or ConfigMap. It is cheap to clone, and `Debug` prints only its keys.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Data(Arc<BTreeMap<String, Bytes>>);

impl Data {
    pub fn get(&self, key: &str) -> Option<&Bytes> {
        self.0.get(key)
    }

    fn new(
        binary: Option<BTreeMap<String, k8s_openapi::ByteString>>,
        text: Option<BTreeMap<String, String>>,
    ) -> Self {
        let binary = binary.into_iter().flatten().map(|(k, v)| (k, v.0.into()));
        let text = text.into_iter().flatten().map(|(k, v)| (k, v.into()));
        Self(Arc::new(binary.chain(text).collect()))
    }
}

impl From<Secret> for Data {
    /// A Secret that was written for proxies holds other tenants' credentials, so it gives nothing.
    fn from(secret: Secret) -> Self {
        if secret.type_.as_deref() == Some(POOL_SECRET_TYPE) {
            return Self::default();
        }
        Self::new(secret.data, secret.string_data)
    }
}

impl From<ConfigMap> for Data {
    fn from(map: ConfigMap) -> Self {
        Self::new(map.binary_data, map.data)
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
