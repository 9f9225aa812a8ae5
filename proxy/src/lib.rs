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
mod backend;
mod code_mode;
mod context;
mod dispatch;
mod exposition;
mod gateway;
mod http;
mod in_flight;
mod metrics;
mod pipeline;
mod revision;
mod routes;
mod rpc;
mod session;
mod settings;
mod stdio;
mod subscription;
mod tool_result;

pub use exposition::{Address, BuildError, Exposition};
pub use gateway::Gateway;
pub use http::{Access, serve_http};
pub use settings::{Limits, Settings};
pub use stdio::serve_stdio;
