//! OpenTelemetry spans, by the semantic conventions for MCP, and the context that backends get.
//!
//! A span holds no argument, result, message or URL, since any of those can hold a secret.

use std::{borrow::Cow, collections::HashMap, sync::OnceLock};

use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use opentelemetry::{
    Context as Trace, KeyValue,
    propagation::TextMapPropagator,
    trace::{Link, SpanBuilder, SpanKind, Status, TraceContextExt, TraceId, Tracer},
};
use opentelemetry_sdk::{propagation::TraceContextPropagator, trace::SdkTracer};
use serde_json::value::RawValue;
use toolgate_catalog::{BackendRequest, RequestHeaders, Transport};

use crate::{
    code_mode, context::Context, dispatch::Verdict, exposition::Server, failure::FailureKind,
    metrics::Method, revision::Revision, rpc::Request,
};

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";
/// Four times what the W3C asks for. Each span that waits to be exported holds a copy.
const MAX_CONTEXT_BYTES: usize = 2048;
/// The W3C's limit.
const MAX_BAGGAGE_BYTES: usize = 8192;
const MAX_ID_BYTES: usize = 128;

/// How the process traces. Without a tracer, a caller's context passes to backends unchanged.
pub struct Tracing {
    pub tracer: Option<SdkTracer>,
    /// Whether `traceparent` and `tracestate` are read and written.
    pub trace_context: bool,
    pub baggage: bool,
}

static TRACING: OnceLock<Tracing> = OnceLock::new();

impl Tracing {
    /// The first one stays for as long as the process runs.
    pub fn install(self) {
        TRACING.get_or_init(|| self);
    }
}

#[derive(Clone)]
struct Baggage(HeaderValue);

/// It ends when it is dropped. With tracing off and no context to pass on, it holds nothing.
#[derive(Default)]
pub struct Span(Option<Box<Trace>>);

impl Span {
    pub fn of_request(context: &Context, request: &Request, method: Method) -> Self {
        let meta = &request.params.meta;
        let has_context = meta.traceparent.is_some() || meta.baggage.is_some();
        match TRACING.get() {
            Some(tracing) if tracing.tracer.is_some() || has_context => {
                Self(Some(Box::new(start(tracing, context, request, method))))
            }
            _ => Self::default(),
        }
    }

    pub fn answered(&self, context: &Context, request: &Request, verdict: Verdict) {
        let Some(trace) = self.recording() else {
            return;
        };
        let span = trace.span();
        let kind = match verdict {
            Verdict::Success => {
                // Only now is it known that the name is one of ours, and not any text.
                if let ("prompts/get", Some(name)) = (&*request.method, request.target()) {
                    span.update_name(format!("prompts/get {name}"));
                    span.set_attribute(KeyValue::new("gen_ai.prompt.name", name.to_owned()));
                }
                return;
            }
            Verdict::InputRequired => return,
            Verdict::Failed(kind) => {
                let is_cancelled = kind == FailureKind::Cancelled;
                self.fail(if is_cancelled {
                    kind.code()
                } else {
                    "tool_error"
                });
                kind
            }
            Verdict::Refused(code, kind) => {
                let code = code.0.to_string();
                span.set_attribute(KeyValue::new("rpc.response.status_code", code.clone()));
                self.fail(code);
                kind
            }
        };
        let correlation_id = context.correlation_id().to_owned();
        span.set_attributes([
            KeyValue::new("toolgate.error.code", kind.code()),
            KeyValue::new("toolgate.correlation.id", correlation_id),
        ]);
    }

    /// A call that a script makes.
    pub fn tool_call(&self, server: &Server, tool: &str) -> Self {
        self.child(|| {
            let mut attributes = Vec::from(tool_attributes(tool));
            attributes.push(exposition(server));
            SpanBuilder::from_name(format!("execute_tool {tool}")).with_attributes(attributes)
        })
    }

    pub fn ran_script(&self, outcome: &'static str, peak_pages: u32) {
        if let Some(trace) = self.recording() {
            trace.span().set_attributes([
                KeyValue::new("toolgate.script.outcome", outcome),
                KeyValue::new("toolgate.script.peak_pages", i64::from(peak_pages)),
            ]);
        }
    }

