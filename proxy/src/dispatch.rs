//! Answers MCP messages, whichever transport brought them.

use bytes::{Buf, Bytes};
use http::StatusCode;
use rmcp::{ErrorData, model::ErrorCode};
use serde::Serialize;
use serde_json::{Map, Value, json, value::RawValue};

use crate::{
    asking::{Capabilities, InputRequired},
    audit, batch, call, content,
    context::Context,
    elicitation::{self, Asking},
    exposition::Server,
    failure::{Failure, FailureKind},
    link::Stop,
    observe::{Parent, Report},
    revision::Revision,
    rpc::{self, Payload, Reply, Request, required},
    session::Session,
    subscription::Subscription,
    workload,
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

pub type Served = (Outcome, Verdict);

pub fn refuse(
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
    let mut report = Report::start(context, &request);
    let (outcome, verdict) = serve(context, report.parent(), &request, id).await;
    report.verdict = verdict;
    if let Outcome::Answer(_, answer) | Outcome::Initialized(_, answer) = &outcome {
        report.bytes = answer.remaining();
    }
    outcome
}

async fn serve(
    context: &Context<'_>,
    parent: Parent<'_>,
    request: &Request<'_>,
    id: &RawValue,
) -> Served {
    let invalid = |status, error| refuse(context, Some(id), status, error);
    if let Err(busy) = context.server.load.admit_request(context) {
        return invalid(StatusCode::TOO_MANY_REQUESTS, too_many(context, busy));
    }
    let revision = match Revision::of(request, context.headers(), context.session) {
        Ok(revision) => revision,
        Err(error) => return invalid(StatusCode::BAD_REQUEST, error),
    };
    if context.server.is_for_workloads()
        && let Err(error) = context.claim.present(request.params.meta.envelope)
    {
        return invalid(StatusCode::BAD_REQUEST, error);
    }
    let stop = Stop::default();
    let served = if request.method == "tools/call" {
        if let Err(error) = content::check_headers(context, request, revision) {
            return invalid(StatusCode::BAD_REQUEST, error);
        }
        let call = std::pin::pin!(call::serve(context, parent, request, id, revision, &stop));
        cancellable(context, id, &stop, call).await
    } else {
        if request.method == "tools/list" {
            workload::list(context).await;
        }
        match method(context, request, id, revision).transpose() {
            Some(outcome) => outcome.map(|outcome| (outcome, Verdict::Success)),
            None => {
                let work = Box::pin(content::respond(context, parent, request, id, revision));
                cancellable(context, id, &stop, work).await
            }
        }
    };
    served.unwrap_or_else(|error| match error.code {
        ErrorCode::METHOD_NOT_FOUND if revision.is_stateless() => {
            invalid(StatusCode::NOT_FOUND, error)
        }
        TOO_MANY_REQUESTS => invalid(StatusCode::TOO_MANY_REQUESTS, error),
        _ => invalid(StatusCode::OK, error),
    })
}

/// Runs `work`, unless `notifications/cancelled` takes its request back.
async fn cancellable(
    context: &Context<'_>,
    id: &RawValue,
    stop: &Stop,
    mut work: impl Future<Output = Result<Served, ErrorData>> + Unpin,
) -> Result<Served, ErrorData> {
    let Some(session) = context.session else {
        return work.await;
    };
    if let Some(served) = context
        .gateway
        .in_flight
        .run(session.id, id, &mut work)
        .await
    {
        return served;
    }
    Box::pin(stop.wind_down(work)).await;
    Ok((Outcome::Cancelled, Verdict::Failed(FailureKind::Cancelled)))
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

/// Starts a result.
pub fn reply(
    context: &Context,
    id: &RawValue,
    revision: Revision,
    kind: &str,
    meta: &Map<String, Value>,
) -> Reply {
    #[derive(Serialize)]
    struct Meta<'a> {
        #[serde(
            rename = "io.modelcontextprotocol/serverInfo",
            skip_serializing_if = "Option::is_none"
        )]
        server: Option<&'a RawValue>,
        #[serde(flatten)]
        meta: &'a Map<String, Value>,
    }
    let mut reply = Reply::to(id);
    let server = revision.is_stateless().then_some(&*context.server.info);
    if server.is_some() {
        reply.field("resultType", &kind);
    }
    if server.is_some() || !meta.is_empty() {
        reply.field("_meta", &Meta { server, meta });
    }
    reply
}

