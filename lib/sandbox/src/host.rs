//! What a script can reach outside its sandbox.

use bytes::Bytes;
use tokio::time::Instant;

use crate::Replay;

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

    /// Asked once, at the start.
    fn replay(&self) -> Replay {
        Replay::default()
    }

    /// When the run times out at the latest, for one that shares the time of another.
    fn deadline(&self) -> Option<Instant> {
        None
    }

    /// Ends when the caller has given up.
    fn cancelled(&self) -> impl Future<Output = ()> + Send {
        std::future::pending()
    }

    /// Whether the calls in flight have their own cleaning up to do when the run is stopped. If so,
    /// they get [`GRACE`](crate::GRACE) before they are dropped.
    fn lingers(&self) -> bool {
        false
    }

    /// For a handler, on first use: JSON with `session`, `client`, `transport`, `accessMode`,
    /// `request`, `requestId` and `correlationId`.
    fn facts(&self) -> String {
        "{}".to_owned()
    }

    fn notify(&self, _: Notice) {}

    /// The answer as JSON. Without one, the handler gets as far as it can and ends as
    /// [`Stalled`](crate::Failure::Stalled).
    fn ask(&self, _: Question) -> Option<String> {
        None
    }
}

/// From `ctx.progress` and `ctx.log`.
#[derive(Debug, Clone, PartialEq)]
pub enum Notice {
    Progress {
        progress: f64,
        total: Option<f64>,
        message: Option<String>,
    },
    Log {
        level: String,
        /// JSON.
        data: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Question {
    pub topic: Topic,
    /// The handler's own, or one such as `elicit-1` that follows from the order of asking.
    pub key: String,
    /// A JSON object.
    pub params: String,
}

/// Which function of `ctx` asks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Elicit,
    Sample,
    Roots,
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
