//! Writes a status, and the Event that marks a change.

use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event as KubeEvent},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
};
use serde_json::json;
use toolgate_crds::API_VERSION;

use super::{Health, State, Tracked, Verdict, clip};
use crate::{
    controller::Cluster,
    event::Event,
    jobs::{Key, Work},
    object::{Kind, Object},
};

/// Brings the status in line with the verdict. The write holds only for the version that was judged.
pub fn update(
    cluster: &mut Cluster,
    (kind, namespace, name): (Kind, &str, &str),
    tracked: &mut Tracked,
    verdict: &Verdict,
) {
    let Some(status) = tracked.change_for(verdict) else {
        return;
    };
    let client = &cluster.client;
    cluster
        .jobs
        .request(Key::new(Work::Status(kind), namespace, name), || {
            tracked.sent = Some(verdict.clone());
            let resource = kind.resource();
            let differs = |field: &&str| status[*field] != tracked.status[*field];
            let is_news = !matches!(verdict.health.state, State::Checking | State::Working)
                && ["message", "observedGeneration", "revision", "digest"]
                    .iter()
                    .any(differs);
            let subject = ObjectReference {
                api_version: Some(API_VERSION.to_owned()),
                kind: Some(resource.kind.clone()),
                namespace: Some(namespace.to_owned()),
                name: Some(name.to_owned()),
                uid: Some(tracked.uid.clone()),
                ..ObjectReference::default()
            };
            let event = is_news.then(|| event(subject, &verdict.health));
            let body = json!({
                "apiVersion": API_VERSION,
                "kind": resource.kind,
                "metadata": {"name": name, "resourceVersion": tracked.version.to_string()},
                "status": status,
            });
            let objects = Api::<Object>::namespaced_with(client.clone(), namespace, &resource);
            let (events, name) = (Api::namespaced(client.clone(), namespace), name.to_owned());
            async move {
                let params = PostParams::default();
                let written = objects
                    .replace_subresource("status", &name, &params, &body)
                    .await?;
                if let Some(event) = event
                    && let Err(error) = events.create(&params, &event).await
                {
                    tracing::debug!("cannot record an event for {name}: {error}");
                }
                Ok(vec![Event::Written(kind, written)])
            }
        });
}

fn event(subject: ObjectReference, health: &Health) -> KubeEvent {
    let is_fault = matches!(health.state, State::Failing | State::Stalled);
    KubeEvent {
        metadata: ObjectMeta {
            generate_name: Some("toolgate-".into()),
            ..ObjectMeta::default()
        },
        regarding: Some(subject),
        type_: Some(if is_fault { "Warning" } else { "Normal" }.into()),
        reason: Some(health.reason.into()),
        note: Some(clip(&health.message)),
        action: Some("Reconcile".into()),
        event_time: Some(MicroTime(Timestamp::now())),
        reporting_controller: Some("toolgate/operator".into()),
        reporting_instance: Some("toolgate-operator".into()),
        ..KubeEvent::default()
    }
}
