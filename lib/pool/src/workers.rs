use std::sync::Arc;

use tokio::sync::Semaphore;

/// A few threads for compiling: one large API holds up no other, and a thousand small ones do not
/// start a thousand threads.
#[derive(Clone)]
pub struct Workers(Arc<Semaphore>);

impl Default for Workers {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(4)))
    }
}

impl Workers {
    /// A panic becomes an error, so that it stays with the resource that caused it.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let permit = self.0.clone().acquire_owned().await;
        let outcome = tokio::task::spawn_blocking(move || {
            let _held = permit;
            work()
        });
        outcome
            .await
            .unwrap_or_else(|_| Err("an internal error occurred; see the log".to_owned()))
    }
}
