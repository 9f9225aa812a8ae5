//! Objects as they are watched: parsed so little that nothing a tenant writes can stop a watch.

use std::{borrow::Cow, collections::BTreeMap};

use k8s_openapi::{
    api::core::v1::{ConfigMap, Secret},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{
    Resource,
    api::{ApiResource, ObjectMeta},
    core::DynamicResourceScope,
};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use toolgate_crds::{
    ArtifactKind, ConfigurationPlan, Exposition, GatewayGroup, SecretSource, Service,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Service,
    ConfigurationPlan,
    Exposition,
    GatewayGroup,
    SecretSource,
    Artifact(ArtifactKind),
}

impl Kind {
    pub const ALL: [Self; 10] = [
        Self::Service,
        Self::ConfigurationPlan,
        Self::Exposition,
        Self::GatewayGroup,
        Self::SecretSource,
        Self::Artifact(ArtifactKind::CustomTools),
        Self::Artifact(ArtifactKind::ToolsOutputFilters),
        Self::Artifact(ArtifactKind::Prompts),
        Self::Artifact(ArtifactKind::Resources),
        Self::Artifact(ArtifactKind::Skills),
    ];

    pub fn resource(self) -> ApiResource {
        match self {
            Self::Service => ApiResource::erase::<Service>(&()),
            Self::ConfigurationPlan => ApiResource::erase::<ConfigurationPlan>(&()),
            Self::Exposition => ApiResource::erase::<Exposition>(&()),
            Self::GatewayGroup => ApiResource::erase::<GatewayGroup>(&()),
            Self::SecretSource => ApiResource::erase::<SecretSource>(&()),
            Self::Artifact(kind) => kind.resource(),
        }
    }
}

/// The kinds of Kubernetes' own that resources refer to. Only their metadata is watched, and only
/// those that are referred to are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Input {
    Secret,
    ConfigMap,
}

impl Input {
    pub const ALL: [Self; 2] = [Self::Secret, Self::ConfigMap];

    pub fn resource(self) -> ApiResource {
        match self {
            Self::Secret => ApiResource::erase::<Secret>(&()),
            Self::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
        }
    }
}

#[derive(Clone, Deserialize)]
pub struct Object<const METADATA_ONLY: bool = false> {
    #[serde(deserialize_with = "flat_metadata")]
    pub metadata: ObjectMeta,
    pub spec: Option<Box<RawValue>>,
    pub status: Option<Box<RawValue>>,
}

pub type Metadata = Object<true>;

/// Leaves out `managedFields`, which can be nested deeper than the JSON parser goes.
fn flat_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Flat {
        name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        generation: Option<i64>,
        creation_timestamp: Option<Time>,
        deletion_timestamp: Option<Time>,
        annotations: Option<BTreeMap<String, String>>,
    }
    let flat = Flat::deserialize(deserializer)?;
    Ok(ObjectMeta {
        name: flat.name,
        namespace: flat.namespace,
        uid: flat.uid,
        resource_version: flat.resource_version,
        generation: flat.generation,
        creation_timestamp: flat.creation_timestamp,
        deletion_timestamp: flat.deletion_timestamp,
        annotations: flat.annotations,
        ..ObjectMeta::default()
    })
}

/// A spec can hold credentials.
impl<const METADATA_ONLY: bool> std::fmt::Debug for Object<METADATA_ONLY> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.metadata.name.fmt(f)
    }
}

impl<const METADATA_ONLY: bool> Resource for Object<METADATA_ONLY> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn metadata_api() -> bool {
        METADATA_ONLY
    }

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
