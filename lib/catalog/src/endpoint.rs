//! A bundle, compiled. The operator, the proxy and `validate` all judge a bundle by this.

mod headers;

use std::sync::Arc;

use serde_json::{Value, json};
use toolgate_crds::{ConfigurationPlanSpec, ToolExposureMode};
use url::Url;

use crate::{Api, Bundle, Catalog, Tool};
pub use headers::{RequestHeaders, ResponseHeaders};

/// Where Code Mode is on, these hide native tools of the same names from clients.
pub const CODE_MODE_TOOLS: [&str; 3] = ["search_tools", "get_api_types", "execute_code"];

/// Who can reach an endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Public,
    /// Only this machine's users: a loopback listener or standard input.
    Local,
}

/// A fault in a ConfigurationPlan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct EndpointError {
    /// A path such as `spec.backendEndpoint`.
    pub field: &'static str,
    pub cause: String,
}

pub struct Endpoint {
    pub catalog: Catalog,
    pub mode: ToolExposureMode,
    pub structured_output: bool,
    /// The backend's base URL, with no slash at the end.
    pub backend: String,
    pub request_headers: RequestHeaders,
    pub response_headers: ResponseHeaders,
}

impl Endpoint {
    pub fn compile(bundle: &Bundle, api: Arc<Api>, reach: Reach) -> Result<Self, EndpointError> {
        let plan = &bundle.plan;
        let lends_credential = bundle
            .credential
            .as_ref()
            .is_some_and(|c| c.authenticates());
        let guarded = bundle.api_key.is_some() || reach == Reach::Local;
        if lends_credential && !guarded && !plan.allow_anonymous {
            return Err(EndpointError {
                field: "spec.backendSecretRef",
                cause: "anyone who reaches this endpoint could use the backend's credential; \
                        set apiKey: true or apiKeySecretRef, or allowAnonymous: true if that is meant"
                    .into(),
            });
        }
        let (backend, request_headers, response_headers) = wiring(plan)?;
        Ok(Self {
            mode: plan.tool_exposure_mode,
            structured_output: plan.structured_output,
            backend,
            request_headers,
            response_headers,
            catalog: Catalog::new(api, &bundle.service, plan),
        })
    }

    /// Finds the faults that a plan has whatever the other resources say.
    pub fn check(plan: &ConfigurationPlanSpec) -> Result<(), EndpointError> {
        wiring(plan).map(drop)
    }

    pub fn has_code_mode(&self) -> bool {
        self.mode != ToolExposureMode::Tools
    }

    /// The native tools that `tools/list` shows, as JSON objects with commas between them.
    pub fn listing(&self) -> Vec<u8> {
        let mut listing = Vec::new();
        let shown = |tool: &&Tool| match self.mode {
            ToolExposureMode::Tools => true,
            ToolExposureMode::Code => false,
            ToolExposureMode::Hybrid => !CODE_MODE_TOOLS.contains(&tool.name.as_str()),
        };
        for tool in self.catalog.tools().iter().filter(shown) {
            if !listing.is_empty() {
                listing.push(b',');
            }
            serde_json::to_writer(&mut listing, &self.definition(tool))
                .expect("a JSON value can be written to memory");
        }
        listing
    }

    fn definition(&self, tool: &Tool) -> Value {
        let catalog = &self.catalog;
        let hints = tool.hints;
        let mut definition = json!({
            "name": tool.name,
            "title": catalog.title(tool),
            "description": catalog.description(tool),
        });
        definition["inputSchema"] = catalog.input_schema(tool);
        if self.structured_output {
            definition["outputSchema"] = catalog.output_schema(tool);
        }
        definition["annotations"] = json!({
            "readOnlyHint": hints.read_only,
            "destructiveHint": hints.destructive,
            "idempotentHint": hints.idempotent,
        });
        definition
    }
}

fn wiring(
    plan: &ConfigurationPlanSpec,
) -> Result<(String, RequestHeaders, ResponseHeaders), EndpointError> {
    let fault = |field| move |cause| EndpointError { field, cause };
    let policy = &plan.header_policy;
    Ok((
        base_url(&plan.backend_endpoint).map_err(fault("spec.backendEndpoint"))?,
        RequestHeaders::new(&policy.request).map_err(fault("spec.headerPolicy.request"))?,
        ResponseHeaders::new(&policy.response).map_err(fault("spec.headerPolicy.response"))?,
    ))
}

/// No cause repeats the URL, which may hold a credential.
fn base_url(text: &str) -> Result<String, String> {
    let expected = "give an http or https URL, such as https://api.example.com/v1";
    let url = Url::parse(text).map_err(|error| format!("{error}; {expected}"))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(expected.into());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("a URL cannot hold credentials; put them in a SecretSource entry".into());
    }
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
