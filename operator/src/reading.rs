//! Keeps the description of each Service: the last good one, and what the latest read gave.

use std::{
    collections::HashMap,
    panic::AssertUnwindSafe,
    sync::{Arc, LazyLock, Mutex, PoisonError, Weak},
    time::Duration,
};

use futures_util::FutureExt;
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

/// Starts the tasks, and shares what they compile between Services.
#[derive(Clone)]
pub struct Library {
    place: Place,
    progress: UnboundedSender<Progress>,
    by_digest: Arc<Mutex<HashMap<String, Weak<Loaded>>>>,
}

impl Library {
    pub fn new(allow_loopback: bool, progress: UnboundedSender<Progress>) -> Self {
        Self {
            place: Place::Cluster { allow_loopback },
            progress,
            by_digest: Arc::default(),
        }
    }

    /// Starts from the description that proxies are serving.
    pub fn restore(&self, namespace: &str, service: &str, stored: PackedDescription) -> Reading {
        let (library, report) = (self.clone(), self.reporter(namespace, service));
        let restore = async move {
            report(
                guarded(async { library.load(&stored.unpack().map_err(Failure::lasting)?) }).await,
            );
        };
        Reading {
            restorer: Some(Task::new(READERS.spawn(restore))),
            ..Reading::default()
        }
    }

    /// Reads `source` from now on. Any edit of the Service has it read again at once.
    pub fn follow(&self, reading: &mut Reading, at: (&str, &str), source: Source, generation: i64) {
        match &reading.reader {
            Some((known, since, _)) if *known == source && *since == generation => return,
            Some(_) => reading.stop(),
            None => {}
        }
        let task = self
            .clone()
            .keep_reading(source.clone(), self.reporter(at.0, at.1));
        reading.reader = Some((source, generation, Task::new(READERS.spawn(task))));
    }

    /// Forgets the digests that no Service has any more.
    pub fn tidy(&self) {
        self.shared().retain(|_, loaded| loaded.strong_count() > 0);
    }

    async fn keep_reading(self, source: Source, report: impl Fn(Outcome)) {
        let mut reader = Reader::new(self.place.clone());
        let interval = match &source {
            Source::Url { interval, .. } => Some(*interval),
            Source::Inline(_) | Source::ConfigMap { .. } => None,
        };
        let mut retry = FIRST_RETRY;
        loop {
            let outcome = guarded(async { self.load(&reader.read(&source).await?) }).await;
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

    fn load(&self, description: &Description) -> Outcome {
        let digest = description.digest();
        if let Some(loaded) = self.shared().get(&digest).and_then(Weak::upgrade) {
            return Ok(loaded);
        }
        let api = Api::compile(description).map_err(|error| Failure::lasting(error.to_string()))?;
        let loaded = Arc::new(Loaded {
            api: Arc::new(api),
            packed: PackedDescription::new(description),
        });
        self.shared().insert(digest, Arc::downgrade(&loaded));
        Ok(loaded)
    }

    fn shared(&self) -> std::sync::MutexGuard<'_, HashMap<String, Weak<Loaded>>> {
        self.by_digest
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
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
