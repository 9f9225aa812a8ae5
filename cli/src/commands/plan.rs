//! `toolgate plan create`.

use std::num::NonZeroU64;

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};
use toolgate_crds::{
    CachePolicy, CacheScope, ConfigurationPlanSpec, HeaderPolicy, HeaderRules, OAuth2Configuration,
    ServiceRef, ServiceSpec,
};

use super::{
    cluster::{self, Cluster, name_of},
    mode::Mode,
    starter::{self, Described},
};
use crate::exit::Exit;

pub const EXAMPLES: &str = "Examples:
  toolgate plan create orders --from https://shop.example.com/openapi.json \\
    --backendEndpoint https://shop.example.com --toolExposureMode CODE --apiKey
  toolgate plan create orders-read --service orders --backend-endpoint http://orders.shop \\
    --included-operations 'GET /orders*' --dry-run

A flag that takes a LIST takes a JSON array, or one item, and may be repeated.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a ConfigurationPlan in the cluster, and its Service with --from
    Create(Args),
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The name of the plan
    #[arg(value_parser = starter::resource_name)]
    name: String,
    /// The Service, by name or id [default: the plan's name]
    #[arg(short, long, visible_alias = "serviceId", aliases = ["service-id", "serviceName", "service-name"], value_name = "NAME")]
    service: Option<String>,
    /// The Service's version, if there are several
    #[arg(long, visible_alias = "serviceVersion", value_name = "VERSION")]
    service_version: Option<String>,
    /// Create the Service too, from this URL or file
    #[arg(long, aliases = ["url", "file"], value_name = "DESCRIPTION")]
    from: Option<String>,
    /// The base URL of the API [default: with --from, the description's server]
    #[arg(long, visible_alias = "backendEndpoint", aliases = ["be", "backend"], required_unless_present = "from", value_name = "URL")]
    backend_endpoint: Option<String>,
    /// The SecretSource entry that holds the API's credential
    #[arg(long, visible_alias = "backendSecret", aliases = ["bs", "backendSecretRef", "backend-secret-ref"], value_name = "ENTRY")]
    backend_secret: Option<String>,
    /// How long one call of the API may take
    #[arg(
        long,
        visible_alias = "backendTimeout",
        alias = "bt",
        value_name = "MS"
    )]
    backend_timeout: Option<NonZeroU64>,
    /// Which tools clients see
    #[arg(long, visible_alias = "toolExposureMode", aliases = ["tem", "mode"], default_value = "tools", ignore_case = true, value_name = "MODE")]
    tool_exposure_mode: Mode,
    /// Offer only these operations, such as 'GET /pets/*'
    #[arg(long, visible_alias = "includedOperations", alias = "io", value_name = "LIST", value_parser = list)]
    included_operations: Vec<List>,
    /// Do not offer these operations
    #[arg(long, visible_alias = "excludedOperations", alias = "eo", value_name = "LIST", value_parser = list)]
    excluded_operations: Vec<List>,
    /// Apply only these of the Service's artifacts
    #[arg(long, visible_alias = "includedArtifacts", aliases = ["ia", "artifacts"], value_name = "LIST", value_parser = list)]
    included_artifacts: Vec<List>,
    /// Offer only operations that change nothing
    #[arg(long, visible_alias = "readOnly")]
    read_only: bool,
    /// Callers must send a key, which the operator generates
    #[arg(long, visible_alias = "apiKey")]
    api_key: bool,
    /// Callers must send a token of one of these issuers
    #[arg(long, visible_alias = "oauth2AuthorizationServers", alias = "oas", conflicts_with = "api_key", value_name = "LIST", value_parser = list)]
    oauth2_authorization_servers: Vec<List>,
    /// Where the issuers' keys are [default: as their metadata says]
    #[arg(
        long,
        visible_alias = "oauth2jwksUri",
        alias = "oju",
        requires = "oauth2_authorization_servers",
        value_name = "URL"
    )]
    oauth2_jwks_uri: Option<String>,
    /// Scopes that every token must hold
    #[arg(long, visible_alias = "oauth2Scopes", alias = "osc", requires = "oauth2_authorization_servers", value_name = "LIST", value_parser = list)]
    oauth2_scopes: Vec<List>,
    /// Audiences to accept beside the endpoint's URL
    #[arg(long, visible_alias = "oauth2StaticAudiences", alias = "osa", requires = "oauth2_authorization_servers", value_name = "LIST", value_parser = list)]
    oauth2_static_audiences: Vec<List>,
    /// Let callers without a key or token use the API's credential
    #[arg(long, visible_alias = "allowAnonymous")]
    allow_anonymous: bool,
    /// The caller's headers that reach the API: an object with allow, deny and rename
    #[arg(long, visible_alias = "requestHeaderPolicy", alias = "reqhp", value_name = "JSON", value_parser = header_rules)]
    request_header_policy: Option<HeaderRules>,
    /// The API's headers that callers see, in the same form
    #[arg(long, visible_alias = "responseHeaderPolicy", alias = "reshp", value_name = "JSON", value_parser = header_rules)]
    response_header_policy: Option<HeaderRules>,
    /// Pass the caller's Authorization header on to the API
    #[arg(long, conflicts_with = "request_header_policy")]
    passthrough: bool,
    /// How long clients may cache lists
    #[arg(long, visible_alias = "cacheTtl", alias = "ct", value_name = "MS")]
    cache_ttl: Option<u64>,
    /// Whether callers may share cached lists
    #[arg(long, visible_alias = "cacheScope", alias = "cs", value_name = "SCOPE", value_parser = cache_scope())]
    cache_scope: Option<CacheScope>,
    /// Log an audit record for each request
    #[arg(long)]
    audit: bool,
    /// A note on the plan, kept as an annotation
    #[arg(short, long, value_name = "TEXT")]
    description: Option<String>,
    #[command(flatten)]
    cluster: cluster::Args,
}

