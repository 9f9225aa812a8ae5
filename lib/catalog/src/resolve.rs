//! Follows the references between the resources of one namespace. Nothing here does I/O, so the
//! operator and the commands that read files agree on every answer.

mod problem;
mod resources;
mod secrets;
mod source;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use toolgate_crds::{
    ConfigurationPlan, DEFAULT_GATEWAY_GROUP, Exposition, GatewayGroup, ORGANIZATION_ANNOTATION,
    ObjectMeta, SecretSource, Service,
};

use crate::{ApiKey, Bundle, BundledService, Credential};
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

/// A plan whose references all hold.
pub struct ResolvedPlan<'a> {
    pub plan: &'a ConfigurationPlan,
    pub service: &'a Service,
    version: String,
    description: String,
    credential: Option<Credential>,
    api_key: Option<ApiKey>,
    issuer_credential: Option<Credential>,
}

/// The resources of one namespace, indexed by the names that references use. It holds nothing of
/// other namespaces, so no reference can reach them.
pub struct Resolver<'a> {
    namespace: &'a Namespace,
    /// Oldest first.
    services: HashMap<&'a str, Vec<&'a Service>>,
    groups: HashMap<&'a str, Vec<&'a GatewayGroup>>,
    entries: HashMap<&'a str, Vec<(&'a SecretSource, usize)>>,
}

impl<'a> Resolver<'a> {
    pub fn new(namespace: &'a Namespace) -> Self {
        let mut resolver = Self {
            namespace,
            services: HashMap::new(),
            groups: HashMap::new(),
            entries: HashMap::new(),
        };
        for service in namespace.services.values() {
            let name = service_name(service);
            resolver.services.entry(name).or_default().push(service);
        }
        for namesakes in resolver.services.values_mut() {
            namesakes.sort_by_key(|service| created(&service.metadata));
        }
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
        resolver
    }

    /// The bundle of an Exposition. A problem names the resource that has to change, which may be
    /// one that the Exposition leads to.
    pub fn bundle(
        &self,
        exposition: &Exposition,
        organization: &str,
        descriptions: &Descriptions,
    ) -> Result<Bundle, Problem> {
        let plan = self.plan(self.plan_of(exposition)?, descriptions)?;
        if let Some(wanted) = &exposition.spec.service {
            let name = service_name(plan.service);
            if wanted.name != name || wanted.version.as_ref().is_some_and(|v| *v != plan.version) {
                return Err(exposition.invalid(
                    "spec.service",
                    format!(
                        "the plan is for Service {name:?}, version {:?}; name that one, or another plan",
                        plan.version
                    ),
                ));
            }
        }
        Ok(plan.bundle(name(&exposition.metadata), organization))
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

    pub fn plan(
        &self,
        plan: &'a ConfigurationPlan,
        descriptions: &Descriptions,
    ) -> Result<ResolvedPlan<'a>, Problem> {
        let spec = &plan.spec;
        if spec.oauth2.is_some() {
            let message = "it names no token endpoint; use backendSecretRef, with a SecretSource \
                           entry that has an oauth2ClientConfiguration";
            return Err(plan.problem(Reason::Unsupported, "spec.oauth2", message));
        }
        plan.refuse_unsupported(
            "spec",
            &[
                ("workload", spec.workload.is_some()),
                ("artifacts", !spec.artifacts.is_empty()),
            ],
        )?;
        if spec
            .max_tool_name_length
            .is_some_and(|length| !(16..=64).contains(&length))
        {
            return Err(plan.invalid("spec.maxToolNameLength", "must be from 16 to 64"));
        }
        if let Some(index) = spec
            .tool_hints
            .iter()
            .position(|hint| hint.operations.is_empty())
        {
            let field = format!("spec.toolHints[{index}].operations");
            return Err(plan.invalid(&field, "must name at least one operation"));
        }
        let service = self.service_of(plan, descriptions)?;
        let service_object = name(&service.metadata);
        let described = descriptions.get(service_object).ok_or_else(|| {
            let message = format!("Service {service_object:?} has no usable description yet");
            plan.problem(Reason::ServiceNotReady, "spec.service", message)
        })?;
        Ok(ResolvedPlan {
            plan,
            service,
            version: service_version(service, descriptions)
                .unwrap_or_default()
                .to_owned(),
            description: described.digest.clone(),
            credential: self.credential(plan, "spec.backendSecretRef", &spec.backend_secret_ref)?,
            api_key: self.api_key(plan)?,
            issuer_credential: match &spec.oauth2_configuration {
                Some(oauth) => self.credential(
                    plan,
                    "spec.oauth2Configuration.secretRef",
                    &oauth.secret_ref,
                )?,
                None => None,
            },
        })
    }

    /// The oldest Service that matches the plan's reference, or else one that may match once its
    /// description has been read.
    pub fn service_of(
        &self,
        plan: &ConfigurationPlan,
        descriptions: &Descriptions,
    ) -> Result<&'a Service, Problem> {
        let wanted = &plan.spec.service;
        let Some(namesakes) = self.services.get(wanted.name.as_str()) else {
            return Err(plan.missing("spec.service.name", format!("Service {:?}", wanted.name)));
        };
        let Some(version) = wanted.version.as_deref() else {
            return Ok(namesakes[0]);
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
                plan.problem(Reason::NotFound, "spec.service.version", message)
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

impl ResolvedPlan<'_> {
    /// The bundle of an Exposition of this plan.
    pub fn bundle(self, exposition: &str, organization: &str) -> Bundle {
        Bundle {
            format: 1,
            namespace: namespace(&self.plan.metadata).to_owned(),
            name: exposition.to_owned(),
            organization: organization.to_owned(),
            service: BundledService {
                id: crate::resource_id(
                    namespace(&self.service.metadata),
                    name(&self.service.metadata),
                ),
                name: service_name(self.service).to_owned(),
                version: self.version,
                included_operations: self.service.spec.included_operations.clone(),
                excluded_operations: self.service.spec.excluded_operations.clone(),
            },
            plan_name: name(&self.plan.metadata).to_owned(),
            plan_created: created(&self.plan.metadata),
            plan: self.plan.spec.clone(),
            credential: self.credential,
            api_key: self.api_key,
            issuer_credential: self.issuer_credential,
            artifacts: crate::Artifacts::default(),
            description: self.description,
        }
    }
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
