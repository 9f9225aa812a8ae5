//! Resources in a cluster, read and changed with the user's own rights.

mod description;
mod previews;
mod refusal;
mod relay;

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams, PostParams},
};
use serde::Deserialize;
use serde_json::json;
use toolgate_crds::{ConfigurationPlan, ExpositionStatus, Phase};

use super::{
    Args,
    choices::{Change, Choices},
    error::Error,
    manifest,
    view::{Exposition, Health, Home, Overview, Plan, Target},
};
use refusal::attempt;

/// The operator's writes of status also make a patch conflict.
const SAVE_ATTEMPTS: usize = 5;

pub struct Cluster {
    client: Client,
    context: Option<String>,
    /// Whether the user named the client's namespace, and so wants no other.
    is_confined: bool,
    gateway_namespace: String,
    allow_loopback: bool,
    cache: previews::Cache,
}

impl Cluster {
    pub async fn connect(args: &Args) -> anyhow::Result<Self> {
        Ok(Self {
            client: args.cluster.client().await?,
            context: args.cluster.context_name(),
            is_confined: args.cluster.namespace.is_some(),
            gateway_namespace: args.gateway_namespace.clone(),
            allow_loopback: args.allow_loopback,
            cache: previews::Cache::default(),
        })
    }

    pub async fn overview(&self) -> Result<Overview, Error> {
        let namespace = self.client.default_namespace();
        // The page asks again and again, and the API server's cache is fresh enough for that.
        let params = ListParams::default().match_any();
        let kind = ApiResource::erase::<toolgate_crds::Exposition>(&());
        let (mut notice, mut all) = (None, None);
        if !self.is_confined {
            let api = Api::<DynamicObject>::all_with(self.client.clone(), &kind);
            match attempt("list Expositions", api.list(&params)).await {
                Err(Error::Forbidden(_)) => {
                    notice = Some(format!(
                        "You may not list Expositions in all namespaces, so these are those of \
                         {namespace}. Start the console with --namespace for another."
                    ));
                }
                outcome => all = Some(outcome?),
            }
        }
        let context = self.context.as_deref().unwrap_or("This cluster");
        let (place, list, plans) = match all {
            Some(list) => {
                let kind = ApiResource::erase::<ConfigurationPlan>(&());
                let plans = Api::all_with(self.client.clone(), &kind);
                (format!("{context} · all namespaces"), list, plans)
            }
            None => {
                let api = self.objects::<toolgate_crds::Exposition>(namespace);
                let action = format!("list Expositions in namespace {namespace} (--namespace)");
                let list = attempt(&action, api.list(&params)).await?;
                let plans = self.objects::<ConfigurationPlan>(namespace);
                (format!("{context} · {namespace}"), list, plans)
            }
        };
        // Without this right, plans still open from their Expositions.
        let plans = attempt("list plans", plans.list_metadata(&params)).await;
        Ok(Overview {
            place,
            notice,
            expositions: list.iter().map(exposition).collect(),
            plans: plans.iter().flatten().map(target_of).collect(),
        })
    }

    pub async fn exposition(&self, target: &Target) -> Result<Exposition, Error> {
        Ok(exposition(
            &self.get::<toolgate_crds::Exposition>(target).await?,
        ))
    }

    pub async fn plan(&self, target: &Target) -> Result<Plan, Error> {
        let (plan, writable) = tokio::join!(
            self.get::<ConfigurationPlan>(target),
            self.may_patch(target)
        );
        view(&plan?, writable)
    }

    pub async fn yaml(&self, target: &Target, change: &Change) -> Result<String, Error> {
        let plan = self.get::<ConfigurationPlan>(target).await?;
        let wanted = change.rebased(&choices(&plan)?)?;
        manifest::yaml(&plan.metadata, plan.data["spec"].clone(), &wanted)
    }

