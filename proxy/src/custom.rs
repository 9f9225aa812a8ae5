//! Runs the body of a custom tool.

mod authored;

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::Value;
use toolgate_catalog::{Body, Code, Custom, Tool};
use toolgate_sandbox::{Failure as ScriptFailure, Located};

use crate::{
    answer::{self, Answer},
    context::Context,
    failure::{Failure, FailureKind},
    pipeline::{self, Origin, Output},
    script::{self, Author, Host},
};
pub use authored::Authored;

/// Boxed, because its calls lead back here.
pub fn run<'a>(
    context: &'a Context<'a>,
    origin: Origin<'a>,
    tool: &'a Tool,
    custom: &'a Custom,
    input: Value,
) -> BoxFuture<'a, Result<Output, Failure>> {
    let running = async move {
        let answer = match &custom.body {
            Body::Mapping { arguments, .. } => {
                let endpoint = &context.server.endpoint;
                let target = endpoint
                    .catalog
                    .replaced_by(tool)
                    .expect("a mapping has a target");
                let skips_policies = origin.skips_policies || custom.guards_itself;
                pipeline::admit(
                    context,
                    Origin {
                        skips_policies,
                        ..origin
                    },
                    target,
                )?;
                pipeline::send(
                    context,
                    origin,
                    target,
                    endpoint.filter_of(tool),
                    arguments.fill(&input),
                )
                .await?
            }
            Body::Code(code) => {
                let json = run_code(context, origin, tool, custom, code, &input).await?;
                let json = script::well_formed(&json);
                if code.is_handler {
                    let result = Authored::read(&json, custom.output.as_ref());
                    return Ok(Output::Authored(
                        result
                            .map_err(|cause| internal(context, tool, &cause))?
                            .into(),
                    ));
                }
                Answer::of_json(json.into_owned())
            }
        };
        if let Some(output) = custom.output.as_ref().filter(|_| !answer.is_error()) {
            let value = match &answer.body {
                answer::Body::Text(text) => serde_json::from_str(text.as_str()).unwrap_or_default(),
                answer::Body::Binary { .. } => Value::Null,
            };
            output.check(&value).map_err(|why| {
                internal(
                    context,
                    tool,
                    &format!("the answer fails outputSchema: {why}"),
                )
            })?;
        }
        Ok(Output::Answer(answer))
    };
    running.boxed()
}

/// Gives what the code returns, as JSON.
async fn run_code(
    context: &Context<'_>,
    origin: Origin<'_>,
    tool: &Tool,
    custom: &Custom,
    code: &Code,
    input: &Value,
) -> Result<String, Failure> {
    let limit = context.gateway.settings.max_script_depth;
    if origin.depth >= limit {
        let message = format!("The maximum nesting depth of scripts ({limit}) is reached");
        return Err(Failure::new(FailureKind::Busy, message));
    }
    let tree = origin.tree.expect("code is called within a tree");
    let author = Author::Owner { tool, custom, code };
    let host = Host::new(context, tree, origin, author);
    let run = host.run(input.to_string()).await?;
    if !run.logs.is_empty() {
        let (exposition, correlation_id) = (&context.server.label, context.correlation_id());
        tracing::info!(exposition, correlation_id, tool = tool.name, output = ?run.logs, "a custom tool wrote to its console");
    }
    run.result
        .map_err(|failure| match (script::kind_of_limit(&failure), failure) {
            (Some(kind), failure) => Failure::new(kind, failure),
            (None, ScriptFailure::Declared(json)) => Failure::new(FailureKind::Declared, json),
            // As in reShapr, the message is the caller's. The code around it is not.
            (None, ScriptFailure::Exception(Located { message, position })) if !code.is_handler => {
                let place =
                    position.map(|at| format!(" at line {}, column {}", at.line, at.column));
                context.warn(&format!(
                    "the custom tool {} threw{}",
                    tool.name,
                    place.unwrap_or_default()
                ));
                Failure::new(FailureKind::Internal, message)
            }
            (None, failure) => internal(context, tool, &failure.to_string()),
        })
}

/// The cause is the owner's business, so the caller gets only the way to find it.
fn internal(context: &Context, tool: &Tool, cause: &str) -> Failure {
    context.warn(&format!("the custom tool {} failed: {cause:?}", tool.name));
    let message = format!(
        "Internal error. Correlation id: {}",
        context.correlation_id()
    );
    Failure::new(FailureKind::Internal, message)
}
