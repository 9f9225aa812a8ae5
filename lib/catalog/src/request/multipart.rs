//! Writes fields and files as a multipart body (RFC 7578).

use http::HeaderValue;
use percent_encoding::percent_encode_byte;
use serde_json::Value;

use super::{Field, Files, Style, body::NameBytes, file::File, style};
use crate::ArgumentError;

pub fn encode<'a>(
    media_type: &HeaderValue,
    fields: impl Iterator<Item = (&'a str, &'a Field, &'a Value)>,
) -> Result<(HeaderValue, Vec<u8>), ArgumentError> {
    // Random, so that no content can end its part early.
    let mut random = [0; 16];
    aws_lc_rs::rand::fill(&mut random).expect("the system gives random bytes");
    let mut writer = Writer {
        boundary: hex::encode(random),
        body: Vec::new(),
        names: NameBytes::default(),
    };
    for (name, field, value) in fields {
        match (field.format.style, value) {
            (Style::Items, Value::Array(items)) => {
                let mut present = items.iter().filter(|item| !item.is_null());
                present.try_for_each(|item| writer.value(name, field, item))?;
            }
            (Style::Items, value) => writer.value(name, field, value)?,
            _ => field
                .format
                .pairs(name, value, style::verbatim, &mut |name, text| {
                    writer.part(name, None, field.media_type.as_ref(), text.as_bytes())
                })?,
        }
    }
    let Writer {
        boundary, mut body, ..
    } = writer;
    body.extend(format!("--{boundary}--\r\n").bytes());
    // A description that was recorded from traffic states the boundary of that one request.
    let stated = String::from_utf8_lossy(media_type.as_bytes());
    let is_boundary = |part: &str| part.trim().to_ascii_lowercase().starts_with("boundary=");
    let kept: Vec<_> = stated
        .split(';')
        .filter(|part| !is_boundary(part))
        .collect();
    let media_type = format!("{}; boundary={boundary}", kept.join(";"));
    Ok((
        HeaderValue::try_from(media_type).expect("hex digits keep a header value valid"),
        body,
    ))
}

struct Writer {
    boundary: String,
    body: Vec<u8>,
    names: NameBytes,
}

impl Writer {
    fn value(&mut self, name: &str, field: &Field, value: &Value) -> Result<(), ArgumentError> {
        let is_file = match field.files {
            Files::None => false,
            Files::Objects => File::is_object_form(value),
            Files::All => true,
        };
        if is_file {
            let file = File::read(name, value)?;
            let unknown = HeaderValue::from_static("application/octet-stream");
            let media_type = file
                .media_type
                .as_ref()
                .or(field.media_type.as_ref())
                .unwrap_or(&unknown);
            self.part(
                name,
                Some(file.name.unwrap_or(name)),
                Some(media_type),
                &file.bytes,
            )
        } else {
            let json = HeaderValue::from_static("application/json");
            let implied = (value.is_object() || value.is_array()).then_some(&json);
            let media_type = field.media_type.as_ref().or(implied);
            self.part(name, None, media_type, style::scalar(value).as_bytes())
        }
    }

    fn part(
        &mut self,
        name: &str,
        filename: Option<&str>,
        media_type: Option<&HeaderValue>,
        content: &[u8],
    ) -> Result<(), ArgumentError> {
        let (boundary, name) = (&self.boundary, quoted(name));
        let mut head = format!("--{boundary}\r\nContent-Disposition: form-data; name={name}");
        head.extend(filename.map(|filename| format!("; filename={}", quoted(filename))));
        self.names.add(head.len())?;
        self.body.extend_from_slice(head.as_bytes());
        if let Some(media_type) = media_type {
            self.body.extend_from_slice(b"\r\nContent-Type: ");
            self.body.extend_from_slice(media_type.as_bytes());
        }
        for bytes in [b"\r\n\r\n", content, b"\r\n"] {
            self.body.extend_from_slice(bytes);
        }
        Ok(())
    }
}

/// As browsers do it: UTF-8 stays, and what could end the name is percent-encoded.
fn quoted(name: &str) -> String {
    let mut quoted = String::from('"');
    for character in name.chars() {
        match character {
            '"' | '\\' | '\0'..' ' => quoted.push_str(percent_encode_byte(character as u8)),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}
