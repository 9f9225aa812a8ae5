//! Where each Exposition is served, and whether it is.

use toolgate_catalog::{Resolver, requested_organization, resource_id};
use toolgate_crds::{Exposition, ExpositionStatus, ORGANIZATION_ANNOTATION, SkippedOperation};
use toolgate_pool::Envelope;

use super::{
    Pass,
    plans::{PlanView, Plans, Standing},
    publish::Publication,
    references::no_pool,
    services::Services,
};
use crate::{
    controller::Cluster,
    extent::Extent,
    object::Kind,
    status::{Details, Health, Notice, State, Verdict, clip},
};

const MAX_SKIPPED: usize = 20;

/// What is found out about one Exposition on the way to its health.
#[derive(Default)]
struct Findings {
    id: String,
    status: ExpositionStatus,
    notices: Vec<Notice>,
    /// The pools in which its record stays. In all others it is removed.
    pools: Vec<usize>,
    claimed: Option<Envelope>,
    is_rolling_out: bool,
}

impl<'a> Pass<'a> {
    /// Gives the envelopes of those whose URLs are in an organization that namespaces may share.
    pub(super) fn expositions(&mut self, services: &Services, plans: &Plans<'a>) -> Vec<Envelope> {
        let mut claimed = Vec::new();
        for (name, exposition) in &self.resources.expositions {
            let plan = exposition.spec.configuration_plan.as_str();
            if !self.extent.is_whole() && !plans.contains_key(plan) {
                continue;
            }
            let mut found = Findings {
                id: resource_id(self.namespace, name),
                ..Findings::default()
            };
            let served = self.serve(name, exposition, services, plans, &mut found);
            let mut health = served.unwrap_or_else(|refusal| refusal);
            for (index, pool) in self.cluster.pools.iter().enumerate() {
                if !found.pools.contains(&index) {
                    pool.remove_record(&mut self.cluster.jobs, &found.id);
                }
            }
            if found.is_rolling_out {
                self.hold_back_parts(exposition, plans);
            }
            if found.is_rolling_out || health.state == State::Failing {
                self.waiting.add(Extent::service(
                    &self.resources.plans[plan].spec.service.name,
                ));
            }
            for notice in found
                .notices
                .iter()
                .filter(|_| health.state == State::Ready)
            {
                health.message += &format!("; {}", notice.message);
            }
            claimed.extend(found.claimed);
            found.status.exposition_id = Some(found.id);
            let details = Details::Exposition(Box::new(found.status));
            self.report(
                Kind::Exposition,
                name,
                &Verdict {
                    health,
                    notices: found.notices,
                    details,
                },
            );
        }
        claimed
    }

    /// Removes the records of Expositions that are gone, and says whether a shared URL is free now.
    pub(super) fn sweep(&mut self, claimed: &[Envelope]) -> bool {
        let Cluster {
            pools,
            jobs,
            claims,
            settings,
            ..
        } = &mut *self.cluster;
        let mut kept: Vec<_> = claimed.iter().collect();
        for pool in pools.iter() {
            for (id, record) in pool.store.records_of(self.namespace) {
                if !self
                    .resources
                    .expositions
                    .contains_key(&record.envelope.name)
                {
                    pool.remove_record(jobs, id);
                }
                if settings.config.is_mapped(&record.envelope.organization) {
                    kept.push(&record.envelope);
                }
            }
        }
        claims.keep_only(self.namespace, kept.into_iter())
    }

