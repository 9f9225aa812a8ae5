//! The one path that every tool call takes, from a client or from a script.

use std::{sync::atomic::Ordering, time::Instant};

use http::StatusCode;
use serde_json::Value;
use toolgate_catalog::{Reading, Tool};
use toolgate_outbound::StoppedBy;

use crate::{
    answer::Answer,
    backend,
    context::Context,
    failure::{Failure, FailureKind},
    metrics,
};

/// An answer of any status is `Ok`.
pub async fn call(context: &Context<'_>, tool: &Tool, arguments: Value) -> Result<Answer, Failure> {
    let outcome = steps(context, tool, arguments).await;
    metrics::tool_call(&context.server.label, failure_of(&outcome));
    outcome
}

pub fn failure_of(outcome: &Result<Answer, Failure>) -> Option<FailureKind> {
    match outcome {
        Ok(answer) => answer.is_error().then_some(FailureKind::Backend),
        Err(failure) => Some(failure.kind),
    }
}

async fn steps(context: &Context<'_>, tool: &Tool, arguments: Value) -> Result<Answer, Failure> {
    let server = context.server;
    let catalog = &server.endpoint.catalog;
    context.surface().check(catalog.position(tool))?;
    let request = (catalog.request(tool, arguments))
        .map_err(|error| Failure::new(FailureKind::InvalidInput, error))?;
    let lent = server.credentials.proof(context).await?;
    let proof = lent.as_ref().map(|lent| &lent.proof);

    let started = Instant::now();
    let response = backend::send(context, request, proof, tool.hints.read_only).await;
    let elapsed = started.elapsed();
    metrics::backend_time(&server.label, elapsed);
    (context.backend_time).fetch_max(elapsed.as_millis() as u64 + 1, Ordering::Relaxed);

    let response = response?;
    let reading = Reading {
        max_bytes: server.limits.response_bytes,
        stopped_by: response.extensions().get().map(|StoppedBy(limit)| *limit),
    };
    let mut answer = Answer::decode(catalog.answer(tool, response, reading));
    if let Some(lent) = lent {
        lent.redact(&mut answer);
        if answer.status == StatusCode::UNAUTHORIZED {
            Box::pin(server.credentials.discard(context, &lent)).await;
        }
    }
    Ok(answer)
}
