//! Serves MCP.
//!
//! ```text
//! http ──┐                  ┌─► code_mode ─► sandbox ─┐
//!        ├─► dispatch ──────┤                         ▼
//! stdio ─┘                  └─────────────────────► pipeline ─► backend
//! ```
//!
//! A [`Gateway`] holds the Expositions. Each request works on the one that it found when it
//! arrived, so a swap never shows it half of two configurations.

mod answer;
mod audit;
mod auth;
mod backend;
mod batch;
mod call;
mod caller;
mod code_mode;
mod context;
mod credentials;
mod dispatch;
mod elicitation;
mod exposition;
mod failure;
mod gateway;
mod http;
mod in_flight;
mod keys;
mod listing;
mod load;
mod metrics;
mod pipeline;
mod public_url;
mod revision;
mod routes;
mod rpc;
mod session;
mod settings;
mod stdio;
mod subscription;
mod tool_result;

pub use elicitation::CredentialStore;
pub use exposition::{Address, BuildError, Exposition};
pub use gateway::Gateway;
pub use http::{Access, Certificate, Listener, serve_http};
pub use public_url::PublicUrl;
pub use settings::{Limits, Settings};
pub use stdio::serve_stdio;
