//! Lets a request in, by API key or by OAuth access token.

mod issuer;
mod token;

use std::sync::Arc;

use http::{HeaderMap, HeaderName, StatusCode, header::AUTHORIZATION};
use toolgate_catalog::ApiKey;

use crate::{PublicUrl, caller::Caller, exposition::Server};
use issuer::Issuer;
pub use token::ResourceServer;

const API_KEY: HeaderName = HeaderName::from_static("x-reshapr-key");

pub enum Guard {
    Open,
    Key(ApiKey),
    OAuth(Box<ResourceServer>),
}

/// Why a request was not let in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denial {
    WrongKey,
    NoToken,
    MalformedToken,
    InvalidToken,
    IssuerUnreachable,
    WrongAudience,
    WrongResource,
    WrongService,
    MissingScope,
}

impl Denial {
    /// As reShapr's audit records have it.
    pub fn reason(self) -> &'static str {
        match self {
            Self::WrongKey => "invalid_api_key",
            Self::NoToken => "missing_bearer_token",
            Self::MalformedToken => "malformed_token",
            Self::InvalidToken => "invalid_token",
            Self::IssuerUnreachable => "invalid_jwks_uri",
            Self::WrongAudience => "forbidden_audience",
            Self::WrongResource => "forbidden_resource",
            Self::WrongService => "forbidden_service",
            Self::MissingScope => "missing_scope",
        }
    }

    pub fn status(self) -> StatusCode {
        match self {
            Self::WrongKey | Self::NoToken | Self::MalformedToken | Self::InvalidToken => {
                StatusCode::UNAUTHORIZED
            }
            // The token may be good, and a 401 would make the client throw it away.
            Self::IssuerUnreachable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::FORBIDDEN,
        }
    }

    /// The value of `WWW-Authenticate`.
    pub fn challenge(self, guard: &Guard, public: &PublicUrl, path: &str) -> String {
        let Guard::OAuth(oauth) = guard else {
            return "Bearer realm=\"toolgate\"".into();
        };
        let error = match self {
            Self::NoToken | Self::IssuerUnreachable => "",
            Self::MissingScope => "error=\"insufficient_scope\", ",
            _ => "error=\"invalid_token\", ",
        };
        let scope = match oauth.useful_scopes.join(" ") {
            none if none.is_empty() => none,
            scopes => format!(", scope=\"{scopes}\""),
        };
        let metadata = public
            .metadata_of(path)
            .replace('"', "%22")
            .replace('\\', "%5C");
        format!("Bearer {error}resource_metadata=\"{metadata}\"{scope}")
    }
}

/// Removes a bearer API key from `headers`, so that no header policy can pass it on.
pub async fn authenticate(
    server: &Server,
    public: &PublicUrl,
    path: &str,
    headers: &mut HeaderMap,
) -> Result<Arc<Caller>, Denial> {
    match &server.guard {
        Guard::Open => {}
        Guard::Key(key) if is_bearer_key(key, headers) => _ = headers.remove(AUTHORIZATION),
        Guard::Key(key) if has_key(key, headers) => {}
        Guard::Key(_) => return Err(Denial::WrongKey),
        Guard::OAuth(oauth) => {
            let token = bearer(headers).ok_or(Denial::NoToken)?;
            return oauth.admit(&server.endpoint, token, public, path).await;
        }
    }
    Ok(server.tokenless.clone())
}

pub fn has_key(key: &ApiKey, headers: &HeaderMap) -> bool {
    is_bearer_key(key, headers)
        || headers
            .get(API_KEY)
            .is_some_and(|k| key.matches(k.as_bytes()))
}

fn is_bearer_key(key: &ApiKey, headers: &HeaderMap) -> bool {
    bearer(headers).is_some_and(|token| key.matches(token.as_bytes()))
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(AUTHORIZATION)?.as_bytes();
    let (scheme, token) = simdutf8::basic::from_utf8(value).ok()?.split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then_some(token.trim_start())
}
