//! Answers MCP messages, whichever transport brought them.

use std::time::Instant;

use bytes::{Buf, Bytes};
use http::StatusCode;
use rmcp::{ErrorData, model::ErrorCode};
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    audit, batch,
    call::call_tool,
    context::Context,
    elicitation::{self, Asking},
    failure::{Failure, FailureKind},
    metrics,
    revision::Revision,
    rpc::{self, Payload, Reply, Request, required},
    session::Session,
    subscription::Subscription,
};

/// Outside the range that JSON-RPC and MCP reserve, as the spec asks.
const TOO_MANY_REQUESTS: ErrorCode = ErrorCode(429);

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
    InputRequired,
    /// A tool error, or a request that was cut short.
    Failed(FailureKind),
    /// A protocol error.
    Refused(ErrorCode, FailureKind),
}

pub async fn respond(context: &Context<'_>, text: &[u8]) -> Outcome {
    if text.trim_ascii_start().starts_with(b"[") {
        Box::pin(batch::respond(context, text))
            .await
            .unwrap_or_else(|error| unread(context, None, error))
    } else {
        message(context, text).await
    }
}

fn unread(context: &Context, id: Option<&RawValue>, error: ErrorData) -> Outcome {
    if let Err(busy) = context.server.load.admit_request(context) {
        return Outcome::Answer(
            StatusCode::TOO_MANY_REQUESTS,
            rpc::error(id, &too_many(context, busy)),
        );
    }
    audit::unread(context, FailureKind::InvalidInput);
    refuse(context, id, StatusCode::BAD_REQUEST, error).0
}

type Served = (Outcome, Verdict);

fn refuse(
    context: &Context,
    id: Option<&RawValue>,
    status: StatusCode,
    error: ErrorData,
) -> Served {
    let kind = match error.code {
        TOO_MANY_REQUESTS => FailureKind::Busy,
        elicitation::URL_ELICITATION_REQUIRED | ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY => {
            FailureKind::CredentialMissing
        }
        _ => FailureKind::InvalidInput,
    };
    let error = context.reported(error, kind);
    (
        Outcome::Answer(status, rpc::error(id, &error)),
        Verdict::Refused(error.code, kind),
    )
}

pub fn too_many(context: &Context, busy: Failure) -> ErrorData {
    context.reported(
        ErrorData::new(TOO_MANY_REQUESTS, busy.message, None),
        busy.kind,
    )
}

pub async fn message(context: &Context<'_>, text: &[u8]) -> Outcome {
    let request = match Request::parse(text) {
        Ok(Some(request)) => request,
        Ok(None) => return Outcome::Accepted,
        Err(bad) => return unread(context, bad.id, bad.error),
    };
    let Some(id) = request.id else {
        return notified(context, &request);
    };
    let mut report = Report {
        context,
        request: &request,
        started: Instant::now(),
        verdict: Verdict::Failed(FailureKind::Cancelled),
        bytes: 0,
    };
    let (outcome, verdict) = serve(context, &request, id).await;
    report.verdict = verdict;
    if let Outcome::Answer(_, answer) | Outcome::Initialized(_, answer) = &outcome {
        report.bytes = answer.remaining();
    }
    outcome
}

async fn serve(context: &Context<'_>, request: &Request<'_>, id: &RawValue) -> Served {
    let invalid = |status, error| refuse(context, Some(id), status, error);
    if let Err(busy) = context.server.load.admit_request(context) {
        return invalid(StatusCode::TOO_MANY_REQUESTS, too_many(context, busy));
    }
    let revision = match Revision::of(request, context.headers(), context.session) {
        Ok(revision) => revision,
        Err(error) => return invalid(StatusCode::BAD_REQUEST, error),
    };
    let served = match &*request.method {
        "tools/call" => {
            let call = std::pin::pin!(tools_call(context, request, id, revision));
            let cancelled = Ok((Outcome::Cancelled, Verdict::Failed(FailureKind::Cancelled)));
            match context.session {
                Some(session) => context
                    .gateway
                    .in_flight
                    .run(session.id, id, call)
                    .await
                    .unwrap_or(cancelled),
                None => call.await,
            }
        }
        _ => method(context, request, id, revision).map(|outcome| (outcome, Verdict::Success)),
    };
    served.unwrap_or_else(|error| match error.code {
        ErrorCode::METHOD_NOT_FOUND if revision.is_stateless() => {
            invalid(StatusCode::NOT_FOUND, error)
        }
        TOO_MANY_REQUESTS => invalid(StatusCode::TOO_MANY_REQUESTS, error),
        _ => invalid(StatusCode::OK, error),
    })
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
        return unread(context, None, error);
    }
    if notification.method == "notifications/cancelled"
        && let (Some(session), Some(id)) = (context.session, notification.params.request_id)
    {
        context.gateway.in_flight.cancel(session.id, id);
    }
    Outcome::Accepted
}

