//! The loop of one term as leader: take in events, then reconcile the namespaces that they touch.

mod intake;

use std::{
    collections::{BTreeMap, HashSet},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use futures_util::{FutureExt, StreamExt};
use kube::Client;
use tokio::{sync::mpsc, time::MissedTickBehavior};
use toolgate_pool::Workers;

use crate::{
    Settings,
    claims::Claims,
    event::{self, Event},
    extent::Extent,
    jobs::Jobs,
    metrics,
    object::Kind,
    pool::Pool,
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
    /// What the next passes look at, by namespace.
    dirty: BTreeMap<String, Extent>,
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
            dirty: BTreeMap::new(),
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
        for (namespace, extent) in std::mem::take(&mut self.dirty) {
            let _timer = metrics::RECONCILES.start_timer();
            let mut tenant = self.tenants.remove(&namespace).unwrap_or_default();
            let freed_a_url = reconcile(&mut self.cluster, &namespace, &mut tenant, extent);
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
                let labels = [kind.resource().kind, ready.to_string()];
                metrics::RESOURCES
                    .with_label_values(&labels)
                    .set(count as i64);
            }
        }
    }
}
