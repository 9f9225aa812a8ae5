//! Sends one request to an HTTP backend.

use std::{net::IpAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{
    HeaderMap, HeaderName, HeaderValue, Request, Response, Uri,
    header::{AUTHORIZATION, COOKIE, FORWARDED},
};
use toolgate_catalog::BackendRequest;
use toolgate_outbound::{Client, Error};

use crate::{
    context::Context,
    pipeline::{Failure, FailureKind},
};

const X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

pub struct Backend {
    pub client: Arc<Client>,
    pub credential: Option<(HeaderName, HeaderValue)>,
    pub timeout: Duration,
}

impl Backend {
    /// The credential as a backend might repeat it in an error.
    pub fn secret(&self) -> Option<&str> {
        let (name, value) = self.credential.as_ref()?;
        let value = value.to_str().ok()?;
        let without_scheme = value.split_once(' ').filter(|_| name == AUTHORIZATION);
        Some(without_scheme.map_or(value, |(_, secret)| secret))
    }
}

/// Only a `read_only` call is ever sent twice, and only if its connection closed without an answer.
pub async fn send(
    context: &Context<'_>,
    request: BackendRequest,
    read_only: bool,
) -> Result<Response<Bytes>, Failure> {
    let server = context.server;
    let (backend, limit) = (&server.backend, server.limits.response_bytes);
    let request = complete(context, request)?;
    let spare = (read_only && request.method().is_safe()).then(|| request.clone());
    let exchange = async {
        match (backend.client.send(request, limit).await, spare) {
            (Err(Error::Closed), Some(spare)) => Box::pin(backend.client.send(spare, limit)).await,
            (outcome, _) => outcome,
        }
    };
    let caution = match read_only {
        true => "",
        false => ". The backend may have acted on it: check before you repeat it",
    };
    match tokio::time::timeout(backend.timeout, exchange).await {
        Ok(Ok(response)) => Ok(response),
        Ok(Err(error)) => {
            tracing::warn!(exposition = server.label, "a backend call failed: {error}");
            Err(explain(&error, caution))
        }
        Err(_) => {
            let ms = backend.timeout.as_millis();
            let message = format!("Gateway Timeout: the call timed out after {ms} ms{caution}");
            Err(Failure::new(FailureKind::Timeout, message))
        }
    }
}

fn explain(error: &Error, caution: &str) -> Failure {
    match error {
        Error::Refused(_) | Error::Connect(_) => Failure::new(
            FailureKind::Unreachable,
            format!("Service Unavailable: {error}"),
        ),
        Error::TooLarge(_) => Failure::new(
            FailureKind::OutputTooLarge,
            format!(
                "Payload Too Large: {error}. Narrow the call with its filter or paging arguments{caution}"
            ),
        ),
        _ => Failure::new(
            FailureKind::Backend,
            format!("Bad Gateway: {error}{caution}"),
        ),
    }
}

/// Adds the base URL and the headers that do not come from arguments, which cannot override them.
fn complete(context: &Context, request: BackendRequest) -> Result<Request<Bytes>, Failure> {
    let invalid = |message: String| Failure::new(FailureKind::InvalidInput, message);
    let (endpoint, backend) = (&context.server.endpoint, &context.server.backend);
    let rules = &endpoint.request_headers;
    let mut headers = request.headers;
    if let Some(name) = headers
        .keys()
        .find(|name| rules.denies(name) && is_argument(name))
    {
        return Err(invalid(format!(
            "This endpoint does not let the {name} header be sent"
        )));
    }
    if let Some(caller) = context.caller {
        let mut forwarded = rules.forwarded(caller.headers);
        if let Some(cookies) = headers
            .get(COOKIE)
            .filter(|_| forwarded.contains_key(COOKIE))
        {
            append(&mut forwarded, COOKIE, "; ", cookies.as_bytes());
        }
        headers.extend(forwarded);
        if !rules.denies(&FORWARDED) {
            name_caller(&mut headers, caller.address);
        }
    }
    if let Some((name, value)) = &backend.credential {
        headers.insert(name, value.clone());
    }
    let uri = Uri::try_from([&*endpoint.backend, &request.path_and_query].concat())
        .map_err(|error| invalid(format!("The arguments make no usable URL: {error}")))?;
    let mut complete = Request::new(request.body);
    *complete.method_mut() = request.method;
    *complete.uri_mut() = uri;
    *complete.headers_mut() = headers;
    Ok(complete)
}

/// The other headers of a request describe its body and the answer that it wants.
fn is_argument(name: &HeaderName) -> bool {
    !matches!(name.as_str(), "accept" | "content-type" | "content-length")
}

fn name_caller(headers: &mut HeaderMap, address: IpAddr) {
    if !headers.contains_key(FORWARDED) && headers.contains_key(X_FORWARDED_FOR) {
        return append(
            headers,
            X_FORWARDED_FOR,
            ", ",
            address.to_string().as_bytes(),
        );
    }
    let element = match address {
        IpAddr::V4(v4) => format!("for={v4}"),
        IpAddr::V6(v6) => format!("for=\"[{v6}]\""),
    };
    append(headers, FORWARDED, ", ", element.as_bytes());
}

/// Makes one header of its values so far and `last`.
fn append(headers: &mut HeaderMap, name: HeaderName, separator: &str, last: &[u8]) {
    let mut joined = Vec::new();
    for value in headers.get_all(&name) {
        joined.extend([value.as_bytes(), separator.as_bytes()].concat());
    }
    joined.extend(last);
    let value = HeaderValue::try_from(joined).expect("joined header values are a header value");
    headers.insert(name, value);
}
