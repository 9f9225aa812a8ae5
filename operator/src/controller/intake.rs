//! What each event changes in the controller's state, and which resources that may affect.

use std::collections::{BTreeMap, HashSet};

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use toolgate_pool::{Change, version};

use super::Controller;
use crate::{
    event::{Event, Scope},
    extent::Extent,
    jobs::{Key, Work},
    object::{Input, Kind, Metadata, Object},
    pool::News,
    tenant::Tenant,
};

impl Controller {
    pub(super) fn end_job(&mut self, key: Key, events: Vec<Event>) {
        events.into_iter().for_each(|event| self.handle(event));
        let Key {
            work,
            namespace,
            name,
        } = key;
        match work {
            Work::Status(kind) => self.touch(&namespace, kind, &name),
            Work::Compile => self.touch(&namespace, Kind::ConfigurationPlan, &name),
            Work::Bundle(_) => self.touch(&namespace, Kind::Exposition, &name),
            Work::Fetch(_) | Work::ApiKey => self.touch_namespace(&namespace),
            Work::Description(_) | Work::KeyRing(_) | Work::Lease(_) => self.touch_waiting(),
        }
    }

    pub(super) fn handle(&mut self, event: Event) {
        match event {
            Event::Resource(kind, scope, change) => self.resource(kind, &scope, change),
            Event::Written(kind, object) => {
                // It must not bring back a resource that has been deleted since.
                let tenant = self.tenant(&namespace(&object));
                if let Some(tracked) = tenant.tracked.of_mut(kind).get_mut(&object.name_any()) {
                    tracked.written(&object);
                    self.apply(kind, object);
                }
            }
            Event::Input(input, scope, change) => self.input(input, &scope, change),
            Event::Fetched(input, at, data) => self.tenant(&at.namespace).fetched(input, &at, data),
            Event::Stored(pool, change) => self.stored(pool, change),
            Event::Saved(pool, secret) => {
                if !self.cluster.pools[pool].store.is_overtaken(&secret) {
                    self.stored(pool, Change::Applied(*secret));
                }
            }
            Event::Proxy(pool, change) => match self.cluster.pools[pool].hear(change) {
                News::None => {}
                News::Progress => self.touch_waiting(),
                News::Membership => self.touch_all(),
            },
            Event::Read(progress) => {
                self.touch(&progress.namespace, Kind::Service, &progress.service);
                let readings = &mut self.tenant(&progress.namespace).readings;
                if let Some(reading) = readings.get_mut(&progress.service) {
                    reading.hear(progress);
                }
            }
            Event::Compiled(compiled) => {
                let bundle = &compiled.draft.bundle;
                let plan = bundle.plan_name.clone();
                let tenant = self.tenant(&bundle.namespace);
                if tenant
                    .service_behind(Kind::ConfigurationPlan, &plan)
                    .is_some()
                {
                    tenant.compiled.insert(plan, *compiled);
                }
            }
        }
    }

    fn resource(&mut self, kind: Kind, scope: &Scope, change: Change<Object>) {
        match change {
            Change::Listed(objects) => {
                // A kind that has no CRD is listed again and again.
                let has_none = |tenant: &Tenant| tenant.tracked.of(kind).is_empty();
                if objects.is_empty() && self.tenants.values().all(has_none) {
                    return;
                }
                let listed = names(&objects);
                for (namespace, tenant) in in_scope(&mut self.tenants, scope) {
                    let mut gone: Vec<_> = tenant.tracked.of(kind).keys().cloned().collect();
                    gone.retain(|name| !listed.contains(&(namespace.as_str(), name.as_str())));
                    gone.iter().for_each(|name| tenant.remove(kind, name));
                    // After a restore from backup, versions go backwards.
                    for known in tenant.tracked.of_mut(kind).values_mut() {
                        known.version = 0;
                    }
                }
                for object in objects {
                    self.tenant(&namespace(&object)).apply(kind, object);
                }
                self.touch_all();
            }
            Change::Applied(object) => self.apply(kind, object),
            Change::Deleted(object) => {
                self.tenant(&namespace(&object))
                    .remove(kind, &object.name_any());
                self.touch_namespace(&namespace(&object));
            }
            Change::Interrupted => {}
        }
    }

    fn apply(&mut self, kind: Kind, object: Object) {
        let (namespace, name) = (namespace(&object), object.name_any());
        let tenant = self.tenant(&namespace);
        let was_known = tenant.tracked.of(kind).contains_key(&name);
        let before = tenant.service_behind(kind, &name).map(str::to_owned);
        if !tenant.apply(kind, object) {
            return;
        }
        // A move concerns two Services, and a filter that it leaves without one concerns all.
        if was_known && tenant.service_behind(kind, &name) != before.as_deref() {
            self.touch_namespace(&namespace);
        } else {
            self.touch(&namespace, kind, &name);
        }
    }

