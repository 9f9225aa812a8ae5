//! `execute_code`: runs a script whose calls re-enter the pipeline.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::{ErrorData, model::ErrorCode};
use serde_json::{Value, json};
use toolgate_catalog::Catalog;
use toolgate_sandbox::{Failure, Host, Reply, ReplyError, ToolCall};

use crate::{
    Limits,
    answer::Body,
    context::Context,
    metrics,
    pipeline::{self, FailureKind},
    tool_result::ToolResult,
};

pub fn definition(catalog: &Catalog, limits: &Limits) -> Value {
    let read_only = catalog.tools().iter().all(|tool| tool.hints.read_only);
    let destructive = catalog.tools().iter().any(|tool| tool.hints.destructive);
    json!({
        "name": "execute_code",
        "description": format!("Runs JavaScript that makes up to {} tool calls.", limits.tool_calls),
        "inputSchema": {
            "type": "object",
            "properties": {"code": {"type": "string"}},
            "required": ["code"],
            "additionalProperties": false,
        },
        "annotations": {"readOnlyHint": read_only, "destructiveHint": destructive, "idempotentHint": read_only},
    })
}

pub async fn call(context: &Context<'_>, arguments: &Value) -> Result<ToolResult, ErrorData> {
    let plan = &context.server.limits;
    let limits = toolgate_sandbox::Limits {
        memory_pages: plan.memory_pages,
        timeout: Duration::from_millis(plan.timeout_ms),
        code_chars: plan.code_chars,
        result_chars: plan.result_chars,
        ..Default::default()
    };
    let code = arguments["code"].as_str().unwrap_or_default();
    let tools = Tools {
        context,
        calls: AtomicUsize::new(0),
    };
    let run = context.gateway.sandbox.run(code, &limits, &tools).await;
    metrics::script_run(
        run.result
            .as_ref()
            .map_or_else(Failure::kind, |_| "success"),
    );
    let mut result = match run.result {
        Ok(json) => ToolResult::text(json),
        Err(failure @ (Failure::Empty | Failure::CodeTooLong { .. })) => {
            return Err(ErrorData::invalid_params(failure.to_string(), None));
        }
        Err(failure) => ToolResult::error(failure.to_string()),
    };
    if !run.logs.is_empty() {
        result.note(run.logs);
    }
    Ok(result)
}

struct Tools<'a> {
    context: &'a Context<'a>,
    calls: AtomicUsize,
}

impl Tools<'_> {
    fn catalog(&self) -> &Catalog {
        &self.context.server.endpoint.catalog
    }

    async fn attempt(&self, call: ToolCall) -> Result<Reply, ReplyError> {
        let error = |code: ErrorCode, message| ReplyError {
            code: code.0,
            message,
        };
        let server = self.context.server;
        let budget = server.limits.tool_calls;
        if self.calls.fetch_add(1, Ordering::Relaxed) >= budget {
            let message = format!("Maximum number of tool calls ({budget}) reached");
            return Err(error(ErrorCode::INVALID_REQUEST, message));
        }
        let tool = self
            .catalog()
            .find(&call.tool)
            .filter(|_| call.service.is_none())
            .ok_or_else(|| {
                let unknown = pipeline::unknown_tool(self.catalog(), &call.tool);
                error(
                    ErrorCode::INVALID_PARAMS,
                    format!("Not on the allow-list. {unknown}"),
                )
            })?;
        let arguments = serde_json::from_str(&call.arguments)
            .map_err(|cause| error(ErrorCode::INVALID_PARAMS, cause.to_string()))?;
        let answer = pipeline::call(self.context, tool, arguments)
            .await
            .map_err(|failure| match failure.kind {
                FailureKind::InvalidInput => error(ErrorCode::INVALID_PARAMS, failure.message),
                _ => error(ErrorCode::INTERNAL_ERROR, failure.message),
            })?;
        let headers = server.endpoint.response_headers.for_script(&answer.headers);
        let status = answer.status.as_u16();
        Ok(Reply {
            ok: !answer.is_error(),
            status: Some(status),
            headers: (headers.iter())
                .map(|(name, value)| {
                    (
                        name.to_string(),
                        String::from_utf8_lossy(value.as_bytes()).into(),
                    )
                })
                .collect(),
            error: answer.is_error().then(|| ReplyError {
                code: status.into(),
                message: answer.status_line(),
            }),
            content: match answer.body {
                Body::Text(text) => text.into_bytes(),
                Body::Binary { media_type, bytes } => {
                    json!({"mimeType": media_type, "base64": BASE64_STANDARD.encode(bytes)})
                        .to_string()
                        .into()
                }
            },
        })
    }
}

impl Host for Tools<'_> {
    async fn call(&self, call: ToolCall) -> Reply {
        self.attempt(call).await.unwrap_or_else(|error| Reply {
            error: Some(error),
            ..Reply::default()
        })
    }

    fn has_tool(&self, name: &str) -> bool {
        self.catalog().find(name).is_some()
    }

    fn tool_names(&self) -> Vec<&str> {
        self.catalog()
            .tools()
            .iter()
            .map(|tool| tool.name.as_str())
            .collect()
    }

    fn nearest_tool(&self, name: &str) -> Option<&str> {
        self.catalog().nearest(name)
    }
}
