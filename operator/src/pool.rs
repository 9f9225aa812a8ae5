//! The operator's side of one gateway namespace: what is stored there, and which proxies live.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use k8s_openapi::api::{coordination::v1::Lease, core::v1::Secret};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ObjectMeta, PostParams, Preconditions},
};
use tokio::time::Instant;
use toolgate_catalog::Bundle;
use toolgate_pool::{Change, Envelope, KeyRing, PackedDescription, Record, Report, Store, version};

use crate::{
    event::Event,
    jobs::{Jobs, Key, Work},
};

/// How long a description stays after the last bundle that used it.
const DESCRIPTION_GRACE: Duration = Duration::from_secs(10);

pub struct Pool {
    index: usize,
    secrets: Api<Secret>,
    leases: Api<Lease>,
    pub store: Store,
    /// The live proxies, by the name of their Lease.
    pub proxies: BTreeMap<String, Proxy>,
    /// Since when no bundle has used or wanted each description.
    unused: HashMap<String, Instant>,
}

pub struct Proxy {
    pub report: Report,
    version: u64,
    /// By this process's clock, since the proxy's may be wrong.
    heard: Instant,
    duration: Duration,
}

/// What a change to the Leases means for Expositions.
#[derive(PartialEq)]
pub enum News {
    None,
    /// A proxy has applied more, which matters to those that wait for it.
    Progress,
    /// Proxies have come, gone or failed, which matters to all.
    Membership,
}

impl Pool {
    pub fn new(client: &Client, index: usize, namespace: &str) -> Self {
        Self {
            index,
            secrets: Api::namespaced(client.clone(), namespace),
            leases: Api::namespaced(client.clone(), namespace),
            store: Store::default(),
            proxies: BTreeMap::new(),
            unused: HashMap::new(),
        }
    }

    pub fn hear(&mut self, change: Change<Lease>) -> News {
        match change {
            Change::Listed(leases) => {
                let live = |lease: &Lease| Some((lease.name_any(), Proxy::new(lease)?));
                self.proxies = leases.iter().filter_map(live).collect();
                News::Membership
            }
            Change::Applied(lease) => {
                let Some(proxy) = Proxy::new(&lease) else {
                    return News::None;
                };
                let now = proxy.report.clone();
                match self
                    .proxies
                    .insert(lease.name_any(), proxy)
                    .map(|before| before.report)
                {
                    Some(before) if before == now => News::None,
                    Some(before)
                        if before.failures == now.failures && before.format == now.format =>
                    {
                        News::Progress
                    }
                    _ => News::Membership,
                }
            }
            Change::Deleted(lease) => {
                self.proxies.remove(&lease.name_any());
                News::Membership
            }
            // Silence proves nothing while renewals cannot be heard.
            Change::Interrupted => {
                self.proxies
                    .values_mut()
                    .for_each(|proxy| proxy.heard = Instant::now());
                News::None
            }
        }
    }

    /// Whether there is a key ring, which every bundle waits for. Creates or rotates it as needed.
    pub fn ensure_keys(&self, jobs: &mut Jobs) -> Result<bool, String> {
        let key = Key::new(Work::KeyRing(self.index), "", "");
        match self.store.keys() {
            Some(ring) if !ring.rotation_requested => {}
            Some(ring) => jobs.request(key, || self.write(ring.rotated().to_secret())),
            None => {
                jobs.request(key.clone(), || self.write(KeyRing::generate().to_secret()));
                return pending(jobs, &key);
            }
        }
        Ok(true)
    }

    /// Whether the description is stored. Stores it if not.
    pub fn ensure_description(
        &mut self,
        jobs: &mut Jobs,
        packed: &PackedDescription,
    ) -> Result<bool, String> {
        self.unused.remove(&packed.digest);
        let key = Key::new(Work::Description(self.index), "", &packed.digest);
        // A job that is under way may be deleting it.
        if !jobs.is_busy(&key) && self.store.description(&packed.digest).is_some() {
            return Ok(true);
        }
        jobs.request(key.clone(), || {
            let absent = |part: &Secret| self.store.version_of(&part.name_any()).is_none();
            let parts = packed.to_secrets().into_iter().filter(absent);
            in_turn(parts.map(|part| self.write(part)).collect())
        });
        pending(jobs, &key)
    }

