//! Keeps what a proxy serves in step with the Secrets of its pool.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    sync::{Arc, LazyLock},
};

use futures_util::{FutureExt, StreamExt};
use kube::Client;
use prometheus::{IntGaugeVec, register_int_gauge_vec};
use tokio::{
    sync::{OnceCell, watch},
    task::{AbortHandle, JoinError, JoinSet},
};
use toolgate_catalog::{Api, Bundle};

use crate::{Change, Content, Envelope, Record, Report, Store, Workers};

static BUNDLES: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    register_int_gauge_vec!(
        "toolgate_pool_bundles",
        "The bundles of this pool, by state.",
        &["state"]
    )
    .expect("the metric is registered once")
});

/// What serves the bundles.
pub trait Target: Send + Sync + 'static {
    type Served: Clone + Send + 'static;

    fn build(&self, bundle: &Bundle, api: Arc<Api>) -> Result<Self::Served, String>;
    /// What answers for an Exposition that is closed, or could not be built.
    fn unavailable(&self, envelope: &Envelope) -> Self::Served;
    fn swap(&self, all: Vec<Self::Served>);
    fn set_keys(&self, keys: &[[u8; 32]]);
}

/// Follows the pool in `namespace`. The first report comes when all that was there is served.
/// While the API server is out of reach, what is being served stays as it is.
pub async fn follow<T: Target>(
    client: Client,
    namespace: &str,
    target: T,
    reports: watch::Sender<Option<Report>>,
) -> Infallible {
    let mut changes = std::pin::pin!(Store::watch(client, namespace));
    let mut follower = Follower {
        target: Arc::new(target),
        store: Store::default(),
        slots: HashMap::new(),
        apis: HashMap::new(),
        builds: JoinSet::new(),
        workers: Workers::default(),
    };
    loop {
        tokio::select! {
            Some(change) = changes.next() => {
                if matches!(change, Change::Interrupted) {
                    continue;
                }
                follower.store.apply(change);
                while let Some(Some(change)) = changes.next().now_or_never() {
                    follower.store.apply(change);
                }
                follower.start_builds();
            }
            Some(ended) = follower.builds.join_next() => follower.finish(ended),
        }
        while let Some(ended) = follower.builds.try_join_next() {
            follower.finish(ended);
        }
        let started = reports.borrow().is_some();
        if started || follower.slots.values().all(|slot| slot.building.is_none()) {
            let report = Some(follower.publish());
            if *reports.borrow() != report {
                reports.send_replace(report);
            }
        }
    }
}

type SharedApi = Arc<OnceCell<Result<Arc<Api>, String>>>;
/// The id of an Exposition, the version of its record, and what came of that.
type Built<S> = (String, u64, Result<S, String>);

struct Follower<T: Target> {
    target: Arc<T>,
    store: Store,
    slots: HashMap<String, Slot<T::Served>>,
    /// By digest.
    apis: HashMap<String, SharedApi>,
    builds: JoinSet<Built<T::Served>>,
    workers: Workers,
}

struct Slot<S> {
    record: Arc<Record>,
    /// While a record is being built, this is still the one before.
    served: S,
    building: Option<AbortHandle>,
    failure: Option<String>,
    lacks_description: bool,
}

impl<S> Drop for Slot<S> {
    fn drop(&mut self) {
        self.building.iter().for_each(AbortHandle::abort);
    }
}

impl<T: Target> Follower<T> {
    fn start_builds(&mut self) {
        if let Some(ring) = self.store.keys() {
            self.target.set_keys(ring.keys());
        }
        let records = self.store.records();
        self.slots.retain(|id, _| records.contains_key(id));
        let used: HashSet<_> = records
            .values()
            .map(|record| &record.envelope.description)
            .collect();
        self.apis.retain(|digest, _| used.contains(digest));
        let due = records.iter().filter(|(id, record)| {
            self.slots.get(*id).is_none_or(|slot| {
                slot.record.version != record.version
                    || slot.lacks_description
                        && self
                            .store
                            .description(&record.envelope.description)
                            .is_some()
            })
        });
        let due: Vec<_> = due
            .map(|(id, record)| (id.clone(), record.clone()))
            .collect();
        for (id, record) in due {
            self.start(id, record);
        }
    }

