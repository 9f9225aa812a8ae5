//! Resolves resources into bundles and compiles bundles into tools.

mod api;
mod arguments;
mod bundle;
mod catalog;
pub mod content;
mod custom;
mod declarations;
mod description;
mod endpoint;
mod filter;
mod format;
mod graphql;
mod grpc;
mod layout;
mod openapi;
mod request;
mod resolve;
mod schema;
mod search;
mod sniff;
#[cfg(test)]
mod testing;
mod text;
mod workload;

pub use api::{Api, Definitions, Hints, Operation, Schema, Skipped};
pub use arguments::ArgumentError;
pub use bundle::{
    ApiKey, Artifact, ArtifactError, Artifacts, Bundle, BundledService, Credential,
    CredentialError, Proof, resource_id,
};
pub use catalog::{Catalog, Tool};
pub use custom::{Body, Code, Contract, Custom, Target};
pub use declarations::{Declarations, UnknownTypes};
pub use description::{Description, DescriptionError, LoadError, Loader, MAX_DOCUMENT_BYTES};
pub use endpoint::{
    CODE_MODE_TOOLS, Endpoint, EndpointError, Identity, Policies, Reach, RequestHeaders,
};
pub use filter::{Filter, FilterError, Filters};
pub use format::{BackendAnswer, Format, ReadSettings, Reading, Transport};
pub use grpc::{address as grpc_address, status as grpc_status};
pub use request::BackendRequest;
pub use resolve::{
    Attachment, Data, Described, Descriptions, Draft, NO_BACKEND, Namespace, POOL_SECRET_TYPE,
    Problem, Reason, Resolver, Resources, Setback, Settled, Source, generated_key,
    requested_organization, service_name, service_version, trial_name,
};
pub use search::{SearchIndex, summary::summary};
pub use text::{clip, nearest};
pub use workload::Deciders;