    pub fn backend_request(&self, base_url: &str, request: &BackendRequest) -> Self {
        self.child(|| {
            let mut attributes = base_url
                .parse()
                .map_or_else(|_| Vec::new(), |uri| peer(&uri));
            let name = if let Transport::Grpc { .. } = request.transport {
                let method = request.path_and_query.trim_start_matches('/').to_owned();
                attributes.push(KeyValue::new("rpc.system.name", "grpc"));
                attributes.push(KeyValue::new("rpc.method", method.clone()));
                method
            } else {
                let method = request.method.to_string();
                attributes.push(KeyValue::new("http.request.method", method.clone()));
                method
            };
            (SpanBuilder::from_name(name).with_kind(SpanKind::Client)).with_attributes(attributes)
        })
    }

    pub fn backend_answered(&self, status: u16, grpc_status: Option<&'static str>) {
        let Some(trace) = self.recording() else {
            return;
        };
        trace.span().set_attribute(match grpc_status {
            Some(name) => KeyValue::new("rpc.response.status_code", name),
            None => KeyValue::new("http.response.status_code", i64::from(status)),
        });
        if status >= 400 {
            self.fail(grpc_status.map_or_else(|| status.to_string(), str::to_owned));
        }
    }

    pub fn fail(&self, error_type: impl Into<Cow<'static, str>>) {
        if let Some(trace) = self.recording() {
            let span = trace.span();
            span.set_attribute(KeyValue::new("error.type", error_type.into()));
            span.set_status(Status::error(""));
        }
    }

    pub fn trace_id(&self) -> Option<TraceId> {
        let id = self.0.as_ref()?.span().span_context().trace_id();
        (id != TraceId::INVALID).then_some(id)
    }

    /// Puts this span's context in the place of the caller's. The plan's rules apply to it as if
    /// the caller had sent it, so baggage needs their leave.
    pub fn inject(&self, rules: &RequestHeaders, headers: &mut HeaderMap) {
        let (Some(trace), Some(tracing)) = (&self.0, TRACING.get()) else {
            return;
        };
        let mut fields = HashMap::new();
        if tracing.trace_context {
            TraceContextPropagator::new().inject_context(trace, &mut fields);
        }
        let mut ours = HeaderMap::new();
        for name in [PARENT, STATE] {
            if let Some(Ok(value)) = fields.remove(name).map(HeaderValue::try_from) {
                ours.insert(HeaderName::from_static(name), value);
            }
        }
        if let Some(Baggage(baggage)) = trace.get() {
            ours.insert("baggage", baggage.clone());
        }
        // An empty `tracestate` still displaces one that belongs to another trace.
        for (name, value) in &rules.forwarded(&ours) {
            match value.is_empty() {
                true => headers.remove(name),
                false => headers.insert(name, value.clone()),
            };
        }
    }

    fn recording(&self) -> Option<&Trace> {
        (self.0.as_deref()).filter(|trace| trace.span().is_recording())
    }

    fn child(&self, describe: impl FnOnce() -> SpanBuilder) -> Self {
        let tracer = || TRACING.get()?.tracer.as_ref();
        Self(match self.recording().zip(tracer()) {
            Some((trace, tracer)) => {
                let span = tracer.build_with_context(describe(), trace);
                Some(Box::new(trace.with_span(span)))
            }
            None => self.0.clone(),
        })
    }
}

