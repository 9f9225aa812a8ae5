//! What the installer decides for a whole proxy.

use std::{num::NonZero, time::Duration};

use toolgate_catalog::Reach;

use crate::PublicUrl;

#[derive(Clone, Debug)]
pub struct Settings {
    pub reach: Reach,
    /// Whether backends may be on this host.
    pub allow_loopback: bool,
    /// Whether the caller on standard input is the system, and skips scopes and `toolPolicies`.
    pub trusted: bool,
    /// Whether `/mcp` serves the Exposition, while there is only one.
    pub short_path: bool,
    pub public_url: Option<PublicUrl>,
    /// Whether the listener's own address will do where there is no public URL.
    pub url_is_optional: bool,
    pub max_request_bytes: usize,
    pub max_connections: usize,
    /// How far a plan may raise the calls that it has under way.
    pub max_concurrent_calls: usize,
    /// How long a client may take over its first head, over a body, or to read on.
    pub client_timeout: Duration,
    /// Scripts that may run at once.
    pub max_runs: u32,
    /// How many scripts may be inside each other.
    pub max_script_depth: usize,
    pub backend_timeout: Duration,
    /// The limits of a plan that sets none.
    pub defaults: Limits,
    /// How far a plan may raise them.
    pub ceilings: Limits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub memory_pages: u32,
    pub timeout_ms: u64,
    pub tool_calls: usize,
    /// In place of those two, where the outermost script is a custom tool.
    pub custom_timeout_ms: u64,
    pub custom_tool_calls: usize,
    pub code_chars: usize,
    pub result_chars: usize,
    pub response_bytes: usize,
}

impl Settings {
    /// The limits in effect for a plan, and a note on each that was held at its ceiling.
    pub(crate) fn limits_for(&self, plan: &toolgate_crds::Limits) -> (Limits, Vec<String>) {
        let mut notes = Vec::new();
        macro_rules! limit {
            ($ours:ident, $theirs:ident, $name:literal) => {{
                let asked = plan.$theirs.map_or(self.defaults.$ours, NonZero::get);
                let ceiling = self.ceilings.$ours;
                if asked > ceiling && !notes.contains(&held_at($name, asked, ceiling)) {
                    notes.push(held_at($name, asked, ceiling));
                }
                asked.min(ceiling)
            }};
        }
        let limits = Limits {
            memory_pages: limit!(memory_pages, memory_pages, "memoryPages"),
            timeout_ms: limit!(timeout_ms, timeout_ms, "timeoutMs"),
            tool_calls: limit!(tool_calls, max_tool_calls, "maxToolCalls"),
            custom_timeout_ms: limit!(custom_timeout_ms, timeout_ms, "timeoutMs"),
            custom_tool_calls: limit!(custom_tool_calls, max_tool_calls, "maxToolCalls"),
            code_chars: limit!(code_chars, max_code_size, "maxCodeSize"),
            result_chars: limit!(result_chars, max_result_size, "maxResultSize"),
            response_bytes: limit!(response_bytes, max_response_bytes, "maxResponseBytes"),
        };
        (limits, notes)
    }
}

pub fn held_at<T: std::fmt::Display>(limit: &str, asked: T, ceiling: T) -> String {
    format!("{limit} is {asked}, so this proxy's ceiling of {ceiling} applies")
}
