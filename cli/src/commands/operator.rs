//! `toolgate operator`: the controller.

use std::path::PathBuf;

use anyhow::Context;
use toolgate_operator::{Config, Settings};

use crate::{
    kubeconfig,
    server::{StopSignals, admin},
};

const EXAMPLES: &str = "Examples:
  toolgate operator --gateway-namespace toolgate-gateway --public-url https://mcp.example.com
  toolgate operator --pools pools.yaml --watch-namespaces shop,billing";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("declared").args(["gateway_namespace", "pools"]).required(true))]
pub struct Args {
    /// The namespace of the one pool of proxies, which every namespace may use
    #[arg(long, env = "TOOLGATE_GATEWAY_NAMESPACE", value_name = "NS")]
    gateway_namespace: Option<String>,
    /// Where clients reach that pool, for the URLs in status
    #[arg(
        long,
        env = "TOOLGATE_PUBLIC_URL",
        value_name = "URL",
        conflicts_with = "pools"
    )]
    public_url: Option<String>,
    /// A YAML file that declares the pools and the organizations
    #[arg(long, env = "TOOLGATE_POOLS", value_name = "FILE")]
    pools: Option<PathBuf>,
    /// The namespaces whose resources are served [default: all]
    #[arg(
        long,
        env = "TOOLGATE_WATCH_NAMESPACES",
        value_delimiter = ',',
        value_name = "NS,..."
    )]
    watch_namespaces: Vec<String>,
    /// Where the leader's Lease is [default: the namespace of the pod or kubeconfig context]
    #[arg(long, env = "TOOLGATE_LEADER_NAMESPACE", value_name = "NS")]
    leader_namespace: Option<String>,
    /// Read descriptions from this host too
    #[arg(long, env = "TOOLGATE_ALLOW_LOOPBACK")]
    allow_loopback: bool,
    #[command(flatten)]
    admin: admin::Args,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let config = match &args.pools {
        Some(path) => {
            let read = || anyhow::Ok(Config::from_yaml(&std::fs::read_to_string(path)?)?);
            read().with_context(|| format!("cannot use {} (--pools)", path.display()))?
        }
        None => Config::single_pool(args.gateway_namespace.unwrap_or_default(), args.public_url)?,
    };
    let mut stop = StopSignals::new()?;
    let client = kubeconfig::usual_client().await?;
    let leader_namespace = args
        .leader_namespace
        .unwrap_or_else(|| client.default_namespace().to_owned());
    if config.is_gateway_namespace(&leader_namespace) {
        tracing::warn!(
            "the leader's Lease is in gateway namespace {leader_namespace}, where proxies can \
             write it; set --leader-namespace"
        );
    }
    let settings = Settings {
        config,
        namespaces: args.watch_namespaces,
        leader_namespace,
        allow_loopback: args.allow_loopback,
    };
    // One that does not lead is ready too, or no rolling update could finish.
    let readiness = args.admin.start().await?;
    toolgate_operator::run(client, settings, || readiness.set(true), stop.next()).await;
    Ok(())
}
