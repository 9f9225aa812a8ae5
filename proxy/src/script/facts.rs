//! What a handler is told of its caller and of the request.

use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value, json};

use super::Tree;
use crate::context::Context;

/// A header whose name holds one of these may carry a credential.
const TELLING: [&str; 13] = [
    "auth",
    "cookie",
    "token",
    "key",
    "secret",
    "pass",
    "session",
    "sign",
    "credential",
    "jwt",
    "assertion",
    "envelope",
    "oidc",
];

pub fn of(context: &Context, tree: &Tree) -> Value {
    let (identity, entry) = (&context.caller.identity, tree.entry);
    let session = context.caller.token.as_ref().map(|token| {
        json!({"subject": identity.subject, "issuer": token.issuer, "scopes": identity.scopes, "claims": identity.claims})
    });
    let request = context.http.map(|http| {
        let forwarded = context
            .server
            .endpoint
            .request_headers
            .forwarded(http.headers);
        let headers = harmless(http.headers, &forwarded);
        json!({"method": "POST", "path": http.path, "headers": headers, "address": http.address})
    });
    let transport = match context.http {
        _ if entry.server.is_for_workloads() => "workload",
        Some(_) => "http",
        None => "stdio",
    };
    let ids = [
        json!(tree.request.message.id),
        json!(entry.correlation_id()),
    ];
    let [request_id, correlation_id] = match tree.record() {
        Some(mut record) => record.ids(ids),
        None => ids,
    };
    json!({
        "session": session,
        "client": {"capabilities": tree.request.dialogue.capabilities().to_json()},
        "transport": transport,
        "accessMode": identity.access_mode(),
        "request": request,
        "requestId": request_id,
        "correlationId": correlation_id,
    })
}

/// Leaves out what is named like a credential, is renamed to one for the backend, or looks like one.
fn harmless(headers: &HeaderMap, forwarded: &HeaderMap) -> Map<String, Value> {
    let is_telling = |name: &HeaderName| TELLING.iter().any(|word| name.as_str().contains(word));
    let all = headers.iter().chain(forwarded);
    let secrets: Vec<&HeaderValue> = all
        .filter(|(name, _)| is_telling(name))
        .map(|(_, value)| value)
        .collect();
    let mut shown = Map::new();
    for name in headers.keys() {
        let values = headers.get_all(name);
        let text = Vec::from_iter(
            values
                .iter()
                .map(|value| String::from_utf8_lossy(value.as_bytes())),
        )
        .join(", ");
        let has_scheme = |scheme: &str| {
            text.get(..scheme.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(scheme))
        };
        // Every JSON Web Token starts with these letters.
        let looks_secret = has_scheme("bearer ") || has_scheme("basic ") || text.contains("eyJ");
        if !looks_secret && !values.iter().any(|value| secrets.contains(&value)) {
            shown.insert(name.as_str().into(), text.into());
        }
    }
    shown
}
