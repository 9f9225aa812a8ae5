//! `execute_code`: runs a script whose calls re-enter the pipeline.

mod journal;
mod tools;

use std::time::Duration;

use rmcp::ErrorData;
use serde_json::{Value, json};
use toolgate_catalog::Catalog;
use toolgate_sandbox::{Failure, Run};

use crate::{Limits, context::Context, metrics, tool_result::ToolResult};
use tools::Tools;

pub fn definition(catalog: &Catalog, limits: &Limits) -> Value {
    let read_only = catalog.tools().iter().all(|tool| tool.hints.read_only);
    let destructive = catalog.tools().iter().any(|tool| tool.hints.destructive);
    let description = format!(
        "Runs JavaScript or TypeScript that calls this API, and gives back what it returns, as JSON. \
         Find tools with search_tools and read their types with get_api_types first.\n\
         `api.tool_name({{...}})` returns {{ok, status, headers, content, error}}; the answer is in \
         `content`. A failed call does not throw: check `ok`. Calls run in order, with or without \
         `await`; those in `Promise.all` run at once. `rs.fail(message, data)` ends with an error. \
         Integers beyond 2^53 are strings. Answers can be large, so return only what you need. \
         There is no fetch, import or file access, nothing is kept between runs, and a failed run \
         undoes no call.\n\
         Limits: {} calls, {} ms, {} characters of code, {} of result.",
        limits.tool_calls, limits.timeout_ms, limits.code_chars, limits.result_chars
    );
    let code = "Such as: const r = api.get_items({limit: 50}); \
                return r.ok ? r.content.map(i => i.name) : r.error;";
    json!({
        "name": "execute_code",
        "description": description,
        "inputSchema": {
            "type": "object",
            "properties": {"code": {"type": "string", "description": code}},
            "required": ["code"],
            "additionalProperties": false,
        },
        "annotations": {
            "readOnlyHint": read_only,
            "destructiveHint": destructive,
            "idempotentHint": read_only,
        },
    })
}

pub async fn call(context: &Context<'_>, arguments: &Value) -> Result<ToolResult, ErrorData> {
    let Some(code) = arguments["code"].as_str() else {
        let message = "execute_code needs the argument `code`, a string";
        return Err(ErrorData::invalid_params(message, None));
    };
    let tools = Tools::new(context);
    let limits = sandbox_limits(&context.server.limits);
    let Run { result, logs, .. } = context.gateway.sandbox.run(code, &limits, &tools).await;
    metrics::script_run(result.as_ref().map_or_else(Failure::kind, |_| "success"));

    let (mut result, calls) = match result {
        Ok(json) => (ToolResult::text(json), None),
        Err(failure @ (Failure::Empty | Failure::CodeTooLong { .. })) => {
            return Err(ErrorData::invalid_params(failure.to_string(), None));
        }
        // Clients parse this text, so nothing is added to it.
        Err(Failure::Declared(json)) => (ToolResult::error(json), tools.journal().report()),
        // Some clients show the first item alone, and the calls must not go unseen.
        Err(failure) => match tools.journal().report() {
            Some(calls) => (ToolResult::error(format!("{failure}\n\n{calls}")), None),
            None => (ToolResult::error(failure.to_string()), None),
        },
    };
    if !logs.is_empty() {
        result.note(format!("Console output:\n{logs}"));
    }
    if let Some(calls) = calls {
        result.note(calls);
    }
    Ok(result)
}

fn sandbox_limits(plan: &Limits) -> toolgate_sandbox::Limits {
    let usual = toolgate_sandbox::Limits::default();
    toolgate_sandbox::Limits {
        memory_pages: plan.memory_pages,
        timeout: Duration::from_millis(plan.timeout_ms),
        code_chars: plan.code_chars,
        result_chars: plan.result_chars,
        // An answer and its index must fit, however far the plan raises the size of answers.
        held_bytes: usual.held_bytes.max(plan.response_bytes.saturating_mul(6)),
        ..usual
    }
}