/// The context in `_meta` is the parent. That of the headers is then a link, and else the parent.
fn start(tracing: &Tracing, context: &Context, request: &Request, method: Method) -> Trace {
    let meta = &request.params.meta;
    let header = |name| Some(context.headers()?.get(name)?.to_str().ok()?.to_owned());
    let extract =
        |parent: Option<String>, state| remote(parent.filter(|_| tracing.trace_context)?, state);
    let of_message = extract(text(meta.traceparent), text(meta.tracestate));
    let of_transport = extract(header(PARENT), header(STATE));
    let (mut trace, linked) = match of_message {
        Some(parent) => (parent, of_transport),
        None => (of_transport.unwrap_or_default(), None),
    };
    let baggage = text(meta.baggage).filter(|b| tracing.baggage && b.len() <= MAX_BAGGAGE_BYTES);
    if let Some(Ok(baggage)) = baggage.map(HeaderValue::try_from) {
        trace = trace.with_value(Baggage(baggage));
    }
    let Some(tracer) = &tracing.tracer else {
        return trace;
    };
    let link = linked.map(|other| Link::with_context(other.span().span_context().clone()));
    let span = describe(context, request, method).with_links(Vec::from_iter(link));
    trace.with_span(tracer.build_with_context(span, &trace))
}

fn remote(parent: String, state: Option<String>) -> Option<Trace> {
    let fields: HashMap<_, _> = [(PARENT, Some(parent)), (STATE, state)]
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value?)))
        .filter(|(_, value)| value.len() <= MAX_CONTEXT_BYTES)
        .collect();
    let trace = TraceContextPropagator::new().extract_with_context(&Trace::new(), &fields);
    trace.has_active_span().then_some(trace)
}

fn text(raw: Option<&RawValue>) -> Option<String> {
    serde_json::from_str(raw?.get()).ok()
}

fn describe(context: &Context, request: &Request, method: Method) -> SpanBuilder {
    let mut name = Cow::from(method.known().unwrap_or("_OTHER"));
    let mut attributes = Vec::with_capacity(12);
    attributes.push(KeyValue::new("mcp.method.name", name.clone()));
    attributes.push(exposition(context.server));
    let target = request.target().filter(|_| method.is_tool_call());
    if let Some(tool) = target.and_then(|name| known_tool(context.server, name)) {
        name = format!("{name} {tool}").into();
        attributes.extend(tool_attributes(tool));
    }
    if let Some(id) = request.id.filter(|id| id.get().len() <= MAX_ID_BYTES) {
        let id = text(Some(id)).unwrap_or_else(|| id.get().to_owned());
        attributes.push(KeyValue::new("jsonrpc.request.id", id));
    }
    if let Ok(revision) = Revision::of(request, context.headers(), context.session) {
        let asked = request.params.protocol_version.as_deref();
        let agreed = asked.filter(|_| request.method == "initialize");
        let revision = agreed.map_or(revision, Revision::for_session);
        attributes.push(KeyValue::new("mcp.protocol.version", revision.as_str()));
    }
    if let Some(session) = &context.session {
        attributes.push(KeyValue::new("mcp.session.id", hex::encode(session.id)));
    }
    match context.http {
        Some(http) => attributes.extend([
            KeyValue::new("network.transport", "tcp"),
            KeyValue::new("network.protocol.name", "http"),
            KeyValue::new("client.address", http.address.to_string()),
        ]),
        None => attributes.push(KeyValue::new("network.transport", "pipe")),
    }
    (SpanBuilder::from_name(name).with_kind(SpanKind::Server)).with_attributes(attributes)
}

fn known_tool<'a>(server: &'a Server, name: &'a str) -> Option<&'a str> {
    let endpoint = &server.endpoint;
    if code_mode::Tool::find(endpoint, name).is_some() {
        return Some(name);
    }
    endpoint.catalog.find(name).map(|tool| tool.name.as_str())
}

fn tool_attributes(tool: &str) -> [KeyValue; 2] {
    [
        KeyValue::new("gen_ai.operation.name", "execute_tool"),
        KeyValue::new("gen_ai.tool.name", tool.to_owned()),
    ]
}

fn exposition(server: &Server) -> KeyValue {
    KeyValue::new("toolgate.exposition", server.label.clone())
}

fn peer(uri: &Uri) -> Vec<KeyValue> {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let usual = if uri.scheme_str() == Some("https") {
        443
    } else {
        80
    };
    vec![
        KeyValue::new("server.address", host.to_owned()),
        KeyValue::new("server.port", i64::from(uri.port_u16().unwrap_or(usual))),
    ]
}
