//! Answers MCP messages, whichever transport brought them.

use std::time::Instant;

use bytes::{Buf, Bytes};
use futures_util::future::join_all;
use http::StatusCode;
use rmcp::{ErrorData, model::ErrorCode};
use serde_json::{Value, json, value::RawValue};
use toolgate_crds::ToolExposureMode;

use crate::{
    audit, code_mode,
    context::Context,
    metrics, pipeline,
    revision::Revision,
    rpc::{self, Payload, Reply, Request},
    session::Session,
    subscription::Subscription,
    tool_result::ToolResult,
};

const MAX_BATCH: usize = 64;

pub enum Outcome {
    /// A notification or a response, which gets no answer.
    Accepted,
    /// A request that the client took back.
    Cancelled,
    /// A response, with the status that it has over HTTP.
    Answer(StatusCode, Payload),
    Initialized(Session, Payload),
    Listen(Box<Subscription>),
}

/// How a request ended, for metrics and audit records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Success,
    ToolError,
    Refused(ErrorCode),
    Cancelled,
}

pub async fn respond(context: &Context<'_>, text: &[u8]) -> Outcome {
    if text.trim_ascii_start().starts_with(b"[") {
        Box::pin(batch(context, text))
            .await
            .unwrap_or_else(|error| malformed(None, &error))
    } else {
        message(context, text).await
    }
}

fn malformed(id: Option<&RawValue>, error: &ErrorData) -> Outcome {
    Outcome::Answer(StatusCode::BAD_REQUEST, rpc::error(id, error))
}

async fn batch(context: &Context<'_>, text: &[u8]) -> Result<Outcome, ErrorData> {
    let invalid = |message: String| ErrorData::invalid_request(message, None);
    let messages: Vec<&RawValue> = serde_json::from_slice(text).map_err(|e| rpc::unreadable(&e))?;
    let revision = Revision::declared(context.headers(), context.session)?;
    if revision > Revision::March2025 {
        return Err(invalid(format!("MCP {} has no batches", revision.as_str())));
    }
    if !(1..=MAX_BATCH).contains(&messages.len()) {
        return Err(invalid(format!("A batch holds 1 to {MAX_BATCH} messages")));
    }
    let outcomes = join_all(
        messages
            .iter()
            .map(|raw| message(context, raw.get().as_bytes())),
    );
    let mut answers = Vec::new();
    for outcome in outcomes.await {
        answers.push(rpc::to_vec(&match outcome {
            Outcome::Accepted | Outcome::Cancelled => continue,
            Outcome::Answer(_, answer) | Outcome::Initialized(_, answer) => answer,
            Outcome::Listen(subscription) => {
                let error = invalid("A subscription cannot be part of a batch".into());
                rpc::error(subscription.request(), &error)
            }
        }));
    }
    if answers.is_empty() {
        return Ok(Outcome::Accepted);
    }
    let array = [&b"["[..], &answers.join(&b','), b"]"].concat();
    Ok(Outcome::Answer(StatusCode::OK, rpc::payload(array)))
}

async fn message(context: &Context<'_>, text: &[u8]) -> Outcome {
    let request = match Request::parse(text) {
        Ok(Some(request)) => request,
        Ok(None) => return Outcome::Accepted,
        Err(bad) => return malformed(bad.id, &bad.error),
    };
    let Some(id) = request.id else {
        return notified(context, &request);
    };
    let mut report = Report {
        context,
        request: &request,
        started: Instant::now(),
        verdict: Verdict::Cancelled,
        bytes: 0,
    };
    let (outcome, verdict) = match Revision::of(&request, context.headers(), context.session) {
        Err(error) => (malformed(Some(id), &error), Verdict::Refused(error.code)),
        Ok(revision) => (method(context, &request, id, revision).await).unwrap_or_else(|error| {
            let status = match error.code {
                ErrorCode::METHOD_NOT_FOUND if revision.is_stateless() => StatusCode::NOT_FOUND,
                _ => StatusCode::OK,
            };
            let answer = Outcome::Answer(status, rpc::error(Some(id), &error));
            (answer, Verdict::Refused(error.code))
        }),
    };
    report.verdict = verdict;
    if let Outcome::Answer(_, answer) | Outcome::Initialized(_, answer) = &outcome {
        report.bytes = answer.remaining();
    }
    outcome
}

/// Counts and audits a request when dropped, so that one whose client left is not missed.
pub struct Report<'a> {
    pub context: &'a Context<'a>,
    pub request: &'a Request<'a>,
    pub started: Instant,
    pub verdict: Verdict,
    pub bytes: usize,
}

impl Drop for Report<'_> {
    fn drop(&mut self) {
        let server = self.context.server;
        metrics::request(&server.label, &self.request.method, self.verdict);
        if server.audit {
            audit::request(self);
        }
    }
}

fn notified(context: &Context, notification: &Request) -> Outcome {
    if let Err(error) = Revision::declared(context.headers(), context.session) {
        return malformed(None, &error);
    }
    if notification.method == "notifications/cancelled"
        && let (Some(session), Some(id)) = (context.session, notification.params.request_id)
    {
        context.gateway.in_flight.cancel(session.id, id);
    }
    Outcome::Accepted
}

