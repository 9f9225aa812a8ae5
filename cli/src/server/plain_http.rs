//! HTTP/1 with whole answers, for the admin port and the console.

use std::{convert::Infallible, time::Duration};

use futures_util::FutureExt;
use http::{Request, Response};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;

/// Accepting fails while the process has no descriptor to spare.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub async fn serve<Answer>(
    listener: TcpListener,
    answer: impl Fn(Request<Incoming>) -> Answer + Clone + Send + 'static,
) where
    Answer: Future<Output = Response<String>> + Send + 'static,
{
    let mut builder = http1::Builder::new();
    // With a timer, a client that sends no request is dropped.
    builder.timer(TokioTimer::new());
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let answer = answer.clone();
        let service = service_fn(move |request| answer(request).map(Ok::<_, Infallible>));
        tokio::spawn(builder.serve_connection(TokioIo::new(stream), service));
    }
}
