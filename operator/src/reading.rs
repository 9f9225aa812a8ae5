//! Keeps the description of each Service: the last good one, and what the latest read gave.

use std::{
    collections::HashMap,
    panic::AssertUnwindSafe,
    sync::{Arc, LazyLock, Weak},
    time::Duration,
};

use futures_util::FutureExt;
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    runtime::{Builder, Runtime},
    sync::mpsc::UnboundedSender,
};
use tokio_util::task::AbortOnDropHandle;
use toolgate_catalog::{Api, Description, Source};
use toolgate_pool::PackedDescription;
use toolgate_sources::{Place, Reader};

use crate::metrics;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// What one namespace's descriptions may add up to: all tenants share the proxies' memory.
const MAX_NAMESPACE_BYTES: usize = 128 << 20;

/// Parsing a large description takes seconds, in the middle of reading it. On threads of its own,
/// that delays no watch and no write, and only a few are in memory as trees at once.
static READERS: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(4).thread_name("reader").enable_all();
    builder.build().expect("the system gives threads")
});

/// A description that compiles.
pub struct Loaded {
    pub api: Arc<Api>,
    pub packed: PackedDescription,
    /// Its size as compact JSON.
    bytes: usize,
}

#[derive(Clone)]
pub struct Failure {
    pub cause: String,
    /// The host may come back, whereas a description that does not parse needs a person.
    pub may_pass: bool,
}

pub type Outcome = Result<Arc<Loaded>, Failure>;

/// What a task found out.
pub struct Progress {
    pub namespace: String,
    pub service: String,
    task: tokio::task::Id,
    outcome: Outcome,
}

type Task = AbortOnDropHandle<()>;

/// The description of one Service.
#[derive(Default)]
pub struct Reading {
    pub good: Option<Arc<Loaded>>,
    /// `None` until the current source has been read once.
    pub latest: Option<Outcome>,
    /// Whether the current source replaced one that this process had read.
    pub changed: bool,
    reader: Option<(Source, i64, Task)>,
    restorer: Option<Task>,
}

impl Reading {
    /// Whether the last good description is still being taken from a gateway namespace.
    pub fn is_restoring(&self) -> bool {
        self.restorer.is_some()
    }

    pub fn stop(&mut self) {
        self.changed = true;
        (self.reader, self.latest) = (None, None);
    }

    pub fn hear(&mut self, progress: Progress) {
        if self
            .reader
            .as_ref()
            .is_some_and(|(.., task)| task.abort_handle().id() == progress.task)
        {
            self.latest = Some(progress.outcome);
        } else if self
            .restorer
            .take_if(|task| task.abort_handle().id() == progress.task)
            .is_some()
        {
            self.good = self.good.take().or(progress.outcome.ok());
        }
    }
}

/// The descriptions of each namespace, by digest.
type Shelves = HashMap<String, HashMap<String, Weak<Loaded>>>;

/// Starts the tasks, and shares what they compile between Services.
#[derive(Clone)]
pub struct Library {
    place: Place,
    progress: UnboundedSender<Progress>,
    shelves: Arc<Mutex<Shelves>>,
}

impl Library {
    pub fn new(allow_loopback: bool, progress: UnboundedSender<Progress>) -> Self {
        Self {
            place: Place::Cluster { allow_loopback },
            progress,
            shelves: Arc::default(),
        }
    }

    /// Starts from the description that proxies are serving.
    pub fn restore(&self, namespace: &str, service: &str, stored: PackedDescription) -> Reading {
        let (library, report) = (self.clone(), self.reporter(namespace, service));
        let namespace = namespace.to_owned();
        let restore = async move {
            let load = async {
                library.load(
                    &namespace,
                    &stored.unpack().map_err(Failure::lasting)?,
                    usize::MAX,
                )
            };
            report(guarded(load).await);
        };
        Reading {
            restorer: Some(Task::new(READERS.spawn(restore))),
            ..Reading::default()
        }
    }

    /// Reads `source` from now on. Any edit of the Service has it read again at once.
    pub fn follow(
        &self,
        reading: &mut Reading,
        (namespace, service): (&str, &str),
        source: Source,
        generation: i64,
    ) {
        match &reading.reader {
            Some((known, since, _)) if *known == source && *since == generation => return,
            Some(_) => reading.stop(),
            None => {}
        }
        let task = self.clone().keep_reading(
            namespace.to_owned(),
            source.clone(),
            self.reporter(namespace, service),
        );
        reading.reader = Some((source, generation, Task::new(READERS.spawn(task))));
    }

    /// Forgets the digests that no Service has any more.
    pub fn tidy(&self) {
        self.shelves().retain(|_, shelf| {
            shelf.retain(|_, loaded| loaded.strong_count() > 0);
            !shelf.is_empty()
        });
    }