async fn method(
    context: &Context<'_>,
    request: &Request<'_>,
    id: &RawValue,
    revision: Revision,
) -> Result<(Outcome, Verdict), ErrorData> {
    let (server, params) = (context.server, &request.params);
    let stateless = revision.is_stateless();
    let mut reply = Reply::to(id);
    if stateless {
        reply.field("resultType", &"complete");
        reply.field(
            "_meta",
            &json!({"io.modelcontextprotocol/serverInfo": server.info}),
        );
    }
    let cacheable = |reply: &mut Reply| {
        if stateless {
            reply.field("ttlMs", &server.cache_ms);
            reply.field("cacheScope", &server.cache_scope);
        }
    };
    let list = |mut reply: Reply, key, items: Bytes| {
        if params
            .cursor
            .as_ref()
            .is_some_and(|cursor| !cursor.is_empty())
        {
            return Err(ErrorData::invalid_params(
                "Unknown cursor: lists have one page",
                None,
            ));
        }
        cacheable(&mut reply);
        Ok(reply.finish_with(key, items))
    };
    let none = Bytes::from_static(b"[]");

    let answer = match &*request.method {
        "tools/call" => {
            let call = std::pin::pin!(call_tool(context, request));
            let result = match context.session {
                Some(session) => context.gateway.in_flight.run(session.id, id, call).await,
                None => Some(call.await),
            };
            let Some(result) = result.transpose()? else {
                return Ok((Outcome::Cancelled, Verdict::Cancelled));
            };
            result.write(&mut reply, revision);
            let verdict = if result.is_error {
                Verdict::ToolError
            } else {
                Verdict::Success
            };
            return Ok((Outcome::Answer(StatusCode::OK, reply.finish()), verdict));
        }
        "initialize" if !stateless => {
            let asked = required(&params.protocol_version, "protocolVersion")?;
            let session = Session::new(Revision::for_session(asked));
            reply.field("protocolVersion", &session.revision.as_str());
            introduce(&mut reply, &server.info);
            return Ok((
                Outcome::Initialized(session, reply.finish()),
                Verdict::Success,
            ));
        }
        "subscriptions/listen" if stateless => {
            let interests = *required(&params.notifications, "notifications")?;
            let subscription = Subscription::of_request(context, id, interests);
            return Ok((Outcome::Listen(Box::new(subscription)), Verdict::Success));
        }
        "server/discover" if stateless => {
            reply.field("supportedVersions", &Revision::supported());
            introduce(&mut reply, &server.info);
            cacheable(&mut reply);
            reply.finish()
        }
        "ping" if !stateless => reply.finish(),
        "tools/list" => list(reply, "tools", server.listing.clone())?,
        "prompts/list" => list(reply, "prompts", none)?,
        "resources/list" => list(reply, "resources", none)?,
        "resources/templates/list" => list(reply, "resourceTemplates", none)?,
        "prompts/get" => return Err(ErrorData::invalid_params("Unknown prompt", None)),
        "resources/read" => {
            let data = Some(json!({"uri": required(&params.uri, "uri")?}));
            return Err(ErrorData::invalid_params("Unknown resource", data));
        }
        _ => {
            return Err(ErrorData::new(
                ErrorCode::METHOD_NOT_FOUND,
                "Method not found",
                None,
            ));
        }
    };
    Ok((Outcome::Answer(StatusCode::OK, answer), Verdict::Success))
}

fn required<'a, T>(parameter: &'a Option<T>, name: &str) -> Result<&'a T, ErrorData> {
    let missing = || ErrorData::invalid_params(format!("params.{name} is missing"), None);
    parameter.as_ref().ok_or_else(missing)
}

fn introduce(reply: &mut Reply, info: &Value) {
    let capabilities = json!({"tools": {"listChanged": true}, "prompts": {}, "resources": {}});
    reply.field("capabilities", &capabilities);
    reply.field("serverInfo", info);
}

async fn call_tool(context: &Context<'_>, request: &Request<'_>) -> Result<ToolResult, ErrorData> {
    let invalid = |message: String| ErrorData::invalid_params(message, None);
    let endpoint = &context.server.endpoint;
    let name = required(&request.params.name, "name")?;
    let arguments = match request.params.arguments.map(RawValue::get) {
        None => json!({}),
        Some(text) if text.starts_with('{') => serde_json::from_str(text)
            .map_err(|error| invalid(format!("The arguments cannot be read: {error}")))?,
        Some(_) => return Err(invalid("params.arguments must be an object".into())),
    };
    if endpoint.has_code_mode()
        && let Some(tool) = code_mode::Tool::named(name)
    {
        // Boxed, so that direct calls do not carry the state of a script around.
        return Box::pin(tool.call(context, arguments)).await;
    }
    let found = endpoint.catalog.find(name);
    if endpoint.mode == ToolExposureMode::Code {
        return Err(invalid(match found {
            Some(tool) => format!(
                "Tools are called from scripts here: use execute_code with api[{:?}]({{...}})",
                tool.name
            ),
            None => {
                "Unknown tool. Find tools with search_tools, and call them with execute_code".into()
            }
        }));
    }
    let tool = found.ok_or_else(|| invalid(pipeline::unknown_tool(&endpoint.catalog, name)))?;
    Ok(match pipeline::call(context, tool, arguments).await {
        Ok(answer) => ToolResult::of_answer(context.server, answer),
        Err(failure) => ToolResult::error(failure.message),
    })
}
