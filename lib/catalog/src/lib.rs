//! Resolves resources into bundles and compiles bundles into tools.

mod api;
mod bundle;
mod resolve;

pub use api::{Api, Definitions, Hints, Operation, Schema, Skipped};
pub use bundle::{ApiKey, Bundle, BundledService, Credential, CredentialError, resource_id};
pub use resolve::{
    Data, Described, Descriptions, Namespace, POOL_SECRET_TYPE, Problem, Reason, ResolvedPlan,
    Resolver, Resources, Source, generated_key, requested_organization, service_version,
};
