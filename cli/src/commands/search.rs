//! `toolgate search`.

use anyhow::Context;
use serde_json::{Value, json};
use toolgate_catalog::{Catalog, SearchIndex, summary};

use super::{endpoint, tools};
use crate::{mcp::Client, output};

const EXAMPLES: &str = "Examples:
  toolgate search cancel an order
  toolgate search https://mcp.example.com/mcp/shop/orders refunds --limit 3 -o json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "toolgate search [OPTIONS] [URL] [WORDS]...")]
pub struct Args {
    /// One task in plain words, or a tool's name. Without any, all tools match
    words: Vec<String>,
    /// How many tools to show
    #[arg(long, default_value = "10", value_name = "N", value_parser = clap::value_parser!(u8).range(1..=100))]
    limit: u8,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    endpoint: endpoint::Args,
}

pub async fn run(mut args: Args) -> anyhow::Result<()> {
    let endpoint = args.endpoint.resolve(&mut args.words)?;
    let (query, limit) = (args.words.join(" "), usize::from(args.limit));
    let found = (endpoint.with(async |client| search(client, &query, limit).await)).await?;
    let shown = found["tools"]
        .as_array()
        .context("the answer has no tools")?;
    args.output.print(&found, || tools::table(shown))?;
    match found["matched"].as_u64().filter(|_| args.output.is_text()) {
        Some(0) => output::remark("No tool matches; try other words."),
        Some(matched) if matched > shown.len() as u64 => {
            output::remark(format_args!("{matched} tools match; --limit shows more."));
        }
        _ => {}
    }
    Ok(())
}

/// Where the endpoint has no search, the same search runs here, on the tools that it lists.
async fn search(client: &Client, query: &str, limit: usize) -> anyhow::Result<Value> {
    if endpoint::has_code_tool(client, "search_tools") {
        let arguments = json!({"query": query, "limit": limit});
        let result = client.call("search_tools", arguments).await?;
        return serde_json::from_str(endpoint::text_of(&result)?)
            .context("search_tools did not answer with JSON");
    }
    let catalog = Catalog::of_listed(client.tools().await?);
    let matches = SearchIndex::new(&catalog).search(query);
    let entry = |position: &usize| {
        let tool = &catalog.tools()[*position];
        json!({"name": tool.name, "description": summary(catalog.operation(tool))})
    };
    let tools = Vec::from_iter(matches.iter().take(limit).map(entry));
    Ok(json!({
        "tools": tools,
        "returned": tools.len(),
        "matched": matches.len(),
        "exposed": catalog.tools().len(),
    }))
}
