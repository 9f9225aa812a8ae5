//! Gathers from the cluster what a plan's preview needs.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::future::join_all;
use kube::{
    Api, Resource, ResourceExt,
    api::{DynamicObject, ListParams},
};
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use toolgate_catalog::{Attachment, Described, Descriptions, Namespace, Resolver};
use toolgate_crds::{ArtifactKind, ConfigurationPlan, Service};

use super::{Cluster, attempt, description::Loaded};
use crate::console::{error::Error, preview::Preview, view::Target};

/// How many plans' descriptions stay in memory.
const MAX_KEPT: usize = 8;

pub type Cache = Mutex<BTreeMap<Target, Kept>>;

#[derive(Clone)]
pub struct Kept {
    /// Of the plan.
    generation: Option<i64>,
    loaded: Loaded,
    preview: Arc<Preview>,
}

impl Cluster {
    /// Unless `afresh`, only a change of the plan has the Service and its artifacts read again.
    pub async fn preview(&self, target: &Target, afresh: bool) -> Result<Arc<Preview>, Error> {
        let kept = self.cache.lock().await.get(target).cloned();
        let plan = self.get::<ConfigurationPlan>(target).await?;
        let generation = plan.metadata.generation;
        if let Some(kept) = kept
            .as_ref()
            .filter(|kept| !afresh && kept.generation == generation)
        {
            return Ok(kept.preview.clone());
        }
        let mut plan: ConfigurationPlan = plan.try_parse().map_err(|_| {
            Error::Invalid("The plan has a field that this release does not know.".into())
        })?;
        let mut namespace = Namespace {
            services: self.all(&target.namespace).await?,
            ..Namespace::default()
        };
        let mut descriptions: Descriptions =
            namespace.services.values().filter_map(described).collect();
        let service = (Resolver::new(&namespace).service_of(&plan, &descriptions))
            .map_err(Error::unavailable)?
            .clone();
        let served = described(&service).map(|(_, described)| described.digest);
        let loaded = match kept {
            Some(Kept { loaded, .. }) if Some(&loaded.digest) == served.as_ref() => loaded,
            _ => self.description(&service, served.as_deref()).await?,
        };
        let entry = descriptions.entry(service.name_any()).or_insert(Described {
            digest: String::new(),
            version: loaded.api.version.clone(),
        });
        entry.digest = loaded.digest.clone();

        let mut notes = Vec::from_iter(self.add_artifacts(&target.namespace, &mut namespace).await);
        if !notes.is_empty() {
            plan.spec.artifacts.clear();
        }
        if served.is_some_and(|served| served != loaded.digest) {
            notes.push(
                "The description, as read just now, differs from the one that is served.".into(),
            );
        }
        let resolver = Resolver::new(&namespace);
        let preview = Arc::new(Preview::new(
            &resolver,
            &plan,
            &descriptions,
            loaded.api.clone(),
            notes,
        )?);
        let mut cache = self.cache.lock().await;
        if cache.len() >= MAX_KEPT && !cache.contains_key(target) {
            cache.pop_first();
        }
        let kept = Kept {
            generation,
            loaded,
            preview: preview.clone(),
        };
        cache.insert(target.clone(), kept);
        Ok(preview)
    }

    /// The objects of a kind that this release can read, by name.
    pub(super) async fn all<K>(&self, namespace: &str) -> Result<BTreeMap<String, K>, Error>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        let action = format!("list {}s in namespace {namespace}", K::kind(&()));
        let list = attempt(
            &action,
            self.objects::<K>(namespace).list(&ListParams::default()),
        )
        .await?;
        let parsed = |object: DynamicObject| Some((object.name_any(), object.try_parse().ok()?));
        Ok(list.into_iter().filter_map(parsed).collect())
    }

    /// Gives a note if some could not be listed.
    async fn add_artifacts(&self, name: &str, namespace: &mut Namespace) -> Option<String> {
        let list = |kind: ArtifactKind| async move {
            let api =
                Api::<DynamicObject>::namespaced_with(self.client.clone(), name, &kind.resource());
            (
                kind,
                attempt("list artifacts", api.list(&ListParams::default())).await,
            )
        };
        let mut unlisted = Vec::new();
        for (kind, outcome) in join_all(ArtifactKind::ALL.map(list)).await {
            let Ok(objects) = outcome else {
                unlisted.push(kind.name());
                continue;
            };
            for object in objects {
                let spec = object.data["spec"].to_string();
                let artifact = Attachment::stored(kind, &object.metadata, &spec);
                namespace
                    .artifacts
                    .insert((kind, object.name_any()), artifact.into());
            }
        }
        let kinds = unlisted.join(", ");
        (!kinds.is_empty()).then(|| format!("The chart leaves out what you cannot list: {kinds}."))
    }
}

/// What the operator says of a Service's description.
fn described(service: &Service) -> Option<(String, Described)> {
    let status = service.status.as_ref()?;
    let described = Described {
        digest: status.digest.clone()?,
        version: status.version.clone(),
    };
    Some((service.name_any(), described))
}
