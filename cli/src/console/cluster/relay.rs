//! Reads a description from a Kubernetes Service through the API server, as `kubectl proxy` would.

use bytes::Bytes;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use kube::{Client, ResourceExt, client::Body};
use toolgate_catalog::{Description, LoadError, Loader, MAX_DOCUMENT_BYTES, ReadSettings};
use toolgate_crds::Service;
use url::Url;

use super::attempt;
use crate::console::error::Error;

pub struct Relay<'a> {
    client: &'a Client,
    service: &'a Service,
    /// Without its query, which may be a credential.
    entry: Url,
    query: String,
    /// The API server's path for the root of `entry`.
    root: String,
}

impl<'a> Relay<'a> {
    /// Only for a host in the Service's own namespace: the user may have rights in others that its
    /// author lacks. The API server passes no credential on.
    pub fn to(client: &'a Client, service: &'a Service) -> Option<Self> {
        let mut entry = Url::parse(service.spec.url.as_ref()?).ok()?;
        let namespace = service.namespace()?;
        let labels: Vec<_> = entry.domain()?.trim_end_matches('.').split('.').collect();
        let name = match labels[..] {
            [name] if name != "localhost" => name,
            [name, within] | [name, within, "svc", ..] if within == namespace => name,
            _ => return None,
        };
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let is_open = service.spec.secret_ref.is_none() && !entry.authority().contains('@');
        if !is_plain || !is_open || !matches!(entry.scheme(), "http" | "https") {
            return None;
        }
        let (scheme, port) = (entry.scheme(), entry.port_or_known_default()?);
        let root = format!("/api/v1/namespaces/{namespace}/services/{scheme}:{name}:{port}/proxy");
        let query = entry
            .query()
            .map(|query| format!("?{query}"))
            .unwrap_or_default();
        entry.set_query(None);
        entry.set_fragment(None);
        Some(Self {
            client,
            service,
            entry,
            query,
            root,
        })
    }

    pub async fn read(&self) -> Result<Description, Error> {
        (Description::gather(&self.entry, self).await).map_err(Error::unavailable)
    }
}

impl Loader for Relay<'_> {
    async fn load(&self, url: &Url) -> Result<Bytes, LoadError> {
        let unavailable = |cause: &dyn ToString| LoadError::Unavailable(cause.to_string());
        // Parsing has removed `..`, and an escape could bring it back.
        if url.origin() != self.entry.origin() || url.path().contains('%') {
            return Err(unavailable(&"it cannot be reached through the API server"));
        }
        let query = if *url == self.entry { &self.query } else { "" };
        let request = Request::get([&self.root, url.path(), query].concat());
        let request = request.body(Body::empty()).map_err(|e| unavailable(&e))?;
        let response = attempt("use services/proxy", self.client.send(request)).await;
        let response = response.map_err(|e| unavailable(&e))?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Err(LoadError::NotFound("it was not found".into())),
            StatusCode::FORBIDDEN => {
                return Err(unavailable(
                    &"you may not get services/proxy, or the host refuses",
                ));
            }
            status => return Err(unavailable(&format!("the API server answered {status}"))),
        }
        let body = Limited::new(response.into_body(), MAX_DOCUMENT_BYTES)
            .collect()
            .await;
        Ok(body.map_err(|e| unavailable(&e))?.to_bytes())
    }

    fn settings(&self) -> ReadSettings {
        let spec = &self.service.spec;
        ReadSettings {
            proto_paths: spec
                .proto_paths
                .iter()
                .filter_map(|path| path.parse().ok())
                .collect(),
            scalars: spec.scalars.clone(),
        }
    }
}
