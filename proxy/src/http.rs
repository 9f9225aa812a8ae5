//! MCP over Streamable HTTP: the listener and its connections.

mod access;
mod handler;
mod response;

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::FutureExt;
use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::{conn::auto, graceful::GracefulShutdown},
};
use tokio::{net::TcpListener, time::timeout};

use crate::Gateway;
pub use access::Access;
use handler::Handler;

/// Above the minute after which load balancers drop idle connections, so that they close first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves until the gateway drains, and then until requests under way are done.
pub async fn serve_http(gateway: Arc<Gateway>, listener: TcpListener, access: Access) {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(IDLE_TIMEOUT);
    let connections = GracefulShutdown::new();
    let access = Arc::new(access);

    while let Some(accepted) = gateway
        .draining
        .run_until_cancelled(listener.accept())
        .await
    {
        let (stream, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                // Most likely descriptors have run out, and some will soon be free.
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        let handler = Handler {
            gateway: gateway.clone(),
            access: access.clone(),
            peer: peer.ip().to_canonical(),
        };
        let (builder, watcher) = (builder.clone(), connections.watcher());
        tokio::spawn(async move {
            stream.set_nodelay(true).ok();
            // hyper's own timer starts only once it knows which HTTP the client speaks.
            let first_byte = timeout(IDLE_TIMEOUT, stream.readable());
            let waited = handler
                .gateway
                .draining
                .run_until_cancelled(first_byte)
                .await;
            if !matches!(waited, Some(Ok(_))) {
                return;
            }
            let handler = Arc::new(handler);
            let service = service_fn(move |request| {
                let handler = handler.clone();
                // Boxed, because hyper moves the future about, and it is large.
                async move { Ok::<_, Infallible>(handler.handle(request).await) }.boxed()
            });
            let connection = builder.serve_connection(TokioIo::new(stream), service);
            if let Err(error) = watcher.watch(connection).await {
                tracing::debug!("a connection failed: {error}");
            }
        });
    }
    drop(listener);
    if timeout(DRAIN_TIMEOUT, connections.shutdown())
        .await
        .is_err()
    {
        tracing::warn!("stopping with requests still open");
    }
}
