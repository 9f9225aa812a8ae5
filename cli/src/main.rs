//! The `toolgate` binary: arguments and wiring.

mod commands;
mod console;
mod exit;
mod files;
mod kubeconfig;
mod mcp;
mod memory;
mod output;
mod runtime;
mod server;
mod telemetry;
mod text_file;
mod web_url;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use futures_util::FutureExt;

use crate::exit::Exit;

const EXAMPLES: &str = "Examples:
  toolgate init openapi.yaml --backend http://localhost:8080
  toolgate serve -f .
  toolgate search list open orders
  toolgate call get_orders status=open";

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
    Serve(commands::serve::Args),
    /// Check manifests as `serve -f` would on a public address, and serve nothing
    Validate(commands::validate::Args),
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
    Operator(commands::operator::Args),
    /// Serve what the operator publishes to one pool
    Proxy(commands::proxy::Args),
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
    // Unboxed, all commands would form one huge future, which is compiled several times over.
    let work = match command {
        Command::Crds(args) => return commands::crds::run(args),
        Command::Completions(args) => return commands::completions::run(args),
        Command::Reference(args) => return commands::reference::run(args),
        Command::Init(args) => commands::init::run(args).boxed_local(),
        Command::Serve(args) => commands::serve::run(args).boxed_local(),
        Command::Validate(args) => commands::validate::run(args).boxed_local(),
        Command::Diff(args) => commands::diff::run(args).boxed_local(),
        Command::Tools(args) => commands::tools::run(args).boxed_local(),
        Command::Search(args) => commands::search::run(args).boxed_local(),
        Command::Types(args) => commands::types::run(args).boxed_local(),
        Command::Call(args) => commands::call::run(args).boxed_local(),
        Command::Exec(args) => commands::exec::run(args).boxed_local(),
        Command::Add(args) => commands::add::run(args).boxed_local(),
        Command::Generate(args) => commands::generate::run(args).boxed_local(),
        Command::Plan(args) => commands::plan::run(args).boxed_local(),
        Command::Expose(args) => commands::expose::run(args).boxed_local(),
        Command::Operator(args) => commands::operator::run(args).boxed_local(),
        Command::Proxy(args) => commands::proxy::run(args).boxed_local(),
        Command::Console(args) => console::run(args).boxed_local(),
    };
    runtime::start()?.block_on(work)
}
