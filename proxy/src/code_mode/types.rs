//! `get_api_types`.

use rmcp::ErrorData;
use serde_json::{Value, json};
use toolgate_catalog::Tool;

use crate::{caller::Surface, context::Context, tool_result::ToolResult};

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

pub async fn call(context: &Context<'_>, arguments: &Value) -> Result<ToolResult, ErrorData> {
    let text = declare(context, arguments)
        .await
        .map_err(|why| ErrorData::invalid_params(why, None))?;
    Ok(ToolResult::text(text))
}

async fn declare(context: &Context<'_>, arguments: &Value) -> Result<String, String> {
    let (declarations, surface) = (context.server.declarations().await, context.surface());
    let tools = find_all(surface, &names(arguments, "tools")?)?;
    let types = names(arguments, "types")?;
    if tools.is_empty() && types.is_empty() {
        return Ok(declarations.overview(&Vec::from_iter(surface.tools())));
    }
    let visible = (surface.varies() && !types.is_empty()).then(|| Vec::from_iter(surface.tools()));
    (declarations.of(&tools, &types, visible.as_deref())).map_err(|unknown| unknown.to_string())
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

fn find_all<'a>(surface: Surface<'a>, names: &[&str]) -> Result<Vec<&'a Tool>, String> {
    let (mut tools, mut unknown) = (Vec::new(), Vec::new());
    for name in names {
        match surface.find(name) {
            Some(tool) => tools.push(tool),
            None => {
                let nearest = (unknown.len() < MAX_SUGGESTIONS).then(|| surface.nearest(name));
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
