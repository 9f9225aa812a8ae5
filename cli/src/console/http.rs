//! The console's listener. The page's files hold no data, so only `/api/` needs the token.

use std::sync::Arc;

use http::{Method, Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde_json::json;
use tokio::net::TcpListener;

use super::{
    access::{self, Tokens},
    api::Console,
    assets,
};
use crate::server::plain_http;

const MAX_REQUEST_BYTES: usize = 16 << 20;
const JSON: &str = "application/json";
const TEXT: &str = "text/plain; charset=utf-8";

/// With trusted types and no policy for them, the browser refuses to read any string as HTML.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub async fn serve(listener: TcpListener, tokens: Tokens, console: Console) {
    let shared = Arc::new((tokens, console));
    plain_http::serve(listener, move |request| {
        let shared = shared.clone();
        async move { answer(request, &shared.0, &shared.1).await }
    })
    .await;
}

async fn answer(
    request: Request<Incoming>,
    tokens: &Tokens,
    console: &Console,
) -> Response<String> {
    let (head, body) = request.into_parts();
    if !access::is_own_page(&head.headers) {
        let why = "The console answers only its own page, at 127.0.0.1 or localhost.";
        return reply(StatusCode::FORBIDDEN, TEXT, why);
    }
    let Some(name) = head.uri.path().strip_prefix("/api/") else {
        return match assets::at(head.uri.path()) {
            Some((media, text)) => reply(StatusCode::OK, media, text),
            None => reply(StatusCode::NOT_FOUND, TEXT, "There is no such page."),
        };
    };
    if !tokens.admit(&head.headers) {
        let why = "Open the link that toolgate printed when it started: it holds the token for this page.";
        return reply(StatusCode::UNAUTHORIZED, TEXT, why);
    }
    if head.method != Method::POST {
        return reply(StatusCode::METHOD_NOT_ALLOWED, TEXT, "Use POST.");
    }
    if name == "session" {
        return reply(StatusCode::OK, JSON, json!({"token": tokens.lasting()}));
    }
    let Ok(body) = Limited::new(body, MAX_REQUEST_BYTES).collect().await else {
        let why = format!("A request can have at most {MAX_REQUEST_BYTES} bytes.");
        return reply(StatusCode::PAYLOAD_TOO_LARGE, TEXT, why);
    };
    match console.answer(name, &body.to_bytes()).await {
        Ok(json) => reply(StatusCode::OK, JSON, json),
        Err(error) => reply(error.status(), TEXT, error),
    }
}

fn reply(status: StatusCode, media: &'static str, body: impl ToString) -> Response<String> {
    Response::builder()
        .status(status)
        .header(CONTENT_TYPE, media)
        .header("content-security-policy", POLICY)
        .header("cache-control", "no-store")
        .header("referrer-policy", "no-referrer")
        .header("x-content-type-options", "nosniff")
        .header("cross-origin-opener-policy", "same-origin")
        .header("cross-origin-resource-policy", "same-origin")
        .body(body.to_string())
        .expect("the status and the headers are valid")
}
