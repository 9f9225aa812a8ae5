//! A file as an argument: base64, or an object that can also hold text, a name and a media type.

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use http::HeaderValue;
use serde_json::{Value, json};

use crate::ArgumentError;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// The forms that a file can be given in: as a string, then as an object. Only a part of a
/// multipart body has a name.
pub fn schema(named: bool) -> [Value; 2] {
    let base64 = json!({"type": "string", "contentEncoding": "base64", "description": "The bytes, in base64."});
    let mut object = json!({
        "type": "object",
        "description": "Give either `text` or `base64`.",
        "properties": {
            "text": {"type": "string", "description": "The content, if it is text."},
            "base64": base64,
            "contentType": {"type": "string", "description": "The media type, such as image/png."},
        },
        "additionalProperties": false,
    });
    if named {
        object["properties"]["filename"] = json!({"type": "string"});
    }
    [base64, object]
}

pub struct File<'a> {
    pub bytes: Vec<u8>,
    pub name: Option<&'a str>,
    pub media_type: Option<HeaderValue>,
}

impl<'a> File<'a> {
    pub fn is_object_form(value: &Value) -> bool {
        value.get("text").or(value.get("base64")).is_some()
    }

    pub fn read(argument: &str, value: &'a Value) -> Result<Self, ArgumentError> {
        let refuse = |problem| ArgumentError::new(argument, problem);
        let member = |name| value.get(name).and_then(Value::as_str);
        let bytes = match (member("text"), value.as_str().or(member("base64"))) {
            (Some(text), None) => text.into(),
            (None, Some(base64)) => BASE64
                .decode(base64.split_ascii_whitespace().collect::<String>())
                .map_err(|_| {
                    refuse(r#"is not valid base64; to send text, give {"text": "..."}"#)
                })?,
            _ => return Err(refuse("needs either `text` or `base64`")),
        };
        let media_type = member("contentType").map(|text| {
            let valid = text
                .parse::<mime::Mime>()
                .ok()
                .and_then(|_| text.parse().ok());
            valid.ok_or_else(|| {
                refuse("has a `contentType` that is not a media type such as image/png")
            })
        });
        Ok(Self {
            bytes,
            name: member("filename"),
            media_type: media_type.transpose()?,
        })
    }
}
