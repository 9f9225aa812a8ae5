//! The parsing behind `URL` and `URLSearchParams`. Answers are JSON.

use serde_json::json;
use url::{Url, form_urlencoded, quirks};

pub fn parse(url: &str, base: Option<&str>) -> Option<String> {
    let base = base.map(Url::parse).transpose().ok()?;
    let url = Url::options().base_url(base.as_ref()).parse(url).ok()?;
    Some(parts(&url))
}

/// As in a browser, a value that does not fit leaves the URL as it was.
pub fn change(url: &str, part: &str, value: &str) -> Option<String> {
    let url = &mut Url::parse(url).ok()?;
    match part {
        "protocol" => quirks::set_protocol(url, value).unwrap_or(()),
        "username" => quirks::set_username(url, value).unwrap_or(()),
        "password" => quirks::set_password(url, value).unwrap_or(()),
        "host" => quirks::set_host(url, value).unwrap_or(()),
        "hostname" => quirks::set_hostname(url, value).unwrap_or(()),
        "port" => quirks::set_port(url, value).unwrap_or(()),
        "pathname" => quirks::set_pathname(url, value),
        "search" => quirks::set_search(url, value),
        "hash" => quirks::set_hash(url, value),
        _ => return None,
    }
    Some(parts(url))
}

fn parts(url: &Url) -> String {
    json!({
        "href": quirks::href(url),
        "origin": quirks::origin(url),
        "protocol": quirks::protocol(url),
        "username": quirks::username(url),
        "password": quirks::password(url),
        "host": quirks::host(url),
        "hostname": quirks::hostname(url),
        "port": quirks::port(url),
        "pathname": quirks::pathname(url),
        "search": quirks::search(url),
        "hash": quirks::hash(url),
    })
    .to_string()
}

pub fn parse_query(query: &str) -> String {
    json!(form_urlencoded::parse(query.as_bytes()).collect::<Vec<_>>()).to_string()
}

pub fn write_query(pairs: &str) -> Option<String> {
    let pairs: Vec<(String, String)> = serde_json::from_str(pairs).ok()?;
    let mut query = form_urlencoded::Serializer::new(String::new());
    Some(query.extend_pairs(pairs).finish())
}
