//! A resource or a template of resources, and where its content comes from.

use std::{borrow::Cow, collections::BTreeMap};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, header::ACCEPT};
use serde_json::{Value, json};
use toolgate_crds::{ResourceAnnotations, ResourceTemplate};
use url::Url;

use super::{
    Fault, MAX_URI_BYTES, checked_meta, listed,
    placeholders::Filler,
    to_bytes,
    uri_template::{Pattern, UriTemplate, Variables},
    version,
};
use crate::{BackendRequest, Transport, endpoint::web_url};

const APP_TYPE: &str = "text/html;profile=mcp-app";

pub struct Resource {
    label: Label,
    source: Source,
    pub(super) definition: Value,
    pub(super) version: u64,
    /// The tools that an MCP App names, each with its `_meta.ui`.
    pub(super) tools: Vec<(String, Value)>,
}

/// What is said of content beside its data.
pub(super) struct Label {
    pub media_type: Option<String>,
    pub meta: Option<Value>,
}

enum Source {
    Fixed(Bytes),
    /// Text with placeholders, and the names that they may have.
    Text(String, Vec<String>),
    Backend(UriTemplate),
    Remote(UriTemplate, Option<String>),
}

pub enum Data<'a> {
    Text(&'a str),
    Blob(&'a [u8]),
}

/// A resource, with the values that its URI gives.
pub struct Found<'a> {
    pub(super) resource: &'a Resource,
    uri: &'a str,
    variables: Variables<'a>,
}

/// What it takes to read a resource.
pub enum Reading<'a> {
    /// MCP's `contents`.
    Done(Bytes),
    Backend(BackendRequest),
    Remote {
        url: Url,
        secret: Option<&'a str>,
    },
}

pub(super) struct Template {
    pattern: Pattern,
    pub resource: Resource,
    pub completions: BTreeMap<String, Vec<String>>,
}

impl Resource {
    pub(super) fn new(uri: &str, entry: &toolgate_crds::Resource) -> Result<Self, Fault> {
        check_common(uri, &entry.name, &entry.annotations)?;
        let label = Label::new(uri, &entry.mime_type, checked_meta(&entry.meta)?);
        let (remote, secret) = (&entry.remote_content, &entry.remote_secret);
        let source = match (
            &entry.text,
            &entry.blob,
            remote.as_ref().or(secret.as_ref()),
        ) {
            (Some(text), None, None) => Source::Fixed(label.contents(uri, Data::Text(text), None)),
            (None, Some(blob), None) => {
                let bytes = decode_base64(blob).map_err(|cause| Fault::of("blob", cause))?;
                Source::Fixed(label.contents(uri, Data::Blob(&bytes), None))
            }
            (None, None, _) => Source::elsewhere(uri, remote, secret, &[])?,
            _ => {
                let cause = "give only one of text, blob, and remoteContent with its remoteSecret";
                return Err(Fault::whole(cause));
            }
        };
        if !entry.tools.is_empty() && !is_app(uri) {
            return Err(Fault::of("tools", "only a ui:// resource can name tools"));
        }
        let tools = entry.tools.iter().flatten().map(|(name, tool)| {
            let mut ui = json!(tool.clone().unwrap_or_default());
            ui["resourceUri"] = uri.into();
            (name.clone(), ui)
        });
        Ok(Self {
            definition: label.applied(listed(json!({"uri": uri}), entry)),
            version: version(uri, entry),
            tools: tools.collect(),
            label,
            source,
        })
    }

    pub(super) fn at<'a>(&'a self, uri: &'a str) -> Found<'a> {
        Found {
            resource: self,
            uri,
            variables: Variables::new(),
        }
    }

    pub(super) fn is_on_backend(&self) -> bool {
        matches!(self.source, Source::Backend(_))
    }
}

