//! The Secrets and ConfigMaps that resources refer to, and the API keys that plans ask for.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, Client, Resource,
    api::{ObjectMeta, PostParams},
};
use toolgate_catalog::{Data, Namespace, generated_key};
use toolgate_crds::{ConfigurationPlan, KeyRef};
use toolgate_pool::{Change, KeyRing};

use crate::{
    controller::Cluster,
    event::{Event, Fetch},
    jobs::{Key, Work},
    object::{Input, Metadata},
    tenant::Tenant,
};

/// Fetches what is referred to and drops the rest. Gives `false` while values are on their way:
/// they would pass for missing, and that closes endpoints.
pub fn load(cluster: &mut Cluster, namespace: &str, tenant: &mut Tenant) -> bool {
    let mut complete = true;
    for plan in tenant.resources.plans.values() {
        if let Some(at) = generated_key(plan)
            && !tenant
                .inputs
                .contains_key(&(Input::Secret, at.name.clone()))
        {
            let key = Key::new(Work::ApiKey, namespace, &at.name);
            complete &= cluster.jobs.failure(&key).is_some();
            cluster
                .jobs
                .request(key, || generate(&cluster.client, namespace, plan, at));
        }
    }
    let wanted = wanted(&tenant.resources);
    let mut dropped = Vec::new();
    for (key @ (input, name), state) in &mut tenant.inputs {
        if !wanted.contains(key) {
            dropped.extend(state.fetched.take().map(|_| key.clone()));
        } else if state.fetched != Some(state.version) {
            complete &= state.fetched.is_some();
            cluster
                .jobs
                .request(Key::new(Work::Fetch(*input), namespace, name), || {
                    let at = Fetch {
                        namespace: namespace.to_owned(),
                        name: name.clone(),
                        version: state.version,
                    };
                    fetch(cluster.client.clone(), *input, at)
                });
        }
    }
    for (input, name) in dropped {
        tenant.values(input).remove(&name);
    }
    complete
}

fn wanted(resources: &Namespace) -> HashSet<(Input, String)> {
    let entries = resources
        .secret_sources
        .values()
        .flat_map(|source| &source.spec.secrets);
    let values = entries.filter_map(|entry| Some(entry.values_from.as_ref()?.secret_ref.clone()));
    let key_of = |plan: &ConfigurationPlan| {
        plan.spec
            .api_key_secret_ref
            .clone()
            .or_else(|| generated_key(plan))
    };
    let keys = resources
        .plans
        .values()
        .filter_map(key_of)
        .map(|at| at.name);
    let maps = resources
        .services
        .values()
        .filter_map(|service| service.spec.config_map_ref.as_ref());
    let secrets = values.chain(keys).map(|name| (Input::Secret, name));
    secrets
        .chain(maps.map(|at| (Input::ConfigMap, at.name.clone())))
        .collect()
}

async fn fetch(client: Client, input: Input, at: Fetch) -> kube::Result<Vec<Event>> {
    let data = match input {
        Input::Secret => {
            let secrets = Api::<Secret>::namespaced(client, &at.namespace);
            secrets.get_opt(&at.name).await?.map(Data::from)
        }
        Input::ConfigMap => {
            let maps = Api::<ConfigMap>::namespaced(client, &at.namespace);
            maps.get_opt(&at.name).await?.map(Data::from)
        }
    };
    Ok(vec![Event::Fetched(input, at, data)])
}

/// The Secret belongs to the plan, so it goes when the plan does.
fn generate(
    client: &Client,
    namespace: &str,
    plan: &ConfigurationPlan,
    at: KeyRef,
) -> impl Future<Output = kube::Result<Vec<Event>>> + use<> {
    let secret = Secret {
        metadata: ObjectMeta {
            name: Some(at.name),
            owner_references: Some(plan.owner_ref(&()).into_iter().collect()),
            ..ObjectMeta::default()
        },
        string_data: Some([(at.key, hex::encode(KeyRing::random_key()))].into()),
        ..Secret::default()
    };
    let secrets = Api::<Secret>::namespaced(client.clone(), namespace);
    async move {
        let Secret { metadata, .. } = secrets.create(&PostParams::default(), &secret).await?;
        let created = Metadata {
            metadata,
            spec: None,
            status: None,
        };
        Ok(vec![Event::Input(
            Input::Secret,
            None,
            Change::Applied(created),
        )])
    }
}
