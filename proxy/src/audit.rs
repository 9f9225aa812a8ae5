//! Audit records: one line of JSON each, on the log stream, under reShapr's attribute names.
//!
//! They hold no arguments and no results, except the code of a script.

use std::time::{Instant, SystemTime};

use aws_lc_rs::digest::{SHA256, digest};
use opentelemetry::TraceId;
use serde_json::{Value, json};

use crate::{
    auth::Denial,
    code_mode,
    context::Context,
    dispatch::Verdict,
    failure::FailureKind,
    log::write_log_line,
    observe::{Parent, Report},
};

const MAX_NAME_CHARS: usize = 256;

pub fn request(report: &Report) {
    let (context, request) = (report.context, report.request);
    let reason = match report.verdict {
        Verdict::Success => None,
        Verdict::InputRequired => Some("input_required"),
        Verdict::Failed(kind) | Verdict::Refused(_, kind) => Some(kind.code()),
    };
    let mut record = json!({
        "event.duration": report.started.elapsed().as_millis() as u64,
        "mcp.request.id": request.id,
        "mcp.response.size": report.bytes,
    });
    if let Some(target) = request.target() {
        record["mcp.target.name"] = clipped(target, MAX_NAME_CHARS).into();
    }
    if let Verdict::Refused(code, _) = report.verdict {
        record["mcp.error.code"] = code.0.into();
    }
    if let Some(code) = script(report) {
        let hash = digest(&SHA256, code.as_bytes());
        record["mcp.code.hash"] = hex::encode(&hash.as_ref()[..6]).into();
        record["mcp.code"] = clipped(&code, context.server.limits.code_chars).into();
    }
    let trace = report.span.trace_id();
    write(context, trace, &request.method, reason, record);
}

/// A request that was not let in.
pub fn denial(context: &Context, denial: Denial) {
    let record = json!({"http.response.status_code": denial.status().as_u16()});
    write(
        context,
        None,
        "authentication",
        Some(denial.reason()),
        record,
    );
}

/// A request that was let in, but whose message could not be read.
pub fn unread(context: &Context, kind: FailureKind) {
    write(context, None, "message", Some(kind.code()), json!({}));
}

/// A call that a script made. It is written when dropped, so that one cut short is not missed.
pub struct InnerCall<'a> {
    context: &'a Context<'a>,
    trace: Option<TraceId>,
    tool: String,
    started: Instant,
    pub failure: Option<FailureKind>,
}

impl<'a> InnerCall<'a> {
    pub fn start(context: &'a Context<'a>, parent: Parent, tool: &str) -> Option<Self> {
        context.server.audit.then(|| Self {
            context,
            trace: parent.span.trace_id(),
            tool: clipped(tool, MAX_NAME_CHARS),
            started: Instant::now(),
            failure: Some(FailureKind::Cancelled),
        })
    }
}

impl Drop for InnerCall<'_> {
    fn drop(&mut self) {
        let record = json!({
            "event.duration": self.started.elapsed().as_millis() as u64,
            "mcp.target.name": self.tool,
        });
        write(
            self.context,
            self.trace,
            "script/call",
            self.failure.map(FailureKind::code),
            record,
        );
    }
}

fn script(report: &Report) -> Option<String> {
    if report.code_mode_tool()? != code_mode::Tool::Execute {
        return None;
    }
    // Read as the call reads them, so that both take the same one of two `code` keys.
    let arguments: Value = serde_json::from_str(report.request.params.arguments?.get()).ok()?;
    arguments["code"].as_str().map(str::to_owned)
}

/// For a request without a span.
fn trace_of_headers(context: &Context) -> Option<TraceId> {
    let parent = context.headers()?.get("traceparent")?.to_str().ok()?;
    TraceId::from_hex(parent.split('-').nth(1).filter(|id| id.len() == 32)?).ok()
}

fn clipped(text: &str, chars: usize) -> String {
    text.chars().take(chars).collect()
}

fn write(
    context: &Context,
    trace: Option<TraceId>,
    action: &str,
    failure: Option<&str>,
    details: Value,
) {
    let server = context.server;
    if !server.audit {
        return;
    }
    let token = context.caller.token.as_ref();
    let mut record = json!({
        "log.type": "audit",
        "time": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
        "event.action": clipped(action, MAX_NAME_CHARS),
        "event.outcome": if failure.is_some() { "failure" } else { "success" },
        "event.reason": failure,
        "correlation.id": context.correlation_id(),
        "trace.id": trace.or_else(|| trace_of_headers(context)).map(|id| id.to_string()),
        "exposition": server.label,
        "organization.id": server.organization,
        "service.id": server.service.id,
        "service.name": server.service.name,
        "service.version": server.service.version,
        "user.id": token.map(|_| &context.caller.identity.subject),
        "user.issuer": token.map(|token| &token.issuer),
        "source.ip": context.http.map(|http| http.address),
        "mcp.session.id": context.session.map(|session| hex::encode(session.id)),
    });
    if let (Value::Object(record), Value::Object(details)) = (&mut record, details) {
        record.extend(details);
        record.retain(|_, value| !value.is_null());
    }
    // Not through the logger, so that no log level can switch the records off.
    write_log_line(&record.to_string()).ok();
}
