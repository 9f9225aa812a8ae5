//! Resolves resources into bundles and compiles bundles into tools.

mod api;

pub use api::{Api, Definitions, Hints, Operation, Schema, Skipped};