    pub async fn save(&self, target: &Target, change: &Change) -> Result<Plan, Error> {
        let api = self.objects::<ConfigurationPlan>(&target.namespace);
        let params = PatchParams {
            field_manager: Some("toolgate-console".into()),
            ..PatchParams::default()
        };
        let action = format!("change ConfigurationPlan {target}");
        for _ in 0..SAVE_ATTEMPTS {
            let plan = self.get::<ConfigurationPlan>(target).await?;
            let current = choices(&plan)?;
            let patch = Patch::Merge(json!({
                "metadata": {"resourceVersion": plan.resource_version()},
                "spec": change.rebased(&current)?.patch_of(&current),
            }));
            match attempt(&action, api.patch(&target.name, &params, &patch)).await {
                Err(Error::Conflict(_)) => {}
                outcome => return view(&outcome?, true),
            }
        }
        Err(Error::Conflict("the plan"))
    }

    /// Only for a notice: the API server decides when the user saves.
    async fn may_patch(&self, plan: &Target) -> bool {
        let attributes = ResourceAttributes {
            group: Some(ConfigurationPlan::group(&()).into()),
            resource: Some(ConfigurationPlan::plural(&()).into()),
            namespace: Some(plan.namespace.clone()),
            name: Some(plan.name.clone()),
            verb: Some("patch".into()),
            ..ResourceAttributes::default()
        };
        let review = SelfSubjectAccessReview {
            spec: SelfSubjectAccessReviewSpec {
                resource_attributes: Some(attributes),
                ..SelfSubjectAccessReviewSpec::default()
            },
            ..SelfSubjectAccessReview::default()
        };
        let (api, params) = (Api::all(self.client.clone()), PostParams::default());
        let answer = attempt("ask for your rights", api.create(&params, &review)).await;
        (answer.ok().and_then(|answer| answer.status)).is_none_or(|status| status.allowed)
    }

    async fn get<K: Resource<DynamicType = ()>>(
        &self,
        target: &Target,
    ) -> Result<DynamicObject, Error> {
        let (api, kind) = (self.objects::<K>(&target.namespace), K::kind(&()));
        let found = attempt(&format!("read {kind} {target}"), api.get_opt(&target.name)).await?;
        found.ok_or_else(|| target.missing(&kind))
    }

    /// Untyped, so that one object with a field of another release hides no others.
    fn objects<K: Resource<DynamicType = ()>>(&self, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(
            self.client.clone(),
            namespace,
            &ApiResource::erase::<K>(&()),
        )
    }
}

fn target_of(object: &impl Resource) -> Target {
    Target::new(&object.namespace().unwrap_or_default(), &object.name_any())
}

fn exposition(object: &DynamicObject) -> Exposition {
    let status = ExpositionStatus::deserialize(&object.data["status"]).unwrap_or_default();
    let progress = status.progress;
    let (health, cause) = match progress.status {
        _ if progress.observed_generation != object.metadata.generation => {
            let cause = "The operator has not seen this version yet. If that lasts, check that it \
                         runs and watches this namespace.";
            (Health::Waiting, cause.into())
        }
        Some(Phase::Ready) => (Health::Ready, String::new()),
        Some(Phase::Error) => (Health::Failing, progress.message),
        _ => (Health::Waiting, progress.message),
    };
    let plan = object.data["spec"]["configurationPlan"].as_str();
    Exposition {
        target: target_of(object),
        plan: plan.unwrap_or_default().to_owned(),
        health,
        cause,
        url: status.url,
        mode: status.mode,
        operations: status.operations,
    }
}

fn choices(plan: &DynamicObject) -> Result<Choices, Error> {
    Choices::deserialize(&plan.data["spec"]).map_err(Error::unavailable)
}

fn view(plan: &DynamicObject, writable: bool) -> Result<Plan, Error> {
    let service = plan.data["spec"]["service"]["name"].as_str();
    Ok(Plan {
        service: service.unwrap_or_default().to_owned(),
        choices: choices(plan)?,
        owner: manifest::owner(&plan.metadata),
        home: Home::Cluster { writable },
    })
}
