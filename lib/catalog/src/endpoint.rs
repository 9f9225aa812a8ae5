//! A bundle, compiled. The operator, the proxy and `validate` all judge a bundle by this.

mod credentials;
mod gate;
mod headers;
mod paths;
mod policy;

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};
use toolgate_crds::{ConfigurationPlanSpec, ToolExposureMode};
use url::Url;

use crate::{
    Api, ArtifactError, Artifacts, Bundle, Catalog, Custom, Deciders, Filter, Filters, Format,
    Target, Tool,
    content::{self, Content, Found},
    custom, filter, grpc,
};
pub(crate) use gate::Gate;
pub use gate::Identity;
pub use headers::{RequestHeaders, ResponseHeaders};
use paths::Paths;
pub use policy::Policies;

/// Where Code Mode is on, these hide native tools of the same names from clients.
pub const CODE_MODE_TOOLS: [&str; 3] = ["search_tools", "get_api_types", "execute_code"];

/// Who can reach an endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Public,
    /// Only this machine's users: a loopback listener or standard input.
    Local,
}

/// A fault in a ConfigurationPlan, or in one of its artifacts.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{field}: {cause}", .artifact.as_ref().map_or(String::new(), |(kind, name)| format!("{kind} {name}: ")))]
pub struct EndpointError {
    /// The kind and name of the artifact that has to change, if it is not the plan.
    pub artifact: Option<(&'static str, String)>,
    /// A path such as `spec.backendEndpoint`.
    pub field: String,
    pub cause: String,
}

impl From<ArtifactError> for EndpointError {
    fn from(error: ArtifactError) -> Self {
        Self {
            artifact: Some((error.kind, error.name)),
            field: error.field,
            cause: error.cause,
        }
    }
}

impl Artifacts {
    /// Finds the faults that artifacts have whatever the plan and the description say.
    pub fn check(&self) -> Result<(), ArtifactError> {
        custom::compile(self)?;
        content::check(self)?;
        filter::check(self)
    }
}

pub struct Endpoint {
    pub catalog: Catalog,
    pub mode: ToolExposureMode,
    pub structured_output: bool,
    /// The backend's base URL, with no slash at the end; for GraphQL, the endpoint as it is.
    pub backend: String,
    pub request_headers: RequestHeaders,
    pub response_headers: ResponseHeaders,
    pub policies: Policies,
    pub filters: Filters,
    pub content: Arc<Content>,
    pub deciders: Option<Deciders>,
    pub read_only: bool,
    /// Whether its callers may use a backend's credential: they are known, or the plan says so.
    pub may_lend: bool,
    /// Whether it makes no difference which operation the backend takes a call for.
    treats_all_alike: bool,
    paths: OnceLock<Paths>,
    slips: Vec<(&'static str, String)>,
}

impl Endpoint {
    pub fn compile(bundle: &Bundle, api: Arc<Api>, reach: Reach) -> Result<Self, EndpointError> {
        let plan = &bundle.plan;
        credentials::check(bundle, reach)?;
        let (backend, request_headers, response_headers) = wiring(plan, api.format)?;
        let mut catalog =
            Catalog::new(api, &bundle.service, plan).with_custom_tools(&bundle.artifacts, plan)?;
        let filters = Filters::new(&bundle.artifacts, &catalog)?;
        catalog.describe_filtered(&filters);
        let policies =
            Policies::new(&plan.tool_policies, &catalog).map_err(fault("spec.toolPolicies"))?;
        Ok(Self {
            treats_all_alike: catalog.offers_every_operation()
                && policies.positions() == 0
                && filters.is_empty(),
            policies,
            filters,
            // An authorizer is asked only about tools, so nothing else may be served behind it.
            content: match plan.workload {
                None => Content::new(&bundle.artifacts, &catalog)?.into(),
                Some(_) => Arc::default(),
            },
            deciders: Deciders::of(bundle).map_err(fault("spec.workload"))?,
            paths: OnceLock::new(),
            slips: catalog.slips(&bundle.service, plan),
            read_only: plan.read_only,
            may_lend: credentials::may_lend(bundle, reach),
            mode: plan.tool_exposure_mode,
            structured_output: plan.structured_output,
            backend,
            request_headers,
            response_headers,
            catalog,
        })
    }

