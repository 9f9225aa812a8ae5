//! Tells the format of a description from its content.

use url::Url;

use crate::grpc::descriptor_set;

const GRAPHQL_KEYWORDS: [&str; 9] = [
    "schema",
    "type",
    "interface",
    "union",
    "enum",
    "input",
    "scalar",
    "directive",
    "extend",
];
const PROTO_KEYWORDS: [&str; 7] = [
    "syntax", "edition", "package", "import", "option", "message", "service",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Sdl,
    /// The JSON that answers a GraphQL introspection query.
    Introspection,
    Proto,
    DescriptorSet,
    /// JSON or YAML that mentions OpenAPI, which has no telling start.
    OpenApi,
    Unknown,
}

pub fn content(bytes: &[u8]) -> Content {
    if descriptor_set::is_meant(bytes) {
        return Content::DescriptorSet;
    }
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(64 << 10)]);
    let start = start.trim_start_matches('\u{feff}');
    let mentions = |word: &str| memchr::memmem::find(bytes, word.as_bytes()).is_some();
    match first_word(start) {
        // A key of YAML.
        (_, rest) if rest.starts_with(':') => {}
        ("enum" | "extend", _) if mentions("rpc ") && mentions("returns") => return Content::Proto,
        (word, _) if GRAPHQL_KEYWORDS.contains(&word) => return Content::Sdl,
        (word, _) if PROTO_KEYWORDS.contains(&word) => return Content::Proto,
        ("", rest) if is_description(rest) => return Content::Sdl,
        ("", rest) if is_answer(rest) && mentions("\"__schema\"") => return Content::Introspection,
        _ => {}
    }
    match !is_page(bytes) && (mentions("openapi") || mentions("swagger")) {
        true => Content::OpenApi,
        false => Content::Unknown,
    }
}

/// The first word after any comments, and what follows it.
pub fn first_word(mut text: &str) -> (&str, &str) {
    loop {
        text = text.trim_start();
        let comment = match text.as_bytes() {
            [b'#', ..] | [b'/', b'/', ..] => text.split_once(['\n', '\r']),
            [b'/', b'*', ..] => text.split_once("*/"),
            _ => break,
        };
        text = comment.map_or("", |(_, after)| after);
    }
    let rest = text.trim_start_matches(|c: char| c.is_alphanumeric() || "_-".contains(c));
    (&text[..text.len() - rest.len()], rest.trim_start())
}

/// Whether the text starts with a string that is not a key.
fn is_description(text: &str) -> bool {
    let string = text.strip_prefix('"').and_then(|rest| rest.split_once('"'));
    string.is_some_and(|(_, after)| !after.trim_start().starts_with(':'))
}

fn is_answer(text: &str) -> bool {
    let key = text
        .strip_prefix('{')
        .and_then(|members| members.split('"').nth(1));
    matches!(key, Some("data" | "__schema" | "errors" | "extensions"))
}

pub fn is_page(bytes: &[u8]) -> bool {
    bytes.trim_ascii_start().starts_with(b"<")
}

/// Whether a URL may be a GraphQL endpoint, and not that of a file.
pub fn is_endpoint(url: &Url) -> bool {
    let name = url.path().rsplit('/').next().unwrap_or_default();
    matches!(url.scheme(), "http" | "https")
        && (!name.contains('.') || name.starts_with("graphql."))
}

/// The text of a document, without its byte-order mark.
pub fn text(bytes: &[u8]) -> Result<&str, String> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = line_at(bytes, error.valid_up_to());
        format!("line {line} is not UTF-8; save the file as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}'))
}

/// The same, with line feeds alone between its lines.
pub fn source(bytes: &[u8]) -> Result<String, String> {
    Ok(text(bytes)?.replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn line_at(bytes: &[u8], offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &bytes[..offset]).count() + 1
}

#[cfg(test)]
mod tests {
    use super::{Content::*, *};

    #[test]
    fn the_start_of_a_document_tells_its_format() {
        for (text, expected) in [
            ("\u{feff}# openapi\r\ntype Query { a: Int }", Sdl),
            ("\"\"\"\nopenapi: no\n\"\"\" schema { query: Q }", Sdl),
            ("\"A day.\" scalar Date", Sdl),
            ("enum A { B } type Query { a: A }", Sdl),
            ("/* type */\n// x\nsyntax = \"proto3\"; // openapi", Proto),
            (
                "enum A { B = 0; } service S { rpc M(A) returns (A); }",
                Proto,
            ),
            ("{\n \"data\": {\"__schema\": {}}}", Introspection),
            ("type: x\nopenapi: 3.0.0", OpenApi),
            ("service-name: x\nopenapi: 3.0.0", OpenApi),
            ("\n\"openapi\" : 3.0.0", OpenApi),
            ("{\"openapi\": \"3.0.0\", \"x\": \"__schema\"}", OpenApi),
            ("<html>swagger</html>", Unknown),
            ("", Unknown),
        ] {
            assert_eq!(content(text.as_bytes()), expected, "{text}");
        }
    }
}
