//! One Exposition, ready to answer.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use serde_json::{json, value::RawValue};
use toolgate_catalog::{
    Api, Bundle, BundledService, Catalog, CredentialError, Declarations, Endpoint, EndpointError,
    Identity, SearchIndex, Tool,
};
use toolgate_crds::{CacheScope, ToolPolicy};
use toolgate_sandbox::Program;

use crate::{
    Gateway, Limits,
    auth::{Guard, ResourceServer},
    backend::Backend,
    caller::Caller,
    content::Library,
    credentials::{Credentials, expanded},
    listing::Listing,
    load::Load,
    metrics::Meters,
    workload::Authorizer,
};

const DEFAULT_CACHE_MS: u64 = 30_000;

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    Plan(#[from] EndpointError),
    #[error("a credential cannot be used: {0}")]
    Credential(#[from] CredentialError),
    #[error(transparent)]
    Client(#[from] toolgate_outbound::Error),
    #[error(
        "OAuth and elicitation need to know where clients reach the proxy; start it with --public-url"
    )]
    NoPublicUrl,
    #[error(
        "useElicitation needs a store that all proxies share; start them with --credential-store \
         and the URL of a Valkey server"
    )]
    NoStore,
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

    /// Fields of the plan that do not do all that they seem to, each with the reason.
    pub fn warnings(&self) -> &[(&'static str, String)] {
        self.server.as_ref().map_or(&[], |server| &server.warnings)
    }

    /// Whether it sends users to pages, which a listener must then serve.
    pub fn asks_for_credentials(&self) -> bool {
        (self.server.as_ref()).is_some_and(|server| server.credentials.settings.use_elicitation)
    }

    /// Whether callers must send an API key.
    pub fn asks_for_key(&self) -> bool {
        (self.server.as_ref()).is_some_and(|server| matches!(server.guard, Guard::Key(_)))
    }

    /// Whether another Service's custom tool finds a tool of this name here.
    pub fn can_reach(&self, tool: &str) -> bool {
        (self.server.as_ref()).is_some_and(|server| server.endpoint.catalog.reach(tool).is_some())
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
    pub namespace: String,
    pub warnings: Vec<(&'static str, String)>,
    pub organization: String,
    /// MCP's `serverInfo`.
    pub info: Box<RawValue>,
    pub service: BundledService,
    pub endpoint: Arc<Endpoint>,
    pub guard: Guard,
    pub authorizer: Option<Authorizer>,
    /// For its own backend, or for another Service that its custom tools call.
    pub may_ask_for_credentials: bool,
    /// Every caller that has no token.
    pub tokenless: Arc<Caller>,
    pub policies: Vec<ToolPolicy>,
    pub load: Load,
    pub meters: Meters,
    pub backend: Backend,
    pub credentials: Credentials,
    pub limits: Limits,
    /// The longest direct result, in characters, where the plan sets one.
    pub direct_result_chars: Option<usize>,
    pub cache_ms: u64,
    pub cache_scope: CacheScope,
    pub audit: bool,
    pub listing: Listing,
    pub library: Library,
    /// The code of custom tools, by their positions in the catalog.
    programs: HashMap<usize, Program>,
    search: Arc<OnceLock<SearchIndex>>,
    declarations: Arc<OnceLock<Declarations>>,
}

impl Server {
    pub fn build(gateway: &Gateway, bundle: &Bundle, api: Arc<Api>) -> Result<Self, BuildError> {
        let (settings, plan, service) = (&gateway.settings, &bundle.plan, &bundle.service);
        let endpoint = Endpoint::compile(bundle, api, settings.reach)?;
        let credential = expanded(&bundle.credential)?;
        let mut guard = guard(gateway, bundle, &endpoint)?;
        if credential.use_elicitation && gateway.store.is_none() {
            return Err(BuildError::NoStore);
        }
        let makes_links = credential.use_elicitation || matches!(guard, Guard::OAuth(_));
        if makes_links && settings.public_url.is_none() && !settings.url_is_optional {
            return Err(BuildError::NoPublicUrl);
        }
        let (limits, notes) = settings.limits_for(&plan.limits);
        let (mut load, note) = Load::new(&plan.limits, settings);
        if let Some(before) = gateway.routes.load().server(&bundle.id()) {
            load.take_over(&before.load);
            if let (Guard::OAuth(oauth), Guard::OAuth(before)) = (&mut guard, &before.guard) {
                oauth.take_over(before);
            }
        }
        let mut warnings: Vec<_> = notes
            .into_iter()
            .chain(note)
            .map(|n| ("spec.limits", n))
            .collect();
        warnings.extend(endpoint.warnings());
        if bundle.api_key.is_some() && plan.oauth2_configuration.is_some() {
            let cause = "tokens are not accepted while the plan has an API key";
            warnings.push(("spec.oauth2Configuration", cause.into()));
        }
        let info =
            json!({"name": format!("{} MCP server", service.name), "version": service.version});
        let identity = Identity {
            is_system: settings.trusted,
            ..Identity::default()
        };
        let authorizer = authorizer(gateway, bundle, &endpoint)?;
        let label = Address::of(bundle).label();
        let varies = endpoint.policies.positions() > 0 || authorizer.is_some();
        Ok(Self {
            id: bundle.id(),
            namespace: bundle.namespace.clone(),
            may_ask_for_credentials: credential.use_elicitation
                || endpoint.foreign_tools().next().is_some(),
            programs: programs(&endpoint),
            meters: Meters::of(&label),
            label,
            warnings,
            organization: bundle.organization.clone(),
            info: serde_json::value::to_raw_value(&info).expect("a JSON value serialises"),
            service: service.clone(),
            tokenless: Arc::new(Caller::new(&endpoint, identity, None)),
            policies: plan.tool_policies.clone(),
            load,
            backend: Backend {
                client: gateway.client(&credential)?,
                timeout: (plan.backend_timeout).map_or(settings.backend_timeout, |ms| {
                    Duration::from_millis(ms.get())
                }),
            },
            credentials: Credentials::new(gateway, credential)?,
            limits,
            direct_result_chars: plan.limits.max_result_size.map(|_| limits.result_chars),
            cache_ms: plan.cache_policy.ttl_ms.unwrap_or(if authorizer.is_some() {
                0
            } else {
                DEFAULT_CACHE_MS
            }),
            cache_scope: match (&guard, plan.cache_policy.cache_scope) {
                // Whatever the plan says, a list that varies by caller must not be shared.
                _ if varies => CacheScope::Private,
                (_, Some(scope)) => scope,
                (Guard::Open, None) => CacheScope::Public,
                (_, None) => CacheScope::Private,
            },
            audit: plan.audit,
            listing: Listing::new(&endpoint, &limits),
            library: Library::new(gateway, bundle, &endpoint.content)?,
            search: Arc::default(),
            declarations: Arc::default(),
            guard,
            authorizer,
            endpoint: Arc::new(endpoint),
        })
    }

    pub fn is_for_workloads(&self) -> bool {
        self.authorizer.is_some()
    }

    pub fn has_custom_code(&self) -> bool {
        !self.programs.is_empty()
    }

    /// Takes a custom tool that has code.
    pub fn program(&self, tool: &Tool) -> &Program {
        &self.programs[&self.endpoint.catalog.position(tool)]
    }

    pub async fn search_index(&self) -> &SearchIndex {
        self.on_first_use(&self.search, SearchIndex::new).await
    }

    pub async fn declarations(&self) -> &Declarations {
        self.on_first_use(&self.declarations, Declarations::new)
            .await
    }

    /// Building takes long for a large API, so it is not done on a thread that serves requests.
    async fn on_first_use<'a, T: Send + Sync + 'static>(
        &self,
        cell: &'a Arc<OnceLock<T>>,
        build: fn(&Catalog) -> T,
    ) -> &'a T {
        if cell.get().is_none() {
            let (cell, endpoint) = (cell.clone(), self.endpoint.clone());
            let building = move || _ = cell.get_or_init(|| build(&endpoint.catalog));
            tokio::task::spawn_blocking(building).await.ok();
        }
        cell.get_or_init(|| build(&self.endpoint.catalog))
    }
}

fn programs(endpoint: &Endpoint) -> HashMap<usize, Program> {
    let catalog = &endpoint.catalog;
    let programs = catalog.customs().filter_map(|(tool, custom)| {
        let code = custom.code()?;
        let program = if code.is_handler {
            Program::handler
        } else {
            Program::script
        };
        Some((catalog.position(tool), program(code.script.clone())))
    });
    programs.collect()
}

fn authorizer(
    gateway: &Gateway,
    bundle: &Bundle,
    endpoint: &Endpoint,
) -> Result<Option<Authorizer>, BuildError> {
    let Some(deciders) = endpoint.deciders.clone() else {
        return Ok(None);
    };
    let credential = expanded(&bundle.workload_credential)?;
    Ok(Some(Authorizer::new(
        deciders,
        &credential,
        gateway.client(&credential)?,
    )?))
}

fn guard(gateway: &Gateway, bundle: &Bundle, endpoint: &Endpoint) -> Result<Guard, BuildError> {
    Ok(match (&bundle.api_key, &bundle.plan.oauth2_configuration) {
        (Some(key), _) => Guard::Key(key.clone()),
        (None, Some(oauth)) => {
            let credential = expanded(&bundle.issuer_credential)?;
            let client = gateway.client(&credential)?;
            Guard::OAuth(
                ResourceServer::new(oauth, &credential, client, &bundle.service.id, endpoint)?
                    .into(),
            )
        }
        (None, None) => Guard::Open,
    })
}