    /// Finds the faults that a plan has whatever the other resources say.
    pub fn check(plan: &ConfigurationPlanSpec) -> Result<(), EndpointError> {
        Policies::gates(&plan.tool_policies).map_err(fault("spec.toolPolicies"))?;
        plan.workload
            .as_ref()
            .map(Deciders::new)
            .transpose()
            .map_err(fault("spec.workload"))?;
        // Any address will do for gRPC that does for another format.
        wiring(plan, Format::Grpc).map(drop)
    }

    /// Fields of the plan that do not do all that they seem to, each with the reason.
    pub fn warnings(&self) -> Vec<(&'static str, String)> {
        let unmatched = self.policies.unmatched.iter();
        let policies =
            unmatched.map(|pattern| format!("{pattern:?} matches no tool, so it guards nothing"));
        let artifacts = self
            .filters
            .unmatched
            .iter()
            .chain(&self.content.warnings)
            .cloned();
        let workload = self
            .deciders
            .iter()
            .flat_map(|deciders| deciders.warnings(&self.catalog));
        (self.slips.iter().cloned())
            .chain(policies.map(|note| ("spec.toolPolicies", note)))
            .chain(artifacts.map(|note| ("spec.artifacts", note)))
            .chain(workload.map(|note| ("spec.workload", note)))
            .collect()
    }

    /// Every scope that some policy or offered tool asks for.
    pub fn scopes(&self) -> impl Iterator<Item = &String> {
        self.policies.scopes(&self.catalog)
    }

    /// What custom tools declare of other Services: the tool, its definition and its target.
    pub fn foreign_tools(&self) -> impl Iterator<Item = (&Tool, &Custom, &Target)> {
        self.catalog.customs().flat_map(|(tool, custom)| {
            let foreign = custom
                .targets()
                .iter()
                .filter(|target| target.service.is_some());
            foreign.map(move |target| (tool, custom, target))
        })
    }

    /// Where the tools stand whose policies and filters hold for reading a resource at `path` from
    /// the backend. `None` if it is not to be read at all.
    pub fn tools_at(&self, found: &Found, path: &str) -> Option<Vec<usize>> {
        self.paths().tools_at(path, &found.declared_path()?)
    }

    /// The other tools that the backend may take a call to `path` for; `None` for an operation that
    /// is not offered. Where the plan treats all operations alike, that does not matter.
    pub fn taken_for(&self, tool: &Tool, path: &str) -> Vec<Option<&Tool>> {
        if self.treats_all_alike {
            return Vec::new();
        }
        let others = self.paths().taken_for(self.catalog.position(tool), path);
        let tool_at = |position: Option<usize>| Some(&self.catalog.all()[position?]);
        others.into_iter().map(tool_at).collect()
    }

    fn paths(&self) -> &Paths {
        self.paths.get_or_init(|| Paths::new(&self.catalog))
    }

    pub fn filter_of(&self, tool: &Tool) -> Option<&Arc<Filter>> {
        self.catalog.filter_of(&self.filters, tool)
    }

    /// Whether a tool's answers come as structured content too. A handler decides that itself.
    pub fn is_structured(&self, tool: &Tool) -> bool {
        match self.catalog.custom(tool) {
            Some(custom) => {
                custom.output.is_some() || self.structured_output && !custom.is_handler()
            }
            None => self.structured_output,
        }
    }

    pub fn has_code_mode(&self) -> bool {
        self.mode != ToolExposureMode::Tools
    }