    /// Publishes, closes or withdraws the Exposition. An error is why it cannot be published.
    fn serve(
        &mut self,
        name: &str,
        exposition: &Exposition,
        services: &Services,
        plans: &Plans,
        found: &mut Findings,
    ) -> Result<Health, Health> {
        let own = |problem| Health::of(&problem, "Exposition");
        let organization = self.organization(exposition, found)?;
        let plan = self.resolver.plan_of(exposition).map_err(own)?;
        let group = self.resolver.gateway_group(exposition).map_err(own)?;
        let config = &self.cluster.settings.config;
        let pools = config.select(self.namespace, group);
        let first = pools.first().ok_or_else(|| no_pool("spec.gatewayGroup"))?;
        found.status.url = Some(config.pools[*first].url(organization, name));
        found.status.pools = pools
            .iter()
            .map(|pool| config.pools[*pool].name.clone())
            .collect();
        found.status.mode = Some(plan.spec.tool_exposure_mode);
        found.status.proxies = Some(0);

        let plan_name = &exposition.spec.configuration_plan;
        let PlanView {
            service,
            standing,
            verdict,
            bundle,
            compiled,
            ..
        } = &plans[plan_name.as_str()];
        let plan_health = || match verdict.health.reason {
            "ServiceNotReady" => verdict.health.clone(),
            _ => verdict.health.clone().about("ConfigurationPlan", plan_name),
        };
        let bundle =
            (bundle.as_deref()).map(|plan| Resolver::expose(exposition, organization, plan));
        let (summary, bundle, service) = match (standing, bundle, service) {
            (Standing::Good(summary), Some(Ok(bundle)), Some(service)) => {
                (summary, bundle, service)
            }
            (Standing::Orphaned, ..) => return Err(plan_health()),
            (Standing::Pending, bundle, _) => {
                let is_change = bundle
                    .and_then(Result::ok)
                    .is_some_and(|bundle| !self.is_published(&found.id, &pools, bundle));
                (found.pools, found.is_rolling_out) = (pools, true);
                return Ok(if is_change {
                    super::publish::rolling_out()
                } else {
                    plan_health()
                });
            }
            (_, bundle, _) => {
                found.pools = pools;
                found
                    .pools
                    .retain(|pool| self.close(*pool, &found.id, organization));
                let mut health = match (standing, bundle) {
                    (Standing::Good(_), Some(Err(problem))) => own(problem),
                    _ => plan_health(),
                };
                if health.state == State::Checking
                    && self.tracked.of(Kind::Exposition)[name].is_ready()
                {
                    health.state = State::Working;
                }
                return Err(health);
            }
        };

        let view = &services.by_name[service];
        let loaded = view
            .good
            .as_ref()
            .expect("a Service with a good plan has a description");
        let envelope = Envelope::new(&bundle, &self.tracked.of(Kind::Service)[*service].uid);
        if self.cluster.settings.config.is_mapped(organization) {
            self.cluster.claims.take(&envelope).map_err(|path| {
                found.status.url = None;
                let message = format!(
                    "another namespace serves {path}; rename the Exposition or its Service"
                );
                State::Stalled.because("UrlTaken", message)
            })?;
            found.claimed = Some(envelope.clone());
        }
        let skipped = loaded.api.skipped.iter().take(MAX_SKIPPED);
        found.status.skipped_operations = skipped
            .map(|s| SkippedOperation {
                operation: clip(&s.operation),
                reason: clip(&s.reason),
            })
            .collect();
        found
            .notices
            .extend(compiled.and_then(|compiled| compiled.notice()));
        found.status.skipped = Some(loaded.api.skipped.len());
        found.status.operations = Some(summary.operations);
        found.status.tools = Some(summary.tools);
        found.status.tool_list_bytes = Some(summary.tool_list_bytes);

        let publication = Publication {
            id: &found.id,
            envelope,
            bundle,
            description: &loaded.packed,
        };
        let mut health = self.publish(&publication, &pools, &mut found.status);
        // Behind either obstacle, proxies may still serve the bundle before this one.
        let is_held_up = ["WriteFailed", "ProxiesTooOld"].contains(&health.reason);
        found.is_rolling_out = health.state == State::Working || is_held_up;
        found.pools = pools;
        let source = &view.verdict.health;
        match source.state {
            State::Ready => {}
            // What is served may yet be replaced, or turn out to be stale.
            State::Working if health.state == State::Ready => health = plan_health(),
            State::Checking
                if health.state == State::Ready && self.is_reported(name, &found.status) =>
            {
                health.state = State::Checking;
            }
            State::Working | State::Checking => {}
            State::Waiting | State::Failing | State::Stalled => {
                let message = source.clone().about("Service", service).message;
                found
                    .notices
                    .push(Notice::raised("DescriptionStale", source.reason, message));
            }
        }
        Ok(health)
    }

    /// Whether the status already says that just this is served.
    fn is_reported(&self, name: &str, status: &ExpositionStatus) -> bool {
        let tracked = &self.tracked.of(Kind::Exposition)[name];
        tracked.is_ready() && tracked.revision() == status.revision.as_deref()
    }

    fn organization<'e>(
        &self,
        exposition: &'e Exposition,
        found: &mut Findings,
    ) -> Result<&'e str, Health>
    where
        'a: 'e,
    {
        let (config, namespace) = (&self.cluster.settings.config, self.namespace);
        let wanted = requested_organization(exposition);
        if config.grants(wanted, namespace) {
            return Ok(wanted);
        }
        let message = format!(
            "organization {wanted:?} is not granted to this namespace; have the installer add it to \
             `organizations`, or change the annotation {ORGANIZATION_ANNOTATION}"
        );
        if !config.grants(namespace, namespace) {
            return Err(State::Stalled.because("OrganizationNotGranted", message));
        }
        found.notices.push(Notice::raised(
            "OrganizationNotGranted",
            "NotMapped",
            message,
        ));
        Ok(namespace)
    }

    /// Keeps what the Exposition is made of from being reported ready.
    fn hold_back_parts(&mut self, exposition: &'a Exposition, plans: &Plans<'a>) {
        let plan = exposition.spec.configuration_plan.as_str();
        let group = self.resolver.gateway_group(exposition).ok().flatten();
        let spec = &self.resources.plans[plan].spec;
        let group = group.and_then(|group| group.metadata.name.as_deref());
        let issuers = (spec.oauth2_configuration.as_ref()).and_then(|it| it.secret_ref.as_deref());
        let authorizer = (spec.workload.as_ref()).and_then(|it| it.secret_ref.as_deref());
        for (kind, name) in [
            (Kind::ConfigurationPlan, Some(plan)),
            (Kind::Service, plans[plan].service),
            (Kind::GatewayGroup, group),
            (Kind::SecretSource, spec.backend_secret_ref.as_deref()),
            (Kind::SecretSource, issuers),
            (Kind::SecretSource, authorizer),
        ] {
            self.rolling_out.extend(name.map(|name| (kind, name)));
        }
        for (kind, name) in &plans[plan].applied {
            self.rolling_out.insert((Kind::Artifact(*kind), name));
            let secrets = self.resources.artifacts[&(*kind, (*name).clone())]
                .spec
                .remote_secrets();
            self.rolling_out
                .extend(secrets.map(|(_, entry)| (Kind::SecretSource, entry.as_str())));
        }
    }
}
