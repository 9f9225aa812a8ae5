//! MCP over Streamable HTTP: the listener and its connections.

mod access;
mod body;
mod handler;
mod html;
mod pages;
mod response;
mod streaming;
mod tls;
mod workers;

use std::{
    convert::Infallible,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::{
        conn::auto,
        graceful::{GracefulShutdown, Watcher},
    },
};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};

use crate::{Gateway, load::Counter, metrics};
pub use access::Access;
use handler::Handler;
pub use tls::Certificate;
use workers::Workers;

/// Above the minute after which load balancers drop idle connections, so that they close first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const MAX_HEAD_BYTES: usize = 128 * 1024;
const TOO_MANY_CONNECTIONS: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

pub struct Listener {
    pub socket: TcpListener,
    pub access: Access,
    pub certificate: Option<Arc<Certificate>>,
    /// Beside standard input, it serves only the pages that ask for credentials.
    pub pages_only: bool,
}

impl Listener {
    pub fn url(&self) -> io::Result<url::Url> {
        let scheme = if self.certificate.is_some() {
            "https"
        } else {
            "http"
        };
        let mut address = self.socket.local_addr()?;
        if address.ip().is_unspecified() {
            address.set_ip([127, 0, 0, 1].into());
        }
        format!("{scheme}://{address}")
            .parse()
            .map_err(io::Error::other)
    }
}

/// Serves until the gateway drains, and then until requests under way are done.
pub fn serve_http(gateway: Arc<Gateway>, listener: Listener) -> BoxFuture<'static, io::Result<()>> {
    let serving = async move {
        gateway.listens_at(&listener.url()?);
        workers::start()?.spawn(accept(gateway, listener)).await?
    };
    serving.boxed()
}

async fn accept(gateway: Arc<Gateway>, listener: Listener) -> io::Result<()> {
    let Listener {
        socket,
        access,
        certificate,
        pages_only,
    } = listener;
    let (socket, mut workers) = (TcpListener::from_std(socket.into_std()?)?, Workers::new());
    let (access, acceptor) = (Arc::new(access), certificate.map(Certificate::acceptor));
    let (connections, open) = (GracefulShutdown::new(), Counter::default());

    while let Some(accepted) = gateway.draining.run_until_cancelled(socket.accept()).await {
        let (stream, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                // Most likely descriptors have run out, and some will soon be free.
                tracing::warn!("cannot accept a connection: {error}");
                sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        let Some(held) = open.take(gateway.settings.max_connections) else {
            metrics::rejection(http::StatusCode::SERVICE_UNAVAILABLE);
            if acceptor.is_none() {
                tokio::spawn(timeout(ACCEPT_PAUSE, turn_away(stream)));
            }
            continue;
        };
        let patience = gateway.settings.client_timeout;
        tune(&stream, patience).ok();
        let handler = Arc::new(Handler {
            gateway: gateway.clone(),
            access: access.clone(),
            peer: peer.ip().to_canonical(),
            pages_only,
            has_asked: AtomicBool::new(false),
        });
        let (acceptor, watcher) = (acceptor.clone(), connections.watcher());
        let (worker, counted) = workers.choose();
        let stream = stream.into_std();
        worker.spawn(async move {
            let _held = (held, counted);
            let connection = async {
                let stream = TcpStream::from_std(stream?)?;
                match acceptor {
                    None => converse(stream, handler.clone(), watcher).await,
                    Some(acceptor) => {
                        let stream = acceptor.accept(stream).await?;
                        Box::pin(converse(stream, handler.clone(), watcher)).await
                    }
                }
            };
            // One deadline for the handshake and the first request's head, however slowly they come.
            let mut connection = std::pin::pin!(connection);
            let outcome = match timeout(patience, &mut connection).await {
                Ok(outcome) => outcome,
                Err(_) if handler.has_asked.load(Ordering::Relaxed) => connection.await,
                Err(silent) => Err(silent.into()),
            };
            outcome.unwrap_or_else(|error| tracing::debug!("a connection failed: {error}"));
        });
    }
    drop(socket);
    if timeout(DRAIN_TIMEOUT, connections.shutdown())
        .await
        .is_err()
    {
        tracing::warn!("stopping with requests still open");
    }
    Ok(())
}

fn tune(stream: &TcpStream, patience: Duration) -> io::Result<()> {
    stream.set_nodelay(true)?;
    // Ends a connection whose client has stopped reading its answer.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(stream).set_tcp_user_timeout(Some(patience))?;
    #[cfg(not(target_os = "linux"))]
    let _ = patience;
    Ok(())
}

async fn turn_away(mut stream: TcpStream) -> io::Result<u64> {
    stream.write_all(TOO_MANY_CONNECTIONS).await?;
    // Closing with the request unread would reset the connection, and lose the answer.
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    handler: Arc<Handler>,
    watcher: Watcher,
) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    (builder.http1().timer(TokioTimer::new()))
        .header_read_timeout(IDLE_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES);
    (builder.http2().timer(TokioTimer::new()))
        .keep_alive_interval(IDLE_TIMEOUT)
        .max_header_list_size(MAX_HEAD_BYTES as u32);
    let service =
        service_fn(move |request| handler.clone().handle(request).map(Ok::<_, Infallible>));
    watcher
        .watch(builder.serve_connection(TokioIo::new(stream), service))
        .await
}
