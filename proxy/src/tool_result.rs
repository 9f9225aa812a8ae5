//! The result of `tools/call`, and how it is written.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{StatusCode, header::WWW_AUTHENTICATE};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::{
    answer::{Answer, Body, Text},
    exposition::Server,
    failure::{Failure, FailureKind},
    revision::Revision,
    rpc::{self, Reply},
};

/// An error page is worth a look, not a context window.
const MAX_ERROR_BYTES: usize = 16 * 1024;

pub struct ToolResult {
    /// The first item is the result; any others are notes about it.
    content: Vec<Body>,
    structured: Option<Text>,
    pub failure: Option<FailureKind>,
}

impl ToolResult {
    pub fn text(text: String) -> Self {
        Self {
            content: vec![Body::Text(text.into())],
            structured: None,
            failure: None,
        }
    }

    pub fn error(kind: FailureKind, text: String) -> Self {
        Self {
            failure: Some(kind),
            ..Self::text(text)
        }
    }

    /// Adds a text item after the result.
    pub fn note(&mut self, text: String) {
        self.content.push(Body::Text(text.into()));
    }

    pub fn of_answer(server: &Server, answer: Answer) -> Self {
        let shown = server.endpoint.response_headers.for_model(&answer.headers);
        let mut result = if answer.is_error() {
            Self::error(FailureKind::Backend, failure_text(server, &answer))
        } else if let Some(message) = too_long(server, &answer) {
            Self::error(FailureKind::OutputTooLarge, message)
        } else {
            Self::of_success(answer, server.endpoint.structured_output)
        };
        if !shown.is_empty() {
            let lines = (shown.iter()).map(|(name, value)| {
                format!("\n{name}: {}", String::from_utf8_lossy(value.as_bytes()))
            });
            result.note(format!("Response headers:{}", lines.collect::<String>()));
        }
        result
    }

    fn of_success(answer: Answer, structured: bool) -> Self {
        let structured = structured.then(|| as_object(&answer.body));
        let body = match answer.body {
            // An empty text tells a model nothing, and some clients refuse it.
            Body::Text(ref text) if text.as_str().is_empty() => {
                Body::Text(answer.status_line().into())
            }
            body => body,
        };
        let mut result = Self {
            content: vec![body],
            structured,
            failure: None,
        };
        if answer.status.is_redirection() {
            result.note(format!(
                "The backend answered {}. Redirects are not followed.",
                answer.status
            ));
        }
        result
    }

    pub fn write(&self, reply: &mut Reply, revision: Revision) {
        let out = reply.raw("content");
        for (position, item) in self.content.iter().enumerate() {
            out.push(if position == 0 { b'[' } else { b',' });
            write_item(out, item, revision);
        }
        out.push(b']');
        if let Some(object) = &self.structured {
            reply
                .raw("structuredContent")
                .extend_from_slice(object.as_str().as_bytes());
        }
        reply.field("isError", &self.failure.is_some());
    }
}

impl From<Failure> for ToolResult {
    fn from(failure: Failure) -> Self {
        Self::error(failure.kind, failure.message)
    }
}

fn failure_text(server: &Server, answer: &Answer) -> String {
    let status = answer.status_line();
    let body = match &answer.body {
        Body::Text(text) => text.as_str().into(),
        Body::Binary { bytes, .. } => String::from_utf8_lossy(bytes),
    };
    if body.is_empty() {
        let challenge = answer
            .headers
            .get(WWW_AUTHENTICATE)
            .and_then(|value| value.to_str().ok());
        return match challenge.filter(|_| answer.status == StatusCode::UNAUTHORIZED) {
            Some(challenge) => format!("{status} [{challenge}]"),
            None => status,
        };
    }
    // A failed GraphQL call or stream still holds data, which gets the room of a result.
    let room = match answer.failure.is_some() && body.starts_with('{') {
        true => server.direct_result_chars.unwrap_or(usize::MAX),
        false => MAX_ERROR_BYTES,
    };
    match body.split_at(body.floor_char_boundary(room)) {
        (all, "") => format!("{status}\n{all}"),
        (start, rest) => format!("{status}\n{start}\n[{} more bytes]", rest.len()),
    }
}

fn too_long(server: &Server, answer: &Answer) -> Option<String> {
    let (limit, Body::Text(text)) = (server.direct_result_chars?, &answer.body) else {
        return None;
    };
    let chars = text.as_str().encode_utf16().count();
    let select = match server.endpoint.has_code_mode() {
        true => ", or select the fields that you need with execute_code",
        false => "",
    };
    (chars > limit).then(|| {
        format!(
            "The call succeeded ({}), but its answer has {chars} characters, over the {limit} \
             characters budget. Narrow the call with its filter or paging arguments{select}.",
            answer.status_line()
        )
    })
}

/// The body as the JSON object that `structuredContent` must be, with its digits untouched.
fn as_object(body: &Body) -> Text {
    let text = match body {
        Body::Text(text) if !text.as_str().is_empty() => text,
        _ => return "{}".to_owned().into(),
    };
    let json = text.as_str();
    if serde_json::from_str::<IgnoredAny>(json).is_err() {
        json!({"result": json}).to_string().into()
    } else if json.trim_start().starts_with('{') {
        text.clone()
    } else {
        format!("{{\"result\":{json}}}").into()
    }
}

fn write_item(out: &mut Vec<u8>, item: &Body, revision: Revision) {
    let (media_type, data) = match item {
        Body::Text(text) => {
            out.extend_from_slice(br#"{"type":"text","text":"#);
            json_escape_simd::escape_into(text.as_str(), out);
            return out.push(b'}');
        }
        Body::Binary { media_type, bytes } => (media_type.as_str(), BASE64_STANDARD.encode(bytes)),
    };
    // Model providers refuse a whole conversation over an image of another type.
    let kind = match media_type {
        "image/png" | "image/jpeg" | "image/gif" | "image/webp" => Some("image"),
        _ if media_type.starts_with("audio/") && revision >= Revision::March2025 => Some("audio"),
        _ => None,
    };
    let item = match kind {
        Some(kind) => json!({"type": kind, "mimeType": media_type, "data": data}),
        None => json!({
            "type": "resource",
            "resource": {"uri": "toolgate://answer", "mimeType": media_type, "blob": data},
        }),
    };
    rpc::write(out, &item);
}
