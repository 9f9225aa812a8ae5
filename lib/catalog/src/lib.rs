//! Resolves resources into bundles and compiles bundles into tools.

mod api;
mod arguments;
mod bundle;
mod catalog;
mod declarations;
mod description;
mod endpoint;
mod format;
mod graphql;
mod grpc;
mod openapi;
mod request;
mod resolve;
mod schema;
mod search;
mod sniff;
#[cfg(test)]
mod testing;
mod text;

pub use api::{Api, Definitions, Hints, Operation, Schema, Skipped};
pub use arguments::ArgumentError;
pub use bundle::{
    ApiKey, Artifact, ArtifactError, Artifacts, Bundle, BundledService, Credential,
    CredentialError, Proof, resource_id,
};
pub use catalog::{Catalog, Tool};
pub use declarations::{Declarations, UnknownTypes};
pub use description::{Description, DescriptionError, LoadError, Loader, MAX_DOCUMENT_BYTES};
pub use endpoint::{CODE_MODE_TOOLS, Endpoint, EndpointError, Identity, Reach};
pub use format::{BackendAnswer, Format, ReadSettings, Reading, Transport};
pub use grpc::address as grpc_address;
pub use request::BackendRequest;
pub use resolve::{
    Data, Described, Descriptions, Namespace, POOL_SECRET_TYPE, Problem, Reason, ResolvedPlan,
    Resolver, Resources, Source, generated_key, requested_organization, service_name,
    service_version,
};
pub use search::{SearchIndex, summary::summary};
