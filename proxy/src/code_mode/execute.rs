//! `execute_code`: runs a script whose calls re-enter the pipeline.

mod journal;
mod tools;

use std::time::Duration;

use rmcp::ErrorData;
use serde_json::{Value, json};
use toolgate_catalog::Tool;
use toolgate_sandbox::{Failure, Run};

use crate::{Limits, context::Context, failure::FailureKind, metrics, tool_result::ToolResult};
use tools::Tools;

pub fn definition(tools: &[&Tool], limits: &Limits) -> Value {
    let read_only = tools.iter().all(|tool| tool.hints.read_only);
    let destructive = tools.iter().any(|tool| tool.hints.destructive);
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
    // A script must not start, and change things, if it would then lack the user's credential.
    let server = context.server;
    if server.credentials.settings.use_elicitation
        && let Err(missing) = server.credentials.proof(context).await
    {
        return Ok(missing.into());
    }
    let _admitted = match server.load.admit_script(context) {
        Ok(admitted) => admitted,
        Err(busy) => {
            metrics::script_run(busy.kind.code());
            return Ok(busy.into());
        }
    };
    let tools = Tools::new(context);
    let limits = sandbox_limits(&context.server.limits);
    let Run { result, logs, .. } = context.gateway.sandbox.run(code, &limits, &tools).await;
    metrics::script_run(result.as_ref().map_or_else(Failure::kind, |_| "success"));

    let (mut result, calls) = match result.map_err(|failure| (kind_of(&failure), failure)) {
        Ok(json) => (ToolResult::text(json), None),
        Err((kind, failure @ (Failure::Empty | Failure::CodeTooLong { .. }))) => {
            return Err(
                context.reported(ErrorData::invalid_params(failure.to_string(), None), kind)
            );
        }
        // Clients parse this text, so nothing is added to it.
        Err((kind, Failure::Declared(json))) => {
            (ToolResult::error(kind, json), tools.journal().report())
        }
        Err((kind, failure)) => {
            let mut text = failure.to_string();
            if kind == FailureKind::Internal {
                context.warn(&text);
                text = format!(
                    "The sandbox failed. The log has the cause under {}",
                    context.correlation_id()
                );
            }
            // Some clients show the first item alone, and the calls must not go unseen.
            text.extend(tools.journal().report().map(|calls| format!("\n\n{calls}")));
            (ToolResult::error(kind, text), None)
        }
    };
    if !logs.is_empty() {
        result.note(format!("Console output:\n{logs}"));
    }
    if let Some(calls) = calls {
        result.note(calls);
    }
    Ok(result)
}

fn kind_of(failure: &Failure) -> FailureKind {
    match failure {
        Failure::CodeTooLong { .. } => FailureKind::InputTooLarge,
        Failure::Busy { .. } => FailureKind::Busy,
        Failure::Timeout(_) => FailureKind::Timeout,
        Failure::Memory { .. } | Failure::Held { .. } | Failure::ResultTooLong { .. } => {
            FailureKind::OutputTooLarge
        }
        Failure::Internal(_) => FailureKind::Internal,
        // The script is the input.
        _ => FailureKind::InvalidInput,
    }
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
