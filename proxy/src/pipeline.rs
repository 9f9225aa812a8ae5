//! The one path that every tool call takes, from a client or from a script.

use std::{sync::atomic::Ordering, time::Instant};

use serde_json::Value;
use toolgate_catalog::{Catalog, Tool};

use crate::{answer::Answer, backend, context::Context, metrics};

/// Why a call has no answer from the backend.
#[derive(Debug)]
pub struct Failure {
    pub kind: FailureKind,
    /// For the caller, so it names no host and holds no credential.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// Nothing was sent.
    InvalidInput,
    /// Nothing was sent.
    Unreachable,
    Timeout,
    OutputTooLarge,
    Backend,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl ToString) -> Self {
        let message = message.to_string();
        Self { kind, message }
    }
}

/// An answer of any status is `Ok`.
pub async fn call(context: &Context<'_>, tool: &Tool, arguments: Value) -> Result<Answer, Failure> {
    let outcome = steps(context, tool, arguments).await;
    metrics::tool_call(&context.server.label, &outcome);
    outcome
}

async fn steps(context: &Context<'_>, tool: &Tool, arguments: Value) -> Result<Answer, Failure> {
    let server = context.server;
    let request = (server.endpoint.catalog.request(tool, arguments))
        .map_err(|error| Failure::new(FailureKind::InvalidInput, error))?;

    let started = Instant::now();
    let response = backend::send(context, request, tool.hints.read_only).await;
    let elapsed = started.elapsed();
    metrics::backend_time(&server.label, elapsed);
    (context.backend_time).fetch_max(elapsed.as_millis() as u64 + 1, Ordering::Relaxed);

    let mut answer = Answer::decode(response?);
    if let Some(secret) = server.backend.secret().filter(|_| answer.is_error()) {
        answer.redact(secret);
    }
    Ok(answer)
}

pub fn unknown_tool(catalog: &Catalog, name: &str) -> String {
    let shown: String = name.chars().take(128).collect();
    match catalog.nearest(&shown) {
        Some(nearest) => format!("Unknown tool {shown:?}. Did you mean {nearest:?}?"),
        None => format!("Unknown tool {shown:?}"),
    }
}
