//! All that is known of one namespace.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde::de::DeserializeOwned;
use toolgate_catalog::{Attachment, Data, Namespace, service_name, trial_name};
use toolgate_crds::{ConfigurationPlan, Exposition, GatewayGroup, SecretSource, Service};
use toolgate_pool::version;

use crate::{
    compiled::Compiled,
    event::Fetch,
    extent::Extent,
    object::{Input, Kind, Object},
    reading::Reading,
    status::Tracked,
};

#[derive(Default)]
pub struct Tenant {
    /// The resources that parse, and the Secrets and ConfigMaps that they refer to.
    pub resources: Namespace,
    /// Every resource, whether it parses or not.
    pub tracked: Statuses,
    /// Every Secret and ConfigMap.
    pub inputs: BTreeMap<(Input, String), InputState>,
    /// By the name of the Service.
    pub readings: HashMap<String, Reading>,
    /// By the name of the plan.
    pub compiled: HashMap<String, Compiled>,
    /// What waits for a pool or its proxies.
    pub waiting: Extent,
    /// Whether a spec has changed since the Secrets and ConfigMaps that specs name were loaded.
    pub is_edited: bool,
}

#[derive(Default)]
pub struct Statuses(BTreeMap<Kind, BTreeMap<String, Tracked>>);

impl Statuses {
    pub fn of(&self, kind: Kind) -> &BTreeMap<String, Tracked> {
        static NONE: BTreeMap<String, Tracked> = BTreeMap::new();
        self.0.get(&kind).unwrap_or(&NONE)
    }

    pub fn of_mut(&mut self, kind: Kind) -> &mut BTreeMap<String, Tracked> {
        self.0.entry(kind).or_default()
    }
}

#[derive(Default)]
pub struct InputState {
    pub version: u64,
    /// What `version` was when the values were asked for. They are at least that new.
    pub fetched: Option<u64>,
}