/// Starts a result. `error` is the `_meta` of a failure.
fn reply(
    context: &Context,
    id: &RawValue,
    revision: Revision,
    kind: &str,
    error: Option<Value>,
) -> Reply {
    #[derive(Serialize)]
    struct Meta<'a> {
        #[serde(
            rename = "io.modelcontextprotocol/serverInfo",
            skip_serializing_if = "Option::is_none"
        )]
        server: Option<&'a RawValue>,
        #[serde(flatten)]
        error: Option<Value>,
    }
    let mut reply = Reply::to(id);
    let server = revision.is_stateless().then_some(&*context.server.info);
    if server.is_some() {
        reply.field("resultType", &kind);
    }
    if server.is_some() || error.is_some() {
        reply.field("_meta", &Meta { server, error });
    }
    reply
}

async fn tools_call(
    context: &Context<'_>,
    request: &Request<'_>,
    id: &RawValue,
    revision: Revision,
) -> Result<Served, ErrorData> {
    let mut result = call_tool(context, &request.params).await?;
    if result.failure == Some(FailureKind::CredentialMissing) {
        result = match Box::pin(elicitation::ask(context, &request.params, revision)).await {
            // Nothing ran the first time.
            Ok(Asking::Done) => Box::pin(call_tool(context, &request.params)).await?,
            Ok(Asking::Error(status, error)) => {
                return Ok(refuse(context, Some(id), status, error));
            }
            Ok(Asking::InputRequired { requests, state }) => {
                let mut reply = reply(context, id, revision, "input_required", None);
                reply.field("inputRequests", &requests);
                reply.field("requestState", &state);
                return Ok((
                    Outcome::Answer(StatusCode::OK, reply.finish()),
                    Verdict::InputRequired,
                ));
            }
            Err(failure) => failure.into(),
        };
    }
    let error = result.failure.map(|kind| context.report(kind));
    let mut reply = reply(context, id, revision, "complete", error);
    result.write(&mut reply, revision);
    let verdict = result.failure.map_or(Verdict::Success, Verdict::Failed);
    Ok((Outcome::Answer(StatusCode::OK, reply.finish()), verdict))
}

/// Every method but `tools/call`.
fn method(
    context: &Context,
    request: &Request,
    id: &RawValue,
    revision: Revision,
) -> Result<Outcome, ErrorData> {
    let (server, params) = (context.server, &request.params);
    let stateless = revision.is_stateless();
    let mut reply = reply(context, id, revision, "complete", None);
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
        "initialize" if !stateless => {
            let asked = required(&params.protocol_version, "protocolVersion")?;
            let session = Session::new(Revision::for_session(asked));
            reply.field("protocolVersion", &session.revision.as_str());
            introduce(&mut reply, &server.info);
            return Ok(Outcome::Initialized(session, reply.finish()));
        }
        "subscriptions/listen" if stateless => {
            let interests = *required(&params.notifications, "notifications")?;
            let subscription = Subscription::of_request(context, id, interests)
                .map_err(|busy| too_many(context, busy))?;
            return Ok(Outcome::Listen(Box::new(subscription)));
        }
        "server/discover" if stateless => {
            reply.field("supportedVersions", &Revision::supported());
            introduce(&mut reply, &server.info);
            cacheable(&mut reply);
            reply.finish()
        }
        "ping" if !stateless => reply.finish(),
        "tools/list" => list(
            reply,
            "tools",
            server.listing.of(context.surface(), &server.limits),
        )?,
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
    Ok(Outcome::Answer(StatusCode::OK, answer))
}

fn introduce(reply: &mut Reply, info: &RawValue) {
    let capabilities = json!({"tools": {"listChanged": true}, "prompts": {}, "resources": {}});
    reply.field("capabilities", &capabilities);
    reply.field("serverInfo", &info);
}
