//! Follows the references between the resources of one namespace. Nothing here does I/O, so the
//! operator and the commands that read files agree on every answer.

mod artifacts;
mod attachment;
mod draft;
mod fallback;
mod guards;
mod problem;
mod resources;
mod secrets;
mod source;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc};

use toolgate_crds::{
    ConfigurationPlan, DEFAULT_GATEWAY_GROUP, Exposition, GatewayGroup, ORGANIZATION_ANNOTATION,
    ObjectMeta, SecretSource, Service, ServiceRef,
};

use crate::{Bundle, BundledService};
pub use artifacts::{NO_BACKEND, trial_name};
pub use attachment::Attachment;
pub use draft::{Draft, Setback, Settled};
use problem::Subject;
pub use problem::{Problem, Reason};
pub use resources::{Data, Namespace, POOL_SECRET_TYPE, Resources};
pub use secrets::generated_key;
pub use source::Source;

/// What is known of a Service once its description has been read.
#[derive(Clone, Debug, PartialEq)]
pub struct Described {
    pub digest: String,
    /// The version that the description states.
    pub version: Option<String>,
}

/// The Services of one namespace that have a usable description, by `metadata.name`.
pub type Descriptions = HashMap<String, Described>;

/// The resources of one namespace, indexed by the names that references use. It holds nothing of
/// other namespaces, so no reference can reach them.
pub struct Resolver<'a> {
    namespace: &'a Namespace,
    /// By name, and then oldest first. The operator builds this for each pass, and a list that is
    /// nearly in order sorts much faster than a map fills.
    services: Vec<&'a Service>,
    groups: HashMap<&'a str, Vec<&'a GatewayGroup>>,
    entries: HashMap<&'a str, Vec<(&'a SecretSource, usize)>>,
    /// By the name of their Service, oldest first.
    artifacts: HashMap<&'a str, Vec<&'a Arc<Attachment>>>,
    /// The artifacts that give a name that no Service has.
    strays: Vec<&'a Arc<Attachment>>,
}

impl<'a> Resolver<'a> {
    pub fn new(namespace: &'a Namespace) -> Self {
        let mut services: Vec<_> = namespace.services.values().collect();
        services.sort_by_key(|&service| (service_name(service), created(&service.metadata)));
        let mut resolver = Self {
            namespace,
            services,
            groups: HashMap::new(),
            entries: HashMap::new(),
            artifacts: HashMap::new(),
            strays: Vec::new(),
        };
        for (name, group) in &namespace.gateway_groups {
            let name = group.spec.name.as_deref().unwrap_or(name);
            resolver.groups.entry(name).or_default().push(group);
        }
        for source in namespace.secret_sources.values() {
            for (index, entry) in source.spec.secrets.iter().enumerate() {
                let namesakes = resolver.entries.entry(&entry.name).or_default();
                namesakes.push((source, index));
            }
        }
        let mut artifacts: Vec<_> = namespace.artifacts.values().collect();
        artifacts.sort_by_key(|artifact| artifact.created);
        for artifact in artifacts {
            let name = artifact.spec.service.name.as_str();
            match resolver.services_named(name) {
                [] => resolver.strays.push(artifact),
                _ => resolver.artifacts.entry(name).or_default().push(artifact),
            }
        }
        resolver
    }

    /// Oldest first.
    fn services_named(&self, name: &str) -> &[&'a Service] {
        let start = self.services.partition_point(|it| service_name(it) < name);
        let rest = &self.services[start..];
        &rest[..rest.partition_point(|it| service_name(it) == name)]
    }

    /// The bundle of an Exposition, from that of its plan.
    pub fn expose(
        exposition: &Exposition,
        organization: &str,
        plan: &Bundle,
    ) -> Result<Bundle, Problem> {
        let BundledService { name, version, .. } = &plan.service;
        if let Some(wanted) = &exposition.spec.service
            && (wanted.name != *name || wanted.version.as_ref().is_some_and(|v| v != version))
        {
            let message = format!(
                "the plan is for Service {name:?}, version {version:?}; name that one, or another plan"
            );
            return Err(exposition.invalid("spec.service", message));
        }
        Ok(Bundle {
            name: self::name(&exposition.metadata).to_owned(),
            organization: organization.to_owned(),
            ..plan.clone()
        })
    }

