//! Where the three formats part: reading, compiling, encoding a request and decoding its answer.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::Response;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolgate_crds::JsonType;
use url::Url;

use crate::{
    Api, ArgumentError, BackendRequest, Description, DescriptionError, LoadError, Loader, Schema,
    Skipped,
    graphql::{self, introspection},
    grpc, openapi,
    request::Route,
    schema::Object,
    sniff::{self, Content},
};

pub(crate) const NONE_OF_THEM: &str =
    "it is not an OpenAPI description, a GraphQL schema, a .proto file or a descriptor set";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    OpenApi,
    GraphQl,
    Grpc,
}

/// What a Service says about how to read its description.
#[derive(Clone, Debug, Default)]
pub struct ReadSettings {
    /// Folders in which imports are looked for before the entry file's own.
    pub proto_paths: Vec<Url>,
    pub scalars: BTreeMap<String, JsonType>,
}

/// How a request travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Http,
    /// With a count, the answer is a stream.
    Grpc {
        max_messages: Option<usize>,
    },
}

/// How an answer was read.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// The cap on its size, which also holds once it is decoded.
    pub max_bytes: usize,
    /// The limit that ended a stream before the server did: `count`, `size` or `time`.
    pub stopped_by: Option<&'static str>,
}

/// An answer in HTTP's terms, whatever its format.
pub struct BackendAnswer {
    pub response: Response<Bytes>,
    /// How the call failed, where the status does not tell. It holds no text of the backend's.
    pub failure: Option<String>,
}

impl BackendAnswer {
    pub(crate) fn failed(response: Response<Bytes>, failure: String) -> Self {
        let failure = Some(failure);
        Self { response, failure }
    }
}

impl From<Response<Bytes>> for BackendAnswer {
    fn from(response: Response<Bytes>) -> Self {
        let failure = None;
        Self { response, failure }
    }
}

/// How the calls of one operation go on the wire.
#[derive(Debug)]
pub(crate) enum Wire {
    Http(Box<Route>),
    GraphQl(graphql::Call),
    Grpc(grpc::Call),
    /// A custom tool, which sends nothing by itself.
    Custom,
}

impl Wire {
    /// Rewrites what the format takes beside the spelling that the input schema shows.
    pub fn adapt(&self, arguments: &mut Object) {
        match self {
            Self::Http(_) | Self::Custom => {}
            Self::GraphQl(call) => call.adapt(arguments),
            Self::Grpc(call) => call.adapt(arguments),
        }
    }

    pub fn request(&self, arguments: Object) -> Result<BackendRequest, ArgumentError> {
        match self {
            Self::Http(route) => route.request(arguments),
            Self::GraphQl(call) => call.request(arguments),
            Self::Grpc(call) => call.request(arguments),
            Self::Custom => unreachable!("a custom tool is run, not sent"),
        }
    }

    pub fn answer(&self, response: Response<Bytes>, reading: Reading) -> BackendAnswer {
        match self {
            Self::Http(_) | Self::Custom => response.into(),
            Self::GraphQl(_) => graphql::answer(response),
            Self::Grpc(call) => call.answer(response, reading),
        }
    }
}

/// Counts compiled schemas, which can be far larger than a description: many operations may
/// repeat the fields of one type.
#[derive(Default)]
pub(crate) struct Written(usize);

impl Written {
    const MAX_BYTES: usize = 128 << 20;

    pub fn schema(&mut self, schema: &Value) -> Schema {
        let schema = Schema::new(schema);
        self.0 += schema.text().len();
        schema
    }

    pub fn check(&self) -> Result<(), String> {
        match self.0 > Self::MAX_BYTES {
            true => Err(format!(
                "its tools' schemas are over the limit of {} MiB",
                Self::MAX_BYTES >> 20
            )),
            false => Ok(()),
        }
    }
}

impl Api {
    pub fn compile(description: &Description) -> Result<Self, DescriptionError> {
        let stored = description.text(description.root(0));
        let unreadable = |cause: serde_json::Error| DescriptionError::Stored(cause.to_string());
        let compiled = match description.format() {
            Format::OpenApi => openapi::compile(description),
            Format::GraphQl => graphql::compile(serde_json::from_str(stored).map_err(unreadable)?),
            Format::Grpc => grpc::compile(serde_json::from_str(stored).map_err(unreadable)?),
        };
        let served = compiled.and_then(|api| match (&api.operations[..], api.skipped.first()) {
            ([], Some(Skipped { operation, reason })) => {
                Err(format!("no operation can be served; {operation}: {reason}"))
            }
            _ => Ok(api),
        });
        served.map_err(|cause| DescriptionError::invalid(description.url(0), cause))
    }
}

