//! All that the controller hears of, and the watches that it hears most of it from.

use futures_util::{
    StreamExt,
    stream::{BoxStream, SelectAll},
};
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Secret};
use kube::{Api, Client, api::ApiResource, runtime::watcher::Config};
use toolgate_catalog::{Data, POOL_SECRET_TYPE};
use toolgate_pool::{Change, PROXY_LEASES, Store, watch, watch_if_defined};

use crate::{
    Settings,
    compiled::Compiled,
    object::{Input, Kind, Metadata, Object},
    reading::Progress,
};

/// The namespace that a watch covers; `None` is all of them.
pub type Scope = Option<String>;

pub enum Event {
    Resource(Kind, Scope, Change<Object>),
    /// The answer to a write of status, which may arrive after later changes.
    Written(Kind, Object),
    Input(Input, Scope, Change<Metadata>),
    /// The values of a Secret or ConfigMap, unless it is gone.
    Fetched(Input, Fetch, Option<Data>),
    /// The number is the position of the pool in the configuration.
    Stored(usize, Change<Secret>),
    /// The answer to a write to that pool.
    Saved(usize, Box<Secret>),
    Proxy(usize, Change<Lease>),
    Read(Progress),
    Compiled(Box<Compiled>),
}

pub struct Fetch {
    pub namespace: String,
    pub name: String,
    pub version: u64,
}

impl Event {
    pub fn is_list(&self) -> bool {
        matches!(
            self,
            Self::Resource(.., Change::Listed(_))
                | Self::Input(.., Change::Listed(_))
                | Self::Stored(_, Change::Listed(_))
                | Self::Proxy(_, Change::Listed(_))
        )
    }
}

/// Every watch. Each event comes with the number of its watch.
pub fn watches(
    client: &Client,
    settings: &Settings,
) -> SelectAll<BoxStream<'static, (usize, Event)>> {
    let mut scopes: Vec<Scope> = settings.namespaces.iter().cloned().map(Some).collect();
    if scopes.is_empty() {
        scopes.push(None);
    }
    let mut all = Vec::new();
    for scope in &scopes {
        for kind in Kind::ALL {
            let (objects, scope) = (api(client, scope, &kind.resource()), scope.clone());
            let changes = match kind {
                // A cluster that comes from reShapr may lack some of these CRDs.
                Kind::Artifact(_) => watch_if_defined(objects).boxed(),
                _ => watch(objects, Config::default()).boxed(),
            };
            all.push(
                changes
                    .map(move |change| Event::Resource(kind, scope.clone(), change))
                    .boxed(),
            );
        }
        for input in Input::ALL {
            let config = match input {
                // A Secret that was written for proxies does not exist for references.
                Input::Secret => Config::default().fields(&format!("type!={POOL_SECRET_TYPE}")),
                Input::ConfigMap => Config::default(),
            };
            let (changes, scope) = (
                watch(api(client, scope, &input.resource()), config),
                scope.clone(),
            );
            all.push(
                changes
                    .map(move |change| Event::Input(input, scope.clone(), change))
                    .boxed(),
            );
        }
    }
    for (index, pool) in settings.config.pools.iter().enumerate() {
        let secrets = Store::watch(client.clone(), &pool.namespace);
        all.push(
            secrets
                .map(move |change| Event::Stored(index, change))
                .boxed(),
        );
        let leases = Api::namespaced(client.clone(), &pool.namespace);
        let leases = watch(leases, Config::default().labels(PROXY_LEASES));
        all.push(
            leases
                .map(move |change| Event::Proxy(index, change))
                .boxed(),
        );
    }
    let numbered = all.into_iter().enumerate();
    numbered
        .map(|(number, events)| events.map(move |event| (number, event)).boxed())
        .collect()
}

fn api<const M: bool>(client: &Client, scope: &Scope, resource: &ApiResource) -> Api<Object<M>> {
    match scope {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
        None => Api::all_with(client.clone(), resource),
    }
}
