//! Serves MCP.
//!
//! ```text
//! http ──┐                  ┌─► code_mode ─► script ◄─ custom
//!        ├─► dispatch ──────┤                  ▼         ▲
//! stdio ─┘                  └──────────────► pipeline ───┴─► backend
//! ```
//!
//! A [`Gateway`] holds the Expositions. Each request works on the one that it found when it
//! arrived, so a swap never shows it half of two configurations.

mod answer;
mod asking;
mod audit;
mod auth;
mod backend;
mod batch;
mod cache_control;
mod call;
mod caller;
mod code_mode;
mod content;
mod context;
mod credentials;
mod custom;
mod dispatch;
mod elicitation;
mod exposition;
mod failure;
mod filter;
mod gateway;
mod http;
mod in_flight;
mod keys;
mod link;
mod listing;
mod load;
mod log;
mod metrics;
mod notices;
mod observe;
mod pipeline;
mod public_url;
mod revision;
mod routes;
mod rpc;
mod script;
mod session;
mod settings;
mod stdio;
mod subscription;
mod tool_result;
mod trace;
mod workload;

pub use elicitation::CredentialStore;
pub use exposition::{Address, BuildError, Exposition};
pub use gateway::Gateway;
pub use http::{Access, Certificate, Listener, serve_http};
pub use log::{escape_for_log, write_log_line};
pub use metrics::metric_families;
pub use public_url::PublicUrl;
pub use settings::{Limits, Settings};
pub use stdio::serve_stdio;
pub use trace::Tracing;
