//! What the commands that keep running share: listeners, their flags, and shutdown.

pub mod admin;
mod certificate;
pub mod limits;
pub mod plain_http;
mod signals;

use std::{
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
    sync::Arc,
};

use anyhow::Context;
use tokio::net::TcpListener;
use toolgate_catalog::Reach;
use toolgate_proxy::{Access, CredentialStore, Gateway, Listener, PublicUrl, Settings};
use url::Url;

use crate::{memory, telemetry::Traces, web_url};
use admin::Readiness;
pub use signals::StopSignals;

#[derive(clap::Args)]
#[group(id = "server")]
pub struct Args {
    /// Where to serve MCP
    #[arg(long, env = "TOOLGATE_LISTEN", default_value = "127.0.0.1:7777", value_name = "ADDR", value_parser = socket_address)]
    pub listen: SocketAddr,
    #[command(flatten)]
    pub admin: admin::Args,
    /// Where clients reach this server, if an ingress or a tunnel is in front of it
    #[arg(long, env = "TOOLGATE_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    pub public_url: Option<Url>,
    /// Host names to answer to, beside the public URL's
    #[arg(
        long,
        env = "TOOLGATE_ALLOWED_HOSTS",
        value_delimiter = ',',
        value_name = "HOST,..."
    )]
    allowed_hosts: Vec<String>,
    /// Origins whose web pages may call this server, or `*`
    #[arg(
        long,
        env = "TOOLGATE_ALLOWED_ORIGINS",
        value_delimiter = ',',
        value_name = "ORIGIN,..."
    )]
    allowed_origins: Vec<String>,
    /// Serve HTTPS with this PEM certificate chain, which is read again when it changes
    #[arg(
        long,
        env = "TOOLGATE_TLS_CERT",
        requires = "tls_key",
        value_name = "FILE"
    )]
    tls_cert: Option<PathBuf>,
    /// The private key of --tls-cert
    #[arg(
        long,
        env = "TOOLGATE_TLS_KEY",
        requires = "tls_cert",
        value_name = "FILE"
    )]
    tls_key: Option<PathBuf>,
    /// Where users' own credentials are kept: the URL of a Valkey server, or `memory` for a lone process
    #[arg(
        long,
        env = "TOOLGATE_CREDENTIAL_STORE",
        hide_env_values = true,
        value_name = "URL"
    )]
    credential_store: Option<String>,
    #[command(flatten)]
    limits: limits::Args,
}

impl Args {
    pub fn is_loopback(&self) -> bool {
        self.listen.ip().to_canonical().is_loopback()
    }

    /// Whether callers from other machines are expected, through a relay or any web page.
    pub fn is_relayed(&self) -> bool {
        self.public_url.is_some()
            || !self.allowed_hosts.is_empty()
            || self.allowed_origins.iter().any(|origin| origin == "*")
    }

    pub fn settings(&self, reach: Reach) -> anyhow::Result<Settings> {
        Ok(Settings {
            public_url: self.public_url.as_ref().map(PublicUrl::new),
            url_is_optional: self.is_loopback(),
            ..self.limits.settings(reach)?
        })
    }

    pub fn credential_store(&self) -> anyhow::Result<Option<CredentialStore>> {
        let url = self
            .credential_store
            .as_deref()
            .filter(|url| !url.is_empty());
        url.map(CredentialStore::at)
            .transpose()
            .context("--credential-store")
    }

    /// Call this once the gateway has its first configuration, so that no client meets a 404.
    pub async fn bind(&self) -> anyhow::Result<Listener> {
        let files = self.tls_cert.clone().zip(self.tls_key.clone());
        let certificate = files.map(certificate::follow).transpose()?;
        let socket = TcpListener::bind(self.listen)
            .await
            .with_context(|| format!("cannot listen on {} (--listen)", self.listen))?;
        let scheme = if certificate.is_some() {
            "https"
        } else {
            "http"
        };
        tracing::info!("listening on {scheme}://{}", socket.local_addr()?);
        let access = Access {
            loopback: self.is_loopback(),
            public_url: self.public_url.clone(),
            allowed_hosts: self.allowed_hosts.clone(),
            allowed_origins: self.allowed_origins.clone(),
        };
        Ok(Listener {
            socket,
            access,
            certificate,
            pages_only: false,
        })
    }
}

/// Serves until SIGTERM or SIGINT, and then until the requests under way are done.
pub async fn serve(
    gateway: Arc<Gateway>,
    listener: Listener,
    readiness: Readiness,
) -> anyhow::Result<()> {
    until_stopped(
        &gateway,
        &readiness,
        toolgate_proxy::serve_http(gateway.clone(), listener),
    )
    .await
}

/// Runs a transport on the runtime's threads. One signal drains it, and a second one stops it.
pub async fn until_stopped(
    gateway: &Gateway,
    readiness: &Readiness,
    transport: impl Future<Output = std::io::Result<()>> + Send + 'static,
) -> anyhow::Result<()> {
    let mut stop = StopSignals::new()?;
    memory::keep_for_reuse();
    let traces = Traces::start();
    let mut serving = tokio::spawn(transport);
    readiness.set(true);
    let outcome = tokio::select! {
        outcome = &mut serving => outcome,
        () = stop.next() => {
            readiness.set(false);
            gateway.drain();
            tokio::select! {
                outcome = serving => outcome,
                () = stop.next() => return Ok(()),
            }
        }
    };
    tokio::select! {
        () = traces.flush() => {}
        () = stop.next() => {}
    }
    Ok(outcome??)
}

/// `HOST:PORT`, or a bare port on loopback.
fn socket_address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.parse::<u16>() {
        return Ok(([127, 0, 0, 1], port).into());
    }
    let found = text.to_socket_addrs().ok().and_then(Iterator::min);
    found.ok_or_else(|| "expected an address such as 127.0.0.1:7777 or 0.0.0.0:7777".into())
}

fn public_url(text: &str) -> Result<Url, String> {
    web_url::parse(text).ok_or_else(|| "expected a URL such as https://mcp.example.com".into())
}
