//! gRPC over the one client: its headers, its trailers, and where its messages end.

use std::time::Duration;

use bytes::Bytes;
use http::{
    HeaderName, HeaderValue, Request, Response,
    header::{CONTENT_TYPE, TE},
};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::{Instant, timeout_at};

use crate::{Client, Error, body};

const TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");
const ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");
const ACCEPT_ENCODING: HeaderName = HeaderName::from_static("grpc-accept-encoding");
const MEDIA_TYPE: &str = "application/grpc";
/// The header holds eight digits.
const MAX_TIMEOUT_MS: u64 = 99_999_999;
/// Lets a stream end by our clock, with what it has sent, before the server's clock fails it.
const STREAM_GRACE: Duration = Duration::from_millis(500);
/// Ends a stream just before the caller's own timer, which would drop the messages with the call.
const STREAM_LEAD: Duration = Duration::from_millis(5);
const FRAME_HEAD: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct GrpcLimits {
    pub deadline: Instant,
    pub max_bytes: usize,
    /// Set for a server stream, which these limits end but do not fail.
    pub max_messages: Option<usize>,
}

/// An extension of the response to a stream that was ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoppedBy(pub &'static str);

impl Client {
    /// Sends framed messages and gives the framed answer, with its trailers among its headers.
    /// The server is told the deadline; the caller enforces it, by dropping the call.
    pub async fn send_grpc(
        &self,
        mut request: Request<Bytes>,
        limits: GrpcLimits,
    ) -> Result<Response<Bytes>, Error> {
        let grace = limits.max_messages.map_or(Duration::ZERO, |_| STREAM_GRACE);
        let left = limits.deadline.saturating_duration_since(Instant::now()) + grace;
        let ms = (left.as_micros().div_ceil(1000) as u64).clamp(1, MAX_TIMEOUT_MS);
        let is_compressed = request.body().first() == Some(&1);
        let headers = request.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
        headers.insert(TE, HeaderValue::from_static("trailers"));
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        if !is_compressed {
            headers.remove(ENCODING);
        }
        let timeout = HeaderValue::try_from(format!("{ms}m")).expect("digits and a letter");
        headers.insert(TIMEOUT, timeout);

        let response = self.request_http2(request).await?;
        let media_type = response.headers().get(CONTENT_TYPE);
        if media_type.is_some_and(|given| given.as_bytes().starts_with(MEDIA_TYPE.as_bytes())) {
            read(response, limits).await
        } else {
            body::read(response, limits.max_bytes).await
        }
    }
}

/// Dropping the body of an unfinished stream resets it, which the server sees as a cancellation.
async fn read(response: Response<Incoming>, limits: GrpcLimits) -> Result<Response<Bytes>, Error> {
    let (mut head, mut body) = response.into_parts();
    let mut frames = Frames::default();
    let stopped_by = loop {
        let next = match limits.max_messages {
            None => body.frame().await,
            Some(_) => match timeout_at(limits.deadline - STREAM_LEAD, body.frame()).await {
                Ok(next) => next,
                Err(_) => break Some("time"),
            },
        };
        let Some(frame) = next else { break None };
        match frame?.into_data() {
            Ok(data) => frames.bytes.extend_from_slice(&data),
            Err(other) => {
                head.headers
                    .extend(other.into_trailers().unwrap_or_default());
                break None;
            }
        }
        if let Some(limit) = frames.advance(limits) {
            break Some(limit);
        }
    };
    if let Some(limit) = stopped_by {
        if limits.max_messages.is_none() {
            return Err(Error::TooLarge(limits.max_bytes));
        }
        frames.bytes.truncate(frames.end);
        head.extensions.insert(StoppedBy(limit));
    }
    Ok(Response::from_parts(head, frames.bytes.into()))
}

#[derive(Default)]
struct Frames {
    bytes: Vec<u8>,
    /// Where the last whole message ends, and how many there are.
    end: usize,
    count: usize,
}

impl Frames {
    /// Counts the messages that have become whole, and names the limit that is reached, if any.
    fn advance(&mut self, limits: GrpcLimits) -> Option<&'static str> {
        while let Some([_, length @ ..]) = self.bytes[self.end..].first_chunk::<FRAME_HEAD>() {
            let end = (self.end + FRAME_HEAD).saturating_add(u32::from_be_bytes(*length) as usize);
            if end > limits.max_bytes {
                return Some("size");
            }
            if end > self.bytes.len() {
                break;
            }
            (self.end, self.count) = (end, self.count + 1);
            if limits.max_messages == Some(self.count) {
                return Some("count");
            }
        }
        None
    }
}
