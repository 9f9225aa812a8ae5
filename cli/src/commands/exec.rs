//! `toolgate exec`.

use std::{
    io::{self, IsTerminal},
    path::Path,
    time::Duration,
};

use anyhow::bail;
use serde_json::{Value, json};
use toolgate_sandbox::{Capacity, Host, Limits, Reply, ReplyError, Run, Sandbox, ToolCall};

use super::endpoint;
use crate::{
    exit::Exit,
    mcp::{self, Client},
    output, text_file,
};

const EXAMPLES: &str = "Examples:
  toolgate exec 'return api.get_orders({status: \"open\"}).content.length'
  toolgate exec https://mcp.example.com/mcp/shop/orders -f report.js
  toolgate exec < report.ts | jq .total";

/// Of a script that runs here, on its author's own machine.
const MEMORY_PAGES: u32 = 4096;
const MAX_CHARS: usize = 10_000_000;
const MAX_CODE_CHARS: usize = 100_000;
const INTERNAL_ERROR: i32 = -32603;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "toolgate exec [OPTIONS] [URL] [CODE]")]
pub struct Args {
    /// JavaScript or TypeScript that calls `api` and returns a result, or its file [default: standard input]
    #[arg(value_name = "CODE")]
    words: Vec<String>,
    /// A file that holds the code
    #[arg(short, long)]
    file: Option<String>,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    endpoint: endpoint::Args,
}

pub async fn run(mut args: Args) -> anyhow::Result<()> {
    let endpoint = args.endpoint.resolve(&mut args.words)?;
    let code = match (&args.words[..], &args.file) {
        ([], Some(file)) => text_file::or_input(file)?,
        ([], None) if !io::stdin().is_terminal() => text_file::or_input("-")?,
        ([file], None) if file.starts_with('@') => text_file::or_input(&file[1..])?,
        ([code], None) if code == "-" => text_file::or_input(code)?,
        ([file], None) if is_script_file(file) => text_file::read(file.as_ref())?,
        ([code], None) => code.clone(),
        _ => bail!(
            Exit::Usage
                .because("give the code as one quoted argument, with --file, or on standard input")
        ),
    };
    let execute = async |client: &Client| match endpoint::has_code_tool(client, "execute_code") {
        true => Ok(client.call("execute_code", json!({"code": code})).await?),
        false => run_here(client, &code, endpoint.timeout).await,
    };
    let mut result = endpoint.with(execute).await?;
    // What follows the result is console output, which must not spoil the JSON.
    if args.output.is_text() && result["isError"] != true {
        mcp::texts(&result).skip(1).for_each(output::remark);
        if let Some(Value::Array(items)) = result.get_mut("content") {
            items.truncate(1);
        }
    }
    endpoint::print_result(args.output, &result)
}

fn is_script_file(word: &str) -> bool {
    let endings = [".js", ".mjs", ".ts", ".mts"];
    endings.iter().any(|ending| word.ends_with(ending)) && Path::new(word).is_file()
}

/// For an endpoint without Code Mode. Gives what `execute_code` would.
async fn run_here(client: &Client, code: &str, timeout: Duration) -> anyhow::Result<Value> {
    let sandbox = Sandbox::new(Capacity {
        runs: 1,
        memory_pages: MEMORY_PAGES,
    });
    let limits = Limits {
        memory_pages: MEMORY_PAGES,
        timeout,
        code_chars: MAX_CODE_CHARS,
        result_chars: MAX_CHARS,
        log_chars: MAX_CHARS,
        ..Limits::default()
    };
    let tools = client.tools().await?;
    let Run { result, logs, .. } = sandbox.run(code, &limits, &Remote { client, tools }).await;
    let is_error = result.is_err();
    let mut texts = vec![result.unwrap_or_else(|failure| failure.to_string())];
    texts.extend((!logs.is_empty()).then(|| format!("Console output:\n{logs}")));
    let content = Vec::from_iter(
        texts
            .iter()
            .map(|text| json!({"type": "text", "text": text})),
    );
    Ok(json!({"content": content, "isError": is_error}))
}

/// The tools that an endpoint lists, for a script that runs here.
struct Remote<'a> {
    client: &'a Client,
    tools: &'a [Value],
}

impl Remote<'_> {
    async fn attempt(&self, call: ToolCall) -> anyhow::Result<Reply> {
        if call.service.is_some() {
            bail!("A script cannot call the tools of another Service");
        }
        let arguments = match call.arguments.trim_start().starts_with('{') {
            true => serde_json::from_str(&call.arguments)?,
            false => json!({}),
        };
        let result = self.client.call(&call.tool, arguments).await?;
        let text = mcp::texts(&result).next().unwrap_or_default();
        let error = (result["isError"] == true).then(|| failure(text));
        let content = (result.get("structuredContent")).map_or(text.into(), Value::to_string);
        Ok(Reply {
            ok: error.is_none(),
            content: content.into(),
            error,
            ..Reply::default()
        })
    }
}

impl Host for Remote<'_> {
    async fn call(&self, call: ToolCall) -> Reply {
        self.attempt(call).await.unwrap_or_else(|error| Reply {
            error: Some(failure(&error.to_string())),
            ..Reply::default()
        })
    }

    fn has_tool(&self, name: &str) -> bool {
        self.client.listed(name).is_some()
    }

    fn tool_names(&self) -> Vec<&str> {
        Vec::from_iter(self.tools.iter().filter_map(|tool| tool["name"].as_str()))
    }

    fn nearest_tool(&self, name: &str) -> Option<&str> {
        toolgate_catalog::nearest(name, self.tool_names())
    }
}

fn failure(message: &str) -> ReplyError {
    ReplyError {
        code: INTERNAL_ERROR,
        message: message.to_owned(),
    }
}
