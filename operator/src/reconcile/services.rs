//! Which description each Service has, and how its reading goes.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use toolgate_catalog::{Described, Descriptions, resource_id, service_name, service_version};
use toolgate_crds::{Service, ServiceStatus};
use toolgate_pool::PackedDescription;

use super::Pass;
use crate::{
    object::Kind,
    reading::{Loaded, Reading},
    status::{Details, Health, State, Verdict},
};

const READING: &str = "Reading";

#[derive(Default)]
pub struct Services<'a> {
    pub by_name: BTreeMap<&'a str, ServiceView>,
    pub descriptions: Descriptions,
}

pub struct ServiceView {
    pub good: Option<Arc<Loaded>>,
    pub is_restoring: bool,
    pub verdict: Verdict,
}

impl<'a> Pass<'a> {
    pub(super) fn services(&mut self, readings: &mut HashMap<String, Reading>) -> Services<'a> {
        let mut services = Services::default();
        let mut stored = None;
        for (name, service) in &self.resources.services {
            if !self.extent.covers(service_name(service)) {
                continue;
            }
            let reading = readings.entry(name.clone()).or_insert_with(|| {
                let stored = stored.get_or_insert_with(|| self.stored_descriptions());
                match stored.remove(&self.tracked.of(Kind::Service)[name].uid) {
                    Some(packed) => self.cluster.library.restore(self.namespace, name, packed),
                    None => Reading::default(),
                }
            });
            let mut health = self.read(name, service, reading);
            if let Some(good) = &reading.good {
                let digest = good.packed.digest.clone();
                let described = Described {
                    digest,
                    version: good.api.version.clone(),
                };
                services.descriptions.insert(name.clone(), described);
                if matches!(
                    health.state,
                    State::Waiting | State::Failing | State::Stalled
                ) {
                    health.message += "; the last good description stays in use";
                }
            }
            let details = Details::Service(ServiceStatus {
                service_id: Some(resource_id(self.namespace, name)),
                version: service_version(service, &services.descriptions).map(str::to_owned),
                digest: reading.good.as_ref().map(|good| good.packed.digest.clone()),
                operations: reading.good.as_ref().map(|good| good.api.operations.len()),
                ..ServiceStatus::default()
            });
            let view = ServiceView {
                good: reading.good.clone(),
                is_restoring: reading.is_restoring(),
                verdict: Verdict::new(health, details),
            };
            services.by_name.insert(name, view);
        }
        services
    }

    /// The descriptions that were last published for this namespace, by the UID of their Service.
    fn stored_descriptions(&self) -> HashMap<String, PackedDescription> {
        let mut found = Vec::new();
        for store in self.cluster.pools.iter().map(|pool| &pool.store) {
            for (_, record) in store.records_of(self.namespace) {
                let packed = store.description(&record.envelope.description);
                found.extend(packed.map(|packed| (record, packed)));
            }
        }
        // A closed record keeps the description that it had, however old.
        found.sort_by_key(|(record, _)| (record.bundle().is_some(), record.version));
        found
            .into_iter()
            .map(|(record, packed)| (record.envelope.service_uid.clone(), packed))
            .collect()
    }

    /// Keeps the source under watch, and makes what it gave the good description if that is safe.
    fn read(&self, name: &str, service: &Service, reading: &mut Reading) -> Health {
        let source = match self.resolver.source(service) {
            Ok(source) => source,
            Err(problem) => {
                reading.stop();
                return match reading.is_restoring() {
                    true => State::Checking.because(READING, "reading the description"),
                    false => Health::of(&problem, "Service"),
                };
            }
        };
        let (field, tracked) = (source.field(), &self.tracked.of(Kind::Service)[name]);
        self.cluster
            .library
            .follow(reading, (self.namespace, name), source, tracked.generation);
        match reading.latest.clone().filter(|_| !reading.is_restoring()) {
            None => {
                let is_new =
                    reading.changed || tracked.condition().is_none_or(|c| c.reason == READING);
                let state = if is_new {
                    State::Working
                } else {
                    State::Checking
                };
                state.because(READING, "reading the description")
            }
            Some(Err(failure)) => {
                let message = format!("{field}: {}", failure.cause);
                match failure.may_pass {
                    true => State::Failing.because("DescriptionUnavailable", message),
                    false => State::Stalled.because("DescriptionInvalid", message),
                }
            }
            Some(Ok(latest)) => {
                if let Some(good) = &reading.good
                    && !Arc::ptr_eq(good, &latest)
                    && let Some(objection) = self.objection(service, good, &latest)
                {
                    return objection;
                }
                reading.good = Some(latest);
                State::Ready.because("DescriptionRead", "the description is read")
            }
        }
    }

    /// Why `latest` must not take the place of `good` yet.
    fn objection(&self, service: &Service, good: &Loaded, latest: &Loaded) -> Option<Health> {
        self.pinned(service, good, latest).or_else(|| {
            let message = self.resources.lost_guard(service, &good.api, &latest.api)?;
            Some(State::Stalled.because("GuardLost", message))
        })
    }

    /// A new version in the description must not cut off a plan that names the one before.
    fn pinned(&self, service: &Service, good: &Loaded, latest: &Loaded) -> Option<Health> {
        let before = good.api.version.as_ref()?;
        if service.spec.version.is_some() || latest.api.version.as_ref() == Some(before) {
            return None;
        }
        let (plan, _) = self.resources.plans.iter().find(|(_, plan)| {
            let wanted = &plan.spec.service;
            wanted.name == service_name(service) && wanted.version.as_ref() == Some(before)
        })?;
        let message = format!(
            "the description now has version {:?}, but ConfigurationPlan {plan} asks for {before:?}; \
             change the plan, or set spec.version",
            latest.api.version.as_deref().unwrap_or_default(),
        );
        Some(State::Stalled.because("VersionChanged", message))
    }
}
