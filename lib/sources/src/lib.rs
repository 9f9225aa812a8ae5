//! Reads a Service's description from a URL, a file, a ConfigMap or inline text.

mod documents;
mod web;

use std::{path::PathBuf, time::Duration};

use toolgate_catalog::{CredentialError, Description, DescriptionError, ReadSettings, Source};
use url::Url;

use documents::Documents;
pub use web::client_options;
use web::{Cache, Web};

const TIMEOUT: Duration = Duration::from_secs(120);

/// Where a Service was declared, which decides what it may reach.
#[derive(Clone, Debug)]
pub enum Place {
    /// In a manifest in this folder: files, loopback and the environment are the user's own.
    Files(PathBuf),
    /// In a cluster: tenants get nothing of the operator's files or environment.
    Cluster { allow_loopback: bool },
}

/// No message holds a credential, or the query of the Service's URL.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("not a valid URL: {0}")]
    Url(#[from] url::ParseError),
    #[error("in a cluster, the URL must start with http://, https://, grpc:// or grpcs://")]
    NotHttp,
    #[error("not a usable path")]
    Path,
    #[error("the credential cannot be used: {0}")]
    Credential(#[from] CredentialError),
    #[error(
        "the operator does not expand ${{env:{0}}}; take the value from a Secret with valuesFrom"
    )]
    Environment(String),
    #[error("the description was not read within {} s", TIMEOUT.as_secs())]
    Timeout,
    #[error(transparent)]
    Description(#[from] DescriptionError),
}

impl Error {
    /// Whether the cause lies with a host or a disk, which may recover without any edit.
    pub fn may_pass(&self) -> bool {
        matches!(
            self,
            Self::Timeout | Self::Description(DescriptionError::Unreadable { .. })
        )
    }
}

/// Reads one Service, again and again. It remembers enough to make requests conditional.
pub struct Reader {
    place: Place,
    cache: Cache,
    files: Vec<PathBuf>,
}

impl Reader {
    pub fn new(place: Place) -> Self {
        Self {
            place,
            cache: Cache::default(),
            files: Vec::new(),
        }
    }

    /// The files that the last read opened or tried to, whether or not it succeeded.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    pub async fn read(&mut self, source: &Source) -> Result<Description, Error> {
        let (address, credential) = match source {
            Source::Url {
                url, credential, ..
            } => (self.locate(url.expose())?, credential.as_ref()),
            Source::Inline(..) => (Url::parse("inline:///description")?, None),
            Source::ConfigMap { key, .. } => (Url::parse(&format!("configmap:///{key}"))?, None),
        };
        let web = Web::new(&self.place, address, credential, &self.cache)?;
        let entry = web.entry().clone();
        let documents = Documents::new(source, self.settings(source)?, web);
        let gathered = tokio::time::timeout(TIMEOUT, Description::gather(&entry, &documents)).await;
        (self.files, self.cache) = documents.finish();
        Ok(gathered.or(Err(Error::Timeout))??)
    }

    fn settings(&self, source: &Source) -> Result<ReadSettings, Error> {
        let (folders, scalars) = match source {
            Source::Url {
                proto_paths,
                scalars,
                ..
            } => (&proto_paths[..], scalars),
            Source::Inline(_, scalars) | Source::ConfigMap { scalars, .. } => (&[][..], scalars),
        };
        let located = folders.iter().map(|folder| self.locate(folder.expose()));
        Ok(ReadSettings {
            proto_paths: located.collect::<Result<_, _>>()?,
            scalars: scalars.clone(),
        })
    }

    fn locate(&self, url: &str) -> Result<Url, Error> {
        let scheme = url
            .split_once("://")
            .map(|(scheme, _)| scheme.to_ascii_lowercase());
        match (scheme.as_deref(), &self.place) {
            (Some("http" | "https" | "grpc" | "grpcs"), _) | (Some("file"), Place::Files(_)) => {
                Ok(Url::parse(url)?)
            }
            (_, Place::Cluster { .. }) => Err(Error::NotHttp),
            (_, Place::Files(folder)) => {
                let path = std::path::absolute(folder.join(url)).or(Err(Error::Path))?;
                let url = Url::from_file_path(path).or(Err(Error::Path))?;
                // Parsing removes `..`, as joining a `$ref` does: one file must have one URL.
                Ok(Url::parse(url.as_str())?)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_manifests_on_disk_can_name_files() {
        let cluster = Reader::new(Place::Cluster {
            allow_loopback: true,
        });
        let files = Reader::new(Place::Files("/srv/apis".into()));
        for (url, file) in [
            ("a b#.yaml", "file:///srv/apis/a%20b%23.yaml"),
            ("../a.yaml", "file:///srv/a.yaml"),
            ("/a.yaml", "file:///a.yaml"),
            ("FILE:///a.yaml", "file:///a.yaml"),
        ] {
            assert!(matches!(cluster.locate(url), Err(Error::NotHttp)));
            assert_eq!(files.locate(url).unwrap().as_str(), file);
        }
    }
}
