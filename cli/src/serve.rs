//! `toolgate serve`: Expositions from files, with no cluster.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    net::Ipv4Addr,
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, bail};
use tokio::net::TcpListener;
use toolgate_catalog::Reach;
use toolgate_crds::ToolExposureMode;
use toolgate_proxy::{Access, CredentialStore, Exposition, Gateway, Listener, Settings};

use crate::{
    admin::Readiness,
    files::{Compiled, Configuration, Fault, Manifests},
    server,
};

const EXAMPLES: &str = "Examples:
  toolgate serve openapi.yaml --backend http://localhost:8080
  toolgate serve https://api.example.com/openapi.json --mode code --stdio
  toolgate serve https://api.example.com/graphql
  toolgate serve grpc://localhost:50051
  toolgate serve -f manifests/";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to serve at /mcp: the path or URL of an OpenAPI, GraphQL or protobuf description, a
    /// GraphQL endpoint, or the grpc:// or grpcs:// address of a server with reflection
    #[arg(required_unless_present = "files", conflicts_with = "files")]
    description: Option<String>,
    /// The base URL of the API [default: the description's server, or the endpoint itself]
    #[arg(long, conflicts_with = "files", value_name = "URL")]
    backend: Option<String>,
    /// A folder that holds the imports of a .proto file; may be repeated
    #[arg(short = 'I', long, conflicts_with = "files", value_name = "FOLDER")]
    proto_path: Vec<String>,
    /// Which tools clients see
    #[arg(
        long,
        conflicts_with = "files",
        default_value = "tools",
        ignore_case = true
    )]
    mode: Mode,
    /// Files or folders of manifests, which are reloaded when they change
    #[arg(short = 'f', long = "filename", num_args = 1.., value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Speak MCP on standard input and output, for one Exposition
    #[arg(long)]
    stdio: bool,
    /// Which Exposition --stdio serves, if there are several
    #[arg(long, requires = "stdio", value_name = "[NAMESPACE/]NAME")]
    exposition: Option<String>,
    #[command(flatten)]
    server: server::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mode {
    /// One tool for each operation
    Tools,
    /// search_tools, get_api_types and execute_code
    Code,
    /// Both
    Hybrid,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let server = &args.server;
    let local = args.stdio || server.is_loopback() && !server.is_relayed();
    let reach = if local { Reach::Local } else { Reach::Public };
    let settings = Settings {
        allow_loopback: true,
        short_path: true,
        ..server.settings(reach)?
    };
    let store = server
        .credential_store()?
        .unwrap_or_else(CredentialStore::in_memory);
    let gateway = Gateway::new(settings, Some(store));
    // A client that starts us on standard input expects no open port.
    let readiness = match server.admin.admin_listen {
        None if args.stdio => Readiness::default(),
        _ => server.admin.start().await?,
    };

    let mut configuration = Configuration::start(args.manifests()?).await;
    let first = configuration.compile(&gateway);
    if first.served().next().is_none() && !first.faults.is_empty() {
        bail!(Fault::list(&first.faults));
    }
    gateway.swap(first.expositions.clone());

    if args.stdio {
        let id = choose(&first.expositions, args.exposition.as_deref())?;
        let asks = first
            .served()
            .any(|exposition| exposition.asks_for_credentials());
        if asks {
            serve_pages(&gateway).await?;
        }
        let transport = toolgate_proxy::serve_stdio(gateway.clone(), id);
        tokio::select! {
            outcome = server::until_stopped(&gateway, &readiness, transport) => outcome,
            never = follow(configuration, first, &gateway, |_| ()) => match never {},
        }
    } else {
        let listener = server.bind().await?;
        gateway.listens_at(&listener.url()?);
        let announce = |exposition: &Exposition| {
            let path = match args.description {
                Some(_) => "/mcp".to_owned(),
                None => gateway.path_of(exposition),
            };
            writeln!(io::stdout(), "{}", gateway.public_url().of(&path)).ok();
        };
        tokio::select! {
            outcome = server::serve(gateway.clone(), listener, readiness) => outcome,
            never = follow(configuration, first, &gateway, announce) => match never {},
        }
    }
}

impl Args {
    fn manifests(&self) -> anyhow::Result<Manifests> {
        let Some(description) = &self.description else {
            return Manifests::read(&self.files);
        };
        let mode = match self.mode {
            Mode::Tools => ToolExposureMode::Tools,
            Mode::Code => ToolExposureMode::Code,
            Mode::Hybrid => ToolExposureMode::Hybrid,
        };
        Manifests::generate(description, &self.proto_path, self.backend.as_deref(), mode)
    }
}

/// Beside standard input, a browser still needs somewhere to give a credential.
async fn serve_pages(gateway: &Arc<Gateway>) -> io::Result<()> {
    let listener = Listener {
        socket: TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
        access: Access {
            loopback: true,
            ..Access::default()
        },
        certificate: None,
        pages_only: true,
    };
    gateway.listens_at(&listener.url()?);
    tokio::spawn(toolgate_proxy::serve_http(gateway.clone(), listener));
    Ok(())
}

/// Swaps in each new configuration, and says what is new about it.
async fn follow(
    mut configuration: Configuration,
    mut current: Compiled,
    gateway: &Gateway,
    announce: impl Fn(&Exposition),
) -> std::convert::Infallible {
    let mut before = Compiled::default();
    loop {
        for fault in current.faults.difference(&before.faults) {
            tracing::error!("{fault}");
        }
        for warning in current.warnings.difference(&before.warnings) {
            tracing::warn!("{warning}");
        }
        let known: BTreeSet<_> = before.served().map(|e| &e.address.id).collect();
        let unchanged: BTreeSet<_> = before.served().map(Arc::as_ptr).collect();
        for exposition in current
            .served()
            .filter(|e| !unchanged.contains(&Arc::as_ptr(e)))
        {
            let (name, tools) = (exposition.address.label(), exposition.tool_count());
            tracing::info!(tools, "serving {name}");
            if !known.contains(&exposition.address.id) {
                announce(exposition);
            }
        }
        if current.expositions.is_empty() {
            tracing::warn!("the files hold no Exposition, so nothing is served until they do");
        }
        drop(unchanged);
        before = current;
        configuration.changed().await;
        current = configuration.compile(gateway);
        gateway.swap(current.expositions.clone());
    }
}

/// The id of the Exposition that standard input speaks to.
fn choose(expositions: &[Arc<Exposition>], wanted: Option<&str>) -> anyhow::Result<String> {
    let addresses = || expositions.iter().map(|exposition| &exposition.address);
    let mut matching =
        addresses().filter(|at| wanted.is_none_or(|w| w == at.name || w == at.label()));
    let only = matching.next().filter(|_| matching.next().is_none());
    only.map(|address| address.id.clone()).with_context(|| {
        let names: Vec<_> = addresses().map(|address| address.label()).collect();
        format!("--stdio serves one Exposition, and the files hold {names:?}; name one with --exposition")
    })
}
