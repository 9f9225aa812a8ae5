//! One HTTP request: who may ask, for which Exposition, and what the answer is on the wire.

use std::{
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, header, request::Parts,
};
use hyper::body::Incoming;
use rmcp::ErrorData;

use super::{
    Access, body, pages,
    response::{self, Response, refusal},
    streaming,
};
use crate::{
    Exposition, Gateway, audit,
    auth::{self, Denial, Guard},
    context::{Context, HttpRequest},
    dispatch::{self, Outcome},
    exposition::Server,
    failure::{Failure, FailureKind},
    link::Link,
    metrics::{self, Limit},
    observe,
    revision::Revision,
    routes::Route,
    rpc,
    session::Session,
    subscription::Subscription,
    workload::Claim,
};

const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
const PREFERRED_ENDPOINT: HeaderName = HeaderName::from_static("x-reshapr-preferred-endpoint");
const BACKEND_TIME: HeaderName = HeaderName::from_static("x-reshapr-upstream-service-time");
const METHODS: HeaderValue = HeaderValue::from_static("GET, POST");

/// An Exposition, with the path to use from now on if it was found by the older form.
type Found = (Arc<Exposition>, Option<HeaderValue>);

/// Serves the requests of one connection.
pub struct Handler {
    pub gateway: Arc<Gateway>,
    pub access: Arc<Access>,
    pub peer: IpAddr,
    pub pages_only: bool,
    pub has_asked: AtomicBool,
}

impl Handler {
    pub async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Response {
        self.has_asked.store(true, Ordering::Relaxed);
        let (mut head, mut body) = request.into_parts();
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
            _ => {
                let answer = |link: Arc<Link>| async move {
                    let response = self.route(&mut head, &mut body, &link).await;
                    body::linger(body, response.status());
                    response
                };
                // Boxed, because hyper moves the future about, and it is large.
                streaming::serve(|link| answer(link).boxed()).await
            }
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

    async fn route(&self, head: &mut Parts, body: &mut Incoming, link: &Link) -> Response {
        let public = self.gateway.public_url();
        let path = public.local(head.uri.path());
        if let Some(page) = path.strip_prefix("/elicitation/") {
            return Box::pin(self.page(page, head, body)).await;
        }
        let described = public.described_by(path);
        let (exposition, preferred) = match self.find(described.unwrap_or(path)) {
            Ok(found) => found,
            Err((status, cause)) => return refusal(status, cause),
        };
        let Some(server) = &exposition.server else {
            let cause = "This Exposition cannot be served. Its status or the log says why.\n";
            return refusal(StatusCode::SERVICE_UNAVAILABLE, cause);
        };
        match (described, &server.guard) {
            (None, _) => {}
            (Some(path), Guard::OAuth(oauth)) => {
                let metadata = oauth.metadata(public.of(path)).to_string();
                return response::json(StatusCode::OK, rpc::payload(metadata));
            }
            (Some(_), _) => {
                return refusal(
                    StatusCode::NOT_FOUND,
                    "This Exposition does not use OAuth.\n",
                );
            }
        }
        let caller = auth::authenticate(server, public, path, &mut head.headers).await;
        let claim = Claim::take(server, &mut head.headers);
        let http = HttpRequest {
            headers: &head.headers,
            address: self.peer,
            path,
        };
        let caller = match caller {
            Ok(caller) => caller,
            Err(denial) => return self.deny(server, http, link, denial),
        };
        // A token that no longer opens, as after a restart, costs the client only its revision,
        // which its header repeats. Few clients recover from the 404 that the spec allows here.
        let session = head.headers.get(SESSION).and_then(|token| {
            Session::open(
                token.as_bytes(),
                &self.gateway.keys.load(),
                &server.id,
                &caller,
            )
        });
        let mut context = Context::new(&self.gateway, server, &caller, session, Some(http), link);
        context.claim = claim;
        let mut response = self.serve(&context, head, body).await;
        if response.status() == StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert(header::RETRY_AFTER, 1.into());
        }
        if let Some(path) = preferred {
            response.headers_mut().insert(PREFERRED_ENDPOINT, path);
        }
        response
    }

