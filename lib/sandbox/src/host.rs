//! What a script can reach outside its sandbox.

use bytes::Bytes;

/// The tools of one run. Budgets, policies and the record of calls are the host's to keep.
pub trait Host: Sync {
    /// Makes one call. Several may be in flight at once. The future is dropped if the run fails first.
    fn call(&self, call: ToolCall) -> impl Future<Output = Reply> + Send;

    /// Whether `api[name]` exists.
    fn has_tool(&self, name: &str) -> bool;

    /// The keys of `api`. Asked only when a script enumerates it.
    fn tool_names(&self) -> Vec<&str>;

    /// The tool that a script most likely meant by an unknown `name`.
    fn nearest_tool(&self, name: &str) -> Option<&str>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolCall {
    /// Set by the three-argument form of `rs.callTool`.
    pub service: Option<String>,
    pub tool: String,
    /// JSON, or whatever text the script gave as a string.
    pub arguments: String,
}

/// Becomes the `{ok, status, headers, content, error}` envelope.
#[derive(Debug, Clone, Default)]
pub struct Reply {
    pub ok: bool,
    pub status: Option<u16>,
    pub headers: Vec<(String, String)>,
    /// UTF-8. A script sees JSON as data, other text as a string and nothing as `null`.
    pub content: Bytes,
    pub error: Option<ReplyError>,
}

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct ReplyError {
    pub code: i32,
    pub message: String,
}
