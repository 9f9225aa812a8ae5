//! URLs that users give for an endpoint, a collector or a public address.

use url::Url;

/// `None` unless it is an http or https URL.
pub fn parse(text: &str) -> Option<Url> {
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub fn has_credentials(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}
