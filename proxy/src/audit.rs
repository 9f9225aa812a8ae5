//! Audit records: one line of JSON each, on the log stream, under reShapr's attribute names.
//!
//! They hold no arguments and no results, except the code of a script.

use std::{io::Write, net::IpAddr, time::SystemTime};

use aws_lc_rs::digest::{SHA256, digest};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    code_mode,
    dispatch::{Report, Verdict},
    exposition::Server,
};

const MAX_NAME_CHARS: usize = 256;

pub fn request(report: &Report) {
    let (context, request) = (report.context, report.request);
    let server = context.server;
    let mut record = json!({
        "event.action": clipped(&request.method, MAX_NAME_CHARS),
        "event.outcome": if report.verdict == Verdict::Success { "success" } else { "failure" },
        "event.duration": report.started.elapsed().as_millis() as u64,
        "mcp.request.id": request.id,
        "mcp.response.size": report.bytes,
    });
    if let Some(session) = context.session {
        record["mcp.session.id"] = hex::encode(session.id).into();
    }
    if let Some(target) = request.target() {
        record["mcp.target.name"] = clipped(target, MAX_NAME_CHARS).into();
    }
    match report.verdict {
        Verdict::Refused(code) => record["mcp.error.code"] = code.0.into(),
        Verdict::Cancelled => record["event.reason"] = "cancelled".into(),
        Verdict::Success | Verdict::ToolError => {}
    }
    if let Some(code) = script(report) {
        let hash = digest(&SHA256, code.as_bytes());
        record["mcp.code.hash"] = hex::encode(&hash.as_ref()[..6]).into();
        record["mcp.code"] = clipped(&code, server.limits.code_chars).into();
    }
    write(server, context.caller.map(|caller| caller.address), record);
}

pub fn wrong_api_key(server: &Server, caller: IpAddr) {
    let record = json!({
        "event.action": "authentication",
        "event.outcome": "failure",
        "event.reason": "invalid_api_key",
        "http.response.status_code": 401,
    });
    write(server, Some(caller), record);
}

fn script(report: &Report) -> Option<String> {
    #[derive(Deserialize)]
    struct Arguments {
        code: String,
    }
    let tool = code_mode::Tool::named(report.request.target()?)?;
    if tool != code_mode::Tool::Execute || !report.context.server.endpoint.has_code_mode() {
        return None;
    }
    let arguments: Arguments = serde_json::from_str(report.request.params.arguments?.get()).ok()?;
    Some(arguments.code)
}

fn clipped(text: &str, chars: usize) -> String {
    text.chars().take(chars).collect()
}

fn write(server: &Server, caller: Option<IpAddr>, mut record: Value) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    record["log.type"] = "audit".into();
    record["time"] = now.as_secs_f64().into();
    record["exposition"] = server.label.as_str().into();
    record["organization.id"] = server.organization.as_str().into();
    record["service.name"] = server.service.0.as_str().into();
    record["service.version"] = server.service.1.as_str().into();
    if let Some(address) = caller {
        record["source.ip"] = address.to_string().into();
    }
    // Not through the logger, so that no log level can switch the records off.
    std::io::stderr()
        .write_all(format!("{record}\n").as_bytes())
        .ok();
}
