//! What an editor needs to check the files of `mcp-tools/`.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use toolgate_catalog::{Catalog, Declarations, Schema, Tool};
use toolgate_script::HANDLER_TYPES;

use super::tool_file::ToolFile;

const BUILDER_TYPES: &str = include_str!("mcp-tool.d.ts.in");

pub fn write(catalog: &Catalog, files: &[ToolFile]) -> String {
    let own = Vec::from_iter(files.iter().filter_map(|file| catalog.reach(&file.name)));
    let mut called = BTreeMap::new();
    let mut entries = String::new();
    for &tool in &own {
        let mut api = BTreeMap::new();
        for target in catalog
            .custom(tool)
            .map_or(&[][..], |custom| custom.targets())
        {
            // The tools of other Services are called with `rs.callTool`.
            if let Some(callee) = target.position.map(|at| &catalog.all()[at]) {
                called.insert(&callee.name, callee);
                api.insert(&target.name, &callee.name);
            }
        }
        entries += &entry(catalog, tool, &api);
    }
    let called = Vec::from_iter(called.into_values());
    let definitions = Vec::from_iter(own.iter().map(|tool| definition(catalog, tool)));
    let schemas = Catalog::of_listed(&definitions);
    // As globals, these would clash with the DOM's, and `input` would pass unchecked.
    let handler_types = HANDLER_TYPES.replace("\ndeclare ", "\n");
    format!(
        "declare namespace Toolgate {{\n{handler_types}}}\n\n{BUILDER_TYPES}\n\
         interface McpTools {{\n{entries}}}\n\n\
         {}\n\
         declare namespace Schemas {{\n{}}}\n",
        section("CalledTools", "declare ", catalog, &called),
        section("Tools", "", &schemas, &Vec::from_iter(schemas.tools())),
    )
}

fn section(interface: &str, declare: &str, catalog: &Catalog, tools: &[&Tool]) -> String {
    let (members, types) = Declarations::of_tools(catalog, tools).in_full(tools);
    format!("interface {interface} {{\n{members}}}\n\n{declare}namespace Types {{\n{types}}}\n")
}

fn entry(catalog: &Catalog, tool: &Tool, api: &BTreeMap<&String, &String>) -> String {
    let (name, operation) = (json!(tool.name), catalog.operation(tool));
    let own = format!("Schemas.Tools[{name}]");
    let member = |(spelling, callee)| {
        format!(
            "      {}: CalledTools[{}];\n",
            json!(spelling),
            json!(callee)
        )
    };
    let input = match operation.input.parse() {
        closed if closed["properties"] == json!({}) && closed["additionalProperties"] == false => {
            "{}".into()
        }
        _ => format!("Exclude<Parameters<{own}>[0], void>"),
    };
    let result = match operation.output {
        Some(_) => format!("StructuredResult<ReturnType<{own}>[\"content\"]>"),
        None => "Toolgate.HandlerResult".into(),
    };
    let api: String = api.iter().map(member).collect();
    format!(
        "  {name}: {{\n    input: {input};\n    result: {result};\n    api: {{\n{api}    }};\n  }};\n"
    )
}

/// The tool's schemas as its handler meets them, where a caller meets them otherwise.
fn definition(catalog: &Catalog, tool: &Tool) -> Value {
    let operation = catalog.operation(tool);
    let mut input = operation.input.parse();
    as_received(&mut input, true);
    let output = operation.output.as_ref().map(Schema::parse);
    json!({"name": tool.name, "inputSchema": input, "outputSchema": output})
}

/// What has a default is always there, but for the branches of a union, which give no defaults.
fn as_received(schema: &mut Value, has_defaults: bool) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    keywords.remove("readOnly");
    // Callers may send an integer id as a string, but it is a number by the time that it arrives.
    if keywords.get("type").is_some_and(|kind| kind == "integer")
        && !keywords.contains_key("format")
    {
        keywords["type"] = "number".into();
    }
    let mut filled = Vec::new();
    for (keyword, value) in keywords.iter_mut() {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => {
                for (name, property) in properties {
                    filled.extend(property.get("default").map(|_| json!(name)));
                    as_received(property, has_defaults);
                }
            }
            ("items", item) => as_received(item, has_defaults),
            ("allOf" | "anyOf", Value::Array(parts)) => {
                let has_defaults = has_defaults && keyword == "allOf";
                parts
                    .iter_mut()
                    .for_each(|part| as_received(part, has_defaults));
            }
            _ => {}
        }
    }
    if has_defaults
        && !filled.is_empty()
        && let Value::Array(required) = keywords.entry("required").or_insert(json!([]))
    {
        required.extend(filled);
    }
}