    /// The native tools that `tools/list` shows.
    pub fn listed(&self) -> impl Iterator<Item = &Tool> {
        self.catalog.tools().iter().filter(|tool| match self.mode {
            ToolExposureMode::Tools => true,
            ToolExposureMode::Code => false,
            ToolExposureMode::Hybrid => !CODE_MODE_TOOLS.contains(&tool.name.as_str()),
        })
    }

    /// A tool as `tools/list` shows it.
    pub fn definition(&self, tool: &Tool) -> Value {
        let catalog = &self.catalog;
        let hints = tool.hints;
        let mut definition = json!({
            "name": tool.name,
            "title": catalog.title(tool),
            "description": catalog.description(tool),
        });
        definition["inputSchema"] = catalog.input_schema(tool);
        let custom = catalog.custom(tool);
        let written = custom.and_then(|custom| custom.output.as_ref());
        if let Some(output) = written.filter(|_| self.filter_of(tool).is_none()) {
            definition["outputSchema"] = output.schema.clone();
        } else if self.is_structured(tool) {
            definition["outputSchema"] = catalog.output_schema(tool);
        }
        definition["annotations"] = json!({
            "readOnlyHint": hints.read_only,
            "destructiveHint": hints.destructive,
            "idempotentHint": hints.idempotent,
        });
        if let Some(custom) = custom {
            custom.describe(&mut definition);
        }
        self.content.decorate(&tool.name, &mut definition);
        definition
    }
}

fn fault(field: &'static str) -> impl Fn(String) -> EndpointError {
    move |cause| EndpointError {
        artifact: None,
        field: field.into(),
        cause,
    }
}

fn wiring(
    plan: &ConfigurationPlanSpec,
    format: Format,
) -> Result<(String, RequestHeaders, ResponseHeaders), EndpointError> {
    if let Some(oauth) = &plan.oauth2_configuration {
        credentials::check_issuers(oauth).map_err(fault("spec.oauth2Configuration"))?;
    }
    let policy = &plan.header_policy;
    Ok((
        backend_url(&plan.backend_endpoint, format).map_err(fault("spec.backendEndpoint"))?,
        RequestHeaders::new(&policy.request).map_err(fault("spec.headerPolicy.request"))?,
        ResponseHeaders::new(&policy.response).map_err(fault("spec.headerPolicy.response"))?,
    ))
}

/// No cause repeats the URL, which may hold a credential.
pub(crate) fn web_url(text: &str) -> Result<Url, String> {
    let expected = "give an http or https URL, such as https://api.example.com/v1";
    let url = Url::parse(text).map_err(|error| format!("{error}; {expected}"))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(expected.into());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("a URL cannot hold credentials; put them in a SecretSource entry".into());
    }
    Ok(url)
}

fn backend_url(text: &str, format: Format) -> Result<String, String> {
    match format {
        Format::OpenApi => base_url(text),
        // Servers tell `/graphql` from `/graphql/`.
        Format::GraphQl => base_url(text).and(web_url(text)).map(String::from),
        Format::Grpc => base_url(&grpc::address(text)),
    }
}

fn base_url(text: &str) -> Result<String, String> {
    let url = web_url(text)?;
    if url.query().is_some() || url.fragment().is_some() {
        return Err("a base URL cannot have a query or a fragment".into());
    }
    let base = url.as_str().trim_end_matches('/');
    base.parse::<http::Uri>().map_err(|e| e.to_string())?;
    Ok(base.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_keeps_its_path_and_loses_its_last_slash() {
        assert_eq!(
            base_url("HTTP://Shop:80/a/v2/").unwrap(),
            "http://shop/a/v2"
        );
        assert_eq!(base_url("https://shop").unwrap(), "https://shop");
    }

    #[test]
    fn a_refused_base_url_is_not_repeated() {
        for url in [
            "http://me:hush@shop",
            "http://shop?key=hush",
            "hush:80",
            "/hush",
        ] {
            assert!(!base_url(url).unwrap_err().contains("hush"), "{url}");
        }
    }
}