    fn find(&self, path: &str) -> Result<Found, (StatusCode, &'static str)> {
        let routes = self.gateway.routes.load();
        match routes.find(path).filter(|_| !self.pages_only) {
            Some(Route::To(exposition)) => Ok((exposition.clone(), None)),
            Some(Route::Older(exposition)) => {
                let path = routes.preferred_path(&exposition.address);
                Ok((exposition.clone(), HeaderValue::try_from(path).ok()))
            }
            Some(Route::Ambiguous) => Err((
                StatusCode::CONFLICT,
                "Several Expositions match this path. Use /mcp/{organization}/{name} or /mcp/{id}.\n",
            )),
            None => Err((
                StatusCode::NOT_FOUND,
                "No Exposition is served at this path.\n",
            )),
        }
    }

    fn deny(&self, server: &Server, http: HttpRequest, link: &Link, denial: Denial) -> Response {
        let context = Context::new(
            &self.gateway,
            server,
            &server.tokenless,
            None,
            Some(http),
            link,
        );
        observe::denial(&context, denial);
        tracing::debug!(
            exposition = server.label,
            reason = denial.reason(),
            "a caller was refused"
        );
        let mut response = refusal(denial.status(), "");
        let challenge = denial.challenge(&server.guard, self.gateway.public_url(), http.path);
        if let Ok(challenge) = HeaderValue::try_from(challenge) {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }

    async fn page(&self, page: &str, head: &Parts, body: &mut Incoming) -> Response {
        let patience = self.gateway.settings.client_timeout;
        let fields = match head.method {
            Method::POST => match body::read(body, pages::MAX_FORM_BYTES, patience).await {
                Ok(form) => form,
                Err((status, failure)) => return refusal(status, failure.message),
            },
            _ => Bytes::copy_from_slice(head.uri.query().unwrap_or_default().as_bytes()),
        };
        pages::serve(&self.gateway, &head.method, page, &head.headers, &fields).await
    }

    async fn serve(&self, context: &Context<'_>, head: &Parts, body: &mut Incoming) -> Response {
        let headers = &head.headers;
        match head.method {
            Method::POST => match body::read_json(headers, body, &self.gateway.settings).await {
                Ok(text) => post(context, headers, &text).await,
                Err((status, Failure { kind, message })) => {
                    metrics::rejection(status);
                    if kind == FailureKind::InputTooLarge {
                        context.server.meters.hit(Limit::RequestSize);
                    }
                    audit::unread(context, kind);
                    let error = context.reported(ErrorData::invalid_request(message, None), kind);
                    response::json(status, rpc::error(None, &error))
                }
            },
            Method::GET if headers.contains_key(SESSION) => {
                match Revision::declared(Some(headers), context.session) {
                    Ok(revision) if revision.is_stateless() => not_allowed(),
                    Ok(_) => listen(context),
                    Err(error) => response::json(StatusCode::BAD_REQUEST, rpc::error(None, &error)),
                }
            }
            _ => not_allowed(),
        }
    }
}

async fn post(context: &Context<'_>, headers: &HeaderMap, text: &[u8]) -> Response {
    let mut response = match dispatch::respond(context, text).await {
        Outcome::Accepted => response::empty(StatusCode::ACCEPTED),
        Outcome::Cancelled => response::no_events(),
        // It becomes the last event of a stream.
        Outcome::Answer(status, answer) if context.link.is_open() => response::json(status, answer),
        Outcome::Answer(status, answer) => response::answer(status, answer, headers).await,
        Outcome::Listen(subscription) => response::subscribed(*subscription),
        Outcome::Initialized(session, answer) => {
            let token = session.seal(
                &context.gateway.keys.load(),
                &context.server.id,
                context.caller,
            );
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

fn listen(context: &Context) -> Response {
    let admitted = context.server.load.admit_request(context);
    match admitted.and_then(|()| Subscription::of_session(context)) {
        Ok(subscription) => response::subscribed(subscription),
        Err(busy) => {
            let error = rpc::error(None, &dispatch::too_many(context, busy));
            response::json(StatusCode::TOO_MANY_REQUESTS, error)
        }
    }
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
