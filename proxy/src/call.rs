//! `tools/call`: from a name and arguments to the pipeline or to Code Mode.

use rmcp::ErrorData;
use serde_json::{Value, json, value::RawValue};
use toolgate_crds::ToolExposureMode;

use crate::{
    code_mode,
    context::Context,
    failure::FailureKind,
    pipeline,
    rpc::{Params, required},
    tool_result::ToolResult,
};

pub async fn call_tool(
    context: &Context<'_>,
    params: &Params<'_>,
) -> Result<ToolResult, ErrorData> {
    let invalid = |message: String| ErrorData::invalid_params(message, None);
    let (endpoint, surface) = (&context.server.endpoint, context.surface());
    let name = required(&params.name, "name")?;
    let _admitted = match context.server.load.admit_call(context) {
        Ok(admitted) => admitted,
        Err(busy) => return Ok(busy.into()),
    };
    let arguments = arguments(context, params.arguments)?;
    if endpoint.has_code_mode()
        && let Some(tool) = code_mode::Tool::named(name)
    {
        // Boxed, so that direct calls do not carry the state of a script around.
        return Box::pin(tool.call(context, arguments)).await;
    }
    if endpoint.mode == ToolExposureMode::Code {
        return Err(invalid(match surface.find(name) {
            Some(tool) => format!(
                "Tools are called from scripts here: use execute_code with api[{:?}]({{...}})",
                tool.name
            ),
            None => {
                "Unknown tool. Find tools with search_tools, and call them with execute_code".into()
            }
        }));
    }
    let tool = endpoint
        .catalog
        .find(name)
        .ok_or_else(|| invalid(surface.unknown(name)))?;
    Ok(match pipeline::call(context, tool, arguments).await {
        Ok(answer) => ToolResult::of_answer(context.server, answer),
        Err(failure) => failure.into(),
    })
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
