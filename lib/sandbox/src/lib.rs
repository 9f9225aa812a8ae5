//! Runs JavaScript in wasmtime under limits.
//!
//! ```text
//! code ─► script ─► guest ◄─► calls ◄─► Host
//!                   │   └── json: answers stay here, and the script reads them in place
//!                 engine: QuickJS and guest/js, as a snapshot that the build script makes
//! ```

mod calls;
mod engine;
mod failure;
mod guest;
mod host;
mod json;
mod limits;
mod script;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use calls::{Driver, SharedExchange};
use engine::Engines;
pub use failure::{Failure, Located, Position};
use guest::Guest;
pub use host::{Host, Reply, ReplyError, ToolCall};
pub use limits::{Capacity, Limits, PAGE_BYTES};
use script::Script;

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

pub struct Sandbox {
    capacity: Capacity,
    places: Semaphore,
    parsers: Arc<Semaphore>,
    engines: Engines,
}

impl Sandbox {
    /// Cheap: the engine starts with the first run.
    pub fn new(capacity: Capacity) -> Self {
        Self {
            capacity,
            places: Semaphore::new(capacity.runs as usize),
            parsers: Arc::new(Semaphore::new(PARSER_THREADS)),
            engines: Engines::new(capacity),
        }
    }

    /// Runs `code` in a fresh instance. Dropping the future stops the script.
    pub async fn run(&self, code: &str, limits: &Limits, host: &impl Host) -> Run {
        let run = self.try_run(code, limits, host).await;
        run.unwrap_or_else(|failure| Run {
            result: Err(failure),
            logs: String::new(),
            peak_pages: 0,
        })
    }

    /// Fails if the script does not even start.
    async fn try_run(&self, code: &str, limits: &Limits, host: &impl Host) -> Result<Run, Failure> {
        let limits = Limits {
            memory_pages: limits.memory_pages.min(self.capacity.memory_pages),
            ..*limits
        };
        let deadline = Instant::now() + limits.timeout;
        let timed_out = |_| Failure::Timeout(limits.timeout);
        Script::check_size(code, &limits)?;
        let runs = self.capacity.runs;
        let _place = (self.places.try_acquire()).map_err(|_| Failure::Busy { runs })?;
        let script = timeout_at(deadline, Script::prepare(code, &self.parsers)).await;
        let script = script.map_err(timed_out)??;

        let exchange = SharedExchange::new(limits.held_bytes);
        let mut guest = Guest::new(self.engines.lease()?, script, limits, exchange.clone());
        let mut driver = Driver::new(host, exchange);
        let result = timeout_at(deadline, driver.serve(guest.execute())).await;
        let mut run = guest.finish(result.map_err(timed_out).flatten());
        if !matches!(run.result, Err(Failure::Timeout(_))) {
            let drained = timeout_at(deadline, driver.drain()).await;
            let drained = drained.map_err(timed_out);
            run.result = run.result.and_then(|value| drained.map(|()| value));
        }
        Ok(run)
    }
}
