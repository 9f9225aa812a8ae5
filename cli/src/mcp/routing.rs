//! The headers in which a stateless request repeats parts of its body, for gateways to route on.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName};
use serde_json::Value;

/// `tool` is the definition of the tool that is called, which may ask for arguments to be repeated.
pub fn headers(method: &str, params: &Value, tool: Option<&Value>) -> HeaderMap {
    let mut headers = HeaderMap::new();
    insert(&mut headers, "mcp-method", method);
    if let Some(name) = params["name"].as_str() {
        insert(&mut headers, "mcp-name", name);
    }
    if let Some(tool) = tool {
        mirror(&mut headers, &tool["inputSchema"], &params["arguments"]);
    }
    headers
}

fn mirror(headers: &mut HeaderMap, schema: &Value, arguments: &Value) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let header = property["x-mcp-header"].as_str();
        let header = header.map(|suffix| format!("mcp-param-{suffix}"));
        match (&arguments[name], header) {
            (object @ Value::Object(_), _) => mirror(headers, property, object),
            (Value::Null | Value::Array(_), _) | (_, None) => {}
            (Value::String(text), Some(header)) => insert(headers, &header, text),
            (other, Some(header)) => insert(headers, &header, &other.to_string()),
        }
    }
}

fn insert(headers: &mut HeaderMap, name: &str, text: &str) {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !text.starts_with("=?base64?");
    let value = match is_plain {
        true => text.to_owned(),
        false => format!("=?base64?{}?=", BASE64_STANDARD.encode(text)),
    };
    if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value.parse()) {
        headers.insert(name, value);
    }
}
