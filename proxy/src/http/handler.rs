//! One HTTP request: who may ask, for which Exposition, and what the answer is on the wire.

use std::{
    net::IpAddr,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use bytes::Bytes;
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, header, request::Parts,
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};

use super::{
    Access,
    response::{self, Response, refusal},
};
use crate::{
    Gateway, audit,
    context::{Context, HttpCaller},
    dispatch::{self, Outcome},
    exposition::Server,
    revision::Revision,
    routes::Route,
    rpc,
    subscription::Subscription,
};

const API_KEY: HeaderName = HeaderName::from_static("x-reshapr-key");
const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
const PREFERRED_ENDPOINT: HeaderName = HeaderName::from_static("x-reshapr-preferred-endpoint");
const BACKEND_TIME: HeaderName = HeaderName::from_static("x-reshapr-upstream-service-time");
const METHODS: HeaderValue = HeaderValue::from_static("GET, POST");
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// Serves the requests of one connection.
pub struct Handler {
    pub gateway: Arc<Gateway>,
    pub access: Arc<Access>,
    pub peer: IpAddr,
}

impl Handler {
    pub async fn handle(&self, request: Request<Incoming>) -> Response {
        let (mut head, body) = request.into_parts();
        if matches!(head.uri.path(), "/q/health/live" | "/q/health/ready") {
            // reShapr's probes. The listener opens only once the proxy is ready.
            return response::json(StatusCode::OK, rpc::payload(r#"{"status":"UP"}"#));
        }
        let host = (head.uri.authority().map(|authority| authority.as_str()))
            .or_else(|| head.headers.get(header::HOST)?.to_str().ok());
        if !self.access.allows_host(host) {
            let cause = "This host name is not served. It can be added with --allowed-hosts.\n";
            return refusal(StatusCode::FORBIDDEN, cause);
        }
        let origin = head.headers.get(header::ORIGIN).cloned();
        if let Some(origin) = &origin
            && !origin
                .to_str()
                .is_ok_and(|origin| self.access.allows_origin(origin, host))
        {
            let cause = "This origin is not allowed. It can be added with --allowed-origins.\n";
            return refusal(StatusCode::FORBIDDEN, cause);
        }
        let mut response = match origin {
            Some(_) if head.method == Method::OPTIONS => preflight(&head.headers),
            _ => self.route(&mut head, body).await,
        };
        if let Some(origin) = origin {
            let headers = response.headers_mut();
            headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
            headers.insert(
                header::ACCESS_CONTROL_EXPOSE_HEADERS,
                HeaderValue::from_static("*"),
            );
            headers.append(header::VARY, header::ORIGIN.into());
        }
        response
    }

    async fn route(&self, head: &mut Parts, body: Incoming) -> Response {
        let (exposition, preferred) = {
            let routes = self.gateway.routes.load();
            match routes.find(head.uri.path()) {
                Some(Route::To(exposition)) => (exposition.clone(), None),
                Some(Route::Older(exposition)) => {
                    let path = routes.preferred_path(&exposition.address);
                    (exposition.clone(), HeaderValue::try_from(path).ok())
                }
                Some(Route::Ambiguous) => {
                    let cause = "Several Expositions match this path. Use /mcp/{organization}/{name} or /mcp/{id}.\n";
                    return refusal(StatusCode::CONFLICT, cause);
                }
                None => {
                    return refusal(
                        StatusCode::NOT_FOUND,
                        "No Exposition is served at this path.\n",
                    );
                }
            }
        };
        let Some(server) = &exposition.server else {
            let cause = "This Exposition cannot be served. Its status or the log says why.\n";
            return refusal(StatusCode::SERVICE_UNAVAILABLE, cause);
        };
        if !authenticate(server, &mut head.headers) {
            if server.audit {
                audit::wrong_api_key(server, self.peer);
            }
            let mut response = refusal(StatusCode::UNAUTHORIZED, "");
            let challenge = HeaderValue::from_static("Bearer realm=\"toolgate\"");
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, challenge);
            return response;
        }
        let mut response = self.serve(server, head, body).await;
        if let Some(path) = preferred {
            response.headers_mut().insert(PREFERRED_ENDPOINT, path);
        }
        response
    }

    async fn serve(&self, server: &Server, head: &Parts, body: Incoming) -> Response {
        let headers = &head.headers;
        // A token that no longer opens, as after a restart, costs the client only its revision,
        // which its header repeats. Few clients recover from the 404 that the spec allows here.
        let token = headers.get(SESSION);
        let session = token.and_then(|t| self.gateway.keys.load().open(t.as_bytes(), &server.id));
        let address = self.peer;
        let context = Context::new(
            &self.gateway,
            server,
            session,
            Some(HttpCaller { headers, address }),
        );
        match head.method {
            Method::POST => match self.read(headers, body).await {
                Ok(text) => post(&context, headers, &text).await,
                Err((status, cause)) => refusal(status, cause),
            },
            Method::GET if token.is_some() => match Revision::declared(Some(headers), session) {
                Ok(revision) if revision.is_stateless() => not_allowed(),
                Ok(_) => response::events(Subscription::of_session(&context)),
                Err(error) => response::json(StatusCode::BAD_REQUEST, rpc::error(None, &error)),
            },
            _ => not_allowed(),
        }
    }

    async fn read(
        &self,
        headers: &HeaderMap,
        body: Incoming,
    ) -> Result<Bytes, (StatusCode, String)> {
        let media_type = headers
            .get(header::CONTENT_TYPE)
            .and_then(|value| value.to_str().ok());
        let essence = media_type
            .and_then(|text| text.split(';').next())
            .unwrap_or_default();
        if !essence.trim().eq_ignore_ascii_case("application/json") {
            return Err((
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "Content-Type must be application/json.\n".into(),
            ));
        }
        let limit = self.gateway.settings.max_request_bytes;
        let too_large = || {
            let cause = format!("The request is larger than the limit of {limit} bytes.\n");
            (StatusCode::PAYLOAD_TOO_LARGE, cause)
        };
        if body.size_hint().lower() > limit as u64 {
            discard(body);
            return Err(too_large());
        }
        match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, limit).collect()).await {
            Ok(Ok(collected)) => Ok(collected.to_bytes()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
            Ok(Err(_)) => Err((
                StatusCode::BAD_REQUEST,
                "The request's body is broken.\n".into(),
            )),
            Err(_) => Err((
                StatusCode::REQUEST_TIMEOUT,
                "The request's body came too slowly.\n".into(),
            )),
        }
    }
}