pub fn input_required(
    context: &Context,
    id: &RawValue,
    revision: Revision,
    required: InputRequired,
) -> Served {
    let mut reply = reply(context, id, revision, "input_required", &Map::new());
    reply.field("inputRequests", &required.requests);
    reply.field("requestState", &required.state);
    (
        Outcome::Answer(StatusCode::OK, reply.finish()),
        Verdict::InputRequired,
    )
}

/// The answer to a request that lacks its user's credential. `None` if that has come meanwhile.
pub async fn ask_credential(
    context: &Context<'_>,
    request: &Request<'_>,
    id: &RawValue,
    revision: Revision,
) -> Result<Option<Served>, Failure> {
    Ok(
        match elicitation::ask(context, &request.params, revision).await? {
            Asking::Done => None,
            Asking::Error(status, error) => Some(refuse(context, Some(id), status, error)),
            Asking::InputRequired(required) => {
                Some(input_required(context, id, revision, required))
            }
        },
    )
}

pub fn cacheable(context: &Context, revision: Revision, reply: &mut Reply) {
    if revision.is_stateless() {
        reply.field("ttlMs", &context.server.cache_ms);
        reply.field("cacheScope", &context.server.cache_scope);
    }
}

pub fn list(
    context: &Context,
    request: &Request,
    revision: Revision,
    mut reply: Reply,
    key: &'static str,
    items: Bytes,
) -> Result<Payload, ErrorData> {
    if request
        .params
        .cursor
        .as_ref()
        .is_some_and(|cursor| !cursor.is_empty())
    {
        return Err(ErrorData::invalid_params(
            "Unknown cursor: lists have one page",
            None,
        ));
    }
    cacheable(context, revision, &mut reply);
    Ok(reply.finish_with(key, items))
}

/// The methods that never wait. `None` for any other.
fn method(
    context: &Context,
    request: &Request,
    id: &RawValue,
    revision: Revision,
) -> Result<Option<Outcome>, ErrorData> {
    let (server, params) = (context.server, &request.params);
    let stateless = revision.is_stateless();
    let mut reply = reply(context, id, revision, "complete", &Map::new());

    let answer = match &*request.method {
        "initialize" if !stateless => {
            let asked = required(&params.protocol_version, "protocolVersion")?;
            let session = Session {
                capabilities: Capabilities::read(params.capabilities),
                ..Session::new(Revision::for_session(asked))
            };
            reply.field("protocolVersion", &session.revision.as_str());
            introduce(&mut reply, server);
            return Ok(Some(Outcome::Initialized(session, reply.finish())));
        }
        "subscriptions/listen" if stateless => {
            let interests = required(&params.notifications, "notifications")?.clone();
            let subscription = Subscription::of_request(context, id, interests)
                .map_err(|busy| too_many(context, busy))?;
            return Ok(Some(Outcome::Listen(Box::new(subscription))));
        }
        "server/discover" if stateless => {
            reply.field("supportedVersions", &Revision::supported());
            introduce(&mut reply, server);
            cacheable(context, revision, &mut reply);
            reply.finish()
        }
        "ping" if !stateless => reply.finish(),
        "logging/setLevel" if !stateless && server.has_custom_code() => {
            let level = *required(&params.level, "level")?;
            if let Some(session) = context.session {
                context.gateway.log_levels().insert(session.id, level);
            }
            reply.finish()
        }
        "tools/list" => {
            let tools = server.listing.of(context.surface(), &server.limits);
            list(context, request, revision, reply, "tools", tools)?
        }
        _ => return Ok(None),
    };
    Ok(Some(Outcome::Answer(StatusCode::OK, answer)))
}

fn introduce(reply: &mut Reply, server: &Server) {
    let mut capabilities = json!({"tools": {"listChanged": true}});
    content::advertise(server, &mut capabilities);
    if server.has_custom_code() {
        capabilities["logging"] = json!({});
    }
    reply.field("capabilities", &capabilities);
    reply.field("serverInfo", &server.info);
}
