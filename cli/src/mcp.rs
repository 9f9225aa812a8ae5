//! A small MCP client over Streamable HTTP, for any server and any revision.

mod answer;
mod routing;

use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use http::{
    HeaderMap, HeaderValue, Method, Request, Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use hyper::body::Incoming;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use toolgate_outbound::Options;
use url::Url;

use answer::Messages;

const STATELESS: &str = "2026-07-28";
const WITH_SESSION: &str = "2025-11-25";
const VERSION_HEADER: &str = "mcp-protocol-version";
const SESSION_HEADER: &str = "mcp-session-id";
const METHOD_NOT_FOUND: i64 = -32601;
const MAX_PAGES: usize = 1000;
/// How often a server may hand a request back to be sent again.
const MAX_ROUNDS: usize = 16;

/// No message holds the URL or a header, as those can hold credentials.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Network(#[from] toolgate_outbound::Error),
    /// An answer that is not MCP, with the start of its body.
    #[error("HTTP {status}{}{body}", if body.is_empty() { "" } else { ": " })]
    Status { status: StatusCode, body: String },
    #[error("{message}")]
    Rpc { code: i64, message: String },
    #[error("the answer is not usable: {0}")]
    Protocol(String),
}

/// Callers set their own deadlines: dropping a call ends its request.
pub struct Client {
    http: toolgate_outbound::Client,
    url: Url,
    headers: HeaderMap,
    is_stateless: bool,
    next_id: AtomicU64,
    tools: OnceCell<Vec<Value>>,
}

impl Client {
    /// Finds out which revision the server speaks. `headers` go with every request.
    /// A URL that the user did not give may have to stay off this host.
    pub async fn connect(
        url: &Url,
        mut headers: HeaderMap,
        allow_loopback: bool,
    ) -> Result<Self, Error> {
        let accepted = "application/json, text/event-stream";
        headers.insert(ACCEPT, HeaderValue::from_static(accepted));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(VERSION_HEADER, HeaderValue::from_static(STATELESS));
        let mut client = Self {
            http: toolgate_outbound::Client::new(Options {
                allow_loopback,
                ..Options::default()
            })?,
            url: url.clone(),
            headers,
            is_stateless: true,
            next_id: AtomicU64::new(1),
            tools: OnceCell::new(),
        };
        let offers = |found: &Value| {
            let versions = found["supportedVersions"].as_array();
            versions.is_some_and(|versions| versions.contains(&STATELESS.into()))
        };
        match client.request("server/discover", json!({})).await {
            Ok(found) if offers(&found) => {}
            Err(error @ Error::Network(toolgate_outbound::Error::Connect(_))) => return Err(error),
            // Older servers turn the request down in every way that there is.
            _ => client.initialize().await?,
        }
        Ok(client)
    }

