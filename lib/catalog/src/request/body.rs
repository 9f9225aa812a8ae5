//! Encodes the body of a request.

use std::collections::HashMap;

use http::HeaderValue;
use serde_json::Value;

use super::{Format, Style, file::File, multipart, style};
use crate::{ArgumentError, schema::Object};

#[derive(Debug)]
pub struct Body {
    pub source: Source,
    pub required: bool,
    pub encoding: Encoding,
    pub media_type: HeaderValue,
    /// The media type for an array, if that is a JSON Patch.
    pub array_media_type: Option<HeaderValue>,
    /// The argument that overrides the media type.
    pub media_type_argument: Option<String>,
    /// The fields of a form that are not encoded in the default way. Any body that is given
    /// one of these files goes as multipart.
    pub fields: HashMap<String, Field>,
}

#[derive(Debug)]
pub enum Source {
    /// Every argument that is not a parameter is a field. Some are renamed on the wire.
    Flat {
        renamed: HashMap<String, String>,
    },
    Argument(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Json,
    Form,
    Multipart,
    Text,
    Binary,
}

impl Encoding {
    pub fn has_fields(self) -> bool {
        matches!(self, Self::Json | Self::Form | Self::Multipart)
    }
}

#[derive(Debug)]
pub struct Field {
    pub format: Format,
    pub media_type: Option<HeaderValue>,
    pub files: Files,
}

/// Which values of a field stand for files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Files {
    None,
    /// The field also takes plain text, so a string is not base64.
    Objects,
    All,
}

/// Counts the bytes that name the fields of a form. A name is repeated for each item of a list, so
/// they can far outgrow the arguments.
#[derive(Default)]
pub struct NameBytes(usize);

impl NameBytes {
    const MAX: usize = 32 << 20;

    pub fn add(&mut self, bytes: usize) -> Result<(), ArgumentError> {
        self.0 += bytes;
        if self.0 <= Self::MAX {
            return Ok(());
        }
        let limit = Self::MAX >> 20;
        let problem = format!("make a form whose field names take more than {limit} MiB");
        Err(ArgumentError::new("arguments", problem))
    }
}

static PLAIN_FIELD: Field = Field {
    format: Format::plain(Style::Items),
    media_type: None,
    files: Files::None,
};

impl Body {
    /// `arguments` are those that are not parameters. Gives the media type and the bytes.
    pub fn encode(
        &self,
        mut arguments: Object,
    ) -> Result<Option<(HeaderValue, Vec<u8>)>, ArgumentError> {
        let chosen = self
            .media_type_argument
            .as_ref()
            .and_then(|name| arguments.shift_remove(name));
        let chosen = chosen.and_then(|chosen| HeaderValue::from_str(chosen.as_str()?).ok());
        let (argument, value) = match &self.source {
            Source::Flat { .. } if arguments.is_empty() && !self.required => return Ok(None),
            Source::Flat { renamed } if renamed.is_empty() => ("", Value::Object(arguments)),
            Source::Flat { renamed } => {
                let on_wire = |name: String| renamed.get(&name).cloned().unwrap_or(name);
                (
                    "",
                    arguments
                        .into_iter()
                        .map(|(name, value)| (on_wire(name), value))
                        .collect(),
                )
            }
            Source::Argument(name) => match arguments.shift_remove(name) {
                Some(value) if self.required || !value.is_null() => (name.as_str(), value),
                _ => return Ok(None),
            },
        };
        let for_array = self.array_media_type.clone().filter(|_| value.is_array());
        let media_type = chosen
            .or(for_array)
            .unwrap_or_else(|| self.media_type.clone());
        let fields = || {
            let present = value
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, v)| !v.is_null());
            present.map(|(name, value)| {
                (
                    name.as_str(),
                    self.fields.get(name).unwrap_or(&PLAIN_FIELD),
                    value,
                )
            })
        };
        let has_file =
            || !self.fields.is_empty() && fields().any(|(_, field, _)| field.files != Files::None);
        Ok(Some(match self.encoding {
            Encoding::Multipart => multipart::encode(&media_type, fields())?,
            Encoding::Json | Encoding::Form if has_file() => {
                multipart::encode(&HeaderValue::from_static("multipart/form-data"), fields())?
            }
            Encoding::Json => (
                media_type,
                serde_json::to_vec(&value).expect("a JSON value serialises"),
            ),
            Encoding::Form => (media_type, form(fields())?.into()),
            Encoding::Text => (media_type, style::scalar(&value).into_owned().into()),
            Encoding::Binary => {
                let file = File::read(argument, &value)?;
                (file.media_type.unwrap_or(media_type), file.bytes)
            }
        }))
    }
}

fn form<'a>(
    fields: impl Iterator<Item = (&'a str, &'a Field, &'a Value)>,
) -> Result<String, ArgumentError> {
    let (mut form, mut names) = (String::new(), NameBytes::default());
    for (name, Field { format, .. }, value) in fields {
        format.pairs(name, value, style::form, &mut |name, value| {
            let separator = if form.is_empty() { "" } else { "&" };
            form.extend([separator, name, "=", value]);
            names.add(name.len())
        })?;
    }
    Ok(form)
}
