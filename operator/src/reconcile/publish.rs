//! Puts a bundle in its pools, and finds out what the proxies there make of it.

use toolgate_catalog::Bundle;
use toolgate_crds::{ConfigurationPlanSpec, ExpositionStatus};
use toolgate_pool::{Envelope, PackedDescription};

use super::Pass;
use crate::{
    object::Kind,
    status::{Health, State},
};

pub struct Publication<'a> {
    pub id: &'a str,
    pub envelope: Envelope,
    pub bundle: Bundle,
    pub description: &'a PackedDescription,
}

pub fn rolling_out() -> Health {
    State::Working.because("RollingOut", "waiting for proxies to serve it")
}

impl Pass<'_> {
    pub(super) fn publish(
        &mut self,
        what: &Publication,
        pools: &[usize],
        status: &mut ExpositionStatus,
    ) -> Health {
        let stored: Vec<_> = pools.iter().map(|pool| self.store(what, *pool)).collect();
        let (mut proxies, mut behind, mut failure) = (0, false, None);
        for (index, stored) in pools.iter().zip(&stored) {
            let pool = &self.cluster.pools[*index];
            let is_open = pool
                .store
                .records()
                .get(what.id)
                .is_some_and(|r| r.bundle().is_some());
            for (name, proxy) in &pool.proxies {
                let is_current = matches!(stored, Ok(version) if proxy.report.applied >= *version);
                let cause = proxy.report.failures.get(what.id);
                behind |= !is_current;
                proxies += usize::from(is_open && cause.is_none());
                failure = failure.or(cause.filter(|_| is_current).map(|cause| (name, cause)));
            }
        }
        status.proxies = Some(proxies);

        let obstacles = stored.iter().filter_map(|stored| stored.as_ref().err());
        if let Some(obstacle) = obstacles.min_by_key(|health| health.state == State::Working) {
            return obstacle.clone();
        }
        if let Some((proxy, cause)) = failure {
            let cause = if cause.is_empty() {
                "see its log"
            } else {
                cause
            };
            return State::Failing
                .because("ProxyFailed", format!("{proxy} cannot serve it: {cause}"));
        }
        let versions: Vec<_> = stored.iter().flatten().map(u64::to_string).collect();
        let revision = versions.join(".");
        // A proxy that joins may lag for a moment behind what all the others serve.
        let tracked = &self.tracked.of(Kind::Exposition)[&what.bundle.name];
        if behind && tracked.revision() != Some(&revision) {
            return rolling_out();
        }
        if proxies == 0 {
            let message = format!(
                "no proxy is running in pool {}; start one",
                status.pools.join(" or ")
            );
            return State::Waiting.because("NoProxies", message);
        }
        status.revision = Some(revision);
        State::Ready.because(
            "Served",
            format!("served at {}", status.url.as_deref().unwrap_or_default()),
        )
    }

    /// The version of the record, once the pool has it.
    fn store(&mut self, what: &Publication, index: usize) -> Result<u64, Health> {
        let Publication {
            id,
            envelope,
            bundle,
            description,
        } = what;
        let cluster = &mut *self.cluster;
        let (pool, jobs) = (&mut cluster.pools[index], &mut cluster.jobs);
        let config = &cluster.settings.config.pools[index];
        let failed = |cause| {
            let message = format!(
                "cannot write to gateway namespace {}: {cause}",
                config.namespace
            );
            State::Failing.because("WriteFailed", message)
        };
        let variables = bundle
            .credentials()
            .flat_map(|c| c.variables().unwrap_or_default());
        if let Some(name) = variables
            .into_iter()
            .find(|name| !config.lends(name, self.namespace))
        {
            let message = format!(
                "a credential reads ${{env:{name}}}, which pool {} does not grant to this \
                 namespace; take the value from a Secret with valuesFrom, or have the installer list it",
                config.name
            );
            self.close(index, id, &bundle.organization);
            return Err(State::Stalled.because("VariableNotGranted", message));
        }
        let current = pool.store.records().get(*id).cloned();
        let current = current.as_ref().and_then(|record| record.bundle());
        let too_old = pool
            .proxies
            .iter()
            .find(|(_, proxy)| proxy.report.format < bundle.format);
        let prepared = match too_old.filter(|_| current != Some(bundle)) {
            Some((proxy, _)) => {
                let message = format!(
                    "{proxy} is too old to read it; upgrade pool {}",
                    config.name
                );
                Err(State::Waiting.because("ProxiesTooOld", message))
            }
            None => (pool.ensure_keys(jobs))
                .and_then(|keys| Ok(keys & pool.ensure_description(jobs, description)?))
                .map_err(failed),
        };
        match prepared {
            Ok(true) => pool
                .ensure_record(jobs, id, envelope, Some(bundle))
                .map_err(failed)?
                .ok_or_else(rolling_out),
            Ok(false) => Err(rolling_out()),
            Err(obstacle) => {
                // The old bundle may serve in the meantime, unless the new one takes access away.
                if current.is_some_and(|current| !same_access(current, bundle)) {
                    self.close(index, id, &bundle.organization);
                }
                Err(obstacle)
            }
        }
    }

    /// Has the Exposition's URLs answer 503, and says whether it has any in this pool to keep.
    pub(super) fn close(&mut self, index: usize, id: &str, organization: &str) -> bool {
        let pool = &self.cluster.pools[index];
        let Some(record) = pool.store.records().get(id) else {
            return false;
        };
        // A failure is logged and tried again; status shows why the Exposition is closed.
        let _ = pool.ensure_record(&mut self.cluster.jobs, id, &record.envelope, None);
        record.envelope.organization == organization
    }

    /// Leaves artifacts aside: which versions of them will be served is not known yet.
    pub(super) fn is_published(&self, id: &str, pools: &[usize], mut bundle: Bundle) -> bool {
        pools.iter().all(|pool| {
            let record = self.cluster.pools[*pool].store.records().get(id);
            record
                .and_then(|record| record.bundle())
                .is_some_and(|stored| {
                    bundle.artifacts.clone_from(&stored.artifacts);
                    *stored == bundle
                })
        })
    }
}

/// Whether two bundles differ only in how tools are presented. A field counts as access unless it
/// is named here, so one that is added later fails closed.
fn same_access(old: &Bundle, new: &Bundle) -> bool {
    let plan = ConfigurationPlanSpec {
        tool_exposure_mode: old.plan.tool_exposure_mode,
        tool_naming: old.plan.tool_naming,
        max_tool_name_length: old.plan.max_tool_name_length,
        schema_dialect: old.plan.schema_dialect,
        structured_output: old.plan.structured_output,
        backend_timeout: old.plan.backend_timeout,
        ..new.plan.clone()
    };
    let mut presented_as_before = Bundle {
        format: old.format,
        plan,
        ..new.clone()
    };
    presented_as_before.description.clone_from(&old.description);
    presented_as_before
        .service
        .version
        .clone_from(&old.service.version);
    presented_as_before == *old
}