    async fn keep_reading(self, namespace: String, source: Source, report: impl Fn(Outcome)) {
        let mut reader = Reader::new(self.place.clone());
        let interval = match &source {
            Source::Url { interval, .. } => Some(*interval),
            Source::Inline(..) | Source::ConfigMap { .. } => None,
        };
        let mut retry = FIRST_RETRY;
        loop {
            let load = async {
                self.load(
                    &namespace,
                    &reader.read(&source).await?,
                    MAX_NAMESPACE_BYTES,
                )
            };
            let outcome = guarded(load).await;
            metrics::READS
                .with_label_values(&[metrics::outcome(&outcome)])
                .inc();
            let pause = match &outcome {
                Err(failure) if failure.may_pass || interval.is_some() => {
                    let pause = interval.map_or(retry, |interval| interval.min(retry));
                    retry = LONGEST_RETRY.min(retry * 2);
                    Some(pause)
                }
                _ => {
                    retry = FIRST_RETRY;
                    interval
                }
            };
            report(outcome);
            match pause {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return,
            }
        }
    }

    /// `allowance` is what the namespace's descriptions may add up to, with this one.
    fn load(&self, namespace: &str, description: &Description, allowance: usize) -> Outcome {
        let digest = description.digest();
        let known = self
            .shelves()
            .values()
            .find_map(|shelf| shelf.get(&digest)?.upgrade());
        let loaded = match known {
            Some(loaded) => loaded,
            None => {
                let api = Api::compile(description).map_err(|e| Failure::lasting(e.to_string()))?;
                let packed = PackedDescription::new(description);
                Arc::new(Loaded {
                    api: Arc::new(api),
                    packed,
                    bytes: description.to_bytes().len(),
                })
            }
        };
        let mut shelves = self.shelves();
        let shelf = shelves.entry(namespace.to_owned()).or_default();
        if shelf
            .get(&digest)
            .is_none_or(|shelved| shelved.strong_count() == 0)
        {
            let held: usize = shelf
                .values()
                .filter_map(Weak::upgrade)
                .map(|other| other.bytes)
                .sum();
            if held + loaded.bytes > allowance {
                let cause = format!(
                    "the descriptions of this namespace would add up to more than {} MiB; delete a Service",
                    allowance >> 20
                );
                return Err(Failure {
                    cause,
                    may_pass: true,
                });
            }
            shelf.insert(digest, Arc::downgrade(&loaded));
        }
        Ok(loaded)
    }

    fn shelves(&self) -> MutexGuard<'_, Shelves> {
        self.shelves.lock()
    }

    fn reporter(&self, namespace: &str, service: &str) -> impl Fn(Outcome) + use<> {
        let (sender, namespace, service) = (
            self.progress.clone(),
            namespace.to_owned(),
            service.to_owned(),
        );
        move |outcome| {
            let (namespace, service) = (namespace.clone(), service.clone());
            // Nobody listens once the term has ended.
            let _ = sender.send(Progress {
                namespace,
                service,
                task: tokio::task::id(),
                outcome,
            });
        }
    }
}

/// A panic stays with the Service that caused it.
async fn guarded(read: impl Future<Output = Outcome>) -> Outcome {
    let panicked = |_| {
        Err(Failure::lasting(
            "an internal error occurred; see the log".into(),
        ))
    };
    AssertUnwindSafe(read)
        .catch_unwind()
        .await
        .unwrap_or_else(panicked)
}

impl Failure {
    fn lasting(cause: String) -> Self {
        Self {
            cause,
            may_pass: false,
        }
    }
}

impl From<toolgate_sources::Error> for Failure {
    fn from(error: toolgate_sources::Error) -> Self {
        Self {
            may_pass: error.may_pass(),
            cause: error.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_namespace_has_an_allowance_of_its_own() {
        let library = Library::new(false, tokio::sync::mpsc::unbounded_channel().0);
        let read = async |path: &str| {
            let text = format!("{{openapi: 3.1.0, paths: {{/{path}: {{get: {{}}}}}}}}");
            Reader::new(library.place.clone())
                .read(&Source::Inline(text, Default::default()))
                .await
                .unwrap()
        };
        let (a, b) = (read("a").await, read("b").await);
        let load =
            |namespace, description| library.load(namespace, description, a.to_bytes().len());
        let first = load("shop", &a).ok().unwrap();
        assert!(load("shop", &a).is_ok_and(|again| Arc::ptr_eq(&first, &again)));
        assert!(load("shop", &b).is_err_and(|failure| failure.may_pass));
        assert!(load("bank", &b).is_ok());
        drop(first);
        assert!(load("shop", &b).is_ok());
    }
}
