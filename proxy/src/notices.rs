//! Progress and log messages, from handlers to the client.

use std::time::{Duration, Instant};

use http::header::ACCEPT;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolgate_sandbox::Notice;

use crate::{
    context::Context,
    revision::Revision,
    rpc::{self, Meta},
    script::well_formed,
};

/// After this many messages, a request sends one in each [`PACE`] and drops the others.
const BURST: usize = 200;
const PACE: Duration = Duration::from_millis(50);
const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

pub struct Notices<'a> {
    meta: &'a Meta<'a>,
    revision: Revision,
    sent: Mutex<Sent>,
}

#[derive(Default)]
struct Sent {
    count: usize,
    bytes: usize,
    last: Option<Instant>,
    progress: Option<f64>,
}

impl<'a> Notices<'a> {
    pub fn new(meta: &'a Meta<'a>, revision: Revision) -> Self {
        Self {
            meta,
            revision,
            sent: Mutex::default(),
        }
    }

    pub fn send(&self, context: &Context, tool: &str, notice: Notice) {
        let mut sent = self.sent.lock();
        let is_hasty = sent.count >= BURST && sent.last.is_some_and(|last| last.elapsed() < PACE);
        if is_hasty || sent.bytes >= MAX_BYTES || !takes_events(context) {
            return;
        }
        let (method, mut params) = match notice {
            Notice::Progress {
                progress,
                total,
                message,
            } => {
                // MCP wants each to be more than the last, which a resumed handler's are not.
                if self.meta.progress_token.is_none() || sent.progress >= Some(progress) {
                    return;
                }
                sent.progress = Some(progress);
                let params = json!({
                    "progressToken": self.meta.progress_token,
                    "progress": number(progress),
                    "total": total.map(number),
                    "message": message,
                });
                ("notifications/progress", params)
            }
            Notice::Log { level, data } => {
                let level = serde_json::from_value::<Level>(level.into()).ok();
                if self
                    .least_level(context)
                    .is_none_or(|least| level < Some(least))
                {
                    return;
                }
                let data: Value = serde_json::from_str(&well_formed(&data)).unwrap_or_default();
                (
                    "notifications/message",
                    json!({"level": level, "logger": tool, "data": data}),
                )
            }
        };
        if let Value::Object(params) = &mut params {
            params.retain(|key, value| key == "data" || !value.is_null());
        }
        let message = json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string();
        sent.count += 1;
        sent.bytes += message.len();
        sent.last = Some(Instant::now());
        context.link.send(rpc::payload(message));
    }

    fn least_level(&self, context: &Context) -> Option<Level> {
        if self.revision.is_stateless() {
            return self.meta.log_level;
        }
        let chosen = context
            .session
            .and_then(|session| context.gateway.log_levels().get(&session.id));
        chosen.or(Some(Level::Info))
    }
}

fn takes_events(context: &Context) -> bool {
    context.headers().is_none_or(|headers| {
        let mut accepted = headers
            .get_all(ACCEPT)
            .iter()
            .filter_map(|value| value.to_str().ok());
        accepted.any(|types| types.contains("text/event-stream"))
    })
}

/// `3`, not `3.0`.
fn number(value: f64) -> Value {
    match value as i64 {
        whole if whole as f64 == value => whole.into(),
        _ => value.into(),
    }
}
