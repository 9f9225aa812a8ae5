//! A plan as Git has it: who applies it from there, and the YAML to commit.

use serde_json::{Value, json};
use toolgate_catalog::Endpoint;
use toolgate_crds::{API_VERSION, ConfigurationPlanSpec, ObjectMeta};

use super::{choices::Choices, error::Error, view::Owner};
use crate::output;

const HIDDEN: &str = "<hidden>";

/// Labels and annotations that are added on the way into the cluster.
const ADDED: [&str; 7] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/instance",
    "kustomize.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/name",
    "meta.helm.sh/release-",
    "argocd.argoproj.io/installation-id",
];

pub fn owner(metadata: &ObjectMeta) -> Option<Owner> {
    let maps = [&metadata.labels, &metadata.annotations]
        .into_iter()
        .flatten();
    let marked = |key: &str| maps.clone().find_map(|map| map.get(key));
    // Flux installs charts as Helm does, so Helm comes last.
    let marks = [
        ("Argo CD", "Application", "argocd.argoproj.io/tracking-id"),
        ("Argo CD", "Application", "argocd.argoproj.io/instance"),
        ("Flux", "Kustomization", "kustomize.toolkit.fluxcd.io/name"),
        ("Flux", "HelmRelease", "helm.toolkit.fluxcd.io/name"),
        ("Helm", "release", "meta.helm.sh/release-name"),
    ];
    let by_mark = marks.into_iter().find_map(|(tool, kind, key)| {
        let name = marked(key)?.split(':').next()?;
        let source = Some(format!("{kind} {name}"));
        Some(Owner { tool, source })
    });
    // Argo CD before version 3 sets only a label that many others set too.
    let by_manager = || {
        let mut entries = metadata.managed_fields.iter().flatten();
        let tool = entries.find_map(|entry| match entry.manager.as_deref()? {
            "argocd-controller" | "argocd-application-controller" => Some("Argo CD"),
            "kustomize-controller" | "helm-controller" => Some("Flux"),
            _ => None,
        })?;
        Some(Owner { tool, source: None })
    };
    by_mark.or_else(by_manager)
}

/// The whole plan, with `choices` in the place of its own.
pub fn yaml(metadata: &ObjectMeta, mut spec: Value, choices: &Choices) -> Result<String, Error> {
    let current = serde_json::from_value(spec.clone()).map_err(Error::unavailable)?;
    if let Value::Object(fields) = &mut spec {
        fields.extend(choices.patch_of(&current));
        fields.retain(|_, value| !value.is_null());
        // No plan is served with a credential in one of these, but it can be stored.
        for (field, value) in fields {
            if field == "oauth2"
                || field == "backendEndpoint" && value.as_str().is_some_and(has_secret)
            {
                *value = HIDDEN.into();
            }
        }
    }
    let [labels, annotations] = [&metadata.labels, &metadata.annotations].map(|map| {
        let mut map = map.clone()?;
        map.retain(|key, _| !ADDED.iter().any(|added| key.starts_with(added)));
        (!map.is_empty()).then_some(map)
    });
    let metadata = ObjectMeta {
        name: metadata.name.clone(),
        namespace: metadata.namespace.clone(),
        labels,
        annotations,
        ..ObjectMeta::default()
    };
    let kind = "ConfigurationPlan";
    let plan = json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec});
    output::yaml(&plan).map_err(Error::unavailable)
}

/// A URL that can be served has these signs only in its path.
fn has_secret(url: &str) -> bool {
    let plan = ConfigurationPlanSpec {
        backend_endpoint: url.to_owned(),
        ..ConfigurationPlanSpec::default()
    };
    url.contains(['@', '?']) && Endpoint::check(&plan).is_err()
}
