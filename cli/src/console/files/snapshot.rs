//! One configuration of `serve`, as the console shows it.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use toolgate_catalog::{Descriptions, Namespace, Resolver};
use toolgate_crds::ConfigurationPlan;
use toolgate_proxy::Gateway;

use crate::{
    console::{
        error::Error,
        preview::Preview,
        view::{Exposition, Health, Target},
    },
    files::{Compiled, Configuration},
};

pub struct Snapshot {
    pub expositions: Vec<Exposition>,
    /// Those that no Exposition shows as its cause.
    pub faults: Option<String>,
    pub plans: BTreeMap<Target, HeldPlan>,
}

pub struct HeldPlan {
    pub plan: ConfigurationPlan,
    pub file: Option<PathBuf>,
    pub preview: Result<Arc<Preview>, Error>,
}

impl Snapshot {
    pub fn of(configuration: &Configuration, served: &Compiled, gateway: &Gateway) -> Self {
        let namespaces = &configuration.manifests.resources.namespaces;
        let expositions: Vec<_> = (served.expositions.iter())
            .filter_map(|built| {
                let (address, is_served) = (&built.address, built.is_served());
                let namespace = namespaces.get(&address.namespace)?;
                let plan = &namespace
                    .expositions
                    .get(&address.name)?
                    .spec
                    .configuration_plan;
                Some(Exposition {
                    target: Target::new(&address.namespace, &address.name),
                    plan: plan.clone(),
                    health: if is_served {
                        Health::Ready
                    } else {
                        Health::Failing
                    },
                    cause: served.causes.get(&address.id).cloned().unwrap_or_default(),
                    url: Some(gateway.public_url().of(&gateway.path_of(built))),
                    mode: namespace
                        .plans
                        .get(plan)
                        .map(|plan| plan.spec.tool_exposure_mode),
                    operations: is_served.then(|| built.tool_count()),
                })
            })
            .collect();
        let mut faults = Vec::from_iter(served.faults.iter().map(ToString::to_string));
        faults.retain(|fault| expositions.iter().all(|shown| shown.cause != *fault));
        Self {
            expositions,
            faults: (!faults.is_empty()).then(|| format!("Not in effect:\n{}", faults.join("\n"))),
            plans: (namespaces.iter())
                .flat_map(|(name, namespace)| plans(configuration, name, namespace))
                .collect(),
        }
    }

    pub fn plan(&self, target: &Target) -> Result<&HeldPlan, Error> {
        (self.plans.get(target)).ok_or_else(|| target.missing("ConfigurationPlan"))
    }
}

fn plans(
    configuration: &Configuration,
    place: &str,
    namespace: &Namespace,
) -> Vec<(Target, HeldPlan)> {
    let resolver = Resolver::new(namespace);
    let descriptions: Descriptions = (namespace.services.keys())
        .filter_map(|name| Some((name.clone(), configuration.reading(place, name).good?.0)))
        .collect();
    let preview = |plan| {
        let service = resolver
            .service_of(plan, &descriptions)
            .map_err(Error::unavailable)?;
        let name = service.metadata.name.as_deref().unwrap_or_default();
        let reading = configuration.reading(place, name);
        let (_, api) = reading.good.ok_or_else(|| {
            let cause = reading.failure.unwrap_or_default();
            Error::Unavailable(format!("Service {name} has no usable description. {cause}"))
        })?;
        Preview::new(&resolver, plan, &descriptions, api, Vec::new()).map(Arc::new)
    };
    (namespace.plans.iter())
        .map(|(name, plan)| {
            let file = configuration
                .manifests
                .file_of("ConfigurationPlan", place, name);
            let held = HeldPlan {
                plan: plan.clone(),
                file: file.map(PathBuf::from),
                preview: preview(plan),
            };
            (Target::new(place, name), held)
        })
        .collect()
}
