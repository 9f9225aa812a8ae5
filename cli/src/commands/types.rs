//! `toolgate types`.

use anyhow::anyhow;
use serde_json::json;
use toolgate_catalog::{Catalog, Declarations};

use super::endpoint;
use crate::{mcp::Client, output};

const EXAMPLES: &str = "Examples:
  toolgate types get_orders_id post_orders
  toolgate types https://mcp.example.com/mcp/shop/orders > api.d.ts
  toolgate types --type Order";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "toolgate types [OPTIONS] [URL] [TOOLS]...")]
pub struct Args {
    /// The tools to declare [default: all]
    tools: Vec<String>,
    /// A type that an earlier answer cut for size; may be repeated
    #[arg(long = "type", value_name = "NAME")]
    types: Vec<String>,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    endpoint: endpoint::Args,
}

pub async fn run(mut args: Args) -> anyhow::Result<()> {
    let endpoint = args.endpoint.resolve(&mut args.tools)?;
    let (tools, types) = (&args.tools, &args.types);
    let text = (endpoint.with(async |client| declare(client, tools, types).await)).await?;
    args.output.print(&json!({"declarations": text}), || text)
}

/// Where the endpoint gives no declarations, they are made here from the schemas that it lists.
async fn declare(client: &Client, tools: &[String], types: &[String]) -> anyhow::Result<String> {
    if endpoint::has_code_tool(client, "get_api_types") {
        let arguments = json!({"tools": tools, "types": types});
        let result = client.call("get_api_types", arguments).await?;
        return endpoint::text_of(&result).map(String::from);
    }
    let catalog = Catalog::of_listed(client.tools().await?);
    let declarations = Declarations::new(&catalog);
    if tools.is_empty() && types.is_empty() {
        return Ok(declarations.overview(&Vec::from_iter(catalog.tools())));
    }
    let find = |name: &String| {
        (catalog.find(name)).ok_or_else(|| match catalog.nearest(name, catalog.tools().iter()) {
            Some(nearest) => anyhow!("the endpoint has no tool {name}; did you mean {nearest}?"),
            None => anyhow!("the endpoint has no tool {name}; `toolgate search` finds names"),
        })
    };
    let tools: Vec<_> = tools.iter().map(find).collect::<Result<_, _>>()?;
    let types = Vec::from_iter(types.iter().map(String::as_str));
    Ok(declarations.of(&tools, &types, None)?)
}
