//! The revisions of MCP, and which one a request speaks.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderValue};
use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use crate::{rpc::Request, session::Session};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Revision {
    November2024,
    March2025,
    June2025,
    November2025,
    July2026,
}

impl Revision {
    const NEWEST_FIRST: [Self; 5] = [
        Self::July2026,
        Self::November2025,
        Self::June2025,
        Self::March2025,
        Self::November2024,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::November2024 => "2024-11-05",
            Self::March2025 => "2025-03-26",
            Self::June2025 => "2025-06-18",
            Self::November2025 => "2025-11-25",
            Self::July2026 => "2026-07-28",
        }
    }

    pub fn supported() -> [&'static str; 5] {
        Self::NEWEST_FIRST.map(Self::as_str)
    }

    pub fn find(name: &[u8]) -> Option<Self> {
        (Self::NEWEST_FIRST.into_iter()).find(|revision| revision.as_str().as_bytes() == name)
    }

    /// Whether each request stands alone, with no `initialize` before it.
    pub fn is_stateless(self) -> bool {
        self >= Self::July2026
    }

    /// Rewrites a content block of a type that this revision lacks as one that it has.
    pub fn adapt(self, block: &mut Value) {
        match block["type"].as_str() {
            Some("audio") if self < Self::March2025 => {
                let (media_type, blob) = (block["mimeType"].take(), block["data"].take());
                let resource =
                    json!({"uri": "toolgate://audio", "mimeType": media_type, "blob": blob});
                *block = json!({"type": "resource", "resource": resource});
            }
            Some("resource_link") if self < Self::June2025 => {
                let [name, uri] =
                    ["name", "uri"].map(|field| block[field].as_str().unwrap_or_default());
                *block = json!({"type": "text", "text": format!("{name}: {uri}")});
            }
            _ => {}
        }
    }

    /// What `initialize` answers with: the client's revision, or else our newest that has sessions.
    pub fn for_session(asked: &str) -> Self {
        Self::find(asked.as_bytes())
            .filter(|revision| !revision.is_stateless())
            .unwrap_or(Self::November2025)
    }

    /// The revision that the transport declares. `headers` is `None` on standard input.
    pub fn declared(
        headers: Option<&HeaderMap>,
        session: Option<Session>,
    ) -> Result<Self, ErrorData> {
        match headers.and_then(|headers| headers.get(VERSION_HEADER)) {
            Some(name) => Self::parse(name.as_bytes()),
            None => Ok(session.map_or(Self::March2025, |session| session.revision)),
        }
    }

    /// The revision of one request, whose headers must agree with its body.
    pub fn of(
        request: &Request,
        headers: Option<&HeaderMap>,
        session: Option<Session>,
    ) -> Result<Self, ErrorData> {
        let meta = &request.params.meta;
        let Some(named) = &meta.version else {
            return match Self::declared(headers, session)? {
                // However it is labelled, `initialize` opens a session.
                _ if request.method == "initialize" => Ok(Self::November2025),
                revision if revision.is_stateless() => Err(missing("protocolVersion")),
                revision => Ok(revision),
            };
        };
        if let Some(headers) = headers {
            mirrors(headers, VERSION_HEADER, named)?;
        }
        let revision = Self::parse(named.as_bytes())?;
        if !revision.is_stateless() {
            return Ok(revision);
        }
        if !meta
            .capabilities
            .is_some_and(|raw| raw.get().starts_with('{'))
        {
            return Err(missing("clientCapabilities"));
        }
        if let Some(headers) = headers {
            mirrors(headers, "mcp-method", &request.method)?;
            if let Some(target) = request.target() {
                mirrors(headers, "mcp-name", target)?;
            }
        }
        Ok(revision)
    }

    fn parse(name: &[u8]) -> Result<Self, ErrorData> {
        Self::find(name).ok_or_else(|| {
            let requested = String::from_utf8_lossy(name);
            ErrorData::new(
                ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
                "Unsupported protocol version",
                Some(json!({"supported": Self::supported(), "requested": requested})),
            )
        })
    }
}

const VERSION_HEADER: &str = "mcp-protocol-version";

fn missing(field: &str) -> ErrorData {
    let message = format!("params._meta lacks io.modelcontextprotocol/{field}");
    ErrorData::invalid_params(message, None)
}

/// Gateways in front of us route on these headers, so they must say what the body says.
fn mirrors(headers: &HeaderMap, name: &str, expected: &str) -> Result<(), ErrorData> {
    header_says(headers, name, |said| said == expected)
}

/// Checks a header that must be there once, and may be wrapped in base64.
pub fn header_says(
    headers: &HeaderMap,
    name: &str,
    is_expected: impl Fn(&str) -> bool,
) -> Result<(), ErrorData> {
    let mut values = headers.get_all(name).into_iter();
    let fault = match (values.next(), values.next()) {
        (Some(value), None) if unwrapped(value).is_some_and(|said| is_expected(&said)) => {
            return Ok(());
        }
        (None, _) => "is missing",
        _ => "does not match the body",
    };
    Err(ErrorData::header_mismatch(
        format!("The {name} header {fault}"),
        None,
    ))
}

fn unwrapped(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = value.to_str().ok()?;
    match text
        .strip_prefix("=?base64?")
        .and_then(|rest| rest.strip_suffix("?="))
    {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?)
            .ok()
            .map(Cow::from),
        None => Some(text.into()),
    }
}
