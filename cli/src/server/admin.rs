//! Health, readiness and metrics, on a port of their own.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::Context;
use http::{Response, StatusCode, header::CONTENT_TYPE};
use tokio::{net::TcpListener, sync::Mutex, task::spawn_blocking};

use super::{plain_http, socket_address};
use crate::telemetry;

const USUAL_PORT: u16 = 9777;

#[derive(clap::Args)]
#[group(id = "admin")]
pub struct Args {
    /// Where to serve /healthz, /readyz and /metrics [default: 127.0.0.1:9777, or a free port]
    #[arg(long, env = "TOOLGATE_ADMIN_LISTEN", value_name = "ADDR", value_parser = socket_address)]
    pub admin_listen: Option<SocketAddr>,
}

/// What `/readyz` says. It starts as not ready.
#[derive(Clone, Default)]
pub struct Readiness(Arc<AtomicBool>);

impl Readiness {
    pub fn set(&self, ready: bool) {
        self.0.store(ready, Ordering::Relaxed);
    }
}

impl Args {
    /// Serves in the background for as long as the process runs.
    pub async fn start(&self) -> anyhow::Result<Readiness> {
        let listener = match self.admin_listen {
            Some(address) => (TcpListener::bind(address).await)
                .with_context(|| format!("cannot listen on {address} (--admin-listen)"))?,
            // A second toolgate on one laptop should start without being told of this port.
            None => {
                let ports =
                    [USUAL_PORT, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
                TcpListener::bind(&ports[..]).await?
            }
        };
        tracing::info!("admin listening on http://{}", listener.local_addr()?);
        let readiness = Readiness::default();
        let shared = readiness.clone();
        tokio::spawn(plain_http::serve(listener, move |request| {
            let readiness = shared.clone();
            async move { answer(request.uri().path(), &readiness).await }
        }));
        Ok(readiness)
    }
}

async fn answer(path: &str, readiness: &Readiness) -> Response<String> {
    let (status, text) = match path {
        "/healthz" => (StatusCode::OK, "ok\n".into()),
        "/readyz" if readiness.0.load(Ordering::Relaxed) => (StatusCode::OK, "ok\n".into()),
        "/readyz" => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n".into()),
        "/metrics" => match metrics().await {
            Ok(text) => (StatusCode::OK, text),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        },
        _ => (
            StatusCode::NOT_FOUND,
            "Try /healthz, /readyz or /metrics.\n".into(),
        ),
    };
    Response::builder()
        .status(status)
        .header(CONTENT_TYPE, prometheus::TEXT_FORMAT)
        .body(text)
        .expect("the status and the header are valid")
}

/// With many Expositions the page is long, so it is made off the threads that serve requests, and
/// one at a time.
async fn metrics() -> anyhow::Result<String> {
    static TURN: Mutex<()> = Mutex::const_new(());
    let turn = TURN.lock().await;
    let page = spawn_blocking(move || {
        let _turn = turn;
        telemetry::metrics_page()
    });
    Ok(page.await??)
}
