//! The base URLs that a description names.

use std::collections::HashSet;

use serde_json::Value;
use url::Url;

use super::documents::Documents;
use crate::{description::Span, schema::list};

/// Absolute or relative, with the defaults of their variables.
pub fn named(documents: &mut Documents, paths: Span, is_swagger: bool) -> Vec<String> {
    let origin = documents.description.url(0);
    let mut candidates = if is_swagger {
        vec![swagger(documents, origin)]
    } else {
        servers(documents, paths)
    };
    candidates.retain(|candidate| !candidate.contains('{'));
    candidates
}

pub fn base_url(origin: &Url, servers: &[String]) -> Option<String> {
    servers.iter().find_map(|candidate| {
        let mut url = origin
            .join(candidate)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))?;
        // What opens the description is not meant for the API.
        url.set_username("").and(url.set_password(None)).ok()?;
        Some(
            url[..url::Position::AfterPath]
                .trim_end_matches('/')
                .to_owned(),
        )
    })
}

pub fn base_path(servers: &[String]) -> Option<String> {
    let url = Url::parse("http://host.invalid").ok()?;
    let url = url.join(servers.first()?).ok()?;
    Some(url.path().trim_end_matches('/').to_owned())
}

/// The URLs in the `servers` of a path or an operation, unless one of them is among the `usual`.
pub fn apart(servers: &Value, usual: &HashSet<String>) -> Vec<String> {
    let own: Vec<_> = urls(servers).iter().map(|url| comparable(url)).collect();
    if own.iter().any(|url| usual.contains(url)) {
        return Vec::new();
    }
    own
}

pub fn comparable(url: &str) -> String {
    url.trim_end_matches('/').to_owned()
}

fn swagger(documents: &mut Documents, origin: &Url) -> String {
    let base_path = documents.scalar(&["basePath"]).unwrap_or_default();
    let path = format!("/{}", base_path.trim_start_matches('/'));
    let Some(host) = documents.scalar(&["host"]) else {
        return path;
    };
    let schemes = documents.value(&["schemes"]);
    let is_plain = match list(Some(&schemes)) {
        [] => origin.scheme() == "http",
        schemes => !schemes.iter().any(|scheme| scheme == "https"),
    };
    match host.trim_end_matches('/') {
        host if host.contains("://") => format!("{host}{path}"),
        host => format!("{}://{host}{path}", if is_plain { "http" } else { "https" }),
    }
}

/// Those of the root, or else of the first path or operation that has any.
fn servers(documents: &mut Documents, paths: Span) -> Vec<String> {
    let root = urls(&documents.value(&["servers"]));
    if !root.is_empty() {
        return root;
    }
    let description = documents.description;
    for (_, item) in description.members(paths) {
        if documents.check_work().is_err() {
            break;
        }
        let members = documents.path_item(item).unwrap_or_default();
        let below = members
            .iter()
            .flat_map(|(_, operation)| description.members(*operation));
        let own = members
            .iter()
            .cloned()
            .chain(below)
            .find(|(key, _)| key == "servers");
        let urls = own
            .and_then(|(_, span)| documents.parse(span).ok())
            .map(|servers| urls(&servers));
        if let Some(urls) = urls.filter(|urls| !urls.is_empty()) {
            return urls;
        }
    }
    vec!["/".into()]
}

fn urls(servers: &Value) -> Vec<String> {
    let url = |server: &Value| {
        let mut pieces = server["url"].as_str()?.trim().split('{');
        let mut url = pieces.next()?.to_owned();
        for piece in pieces.take(32) {
            let (name, after) = piece.split_once('}')?;
            match &server["variables"][name]["default"] {
                Value::String(value) => url.push_str(value),
                Value::Number(value) => url.push_str(&value.to_string()),
                _ => url.push('{'),
            }
            url.push_str(after);
        }
        Some(url)
    };
    list(Some(servers)).iter().filter_map(url).collect()
}
