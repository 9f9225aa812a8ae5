//! What one proxy serves, and what its Expositions share.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock, Weak},
};

use arc_swap::ArcSwap;
use bytes::Bytes;
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use toolgate_catalog::{Api, Bundle, Credential, Endpoint};
use toolgate_outbound::{Client, Options};
use toolgate_sandbox::{Capacity, Sandbox};
use toolgate_sources::client_options;
use url::Url;

use crate::{
    Address, BuildError, CredentialStore, Exposition, PublicUrl, Settings, content::Watched,
    exposition::Server, in_flight::InFlight, keys::KeyRing, listing::Listing, metrics,
    notices::Level, routes::Routes, session::SessionId,
};

const REMEMBERED_SESSIONS: usize = 16_384;

pub struct Gateway {
    pub(crate) settings: Settings,
    pub(crate) routes: ArcSwap<Routes>,
    pub(crate) keys: ArcSwap<KeyRing>,
    pub(crate) sandbox: Sandbox,
    pub(crate) store: Option<CredentialStore>,
    pub(crate) in_flight: InFlight,
    pub(crate) watched: Watched,
    pub(crate) swapped: watch::Sender<()>,
    pub(crate) draining: CancellationToken,
    log_levels: OnceLock<Cache<SessionId, Level>>,
    listener_url: OnceLock<PublicUrl>,
    /// By their certificates, so that connections outlive a change of configuration.
    clients: Mutex<HashMap<Options, Weak<Client>>>,
}

impl Gateway {
    /// Serves nothing yet, and seals with a key of its own.
    pub fn new(settings: Settings, store: Option<CredentialStore>) -> Arc<Self> {
        Arc::new(Self {
            routes: ArcSwap::default(),
            keys: ArcSwap::from_pointee(KeyRing::random()),
            sandbox: Sandbox::new(Capacity {
                runs: settings.max_runs,
                memory_pages: settings.ceilings.memory_pages,
            }),
            store,
            log_levels: OnceLock::new(),
            listener_url: OnceLock::new(),
            in_flight: InFlight::default(),
            watched: Watched::default(),
            swapped: watch::Sender::default(),
            draining: CancellationToken::new(),
            clients: Mutex::default(),
            settings,
        })
    }

    /// Compiles a bundle. This is CPU work that grows with the description: keep it off the
    /// threads that serve requests.
    pub fn build(&self, bundle: &Bundle, api: Arc<Api>) -> Result<Arc<Exposition>, BuildError> {
        Ok(Arc::new(Exposition {
            address: Address::of(bundle),
            server: Some(Server::build(self, bundle, api)?),
        }))
    }

    /// Serves exactly these from now on. Requests under way finish as they began.
    pub fn swap(&self, expositions: Vec<Arc<Exposition>>) {
        let routes = Arc::new(Routes::new(expositions, self.settings.short_path));
        self.routes.store(routes.clone());
        metrics::swapped(routes.all());
        self.swapped.send_replace(());
    }

    /// The path to give to the users of an Exposition that has been swapped in.
    pub fn path_of(&self, exposition: &Exposition) -> String {
        self.routes.load().preferred_path(&exposition.address)
    }

    /// What `tools/list` would give a caller who may use everything.
    pub fn tool_list(&self, endpoint: &Endpoint, limits: &toolgate_crds::Limits) -> Bytes {
        Listing::new(endpoint, &self.settings.limits_for(limits).0).whole
    }

    /// The first key seals, and all of them open. An empty ring is ignored.
    pub fn set_keys(&self, keys: &[[u8; 32]]) {
        if let Some(ring) = KeyRing::new(keys) {
            self.keys.store(Arc::new(ring));
        }
    }

    /// Makes the transports stop accepting, end their streams and return once requests are done.
    pub fn drain(&self) {
        self.draining.cancel();
    }

    /// The first listener's URL stands in for a public one.
    pub fn listens_at(&self, url: &Url) {
        self.listener_url.get_or_init(|| PublicUrl::new(url));
    }

    /// Whether there is a public URL or a listener.
    pub(crate) fn has_url(&self) -> bool {
        self.settings.public_url.is_some() || self.listener_url.get().is_some()
    }

    /// Panics unless there is a public URL or a listener.
    pub fn public_url(&self) -> &PublicUrl {
        let url = self
            .settings
            .public_url
            .as_ref()
            .or(self.listener_url.get());
        url.expect("only a listener's requests and pages need a URL")
    }

    /// What sessions have chosen with `logging/setLevel`, as far as this replica has heard.
    pub(crate) fn log_levels(&self) -> &Cache<SessionId, Level> {
        self.log_levels
            .get_or_init(|| Cache::new(REMEMBERED_SESSIONS))
    }

    pub(crate) fn client(
        &self,
        credential: &Credential,
    ) -> Result<Arc<Client>, toolgate_outbound::Error> {
        let options = client_options(credential, self.settings.allow_loopback);
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&options).and_then(Weak::upgrade) {
            return Ok(client);
        }
        let client = Arc::new(Client::new(options.clone())?);
        clients.retain(|_, client| client.strong_count() > 0);
        clients.insert(options, Arc::downgrade(&client));
        Ok(client)
    }
}