    fn start(&mut self, id: String, record: Arc<Record>) {
        let mut slot = Slot {
            served: self.target.unavailable(&record.envelope),
            record: record.clone(),
            building: None,
            failure: None,
            lacks_description: false,
        };
        match &record.content {
            Content::Closed => {}
            Content::Unreadable(cause) => slot.fail(cause.clone()),
            Content::Open(bundle) => match self.api(bundle) {
                None => {
                    slot.lacks_description = true;
                    slot.fail("its description is missing from the gateway namespace".into());
                }
                Some(api) => {
                    let (target, workers) = (self.target.clone(), self.workers.clone());
                    let (id, version, bundle) = (id.clone(), record.version, bundle.clone());
                    if let Some(before) = self.slots.get(&id) {
                        slot.served = before.served.clone();
                    }
                    let build = async move {
                        let api = api.await?;
                        let namespace = bundle.namespace.clone();
                        workers
                            .run(&namespace, move || target.build(&bundle, api))
                            .await
                    };
                    let build = build.map(move |outcome| (id, version, outcome));
                    slot.building = Some(self.builds.spawn(build));
                }
            },
        }
        self.slots.insert(id, slot);
    }

    /// The compiled description, which all of its Expositions share.
    fn api(
        &mut self,
        bundle: &Bundle,
    ) -> Option<impl Future<Output = Result<Arc<Api>, String>> + use<T>> {
        let (digest, namespace) = (&bundle.description, bundle.namespace.clone());
        let packed = self.store.description(digest)?;
        let shared = self.apis.entry(digest.clone()).or_default().clone();
        let workers = self.workers.clone();
        let compile = move || {
            let api = Api::compile(&packed.unpack()?).map_err(|error| error.to_string())?;
            Ok(Arc::new(api))
        };
        Some(async move {
            let compiled = shared.get_or_init(|| workers.run(&namespace, compile));
            compiled.await.clone()
        })
    }

    fn finish(&mut self, ended: Result<Built<T::Served>, JoinError>) {
        // A later record has overtaken it.
        let Ok((id, version, outcome)) = ended else {
            return;
        };
        let Some(slot) = self
            .slots
            .get_mut(&id)
            .filter(|slot| slot.record.version == version)
        else {
            return;
        };
        slot.building = None;
        match outcome {
            Ok(served) => slot.served = served,
            Err(cause) => {
                // The one before may let in callers whom this one would not.
                slot.served = self.target.unavailable(&slot.record.envelope);
                slot.fail(cause);
            }
        }
    }

    fn publish(&self) -> Report {
        self.target.swap(
            self.slots
                .values()
                .map(|slot| slot.served.clone())
                .collect(),
        );
        let mut applied = self.store.version();
        let (mut failures, mut closed) = (Vec::new(), 0);
        for (id, slot) in &self.slots {
            if slot.building.is_some() {
                applied = applied.min(slot.record.version.saturating_sub(1));
            }
            failures.extend(
                slot.failure
                    .as_deref()
                    .map(|why| (slot.record.version, id.as_str(), why)),
            );
            closed += usize::from(slot.record.content == Content::Closed);
        }
        let open = self.slots.len() - closed - failures.len();
        for (state, count) in [
            ("open", open),
            ("closed", closed),
            ("failed", failures.len()),
        ] {
            BUNDLES.with_label_values(&[state]).set(count as i64);
        }
        Report::new(applied, failures)
    }
}

impl<S> Slot<S> {
    fn fail(&mut self, cause: String) {
        let Envelope {
            namespace, name, ..
        } = &self.record.envelope;
        tracing::warn!("Exposition {namespace}/{name} is unavailable: {cause}");
        self.failure = Some(cause);
    }
}
