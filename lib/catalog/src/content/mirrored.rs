//! The arguments of a custom tool that clients must repeat in headers: MCP's `x-mcp-header`.

use http::HeaderName;
use serde_json::Value;
use toolgate_crds::CustomTool;

const KEYWORD: &str = "x-mcp-header";

pub struct Mirrored {
    pub header: HeaderName,
    /// A JSON pointer into the arguments.
    pub pointer: String,
}

/// Fails where a client would have to drop the tool.
pub fn mirrored(tool: &CustomTool) -> Result<Vec<Mirrored>, String> {
    let mut found = Vec::new();
    if let Some(schema) = tool.input_schema.as_ref().or(tool.input.as_ref()) {
        collect(&schema.0, Some(""), &mut found)?;
    }
    Ok(found)
}

/// `pointer` is `None` once the way has led through anything but `properties`.
fn collect(schema: &Value, pointer: Option<&str>, found: &mut Vec<Mirrored>) -> Result<(), String> {
    if let Value::Array(schemas) = schema {
        return (schemas.iter()).try_for_each(|schema| collect(schema, None, found));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            KEYWORD => {
                let one = annotated(schema, value, pointer)?;
                if found.iter().any(|other| other.header == one.header) {
                    return Err(format!("{KEYWORD} {value} is used twice"));
                }
                found.push(one);
            }
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                for (name, inner) in value.as_object().into_iter().flatten() {
                    let name = name.replace('~', "~0").replace('/', "~1");
                    let pointer = pointer.filter(|_| keyword == "properties");
                    let pointer = pointer.map(|parent| format!("{parent}/{name}"));
                    collect(inner, pointer.as_deref(), found)?;
                }
            }
            // These hold data, not schemas.
            "default" | "const" | "enum" | "examples" => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn annotated(schema: &Value, name: &Value, pointer: Option<&str>) -> Result<Mirrored, String> {
    let fault = |rule: &str| format!("{KEYWORD} {name} {rule}");
    let suffix = name.as_str().filter(|suffix| !suffix.is_empty());
    let header = suffix.and_then(|suffix| format!("mcp-param-{suffix}").parse().ok());
    let header = header.ok_or_else(|| fault("must be the name of a header"))?;
    let pointer = pointer.filter(|pointer| !pointer.is_empty());
    let pointer = pointer.ok_or_else(|| fault("must be reached through `properties` alone"))?;
    if !matches!(
        schema["type"].as_str(),
        Some("string" | "integer" | "boolean")
    ) {
        return Err(fault("needs the type string, integer or boolean"));
    }
    Ok(Mirrored {
        header,
        pointer: pointer.into(),
    })
}
