//! The resources that `init`, `plan create` and `expose` start users off with.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use toolgate_catalog::{Api, Endpoint, Source};
use toolgate_crds::{API_VERSION, ConfigurationPlanSpec, ServiceSpec};
use toolgate_sources::{Place, Reader};
use url::Url;

use crate::{exit::Exit, output, text_file, web_url};

/// A Kubernetes object may have 1.5 MiB, with its escapes and status.
const MAX_INLINE_BYTES: usize = 900 << 10;
/// Clients put a server's name before those of its tools, and limit the length of the whole.
const MAX_NAME_BYTES: usize = 20;
/// These say nothing of an API.
const STOCK_STEMS: [&str; 3] = ["openapi", "swagger", "schema"];

/// A description that has been read and compiled.
pub struct Described {
    /// Its `url` is as the user gave it, which may be a path.
    pub service: ServiceSpec,
    pub api: Api,
    files: Vec<PathBuf>,
}

impl Described {
    pub fn service(place: &str, proto_paths: &[String]) -> anyhow::Result<ServiceSpec> {
        if Url::parse(place).is_ok_and(|url| web_url::has_credentials(&url)) {
            bail!(Exit::Usage.because(
                "a manifest must not hold the credentials in this URL; download the description, \
                 or write a Service with secretRef"
            ));
        }
        Ok(ServiceSpec {
            url: Some(place.to_owned()),
            proto_paths: proto_paths.to_vec(),
            ..ServiceSpec::default()
        })
    }

    pub async fn read(place: &str, proto_paths: &[String]) -> anyhow::Result<Self> {
        let service = Self::service(place, proto_paths)?;
        let source = Source::Url {
            url: place.into(),
            credential: None,
            interval: service.parsed_interval().unwrap_or_default(),
            proto_paths: proto_paths.iter().map(Into::into).collect(),
            scalars: Default::default(),
        };
        let _progress = output::progress("Reading the description");
        let mut reader = Reader::new(Place::Files(".".into()));
        let api = Api::compile(&reader.read(&source).await?)?;
        let files = reader.files().to_vec();
        Ok(Self {
            service,
            api,
            files,
        })
    }

    pub fn is_file(&self) -> bool {
        !self.files.is_empty()
    }

    /// Puts the text of a file in place of its path, which means nothing to a cluster.
    pub fn embed(&mut self) -> anyhow::Result<()> {
        let otherwise = "give its URL, or write a Service with configMapRef";
        let text = match &self.files[..] {
            [] => return Ok(()),
            [only] => text_file::read(only).context(otherwise)?,
            _ => bail!("the description is in several files; {otherwise}"),
        };
        ensure!(
            text.len() <= MAX_INLINE_BYTES,
            "the description is too large for a resource; {otherwise}"
        );
        self.service = ServiceSpec {
            inline: Some(text),
            ..ServiceSpec::default()
        };
        Ok(())
    }

    /// The server that the description names.
    pub fn backend(&self, flag: &str) -> anyhow::Result<String> {
        let message = format!("the description names no server to call; give one with {flag} URL");
        Ok((self.api.server.clone()).ok_or(Exit::Usage.because(message))?)
    }

    pub fn remark_on(&self, backend: Option<&str>) {
        if let Some(warning) = lacking_base_path(&self.api, backend) {
            output::remark(format_args!("warning: {warning}"));
        }
    }

    /// A resource's name, from the API's title or else its file's name.
    pub fn name(&self) -> String {
        let stem = (self.service.url.as_deref())
            .filter(|_| self.is_file())
            .and_then(|path| Path::new(path).file_stem()?.to_str())
            .filter(|stem| !STOCK_STEMS.contains(stem));
        let name = short_name(&self.api.title).or_else(|| short_name(stem?));
        name.unwrap_or_else(|| "api".into())
    }
}

fn short_name(title: &str) -> Option<String> {
    let title = title.to_lowercase().replace("'s ", " ");
    let words = title.split(|c: char| !c.is_ascii_alphanumeric());
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    let starts = [words.len(), 2, 1]
        .into_iter()
        .filter_map(|count| words.get(..count));
    let mut names = starts.map(|words| words.join("-"));
    names.find(|name| (1..=MAX_NAME_BYTES).contains(&name.len()))
}

/// A backend replaces the whole of the description's server, which people do not expect.
pub fn lacking_base_path(api: &Api, backend: Option<&str>) -> Option<String> {
    let (url, path) = (Url::parse(backend?).ok()?, &api.base_path);
    (url.path() == "/" && !path.is_empty()).then(|| {
        let origin = url.origin().ascii_serialization();
        format!("the description's paths are below {path}, and the backend has no path; if calls get 404, use {origin}{path}")
    })
}

pub fn check_plan(plan: &ConfigurationPlanSpec) -> anyhow::Result<()> {
    Endpoint::check(plan).map_err(|error| {
        let field = error.field.trim_start_matches("spec.");
        anyhow!(Exit::Usage.because(format!("{field}: {}", error.cause)))
    })
}

pub fn resource(kind: &str, name: &str, namespace: Option<&str>, spec: &impl Serialize) -> Value {
    let mut metadata = json!({"name": name});
    if let Some(namespace) = namespace {
        metadata["namespace"] = namespace.into();
    }
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec})
}

/// A name as Kubernetes takes it, for clap.
pub fn resource_name(text: &str) -> Result<String, &'static str> {
    let is_label = |label: &str| {
        let inner = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-');
        !label.is_empty() && label.chars().all(inner) && label.trim_matches('-') == label
    };
    match text.len() <= 253 && text.split('.').all(is_label) {
        true => Ok(text.to_owned()),
        false => Err("use lower-case letters and digits, with hyphens or dots between them"),
    }
}
