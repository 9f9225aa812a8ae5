//! The `toolgate` binary: arguments and wiring.

mod admin;
mod certificate;
mod files;
mod limits;
mod memory;
mod operator;
mod proxy;
mod runtime;
mod serve;
mod server;
mod validate;

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use clap::{Parser, Subcommand};
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

/// Turns the APIs that you already run into MCP servers.
#[derive(Parser)]
#[command(name = "toolgate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The least severe messages to log: error, warn, info, debug or trace
    #[arg(
        long,
        global = true,
        env = "TOOLGATE_LOG_LEVEL",
        default_value = "info",
        value_name = "LEVEL"
    )]
    log_level: Level,
}

#[derive(Subcommand)]
enum Command {
    /// Serve one API description, or the Expositions in some files
    Serve(serve::Args),
    /// Check manifests as `serve -f` would on a public address, and serve nothing
    Validate(validate::Args),
    /// Print the CustomResourceDefinitions
    Crds,
    /// Watch a cluster's resources, publish them to proxies and write their status
    Operator(operator::Args),
    /// Serve what the operator publishes to one pool
    Proxy(proxy::Args),
}

fn main() -> ExitCode {
    memory::release_at_once();
    let cli = Cli::parse();
    start_logging(cli.log_level);
    match run(cli.command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Configuration is compiled on this thread, and requests are served on the runtime's own.
fn run(command: Command) -> anyhow::Result<()> {
    runtime::start()?.block_on(async {
        match command {
            Command::Serve(args) => serve::run(args).await,
            Command::Validate(args) => validate::run(args).await,
            Command::Operator(args) => operator::run(args).await,
            Command::Proxy(args) => proxy::run(args).await,
            Command::Crds => Ok(io::stdout().write_all(toolgate_crds::crds_yaml().as_bytes())?),
        }
    })
}

fn start_logging(level: Level) {
    // Below `warn`, libraries log URLs and headers, which can hold credentials.
    let targets = Targets::new()
        .with_default(level.min(Level::WARN))
        .with_target("toolgate", level);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false);
    tracing_subscriber::registry()
        .with(lines)
        .with(targets)
        .init();
}
