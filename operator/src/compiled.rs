//! What the compiler makes of a plan. Nothing in that depends on the Exposition.

use std::sync::Arc;

use toolgate_catalog::{
    Api, Bundle, CODE_MODE_TOOLS, Credential, Draft, Endpoint, EndpointError, Reach, Setback,
    Settled,
};
use toolgate_outbound::Client;
use toolgate_pool::packed_size;
use toolgate_sources::client_options;

use crate::status::{Health, Notice};

/// A bundle that could not be stored would leave the old one serving. A Secret holds 1 MiB.
const MAX_PACKED_BYTES: usize = 960 << 10;
const MAX_BUNDLE_BYTES: usize = 8 << 20;

pub struct Compiled {
    pub draft: Draft,
    pub setbacks: Vec<Setback>,
    pub summary: Result<Summary, Health>,
    /// This plan's bundle or, if it does not compile, the last one that did.
    pub last_good: Option<Arc<Bundle>>,
}

pub struct Summary {
    pub operations: usize,
    pub tools: usize,
    pub tool_list_bytes: usize,
    pub endpoint: Endpoint,
}

impl Summary {
    /// Says which fields of the plan do less than they seem to.
    pub fn warning(&self) -> Option<Notice> {
        let describe = |(field, why)| format!("{field}: {why}");
        let all: Vec<_> = self.endpoint.warnings().into_iter().map(describe).collect();
        (!all.is_empty()).then(|| Notice::raised("Warning", "NoEffect", all.join("; ")))
    }
}

impl Compiled {
    pub fn new(draft: Draft, last_good: Option<Arc<Bundle>>, api: &Arc<Api>) -> Self {
        let before = last_good.as_deref();
        let Settled {
            bundle,
            setbacks,
            outcome,
        } = draft.concerning(api).settle(before, |bundle| {
            check_size(bundle, before)?;
            compile(bundle, api.clone())
        });
        Self {
            draft,
            setbacks,
            last_good: outcome.is_ok().then(|| bundle.into()).or(last_good),
            summary: outcome.map_err(|problem| Health::of(&problem, "ConfigurationPlan")),
        }
    }

    /// Says which artifacts are not served as they are written.
    pub fn notice(&self) -> Option<Notice> {
        let describe = |setback: &Setback| {
            let (kind, name) = (setback.problem.kind, &setback.problem.name);
            format!("{kind} {name} is not ready, and {}", setback.consequence())
        };
        let all: Vec<_> = self.setbacks.iter().map(describe).collect();
        (!all.is_empty())
            .then(|| Notice::raised("ArtifactStale", "ArtifactNotReady", all.join("; ")))
    }
}

fn check_size(bundle: &Bundle, before: Option<&Bundle>) -> Result<(), EndpointError> {
    let json = serde_json::to_vec(bundle).unwrap_or_default();
    let limit = if json.len() > MAX_BUNDLE_BYTES {
        format!("{} MiB", MAX_BUNDLE_BYTES >> 20)
    } else if json.len() > MAX_PACKED_BYTES && packed_size(&json) > MAX_PACKED_BYTES {
        format!("{} KiB when compressed", MAX_PACKED_BYTES >> 10)
    } else {
        return Ok(());
    };
    let artifact = (bundle.artifacts).largest_change(before.map(|before| &before.artifacts));
    let fix = match artifact {
        Some(_) => "serve large content with remoteContent, or have the plan name fewer artifacts",
        None => "select operations by pattern or tag",
    };
    Err(EndpointError {
        artifact,
        field: "spec".into(),
        cause: format!("with its credentials and artifacts, the plan is over {limit}; {fix}"),
    })
}

fn compile(bundle: &Bundle, api: Arc<Api>) -> Result<Summary, EndpointError> {
    // Found here, a bad certificate takes no place among the failures that a proxy can report.
    let is_fixed = |c: &&Credential| c.variables().is_ok_and(|names| names.is_empty());
    if let Some(credential) = bundle.credential.as_ref().filter(is_fixed) {
        Client::new(client_options(credential, false)).map_err(|error| EndpointError {
            artifact: None,
            field: "spec.backendSecretRef".into(),
            cause: error.to_string(),
        })?;
    }
    let endpoint = Endpoint::compile(bundle, api, Reach::Public)?;
    let sizes: Vec<usize> = (endpoint.listed())
        .map(|tool| endpoint.definition(tool).to_string().len())
        .collect();
    let brackets_and_commas = 2 + sizes.len().saturating_sub(1);
    let built_in = if endpoint.has_code_mode() {
        CODE_MODE_TOOLS.len()
    } else {
        0
    };
    Ok(Summary {
        operations: endpoint.catalog.tools().len(),
        tools: sizes.len() + built_in,
        tool_list_bytes: sizes.iter().sum::<usize>() + brackets_and_commas,
        endpoint,
    })
}
