//! Holds `Mcp-Param-*` headers to the arguments that they repeat, as gateways route on them.

use std::collections::HashMap;

use rmcp::ErrorData;
use serde_json::Value;
use toolgate_catalog::{
    Artifacts,
    content::{Mirrored, mirrored},
};

use crate::{
    context::Context,
    revision::{Revision, header_says},
    rpc::Request,
};

/// By tool.
pub struct MirroredArguments(HashMap<String, Vec<Mirrored>>);

impl MirroredArguments {
    pub fn new(artifacts: &Artifacts) -> Self {
        let tools = artifacts.custom_tools.iter().flat_map(|one| &one.entries);
        // A faulty annotation has been refused with its artifact.
        let tools = tools.filter_map(|(name, tool)| Some((name.clone(), mirrored(tool).ok()?)));
        Self(tools.filter(|(_, all)| !all.is_empty()).collect())
    }
}

/// For `tools/call`.
pub fn check_headers(
    context: &Context,
    request: &Request,
    revision: Revision,
) -> Result<(), ErrorData> {
    let (server, params) = (context.server, &request.params);
    let tools = &server.library.mirrored.0;
    let Some(headers) =
        (context.headers()).filter(|_| revision.is_stateless() && !tools.is_empty())
    else {
        return Ok(());
    };
    let tool = params
        .name
        .as_ref()
        .and_then(|name| server.endpoint.catalog.find(name));
    let Some(all) = tool.and_then(|tool| tools.get(&tool.name)) else {
        return Ok(());
    };
    // The call itself refuses arguments that cannot be read.
    let arguments = params
        .arguments
        .and_then(|raw| serde_json::from_str(raw.get()).ok());
    let arguments: Value = arguments.unwrap_or_default();
    for Mirrored { header, pointer } in all {
        let value = arguments.pointer(pointer).unwrap_or(&Value::Null);
        if !value.is_null() || headers.contains_key(header) {
            header_says(headers, header.as_str(), |said| match value {
                Value::String(text) => said == text,
                Value::Bool(flag) => said.parse() == Ok(*flag),
                Value::Number(number) => said.parse().ok() == number.as_f64(),
                _ => false,
            })?;
        }
    }
    Ok(())
}
