//! `get_api_types`.

use rmcp::ErrorData;
use serde_json::{Value, json};
use toolgate_catalog::{Catalog, Tool};

use crate::{exposition::Server, tool_result::ToolResult};

/// Looking for a similar name takes a pass over all tools.
const MAX_SUGGESTIONS: usize = 10;

pub fn definition() -> Value {
    let names = |description| json!({"type": "array", "items": {"type": "string"}, "description": description});
    json!({
        "name": "get_api_types",
        "description": "Gives TypeScript declarations of tools' inputs and answers. Read them \
            before execute_code: they tell which fields an answer has, without a call.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "tools": names("Names from search_tools. None means all, which can be long."),
                "types": names("Types that an earlier answer cut for size."),
            },
            "required": [],
            "additionalProperties": false,
        },
        "annotations": {"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true},
    })
}

pub fn call(server: &Server, arguments: &Value) -> Result<ToolResult, ErrorData> {
    let text = declare(server, arguments).map_err(|why| ErrorData::invalid_params(why, None))?;
    Ok(ToolResult::text(text))
}

fn declare(server: &Server, arguments: &Value) -> Result<String, String> {
    let catalog = &server.endpoint.catalog;
    let tools = find_all(catalog, &names(arguments, "tools")?)?;
    let types = names(arguments, "types")?;
    if tools.is_empty() && types.is_empty() {
        return Ok(server
            .declarations()
            .overview(&Vec::from_iter(catalog.tools())));
    }
    server
        .declarations()
        .of(&tools, &types)
        .map_err(|unknown| unknown.to_string())
}

/// A lone name is as good as a list of one.
fn names<'a>(arguments: &'a Value, key: &str) -> Result<Vec<&'a str>, String> {
    let names = match &arguments[key] {
        Value::Null => Some(Vec::new()),
        Value::Array(names) => names.iter().map(Value::as_str).collect(),
        lone => lone.as_str().map(|name| vec![name]),
    };
    names.ok_or_else(|| format!("{key} must be an array of strings"))
}

fn find_all<'a>(catalog: &'a Catalog, names: &[&str]) -> Result<Vec<&'a Tool>, String> {
    let (mut tools, mut unknown) = (Vec::new(), Vec::new());
    for name in names {
        match catalog.find(name) {
            Some(tool) => tools.push(tool),
            None => {
                let nearest = (unknown.len() < MAX_SUGGESTIONS).then(|| catalog.nearest(name));
                unknown.push(match nearest.flatten() {
                    Some(nearest) => format!("{name} (did you mean {nearest}?)"),
                    None => (*name).to_owned(),
                });
            }
        }
    }
    if unknown.is_empty() {
        return Ok(tools);
    }
    Err(format!(
        "Unknown tools: {}. Find names with search_tools.",
        unknown.join(", ")
    ))
}
