//! Encodes valid arguments as an HTTP request.

mod body;
mod file;
mod multipart;
mod style;
mod template;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};

pub(crate) use body::{Body, Encoding, Field, Files, Source};
pub(crate) use file::schema as file_schema;
pub(crate) use style::{Format, Style, component, literal, scalar as scalar_text};
pub(crate) use template::{Template, climbs};

use crate::{ArgumentError, Transport, schema::Object};

/// The longest path and query that the HTTP client sends, less room for the base URL. Cookies
/// have the same limit.
const MAX_TARGET_BYTES: usize = 56 << 10;

/// A request without the backend's base URL and credentials.
#[derive(Clone, Debug)]
pub struct BackendRequest {
    pub method: Method,
    /// Starts with `/`, or is empty for the endpoint itself.
    pub path_and_query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub transport: Transport,
}

/// How the arguments of one operation go on the wire.
#[derive(Debug)]
pub(crate) struct Route {
    pub method: Method,
    pub template: Template,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    pub accept: HeaderValue,
    /// Where the description puts it, if that is none of the API's usual servers.
    pub own_servers: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Parameter {
    pub argument: String,
    /// Its name on the wire.
    pub name: String,
    pub location: Location,
    pub format: Format,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Location {
    Path,
    Query,
    Header(HeaderName),
    Cookie,
}

impl Route {
    pub fn request(&self, mut arguments: Object) -> Result<BackendRequest, ArgumentError> {
        let mut target = self.template.fill(&self.parameters, &arguments)?;
        let mut headers = HeaderMap::with_capacity(8);
        headers.insert(header::ACCEPT, self.accept.clone());
        let mut cookies = String::new();
        for Parameter {
            argument,
            name,
            location,
            format,
        } in &self.parameters
        {
            let Some(value) = arguments.get(argument).filter(|value| !value.is_null()) else {
                continue;
            };
            match location {
                Location::Path => {}
                Location::Query => {
                    format.pairs(name, value, format.query_escape(), &mut |name, value| {
                        let separator = if target.contains('?') { "&" } else { "?" };
                        target.extend([separator, name, "=", value]);
                        check_length("URL", &target)
                    })?;
                }
                Location::Cookie => {
                    format.pairs(name, value, style::cookie, &mut |name, value| {
                        let separator = if cookies.is_empty() { "" } else { "; " };
                        // The members of an exploded object bring names of their own.
                        cookies.extend([separator, &name.replace('=', "%3D"), "=", value]);
                        check_length("Cookie header", &cookies)
                    })?
                }
                Location::Header(header) => {
                    headers.insert(
                        header,
                        header_value(argument, format.text(name, value, style::verbatim))?,
                    );
                }
            }
        }
        if !cookies.is_empty() {
            headers.insert(header::COOKIE, header_value("cookies", cookies)?);
        }
        check_length("URL", &target)?;

        let mut body = Bytes::new();
        if let Some(plan) = &self.body {
            for parameter in &self.parameters {
                arguments.shift_remove(&parameter.argument);
            }
            if let Some((media_type, bytes)) = plan.encode(arguments)? {
                headers.insert(header::CONTENT_TYPE, media_type);
                body = bytes.into();
            }
        }
        // Without it, some servers answer 411.
        if body.is_empty() && matches!(self.method, Method::POST | Method::PUT | Method::PATCH) {
            headers.insert(header::CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
        Ok(BackendRequest {
            method: self.method.clone(),
            path_and_query: target,
            headers,
            body,
            transport: Transport::Http,
        })
    }
}

fn check_length(what: &str, text: &str) -> Result<(), ArgumentError> {
    if text.len() <= MAX_TARGET_BYTES {
        return Ok(());
    }
    let problem = format!("make a {what} of more than {} KiB", MAX_TARGET_BYTES >> 10);
    Err(ArgumentError::new("arguments", problem))
}

fn header_value(argument: &str, text: String) -> Result<HeaderValue, ArgumentError> {
    let problem = "is sent as a header, so it cannot hold line breaks or other control characters";
    HeaderValue::try_from(text.into_bytes()).map_err(|_| ArgumentError::new(argument, problem))
}
