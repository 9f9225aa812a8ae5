//! `toolgate serve`: Expositions from files, with no cluster.

mod clients;

use std::{
    collections::BTreeSet,
    io,
    net::Ipv4Addr,
    path::{self, PathBuf},
    sync::Arc,
};

use anyhow::{Context, bail};
use tokio::net::TcpListener;
use toolgate_catalog::Reach;
use toolgate_proxy::{Access, CredentialStore, Exposition, Gateway, Listener, Settings};

use super::{mode::Mode, starter};
use crate::{
    console,
    exit::Exit,
    files::{Compiled, Configuration, Fault, Manifests, holds_manifests},
    output,
    server::{self, admin::Readiness},
    telemetry,
};

const EXAMPLES: &str = "Examples:
  toolgate serve openapi.yaml --backend http://localhost:8080
  toolgate serve https://api.example.com/openapi.json --mode code --stdio
  toolgate serve https://api.example.com/graphql
  toolgate serve grpc://localhost:50051
  toolgate serve -f manifests/ --console";

/// More Expositions than this get their URLs printed, and no settings.
const MOST_INTRODUCED: usize = 5;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to serve at /mcp: the path or URL of an OpenAPI, GraphQL or protobuf description, a
    /// GraphQL endpoint, or the grpc:// or grpcs:// address of a server with reflection
    #[arg(required_unless_present = "files", conflicts_with = "files")]
    description: Option<String>,
    /// The base URL of the API [default: the description's server, or the endpoint itself]
    #[arg(long, aliases = ["backend-endpoint", "backendEndpoint"], conflicts_with = "files", value_name = "URL")]
    backend: Option<String>,
    /// A folder that holds the imports of a .proto file; may be repeated
    #[arg(short = 'I', long, conflicts_with = "files", value_name = "FOLDER")]
    proto_path: Vec<String>,
    /// Which tools clients see
    #[arg(
        long,
        aliases = ["tool-exposure-mode", "toolExposureMode"],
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
    /// Run tools as the system: skip scopes and toolPolicies. Only with --stdio
    #[arg(long, requires = "stdio")]
    trusted: bool,
    #[command(flatten)]
    server: server::Args,
    #[command(flatten)]
    console: console::Beside,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let server = &args.server;
    let local = args.stdio || server.is_loopback() && !server.is_relayed();
    let reach = if local { Reach::Local } else { Reach::Public };
    let settings = Settings {
        allow_loopback: true,
        short_path: true,
        trusted: args.trusted,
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

    let progress = output::progress("Reading descriptions");
    let mut configuration = Configuration::start(args.manifests()?).await;
    let first = configuration.compile(&gateway);
    drop(progress);
    if first.served().next().is_none() && !first.faults.is_empty() {
        bail!(Fault::list(&first.faults));
    }
    gateway.swap(first.expositions.clone());
    if let Some((_, api)) = configuration.reading("default", "api").good
        && let Some(warning) = starter::lacking_base_path(&api, args.backend.as_deref())
    {
        tracing::warn!("{warning}");
    }

    if args.stdio {
        let id = choose(&first.expositions, args.exposition.as_deref())?;
        let asks = first
            .served()
            .any(|exposition| exposition.asks_for_credentials());
        if asks {
            serve_pages(&gateway).await?;
        }
        let console = console::Link::default();
        let transport = toolgate_proxy::serve_stdio(gateway.clone(), id);
        tokio::select! {
            outcome = server::until_stopped(&gateway, &readiness, transport) => outcome,
            never = follow(configuration, first, &gateway, console, |_, _| ()) => match never {},
        }
    } else {
        let listener = server.bind().await?;
        gateway.listens_at(&listener.url()?);
        let console = args.console.start(&gateway).await?;
        let announce = |exposition: &Exposition, is_among_few: bool| {
            let path = match args.description {
                Some(_) => "/mcp".to_owned(),
                None => gateway.path_of(exposition),
            };
            let url = gateway.public_url().of(&path);
            if is_among_few && !telemetry::logs_are_json() {
                let (at, needs_key) = (&exposition.address, exposition.asks_for_key());
                let stdio = args.on_stdio(&at.label()).unwrap_or_default();
                output::remark(clients::settings(&at.name, &url, needs_key, &stdio));
            }
            output::print(&url).ok();
        };
        tokio::select! {
            outcome = server::serve(gateway.clone(), listener, readiness) => outcome,
            never = follow(configuration, first, &gateway, console, announce) => match never {},
        }
    }
}

impl Args {
    fn manifests(&self) -> anyhow::Result<Manifests> {
        let Some(description) = &self.description else {
            return Manifests::read(&self.files);
        };
        if holds_manifests(description.as_ref()) {
            let advice = format!("for manifests, run `toolgate serve -f {description}`");
            bail!(Exit::Usage.because(format!("{description} is not a description; {advice}")));
        }
        let (backend, mode) = (self.backend.as_deref(), self.mode.into());
        Manifests::generate(description, &self.proto_path, backend, mode)
    }

    /// The command that serves one Exposition on standard input, from any folder. There is none if
    /// it would hold a URL with a credential in it.
    fn on_stdio(&self, exposition: &str) -> Option<Vec<String>> {
        let absolute = |path: &path::Path| path::absolute(path).ok()?.to_str().map(String::from);
        let place = |text: &str| match text.contains("://") {
            true => (!text.contains(['@', '?'])).then(|| text.to_owned()),
            false => absolute(text.as_ref()),
        };
        let program = absolute(&std::env::current_exe().ok()?)?;
        let mut words = vec![program, "serve".into(), "--stdio".into()];
        for file in &self.files {
            words.extend(["-f".into(), absolute(file)?]);
        }
        for folder in &self.proto_path {
            words.extend(["-I".into(), place(folder)?]);
        }
        if let Some(backend) = &self.backend {
            words.extend(["--backend".into(), place(backend)?]);
        }
        match &self.description {
            Some(description) => {
                words.extend(["--mode".into(), self.mode.name(), place(description)?])
            }
            None => words.extend(["--exposition".into(), exposition.into()]),
        }
        Some(words)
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
    mut console: console::Link,
    announce: impl Fn(&Exposition, bool),
) -> std::convert::Infallible {
    let (mut before, mut was_empty) = (Compiled::default(), false);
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
                announce(exposition, current.expositions.len() <= MOST_INTRODUCED);
            }
        }
        if current.expositions.is_empty() && !was_empty {
            tracing::warn!("the files hold no Exposition, so nothing is served until they do");
        }
        was_empty = current.expositions.is_empty();
        drop(unchanged);
        before = current;
        console.changed(&mut configuration, &before).await;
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
