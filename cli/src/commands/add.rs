//! `toolgate add`.

use std::{fs, path::Path};

use anyhow::Context;

use super::generate::{self, FOLDER, Purpose};
use crate::text_file;

pub const EXAMPLES: &str = "Examples:
  toolgate add mcp-tool order_summary
  toolgate add mcp-tool reports.revenue --service orders";

/// It calls nothing, so leaving it open gives nothing away.
const TEMPLATE: &str = r#"// Run `toolgate generate` after each edit.
export default mcpTool("NAME", {
  description: "Greets someone. Say here what the tool does and when to use it.",

  // Who may use it: every caller of the endpoint. Its own calls pass no toolPolicies, so narrow
  // these before you declare a guarded tool: access: 'caller.claims.role == "support"'.
  access: true,
  scopes: false,

  // What `ctx.api` can call, such as { tool: "get_orders_id" }. `toolgate search` finds names.
  tools: [],

  inputSchema: {
    type: "object",
    properties: {
      name: { type: "string", description: "Who to greet.", default: "world" },
    },
    additionalProperties: false,
  },
  outputSchema: {
    type: "object",
    properties: { greeting: { type: "string" } },
    required: ["greeting"],
  },
}).handler(async ({ input, ctx }) => {
  const greeting = `Hello, ${input.name}!`;
  return { content: [{ type: "text", text: greeting }], structuredContent: { greeting } };
});
"#;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a working custom tool as mcp-tools/NAME.ts, and regenerate
    McpTool(Args),
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The tool's name
    #[arg(value_parser = tool_name)]
    name: String,
    #[command(flatten)]
    options: generate::Options,
}

pub async fn run(Command::McpTool(args): Command) -> anyhow::Result<()> {
    let path = Path::new(FOLDER).join(format!("{}.ts", args.name));
    let is_first = !Path::new(FOLDER).exists();
    fs::create_dir_all(FOLDER).with_context(|| format!("cannot create {FOLDER}"))?;
    text_file::create(&path, &TEMPLATE.replace("NAME", &args.name))?;
    let generated = generate::generate(&args.options, Purpose::Add).await;
    if generated.is_err() {
        fs::remove_file(&path)?;
        if is_first {
            fs::remove_dir(FOLDER).ok();
        }
    }
    let outcome = generated?;
    args.options.output.print(&outcome, || {
        let (path, name, done) = (path.display(), &args.name, outcome.text());
        format!(
            "Created {path}.\n{done}\n\nWhile `toolgate serve -f .` runs, try: toolgate call {name}"
        )
    })
}

/// It must do as the name of a file that is read as a tool, too.
fn tool_name(text: &str) -> Result<String, &'static str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let is_odd = text.is_empty() || text.starts_with(['.', '-']) || text.ends_with(".d");
    if text == "toolgate" {
        return Err("TypeScript would read toolgate.ts in place of toolgate.d.ts");
    }
    match text.chars().all(allowed) && !is_odd {
        true => Ok(text.to_owned()),
        false => Err("use letters, digits and `_`, with `-` or `.` between them"),
    }
}