#[derive(Clone)]
struct List(Vec<String>);

pub async fn run(Command::Create(args): Command) -> anyhow::Result<()> {
    let (mut spec, mut resources) = (args.spec(), Vec::new());
    let namespace = args.cluster.kubeconfig.namespace.as_deref();
    if let Some(place) = &args.from {
        let name = starter::resource_name(&spec.service.name)
            .map_err(|rule| Exit::Usage.because(format!("--service: {rule}")))?;
        let service = args.service_spec(place, &mut spec).await?;
        resources.push(starter::resource("Service", &name, namespace, &service));
    }
    starter::check_plan(&spec)?;
    if args.cluster.dry_run {
        resources.push(args.resource(&spec));
        return args.cluster.output.print_resources(&resources);
    }

    let cluster = args.cluster.connect().await?;
    let service = match resources.first() {
        Some(new) => new.clone(),
        None => find_service(&cluster, &mut spec.service).await?,
    };
    let plan = args.resource(&spec);
    resources.push(plan.clone());
    cluster.create(&resources).await?;
    let plan = cluster.ready(&plan, &[&service]).await?;
    args.cluster.output.print(&plan, || {
        let (name, namespace) = (&args.name, cluster.namespace());
        format!("Serve it with: toolgate expose {name} -n {namespace}")
    })
}

/// Spells the reference as plans do, if it was given as an id or as the object's name.
async fn find_service(cluster: &Cluster, wanted: &mut ServiceRef) -> anyhow::Result<Value> {
    let services = cluster.list("Service").await?;
    let known_as = |service: &Value| {
        let name = service["spec"]["name"].as_str();
        name.unwrap_or(name_of(service)).to_owned()
    };
    let version_of = |service: &Value| service["status"]["version"].as_str().map(String::from);
    let fits = |service: &&Value| {
        let versions = wanted.version.clone().zip(version_of(service));
        known_as(service) == wanted.name && versions.is_none_or(|(a, b)| a == b)
    };
    if let Some(service) = services.iter().find(fits) {
        return Ok(service.clone());
    }
    let is_meant = |service: &&Value| {
        name_of(service) == wanted.name || service["status"]["serviceId"] == *wanted.name
    };
    let service = services.iter().find(is_meant).ok_or_else(|| {
        let advice = "name one with --service, or create it with --from DESCRIPTION";
        cluster.lacks("Service", &wanted.name, &services, advice)
    })?;
    wanted.name = known_as(service);
    if services
        .iter()
        .filter(|s| known_as(s) == wanted.name)
        .count()
        > 1
    {
        wanted.version = wanted.version.take().or(version_of(service));
    }
    Ok(service.clone())
}

