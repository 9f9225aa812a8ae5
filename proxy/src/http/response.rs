//! HTTP responses: JSON, plain refusals and event streams.

use std::{convert::Infallible, io::Write, time::Duration};

use bytes::Buf;
use flate2::{Compression, write::GzEncoder};
use futures_util::{Stream, StreamExt, stream};
use http::{
    HeaderMap, HeaderValue, StatusCode,
    header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY},
};
use http_body_util::{BodyExt, Either, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;

use crate::{
    metrics,
    rpc::{self, Payload},
    subscription::Subscription,
};

/// Below this, compressing costs more than it saves.
const MIN_COMPRESSED_BYTES: usize = 2048;
/// Above this, compressing would hold up the other requests of a thread.
const MAX_INLINE_COMPRESSED_BYTES: usize = 256 * 1024;
const KEEP_ALIVE: Duration = Duration::from_secs(20);
const EVENT_STREAM: &str = "text/event-stream";

pub type Response = http::Response<Either<Full<Payload>, UnsyncBoxBody<Payload, Infallible>>>;

pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(Either::Left(Full::new(rpc::payload(""))));
    *response.status_mut() = status;
    response
}

pub fn typed(status: StatusCode, media_type: &'static str, body: Payload) -> Response {
    let mut response = empty(status);
    *response.body_mut() = Either::Left(Full::new(body));
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

/// Refuses a request before its message is read.
pub fn refusal(status: StatusCode, cause: impl Into<String>) -> Response {
    metrics::rejection(status);
    typed(
        status,
        "text/plain; charset=utf-8",
        rpc::payload(cause.into()),
    )
}

pub fn json(status: StatusCode, body: Payload) -> Response {
    typed(status, "application/json", body)
}

/// JSON, compressed if that is worth it and the client can read it.
pub async fn answer(status: StatusCode, body: Payload, request: &HeaderMap) -> Response {
    let size = body.remaining();
    if size < MIN_COMPRESSED_BYTES || !accepts_gzip(request) {
        return json(status, body);
    }
    let compressed = match size {
        ..=MAX_INLINE_COMPRESSED_BYTES => gzip(body),
        _ => tokio::task::spawn_blocking(|| gzip(body))
            .await
            .expect("compressing does not panic"),
    };
    let mut response = json(status, rpc::payload(compressed));
    let headers = response.headers_mut();
    headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    headers.append(VARY, ACCEPT_ENCODING.into());
    response
}

fn accepts_gzip(request: &HeaderMap) -> bool {
    let offers = request
        .get_all(ACCEPT_ENCODING)
        .iter()
        .filter_map(|value| value.to_str().ok());
    offers.flat_map(|list| list.split(',')).any(|offer| {
        let (name, weight) = offer.split_once(';').unwrap_or((offer, ""));
        let weight = weight.trim().trim_start_matches("q=").parse::<f32>();
        name.trim().eq_ignore_ascii_case("gzip") && weight != Ok(0.0)
    })
}

fn gzip(mut body: Payload) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    while body.has_remaining() {
        let written = encoder.write(body.chunk()).expect("memory can be written");
        body.advance(written);
    }
    encoder.finish().expect("memory can be written")
}

/// A stream that ends with no response, as that of a cancelled request must.
pub fn no_events() -> Response {
    typed(StatusCode::OK, EVENT_STREAM, rpc::payload(""))
}

pub fn subscribed(subscription: Subscription) -> Response {
    events(stream::unfold(subscription, async |mut subscription| {
        let message = subscription.next().await?;
        Some((rpc::payload(message.to_string()), subscription))
    }))
}

pub fn events(messages: impl Stream<Item = Payload> + Send + 'static) -> Response {
    let frames = stream::unfold(
        (Box::pin(messages), Duration::ZERO),
        async |(mut messages, wait)| {
            // The first comment goes at once, as some intermediaries hold headers back until a body.
            let event = match tokio::time::timeout(wait, messages.next()).await {
                Ok(message) => [
                    b"event: message\ndata: ",
                    &rpc::on_one_line(&message?)[..],
                    b"\n\n",
                ]
                .concat(),
                Err(_) => b":\n\n".to_vec(),
            };
            Some((Ok(Frame::data(rpc::payload(event))), (messages, KEEP_ALIVE)))
        },
    );
    let mut response = no_events();
    *response.body_mut() = Either::Right(StreamBody::new(frames).boxed_unsync());
    let headers = response.headers_mut();
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}
