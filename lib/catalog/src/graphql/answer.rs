//! Tells a GraphQL answer that succeeded from one that failed under HTTP 200.

use std::sync::LazyLock;

use bytes::Bytes;
use http::Response;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::BackendAnswer;

static ERRORS: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#""errors""#));

/// In the order in which a failure is best read.
#[derive(Deserialize, Serialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    errors: Option<&'a RawValue>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    extensions: Option<&'a RawValue>,
}

pub fn answer(mut response: Response<Bytes>) -> BackendAnswer {
    let (status, body) = (response.status().as_u16(), response.body());
    // The usual answer is passed on without being parsed.
    if status >= 400 || body.starts_with(br#"{"data":{"#) && ERRORS.find(body).is_none() {
        return response.into();
    }
    let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let has_errors = |envelope: &Envelope| {
        (envelope.errors)
            .is_some_and(|errors| serde_json::from_str::<[(); 0]>(errors.get()).is_err())
    };
    let failure = match serde_json::from_slice::<Envelope>(json) {
        Ok(envelope) if has_errors(&envelope) => {
            let reordered = serde_json::to_vec(&envelope).expect("JSON serialises");
            *response.body_mut() = reordered.into();
            return BackendAnswer::failed(response, "GraphQL errors".into());
        }
        Ok(Envelope { data: Some(_), .. }) => None,
        _ => Some(format!("HTTP {status}, but not a GraphQL answer")),
    };
    BackendAnswer {
        failure,
        ..response.into()
    }
}