    /// The version of the Exposition's record, if it is as wanted. Writes it if not.
    pub fn ensure_record(
        &self,
        jobs: &mut Jobs,
        id: &str,
        envelope: &Envelope,
        bundle: Option<&Bundle>,
    ) -> Result<Option<u64>, String> {
        let key = Key::new(
            Work::Bundle(self.index),
            &envelope.namespace,
            &envelope.name,
        );
        let wanted = |record: &Record| record.envelope == *envelope && record.holds(bundle);
        match self.store.records().get(id) {
            Some(record) if wanted(record) && !jobs.is_busy(&key) => Ok(Some(record.version)),
            record => {
                jobs.request(key.clone(), || {
                    self.write(match (bundle, record) {
                        (None, Some(record)) => record.to_closed_secret(),
                        _ => envelope.to_secret(bundle),
                    })
                });
                pending(jobs, &key).map(|_| None)
            }
        }
    }

    pub fn remove_record(&self, jobs: &mut Jobs, id: &str) {
        if let Some(record) = self.store.records().get(id) {
            let Envelope {
                namespace, name, ..
            } = &record.envelope;
            let key = Key::new(Work::Bundle(self.index), namespace, name);
            jobs.request(key, || self.delete(&Record::secret_name(id)));
        }
    }

    /// Deletes the Leases that have expired and the descriptions that nothing uses.
    pub fn sweep(&mut self, jobs: &mut Jobs) {
        for (name, proxy) in &self.proxies {
            if proxy.heard.elapsed() > proxy.duration {
                let (leases, name, params) =
                    (self.leases.clone(), name.clone(), only(proxy.version));
                jobs.request(
                    Key::new(Work::Lease(self.index), "", &name),
                    || async move {
                        tracing::warn!("Lease {name} has expired");
                        leases.delete_opt(&name, &params).await.map(|_| Vec::new())
                    },
                );
            }
        }
        let records = self.store.records().values();
        let used: HashSet<_> = records.map(|record| &record.envelope.description).collect();
        let before = std::mem::take(&mut self.unused);
        for (digest, names) in self
            .store
            .descriptions()
            .filter(|(digest, _)| !used.contains(digest))
        {
            let since = before.get(digest).copied().unwrap_or_else(Instant::now);
            self.unused.insert(digest.clone(), since);
            if since.elapsed() > DESCRIPTION_GRACE {
                let key = Key::new(Work::Description(self.index), "", digest);
                jobs.request(key, || {
                    in_turn(names.map(|name| self.delete(name)).collect())
                });
            }
        }
    }

    /// Writes and deletions hold only for the version that is known, so an operator that is out
    /// of date, or no longer leads, undoes nothing.
    fn write(&self, mut secret: Secret) -> impl Future<Output = kube::Result<Vec<Event>>> + use<> {
        let (secrets, index, name) = (self.secrets.clone(), self.index, secret.name_any());
        let known = self.store.version_of(&name);
        secret.metadata.resource_version = known.map(|version| version.to_string());
        async move {
            let params = PostParams::default();
            let written = match known {
                Some(_) => secrets.replace(&name, &params, &secret).await?,
                None => secrets.create(&params, &secret).await?,
            };
            Ok(vec![Event::Saved(index, Box::new(written))])
        }
    }

    fn delete(&self, name: &str) -> impl Future<Output = kube::Result<Vec<Event>>> + use<> {
        let (secrets, index, name) = (self.secrets.clone(), self.index, name.to_owned());
        let known = self.store.version_of(&name).unwrap_or_default();
        async move {
            secrets.delete_opt(&name, &only(known)).await?;
            let metadata = ObjectMeta {
                name: Some(name),
                resource_version: Some(known.to_string()),
                ..ObjectMeta::default()
            };
            Ok(vec![Event::Stored(
                index,
                Change::Deleted(Secret {
                    metadata,
                    ..Secret::default()
                }),
            )])
        }
    }
}

impl Proxy {
    fn new(lease: &Lease) -> Option<Self> {
        let seconds = lease.spec.as_ref()?.lease_duration_seconds?;
        Some(Self {
            report: Report::from_lease(lease)?,
            version: version(&lease.metadata),
            heard: Instant::now(),
            duration: Duration::from_secs(seconds.unsigned_abs().into()),
        })
    }
}

fn pending(jobs: &Jobs, key: &Key) -> Result<bool, String> {
    jobs.failure(key)
        .map_or(Ok(false), |cause| Err(cause.to_owned()))
}

fn only(version: u64) -> DeleteParams {
    let resource_version = Some(version.to_string());
    DeleteParams::default().preconditions(Preconditions {
        resource_version,
        uid: None,
    })
}

async fn in_turn(
    requests: Vec<impl Future<Output = kube::Result<Vec<Event>>>>,
) -> kube::Result<Vec<Event>> {
    let mut events = Vec::new();
    for request in requests {
        events.extend(request.await?);
    }
    Ok(events)
}
