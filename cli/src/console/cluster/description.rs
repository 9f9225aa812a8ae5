//! Reads a Service's description in the first way that the user's rights and network allow.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, ResourceExt, api::ListParams};
use toolgate_catalog::{Description, Namespace, Resolver, Source};
use toolgate_crds::{SecretSource, Service};
use toolgate_pool::{Change, Store};
use toolgate_sources::{Place, Reader};

use super::{Cluster, attempt, relay::Relay};
use crate::console::{
    error::{Error, aside},
    view::Target,
};

/// A person is waiting, and a host that only the cluster reaches may never answer.
const TIMEOUT: Duration = Duration::from_secs(30);
/// Each can have a megabyte.
const PARTS_PER_PAGE: u32 = 20;

#[derive(Clone)]
pub struct Loaded {
    pub digest: String,
    pub api: Arc<toolgate_catalog::Api>,
}

impl Cluster {
    /// `served` is the digest of the description that the operator publishes.
    pub(super) async fn description(
        &self,
        service: &Service,
        served: Option<&str>,
    ) -> Result<Loaded, Error> {
        let mut causes = Vec::new();
        let mut note = |way: &str, outcome: Result<Description, Error>| {
            let cause = |error: Error| {
                format!(
                    "{way}: {}",
                    error.to_string().lines().next().unwrap_or_default()
                )
            };
            outcome.map_err(|error| causes.push(cause(error))).ok()
        };
        let mut found = None;
        if let Some(digest) = served.filter(|_| service.spec.inline.is_none()) {
            found = note("The proxies' copy", self.stored(digest).await);
        }
        let relay = Relay::to(&self.client, service).filter(|_| found.is_none());
        if let Some(relay) = &relay {
            found = note("Through the API server", in_time(relay.read()).await);
        }
        if found.is_none() {
            found = note("From this machine", in_time(self.read(service)).await);
        }
        let description = found.ok_or_else(|| {
            let (name, causes) = (service.name_any(), causes.join("\n• "));
            Error::Unavailable(format!(
                "The description of Service {name} cannot be read.\n• {causes}"
            ))
        })?;
        aside(move || {
            let api = toolgate_catalog::Api::compile(&description).map_err(Error::unavailable)?;
            let (digest, api) = (description.digest(), api.into());
            Ok(Loaded { digest, api })
        })
        .await
    }

    async fn stored(&self, digest: &str) -> Result<Description, Error> {
        let namespace = &self.gateway_namespace;
        let api = Api::<Secret>::namespaced(self.client.clone(), namespace);
        let action = format!("list Secrets in namespace {namespace}");
        // The label keeps bundles and keys from ever being sent here.
        let mut params = ListParams::default()
            .labels("toolgate/kind=description")
            .limit(PARTS_PER_PAGE);
        let mut store = Store::default();
        loop {
            let page = attempt(&action, api.list(&params)).await?;
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            page.items
                .into_iter()
                .for_each(|part| store.apply(Change::Applied(part)));
            if let Some(packed) = store.description(digest) {
                return aside(move || packed.unpack().map_err(Error::Unavailable)).await;
            }
            if params.continue_token.is_none() {
                let cause = format!("It is not in namespace {namespace} (--gateway-namespace).");
                return Err(Error::NotFound(cause));
            }
        }
    }

    /// As the operator does: a tenant's Service gets no file or variable of this machine.
    async fn read(&self, service: &Service) -> Result<Description, Error> {
        let source = self.source(service).await?;
        let allow_loopback = self.allow_loopback;
        let mut reader = Reader::new(Place::Cluster { allow_loopback });
        reader.read(&source).await.map_err(Error::unavailable)
    }

    /// Fetches just the objects that the Service refers to.
    async fn source(&self, service: &Service) -> Result<Source, Error> {
        let (spec, place) = (&service.spec, service.namespace().unwrap_or_default());
        let mut namespace = Namespace::default();
        if let Some(reference) = &spec.config_map_ref {
            let map = self.data::<ConfigMap>(&place, &reference.name).await?;
            namespace
                .config_maps
                .insert(reference.name.clone(), map.into());
        }
        if let Some(wanted) = &spec.secret_ref {
            namespace.secret_sources = self.all::<SecretSource>(&place).await?;
            let sources = namespace.secret_sources.values();
            for entry in sources.flat_map(|source| &source.spec.secrets) {
                if let Some(from) = entry.values_from.as_ref().filter(|_| entry.name == *wanted) {
                    let secret = self.data::<Secret>(&place, &from.secret_ref).await?;
                    namespace
                        .secrets
                        .insert(from.secret_ref.clone(), secret.into());
                }
            }
        }
        Resolver::new(&namespace)
            .source(service)
            .map_err(Error::unavailable)
    }

    async fn data<K>(&self, namespace: &str, name: &str) -> Result<K, Error>
    where
        K: kube::Resource<DynamicType = ()> + serde::de::DeserializeOwned,
    {
        // The name is the tenant's, and must not lead the user's request to another path.
        let target = Target::new(namespace, name);
        target.check()?;
        let object = self.get::<K>(&target).await?;
        (object.try_parse()).map_err(|_| Error::Unavailable(format!("{target} is not usable.")))
    }
}

async fn in_time(
    read: impl Future<Output = Result<Description, Error>>,
) -> Result<Description, Error> {
    let late = || Error::Unavailable(format!("It did not come within {} s.", TIMEOUT.as_secs()));
    tokio::time::timeout(TIMEOUT, read)
        .await
        .map_err(|_| late())?
}