impl Template {
    pub fn new(uri: &str, entry: &ResourceTemplate) -> Result<Self, Fault> {
        let pattern = Pattern::parse(uri).map_err(Fault::whole)?;
        check_common(uri, &entry.name, &entry.annotations)?;
        let names = Vec::from_iter(pattern.template.names().cloned());
        if let Some(name) = entry.completions.keys().find(|name| !names.contains(name)) {
            return Err(Fault::of("completions", unknown_variable(name)));
        }
        let (remote, secret) = (&entry.remote_content, &entry.remote_secret);
        let source = match (&entry.text, remote.as_ref().or(secret.as_ref())) {
            (Some(text), None) => Source::Text(text.clone(), names),
            (None, _) => Source::elsewhere(uri, remote, secret, &names)?,
            _ => {
                let cause = "give either text, or remoteContent with its remoteSecret";
                return Err(Fault::whole(cause));
            }
        };
        let label = Label::new(uri, &entry.mime_type, checked_meta(&entry.meta)?);
        let resource = Resource {
            definition: label.applied(listed(json!({"uriTemplate": uri}), entry)),
            version: version(uri, entry),
            tools: Vec::new(),
            label,
            source,
        };
        Ok(Self {
            pattern,
            resource,
            completions: entry.completions.clone(),
        })
    }

    pub fn specificity(&self) -> usize {
        self.pattern.template.literals().map(str::len).sum()
    }

    pub fn find<'a>(&'a self, uri: &'a str, canonical: &str) -> Option<Found<'a>> {
        Some(Found {
            variables: self.pattern.read(canonical)?,
            ..self.resource.at(uri)
        })
    }
}

impl Source {
    /// For an entry that does not hold its content.
    fn elsewhere(
        uri: &str,
        remote: &Option<String>,
        secret: &Option<String>,
        names: &[String],
    ) -> Result<Self, Fault> {
        let is_web = uri.starts_with("https://") || uri.starts_with("http://");
        if let Some(url) = remote.as_deref().or(is_web.then_some(uri)) {
            let fault = |cause| Fault::of("remoteContent", cause);
            let template = target(url, names).map_err(fault)?;
            let fixed = template.literals().next().unwrap_or_default();
            let after_scheme = fixed.split_once("://").map_or("", |(_, rest)| rest);
            let has_host = after_scheme.trim_start_matches('/').contains(['/', '?']);
            if url.contains('{') && !has_host && !url[fixed.len()..].starts_with("{?") {
                let cause = "variables can stand only in the path and the query";
                return Err(fault(cause.into()));
            }
            web_url(fixed).map_err(fault)?;
            return Ok(Self::Remote(template, secret.clone()));
        }
        if secret.is_some() {
            return Err(Fault::of("remoteSecret", "it needs remoteContent"));
        }
        let path = uri.split_once("://").filter(|_| !is_app(uri));
        let Some((_, path)) = path else {
            let cause = "give its content; only a URI like file:///path is read from the backend";
            return Err(Fault::whole(cause));
        };
        let path = format!("/{}", path.trim_start_matches('/'));
        Ok(Self::Backend(target(&path, names).map_err(Fault::whole)?))
    }
}

/// A URL or a path that may use the variables called `names`.
fn target(text: &str, names: &[String]) -> Result<UriTemplate, String> {
    let template = UriTemplate::parse(text.split('#').next().unwrap_or_default())?;
    if let Some(name) = template.names().find(|name| !names.contains(name)) {
        return Err(unknown_variable(name));
    }
    template.sample()?;
    Ok(template)
}

fn unknown_variable(name: &str) -> String {
    format!(
        "{name} is not a variable of this entry; only resourceTemplates have any, in their keys"
    )
}

fn check_common(
    uri: &str,
    name: &str,
    annotations: &Option<ResourceAnnotations>,
) -> Result<(), Fault> {
    let scheme = uri
        .split_once(':')
        .map(|(scheme, _)| format!("{scheme}://a"));
    if scheme.is_none_or(|url| Url::parse(&url).is_err()) || uri.len() > MAX_URI_BYTES {
        let example = "such as file:///docs/faq.md";
        return Err(Fault::whole(format!(
            "the key must be a URI of at most {MAX_URI_BYTES} bytes, {example}"
        )));
    }
    if name.is_empty() {
        return Err(Fault::of("name", "must not be empty"));
    }
    let priority = annotations.as_ref().and_then(|each| each.priority);
    if priority.is_some_and(|priority| !(0.0..=1.0).contains(&priority)) {
        return Err(Fault::of("annotations.priority", "must be from 0 to 1"));
    }
    Ok(())
}

pub(super) fn is_app(uri: &str) -> bool {
    uri.starts_with("ui://")
}

