//! Work that the controller does not wait for. An object has at most one job at a time, and when
//! that ends the controller looks at the object again.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use tokio::{
    sync::Semaphore,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use crate::{
    event::Event,
    metrics,
    object::{Input, Kind},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const REQUESTS_PER_LANE: usize = 8;

/// A number is the position of a pool in the configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    Fetch(Input),
    ApiKey,
    Compile,
    Bundle(usize),
    Description(usize),
    KeyRing(usize),
    Lease(usize),
    Status(Kind),
}

impl Work {
    fn label(self) -> &'static str {
        match self {
            Self::Fetch(_) => "fetch",
            Self::ApiKey => "api_key",
            Self::Compile => "compile",
            Self::Bundle(_) => "bundle",
            Self::Description(_) => "description",
            Self::KeyRing(_) => "key_ring",
            Self::Lease(_) => "lease",
            Self::Status(_) => "status",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub work: Work,
    /// The namespace to reconcile afterwards; empty for work that a pool does for all.
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(work: Work, namespace: &str, name: &str) -> Self {
        Self {
            work,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }
}

enum Outcome {
    Done(Vec<Event>),
    /// The object changed under the job. That is routine, and its watch will tell how.
    Outdated(String),
    Failed(String),
    /// The pause after a failure is over.
    Rested,
}

struct Failure {
    cause: Option<String>,
    pause: Duration,
    at: Instant,
}

pub struct Jobs {
    tasks: JoinSet<Outcome>,
    keys: HashMap<tokio::task::Id, Key>,
    busy: HashSet<Key>,
    failures: HashMap<Key, Failure>,
    /// Status has a lane of its own, so that a backlog of it delays no bundle.
    lanes: [Arc<Semaphore>; 2],
}

impl Jobs {
    pub fn new() -> Self {
        Self {
            tasks: JoinSet::new(),
            keys: HashMap::new(),
            busy: HashSet::new(),
            failures: HashMap::new(),
            lanes: [(); 2].map(|()| Arc::new(Semaphore::new(REQUESTS_PER_LANE))),
        }
    }

    pub fn is_busy(&self, key: &Key) -> bool {
        self.busy.contains(key)
    }

    /// Why the last job of this key failed.
    pub fn failure(&self, key: &Key) -> Option<&str> {
        self.failures.get(key)?.cause.as_deref()
    }

    /// Talks to the API server, unless the key is busy.
    pub fn request<F>(&mut self, key: Key, request: impl FnOnce() -> F)
    where
        F: Future<Output = kube::Result<Vec<Event>>> + Send + 'static,
    {
        if self.is_busy(&key) {
            return;
        }
        let is_status = matches!(key.work, Work::Status(_));
        let lane = self.lanes[usize::from(is_status)].clone();
        let request = request();
        self.spawn(key, async move {
            let _turn = lane.acquire().await;
            match timeout(REQUEST_TIMEOUT, request).await {
                Ok(Ok(events)) => Outcome::Done(events),
                // For a status, 404 only says that the resource was deleted a moment ago.
                Ok(Err(kube::Error::Api(status)))
                    if status.code == 409 || status.code == 404 && is_status =>
                {
                    Outcome::Outdated(status.message)
                }
                Ok(Err(kube::Error::Api(status))) => Outcome::Failed(status.message),
                Ok(Err(error)) => Outcome::Failed(error.to_string()),
                Err(_) => Outcome::Failed("the API server did not answer in time".into()),
            }
        });
    }

    /// Starts work that cannot fail, unless the key is busy.
    pub fn compute(&mut self, key: Key, work: impl Future<Output = Event> + Send + 'static) {
        if !self.is_busy(&key) {
            self.spawn(key, async { Outcome::Done(vec![work.await]) });
        }
    }

    /// The next job that ends, with what it learnt. Safe to cancel.
    pub async fn next(&mut self) -> Option<(Key, Vec<Event>)> {
        let (id, outcome) = match self.tasks.join_next_with_id().await? {
            Ok(ended) => ended,
            Err(error) => (
                error.id(),
                Outcome::Failed("an internal error occurred".into()),
            ),
        };
        let key = self.keys.remove(&id)?;
        self.busy.remove(&key);
        let count = |outcome| {
            metrics::JOBS
                .with_label_values(&[key.work.label(), outcome])
                .inc()
        };
        match outcome {
            Outcome::Done(events) => {
                count("ok");
                self.failures.remove(&key);
                return Some((key, events));
            }
            Outcome::Outdated(cause) => {
                count("conflict");
                // If no watch tells, something that the operator does not watch is in the way.
                let lasts = self
                    .failures
                    .get(&key)
                    .is_some_and(|f| f.pause >= LONGEST_PAUSE / 2);
                self.rest(&key, lasts.then_some(cause));
            }
            Outcome::Failed(cause) => {
                count("failed");
                if self.failure(&key) != Some(&cause) {
                    let Key {
                        work,
                        namespace,
                        name,
                    } = &key;
                    tracing::warn!(
                        work = work.label(),
                        namespace,
                        name,
                        "will try again: {cause}"
                    );
                }
                self.rest(&key, Some(cause));
            }
            Outcome::Rested => {}
        }
        Some((key, Vec::new()))
    }

    /// Forgets failures that nobody has tried again, since their objects are gone.
    pub fn tidy(&mut self) {
        let recent = |failure: &Failure| failure.at.elapsed() < 2 * LONGEST_PAUSE;
        self.failures
            .retain(|key, failure| recent(failure) || self.busy.contains(key));
    }

    /// Keeps the key busy for a while, longer after each failure.
    fn rest(&mut self, key: &Key, cause: Option<String>) {
        let last = self.failures.get(key).map(|failure| failure.pause);
        let pause = last.map_or(FIRST_PAUSE, |last| LONGEST_PAUSE.min(last * 2));
        self.failures.insert(
            key.clone(),
            Failure {
                cause,
                pause,
                at: Instant::now(),
            },
        );
        self.spawn(key.clone(), async move {
            sleep(pause).await;
            Outcome::Rested
        });
    }

    fn spawn(&mut self, key: Key, job: impl Future<Output = Outcome> + Send + 'static) {
        self.busy.insert(key.clone());
        self.keys.insert(self.tasks.spawn(job).id(), key);
    }
}
