//! Plans for runtimes that bring their own authority. Only an explicit yes shows or runs a tool.

mod authorizer;
mod claim;

use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use toolgate_catalog::Tool;
use toolgate_crds::ToolWorkload;

use crate::{context::Context, failure::Failure};
pub use authorizer::Authorizer;
use authorizer::{Phase, Question, Undecided};
pub use claim::Claim;

/// How many questions one listing has open at once.
const LISTING_WIDTH: usize = 32;

/// Asks which tools the caller may see, once for each request. Until then, the surface shows none.
pub async fn list(context: &Context<'_>) {
    if let Some(authorizer) = &context.server.authorizer {
        let ask = || ask_about_all(context, authorizer);
        Box::pin(context.claim.listed.get_or_init(ask)).await;
    }
}

async fn ask_about_all(context: &Context<'_>, authorizer: &Authorizer) -> Box<[bool]> {
    let (count, deadline) = (
        context.server.endpoint.catalog.tools().len(),
        authorizer.deadline(),
    );
    let ask = |at| async move { (at, ask_about(context, authorizer, at, deadline).await) };
    let mut verdicts = stream::iter(0..count)
        .map(ask)
        .buffer_unordered(LISTING_WIDTH);
    let (mut listed, mut undecided) = (vec![false; count], Vec::new());
    while let Some((position, verdict)) = verdicts.next().await {
        match verdict {
            Ok(allowed) => listed[position] = allowed,
            Err(cause) => undecided.push(cause),
        }
    }
    if let Some(cause) = undecided.first() {
        let count = undecided.len();
        context.warn(&format!(
            "the authorizer did not decide on {count} of the tools, which are not listed: {cause}"
        ));
    }
    listed.into()
}

async fn ask_about(
    context: &Context<'_>,
    authorizer: &Authorizer,
    position: usize,
    deadline: Instant,
) -> Result<bool, Undecided> {
    let tool = &context.server.endpoint.catalog.tools()[position];
    let Some(declared) = declared(context, tool) else {
        return Ok(false);
    };
    let turn = timeout_at(deadline, authorizer.listing.acquire()).await;
    if turn.is_err() || Instant::now() >= deadline {
        return Err(Undecided::Timeout);
    }
    let question = question(context, Phase::List, tool, declared);
    (authorizer.ask(&authorizer.deciders.authorizer, &question, deadline)).await
}

/// Asks about a call, before its arguments are looked at: their errors would describe the tool.
pub async fn authorize(context: &Context<'_>, tool: &Tool) -> Result<(), Failure> {
    let Some(authorizer) = &context.server.authorizer else {
        return Ok(());
    };
    let Some(declared) = declared(context, tool) else {
        return Err(Failure::denied("the tool is not offered to workloads"));
    };
    let question = question(context, Phase::Call, tool, declared);
    let asking = authorizer.ask(
        &authorizer.deciders.authorizer,
        &question,
        authorizer.deadline(),
    );
    conclude(context, "the authorizer", Box::pin(asking).await)
}

/// Asks the handoff that a tool names, once the call is authorized and its arguments are valid.
pub async fn hand_off(
    context: &Context<'_>,
    tool: &Tool,
    arguments: &Value,
) -> Result<(), Failure> {
    let Some(authorizer) = &context.server.authorizer else {
        return Ok(());
    };
    let Some((declared, name)) =
        declared(context, tool).and_then(|d| Some((d, d.handoff.as_ref()?)))
    else {
        return Ok(());
    };
    let who = format!("the handoff {name:?}");
    let Some(url) = authorizer.deciders.handoffs.get(name) else {
        return Err(Failure::denied(&format!("the plan lacks {who}")));
    };
    let question = Question {
        handoff: Some(name),
        arguments: Some(arguments),
        ..question(context, Phase::Handoff, tool, declared)
    };
    let asking = authorizer.ask(url, &question, authorizer.deadline());
    conclude(context, &who, Box::pin(asking).await)
}

fn declared<'a>(context: &Context<'a>, tool: &'a Tool) -> Option<&'a ToolWorkload> {
    context
        .server
        .endpoint
        .catalog
        .custom(tool)?
        .workload
        .as_ref()
}

fn question<'a>(
    context: &'a Context,
    phase: Phase,
    tool: &'a Tool,
    declared: &'a ToolWorkload,
) -> Question<'a> {
    Question {
        envelope: context.claim.envelope(),
        phase,
        name: &tool.name,
        capabilities: &declared.capabilities.0,
        handoff: None,
        arguments: None,
        exposition: &context.server.label,
        correlation_id: context.correlation_id(),
    }
}

fn conclude(context: &Context, who: &str, verdict: Result<bool, Undecided>) -> Result<(), Failure> {
    match verdict {
        Ok(true) => Ok(()),
        Ok(false) => Err(Failure::denied(&format!("{who} refused the call"))),
        Err(cause) => {
            context.warn(&format!("{who} did not decide: {cause}"));
            Err(Failure::denied(&format!("{who} gave no decision")))
        }
    }
}
