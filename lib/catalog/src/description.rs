//! A description as it was read: the entry document and those it refers to, as compact JSON text.
//!
//! Text takes a tenth of the memory of a tree, so documents are only ever parsed piece by piece.

mod gather;
mod index;
mod json;
mod references;
#[cfg(test)]
mod tests;
mod yaml;

use aws_lc_rs::digest;
use bytes::Bytes;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{BackendRequest, Format, ReadSettings};

pub(crate) use index::{Index, Span};
pub(crate) use references::is_reference;
pub(crate) use yaml::to_json as yaml_to_json;

/// The most bytes in one document, as read and after YAML aliases are expanded.
pub const MAX_DOCUMENT_BYTES: usize = 64 << 20;
const MAX_NESTING: usize = 100;
const FORMAT: u32 = 1;

/// Reads documents. Each has a URL, if need be a made-up one, so that relative references join.
pub trait Loader {
    fn load(&self, url: &Url) -> impl Future<Output = Result<Bytes, LoadError>> + Send;

    /// Sends a request to the entry URL: GraphQL introspection, or gRPC reflection.
    fn call(
        &self,
        _: BackendRequest,
    ) -> impl Future<Output = Result<http::Response<Bytes>, LoadError>> + Send {
        async { Err(LoadError::NotFound("it is not a server".into())) }
    }

    fn settings(&self) -> ReadSettings {
        ReadSettings::default()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    /// Asking again will not help. Only the operations that need the document are skipped.
    #[error("{0}")]
    NotFound(String),
    /// It may be back soon, so the description as a whole fails.
    #[error("{0}")]
    Unavailable(String),
}

/// Documents are named without the parts of their URL that can hold a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DescriptionError {
    #[error("cannot read {document}: {cause}")]
    Unreadable { document: String, cause: LoadError },
    #[error("{document}: {cause}")]
    Invalid { document: String, cause: String },
    #[error("the stored description cannot be opened: {0}")]
    Stored(String),
}

impl DescriptionError {
    pub(crate) fn unreadable(document: &Url, cause: LoadError) -> Self {
        let document = label(document);
        Self::Unreadable { document, cause }
    }

    pub(crate) fn invalid(document: &Url, cause: impl ToString) -> Self {
        Self::Invalid {
            document: label(document),
            cause: cause.to_string(),
        }
    }
}

fn label(url: &Url) -> String {
    match url.scheme() {
        "file" => percent_encoding::percent_decode_str(url.path())
            .decode_utf8_lossy()
            .into(),
        scheme => {
            let host = &url[url::Position::BeforeHost..url::Position::AfterPath];
            format!("{scheme}://{host}")
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Document {
    /// JSON on one line.
    Text(String),
    /// Why there is none.
    Missing(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    format: Format,
    /// The entry document is the first, and is never missing.
    documents: IndexMap<Url, Document>,
}

/// The first line of the stored form. Each document that is not missing follows on its own line.
#[derive(Deserialize, Serialize)]
struct Header {
    format: u32,
    /// Absent for OpenAPI.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    api: Option<Format>,
    #[serde(default)]
    documents: Vec<Entry>,
}

#[derive(Deserialize, Serialize)]
struct Entry {
    url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    missing: Option<String>,
}

impl Description {
    /// A GraphQL or gRPC description: one document with all that its compiler needs.
    pub(crate) fn single(entry: &Url, format: Format, content: &impl Serialize) -> Self {
        let text = serde_json::to_string(content).expect("plain data serialises");
        let documents = IndexMap::from([(entry.clone(), Document::Text(text))]);
        Self { format, documents }
    }

    pub(crate) fn format(&self) -> Format {
        self.format
    }

    /// Every document that was asked for, the entry first and missing ones included.
    pub fn locations(&self) -> impl Iterator<Item = &Url> {
        self.documents.keys()
    }

    /// The SHA-256 of the stored form, in hex. Comments and layout do not change it.
    pub fn digest(&self) -> String {
        let mut context = digest::Context::new(&digest::SHA256);
        self.store(|bytes| context.update(bytes));
        hex::encode(context.finish())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut stored = Vec::new();
        self.store(|bytes| stored.extend_from_slice(bytes));
        stored
    }

    pub fn from_bytes(stored: &[u8]) -> Result<Self, DescriptionError> {
        Self::restore(stored).map_err(|cause| DescriptionError::Stored(cause.to_string()))
    }

    fn store(&self, mut write: impl FnMut(&[u8])) {
        let entry = |(url, document): (&Url, &Document)| Entry {
            url: url.to_string(),
            missing: match document {
                Document::Text(_) => None,
                Document::Missing(cause) => Some(cause.clone()),
            },
        };
        let documents = self.documents.iter().map(entry).collect();
        let header = Header {
            format: FORMAT,
            api: Some(self.format).filter(|api| *api != Format::OpenApi),
            documents,
        };
        write(&serde_json::to_vec(&header).expect("a header serialises"));
        for document in self.documents.values() {
            if let Document::Text(text) = document {
                write(b"\n");
                write(text.as_bytes());
            }
        }
    }

    fn restore(stored: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let mut lines = str::from_utf8(stored)?.split('\n');
        let header: Header = serde_json::from_str(lines.next().unwrap_or_default())?;
        if header.format != FORMAT {
            let found = header.format;
            return Err(format!("it has format {found}, and this release reads {FORMAT}").into());
        }
        let mut documents = IndexMap::new();
        for Entry { url, missing } in header.documents {
            let document = match missing {
                Some(cause) => Document::Missing(cause),
                None => Document::Text(lines.next().ok_or("it is cut short")?.to_owned()),
            };
            documents.insert(Url::parse(&url)?, document);
        }
        match documents.first() {
            Some((_, Document::Text(_))) => Ok(Self {
                format: header.api.unwrap_or_default(),
                documents,
            }),
            _ => Err("it has no entry document".into()),
        }
    }

    pub(crate) fn url(&self, document: usize) -> &Url {
        self.documents
            .get_index(document)
            .expect("a known document")
            .0
    }

    /// The whole of a document. A missing one is empty.
    pub(crate) fn root(&self, document: usize) -> Span {
        Span {
            document,
            start: 0,
            end: self.source(document).len(),
        }
    }

    pub(crate) fn text(&self, span: Span) -> &str {
        &self.source(span.document)[span.start..span.end]
    }

    /// The bytes in all documents together.
    pub(crate) fn size(&self) -> usize {
        (0..self.documents.len())
            .map(|document| self.source(document).len())
            .sum()
    }

    fn source(&self, document: usize) -> &str {
        match &self.documents[document] {
            Document::Text(text) => text,
            Document::Missing(_) => "",
        }
    }
}
