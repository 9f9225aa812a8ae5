//! The loader: which documents a description may reach, and where each comes from.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use toolgate_catalog::{
    BackendRequest, LoadError, Loader, MAX_DOCUMENT_BYTES, ReadSettings, Source,
};
use url::Url;

use crate::web::{Cache, Web};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const ONE_BYTE_TOO_MANY: u64 = MAX_DOCUMENT_BYTES as u64 + 1;

pub(crate) struct Documents<'a> {
    source: &'a Source,
    settings: ReadSettings,
    web: Web<'a>,
    files: Mutex<Vec<PathBuf>>,
}

impl<'a> Documents<'a> {
    pub fn new(source: &'a Source, settings: ReadSettings, web: Web<'a>) -> Self {
        Self {
            source,
            settings,
            web,
            files: Mutex::default(),
        }
    }

    /// The files that were asked for, and what the next read can ask about conditionally.
    pub fn finish(self) -> (Vec<PathBuf>, Cache) {
        let files = self.files.into_inner();
        (files, self.web.finish())
    }

    async fn file(&self, url: &Url) -> Result<Bytes, LoadError> {
        let path = url
            .to_file_path()
            .map_err(|()| not_found("it is not a local path"))?;
        self.files.lock().push(path.clone());
        read_file(&path).await.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => not_found("there is no such file"),
            _ => LoadError::Unavailable(error.to_string()),
        })
    }
}

impl Loader for Documents<'_> {
    async fn load(&self, url: &Url) -> Result<Bytes, LoadError> {
        let entry = self.web.entry();
        let bytes = match (url.scheme(), self.source) {
            ("http" | "https", _) => self.web.get(url).await?,
            ("file", _) if entry.scheme() == "file" => self.file(url).await?,
            ("inline", Source::Inline(text, _)) if url == entry => text.clone().into(),
            ("inline", Source::Inline(..)) => {
                return Err(not_found("an inline description has no files beside it"));
            }
            ("configmap", Source::ConfigMap { data, .. }) => {
                // Keys hold no slash, and `kubectl create configmap --from-file` keeps base names.
                let key = url.path().rsplit('/').next().unwrap_or_default();
                // Files of one name in several folders are told apart as `folder_name`.
                let flattened = url.path().trim_start_matches('/').replace('/', "_");
                let value = data.get(&flattened).or(data.get(key)).cloned();
                value.ok_or_else(|| not_found(&format!("the ConfigMap has no key {key:?}")))?
            }
            (scheme, _) => return Err(not_found(&format!("it cannot refer to {scheme}: URLs"))),
        };
        unpack(bytes)
    }

    async fn call(&self, request: BackendRequest) -> Result<http::Response<Bytes>, LoadError> {
        self.web.call(request).await
    }

    fn settings(&self) -> ReadSettings {
        self.settings.clone()
    }
}

async fn read_file(path: &Path) -> io::Result<Bytes> {
    let file = tokio::fs::File::open(path).await?;
    let length = file.metadata().await?.len().min(ONE_BYTE_TOO_MANY);
    let mut bytes = Vec::with_capacity(length as usize + 1);
    file.take(ONE_BYTE_TOO_MANY).read_to_end(&mut bytes).await?;
    Ok(bytes.into())
}

fn unpack(mut bytes: Bytes) -> Result<Bytes, LoadError> {
    if bytes.starts_with(&GZIP_MAGIC) {
        let mut plain = Vec::new();
        MultiGzDecoder::new(&bytes[..])
            .take(ONE_BYTE_TOO_MANY)
            .read_to_end(&mut plain)
            .map_err(|error| LoadError::Unavailable(format!("its gzip data is broken: {error}")))?;
        bytes = plain.into();
    }
    if bytes.len() > MAX_DOCUMENT_BYTES {
        let limit = MAX_DOCUMENT_BYTES >> 20;
        return Err(LoadError::Unavailable(format!(
            "it is larger than the limit of {limit} MiB"
        )));
    }
    Ok(bytes)
}

fn not_found(cause: &str) -> LoadError {
    LoadError::NotFound(cause.to_owned())
}
