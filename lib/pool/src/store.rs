//! The Secrets of a pool, in memory.

use std::{collections::HashMap, sync::Arc};

use futures_util::Stream;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt, runtime::watcher::Config};
use toolgate_catalog::POOL_SECRET_TYPE;

use crate::{
    Change, KeyRing, PackedDescription, Record,
    description::{self, Parts},
    keys, record, version, watch,
};

#[derive(Default)]
pub struct Store {
    /// By the name of the Secret.
    versions: HashMap<String, u64>,
    /// By the id of the Exposition.
    records: HashMap<String, Arc<Record>>,
    parts: Parts,
    keys: Option<KeyRing>,
    /// The version of the latest deletion.
    deleted: u64,
}

impl Store {
    pub fn watch(client: Client, namespace: &str) -> impl Stream<Item = Change<Secret>> + use<> {
        let config = Config::default()
            .fields(&format!("type={POOL_SECRET_TYPE}"))
            .page_size(100);
        watch(Api::namespaced(client, namespace), config)
    }

    /// A change that is older than what the store holds is ignored, so a writer may apply the
    /// answer to its write without waiting for the watch.
    pub fn apply(&mut self, change: Change<Secret>) {
        let known = |secret: &Secret| self.version_of(&secret.name_any());
        match change {
            Change::Listed(secrets) => {
                *self = Self::default();
                secrets.iter().for_each(|secret| self.insert(secret));
            }
            Change::Applied(secret) if known(&secret) < Some(version(&secret.metadata)) => {
                self.insert(&secret);
            }
            Change::Deleted(secret) if known(&secret) <= Some(version(&secret.metadata)) => {
                self.remove(&secret.name_any());
                self.deleted = self.deleted.max(version(&secret.metadata));
            }
            Change::Applied(_) | Change::Deleted(_) | Change::Interrupted => {}
        }
    }

    /// Whether the answer to a write comes after a later deletion, and so could bring back a Secret
    /// that is gone. The watch reports that write in its proper order.
    pub fn is_overtaken(&self, written: &Secret) -> bool {
        version(&written.metadata) <= self.deleted
    }

    /// The newest resource version here. Every Secret up to it has been seen.
    pub fn version(&self) -> u64 {
        self.versions.values().copied().max().unwrap_or_default()
    }

    pub fn version_of(&self, secret: &str) -> Option<u64> {
        self.versions.get(secret).copied()
    }

    pub fn records(&self) -> &HashMap<String, Arc<Record>> {
        &self.records
    }

    /// The records of one tenant, each with its id.
    pub fn records_of(&self, namespace: &str) -> impl Iterator<Item = (&String, &Arc<Record>)> {
        self.records
            .iter()
            .filter(move |(_, record)| record.envelope.namespace == namespace)
    }

    /// The record that a Secret of this name holds.
    pub fn record_in(&self, secret: &str) -> Option<&Arc<Record>> {
        self.records.get(secret.strip_prefix(record::PREFIX)?)
    }

    pub fn description(&self, digest: &str) -> Option<PackedDescription> {
        self.parts.get(digest)
    }

    /// The digest of each description, whole or not, with the names of its Secrets.
    pub fn descriptions(&self) -> impl Iterator<Item = (&String, impl Iterator<Item = &String>)> {
        self.parts.names()
    }

    pub fn keys(&self) -> Option<&KeyRing> {
        self.keys.as_ref()
    }

    fn insert(&mut self, secret: &Secret) {
        let name = secret.name_any();
        if let Some(id) = name.strip_prefix(record::PREFIX) {
            self.records
                .insert(id.to_owned(), Arc::new(Record::from_secret(secret)));
        } else if name.starts_with(description::PREFIX) {
            self.parts.insert(&name, secret);
        } else if name == keys::NAME {
            self.keys = KeyRing::from_secret(secret);
        }
        self.versions.insert(name, version(&secret.metadata));
    }

    fn remove(&mut self, name: &str) {
        if let Some(id) = name.strip_prefix(record::PREFIX) {
            self.records.remove(id);
        } else if name.starts_with(description::PREFIX) {
            self.parts.remove(name);
        } else if name == keys::NAME {
            self.keys = None;
        }
        self.versions.remove(name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Envelope;

    fn closed(version: u64) -> Secret {
        let mut secret = Envelope::default().to_secret(None);
        secret.metadata.resource_version = Some(version.to_string());
        secret
    }

    #[test]
    fn a_late_event_does_not_undo_a_newer_write_but_a_list_does() {
        let mut store = Store::default();
        store.apply(Change::Applied(closed(10)));
        store.apply(Change::Applied(closed(8)));
        store.apply(Change::Deleted(closed(9)));
        assert_eq!((store.version(), store.records().len()), (10, 1));
        store.apply(Change::Listed(vec![closed(3)]));
        assert_eq!(store.version(), 3);
        store.apply(Change::Deleted(closed(4)));
        assert!(store.records().is_empty());
    }

    #[test]
    fn an_answer_that_comes_after_the_deletion_is_overtaken() {
        let mut store = Store::default();
        store.apply(Change::Applied(closed(10)));
        store.apply(Change::Deleted(closed(11)));
        assert!(store.is_overtaken(&closed(10)) && !store.is_overtaken(&closed(12)));
    }
}