impl Args {
    /// A URL is read only if need be, since it may resolve nowhere but in the cluster.
    async fn service_spec(
        &self,
        place: &str,
        plan: &mut ConfigurationPlanSpec,
    ) -> anyhow::Result<ServiceSpec> {
        let mut service = Described::service(place, &[])?;
        if !place.contains("://") || self.backend_endpoint.is_none() {
            let mut described = Described::read(place, &[]).await.context("--from")?;
            described.embed()?;
            described.remark_on(self.backend_endpoint.as_deref());
            if self.backend_endpoint.is_none() {
                plan.backend_endpoint = described.backend("--backend-endpoint")?;
            }
            service = described.service;
        }
        service.version.clone_from(&self.service_version);
        Ok(service)
    }

    fn spec(&self) -> ConfigurationPlanSpec {
        let all = |lists: &[List]| Vec::from_iter(lists.iter().flat_map(|list| list.0.clone()));
        let mut request = self.request_header_policy.clone().unwrap_or_default();
        (request.allow).extend(self.passthrough.then(|| "Authorization".into()));
        let issuers = &self.oauth2_authorization_servers;
        ConfigurationPlanSpec {
            service: ServiceRef {
                name: self.service.as_ref().unwrap_or(&self.name).clone(),
                version: self.service_version.clone(),
            },
            backend_endpoint: self.backend_endpoint.clone().unwrap_or_default(),
            backend_secret_ref: self.backend_secret.clone(),
            backend_timeout: self.backend_timeout,
            tool_exposure_mode: self.tool_exposure_mode.into(),
            included_operations: all(&self.included_operations),
            excluded_operations: all(&self.excluded_operations),
            artifacts: all(&self.included_artifacts),
            read_only: self.read_only,
            api_key: self.api_key,
            oauth2_configuration: (!issuers.is_empty()).then(|| OAuth2Configuration {
                authorization_servers: all(issuers),
                jwks_uri: self.oauth2_jwks_uri.clone(),
                scopes: all(&self.oauth2_scopes),
                static_audiences: all(&self.oauth2_static_audiences),
                ..OAuth2Configuration::default()
            }),
            allow_anonymous: self.allow_anonymous,
            header_policy: HeaderPolicy {
                request,
                response: self.response_header_policy.clone().unwrap_or_default(),
            },
            cache_policy: CachePolicy {
                ttl_ms: self.cache_ttl,
                cache_scope: self.cache_scope,
            },
            audit: self.audit,
            ..ConfigurationPlanSpec::default()
        }
    }

    fn resource(&self, spec: &ConfigurationPlanSpec) -> Value {
        let namespace = self.cluster.kubeconfig.namespace.as_deref();
        let mut plan = starter::resource("ConfigurationPlan", &self.name, namespace, spec);
        if let Some(note) = &self.description {
            plan["metadata"]["annotations"] = json!({"kubernetes.io/description": note});
        }
        plan
    }
}

fn list(text: &str) -> anyhow::Result<List> {
    if text.trim_start().starts_with('[') {
        return Ok(List(serde_json::from_str(text)?));
    }
    // Taken as one item, `DELETE /a,DELETE /b` would exclude neither.
    ensure!(
        !text.contains(','),
        "repeat the flag for each item, or give a JSON array"
    );
    Ok(List(vec![text.to_owned()]))
}

/// reShapr's command line writes a rename as `From:To`.
fn header_rules(text: &str) -> serde_json::Result<HeaderRules> {
    let mut rules: Value = serde_json::from_str(text)?;
    let renames = rules.get_mut("rename").and_then(Value::as_array_mut);
    for rename in renames.into_iter().flatten() {
        if let Some((from, to)) = rename.as_str().and_then(|text| text.split_once(':')) {
            *rename = json!({"from": from.trim(), "to": to.trim()});
        }
    }
    serde_json::from_value(rules)
}

fn cache_scope() -> impl TypedValueParser<Value = CacheScope> {
    PossibleValuesParser::new(["public", "private"])
        .try_map(|name| serde_json::from_value(Value::String(name)))
}
