//! `tools/call`: from a name and arguments to the pipeline or to Code Mode, and on to an answer.

use std::{pin::pin, time::Duration};

use http::StatusCode;
use rmcp::ErrorData;
use serde_json::{Value, json, value::RawValue};
use toolgate_catalog::Tool;
use toolgate_crds::ToolExposureMode;

use crate::{
    asking::{Dialogue, Pause},
    code_mode,
    context::Context,
    dispatch::{self, Outcome, Served, Verdict},
    exposition::Server,
    failure::FailureKind,
    link::Stop,
    notices::Notices,
    observe::Parent,
    pipeline::{self, Origin},
    revision::Revision,
    rpc::{Request, required},
    script::{self, Budget, Lacking, Tree},
    tool_result::ToolResult,
    workload,
};

/// One `tools/call`, through all its rounds.
pub struct ToolRequest<'a> {
    pub message: &'a Request<'a>,
    pub dialogue: Dialogue<'a>,
    pub notices: Notices<'a>,
    pub stop: &'a Stop,
}

impl ToolRequest<'_> {
    /// Not once scripts have begun: the request would start anew, and repeat their calls.
    pub fn may_ask_for_credentials(&self, server: &Server) -> bool {
        server.may_ask_for_credentials && self.dialogue.memory().is_null()
    }
}

/// How one round ends.
pub enum Called {
    Done(ToolResult),
    /// A handler needs input. It holds what the next round must remember.
    Paused(Value),
    /// Nothing ran.
    Lacks(Lacking),
}

impl Called {
    pub fn paused(tree: &Tree) -> Self {
        tree.memory()
            .map_or_else(|failure| Self::Done(failure.into()), Self::Paused)
    }
}

pub async fn serve(
    context: &Context<'_>,
    parent: Parent<'_>,
    message: &Request<'_>,
    id: &RawValue,
    revision: Revision,
    stop: &Stop,
) -> Result<Served, ErrorData> {
    let mut request = ToolRequest {
        message,
        dialogue: Dialogue::resume(context, message, revision)?,
        notices: Notices::new(&message.params.meta, revision),
        stop,
    };
    let mut result = loop {
        match call_tool(context, parent, &request).await? {
            Called::Done(result) => break result,
            Called::Paused(memory) => match Box::pin(request.dialogue.pause(context, memory)).await
            {
                Pause::Answered => {}
                Pause::InputRequired(required) => {
                    return Ok(dispatch::input_required(context, id, revision, required));
                }
                Pause::Refused(status, error) => {
                    return Ok(dispatch::refuse(context, Some(id), status, error));
                }
                Pause::Failed(failure) => break failure.into(),
            },
            Called::Lacks(lacking) => {
                let asking = async {
                    match &lacking {
                        Lacking::Own => {
                            dispatch::ask_credential(context, message, id, revision).await
                        }
                        Lacking::Other(other) => {
                            dispatch::ask_credential(&other.context(context), message, id, revision)
                                .await
                        }
                    }
                };
                match Box::pin(asking).await {
                    Ok(Some(served)) => return Ok(served),
                    Ok(None) => {}
                    Err(failure) => break failure.into(),
                }
            }
        }
    };
    if let Some(kind) = result.failure {
        result.meta.extend(context.report(kind));
    }
    let mut reply = dispatch::reply(context, id, revision, "complete", &result.meta);
    let verdict = result.failure.map_or(Verdict::Success, Verdict::Failed);
    result.write(&mut reply, revision);
    Ok((Outcome::Answer(StatusCode::OK, reply.finish()), verdict))
}

async fn call_tool(
    context: &Context<'_>,
    parent: Parent<'_>,
    request: &ToolRequest<'_>,
) -> Result<Called, ErrorData> {
    let (server, params) = (context.server, &request.message.params);
    let name = required(&params.name, "name")?;
    let _admitted = match server.load.admit_call(context) {
        Ok(admitted) => admitted,
        Err(busy) => return Ok(Called::Done(busy.into())),
    };
    let arguments = arguments(context, params.arguments)?;
    let origin = Origin::client(parent);
    if let Some(tool) = code_mode::Tool::find(&server.endpoint, name) {
        // Boxed, so that direct calls do not carry the state of a script around.
        return Box::pin(tool.call(context, origin, request, arguments)).await;
    }
    let catalog = &server.endpoint.catalog;
    let Some(tool) = catalog
        .find(name)
        .filter(|_| server.endpoint.mode != ToolExposureMode::Code)
    else {
        workload::list(context).await;
        return Err(ErrorData::invalid_params(not_callable(context, name), None));
    };
    if catalog.has_code(tool) {
        return Ok(Box::pin(call_code(context, origin, request, tool, arguments)).await);
    }
    Ok(
        match pipeline::call(context, origin, tool, arguments).await {
            Err(failure) if failure.kind == FailureKind::CredentialMissing => {
                Called::Lacks(Lacking::Own)
            }
            outcome => Called::Done(ToolResult::of(server, tool, outcome)),
        },
    )
}

/// A custom tool with a `script` or a `handler`.
async fn call_code(
    context: &Context<'_>,
    origin: Origin<'_>,
    request: &ToolRequest<'_>,
    tool: &Tool,
    arguments: Value,
) -> Called {
    let (server, catalog) = (context.server, &context.server.endpoint.catalog);
    // Whom the gates refuse is not sent to give a credential.
    let custom = catalog.custom(tool).filter(|_| {
        request.may_ask_for_credentials(server) && pipeline::admit(context, origin, tool).is_ok()
    });
    if let Some(custom) = custom {
        let calls_own_backend = custom
            .targets()
            .iter()
            .any(|target| target.service.is_none());
        if let Some(called) =
            script::lacking_credential(context, calls_own_backend, &[custom]).await
        {
            return called;
        }
    }
    let budget = Budget {
        calls: server.limits.custom_tool_calls,
        time: Duration::from_millis(server.limits.custom_timeout_ms),
    };
    let tree = Tree::new(context, request, budget);
    let origin = Origin {
        tree: Some(&tree),
        ..origin
    };
    let call = pin!(pipeline::call(context, origin, tool, arguments));
    match tree.run(call).await {
        Some(outcome) => Called::Done(ToolResult::of(server, tool, outcome)),
        None => Called::paused(&tree),
    }
}

fn not_callable(context: &Context, name: &str) -> String {
    let surface = context.surface();
    match (context.server.endpoint.mode, surface.find(name)) {
        (ToolExposureMode::Code, Some(tool)) => format!(
            "Tools are called from scripts here: use execute_code with api[{:?}]({{...}})",
            tool.name
        ),
        (ToolExposureMode::Code, None) => {
            "Unknown tool. Find tools with search_tools, and call them with execute_code".into()
        }
        _ => surface.unknown(name),
    }
}

fn arguments(context: &Context, raw: Option<&RawValue>) -> Result<Value, ErrorData> {
    match raw.map(RawValue::get) {
        None => Ok(json!({})),
        Some(text) if text.starts_with('{') => serde_json::from_str(text).map_err(|error| {
            let cause = error.to_string();
            // The syntax has been checked, so little but depth can be wrong.
            let (cause, kind) = match cause.starts_with("recursion limit") {
                true => (
                    "they nest more than 127 levels deep".into(),
                    FailureKind::InputTooLarge,
                ),
                false => (cause, FailureKind::InvalidInput),
            };
            let message = format!("The arguments cannot be read: {cause}");
            context.reported(ErrorData::invalid_params(message, None), kind)
        }),
        Some(_) => Err(ErrorData::invalid_params(
            "params.arguments must be an object",
            None,
        )),
    }
}
