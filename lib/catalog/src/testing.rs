//! What unit tests share: descriptions that are written out, and generated JSON.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;
use toolgate_crds::ConfigurationPlanSpec;
use url::Url;

use crate::{Api, BundledService, Catalog, Description, DescriptionError, LoadError, Loader};

/// Documents by URL. One that reads `unavailable` is.
struct Documents<'a>(&'a [(&'a str, &'a str)]);

impl Loader for Documents<'_> {
    async fn load(&self, url: &Url) -> Result<Bytes, LoadError> {
        match self.0.iter().find(|(known, _)| *known == url.as_str()) {
            Some((_, "unavailable")) => Err(LoadError::Unavailable("status 503".into())),
            Some((_, text)) => Ok(Bytes::copy_from_slice(text.as_bytes())),
            None => Err(LoadError::NotFound("no such document".into())),
        }
    }
}

/// The first document is the entry.
pub fn gather(documents: &[(&str, &str)]) -> Result<Description, DescriptionError> {
    let entry = Url::parse(documents[0].0).unwrap();
    Description::gather(&entry, &Documents(documents))
        .now_or_never()
        .unwrap()
}

pub fn compile(text: &str) -> Result<Api, DescriptionError> {
    // By way of the stored form, as on a proxy.
    let stored = gather(&[("inline:///api", text)])?.to_bytes();
    Api::compile(&Description::from_bytes(&stored)?)
}

/// Every operation of a description in YAML or JSON.
pub fn catalog(text: &str) -> Catalog {
    let api = Arc::new(compile(text).unwrap());
    Catalog::new(
        api,
        &BundledService::default(),
        &ConfigurationPlanSpec::default(),
    )
}

/// The same cases on every run.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Nested JSON, from these keys and scalars.
pub fn json_of(
    keys: impl Strategy<Value = String> + Clone + 'static,
    scalars: impl Strategy<Value = Value> + 'static,
) -> impl Strategy<Value = Value> {
    scalars.prop_recursive(5, 48, 4, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            3 => prop::collection::vec((keys.clone(), inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}
