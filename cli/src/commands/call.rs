//! `toolgate call`.

use anyhow::{Context, bail, ensure};
use serde_json::{Map, Value, json};

use super::endpoint;
use crate::{
    exit::Exit,
    mcp::{self, Client},
    output, text_file,
};

const EXAMPLES: &str = "Examples:
  toolgate call get_orders_id id=42
  toolgate call post_orders customer=ada 'lines:=[{\"sku\": \"tea\"}]'
  toolgate call https://mcp.example.com/mcp/shop/orders post_orders @order.json -o json";

const INVALID_PARAMS: i64 = -32602;

/// In Code Mode only scripts call tools. This one gives what a direct call would.
const SCRIPT: &str = "const r = rs.callTool(call.name, call.arguments);
return {content: r.content, status: r.status, error: r.error};";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "toolgate call [OPTIONS] [URL] <TOOL> [ARGUMENTS]...")]
pub struct Args {
    /// The tool, then its arguments: NAME=VALUE, NAME:=JSON, a JSON object, @FILE that holds one,
    /// or - for standard input
    #[arg(required = true, value_name = "TOOL")]
    words: Vec<String>,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    endpoint: endpoint::Args,
}

/// The arguments of a call, and the names of those whose type the tool's schema has to tell.
#[derive(Default)]
struct Arguments {
    values: Map<String, Value>,
    untyped: Vec<String>,
}

pub async fn run(mut args: Args) -> anyhow::Result<()> {
    let endpoint = args.endpoint.resolve(&mut args.words)?;
    let [name, words @ ..] = &args.words[..] else {
        bail!(Exit::Usage.because("name the tool to call after the URL"));
    };
    let mut arguments = Arguments::default();
    for (word, number) in words.iter().zip(1..) {
        let context = Exit::Usage.because(format!("argument {number} of {name}"));
        arguments.add(word).context(context)?;
    }
    let result = (endpoint.with(async |client| call(client, name, arguments).await)).await?;
    endpoint::print_result(args.output, &result)
}

async fn call(client: &Client, name: &str, arguments: Arguments) -> anyhow::Result<Value> {
    let listed = client.listed(name);
    let arguments = arguments.typed(listed.map_or(&Value::Null, |tool| &tool["inputSchema"]));
    if listed.is_some() || !endpoint::has_code_tool(client, "execute_code") {
        return Ok(client.call(name, arguments).await?);
    }
    // As a string, the arguments reach the tool with all their digits.
    let call = json!({"name": name, "arguments": arguments.to_string()});
    let code = format!("const call = {call};\n{SCRIPT}");
    let result = match client.call("execute_code", json!({"code": code})).await {
        Err(mcp::Error::Rpc {
            code: INVALID_PARAMS,
            message,
        }) => bail!(
            "this endpoint takes calls only as scripts, whose size (the plan's maxCodeSize) \
             includes the arguments: {message}"
        ),
        result => result?,
    };
    if result["isError"] == true {
        return Ok(result);
    }
    let reply: Value = serde_json::from_str(endpoint::text_of(&result)?)?;
    let failure = reply["error"]["message"].as_str();
    let body = match &reply["content"] {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    };
    let body = body.filter(|body| Some(&**body) != failure);
    let text = match Vec::from_iter(failure.map(String::from).into_iter().chain(body)) {
        nothing if nothing.is_empty() => format!("HTTP {}", reply["status"]),
        lines => lines.join("\n"),
    };
    Ok(json!({"content": [{"type": "text", "text": text}], "isError": failure.is_some()}))
}

impl Arguments {
    fn add(&mut self, word: &str) -> anyhow::Result<()> {
        let object = match word.strip_prefix('@') {
            Some(file) => text_file::or_input(file)?,
            None if word == "-" => text_file::or_input(word)?,
            None if word.trim_start().starts_with('{') => word.to_owned(),
            None => return self.add_pair(word),
        };
        let members: Map<_, _> = serde_json::from_str(&object).context("not a JSON object")?;
        self.values.extend(members);
        Ok(())
    }

    fn add_pair(&mut self, word: &str) -> anyhow::Result<()> {
        let pair = word.split_once('=');
        let (name, text) = pair.context("give NAME=VALUE, NAME:=JSON or a JSON object")?;
        match name.strip_suffix(':') {
            Some(name) => {
                let value = serde_json::from_str(text).context("not JSON")?;
                self.values.insert(name.into(), value);
            }
            None => {
                ensure!(
                    !self.untyped.iter().any(|given| given == name),
                    "{name} is given twice; a list is written {name}:='[\"a\", \"b\"]'"
                );
                self.values.insert(name.into(), text.into());
                self.untyped.push(name.into());
            }
        }
        Ok(())
    }

    /// A value stays text unless the schema takes none, and it reads as JSON.
    fn typed(mut self, schema: &Value) -> Value {
        for name in &self.untyped {
            if !takes_text(&schema["properties"][name])
                && let Some(Ok(value)) = self.values[name].as_str().map(serde_json::from_str)
            {
                self.values[name] = value;
            }
        }
        self.values.into()
    }
}

fn takes_text(schema: &Value) -> bool {
    match (&schema["type"], schema.get("anyOf").or(schema.get("oneOf"))) {
        (Value::String(kind), _) => kind == "string",
        (Value::Array(kinds), _) => kinds.contains(&"string".into()),
        (_, Some(Value::Array(branches))) => branches.iter().any(takes_text),
        _ => true,
    }
}
