//! The one outgoing HTTP client: TLS, the address guard, size caps, decompression and `HTTPS_PROXY`.

mod body;
mod client;
mod connect;
mod error;
mod grpc;
mod guard;
mod tls;

pub use client::{Client, Options};
pub use error::Error;
pub use grpc::{GrpcLimits, StoppedBy};
pub use tls::certified_key;
