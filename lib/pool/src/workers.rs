//! The threads on which the operator and the proxies compile.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

const THREADS: usize = 4;
const THREADS_PER_NAMESPACE: usize = 2;

/// A few threads for compiling: a thousand small APIs do not start a thousand threads, and one
/// namespace's backlog holds up no other's edit.
#[derive(Clone)]
pub struct Workers {
    threads: Arc<Semaphore>,
    /// Of the namespaces that have work.
    shares: Arc<Mutex<HashMap<String, Weak<Semaphore>>>>,
}

impl Default for Workers {
    fn default() -> Self {
        Self {
            threads: Arc::new(Semaphore::new(THREADS)),
            shares: Arc::default(),
        }
    }
}

impl Workers {
    /// A panic becomes an error, so that it stays with the resource that caused it.
    pub async fn run<T: Send + 'static>(
        &self,
        namespace: &str,
        work: impl FnOnce() -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let share = self.share(namespace).acquire_owned().await;
        let thread = self.threads.clone().acquire_owned().await;
        let outcome = tokio::task::spawn_blocking(move || {
            let _held = (share, thread);
            work()
        });
        outcome
            .await
            .unwrap_or_else(|_| Err("an internal error occurred; see the log".to_owned()))
    }

    fn share(&self, namespace: &str) -> Arc<Semaphore> {
        let mut shares = self.shares.lock();
        shares.retain(|_, share| share.strong_count() > 0);
        let known = shares.get(namespace).and_then(Weak::upgrade);
        known.unwrap_or_else(|| {
            let share = Arc::new(Semaphore::new(THREADS_PER_NAMESPACE));
            shares.insert(namespace.to_owned(), Arc::downgrade(&share));
            share
        })
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, time::Duration};

    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn a_backlog_leaves_threads_for_other_namespaces() {
        let workers = Workers::default();
        let (releases, backlog): (Vec<_>, Vec<_>) = (0..2 * THREADS)
            .map(|_| {
                let (release, released) = mpsc::channel::<()>();
                (release, workers.run("busy", move || Ok(released.recv())))
            })
            .unzip();
        let other = async {
            let run = workers.run("other", || Ok(7));
            let outcome = tokio::time::timeout(Duration::from_secs(60), run).await;
            drop(releases);
            outcome
        };
        let (_, outcome) = tokio::join!(biased; join_all(backlog), other);
        assert_eq!(outcome, Ok(Ok(7)));
    }
}
