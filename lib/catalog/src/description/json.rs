//! Checks a JSON document and removes its white space.

use serde::de::IgnoredAny;

use super::MAX_NESTING;
use crate::sniff::line_at;

/// Broken JSON is often valid YAML that means something else, so it is not given a second try.
pub fn is_meant(text: &str) -> bool {
    let members = text.trim_start().strip_prefix('{');
    members.is_some_and(|members| members.trim_start().starts_with(['"', '/', '}']))
}

pub fn compact(text: &str) -> Result<String, String> {
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| format!("invalid JSON: {error}"))?;
    let bytes = text.as_bytes();
    let mut compact = String::with_capacity(text.len());
    let (mut at, mut copied, mut depth) = (0, 0, 0);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => at = closing_quote(bytes, at),
            b'{' | b'[' if depth == MAX_NESTING => {
                let line = line_at(bytes, at);
                return Err(format!(
                    "line {line} is nested more than {MAX_NESTING} levels deep"
                ));
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b' ' | b'\t' | b'\r' | b'\n' => {
                compact.push_str(&text[copied..at]);
                copied = bytes.len() - bytes[at..].trim_ascii_start().len();
                at = copied - 1;
            }
            b'-' | b'0'..=b'9' => {
                let is_numeric = |byte: &&u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
                let end = at + bytes[at..].iter().take_while(is_numeric).count();
                // .NET rounds the largest float up, to a bound that no float can hold.
                if text[at..end].parse().is_ok_and(f64::is_infinite) {
                    compact.extend([&text[copied..at], "null"]);
                    copied = end;
                }
                at = end - 1;
            }
            _ => {}
        }
        at += 1;
    }
    compact.push_str(&text[copied..]);
    compact.shrink_to_fit();
    Ok(compact)
}

fn closing_quote(bytes: &[u8], opening: usize) -> usize {
    let mut at = opening + 1;
    while let Some(offset) = memchr::memchr2(b'"', b'\\', &bytes[at..]) {
        if bytes[at + offset] == b'"' {
            return at + offset;
        }
        at += offset + 2;
    }
    bytes.len()
}
