//! The one path that every tool call takes: from a client, from a script or from a custom tool.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Instant,
};

use bytes::Bytes;
use http::{Response, StatusCode};
use serde_json::Value;
use toolgate_catalog::{BackendAnswer, BackendRequest, Filter, Policies, Reading, Tool};
use toolgate_outbound::StoppedBy;

use crate::{
    answer::Answer,
    backend,
    context::Context,
    custom::{self, Authored},
    failure::{Failure, FailureKind},
    filter,
    observe::{Parent, ToolCall},
    script::Tree,
    workload,
};

/// Where a call comes from.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub parent: Parent<'a>,
    /// `None` where no script is involved.
    pub tree: Option<&'a Tree<'a>>,
    /// How many scripts are around the call.
    pub depth: usize,
    /// A custom tool with its own `access` and `scopes` makes it.
    pub skips_policies: bool,
    /// It has come through a read-only plan, which may be another Service's.
    pub read_only: bool,
}

impl<'a> Origin<'a> {
    /// For what the client itself asks for.
    pub fn client(parent: Parent<'a>) -> Self {
        Self {
            parent,
            tree: None,
            depth: 0,
            skips_policies: false,
            read_only: false,
        }
    }
}

pub enum Output {
    /// Of any status.
    Answer(Answer),
    Authored(Box<Authored>),
}

pub async fn call(
    context: &Context<'_>,
    origin: Origin<'_>,
    tool: &Tool,
    arguments: Value,
) -> Result<Output, Failure> {
    let observed = ToolCall::start(origin.parent, context.server, tool);
    let origin = Origin {
        parent: observed.parent(),
        ..origin
    };
    let outcome = steps(context, origin, tool, arguments).await;
    observed.end(failure_of(&outcome));
    outcome
}

pub fn failure_of(outcome: &Result<Output, Failure>) -> Option<FailureKind> {
    match outcome {
        Ok(Output::Answer(answer)) => answer.is_error().then_some(FailureKind::Backend),
        Ok(Output::Authored(result)) => result.is_error.then_some(FailureKind::Declared),
        Err(failure) => Some(failure.kind),
    }
}

async fn steps(
    context: &Context<'_>,
    origin: Origin<'_>,
    tool: &Tool,
    arguments: Value,
) -> Result<Output, Failure> {
    let endpoint = &context.server.endpoint;
    admit(context, origin, tool)?;
    let filter = endpoint.filter_of(tool);
    filter.map_or(Ok(()), |filter| filter::check_open(filter))?;
    let output = match endpoint.catalog.custom(tool) {
        None => Output::Answer(send(context, origin, tool, filter, arguments).await?),
        Some(custom) => {
            if custom.workload.is_some() {
                workload::authorize(context, tool).await?;
            }
            let input = custom.accept(arguments).map_err(Failure::invalid)?;
            workload::hand_off(context, tool, &input).await?;
            custom::run(context, origin, tool, custom, input).await?
        }
    };
    Ok(match (output, filter) {
        (output, None) => output,
        (Output::Answer(answer), Some(filter)) => {
            Output::Answer(Box::pin(filter::answer(context, filter, answer)).await?)
        }
        (Output::Authored(result), Some(filter)) => {
            Output::Authored(Box::pin(filter::authored(context, filter, result)).await?)
        }
    })
}

/// The gates. Whether the caller can name the tool at all has been settled before.
pub fn admit(context: &Context, origin: Origin, tool: &Tool) -> Result<(), Failure> {
    let (endpoint, surface) = (&context.server.endpoint, context.surface());
    let (catalog, position) = (&endpoint.catalog, endpoint.catalog.position(tool));
    if tool.may_write && (endpoint.read_only || origin.read_only) {
        return Err(Failure::denied("this endpoint is read-only"));
    }
    // The surface remembers its verdicts, but has them only where callers differ.
    if !origin.skips_policies && endpoint.policies.positions() > 0 {
        return surface.check(position);
    }
    match Policies::passes_own_gate(catalog, tool, &context.caller.identity) {
        true => Ok(()),
        false => Err(surface.denial(position)),
    }
}

/// Calls the operation of a generated tool, whose answer `filter` will get.
pub async fn send(
    context: &Context<'_>,
    origin: Origin<'_>,
    tool: &Tool,
    filter: Option<&Arc<Filter>>,
    arguments: Value,
) -> Result<Answer, Failure> {
    let catalog = &context.server.endpoint.catalog;
    if let Some(filter) = filter {
        filter
            .check_selection(catalog.operation(tool), &arguments)
            .map_err(Failure::invalid)?;
    }
    let request = catalog.request(tool, arguments).map_err(Failure::invalid)?;
    check_path(context, origin, tool, filter, &request.path_and_query)?;
    let read = |response: Response<Bytes>| {
        let reading = Reading {
            max_bytes: context.server.limits.response_bytes,
            stopped_by: response.extensions().get().map(|StoppedBy(limit)| *limit),
        };
        catalog.answer(tool, response, reading)
    };
    exchange(context, origin.parent, request, tool.hints.read_only, read).await
}

/// Arguments can spell the path of another operation, which must then be just as open to the caller.
fn check_path(
    context: &Context,
    origin: Origin,
    tool: &Tool,
    filter: Option<&Arc<Filter>>,
    path: &str,
) -> Result<(), Failure> {
    let endpoint = &context.server.endpoint;
    let as_caller = Origin {
        skips_policies: false,
        ..origin
    };
    let is_as_open = |other: &Tool| {
        admit(context, as_caller, other).is_ok()
            && endpoint
                .filter_of(other)
                .is_none_or(|own| Some(own) == filter)
    };
    if endpoint
        .taken_for(tool, path)
        .into_iter()
        .all(|other| other.is_some_and(is_as_open))
    {
        return Ok(());
    }
    Err(Failure::denied(
        "these arguments make the path of another operation",
    ))
}

/// Sends a request with the plan's credential, and keeps that out of the answer.
pub async fn exchange(
    context: &Context<'_>,
    parent: Parent<'_>,
    request: BackendRequest,
    read_only: bool,
    read: impl FnOnce(Response<Bytes>) -> BackendAnswer,
) -> Result<Answer, Failure> {
    let credentials = &context.server.credentials;
    let lent = credentials.proof(context).await?;
    let proof = lent.as_ref().map(|lent| &lent.proof);

    let started = Instant::now();
    let response = backend::send(context, parent, request, proof, read_only).await;
    (context.backend_time).fetch_max(started.elapsed().as_millis() as u64 + 1, Ordering::Relaxed);

    let mut answer = Answer::decode(read(response?));
    parent.read(&answer);
    if let Some(lent) = lent {
        lent.redact(&mut answer);
        if answer.status == StatusCode::UNAUTHORIZED {
            Box::pin(credentials.discard(context, &lent)).await;
        }
    }
    Ok(answer)
}
