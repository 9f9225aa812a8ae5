//! What is known about a request before its body is read.

use std::{
    net::IpAddr,
    sync::{Arc, OnceLock, atomic::AtomicU64},
};

use http::HeaderMap;
use rmcp::{ErrorData, model::ErrorCode};
use serde_json::{Map, Value, json};

use crate::{
    Gateway,
    caller::{Caller, Surface},
    exposition::Server,
    failure::FailureKind,
    keys,
    link::Link,
    session::Session,
    workload::Claim,
};

pub struct Context<'a> {
    pub gateway: &'a Arc<Gateway>,
    pub server: &'a Server,
    pub caller: &'a Caller,
    pub session: Option<Session>,
    /// `None` on standard input.
    pub http: Option<HttpRequest<'a>>,
    pub link: &'a Link,
    pub claim: Claim,
    /// The longest backend call so far, in milliseconds, plus one; zero if there was none.
    pub backend_time: AtomicU64,
    correlation_id: OnceLock<String>,
}

#[derive(Clone, Copy)]
pub struct HttpRequest<'a> {
    /// Without an API key that let the caller in.
    pub headers: &'a HeaderMap,
    pub address: IpAddr,
    /// The proxy's own path, without a public prefix.
    pub path: &'a str,
}

impl<'a> Context<'a> {
    pub fn new(
        gateway: &'a Arc<Gateway>,
        server: &'a Server,
        caller: &'a Caller,
        session: Option<Session>,
        http: Option<HttpRequest<'a>>,
        link: &'a Link,
    ) -> Self {
        Self {
            gateway,
            server,
            caller,
            session,
            http,
            link,
            claim: Claim::default(),
            backend_time: AtomicU64::new(0),
            correlation_id: OnceLock::new(),
        }
    }

    /// The same request, where a custom tool takes it to another Service.
    pub fn for_another(&self, server: &'a Server, caller: &'a Caller) -> Self {
        Self {
            correlation_id: self.correlation_id().to_owned().into(),
            ..Self::new(
                self.gateway,
                server,
                caller,
                self.session,
                self.http,
                self.link,
            )
        }
    }

    pub fn headers(&self) -> Option<&'a HeaderMap> {
        self.http.map(|http| http.headers)
    }

    pub fn surface(&self) -> Surface<'_> {
        Surface {
            endpoint: &self.server.endpoint,
            caller: self.caller,
            claim: self.server.is_for_workloads().then_some(&self.claim),
        }
    }

    /// What ties a caller's error to the log and the audit records.
    pub fn correlation_id(&self) -> &str {
        self.correlation_id
            .get_or_init(|| hex::encode(keys::random::<8>()))
    }

    /// For detail that a caller must not see.
    pub fn warn(&self, cause: &str) {
        let correlation_id = self.correlation_id();
        tracing::warn!(exposition = self.server.label, correlation_id, "{cause}");
    }

    /// Logs a failure, and gives the `_meta` that tells the caller of it. The log gets no message,
    /// which could quote arguments or code.
    pub fn report(&self, kind: FailureKind) -> Map<String, Value> {
        let (code, correlation_id) = (kind.code(), self.correlation_id());
        tracing::info!(
            exposition = self.server.label,
            code,
            correlation_id,
            "a request failed"
        );
        let error = json!({"code": code, "correlationId": correlation_id});
        Map::from_iter([("toolgate/error".into(), error)])
    }

    /// [`Self::report`] for a protocol error, unless it has been reported or MCP defines its data.
    pub fn reported(&self, mut error: ErrorData, kind: FailureKind) -> ErrorData {
        let defined = [
            ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
            ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
        ];
        if !defined.contains(&error.code)
            && let Value::Object(data) = error.data.get_or_insert_with(|| json!({}))
        {
            data.entry("_meta")
                .or_insert_with(|| self.report(kind).into());
        }
        error
    }
}
