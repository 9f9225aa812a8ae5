//! The loop of one term as leader: take in events, then reconcile the namespaces that they touch.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use futures_util::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::Secret;
use kube::{Client, ResourceExt};
use tokio::{sync::mpsc, time::MissedTickBehavior};
use toolgate_pool::{Change, Workers, version};

use crate::{
    Settings,
    claims::Claims,
    event::{self, Event, Scope},
    jobs::{Jobs, Key},
    metrics,
    object::{Input, Kind, Metadata, Object},
    pool::{News, Pool},
    reading::Library,
    reconcile::reconcile,
    tenant::Tenant,
};

const SWEEP_EVERY: Duration = Duration::from_secs(1);

/// What all namespaces share.
pub struct Cluster {
    pub client: Client,
    pub settings: Arc<Settings>,
    /// In the order of the configuration.
    pub pools: Vec<Pool>,
    pub claims: Claims,
    pub jobs: Jobs,
    pub library: Library,
    pub workers: Workers,
}

pub struct Controller {
    cluster: Cluster,
    tenants: BTreeMap<String, Tenant>,
    dirty: BTreeSet<String>,
}

impl Controller {
    pub async fn run(client: Client, settings: Arc<Settings>) -> Infallible {
        let mut watches = event::watches(&client, &settings);
        let (sender, mut reads) = mpsc::unbounded_channel();
        let mut this = Self::new(
            client,
            Library::new(settings.allow_loopback, sender),
            settings,
        );

        // Acting on part of the picture would withdraw whatever is in the other part.
        let mut unlisted: HashSet<_> = (0..watches.len()).collect();
        while !unlisted.is_empty()
            && let Some((watch, event)) = watches.next().await
        {
            if event.is_list() {
                unlisted.remove(&watch);
            }
            this.handle(event);
        }
        this.restore_claims();
        tracing::info!("all resources are listed");

        let mut sweeps = tokio::time::interval(SWEEP_EVERY);
        sweeps.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            this.reconcile();
            // The Lease is renewed by this task too.
            tokio::task::yield_now().await;
            if this.dirty.is_empty() {
                tokio::select! {
                    Some((_, event)) = watches.next() => this.handle(event),
                    Some(progress) = reads.recv() => this.handle(Event::Read(progress)),
                    Some((key, events)) = this.cluster.jobs.next() => this.end_job(key, events),
                    _ = sweeps.tick() => this.sweep(),
                }
            }
            // Whatever else has arrived shares the next pass.
            while let Some(Some((_, event))) = watches.next().now_or_never() {
                this.handle(event);
            }
            while let Ok(progress) = reads.try_recv() {
                this.handle(Event::Read(progress));
            }
            while let Some(Some((key, events))) = this.cluster.jobs.next().now_or_never() {
                this.end_job(key, events);
            }
        }
    }

    fn new(client: Client, library: Library, settings: Arc<Settings>) -> Self {
        let pools = settings.config.pools.iter().enumerate();
        let cluster = Cluster {
            pools: pools
                .map(|(index, pool)| Pool::new(&client, index, &pool.namespace))
                .collect(),
            claims: Claims::default(),
            jobs: Jobs::new(),
            workers: Workers::default(),
            client,
            settings,
            library,
        };
        Self {
            cluster,
            tenants: BTreeMap::new(),
            dirty: BTreeSet::new(),
        }
    }

    fn restore_claims(&mut self) {
        let Cluster {
            pools,
            claims,
            settings,
            ..
        } = &mut self.cluster;
        for record in pools.iter().flat_map(|pool| pool.store.records().values()) {
            if settings.config.is_mapped(&record.envelope.organization) {
                // Of two that clash, the loser finds out when it is reconciled.
                let _ = claims.take(&record.envelope);
            }
        }
    }

    fn reconcile(&mut self) {
        for namespace in std::mem::take(&mut self.dirty) {
            let _timer = metrics::RECONCILES.start_timer();
            let mut tenant = self.tenants.remove(&namespace).unwrap_or_default();
            let freed_a_url = reconcile(&mut self.cluster, &namespace, &mut tenant);
            if !tenant.is_empty() {
                self.tenants.insert(namespace, tenant);
            }
            if freed_a_url {
                self.touch_all();
            }
        }
    }

    fn sweep(&mut self) {
        let Cluster {
            pools,
            jobs,
            settings,
            library,
            ..
        } = &mut self.cluster;
        jobs.tidy();
        library.tidy();
        for (pool, config) in pools.iter_mut().zip(&settings.config.pools) {
            // A failure is logged, and shown by the Expositions that wait for the keys.
            let _ = pool.ensure_keys(jobs);
            pool.sweep(jobs);
            metrics::PROXIES
                .with_label_values(&[&config.name])
                .set(pool.proxies.len() as i64);
        }
        for kind in Kind::ALL {
            let all = || {
                self.tenants
                    .values()
                    .flat_map(|tenant| tenant.tracked.of(kind).values())
            };
            for ready in [true, false] {
                let count = all().filter(|tracked| tracked.is_ready() == ready).count();
                let labels = [format!("{kind:?}"), ready.to_string()];
                metrics::RESOURCES
                    .with_label_values(&labels)
                    .set(count as i64);
            }
        }
    }

    fn end_job(&mut self, key: Key, events: Vec<Event>) {
        events.into_iter().for_each(|event| self.handle(event));
        if key.namespace.is_empty() {
            self.touch_waiting();
        }
        self.dirty.insert(key.namespace);
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Resource(kind, scope, change) => self.resource(kind, &scope, change),
            Event::Written(kind, object) => {
                let tenant = self.touch(object.namespace());
                // It must not bring back a resource that has been deleted since.
                if tenant.tracked.of(kind).contains_key(&object.name_any()) {
                    tenant.apply(kind, object);
                }
            }
            Event::Input(input, scope, change) => self.input(input, &scope, change),
            Event::Fetched(input, at, data) => {
                self.touch(Some(at.namespace.clone()))
                    .fetched(input, &at, data);
            }
            Event::Stored(pool, change) => self.stored(pool, change),
            Event::Proxy(pool, change) => match self.cluster.pools[pool].hear(change) {
                News::None => {}
                News::Progress => self.touch_waiting(),
                News::Membership => self.touch_all(),
            },
            Event::Read(progress) => {
                let tenant = self.touch(Some(progress.namespace.clone()));
                if let Some(reading) = tenant.readings.get_mut(&progress.service) {
                    reading.hear(progress);
                }
            }
            Event::Compiled(compiled) => {
                let tenant = self.touch(Some(compiled.bundle.namespace.clone()));
                if tenant
                    .resources
                    .plans
                    .contains_key(&compiled.bundle.plan_name)
                {
                    tenant
                        .compiled
                        .insert(compiled.bundle.plan_name.clone(), compiled);
                }
            }
        }
    }

    fn resource(&mut self, kind: Kind, scope: &Scope, change: Change<Object>) {
        match change {
            Change::Listed(objects) => {
                let listed = names(&objects);
                for (namespace, tenant) in in_scope(&mut self.tenants, scope) {
                    let mut known: Vec<_> = tenant.tracked.of(kind).keys().cloned().collect();
                    known.retain(|name| !listed.contains(&(namespace.as_str(), name.as_str())));
                    known.iter().for_each(|name| tenant.remove(kind, name));
                    // After a restore from backup, versions go backwards.
                    tenant
                        .tracked
                        .of_mut(kind)
                        .values_mut()
                        .for_each(|known| known.version = 0);
                }
                objects
                    .into_iter()
                    .for_each(|object| self.touch(object.namespace()).apply(kind, object));
                self.touch_all();
            }
            Change::Applied(object) => self.touch(object.namespace()).apply(kind, object),
            Change::Deleted(object) => self
                .touch(object.namespace())
                .remove(kind, &object.name_any()),
            Change::Interrupted => {}
        }
    }

    fn input(&mut self, input: Input, scope: &Scope, change: Change<Metadata>) {
        match change {
            Change::Listed(objects) => {
                let listed = names(&objects);
                for (namespace, tenant) in in_scope(&mut self.tenants, scope) {
                    let mut known: Vec<_> = tenant.inputs.keys().cloned().collect();
                    known.retain(|(i, name)| {
                        *i == input && !listed.contains(&(namespace.as_str(), name.as_str()))
                    });
                    known
                        .iter()
                        .for_each(|(_, name)| tenant.remove_input(input, name));
                }
                for object in objects {
                    self.touch(object.namespace()).note(input, &object.metadata);
                }
                self.touch_all();
            }
            Change::Applied(object) => {
                let namespace = object.namespace().unwrap_or_default();
                if self
                    .tenants
                    .entry(namespace.clone())
                    .or_default()
                    .note(input, &object.metadata)
                {
                    self.dirty.insert(namespace);
                }
            }
            Change::Deleted(object) => self
                .touch(object.namespace())
                .remove_input(input, &object.name_any()),
            Change::Interrupted => {}
        }
    }

    fn stored(&mut self, pool: usize, change: Change<Secret>) {
        let store = &mut self.cluster.pools[pool].store;
        let (name, is_deletion) = match &change {
            Change::Listed(_) => {
                store.apply(change);
                self.dirty.extend(
                    store
                        .records()
                        .values()
                        .map(|r| r.envelope.namespace.clone()),
                );
                return self.touch_all();
            }
            Change::Applied(secret)
                if store.version_of(&secret.name_any()) < Some(version(&secret.metadata)) =>
            {
                (secret.name_any(), false)
            }
            Change::Deleted(secret) => (secret.name_any(), true),
            Change::Applied(_) | Change::Interrupted => return,
        };
        let before = store.record_in(&name).cloned();
        store.apply(change);
        let records: Vec<_> = before
            .into_iter()
            .chain(store.record_in(&name).cloned())
            .collect();
        self.dirty.extend(
            records
                .iter()
                .map(|record| record.envelope.namespace.clone()),
        );
        match (records.is_empty(), is_deletion) {
            (true, true) => self.touch_all(),
            (true, false) => self.touch_waiting(),
            (false, _) => {}
        }
    }

    fn touch(&mut self, namespace: Option<String>) -> &mut Tenant {
        let namespace = namespace.unwrap_or_default();
        self.dirty.insert(namespace.clone());
        self.tenants.entry(namespace).or_default()
    }

    fn touch_waiting(&mut self) {
        let waiting = self.tenants.iter().filter(|(_, tenant)| tenant.waits);
        self.dirty
            .extend(waiting.map(|(namespace, _)| namespace.clone()));
    }

    fn touch_all(&mut self) {
        self.dirty.extend(self.tenants.keys().cloned());
    }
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
