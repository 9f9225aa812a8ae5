//! One Exposition, ready to answer.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use serde_json::{Value, json};
use toolgate_catalog::{
    Api, ApiKey, Bundle, CredentialError, Declarations, Endpoint, EndpointError, SearchIndex,
};
use toolgate_crds::CacheScope;

use crate::{Gateway, Limits, backend::Backend, code_mode};

const DEFAULT_CACHE_MS: u64 = 30_000;

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    Plan(#[from] EndpointError),
    #[error("the backend's credential: {0}")]
    Credential(#[from] CredentialError),
    #[error("the backend's certPem: {0}")]
    Client(#[from] toolgate_outbound::Error),
}

/// All that an Exposition's URLs are made of.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Address {
    pub id: String,
    pub namespace: String,
    pub name: String,
    pub organization: String,
    pub service: String,
    pub version: String,
    /// When the plan was created, and its name: the greatest is the Service's latest plan.
    pub plan: (Option<i64>, String),
}

impl Address {
    pub fn of(bundle: &Bundle) -> Self {
        Self {
            id: bundle.id(),
            namespace: bundle.namespace.clone(),
            name: bundle.name.clone(),
            organization: bundle.organization.clone(),
            service: bundle.service.name.clone(),
            version: bundle.service.version.clone(),
            plan: (bundle.plan_created, bundle.plan_name.clone()),
        }
    }

    /// How logs and metrics name the Exposition.
    pub fn label(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

pub struct Exposition {
    pub address: Address,
    pub(crate) server: Option<Server>,
}

impl Exposition {
    /// Keeps its URLs, and answers 503 at them.
    pub fn unavailable(address: Address) -> Arc<Self> {
        Arc::new(Self {
            address,
            server: None,
        })
    }

    pub fn is_served(&self) -> bool {
        self.server.is_some()
    }

    /// How many tools can be called, directly or from scripts.
    pub fn tool_count(&self) -> usize {
        (self.server.as_ref()).map_or(0, |server| server.endpoint.catalog.tools().len())
    }
}

/// The MCP server of an Exposition.
pub(crate) struct Server {
    pub id: String,
    pub label: String,
    pub organization: String,
    /// MCP's `serverInfo`.
    pub info: Value,
    pub service: (String, String),
    pub endpoint: Endpoint,
    pub backend: Backend,
    pub api_key: Option<ApiKey>,
    pub limits: Limits,
    /// The longest direct result, in characters, where the plan sets one.
    pub direct_result_chars: Option<usize>,
    pub cache_ms: u64,
    pub cache_scope: CacheScope,
    pub audit: bool,
    /// The JSON array that `tools/list` answers with.
    pub listing: Bytes,
    search: OnceLock<SearchIndex>,
    declarations: OnceLock<Declarations>,
}

impl Server {
    pub fn build(gateway: &Gateway, bundle: &Bundle, api: Arc<Api>) -> Result<Self, BuildError> {
        let (settings, plan, service) = (&gateway.settings, &bundle.plan, &bundle.service);
        let endpoint = Endpoint::compile(bundle, api, settings.reach)?;
        let label = Address::of(bundle).label();
        let (limits, notes) = settings.limits_for(&plan.limits);
        for note in notes {
            tracing::warn!(exposition = label, "{note}");
        }
        let credential = bundle.credential.clone().unwrap_or_default();
        let variable = |name: &str| std::env::var(name).ok();
        let usual_scope = match bundle.api_key {
            Some(_) => CacheScope::Private,
            None => CacheScope::Public,
        };
        Ok(Self {
            id: bundle.id(),
            label,
            organization: bundle.organization.clone(),
            info: json!({"name": format!("{} MCP server", service.name), "version": service.version}),
            service: (service.name.clone(), service.version.clone()),
            backend: Backend {
                client: gateway.client(credential.expanded(variable)?.cert_pem.map(|pem| pem.expose().to_owned()))?,
                credential: match credential.expanded(variable)?.fixed_proof()? { Some(toolgate_catalog::Proof::Header(a, b)) => Some((a, b)), _ => None },
                timeout: (plan.backend_timeout).map_or(settings.backend_timeout, |ms| {
                    Duration::from_millis(ms.get())
                }),
            },
            api_key: bundle.api_key.clone(),
            limits,
            direct_result_chars: plan.limits.max_result_size.map(|_| limits.result_chars),
            cache_ms: plan.cache_policy.ttl_ms.unwrap_or(DEFAULT_CACHE_MS),
            cache_scope: plan.cache_policy.cache_scope.unwrap_or(usual_scope),
            audit: plan.audit,
            listing: listing(&endpoint, &limits),
            search: OnceLock::new(),
            declarations: OnceLock::new(),
            endpoint,
        })
    }

    pub fn search_index(&self) -> &SearchIndex {
        on_first_use(&self.search, || SearchIndex::new(&self.endpoint.catalog))
    }

    pub fn declarations(&self) -> &Declarations {
        on_first_use(&self.declarations, || Declarations::new(&self.endpoint.catalog))
    }
}

/// Building takes long for a large API, so the worker hands its other tasks on meanwhile.
fn on_first_use<T>(cell: &OnceLock<T>, build: impl FnOnce() -> T) -> &T {
    cell.get()
        .unwrap_or_else(|| tokio::task::block_in_place(|| cell.get_or_init(build)))
}

fn listing(endpoint: &Endpoint, limits: &Limits) -> Bytes {
    let mut parts = vec![endpoint.listing()];
    if endpoint.has_code_mode() {
        let definitions = code_mode::definitions(&endpoint.catalog, limits);
        parts.extend(definitions.map(|tool| tool.to_string().into_bytes()));
    }
    parts.retain(|part| !part.is_empty());
    [&b"["[..], &parts.join(&b','), b"]"].concat().into()
}
