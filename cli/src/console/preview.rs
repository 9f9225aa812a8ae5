//! What a plan would serve, worked out here by the proxy's own code and with no credential.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use serde::{Serialize, de::IgnoredAny};
use serde_json::{Value, json};
use toolgate_catalog::{
    Api, Bundle, Declarations, Descriptions, Draft, Endpoint, NO_BACKEND, Reach, Resolver,
    SearchIndex, summary,
};
use toolgate_crds::{ConfigurationPlan, ToolExposureMode};
use toolgate_proxy::Gateway;

use super::{
    choices::Choices,
    error::Error,
    selection::{Chosen, Selector},
};
use crate::files::without_credentials;

/// How many custom tools a note names.
const MAX_NAMED: usize = 10;

pub struct Preview {
    api: Arc<Api>,
    draft: Draft,
    /// How this may differ from what is served.
    notes: Vec<String>,
    /// With the artifacts that compile, and notes on those that do not and on custom tools.
    settled: OnceLock<(Bundle, Vec<String>)>,
    discovery: OnceLock<Result<(Endpoint, SearchIndex, Declarations), Error>>,
}

#[derive(Serialize)]
pub struct Cost {
    mode: ToolExposureMode,
    tools: usize,
    bytes: usize,
}

impl Preview {
    pub fn new(
        resolver: &Resolver,
        plan: &ConfigurationPlan,
        descriptions: &Descriptions,
        api: Arc<Api>,
        notes: Vec<String>,
    ) -> Result<Self, Error> {
        // None of this changes a list, and it refers to Secrets that the user need not see.
        let mut plan = without_credentials(plan);
        plan.spec.oauth2 = None;
        plan.spec.backend_endpoint = NO_BACKEND.into();
        Ok(Self {
            draft: (resolver.plan(&plan, descriptions))
                .map_err(Error::unavailable)?
                .after(None),
            api,
            notes,
            settled: OnceLock::new(),
            discovery: OnceLock::new(),
        })
    }

    pub fn operations(&self) -> Value {
        let operations = self.api.operations.iter().map(|operation| {
            let (name, tags) = (&operation.name, &operation.tags);
            let summary = match operation.summary.lines().next() {
                Some(line) => line.to_owned(),
                None if operation.description.is_empty() => String::new(),
                None => summary(operation),
            };
            json!({"name": name, "summary": summary, "tags": tags, "changes": !operation.hints.read_only})
        });
        let notes = Vec::from_iter(self.notes.iter().chain(&self.settled().1));
        let (description, operations) =
            (&self.draft.bundle.description, Value::from_iter(operations));
        json!({"description": description, "notes": notes, "operations": operations})
    }

    pub fn choose(&self, rules: Choices, picks: &HashMap<String, bool>) -> Result<Chosen, Error> {
        let (api, bundle) = (&self.api, &self.draft.bundle);
        Selector { api, bundle }.choose(rules, picks)
    }

    /// The size of `tools/list` in each mode, for a caller who may use everything.
    pub fn cost(&self, choices: &Choices, gateway: &Gateway) -> Result<Vec<Cost>, Error> {
        use ToolExposureMode::{Code, Hybrid, Tools};
        let mut bundle = self.settled().0.clone();
        bundle.plan = choices.applied_to(&bundle.plan);
        let measure = |mode| {
            bundle.plan.tool_exposure_mode = mode;
            let list = gateway.tool_list(&self.endpoint(&bundle)?, &bundle.plan.limits);
            let tools: Vec<IgnoredAny> =
                serde_json::from_slice(&list).map_err(Error::unavailable)?;
            let (tools, bytes) = (tools.len(), list.len());
            Ok(Cost { mode, tools, bytes })
        };
        [Tools, Code, Hybrid].into_iter().map(measure).collect()
    }

    /// What `search_tools` would give.
    pub fn search(&self, query: &str, limit: usize) -> Result<Value, Error> {
        let (Endpoint { catalog, .. }, index, _) = self.discovery()?;
        let matches = index.search(query);
        let tools = matches.iter().take(limit).map(|position| {
            let tool = &catalog.tools()[*position];
            json!({"name": tool.name, "description": summary(catalog.operation(tool))})
        });
        Ok(json!({"tools": Value::from_iter(tools), "matched": matches.len()}))
    }

    /// What `get_api_types` would give.
    pub fn types(&self, name: &str) -> Result<String, Error> {
        let (endpoint, _, declarations) = self.discovery()?;
        let tool = (endpoint.catalog.find(name))
            .ok_or_else(|| Error::NotFound(format!("The plan offers no tool {name}.")))?;
        (declarations.of(&[tool], &[], None)).map_err(Error::unavailable)
    }

    fn discovery(&self) -> Result<&(Endpoint, SearchIndex, Declarations), Error> {
        let built = self.discovery.get_or_init(|| {
            let endpoint = self.endpoint(&self.settled().0)?;
            let catalog = &endpoint.catalog;
            let (index, declarations) = (SearchIndex::new(catalog), Declarations::new(catalog));
            Ok((endpoint, index, declarations))
        });
        built.as_ref().map_err(Error::clone)
    }

    fn settled(&self) -> &(Bundle, Vec<String>) {
        self.settled.get_or_init(|| {
            let settled = self.draft.settle(None, |bundle| {
                Endpoint::compile(bundle, self.api.clone(), Reach::Local)
            });
            let notes = settled.setbacks.iter().map(|setback| {
                let (kind, name) = (setback.problem.kind, &setback.problem.name);
                format!("The chart leaves out {kind} {name}, which has a fault or needs a Secret.")
            });
            let beyond = settled.outcome.as_ref().ok().and_then(beyond_ticks);
            (settled.bundle, notes.chain(beyond).collect())
        })
    }

    fn endpoint(&self, bundle: &Bundle) -> Result<Endpoint, Error> {
        Endpoint::compile(bundle, self.api.clone(), Reach::Local)
            .map_err(|error| Error::Invalid(format!("The plan has a fault: {error}")))
    }
}

/// Says where the ticks are not the whole of what a plan offers.
fn beyond_ticks(endpoint: &Endpoint) -> Option<String> {
    let catalog = &endpoint.catalog;
    let coded = (catalog.tools().iter()).filter(|tool| catalog.has_code(tool));
    let mut names = Vec::from_iter(coded.map(|tool| tool.name.as_str()).take(MAX_NAMED + 1));
    if let Some(last) = names.get_mut(MAX_NAMED) {
        *last = "and more";
    }
    let workload = endpoint.deciders.is_some().then(|| {
        "This plan is for workloads, so it offers no ticked operation by itself: only the custom \
         tools that declare a workload."
            .to_owned()
    });
    let code = (!names.is_empty()).then(|| {
        format!(
            "Custom tools with code stay on offer whatever is ticked, and can call withheld \
             operations: {}.",
            names.join(", ")
        )
    });
    workload.or(code)
}