    async fn initialize(&mut self) -> Result<(), Error> {
        self.is_stateless = false;
        self.headers.remove(VERSION_HEADER);
        let params =
            json!({"protocolVersion": WITH_SESSION, "capabilities": {}, "clientInfo": info()});
        let message = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params});
        let response = self.post(&message, HeaderMap::new()).await?;
        if let Some(session) = response.headers().get(SESSION_HEADER) {
            self.headers.insert(SESSION_HEADER, session.clone());
        }
        let result = self.result(response, 0).await?;
        let version = (result["protocolVersion"].as_str())
            .and_then(|version| version.parse().ok())
            .ok_or_else(|| Error::Protocol("it names no protocolVersion".into()))?;
        self.headers.insert(VERSION_HEADER, version);
        let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        self.post(&ready, HeaderMap::new()).await.map(drop)
    }

    /// The definitions of all tools, from every page. They are read once.
    pub async fn tools(&self) -> Result<&[Value], Error> {
        let read = async || {
            let (mut tools, mut params) = (Vec::new(), json!({}));
            for _ in 0..MAX_PAGES {
                let mut page = self.request("tools/list", params).await?;
                let Value::Array(listed) = page["tools"].take() else {
                    return Err(Error::Protocol("it holds no list of tools".into()));
                };
                tools.extend(listed.into_iter().filter(|tool| tool["name"].is_string()));
                match page["nextCursor"].as_str() {
                    None | Some("") => return Ok(tools),
                    Some(cursor) => params = json!({"cursor": cursor}),
                }
            }
            let cause = format!("the list of tools has more than {MAX_PAGES} pages");
            Err(Error::Protocol(cause))
        };
        Ok(self.tools.get_or_try_init(read).await?)
    }

    /// A tool's definition, if [`Self::tools`] has listed it.
    pub fn listed(&self, name: &str) -> Option<&Value> {
        self.tools.get()?.iter().find(|tool| tool["name"] == name)
    }

    /// The result of `tools/call`, which may have `isError`.
    pub async fn call(&self, name: &str, arguments: Value) -> Result<Value, Error> {
        let params = json!({"name": name, "arguments": arguments});
        self.request("tools/call", params).await
    }

    /// Gives the result, which is an object. `params` must be one too.
    pub async fn request(&self, method: &str, mut params: Value) -> Result<Value, Error> {
        let mut headers = HeaderMap::new();
        if self.is_stateless {
            let tool = params["name"].as_str().and_then(|name| self.listed(name));
            headers = routing::headers(method, &params, tool);
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
            meta["io.modelcontextprotocol/clientInfo"] = info();
            meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
        }
        for _ in 0..MAX_ROUNDS {
            let id = self.next_id.fetch_add(1, Ordering::Relaxed);
            let message = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
            let response = self.post(&message, headers.clone()).await?;
            let mut result = self.result(response, id).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            if (result["inputRequests"].as_object()).is_some_and(|asked| !asked.is_empty()) {
                break;
            }
            params["requestState"] = result["requestState"].take();
        }
        let cause = "it asks for input, which only an interactive MCP client can give";
        Err(Error::Protocol(cause.into()))
    }

    async fn result(&self, response: Response<Incoming>, id: u64) -> Result<Value, Error> {
        let mut messages = Messages::of(response, &self.headers).await?;
        while let Some(mut message) = messages.next().await? {
            if message.get("method").is_some() {
                self.reply(&message).await?;
            } else if let Some(error) = answer::rpc_error(&message, &self.headers) {
                return Err(error);
            } else if message["id"] == id && message["result"].is_object() {
                return Ok(message["result"].take());
            }
        }
        Err(Error::Protocol("it ends without a result".into()))
    }

    /// A server with sessions may send requests of its own, and waits until they are answered.
    async fn reply(&self, request: &Value) -> Result<(), Error> {
        let Some(id) = request.get("id") else {
            return Ok(());
        };
        let mut reply = json!({"jsonrpc": "2.0", "id": id});
        match request["method"].as_str() {
            Some("ping") => reply["result"] = json!({}),
            _ => reply["error"] = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"}),
        }
        self.post(&reply, HeaderMap::new()).await.map(drop)
    }

    /// Ends the session, if there is one. A server need not support that.
    pub async fn close(&self) {
        if self.headers.contains_key(SESSION_HEADER) {
            let ending = self.send(Method::DELETE, Bytes::new(), HeaderMap::new());
            ending.await.ok();
        }
    }

    async fn post(&self, message: &Value, more: HeaderMap) -> Result<Response<Incoming>, Error> {
        let body = message.to_string().into();
        self.send(Method::POST, body, more).await
    }

    async fn send(
        &self,
        method: Method,
        body: Bytes,
        more: HeaderMap,
    ) -> Result<Response<Incoming>, Error> {
        let request = Request::builder().method(method).uri(self.url.as_str());
        let mut request = (request.body(body))
            .map_err(|error| toolgate_outbound::Error::Url(error.to_string()))?;
        *request.headers_mut() = self.headers.clone();
        request.headers_mut().extend(more);
        Ok(self.http.open(request).await?)
    }
}

/// The text items of a tool's result.
pub fn texts(result: &Value) -> impl Iterator<Item = &str> {
    let items = result["content"].as_array().into_iter().flatten();
    items.filter_map(|item| item["text"].as_str())
}

fn info() -> Value {
    json!({"name": "toolgate", "version": env!("CARGO_PKG_VERSION")})
}
