//! A backend's answer, told apart as text or bytes.

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use http::{HeaderMap, StatusCode, header::CONTENT_TYPE};
use mime::Mime;
use toolgate_catalog::BackendAnswer;

pub struct Answer {
    pub status: StatusCode,
    /// All of them. The plan's rules choose which a caller sees.
    pub headers: HeaderMap,
    pub body: Body,
    /// How a GraphQL or gRPC call failed.
    pub failure: Option<String>,
}

pub enum Body {
    Text(Text),
    Binary { media_type: String, bytes: Bytes },
}

/// Bytes that are known to be UTF-8, so that a body is checked once and never copied.
#[derive(Clone, Default)]
pub struct Text(Bytes);

impl Text {
    fn new(bytes: Bytes) -> Option<Self> {
        simdutf8::basic::from_utf8(&bytes)
            .is_ok()
            .then_some(Self(bytes))
    }

    pub fn as_str(&self) -> &str {
        // SAFETY: both constructors take only UTF-8.
        unsafe { str::from_utf8_unchecked(&self.0) }
    }

    pub fn into_bytes(self) -> Bytes {
        self.0
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl Answer {
    pub fn decode(BackendAnswer { response, failure }: BackendAnswer) -> Self {
        let (head, bytes) = response.into_parts();
        let declared = head.headers.get(CONTENT_TYPE);
        let media_type = declared.and_then(|value| media_type(value.to_str().ok()?));
        let body = match text(media_type.as_ref(), &bytes) {
            Some(text) => Body::Text(text),
            None => Body::Binary {
                media_type: media_type
                    .unwrap_or(mime::APPLICATION_OCTET_STREAM)
                    .essence_str()
                    .to_owned(),
                bytes,
            },
        };
        Self {
            status: head.status,
            headers: head.headers,
            body,
            failure,
        }
    }

    /// What a custom tool's script returned.
    pub fn of_json(json: String) -> Self {
        Self {
            status: StatusCode::OK,
            headers: HeaderMap::new(),
            body: Body::Text(json.into()),
            failure: None,
        }
    }

    pub fn is_error(&self) -> bool {
        self.status.as_u16() >= 400 || self.failure.is_some()
    }

    /// Such as `HTTP 404 Not Found` or `gRPC NOT_FOUND`.
    pub fn status_line(&self) -> String {
        if let Some(failure) = &self.failure {
            return failure.clone();
        }
        let reason = self.status.canonical_reason().unwrap_or_default();
        format!("HTTP {} {reason}", self.status.as_u16())
            .trim_end()
            .to_owned()
    }
}

/// HTTP allows spaces around a `;`, which the parser does not.
fn media_type(header: &str) -> Option<Mime> {
    let parts = || {
        header
            .split(';')
            .map(str::trim)
            .filter(|part| !part.is_empty())
    };
    header
        .parse()
        .or_else(|_| Vec::from_iter(parts()).join(";").parse())
        .ok()
}

/// `None` where decoding would lose or invent anything, so that the caller gets the bytes.
fn text(media_type: Option<&Mime>, bytes: &Bytes) -> Option<Text> {
    if bytes.is_empty() {
        return Some(Text::default());
    }
    let Some(media_type) = media_type.filter(|media_type| is_text(media_type)) else {
        let has_controls = || {
            bytes
                .iter()
                .any(|&byte| byte < b' ' && !byte.is_ascii_whitespace())
        };
        let binary = media_type.is_some_and(is_binary) || has_controls();
        return if binary {
            None
        } else {
            Text::new(bytes.clone())
        };
    };
    let charset = media_type.get_param(mime::CHARSET);
    let declared = charset.and_then(|name| Encoding::for_label(name.as_str().as_bytes()));
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((declared.unwrap_or(UTF_8), 0));
    if encoding == UTF_8 {
        return Text::new(bytes.slice(mark..));
    }
    let decoded = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..])?;
    Some(decoded.into_owned().into())
}

fn is_text(media_type: &Mime) -> bool {
    let format = media_type.suffix().unwrap_or(media_type.subtype());
    media_type.type_() == mime::TEXT
        || matches!(
            format.as_str().trim_start_matches("x-"),
            "json" | "ndjson" | "xml" | "yaml" | "javascript" | "www-form-urlencoded"
        )
        || media_type.get_param(mime::CHARSET).is_some()
            && !is_binary(media_type)
            && format != mime::OCTET_STREAM
}

/// Files that are not text even where all their bytes happen to be.
fn is_binary(media_type: &Mime) -> bool {
    matches!(
        media_type.type_().as_str(),
        "image" | "audio" | "video" | "font"
    ) || matches!(
        media_type.subtype().as_str(),
        "pdf" | "zip" | "gzip" | "x-protobuf"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(header: &str, bytes: &'static [u8]) -> Option<String> {
        let text = text(media_type(header).as_ref(), &Bytes::from_static(bytes))?;
        Some(text.as_str().to_owned())
    }

    #[test]
    fn text_is_decoded_by_its_mark_or_its_charset() {
        assert_eq!(
            decoded("text/plain ; charset=ISO-8859-1;", b"caf\xe9").unwrap(),
            "café"
        );
        assert_eq!(
            decoded("application/json", b"\xef\xbb\xbf{}").unwrap(),
            "{}"
        );
        assert_eq!(
            decoded("application/problem+json", b"\xff\xfe7\0").unwrap(),
            "7"
        );
        assert_eq!(decoded("image/svg+xml", b"<svg/>").unwrap(), "<svg/>");
    }

    #[test]
    fn an_untyped_body_is_text_only_if_it_reads_as_text() {
        assert_eq!(decoded("", b"{}\n").unwrap(), "{}\n");
        assert_eq!(
            decoded("application/octet-stream", b"plain").unwrap(),
            "plain"
        );
        assert_eq!(decoded("application/octet-stream", b"\0\x01"), None);
    }

    #[test]
    fn bytes_are_kept_where_decoding_would_change_them() {
        assert_eq!(decoded("text/plain", b"caf\xe9"), None);
        assert_eq!(decoded("application/pdf; charset=utf-8", b"%PDF-1.4"), None);
    }
}
