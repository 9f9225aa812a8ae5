//! The messages in one HTTP answer: a JSON body, or an event stream.

use std::io;

use bytes::Bytes;
use futures_util::StreamExt;
use http::{
    HeaderMap, Response, StatusCode,
    header::{CONTENT_TYPE, LOCATION},
};
use http_body_util::{BodyExt, Limited, combinators::BoxBody};
use hyper::body::Incoming;
use serde_json::Value;
use sse_stream::SseStream;

use super::Error;

const MAX_BYTES: usize = 128 << 20;
const MAX_QUOTED_CHARS: usize = 300;
/// A shorter value is no secret, and is found in any text.
const MIN_SECRET_BYTES: usize = 4;

pub enum Messages {
    One(Option<Value>),
    /// Read only as far as needed, since a server may leave it open.
    Stream(Box<SseStream<BoxBody<Bytes, io::Error>>>),
}

impl Messages {
    /// `sent` are the request's headers. Those marked as sensitive are kept out of errors.
    pub async fn of(response: Response<Incoming>, sent: &HeaderMap) -> Result<Self, Error> {
        let (head, body) = response.into_parts();
        let (status, body) = (head.status, Limited::new(body, MAX_BYTES));
        let header = |name| head.headers.get(name)?.to_str().ok();
        let media_type = header(CONTENT_TYPE).unwrap_or_default().to_lowercase();
        if status.is_success() && media_type.starts_with("text/event-stream") {
            let body = body.map_err(io::Error::other).boxed();
            return Ok(Self::Stream(SseStream::new(body).into()));
        }
        if status.is_redirection() {
            let location = header(LOCATION).and_then(|to| to.split('?').next());
            let body = format!("the endpoint is at {}", location.unwrap_or("another URL"));
            return Err(Error::Status { status, body });
        }
        let bytes = body.collect().await.map_err(unusable)?.to_bytes();
        let message = serde_json::from_slice::<Value>(&bytes).unwrap_or_default();
        if status.is_success() {
            return match message.get("jsonrpc") {
                Some(_) => Ok(Self::One(Some(message))),
                None => Err(unusable(
                    "it is not JSON-RPC; is this the URL of an MCP endpoint?",
                )),
            };
        }
        let text = match rpc_error(&message, sent) {
            Some(error) if status == StatusCode::BAD_REQUEST => return Err(error),
            Some(error) => error.to_string(),
            None if media_type.starts_with("text/html") => String::new(),
            None => String::from_utf8_lossy(&bytes).into(),
        };
        let text = redacted(text, sent);
        let body = text.trim().chars().take(MAX_QUOTED_CHARS).collect();
        Err(Error::Status { status, body })
    }

    pub async fn next(&mut self) -> Result<Option<Value>, Error> {
        let events = match self {
            Self::One(message) => return Ok(message.take()),
            Self::Stream(events) => events,
        };
        while let Some(event) = events.next().await {
            let event = event.map_err(unusable)?;
            let is_message = event.event.is_none_or(|kind| kind == "message");
            // An event without data only gives an id to resume from.
            if let Some(data) = event.data.filter(|data| is_message && !data.is_empty()) {
                return serde_json::from_str(&data).map(Some).map_err(unusable);
            }
        }
        Ok(None)
    }
}

pub fn rpc_error(message: &Value, sent: &HeaderMap) -> Option<Error> {
    let error = &message["error"];
    Some(Error::Rpc {
        code: error["code"].as_i64()?,
        message: redacted(error["message"].as_str()?.to_owned(), sent),
    })
}

fn unusable(cause: impl ToString) -> Error {
    Error::Protocol(cause.to_string())
}

/// Servers like to repeat the credential that they refuse.
fn redacted(text: String, sent: &HeaderMap) -> String {
    (sent.values().filter(|value| value.is_sensitive()))
        .filter_map(|value| value.to_str().ok()?.split_whitespace().last())
        .filter(|secret| secret.len() >= MIN_SECRET_BYTES)
        .fold(text, |text, secret| text.replace(secret, "<hidden>"))
}
