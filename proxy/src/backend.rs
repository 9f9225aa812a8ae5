//! Sends one request to a backend.

use std::{net::IpAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{
    HeaderMap, HeaderName, HeaderValue, Request, Response, Uri,
    header::{COOKIE, FORWARDED},
};
use tokio::time::Instant;
use toolgate_catalog::{BackendRequest, Proof, Transport, grpc_status};
use toolgate_outbound::{Client, Error, GrpcLimits};

use crate::{
    context::Context,
    failure::{Failure, FailureKind},
    metrics::Limit,
    observe::Parent,
    trace::Span,
};

const X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

pub struct Backend {
    pub client: Arc<Client>,
    pub timeout: Duration,
}

/// Only a `read_only` call is ever sent twice, and only if its connection closed without an answer.
pub async fn send(
    context: &Context<'_>,
    parent: Parent<'_>,
    request: BackendRequest,
    proof: Option<&Proof>,
    read_only: bool,
) -> Result<Response<Bytes>, Failure> {
    let server = context.server;
    let (backend, limit) = (&server.backend, server.limits.response_bytes);
    let (transport, started) = (request.transport, Instant::now());
    let deadline = started + backend.timeout;
    let is_grpc = matches!(transport, Transport::Grpc { .. });
    let span = (parent.span).backend_request(&server.endpoint.backend, &request);
    let request = complete(context, &span, request, proof)
        .inspect_err(|failure| span.fail(failure.kind.code()))?;
    let exchange = async {
        match transport {
            Transport::Grpc { max_messages } => {
                let limits = GrpcLimits {
                    deadline,
                    max_bytes: limit,
                    max_messages,
                };
                Box::pin(backend.client.send_grpc(request, limits)).await
            }
            _ if read_only && request.method().is_safe() => {
                backend.client.send_repeatable(request, limit).await
            }
            _ => backend.client.send(request, limit).await,
        }
    };
    let caution = match read_only {
        true => "",
        false => ". The backend may have acted on it: check before you repeat it",
    };
    let outcome = match tokio::time::timeout_at(deadline, exchange).await {
        Ok(Ok(response)) => Ok(response),
        Ok(Err(error)) => {
            context.warn(&format!("a backend call failed: {error}"));
            Err(explain(&error, caution))
        }
        Err(_) => {
            let ms = backend.timeout.as_millis();
            let message = format!("Gateway Timeout: the call timed out after {ms} ms{caution}");
            Err(Failure::new(FailureKind::Timeout, message))
        }
    };
    let status = record(context, &span, &outcome, is_grpc);
    server.meters.backend(status, started.elapsed());
    outcome
}

/// Gives the HTTP status, or the one that a gRPC status stands for.
fn record(
    context: &Context,
    span: &Span,
    outcome: &Result<Response<Bytes>, Failure>,
    is_grpc: bool,
) -> Option<u16> {
    let response = match outcome {
        Ok(response) => response,
        Err(failure) => {
            match failure.kind {
                FailureKind::Timeout => context.server.meters.hit(Limit::BackendTime),
                FailureKind::OutputTooLarge => context.server.meters.hit(Limit::ResponseSize),
                _ => {}
            }
            span.fail(failure.kind.code());
            return None;
        }
    };
    let grpc = is_grpc.then(|| grpc_status(response.headers())).flatten();
    let status = grpc.map_or(response.status().as_u16(), |(_, status)| status);
    span.backend_answered(status, grpc.map(|(name, _)| name));
    Some(status)
}

/// What the network or a certificate said stays in the log.
fn explain(error: &Error, caution: &str) -> Failure {
    let (kind, message) = match error {
        Error::Refused(_) => (
            FailureKind::Unreachable,
            format!("Service Unavailable: {error}"),
        ),
        Error::Connect(_) => (
            FailureKind::Unreachable,
            "Service Unavailable: the backend cannot be reached".into(),
        ),
        Error::TooLarge(_) => (
            FailureKind::OutputTooLarge,
            format!(
                "Payload Too Large: {error}. Narrow the call with its filter or paging arguments{caution}"
            ),
        ),
        _ => (
            FailureKind::Backend,
            format!("Bad Gateway: the backend gave no usable answer{caution}"),
        ),
    };
    Failure::new(kind, message)
}

/// Adds the base URL and the headers that do not come from arguments, which cannot override them.
fn complete(
    context: &Context,
    span: &Span,
    request: BackendRequest,
    proof: Option<&Proof>,
) -> Result<Request<Bytes>, Failure> {
    let endpoint = &context.server.endpoint;
    let rules = &endpoint.request_headers;
    let mut headers = request.headers;
    if let Some(name) = headers
        .keys()
        .find(|name| rules.denies(name) && is_argument(name))
    {
        return Err(Failure::invalid(format!(
            "This endpoint does not let the {name} header be sent"
        )));
    }
    if let Some(caller) = context.http {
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
    span.inject(rules, &mut headers);
    // Anything but a slash after the base URL could name another host, and take the credential there.
    let path = request.path_and_query;
    let slash = if path.is_empty() || path.starts_with(['/', '?']) {
        ""
    } else {
        "/"
    };
    let mut url = [&*endpoint.backend, slash, &path].concat();
    if let Some(proof) = proof {
        proof.apply(&mut headers, &mut url);
    }
    let uri = Uri::try_from(url)
        .map_err(|error| Failure::invalid(format!("The arguments make no usable URL: {error}")))?;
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
