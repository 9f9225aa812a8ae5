//! What the commands that try an MCP endpoint share: its flags, the connection, and its results.

use std::{num::NonZero, time::Duration};

use anyhow::{Context, anyhow, bail};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use tokio::time::timeout;
use url::{Position, Url};

use crate::{
    exit::Exit,
    mcp::{self, Client},
    output, text_file, web_url,
};

const CLOSING_TIME: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[group(id = "endpoint")]
#[command(next_help_heading = "Endpoint")]
pub struct Args {
    /// The MCP endpoint, unless an argument is its URL
    #[arg(
        long,
        env = "TOOLGATE_URL",
        hide_env_values = true,
        default_value = "http://127.0.0.1:7777/mcp"
    )]
    pub url: String,
    /// The endpoint's API key. Other users can see a flag, but not a variable
    #[arg(
        long,
        aliases = ["apiKey", "key"],
        env = "TOOLGATE_API_KEY",
        hide_env_values = true,
        allow_hyphen_values = true,
        value_name = "KEY"
    )]
    api_key: Option<String>,
    /// A bearer token
    #[arg(
        long,
        env = "TOOLGATE_TOKEN",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    token: Option<String>,
    /// A header to send, or @FILE with one on each line; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// How long to wait in all
    #[arg(long, default_value = "150", value_name = "SECONDS")]
    timeout: NonZero<u32>,
}

pub struct Endpoint {
    url: Url,
    headers: HeaderMap,
    pub timeout: Duration,
}

impl Args {
    /// Takes the first of `words` that is a URL.
    pub fn resolve(self, words: &mut Vec<String>) -> anyhow::Result<Endpoint> {
        let is_url = |word: &String| ["http://", "https://"].iter().any(|s| word.starts_with(s));
        let given = words.iter().position(is_url).map(|at| words.remove(at));
        let url = web_url::parse(given.as_ref().unwrap_or(&self.url))
            .ok_or(Exit::Usage.because("the endpoint must be an http:// or https:// URL"))?;
        if web_url::has_credentials(&url) {
            bail!(Exit::Usage.because("a URL cannot hold credentials; use --token or --header"));
        }
        Ok(Endpoint {
            url,
            headers: self.headers()?,
            timeout: Duration::from_secs(self.timeout.get().into()),
        })
    }

    /// They are not left to clap, which repeats a value that it refuses.
    fn headers(&self) -> anyhow::Result<HeaderMap> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        let mut lines = Vec::new();
        lines.extend(given(&self.api_key).map(|key| format!("x-reshapr-key: {key}")));
        lines.extend(given(&self.token).map(|token| format!("authorization: Bearer {token}")));
        for header in &self.headers {
            match header.strip_prefix('@') {
                Some(file) => lines.extend(text_file::or_input(file)?.lines().map(String::from)),
                None => lines.push(header.clone()),
            }
        }
        let parse = |line: &String| {
            let (name, value) = line.split_once(':')?;
            let mut value = HeaderValue::try_from(value.trim()).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::try_from(name.trim()).ok()?, value))
        };
        let rule = "a header must read `Name: value`; it, a key and a token must be on one line";
        let mut headers = HeaderMap::new();
        for line in lines.iter().filter(|line| !line.trim().is_empty()) {
            let (name, value) = parse(line).ok_or(Exit::Usage.because(rule))?;
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

impl Endpoint {
    /// Connects and lists the tools, does the `work`, and ends the session.
    pub async fn with<T>(
        &self,
        work: impl AsyncFnOnce(&Client) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let _progress = output::progress(format_args!("Waiting for {}", self.label()));
        let mut connected = None;
        let session = async {
            let client =
                connected.insert(Client::connect(&self.url, self.headers.clone(), true).await?);
            client.tools().await?;
            work(client).await
        };
        let outcome = timeout(self.timeout, session).await.unwrap_or_else(|_| {
            let (label, seconds) = (self.label(), self.timeout.as_secs());
            let message = format!("{label} gave no answer within {seconds} s (--timeout)");
            bail!(Exit::Unavailable.because(message))
        });
        if let Some(client) = connected {
            timeout(CLOSING_TIME, client.close()).await.ok();
        }
        outcome.map_err(|error| self.explain(error))
    }

    /// Some servers take a credential in the path or the query, so it has neither.
    fn label(&self) -> &str {
        &self.url[..Position::BeforePath]
    }

    fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let (exit, what) = match error.downcast_ref() {
            Some(mcp::Error::Network(_)) => (Exit::Unavailable, "cannot be reached"),
            Some(mcp::Error::Status { status, .. }) => match status.as_u16() {
                401 => (Exit::Refused, "needs a valid --api-key or --token"),
                403 => (Exit::Refused, "refuses this caller"),
                300..=399 | 404 | 405 => (Exit::Unavailable, "serves no MCP at this path"),
                429 | 500.. => (Exit::Unavailable, "is not available"),
                _ => (Exit::Failure, "refuses the request"),
            },
            _ => return error,
        };
        error.context(exit.because(format!("{} {what}", self.label())))
    }
}

/// Whether the endpoint has this tool of Code Mode, and not just one of that name.
pub fn has_code_tool(client: &Client, name: &str) -> bool {
    let listed = toolgate_catalog::CODE_MODE_TOOLS.map(|tool| client.listed(tool));
    client.listed(name).is_some() && listed.iter().flatten().count() > 1
}

/// The first text of a result, unless the tool failed.
pub fn text_of(result: &Value) -> anyhow::Result<&str> {
    check(result)?;
    mcp::texts(result).next().context("the answer has no text")
}

/// A result that has `isError` is printed only as data, and fails either way.
pub fn print_result(output: output::Args, result: &Value) -> anyhow::Result<()> {
    if output.is_text() {
        check(result)?;
    }
    output.print(result, || content(result))?;
    check(result)
}

fn check(result: &Value) -> anyhow::Result<()> {
    if result["isError"] != true {
        return Ok(());
    }
    let exit = match result["_meta"]["toolgate/error"]["code"].as_str() {
        Some("access_denied") => Exit::Refused,
        _ => Exit::Failure,
    };
    Err(anyhow!(exit.because(content(result).trim_end())))
}

fn content(result: &Value) -> String {
    let describe = |item: &Value| {
        let inner = item.get("resource").unwrap_or(item);
        match inner["text"].as_str().or(item["uri"].as_str()) {
            Some(text) => text.to_owned(),
            None => {
                let kind = inner["mimeType"].as_str().unwrap_or("bytes");
                format!("[{kind}; -o json has the data]")
            }
        }
    };
    let items = result["content"].as_array().into_iter().flatten();
    match (
        Vec::from_iter(items.map(describe)),
        result.get("structuredContent"),
    ) {
        (none, Some(structured)) if none.is_empty() => structured.to_string(),
        (items, _) => items.join("\n"),
    }
}