impl Description {
    /// Parsing happens on the calling thread, between loads.
    pub async fn gather(entry: &Url, loader: &impl Loader) -> Result<Self, DescriptionError> {
        let mut entry = entry.clone();
        entry.set_fragment(None);
        let description = read(&entry, loader).await?;
        let (format, settings) = (description.format(), loader.settings());
        let cause = if format != Format::Grpc && !settings.proto_paths.is_empty() {
            "a proto path is set, but this is not a .proto file"
        } else if format != Format::GraphQl && !settings.scalars.is_empty() {
            "`scalars` is set, but this is not a GraphQL schema"
        } else {
            return Ok(description);
        };
        Err(DescriptionError::invalid(&entry, cause))
    }
}

async fn read(entry: &Url, loader: &impl Loader) -> Result<Description, DescriptionError> {
    let invalid = |cause: String| DescriptionError::invalid(entry, cause);
    let of_grpc = |stored| Description::single(entry, Format::Grpc, &stored);
    let of_graphql = |sdl, server| {
        let scalars = loader.settings().scalars;
        let stored = graphql::Stored {
            sdl,
            server,
            scalars,
        };
        Description::single(entry, Format::GraphQl, &stored)
    };
    if matches!(entry.scheme(), "grpc" | "grpcs") {
        return grpc::reflection::gather(entry, loader).await.map(of_grpc);
    }
    let loaded = loader.load(entry).await;
    let content = loaded.as_deref().map_or(Content::Unknown, sniff::content);
    let endpoint = sniff::is_endpoint(entry).then(|| entry.to_string());
    if content == Content::Unknown
        && endpoint.is_some()
        && let Some(sdl) = introspect(entry, loader).await?
    {
        return Ok(of_graphql(sdl, endpoint));
    }
    let bytes = loaded.map_err(|cause| DescriptionError::unreadable(entry, cause))?;

    match content {
        Content::OpenApi => Description::gather_openapi(entry.clone(), bytes, loader).await,
        Content::Sdl => Ok(of_graphql(sniff::source(&bytes).map_err(invalid)?, None)),
        Content::Introspection => {
            let answer = serde_json::from_str(sniff::text(&bytes).map_err(invalid)?);
            let answer = answer.map_err(|cause| invalid(format!("invalid JSON: {cause}")))?;
            let sdl = introspection::to_sdl(&answer).map_err(invalid)?;
            Ok(of_graphql(sdl, endpoint))
        }
        Content::Proto => grpc::files::gather(entry, &bytes, loader)
            .await
            .map(of_grpc),
        Content::DescriptorSet => grpc::descriptor_set::read(&bytes)
            .map(of_grpc)
            .map_err(invalid),
        Content::Unknown if sniff::is_page(&bytes) => Err(invalid(NONE_OF_THEM.into())),
        Content::Unknown => match Description::gather_openapi(entry.clone(), bytes, loader).await {
            Err(DescriptionError::Invalid { document, cause }) => {
                let cause = format!("{NONE_OF_THEM}: {cause}");
                Err(DescriptionError::Invalid { document, cause })
            }
            gathered => gathered,
        },
    }
}

/// The schema, unless the address shows no sign of being a GraphQL endpoint.
async fn introspect(entry: &Url, loader: &impl Loader) -> Result<Option<String>, DescriptionError> {
    let unreadable = |cause| DescriptionError::unreadable(entry, cause);
    let Ok(response) = loader.call(introspection::request()).await else {
        return Ok(None);
    };
    if let status @ (401 | 403) = response.status().as_u16() {
        return Err(unreadable(LoadError::Unavailable(format!(
            "the host answered {status} to GraphQL introspection; give the Service a secretRef with a credential that the host accepts"
        ))));
    }
    let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    if !answer["data"].is_object() && !answer["errors"][0]["message"].is_string() {
        return Ok(None);
    }
    let sdl = introspection::to_sdl(&answer);
    sdl.map(Some)
        .map_err(|cause| unreadable(LoadError::Unavailable(cause)))
}