/// Reads on for a moment, or a client that is still sending gets a reset in place of our refusal.
fn discard(mut body: Incoming) {
    tokio::spawn(tokio::time::timeout(Duration::from_secs(2), async move {
        while let Some(Ok(_)) = body.frame().await {}
    }));
}

async fn post(context: &Context<'_>, headers: &HeaderMap, text: &[u8]) -> Response {
    let mut response = match dispatch::respond(context, text).await {
        Outcome::Accepted => response::empty(StatusCode::ACCEPTED),
        Outcome::Cancelled => response::no_events(),
        Outcome::Answer(status, answer) => response::answer(status, answer, headers).await,
        Outcome::Listen(subscription) => response::events(*subscription),
        Outcome::Initialized(session, answer) => {
            let token = context
                .gateway
                .keys
                .load()
                .seal(session, &context.server.id);
            let mut response = response::json(StatusCode::OK, answer);
            let token = HeaderValue::try_from(token).expect("base64 is a header value");
            response.headers_mut().insert(SESSION, token);
            response
        }
    };
    if let Some(ms) = context.backend_time.load(Ordering::Relaxed).checked_sub(1) {
        response.headers_mut().insert(BACKEND_TIME, ms.into());
    }
    response
}

/// Removes a bearer key from `headers`, so that no header policy can pass it on.
fn authenticate(server: &Server, headers: &mut HeaderMap) -> bool {
    let Some(key) = &server.api_key else {
        return true;
    };
    let bearer = headers.get(header::AUTHORIZATION).and_then(|value| {
        let (scheme, token) = value.to_str().ok()?.split_once(' ')?;
        scheme
            .eq_ignore_ascii_case("bearer")
            .then_some(token.trim_start())
    });
    if bearer.is_some_and(|token| key.matches(token.as_bytes())) {
        headers.remove(header::AUTHORIZATION);
        return true;
    }
    headers
        .get(API_KEY)
        .is_some_and(|offered| key.matches(offered.as_bytes()))
}

fn not_allowed() -> Response {
    let cause = "This is an MCP endpoint: send it JSON-RPC messages with POST.\n";
    let mut response = refusal(StatusCode::METHOD_NOT_ALLOWED, cause);
    response.headers_mut().insert(header::ALLOW, METHODS);
    response
}

fn preflight(request: &HeaderMap) -> Response {
    let mut response = response::empty(StatusCode::NO_CONTENT);
    let headers = response.headers_mut();
    headers.insert(
        header::ACCESS_CONTROL_ALLOW_METHODS,
        HeaderValue::from_static("GET, POST, DELETE"),
    );
    headers.insert(header::ACCESS_CONTROL_MAX_AGE, 3600.into());
    if let Some(asked) = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
    }
    response
}
