//! `toolgate console` and `serve --console`: a web page on this machine for Expositions and plans.
//!
//! ```text
//! page ─► http ─► api ─┬─► cluster, or files    what is there, and saving
//!                      ├─► preview              what a plan would offer, and at what cost
//!                      └─► playground           calls to the real endpoint
//! ```

mod access;
mod api;
mod assets;
mod choices;
mod cluster;
mod error;
mod files;
mod http;
mod manifest;
mod playground;
mod preview;
mod selection;
mod view;

use std::{
    env,
    net::Ipv4Addr,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    sync::Arc,
    thread,
};

use anyhow::Context;
use clap::Parser;
use tokio::net::TcpListener;
use toolgate_catalog::Reach;
use toolgate_proxy::Gateway;

use crate::{
    kubeconfig, output,
    server::{StopSignals, limits},
};
use access::Tokens;
use api::{Console, Store};
use cluster::Cluster;
pub use files::Link;

const NAMESPACE_HELP: &str =
    "The one namespace to list [default: all, or the context's if you may not list all]";
const EXAMPLES: &str = "Examples:
  toolgate console
  toolgate console --context staging --namespace shop
  toolgate console --no-open --port 7778";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("namespace", |flag| flag.help(NAMESPACE_HELP)))]
pub struct Args {
    /// The console's port on 127.0.0.1 [default: a free one]
    #[arg(long)]
    port: Option<u16>,
    /// Print the link, and open no browser
    #[arg(long)]
    no_open: bool,
    /// Where the operator stores descriptions, which are read from there if you may
    #[arg(long, default_value = "toolgate-default", value_name = "NS")]
    gateway_namespace: String,
    /// Dial this host too, where a Service or an Exposition names it
    #[arg(long)]
    allow_loopback: bool,
    #[command(flatten)]
    cluster: kubeconfig::Args,
}

/// The flags of `serve`.
#[derive(clap::Args)]
#[group(id = "beside")]
#[command(next_help_heading = "Console")]
pub struct Beside {
    /// Open the console: a web page to set the mode, choose operations and try scripts
    #[arg(long, conflicts_with = "stdio")]
    console: bool,
    /// The console's port on 127.0.0.1 [default: a free one]
    #[arg(long, requires = "console", value_name = "PORT")]
    console_port: Option<u16>,
    /// Print the console's link, and open no browser
    #[arg(long, requires = "console")]
    no_open: bool,
}

/// The limits of a proxy that is given no flags.
#[derive(Parser)]
struct Usual {
    #[command(flatten)]
    limits: limits::Args,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let mut stop = StopSignals::new()?;
    let console = Console {
        store: Store::Cluster(Cluster::connect(&args).await?.into()),
        gateway: Gateway::new(
            Usual::try_parse_from(["toolgate"])?
                .limits
                .settings(Reach::Local)?,
            None,
        ),
        allow_loopback: args.allow_loopback,
    };
    start(console, args.port, args.no_open).await?;
    stop.next().await;
    Ok(())
}

impl Beside {
    /// Call this once the gateway has its URL.
    pub async fn start(&self, gateway: &Arc<Gateway>) -> anyhow::Result<Link> {
        if !self.console {
            return Ok(Link::default());
        }
        let (link, files) = Link::new(gateway.clone());
        let console = Console {
            store: Store::Files(files),
            gateway: gateway.clone(),
            allow_loopback: true,
        };
        start(console, self.console_port, self.no_open).await?;
        Ok(link)
    }
}

/// Serves in the background for as long as the process runs.
async fn start(console: Console, port: Option<u16>, no_open: bool) -> anyhow::Result<()> {
    let port = port.unwrap_or_default();
    let listener = (TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await)
        .with_context(|| format!("the console cannot listen on port {port}"))?;
    // A browser sends a fragment to no server, so it is in no log and no referrer.
    let link = format!("http://{}/#token=", listener.local_addr()?);
    let mut tokens = Tokens::new();
    output::print(&format!("Console: {link}{}", tokens.lasting()))?;
    if let Some(opener) = opener().filter(|_| !no_open) {
        // Other users of the machine can read a process's arguments.
        let link = link + &tokens.for_one_use();
        thread::spawn(move || open(&opener, &link));
    }
    tokio::spawn(http::serve(listener, tokens, console));
    Ok(())
}

/// The program that opens a link, where there is a desktop.
fn opener() -> Option<String> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    variable("BROWSER").or_else(|| match cfg!(target_os = "macos") {
        true => Some("open".into()),
        false => (variable("DISPLAY").or(variable("WAYLAND_DISPLAY"))).map(|_| "xdg-open".into()),
    })
}

fn open(opener: &str, link: &str) {
    let mut command = Command::new(opener);
    // In our own group, a browser that this starts would end with Ctrl+C.
    command.arg(link).process_group(0).stdin(Stdio::null());
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status();
    if !status.is_ok_and(|status| status.success()) {
        tracing::warn!("{opener} opened no browser; open the console's link yourself");
    }
}