impl Tenant {
    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty() && self.tracked.0.values().all(BTreeMap::is_empty)
    }

    /// The name of the Service that a resource is, or leads to.
    pub fn service_behind(&self, kind: Kind, name: &str) -> Option<&str> {
        let all = &self.resources;
        let plan = match kind {
            Kind::Service => return all.services.get(name).map(service_name),
            Kind::ConfigurationPlan => match name.split_once('/') {
                Some((tried, _)) => return self.service_behind(Kind::Service, tried),
                None => name,
            },
            Kind::Exposition => &all.expositions.get(name)?.spec.configuration_plan,
            Kind::GatewayGroup | Kind::SecretSource => return None,
            // One that names no Service may have slipped off any.
            Kind::Artifact(kind) => {
                let wanted = &all.artifacts.get(&(kind, name.to_owned()))?.spec.service;
                let mut names = all.services.values().map(service_name);
                return names.find(|name| *name == wanted.name);
            }
        };
        Some(&all.plans.get(plan)?.spec.service.name)
    }

    /// Takes in a resource, unless this or a later version of it is known. Says whether it did.
    pub fn apply(&mut self, kind: Kind, object: Object) -> bool {
        let name = object.name_any();
        let known = self.tracked.of(kind).get(&name);
        if known.is_some_and(|known| known.version >= version(&object.metadata)) {
            return false;
        }
        self.is_edited |= known.map(|known| known.generation) != object.metadata.generation;
        // Another controller's finalizer can keep a deleted resource around for ever.
        let deleted = object.metadata.deletion_timestamp.is_some();
        if deleted || known.is_some_and(|known| Some(&known.uid) != object.metadata.uid.as_ref()) {
            self.remove(kind, &name);
        }
        if !deleted {
            let malformed = self.store(kind, &name, Some(&object));
            self.tracked
                .of_mut(kind)
                .insert(name, Tracked::new(&object, malformed));
        }
        true
    }

    pub fn remove(&mut self, kind: Kind, name: &str) {
        self.store(kind, name, None);
        self.tracked.of_mut(kind).remove(name);
        match kind {
            Kind::Service => {
                self.readings.remove(name);
                self.compiled.remove(&trial_name(name));
            }
            Kind::ConfigurationPlan => drop(self.compiled.remove(name)),
            _ => {}
        }
    }

    /// Gives the reason if the object does not parse, and then holds no earlier version of it.
    fn store(&mut self, kind: Kind, name: &str, object: Option<&Object>) -> Option<String> {
        let all = &mut self.resources;
        match kind {
            Kind::Service => store(&mut all.services, name, object, Service::new),
            Kind::ConfigurationPlan => store(&mut all.plans, name, object, ConfigurationPlan::new),
            Kind::Exposition => store(&mut all.expositions, name, object, Exposition::new),
            Kind::GatewayGroup => store(&mut all.gateway_groups, name, object, GatewayGroup::new),
            Kind::SecretSource => store(&mut all.secret_sources, name, object, SecretSource::new),
            // What does not parse of an artifact still closes what it guards.
            Kind::Artifact(kind) => {
                let key = (kind, name.to_owned());
                all.artifacts.remove(&key);
                let Object { metadata, spec, .. } = object?;
                let spec = spec.as_ref().map_or("{}", |spec| spec.get());
                all.artifacts
                    .insert(key, Arc::new(Attachment::stored(kind, metadata, spec)));
                None
            }
        }
    }

    /// Notes the version of a Secret or ConfigMap, and says whether resources may be affected.
    pub fn note(&mut self, input: Input, metadata: &ObjectMeta) -> bool {
        let key = (input, metadata.name.clone().unwrap_or_default());
        let is_new = !self.inputs.contains_key(&key);
        let state = self.inputs.entry(key).or_default();
        state.version = version(metadata);
        is_new || state.fetched.is_some()
    }

    /// Values that arrive after their object's deletion are dropped.
    pub fn fetched(&mut self, input: Input, at: &Fetch, data: Option<Data>) {
        match (self.inputs.get_mut(&(input, at.name.clone())), data) {
            (Some(state), Some(data)) => {
                state.fetched = Some(at.version);
                self.values(input).insert(at.name.clone(), data);
            }
            // The watch may have said so already, before the answer to the key's creation came.
            (Some(state), None) if state.version == at.version => {
                self.remove_input(input, &at.name);
            }
            _ => {}
        }
    }

    pub fn remove_input(&mut self, input: Input, name: &str) {
        self.inputs.remove(&(input, name.to_owned()));
        self.values(input).remove(name);
    }

    pub fn values(&mut self, input: Input) -> &mut BTreeMap<String, Data> {
        match input {
            Input::Secret => &mut self.resources.secrets,
            Input::ConfigMap => &mut self.resources.config_maps,
        }
    }
}

fn store<K: Resource, Spec: DeserializeOwned>(
    all: &mut BTreeMap<String, K>,
    name: &str,
    object: Option<&Object>,
    new: fn(&str, Spec) -> K,
) -> Option<String> {
    all.remove(name);
    let object = object?;
    match serde_json::from_str(object.spec.as_ref().map_or("{}", |spec| spec.get())) {
        Ok(spec) => {
            let mut resource = new(name, spec);
            *resource.meta_mut() = object.metadata.clone();
            all.insert(name.to_owned(), resource);
            None
        }
        Err(error) => Some(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_a_fetch_does_not_find_is_forgotten_unless_it_is_back() {
        for (asked_at, remains) in [(7, false), (5, true)] {
            let metadata = ObjectMeta {
                name: Some("key".into()),
                resource_version: Some("7".into()),
                ..ObjectMeta::default()
            };
            let at = Fetch {
                namespace: "shop".into(),
                name: "key".into(),
                version: asked_at,
            };
            let mut tenant = Tenant::default();
            tenant.note(Input::Secret, &metadata);
            tenant.fetched(Input::Secret, &at, None);
            assert_eq!(!tenant.inputs.is_empty(), remains);
        }
    }
}