    pub fn plan_of(&self, exposition: &Exposition) -> Result<&'a ConfigurationPlan, Problem> {
        let name = &exposition.spec.configuration_plan;
        self.namespace.plans.get(name).ok_or_else(|| {
            exposition.missing(
                "spec.configurationPlan",
                format!("ConfigurationPlan {name:?}"),
            )
        })
    }

    /// A problem names the resource that has to change, which may be one that the plan leads to.
    pub fn plan(
        &self,
        plan: &ConfigurationPlan,
        descriptions: &Descriptions,
    ) -> Result<Draft, Problem> {
        let spec = &plan.spec;
        check_fields(plan)?;
        let service = self.service_of(plan, descriptions)?;
        let service_object = name(&service.metadata);
        let described = descriptions.get(service_object).ok_or_else(|| {
            let message = format!("Service {service_object:?} has no usable description yet");
            plan.problem(Reason::ServiceNotReady, "spec.service", message)
        })?;
        let candidates = self.candidates(plan, service, descriptions)?;
        let issuers = (spec.oauth2_configuration.as_ref()).and_then(|o| o.secret_ref.clone());
        let authorizer = (spec.workload.as_ref()).and_then(|w| w.secret_ref.clone());
        let namespace = namespace(&plan.metadata);
        let bundle = Bundle {
            format: 1,
            namespace: namespace.to_owned(),
            name: String::new(),
            organization: namespace.to_owned(),
            service: BundledService {
                id: crate::resource_id(namespace, service_object),
                name: service_name(service).to_owned(),
                version: service_version(service, descriptions)
                    .unwrap_or_default()
                    .to_owned(),
                included_operations: service.spec.included_operations.clone(),
                excluded_operations: service.spec.excluded_operations.clone(),
            },
            plan_name: name(&plan.metadata).to_owned(),
            plan_created: created(&plan.metadata),
            plan: spec.clone(),
            credential: self.credential(plan, "spec.backendSecretRef", &spec.backend_secret_ref)?,
            api_key: self.api_key(plan)?,
            issuer_credential: self.credential(
                plan,
                "spec.oauth2Configuration.secretRef",
                &issuers,
            )?,
            workload_credential: self.credential(plan, "spec.workload.secretRef", &authorizer)?,
            artifacts: self.lenders(&candidates, service, descriptions),
            description: described.digest.clone(),
        };
        Ok(Draft { bundle, candidates })
    }

    pub fn service_of(
        &self,
        plan: &ConfigurationPlan,
        descriptions: &Descriptions,
    ) -> Result<&'a Service, Problem> {
        self.find_service(plan, &plan.spec.service, descriptions)
    }

    /// The oldest Service that matches a reference, or else one that may match once its
    /// description has been read.
    fn find_service(
        &self,
        subject: &impl Subject,
        wanted: &ServiceRef,
        descriptions: &Descriptions,
    ) -> Result<&'a Service, Problem> {
        let namesakes @ [oldest, ..] = self.services_named(&wanted.name) else {
            return Err(subject.missing("spec.service.name", format!("Service {:?}", wanted.name)));
        };
        let Some(version) = wanted.version.as_deref() else {
            return Ok(oldest);
        };
        let version_of = |service| service_version(service, descriptions);
        let unread = |service: &Service| !descriptions.contains_key(name(&service.metadata));
        let candidates = || namesakes.iter().copied();
        candidates()
            .find(|service| version_of(service) == Some(version))
            .or_else(|| {
                candidates().find(|service| service.spec.version.is_none() && unread(service))
            })
            .ok_or_else(|| {
                let known: Vec<_> = candidates().filter_map(version_of).collect();
                let message = format!(
                    "Service {:?} has no version {version:?}, only {known:?}; \
                     correct the version, or set spec.version on the Service",
                    wanted.name
                );
                subject.problem(Reason::NotFound, "spec.service.version", message)
            })
    }

    /// The group that an Exposition names; `None` is the default group.
    pub fn gateway_group(
        &self,
        exposition: &Exposition,
    ) -> Result<Option<&'a GatewayGroup>, Problem> {
        let field = "spec.gatewayGroup";
        let name = exposition
            .spec
            .gateway_group
            .as_deref()
            .unwrap_or(DEFAULT_GATEWAY_GROUP);
        match self.groups.get(name).map(Vec::as_slice) {
            Some([first, rest @ ..]) if rest.iter().all(|g| g.spec.labels == first.spec.labels) => {
                Ok(Some(first))
            }
            Some(_) => Err(exposition.invalid(
                field,
                format!("several GatewayGroups are named {name:?}; rename all but one"),
            )),
            None if name == DEFAULT_GATEWAY_GROUP => Ok(None),
            None => Err(exposition.missing(field, format!("GatewayGroup {name:?}"))),
        }
    }
}

/// Files, and the CRDs of other releases, let in values that this release does not take.
fn check_fields(plan: &ConfigurationPlan) -> Result<(), Problem> {
    let spec = &plan.spec;
    if spec.oauth2.is_some() {
        let message = "it names no token endpoint; use backendSecretRef, with a SecretSource \
                       entry that has an oauth2ClientConfiguration";
        return Err(plan.problem(Reason::Unsupported, "spec.oauth2", message));
    }
    if !matches!(spec.max_tool_name_length, None | Some(16..=64)) {
        return Err(plan.invalid("spec.maxToolNameLength", "must be from 16 to 64"));
    }
    let mut hints = spec.tool_hints.iter();
    if let Some(index) = hints.position(|hint| hint.operations.is_empty()) {
        let field = format!("spec.toolHints[{index}].operations");
        return Err(plan.invalid(&field, "must name at least one operation"));
    }
    Ok(())
}

/// The organization that an Exposition asks for: its annotation, or else its namespace.
pub fn requested_organization(exposition: &Exposition) -> &str {
    let annotations = exposition.metadata.annotations.as_ref();
    annotations
        .and_then(|annotations| annotations.get(ORGANIZATION_ANNOTATION))
        .filter(|organization| !organization.is_empty())
        .map_or(namespace(&exposition.metadata), String::as_str)
}

/// The version that plans refer to, once it is known.
pub fn service_version<'a>(
    service: &'a Service,
    descriptions: &'a Descriptions,
) -> Option<&'a str> {
    let described = || {
        descriptions
            .get(name(&service.metadata))?
            .version
            .as_deref()
    };
    service.spec.version.as_deref().or_else(described)
}

/// The name that plans refer to.
pub fn service_name(service: &Service) -> &str {
    service
        .spec
        .name
        .as_deref()
        .unwrap_or(name(&service.metadata))
}

fn name(metadata: &ObjectMeta) -> &str {
    metadata.name.as_deref().unwrap_or_default()
}

fn namespace(metadata: &ObjectMeta) -> &str {
    metadata.namespace.as_deref().unwrap_or("default")
}

fn created(metadata: &ObjectMeta) -> Option<i64> {
    Some(metadata.creation_timestamp.as_ref()?.0.as_second())
}
