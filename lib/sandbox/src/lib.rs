//! Runs JavaScript in wasmtime under limits.
//!
//! ```text
//! code ─► program ─► guest ◄─► calls ◄─► driver ◄─► Host
//!                    │   └── json: answers stay here, and the script reads them in place
//!                  engine: QuickJS and guest/js, as a snapshot that the build script makes
//! ```

mod calls;
mod driver;
mod engine;
mod failure;
mod guest;
mod host;
mod json;
mod limits;
mod program;
mod replay;
#[cfg(test)]
mod tests;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};
pub use toolgate_script::{Located, Position};

use calls::SharedExchange;
use driver::Driver;
use engine::Keeper;
pub use failure::Failure;
use guest::Guest;
pub use host::{Host, Notice, Question, Reply, ReplyError, ToolCall, Topic};
use limits::PAGE_BYTES;
pub use limits::{Capacity, Limits};
use program::Kind;
pub use program::Program;
pub use replay::{Clock, Readings, Replay};

/// How long a handler that uses `signal` may go on after a timeout or a cancellation.
// Unit tests must finish their calls within it, on a busy machine too.
pub const GRACE: Duration = Duration::from_millis(if cfg!(test) { 2000 } else { 250 });

/// They cannot be made to yield, so many of them would crowd out the threads that serve requests.
const PARSER_THREADS: usize = 3;

/// How a run ended.
#[derive(Debug)]
pub struct Run {
    /// The returned value as JSON.
    pub result: Result<String, Failure>,
    /// Console output, capped; empty if there was none.
    pub logs: String,
    pub peak_pages: u32,
}

impl Run {
    fn unstarted(failure: Failure) -> Self {
        Self {
            result: Err(failure),
            logs: String::new(),
            peak_pages: 0,
        }
    }
}

pub struct Sandbox {
    capacity: Capacity,
    places: Semaphore,
    parsers: Arc<Semaphore>,
    keeper: Mutex<Keeper>,
}

impl Sandbox {
    /// Cheap: the engine starts with the first run.
    pub fn new(capacity: Capacity) -> Self {
        Self {
            capacity,
            places: Semaphore::new(capacity.runs as usize),
            parsers: Arc::new(Semaphore::new(PARSER_THREADS)),
            keeper: Mutex::default(),
        }
    }

    /// Runs `code` in a fresh instance. Dropping the future stops the script.
    pub async fn run(&self, code: &str, limits: &Limits, host: &impl Host) -> Run {
        let run = async {
            program::check_size(code, limits)?;
            let _place = self.admit()?;
            let mut stop = pin!(stop(limits, host));
            let script = unless(&mut stop, program::prepare(code, &self.parsers)).await??;
            let program = Program::new(Arc::new(script), Kind::Code);
            self.execute(program, String::new(), limits, host, stop)
                .await
        };
        run.await.unwrap_or_else(Run::unstarted)
    }

    /// As [`run`](Self::run), for a stored body. `input` is JSON.
    pub async fn invoke(
        &self,
        program: &Program,
        input: String,
        limits: &Limits,
        host: &impl Host,
    ) -> Run {
        let run = async {
            let _place = self.admit()?;
            let stop = pin!(stop(limits, host));
            self.execute(program.clone(), input, limits, host, stop)
                .await
        };
        run.await.unwrap_or_else(Run::unstarted)
    }

    /// How many more runs could start now.
    pub fn free_places(&self) -> usize {
        self.places.available_permits()
    }

    fn admit(&self) -> Result<SemaphorePermit<'_>, Failure> {
        let runs = self.capacity.runs;
        self.places
            .try_acquire()
            .map_err(|_| Failure::Busy { runs })
    }

    /// Fails if the script does not even start.
    async fn execute(
        &self,
        program: Program,
        input: String,
        limits: &Limits,
        host: &impl Host,
        mut stop: impl Future<Output = Failure> + Unpin,
    ) -> Result<Run, Failure> {
        let limits = Limits {
            memory_pages: limits.memory_pages.min(self.capacity.memory_pages),
            ..*limits
        };
        let engines = self.keeper.lock().engines(self.capacity);
        let exchange = SharedExchange::new(limits.held_bytes);
        let mut guest = Guest::new(
            engines.lease()?,
            program,
            input,
            limits,
            host.replay(),
            exchange.clone(),
        );
        let mut driver = Driver::new(host, exchange);
        let mut grace_ends = None;
        let result = {
            let mut script = pin!(guest.execute());
            match unless(&mut stop, driver.serve(&mut script)).await {
                Ok(result) => result,
                Err(failure) => {
                    let ends = *grace_ends.insert(Instant::now() + GRACE);
                    if driver.abort(&failure) {
                        timeout_at(ends, driver.serve(script)).await.ok();
                    }
                    Err(failure)
                }
            }
        };
        // The instance is free for another run while the last calls end.
        let mut run = guest.finish(result);
        if grace_ends.is_none()
            && let Err(failure) = unless(stop, driver.drain()).await
        {
            driver.abort(&failure);
            grace_ends = Some(Instant::now() + GRACE);
            run.result = run.result.and(Err(failure));
        }
        if let Some(ends) = grace_ends.filter(|ends| Instant::now() < *ends) {
            timeout_at(ends, driver.drain()).await.ok();
        }
        Ok(run)
    }
}

/// Ends when the run must, with the reason.
fn stop(limits: &Limits, host: &impl Host) -> impl Future<Output = Failure> {
    let own = Instant::now() + limits.timeout;
    let deadline = host.deadline().map_or(own, |shared| shared.min(own));
    async move {
        let cancelled = timeout_at(deadline, host.cancelled()).await;
        cancelled.map_or(Failure::Timeout(limits.timeout), |()| Failure::Cancelled)
    }
}

/// `stop` comes first, so that a script that is out of time starts nothing more.
async fn unless<T>(
    stop: impl Future<Output = Failure>,
    work: impl Future<Output = T>,
) -> Result<T, Failure> {
    tokio::select! {
        biased;
        failure = stop => Err(failure),
        done = work => Ok(done),
    }
}
