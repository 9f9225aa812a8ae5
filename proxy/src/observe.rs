//! Guards around a request, a tool call and a script. Each feeds the metrics and ends its span when
//! it is dropped, so that work whose client left is not missed.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Instant,
};

use toolgate_catalog::{CODE_MODE_TOOLS, Tool};
use toolgate_sandbox::{Failure, Run};

use crate::{
    answer::{Answer, Body},
    audit,
    auth::Denial,
    code_mode,
    context::Context,
    dispatch::Verdict,
    exposition::Server,
    failure::FailureKind,
    metrics::{Limit, Method},
    rpc::Request,
    trace::Span,
};

/// What a piece of work is a part of.
#[derive(Clone, Copy)]
pub struct Parent<'a> {
    pub span: &'a Span,
    /// The bytes that backends have answered with, in the whole request.
    read: &'a AtomicU64,
    /// A call that the client makes itself is already described by its request's span.
    is_request: bool,
}

impl Parent<'_> {
    /// For the calls that a script makes.
    pub fn through_script(self) -> Self {
        Self {
            is_request: false,
            ..self
        }
    }

    /// Notes a backend's answer, before any filter.
    pub fn read(self, answer: &Answer) {
        let bytes = match &answer.body {
            Body::Text(text) => text.as_str().len(),
            Body::Binary { bytes, .. } => bytes.len(),
        };
        self.read.fetch_add(bytes as u64, Ordering::Relaxed);
    }
}

pub fn denial(context: &Context, denial: Denial) {
    context.server.meters.denial(denial.reason());
    audit::denial(context, denial);
}

/// One MCP request. It is audited too.
pub struct Report<'a> {
    pub context: &'a Context<'a>,
    pub request: &'a Request<'a>,
    pub started: Instant,
    pub verdict: Verdict,
    /// The size of the answer.
    pub bytes: usize,
    pub span: Span,
    method: Method,
    read: AtomicU64,
}

impl<'a> Report<'a> {
    pub fn start(context: &'a Context<'a>, request: &'a Request<'a>) -> Self {
        let method = Method::of(&request.method);
        Self {
            context,
            request,
            started: Instant::now(),
            verdict: Verdict::Failed(FailureKind::Cancelled),
            bytes: 0,
            span: Span::of_request(context, request, method),
            method,
            read: AtomicU64::new(0),
        }
    }

    pub fn parent(&self) -> Parent<'_> {
        Parent {
            span: &self.span,
            read: &self.read,
            is_request: true,
        }
    }

    pub fn code_mode_tool(&self) -> Option<code_mode::Tool> {
        let name = (self.request.target()).filter(|_| self.method.is_tool_call())?;
        code_mode::Tool::find(&self.context.server.endpoint, name)
    }
}

impl Drop for Report<'_> {
    fn drop(&mut self) {
        let (server, time) = (self.context.server, self.started.elapsed());
        let (read, sent) = (*self.read.get_mut(), self.bytes as u64);
        (server.meters).request(self.method, self.verdict, time, read, sent);
        if let Some(tool) = self.code_mode_tool() {
            let failed = matches!(self.verdict, Verdict::Failed(_) | Verdict::Refused(..));
            server
                .meters
                .code_mode_call(CODE_MODE_TOOLS[tool as usize], !failed, time);
        }
        self.span.answered(self.context, self.request, self.verdict);
        if server.audit {
            audit::request(self);
        }
    }
}

/// One pass through the pipeline.
pub struct ToolCall<'a> {
    parent: Parent<'a>,
    server: &'a Server,
    tool: &'a Tool,
    started: Instant,
    span: Option<Span>,
    failure: Option<FailureKind>,
}

impl<'a> ToolCall<'a> {
    pub fn start(parent: Parent<'a>, server: &'a Server, tool: &'a Tool) -> Self {
        Self {
            parent,
            server,
            tool,
            started: Instant::now(),
            span: (!parent.is_request).then(|| parent.span.tool_call(server, &tool.name)),
            failure: Some(FailureKind::Cancelled),
        }
    }

    pub fn parent(&self) -> Parent<'_> {
        Parent {
            span: self.span.as_ref().unwrap_or(self.parent.span),
            ..self.parent
        }
    }

    pub fn end(mut self, failure: Option<FailureKind>) {
        self.failure = failure;
    }
}

impl Drop for ToolCall<'_> {
    fn drop(&mut self) {
        let time = self.started.elapsed();
        (self.server.meters).tool_call(&self.tool.name, self.failure, time);
        if let (Some(span), Some(kind)) = (&self.span, self.failure) {
            span.fail(kind.code());
        }
    }
}

/// One run in the sandbox, of Code Mode or of a custom tool.
pub struct ScriptRun<'a> {
    parent: Parent<'a>,
    server: &'a Server,
    started: Instant,
    outcome: &'static str,
    peak_pages: u32,
}

impl<'a> ScriptRun<'a> {
    pub fn start(parent: Parent<'a>, server: &'a Server) -> Self {
        Self {
            parent,
            server,
            started: Instant::now(),
            outcome: "cancelled",
            peak_pages: 0,
        }
    }

    pub fn end(self, run: &Run) {
        let failure = run.result.as_ref().err();
        if let Some(limit) = failure.and_then(limit_of) {
            self.server.meters.hit(limit);
        }
        self.end_as(failure.map_or("success", Failure::kind), run.peak_pages);
    }

    /// For a run that was not admitted, or that stopped to ask the client something.
    pub fn end_as(mut self, outcome: &'static str, peak_pages: u32) {
        (self.outcome, self.peak_pages) = (outcome, peak_pages);
    }
}

impl Drop for ScriptRun<'_> {
    fn drop(&mut self) {
        let time = self.started.elapsed();
        (self.server.meters).script(self.outcome, time, self.peak_pages);
        self.parent.span.ran_script(self.outcome, self.peak_pages);
    }
}

fn limit_of(failure: &Failure) -> Option<Limit> {
    Some(match failure {
        Failure::CodeTooLong { .. } => Limit::CodeSize,
        Failure::Busy { .. } => Limit::ConcurrentScripts,
        Failure::Timeout(_) => Limit::ScriptTime,
        Failure::Memory { .. } | Failure::Held { .. } | Failure::ArgumentTooLong { .. } => {
            Limit::ScriptMemory
        }
        Failure::Stack => Limit::ScriptStack,
        Failure::ResultTooLong { .. } => Limit::ResultSize,
        _ => return None,
    })
}
