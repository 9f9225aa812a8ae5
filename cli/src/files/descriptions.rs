//! Keeps the description of each Service read and compiled, in a task of its own.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;
use toolgate_catalog::{Api, Described, Resolver, Source};
use toolgate_sources::{Place, Reader};

use super::{Manifests, stamps::Stamps};

/// The first wait after a failure. It doubles up to the Service's interval.
const RETRY: Duration = Duration::from_secs(1);

/// A description that compiled.
type Good = (Described, Arc<Api>);

#[derive(Clone, Default)]
pub struct Reading {
    /// The last description that compiled.
    pub good: Option<Good>,
    /// Why the last attempt gave none.
    pub failure: Option<String>,
}

impl Reading {
    /// Says whether that made a difference.
    fn update(&mut self, outcome: Result<Good, String>) -> bool {
        let state = |it: &Self| {
            let digest = it
                .good
                .as_ref()
                .map(|(described, _)| described.digest.clone());
            (digest, it.failure.clone())
        };
        let before = state(self);
        match outcome {
            Ok(good) => (self.good, self.failure) = (Some(good), None),
            Err(cause) => self.failure = Some(cause),
        }
        state(self) != before
    }
}

#[derive(Default)]
pub struct Readers {
    /// By namespace and name.
    services: HashMap<(String, String), Follower>,
    changes: Arc<Notify>,
}

struct Follower {
    /// `None` while the Service itself has a fault.
    source: Option<(Source, PathBuf)>,
    reading: watch::Receiver<Reading>,
    /// What [`Readers::review`] made of that.
    in_use: Reading,
    _task: Option<AbortOnDropHandle<()>>,
}

impl Readers {
    /// Starts on the Services that are new or changed, and stops on those that are gone.
    pub fn follow(&mut self, manifests: &Manifests) {
        let mut before = std::mem::take(&mut self.services);
        for (namespace_name, namespace) in &manifests.resources.namespaces {
            let resolver = Resolver::new(namespace);
            for (name, service) in &namespace.services {
                let key = (namespace_name.clone(), name.clone());
                let folder = manifests.folder_of(namespace_name, name);
                let source = resolver.source(service).ok().map(|source| (source, folder));
                let follower = match before.remove(&key) {
                    Some(follower) if follower.source == source => follower,
                    other => self.start(source, other.and_then(|f| f.in_use.good)),
                };
                self.services.insert(key, follower);
            }
        }
    }

    fn start(&self, source: Option<(Source, PathBuf)>, good: Option<Good>) -> Follower {
        let in_use = Reading {
            good,
            failure: None,
        };
        let (sender, reading) = watch::channel(in_use.clone());
        let task = source.clone().map(|(source, folder)| {
            let work = keep_reading(source, folder, sender, self.changes.clone());
            AbortOnDropHandle::new(tokio::spawn(work))
        });
        Follower {
            source,
            reading,
            in_use,
            _task: task,
        }
    }

    /// Puts the descriptions that have been read to use, unless one would shed a guard.
    pub fn review(&mut self, manifests: &Manifests) {
        for ((namespace, name), follower) in &mut self.services {
            let latest = follower.reading.borrow().clone();
            let objection = || {
                let namespace = manifests.resources.namespaces.get(namespace)?;
                let ((_, good), (_, api)) = (follower.in_use.good.as_ref()?, latest.good.as_ref()?);
                namespace.lost_guard(namespace.services.get(name)?, good, api)
            };
            match objection() {
                Some(cause) => follower.in_use.failure = Some(cause),
                None => follower.in_use = latest,
            }
        }
    }

    /// Waits for the first attempt at each description.
    pub async fn settled(&mut self) {
        for follower in self.services.values_mut() {
            follower.reading.changed().await.ok();
        }
    }

    pub async fn changed(&self) {
        self.changes.notified().await;
    }

    pub fn reading(&self, namespace: &str, service: &str) -> Reading {
        let follower = self
            .services
            .get(&(namespace.to_owned(), service.to_owned()));
        follower.map(|f| f.in_use.clone()).unwrap_or_default()
    }
}

async fn keep_reading(
    source: Source,
    folder: PathBuf,
    reading: watch::Sender<Reading>,
    changes: Arc<Notify>,
) {
    let mut reader = Reader::new(Place::Files(folder));
    let mut retry = RETRY;
    loop {
        let started = SystemTime::now();
        let before = reading.borrow().good.clone();
        let outcome = read(&mut reader, &source, before).await;
        let files = reader.files().to_vec();
        let stamps = Stamps::of(files.clone()).unsure_since(started);
        let failed = outcome.is_err();
        // Each notice has everything resolved again, and most reads find nothing new.
        if reading.send_if_modified(|reading| reading.update(outcome)) {
            changes.notify_one();
        }

        let Source::Url { interval, .. } = source else {
            return;
        };
        let wait = if failed {
            retry.min(interval)
        } else {
            interval
        };
        retry = if failed {
            wait.saturating_mul(2)
        } else {
            RETRY
        };
        tokio::time::timeout(wait, stamps.changed(|| files.clone()))
            .await
            .ok();
    }
}

async fn read(reader: &mut Reader, source: &Source, before: Option<Good>) -> Result<Good, String> {
    let description = reader
        .read(source)
        .await
        .map_err(|error| error.to_string())?;
    let compile = move || {
        let digest = description.digest();
        if let Some(same) = before.filter(|(described, _)| described.digest == digest) {
            return Ok(same);
        }
        let api = Api::compile(&description).map_err(|error| error.to_string())?;
        let version = api.version.clone();
        Ok((Described { digest, version }, Arc::new(api)))
    };
    tokio::task::spawn_blocking(compile)
        .await
        .map_err(|error| error.to_string())?
}