    fn input(&mut self, input: Input, scope: &Scope, change: Change<Metadata>) {
        match change {
            Change::Listed(objects) => {
                let listed = names(&objects);
                for (namespace, tenant) in in_scope(&mut self.tenants, scope) {
                    let known = tenant.inputs.keys().filter(|(kind, _)| *kind == input);
                    let mut gone: Vec<_> = known.map(|(_, name)| name.clone()).collect();
                    gone.retain(|name| !listed.contains(&(namespace.as_str(), name.as_str())));
                    gone.iter()
                        .for_each(|name| tenant.remove_input(input, name));
                }
                for object in objects {
                    self.tenant(&namespace(&object))
                        .note(input, &object.metadata);
                }
                self.touch_all();
            }
            Change::Applied(object) => {
                if self
                    .tenant(&namespace(&object))
                    .note(input, &object.metadata)
                {
                    self.touch_namespace(&namespace(&object));
                }
            }
            Change::Deleted(object) => {
                self.tenant(&namespace(&object))
                    .remove_input(input, &object.name_any());
                self.touch_namespace(&namespace(&object));
            }
            Change::Interrupted => {}
        }
    }

    fn stored(&mut self, pool: usize, change: Change<Secret>) {
        let store = &mut self.cluster.pools[pool].store;
        let is_news = |s: &Secret| store.version_of(&s.name_any()) < Some(version(&s.metadata));
        let (name, is_deletion) = match &change {
            Change::Listed(_) => {
                store.apply(change);
                let namespaces = store
                    .records()
                    .values()
                    .map(|r| r.envelope.namespace.clone());
                self.dirty
                    .extend(namespaces.map(|namespace| (namespace, Extent::Whole)));
                return self.touch_all();
            }
            Change::Applied(secret) if is_news(secret) => (secret.name_any(), false),
            Change::Deleted(secret) => (secret.name_any(), true),
            Change::Applied(_) | Change::Interrupted => return,
        };
        let before = store.record_in(&name).cloned();
        store.apply(change);
        let after = store.record_in(&name).cloned();
        if let Some(before) = &before
            && after
                .as_ref()
                .is_none_or(|after| after.envelope != before.envelope)
        {
            // Its old URLs may be free for others now.
            self.touch_namespace(&before.envelope.namespace);
        }
        match after {
            Some(after) => self.touch(
                &after.envelope.namespace,
                Kind::Exposition,
                &after.envelope.name,
            ),
            None if before.is_some() => {}
            // The key ring, or part of a description.
            None if is_deletion => self.touch_undescribed(pool),
            None => self.touch_waiting(),
        }
    }

    /// Has the descriptions stored again that bundles use and the pool lacks.
    fn touch_undescribed(&mut self, pool: usize) {
        let store = &self.cluster.pools[pool].store;
        let open = store.records().values().filter(|it| it.bundle().is_some());
        let envelopes = open.map(|record| &record.envelope);
        for envelope in envelopes.filter(|it| store.description(&it.description).is_none()) {
            self.dirty.insert(envelope.namespace.clone(), Extent::Whole);
        }
        self.touch_waiting();
    }

    fn tenant(&mut self, namespace: &str) -> &mut Tenant {
        self.tenants.entry(namespace.to_owned()).or_default()
    }

    fn touch(&mut self, namespace: &str, kind: Kind, name: &str) {
        let service = self.tenant(namespace).service_behind(kind, name);
        let extent = service.map_or(Extent::Whole, Extent::service);
        self.dirty
            .entry(namespace.to_owned())
            .or_default()
            .add(extent);
    }

    fn touch_namespace(&mut self, namespace: &str) {
        self.dirty.insert(namespace.to_owned(), Extent::Whole);
    }

    /// Every pass covers what waits, so this adds nothing to the extent.
    fn touch_waiting(&mut self) {
        for (namespace, _) in self
            .tenants
            .iter()
            .filter(|(_, tenant)| !tenant.waiting.is_nothing())
        {
            self.dirty.entry(namespace.clone()).or_default();
        }
    }

    pub(super) fn touch_all(&mut self) {
        let all = self
            .tenants
            .keys()
            .map(|namespace| (namespace.clone(), Extent::Whole));
        self.dirty.extend(all);
    }
}

fn namespace<const M: bool>(object: &Object<M>) -> String {
    object.namespace().unwrap_or_default()
}

fn names<const M: bool>(objects: &[Object<M>]) -> HashSet<(&str, &str)> {
    let metadata = objects.iter().map(|object| &object.metadata);
    metadata
        .filter_map(|at| at.namespace.as_deref().zip(at.name.as_deref()))
        .collect()
}

fn in_scope<'a>(
    tenants: &'a mut BTreeMap<String, Tenant>,
    scope: &Scope,
) -> impl Iterator<Item = (&'a String, &'a mut Tenant)> {
    tenants
        .iter_mut()
        .filter(move |(namespace, _)| scope.as_ref().is_none_or(|only| only == *namespace))
}
