//! The result of `tools/call`, and how it is written.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{StatusCode, header::WWW_AUTHENTICATE};
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};
use toolgate_catalog::Tool;

use crate::{
    answer::{Answer, Body, Text},
    custom::Authored,
    exposition::Server,
    failure::{Failure, FailureKind},
    filter,
    pipeline::Output,
    revision::Revision,
    rpc::{self, Reply},
};

/// An error page is worth a look, not a context window.
const MAX_ERROR_BYTES: usize = 16 * 1024;

pub struct ToolResult {
    /// The first item is the result; any others are notes about it.
    content: Vec<Item>,
    structured: Option<Text>,
    pub meta: Map<String, Value>,
    pub failure: Option<FailureKind>,
}

enum Item {
    Body(Body),
    /// As a handler wrote it.
    Block(Value),
}

impl ToolResult {
    pub fn text(text: String) -> Self {
        Self::of_body(Body::Text(text.into()))
    }

    fn of_body(body: Body) -> Self {
        Self {
            content: vec![Item::Body(body)],
            structured: None,
            meta: Map::new(),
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
        self.content.push(Item::Body(Body::Text(text.into())));
    }

    pub fn of(server: &Server, tool: &Tool, outcome: Result<Output, Failure>) -> Self {
        match outcome {
            Ok(Output::Answer(answer)) => {
                Self::of_answer(server, answer, server.endpoint.is_structured(tool))
            }
            Ok(Output::Authored(result)) => Self::of_authored(server, *result),
            Err(failure) => failure.into(),
        }
    }

    fn of_authored(server: &Server, result: Authored) -> Self {
        let structured = result.structured_content.map(|value| value.to_string());
        let texts = result
            .content
            .iter()
            .filter_map(|item| item["text"].as_str());
        if let Some(message) = too_long(server, texts.chain(structured.as_deref()), "") {
            return Self::error(FailureKind::OutputTooLarge, message);
        }
        Self {
            content: result.content.into_iter().map(Item::Block).collect(),
            structured: structured.map(Text::from),
            meta: result.meta,
            failure: result.is_error.then_some(FailureKind::Declared),
        }
    }

    fn of_answer(server: &Server, answer: Answer, structured: bool) -> Self {
        let shown = server.endpoint.response_headers.for_model(&answer.headers);
        let mut result = if answer.is_error() {
            Self::error(FailureKind::Backend, failure_text(server, &answer))
        } else if let Body::Text(text) = &answer.body
            && server.direct_result_chars.is_some()
            && let Some(message) = too_long(
                server,
                [text.as_str()],
                &format!(" ({})", answer.status_line()),
            )
        {
            Self::error(FailureKind::OutputTooLarge, message)
        } else {
            Self::of_success(answer, structured)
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
        let structured = structured.then(|| as_object(&answer));
        let body = match answer.body {
            // An empty text tells a model nothing, and some clients refuse it.
            Body::Text(ref text) if text.as_str().is_empty() => {
                Body::Text(answer.status_line().into())
            }
            body => body,
        };
        let mut result = Self {
            structured,
            ..Self::of_body(body)
        };
        if answer.status.is_redirection() {
            result.note(format!(
                "The backend answered {}. Redirects are not followed.",
                answer.status
            ));
        }
        result
    }

    pub fn write(self, reply: &mut Reply, revision: Revision) {
        let out = reply.raw("content");
        out.push(b'[');
        for (position, item) in self.content.into_iter().enumerate() {
            if position > 0 {
                out.push(b',');
            }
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

fn too_long<'a>(
    server: &Server,
    texts: impl IntoIterator<Item = &'a str>,
    status: &str,
) -> Option<String> {
    let limit = server.direct_result_chars?;
    let chars = texts.into_iter().flat_map(str::encode_utf16).count();
    let select = match server.endpoint.has_code_mode() {
        true => ", or select the fields that you need with execute_code",
        false => "",
    };
    (chars > limit).then(|| {
        server.meters.hit(crate::metrics::Limit::ResultSize);
        format!(
            "The call succeeded{status}, but its answer has {chars} characters, over the {limit} \
             characters budget. Narrow the call with its filter or paging arguments{select}."
        )
    })
}

/// The body as the JSON object that `structuredContent` must be, with its digits untouched.
fn as_object(answer: &Answer) -> Text {
    let text = match &answer.body {
        Body::Text(text) if !text.as_str().is_empty() => text,
        _ => return "{}".to_owned().into(),
    };
    let json = text.as_str();
    if filter::is_toon(answer) || serde_json::from_str::<IgnoredAny>(json).is_err() {
        json!({"result": json}).to_string().into()
    } else if json.trim_start().starts_with('{') {
        text.clone()
    } else {
        format!("{{\"result\":{json}}}").into()
    }
}

fn write_item(out: &mut Vec<u8>, item: Item, revision: Revision) {
    let mut block = match item {
        Item::Body(Body::Text(text)) => {
            out.extend_from_slice(br#"{"type":"text","text":"#);
            json_escape_simd::escape_into(text.as_str(), out);
            return out.push(b'}');
        }
        Item::Body(Body::Binary { media_type, bytes }) => {
            file(&media_type, BASE64_STANDARD.encode(bytes))
        }
        Item::Block(block) => block,
    };
    revision.adapt(&mut block);
    rpc::write(out, &block);
}

fn file(media_type: &str, data: String) -> Value {
    // Model providers refuse a whole conversation over an image of another type.
    let kind = match media_type {
        "image/png" | "image/jpeg" | "image/gif" | "image/webp" => "image",
        _ if media_type.starts_with("audio/") => "audio",
        _ => {
            let resource =
                json!({"uri": "toolgate://answer", "mimeType": media_type, "blob": data});
            return json!({"type": "resource", "resource": resource});
        }
    };
    json!({"type": kind, "mimeType": media_type, "data": data})
}
