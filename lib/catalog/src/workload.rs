//! A plan's `workload`, checked: whom the proxy asks before it shows or runs a tool.

use std::{collections::BTreeMap, time::Duration};

use toolgate_crds::Workload;
use url::Url;

use crate::{Bundle, Catalog, endpoint::web_url};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct Deciders {
    pub authorizer: Url,
    pub handoffs: BTreeMap<String, Url>,
    pub timeout: Duration,
}

impl Deciders {
    /// No error repeats a URL, which may hold a credential.
    pub fn new(workload: &Workload) -> Result<Self, String> {
        let handoffs = workload.handoffs.iter().map(|(name, url)| {
            let url = address(url).map_err(|why| format!("handoff {name:?}: {why}"))?;
            Ok((name.clone(), url))
        });
        Ok(Self {
            authorizer: address(&workload.authorizer)
                .map_err(|why| format!("authorizer: {why}"))?,
            handoffs: handoffs.collect::<Result<_, String>>()?,
            timeout: (workload.timeout_ms)
                .map_or(DEFAULT_TIMEOUT, |ms| Duration::from_millis(ms.get())),
        })
    }

    /// `None` for a plan without `workload`.
    pub fn of(bundle: &Bundle) -> Result<Option<Self>, String> {
        if (bundle.workload_credential.as_ref()).is_some_and(|entry| entry.obtains_tokens()) {
            return Err(
                "the entry of secretRef can have a token, a password or certificates, \
                        but no OAuth client or useElicitation"
                    .into(),
            );
        }
        bundle.plan.workload.as_ref().map(Self::new).transpose()
    }

    /// What is served, but can never work.
    pub fn warnings(&self, catalog: &Catalog) -> Vec<String> {
        if catalog.tools().is_empty() {
            return vec!["no custom tool declares workload, so the plan offers no tool".into()];
        }
        let stranded = catalog.tools().iter().filter_map(|tool| {
            let handoff = catalog.custom(tool)?.workload.as_ref()?.handoff.as_ref()?;
            (!self.handoffs.contains_key(handoff)).then(|| {
                let tool = &tool.name;
                format!("handoffs has no {handoff:?}, so every call of {tool:?} is denied")
            })
        });
        stranded.collect()
    }
}

fn address(text: &str) -> Result<Url, String> {
    let mut url = web_url(text)?;
    url.set_fragment(None);
    let uri = url.as_str().parse::<http::Uri>();
    uri.map(|_| url).map_err(|error| error.to_string())
}
