//! Reads a request's body, within limits of size and time.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use tokio::time::timeout;

use crate::{
    Settings,
    failure::{Failure, FailureKind},
};

const LINGER: Duration = Duration::from_secs(2);

/// Why a body was not read.
type Unread = (StatusCode, Failure);

pub async fn read_json(
    headers: &HeaderMap,
    body: &mut Incoming,
    settings: &Settings,
) -> Result<Bytes, Unread> {
    let media_type = headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    let essence = media_type.and_then(|text| text.split(';').next());
    if !essence.is_some_and(|essence| essence.trim().eq_ignore_ascii_case("application/json")) {
        let failure = Failure::invalid("Content-Type must be application/json");
        return Err((StatusCode::UNSUPPORTED_MEDIA_TYPE, failure));
    }
    read(body, settings.max_request_bytes, settings.client_timeout).await
}

pub async fn read(body: &mut Incoming, limit: usize, patience: Duration) -> Result<Bytes, Unread> {
    let too_large = || {
        let cause = format!("The request is larger than the limit of {limit} bytes");
        let failure = Failure::new(FailureKind::InputTooLarge, cause);
        (StatusCode::PAYLOAD_TOO_LARGE, failure)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match timeout(patience, Limited::new(body, limit).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => {
            let failure = Failure::invalid("The request's body is broken");
            Err((StatusCode::BAD_REQUEST, failure))
        }
        Err(_) => {
            let failure = Failure::new(FailureKind::Timeout, "The request's body came too slowly");
            Err((StatusCode::REQUEST_TIMEOUT, failure))
        }
    }
}

/// Reads on for a moment after a refusal, or a client that is still sending gets a reset in its
/// place. One that has been too slow gets no more time.
pub fn linger(mut body: Incoming, answered: StatusCode) {
    if answered.as_u16() >= 400 && answered != StatusCode::REQUEST_TIMEOUT && !body.is_end_stream()
    {
        tokio::spawn(timeout(LINGER, async move {
            while let Some(Ok(_)) = body.frame().await {}
        }));
    }
}
