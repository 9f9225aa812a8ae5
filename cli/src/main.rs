//! The `toolgate` binary: arguments and wiring.

mod admin;
mod certificate;
mod commands;
mod console;
mod exit;
mod files;
mod kubeconfig;
mod limits;
mod mcp;
mod memory;
mod mode;
mod operator;
mod output;
mod plain_http;
mod proxy;
mod runtime;
mod serve;
mod server;
mod signals;
mod telemetry;
mod text_file;
mod validate;
mod web_url;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::exit::Exit;

const EXAMPLES: &str = "Examples:
  toolgate init openapi.yaml --backend http://localhost:8080
  toolgate serve -f .
  toolgate search list open orders
  toolgate call get_orders status=open";

const OPERATOR_EXAMPLES: &str = "Examples:
  toolgate operator --gateway-namespace toolgate-gateway --public-url https://mcp.example.com
  toolgate operator --pools pools.yaml --watch-namespaces shop,billing";

const PROXY_EXAMPLES: &str = "Examples:
  toolgate proxy --gateway-namespace toolgate-gateway --listen 0.0.0.0:7777";

/// Turns the APIs that you already run into MCP servers.
#[derive(Parser)]
#[command(name = "toolgate", version, after_help = format!("{EXAMPLES}\n\n{}", exit::HELP))]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logs: telemetry::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Write a Service, a ConfigurationPlan and an Exposition for an API into this folder
    Init(commands::init::Args),
    /// Serve one API description, or the Expositions in some files
    Serve(serve::Args),
    /// Check manifests as `serve -f` would on a public address, and serve nothing
    Validate(validate::Args),
    /// Show which tools a change of manifests or of a description adds, removes or breaks
    Diff(commands::diff::Args),
    /// List the tools of an MCP endpoint
    Tools(commands::tools::Args),
    /// Find the tools of an MCP endpoint that fit a task
    Search(commands::search::Args),
    /// Print TypeScript declarations of the tools of an MCP endpoint
    Types(commands::types::Args),
    /// Call one tool of an MCP endpoint
    Call(commands::call::Args),
    /// Run a script against the tools of an MCP endpoint
    Exec(commands::exec::Args),
    /// Add something to the project in this folder
    #[command(subcommand, after_help = commands::add::EXAMPLES)]
    Add(commands::add::Command),
    /// Gather mcp-tools/*.ts into a CustomTools resource, and write their declarations
    Generate(commands::generate::Args),
    /// Work on the ConfigurationPlans of a cluster
    #[command(subcommand, after_help = commands::plan::EXAMPLES)]
    Plan(commands::plan::Command),
    /// Create an Exposition in the cluster, wait until it is served, and print its URL
    Expose(commands::expose::Args),
    /// Open a web page for the Expositions and plans of a cluster, with your kubeconfig
    Console(console::Args),
    /// Print the CustomResourceDefinitions
    Crds(commands::crds::Args),
    /// Watch a cluster's resources, publish them to proxies and write their status
    #[command(after_help = OPERATOR_EXAMPLES)]
    Operator(operator::Args),
    /// Serve what the operator publishes to one pool
    #[command(after_help = PROXY_EXAMPLES)]
    Proxy(proxy::Args),
    /// Print the script with which a shell completes commands and flags
    Completions(commands::completions::Args),
    /// Print the reference of all commands, or of all resources, in Markdown
    Reference(commands::reference::Args),
}

fn main() -> ExitCode {
    memory::release_at_once();
    let cli = Cli::parse();
    cli.logs.start();
    match run(cli.command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let message = explain(&error);
            match telemetry::logs_are_json() {
                true => tracing::error!("{message}"),
                false => output::remark(format_args!("error: {message}")),
            }
            Exit::code_of(&error)
        }
    }
}

/// The error and its causes, but for those that an earlier one quotes.
fn explain(error: &anyhow::Error) -> String {
    let mut message = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !message.contains(&cause) {
            message += &format!(": {cause}");
        }
    }
    message
}

/// The command runs on this thread, so compiling its configuration holds up no request.
fn run(command: Command) -> anyhow::Result<()> {
    runtime::start()?.block_on(async {
        match command {
            Command::Init(args) => commands::init::run(args).await,
            Command::Serve(args) => serve::run(args).await,
            Command::Validate(args) => validate::run(args).await,
            Command::Diff(args) => commands::diff::run(args).await,
            Command::Tools(args) => commands::tools::run(args).await,
            Command::Search(args) => commands::search::run(args).await,
            Command::Types(args) => commands::types::run(args).await,
            Command::Call(args) => commands::call::run(args).await,
            Command::Exec(args) => commands::exec::run(args).await,
            Command::Add(args) => commands::add::run(args).await,
            Command::Generate(args) => commands::generate::run(args).await,
            Command::Plan(args) => commands::plan::run(args).await,
            Command::Expose(args) => commands::expose::run(args).await,
            Command::Console(args) => console::run(args).await,
            Command::Operator(args) => operator::run(args).await,
            Command::Proxy(args) => proxy::run(args).await,
            Command::Crds(args) => commands::crds::run(args),
            Command::Completions(args) => commands::completions::run(args),
            Command::Reference(args) => commands::reference::run(args),
        }
    })
}
