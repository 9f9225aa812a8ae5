//! `execute_code`: runs a script whose calls re-enter the pipeline.

use std::{pin::pin, time::Duration};

use rmcp::ErrorData;
use serde_json::{Value, json};
use toolgate_catalog::Tool;
use toolgate_sandbox::{Failure, Run};

use crate::{
    Limits,
    call::{Called, ToolRequest},
    context::Context,
    failure::FailureKind,
    pipeline::Origin,
    script::{self, Author, Budget, Host, Tree},
    tool_result::ToolResult,
};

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

pub async fn call(
    context: &Context<'_>,
    origin: Origin<'_>,
    request: &ToolRequest<'_>,
    arguments: &Value,
) -> Result<Called, ErrorData> {
    let Some(code) = arguments["code"].as_str() else {
        let message = "execute_code needs the argument `code`, a string";
        return Err(ErrorData::invalid_params(message, None));
    };
    let server = context.server;
    if request.may_ask_for_credentials(server) {
        let catalog = &server.endpoint.catalog;
        let tools = Vec::from_iter(
            context
                .surface()
                .tools()
                .filter_map(|tool| catalog.custom(tool)),
        );
        if let Some(called) = Box::pin(script::lacking_credential(context, true, &tools)).await {
            return Ok(called);
        }
    }
    let budget = Budget {
        calls: server.limits.tool_calls,
        time: Duration::from_millis(server.limits.timeout_ms),
    };
    let tree = Tree::new(context, request, budget);
    let host = Host::new(context, &tree, origin, Author::Caller { code });
    let mut result = match tree.run(pin!(host.run(String::new()))).await {
        None => return Ok(Called::paused(&tree)),
        Some(Err(busy)) => busy.into(),
        Some(Ok(run)) => result_of(context, run, &host)?,
    };
    if request.message.params.meta.timeline {
        let timeline = host.journal().timeline(tree.elapsed());
        result.meta.insert("toolgate/timeline".into(), timeline);
    }
    Ok(Called::Done(result))
}

fn result_of(context: &Context, run: Run, host: &Host) -> Result<ToolResult, ErrorData> {
    let (mut result, calls) = match run.result.map_err(|failure| (kind_of(&failure), failure)) {
        Ok(json) => (ToolResult::text(json), None),
        Err((kind, failure @ (Failure::Empty | Failure::CodeTooLong { .. }))) => {
            return Err(
                context.reported(ErrorData::invalid_params(failure.to_string(), None), kind)
            );
        }
        // Clients parse this text, so nothing is added to it.
        Err((kind, Failure::Declared(json))) => {
            (ToolResult::error(kind, json), host.journal().report())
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
            text.extend(host.journal().report().map(|calls| format!("\n\n{calls}")));
            (ToolResult::error(kind, text), None)
        }
    };
    if !run.logs.is_empty() {
        result.note(format!("Console output:\n{}", run.logs));
    }
    if let Some(calls) = calls {
        result.note(calls);
    }
    Ok(result)
}

fn kind_of(failure: &Failure) -> FailureKind {
    match failure {
        Failure::Internal(_) => FailureKind::Internal,
        // The script is the input.
        _ => script::kind_of_limit(failure).unwrap_or(FailureKind::InvalidInput),
    }
}
