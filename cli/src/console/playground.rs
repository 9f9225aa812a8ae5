//! Calls an Exposition's own endpoint as any client would, so its gates apply.

use std::time::Duration;

use http::{HeaderMap, HeaderValue, StatusCode, header::AUTHORIZATION};
use serde::Deserialize;
use serde_json::{Value, json};
use toolgate_crds::Sensitive;
use url::{Host, Url};

use super::{error::Error, view::Exposition};
use crate::{mcp, web_url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Above the longest that a script may take by default.
const CALL_TIMEOUT: Duration = Duration::from_secs(300);
const TIMELINE: &str = "toolgate/timeline";
const LOGS: &str = "Console output:\n";
const FORWARD: &str =
    "Run kubectl port-forward to the proxy, and give its address as the port-forward URL.";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Caller {
    /// An API key or an access token.
    key: Sensitive,
    /// A port of this machine that leads to the proxy.
    forward: String,
}

pub struct Playground(mcp::Client);

impl Playground {
    pub async fn connect(
        exposition: &Exposition,
        caller: &Caller,
        allow_loopback: bool,
    ) -> Result<Self, Error> {
        let url = address(exposition, &caller.forward)?;
        let mut headers = HeaderMap::new();
        if !caller.key.expose().is_empty() {
            let mut bearer = HeaderValue::try_from(format!("Bearer {}", caller.key.expose()))
                .map_err(|_| {
                    Error::Invalid("The key holds a character that no header can.".into())
                })?;
            bearer.set_sensitive(true);
            headers.insert(AUTHORIZATION, bearer);
        }
        let allow_loopback = allow_loopback || !caller.forward.is_empty();
        let connecting = mcp::Client::connect(&url, headers, allow_loopback);
        within(CONNECT_TIMEOUT, connecting).await.map(Self)
    }

    pub async fn search(&self, query: &str, limit: usize) -> Result<Value, Error> {
        let found = self
            .text("search_tools", json!({"query": query, "limit": limit}))
            .await?;
        serde_json::from_str(&found).map_err(Error::unavailable)
    }

    pub async fn types(&self, tool: &str) -> Result<String, Error> {
        self.text("get_api_types", json!({"tools": [tool]})).await
    }

    pub async fn run(&self, code: &str) -> Result<Value, Error> {
        let params =
            json!({"name": "execute_code", "arguments": {"code": code}, "_meta": {TIMELINE: true}});
        let call = self.0.request("tools/call", params);
        let result = within(CALL_TIMEOUT, call).await?;
        // The first item is the script's own, whatever it starts with.
        let mut texts = mcp::texts(&result);
        Ok(json!({
            "failed": result["isError"] == true,
            "result": texts.next().unwrap_or_default(),
            "logs": texts.find_map(|text| text.strip_prefix(LOGS)),
            "timeline": result["_meta"][TIMELINE],
        }))
    }

    async fn text(&self, tool: &str, arguments: Value) -> Result<String, Error> {
        let result = within(CALL_TIMEOUT, self.0.call(tool, arguments)).await?;
        let text = mcp::texts(&result).next().unwrap_or_default().to_owned();
        match result["isError"] == true {
            true => Err(Error::Unavailable(text)),
            false => Ok(text),
        }
    }
}

/// The Exposition's URL, or its path at a port of this machine: the user's key goes nowhere else.
fn address(exposition: &Exposition, forward: &str) -> Result<Url, Error> {
    let own = (exposition.url.as_deref()).ok_or_else(|| {
        Error::Unavailable("The Exposition has no URL until it is served.".into())
    })?;
    if forward.is_empty() {
        let why = || Error::Unavailable(format!("The proxies have no public URL. {FORWARD}"));
        return Url::parse(own).map_err(|_| why());
    }
    let is_local = |url: &Url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    let origin = web_url::parse(forward)
        .filter(is_local)
        .and_then(|url| Url::parse(&url.origin().ascii_serialization()).ok());
    let mut url = origin.ok_or_else(|| {
        Error::Invalid(
            "A port-forward URL is on this machine, such as http://localhost:7777.".into(),
        )
    })?;
    // Only the ingress knows a prefix.
    match own.rsplitn(4, '/').collect::<Vec<_>>()[..] {
        [name, organization, "mcp", _] => url.set_path(&format!("/mcp/{organization}/{name}")),
        _ => url.set_path(&format!("/mcp/{}", exposition.target.id())),
    }
    Ok(url)
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, mcp::Error>>,
) -> Result<T, Error> {
    let late = || format!("The endpoint did not answer within {} s.", limit.as_secs());
    let outcome = tokio::time::timeout(limit, work).await;
    outcome
        .map_err(|_| Error::Unavailable(late()))?
        .map_err(explain)
}

fn explain(error: mcp::Error) -> Error {
    match error {
        mcp::Error::Status {
            status: StatusCode::UNAUTHORIZED,
            ..
        } => Error::Forbidden(
            "The endpoint wants a valid API key or access token. Give one under \
             “Key, token or port-forward”."
                .into(),
        ),
        mcp::Error::Network(cause) => Error::Unavailable(format!(
            "The endpoint cannot be reached from this machine: {cause}. {FORWARD}"
        )),
        other => Error::Unavailable(format!("The endpoint answered: {other}")),
    }
}