pub(super) fn decode_base64(text: &str) -> Result<Vec<u8>, String> {
    let joined = String::from_iter(text.split_ascii_whitespace());
    (BASE64_STANDARD.decode(joined)).map_err(|error| format!("is not base64: {error}"))
}

impl Label {
    fn new(uri: &str, media_type: &Option<String>, meta: Option<Value>) -> Self {
        let media_type = match media_type.as_deref() {
            None | Some("text/html") if is_app(uri) => Some(APP_TYPE.into()),
            _ => media_type.clone(),
        };
        Self { media_type, meta }
    }

    pub fn applied(&self, mut definition: Value) -> Value {
        if let Some(media_type) = &self.media_type {
            definition["mimeType"] = media_type.as_str().into();
        }
        if let Some(meta) = &self.meta {
            definition["_meta"] = meta.clone();
        }
        definition
    }

    /// MCP's `contents`. `received` is the media type that the data came with.
    pub fn contents(&self, uri: &str, data: Data, received: Option<&str>) -> Bytes {
        let usual = match data {
            Data::Text(_) => "text/plain",
            Data::Blob(_) => "application/octet-stream",
        };
        let head = self.applied(json!({"uri": uri, "mimeType": received.unwrap_or(usual)}));
        let head = to_bytes(&[head]);
        let mut json = head[..head.len() - "}]".len()].to_vec();
        match data {
            Data::Text(text) => {
                json.extend(br#","text":"#);
                json_escape_simd::escape_into(text, &mut json);
            }
            Data::Blob(bytes) => {
                json.extend(br#","blob":""#);
                json.extend(BASE64_STANDARD.encode(bytes).as_bytes());
                json.push(b'"');
            }
        }
        json.extend(b"}]");
        json.into_boxed_slice().into()
    }

    /// Keeps a value from being read as JSON or as markup.
    fn quote<'a>(&self, value: &'a str) -> Cow<'a, str> {
        let media_type = self.media_type.as_deref().unwrap_or_default();
        if media_type.contains("json") {
            let quoted = Value::from(value).to_string();
            quoted[1..quoted.len() - 1].to_owned().into()
        } else if media_type.contains("html") || media_type.contains("xml") {
            let reference = |c: char| match c {
                '&' | '<' | '>' | '"' | '\'' | '`' | '\\' => format!("&#{};", u32::from(c)),
                _ => c.into(),
            };
            value.chars().map(reference).collect()
        } else {
            value.into()
        }
    }
}

impl<'a> Found<'a> {
    /// What its author wrote of its path on the backend.
    pub(crate) fn declared_path(&self) -> Option<String> {
        match &self.resource.source {
            Source::Backend(path) => path.sample().ok(),
            _ => None,
        }
    }

    /// The error is for the caller.
    pub fn reading(&self) -> Result<Reading<'a>, String> {
        let label = &self.resource.label;
        Ok(match &self.resource.source {
            Source::Fixed(contents) => Reading::Done(contents.clone()),
            Source::Text(text, names) => {
                let mut filler = Filler::new(|name| match self.variables.get(name) {
                    Some(variable) => Some(label.quote(&variable.text)),
                    None => names.iter().any(|each| each == name).then(Cow::default),
                });
                Reading::Done(self.contents(Data::Text(&filler.fill(text)?), None))
            }
            Source::Backend(path) => {
                let wanted = label.media_type.as_ref();
                let wanted = wanted.and_then(|one| format!("{one}, */*;q=0.8").try_into().ok());
                let accept = wanted.unwrap_or(HeaderValue::from_static("*/*"));
                Reading::Backend(BackendRequest {
                    method: Method::GET,
                    path_and_query: path.fill(&self.variables)?,
                    headers: HeaderMap::from_iter([(ACCEPT, accept)]),
                    body: Bytes::new(),
                    transport: Transport::Http,
                })
            }
            Source::Remote(url, secret) => Reading::Remote {
                url: web_url(&url.fill(&self.variables)?)?,
                secret: secret.as_deref(),
            },
        })
    }

    /// MCP's `contents`. `received` is the media type that the data came with.
    pub fn contents(&self, data: Data, received: Option<&str>) -> Bytes {
        self.resource.label.contents(self.uri, data, received)
    }
}
