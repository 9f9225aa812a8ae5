//! One pass over a namespace: from Services to plans to Expositions, and then status for all.

mod artifacts;
mod expositions;
mod inputs;
mod plans;
mod publish;
mod references;
mod services;

use std::collections::{HashMap, HashSet};

use toolgate_catalog::Resolver;

use crate::{
    compiled::Compiled,
    controller::Cluster,
    extent::Extent,
    object::Kind,
    status::{self, Details, State, Verdict},
    tenant::{Statuses, Tenant},
};

struct Pass<'a> {
    cluster: &'a mut Cluster,
    namespace: &'a str,
    resources: &'a toolgate_catalog::Namespace,
    resolver: Resolver<'a>,
    tracked: &'a mut Statuses,
    /// By the name of the plan.
    compiled: &'a HashMap<String, Compiled>,
    extent: Extent,
    /// What the next pass has to look at again.
    waiting: &'a mut Extent,
    /// What the Expositions that are on their way to proxies are made of. A SecretSource is here
    /// by the names of its entries.
    rolling_out: HashSet<(Kind, &'a str)>,
}

/// Starts whatever the namespace needs, and says whether it has given up a shared URL.
pub fn reconcile(
    cluster: &mut Cluster,
    namespace: &str,
    tenant: &mut Tenant,
    extent: Extent,
) -> bool {
    tenant.waiting.add(extent);
    // News of a Secret or ConfigMap always asks for a whole pass.
    if (tenant.is_edited || tenant.waiting.is_whole()) && !inputs::load(cluster, namespace, tenant)
    {
        return false;
    }
    tenant.is_edited = false;
    tenant.waiting.add_linked(&tenant.resources);
    let mut pass = Pass {
        cluster,
        namespace,
        resources: &tenant.resources,
        resolver: Resolver::new(&tenant.resources),
        tracked: &mut tenant.tracked,
        compiled: &tenant.compiled,
        extent: std::mem::take(&mut tenant.waiting),
        waiting: &mut tenant.waiting,
        rolling_out: HashSet::new(),
    };
    let services = pass.services(&mut tenant.readings);
    let plans = pass.plans(&services);
    let claimed = pass.expositions(&services, &plans);
    pass.artifacts(&services, &plans);

    for (name, plan) in plans {
        pass.report_after_rollout(Kind::ConfigurationPlan, name, [name], plan.verdict);
    }
    for (name, service) in services.by_name {
        pass.report_after_rollout(Kind::Service, name, [name], service.verdict);
    }
    if !pass.extent.is_whole() {
        return false;
    }
    pass.gateway_groups();
    pass.secret_sources();
    pass.malformed();
    pass.sweep(&claimed)
}

impl<'a> Pass<'a> {
    fn report(&mut self, kind: Kind, name: &str, verdict: &Verdict) {
        if let Some(tracked) = self.tracked.of_mut(kind).get_mut(name) {
            status::update(self.cluster, (kind, self.namespace, name), tracked, verdict);
        }
    }

    /// An edit of a plan leaves the generation of its Exposition as it is. So that nobody takes
    /// the edit for done too early, the edited resource itself waits for the proxies.
    fn report_after_rollout(
        &mut self,
        kind: Kind,
        name: &str,
        known_as: impl IntoIterator<Item = &'a str>,
        mut verdict: Verdict,
    ) {
        if verdict.health.state == State::Ready
            && known_as
                .into_iter()
                .any(|name| self.rolling_out.contains(&(kind, name)))
            && !self.tracked.of(kind)[name].is_ready()
        {
            let message = "waiting for proxies to serve the Expositions that use it";
            verdict.health = State::Working.because("RollingOut", message);
            if matches!(kind, Kind::GatewayGroup | Kind::SecretSource) {
                self.waiting.add(Extent::Whole);
            }
        }
        self.report(kind, name, &verdict);
    }

    fn malformed(&mut self) {
        for kind in Kind::ALL {
            for (name, tracked) in self.tracked.of_mut(kind) {
                let Some(cause) = &tracked.malformed else {
                    continue;
                };
                let message = format!(
                    "spec: {cause}; correct it, and check that the CRDs are those of this release"
                );
                let verdict = Verdict::new(
                    State::Stalled.because("Malformed", message),
                    Details::None {},
                );
                status::update(
                    self.cluster,
                    (kind, self.namespace, name),
                    tracked,
                    &verdict,
                );
            }
        }
    }
}
