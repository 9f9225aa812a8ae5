//! `search_tools`.

use rmcp::ErrorData;
use serde::Serialize;
use serde_json::{Value, json};
use toolgate_catalog::summary;

use crate::{context::Context, tool_result::ToolResult};

const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 100;

#[derive(Serialize)]
struct Found<'a> {
    tools: Vec<Entry<'a>>,
    returned: usize,
    matched: usize,
    exposed: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_schema: Option<Value>,
}

pub fn definition(tools: usize) -> Value {
    let description = format!(
        "Finds tools among the {tools} that execute_code can call, best first. Start here, with one \
         task in a few plain words, then pass the names that you need to get_api_types."
    );
    json!({
        "name": "search_tools",
        "description": description,
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {
                    "type": "string",
                    "description": "Such as \"cancel an order\", or a tool's name. Blank lists all.",
                },
                "detail": {
                    "type": "string",
                    "enum": ["name", "summary", "schema"],
                    "description": "Default: summary. schema adds each tool's input schema.",
                },
                "limit": {
                    "type": "integer",
                    "description": format!("1 to {MAX_LIMIT}. Default: {DEFAULT_LIMIT}."),
                },
            },
            "required": [],
            "additionalProperties": false,
        },
        "annotations": {"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true},
    })
}

pub async fn call(context: &Context<'_>, arguments: &Value) -> Result<ToolResult, ErrorData> {
    let (server, surface) = (context.server, context.surface());
    let catalog = &server.endpoint.catalog;
    let query = match &arguments["query"] {
        Value::Null => "",
        Value::String(query) => query,
        _ => return Err(ErrorData::invalid_params("query must be a string", None)),
    };
    let mut matches = server.search_index().await.search(query);
    matches.retain(|position| surface.shows(*position));
    let detail = &arguments["detail"];
    let entry = |position: &usize| {
        let tool = &catalog.tools()[*position];
        Entry {
            name: &tool.name,
            description: (detail != "name").then(|| summary(catalog.operation(tool))),
            input_schema: (detail == "schema").then(|| catalog.input_schema(tool)),
        }
    };
    let tools: Vec<Entry> = matches
        .iter()
        .take(limit(&arguments["limit"]))
        .map(entry)
        .collect();
    let found = Found {
        returned: tools.len(),
        matched: matches.len(),
        exposed: surface.tools().count(),
        hint: (matches.len() > tools.len())
            .then_some("If the tool is not here, try other words or a higher limit."),
        tools,
    };
    let text = serde_json::to_string(&found).expect("names and schemas serialise");
    Ok(ToolResult::text(text))
}

fn limit(argument: &Value) -> usize {
    let number = argument
        .as_f64()
        .or_else(|| argument.as_str()?.trim().parse().ok());
    number.map_or(DEFAULT_LIMIT, |number| {
        (number as usize).clamp(1, MAX_LIMIT)
    })
}
