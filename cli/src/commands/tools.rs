//! `toolgate tools`.

use serde_json::Value;

use super::endpoint;
use crate::output;

const SUMMARY_CHARS: usize = 100;

const EXAMPLES: &str = "Examples:
  toolgate tools
  TOOLGATE_API_KEY=... toolgate tools https://mcp.example.com/mcp/shop/orders
  toolgate tools -o json | jq '.[].inputSchema'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The MCP endpoint [default: --url]
    #[arg(value_name = "URL")]
    address: Option<String>,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    endpoint: endpoint::Args,
}

pub async fn run(mut args: Args) -> anyhow::Result<()> {
    args.endpoint.url = args.address.unwrap_or(args.endpoint.url);
    let list = async |client: &crate::mcp::Client| {
        let hides_more = endpoint::has_code_tool(client, "search_tools");
        Ok((client.tools().await?.to_vec(), hides_more))
    };
    let endpoint = args.endpoint.resolve(&mut Vec::new())?;
    let (tools, hides_more) = endpoint.with(list).await?;
    args.output.print(&tools, || table(&tools))?;
    if hides_more && args.output.is_text() {
        output::remark(
            "This endpoint has Code Mode: `toolgate search` finds what scripts can call.",
        );
    }
    Ok(())
}

/// Each tool's name, and the start of its description.
pub fn table(tools: &[Value]) -> String {
    let row = |tool: &Value| {
        let about = tool["description"].as_str().or(tool["title"].as_str());
        let line = about.and_then(|about| about.trim().lines().next());
        let line = line.filter(|line| tool["name"] != *line);
        let summary = output::clip(line.unwrap_or_default(), SUMMARY_CHARS);
        (tool["name"].as_str().unwrap_or_default().into(), summary)
    };
    output::columns(&Vec::from_iter(tools.iter().map(row)))
}
