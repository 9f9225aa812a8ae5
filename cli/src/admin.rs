//! Health, readiness and metrics, on a port of their own.

use std::{
    convert::Infallible,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use http::{Response, StatusCode, header::CONTENT_TYPE};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{net::TcpListener, sync::Mutex, task::spawn_blocking};

use crate::telemetry;

const USUAL_PORT: u16 = 9777;

#[derive(clap::Args)]
#[group(id = "admin")]
pub struct Args {
    /// Where to serve /healthz, /readyz and /metrics [default: 127.0.0.1:9777, or a free port]
    #[arg(long, env = "TOOLGATE_ADMIN_LISTEN", value_name = "ADDR", value_parser = crate::server::socket_address)]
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
        tokio::spawn(serve(listener, readiness.clone()));
        Ok(readiness)
    }
}

async fn serve(listener: TcpListener, readiness: Readiness) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let readiness = readiness.clone();
        let service = service_fn(move |request| {
            let readiness = readiness.clone();
            async move { Ok::<_, Infallible>(answer(request.uri().path(), &readiness).await) }
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new());
        tokio::spawn(builder.serve_connection(TokioIo::new(stream), service));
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
