//! Keeps scripts that compute from holding up everything else.
//!
//! A thread ticks while any script executes, and a script gives up its worker at a tick. From then
//! on it needs a turn to continue. There are no more turns than CPUs, so however many scripts spin,
//! a request waits for one short slice at most.

use std::future::poll_fn;
use std::num::NonZero;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::Engine;

use crate::Failure;

/// Ticks cost CPU time, so they are frequent only while a script takes turns.
const QUIET_TICK: Duration = Duration::from_millis(2);
const BUSY_TICK: Duration = Duration::from_micros(250);

pub struct Pacer {
    engines: Mutex<Vec<Engine>>,
    executing: AtomicUsize,
    cpus: usize,
    turns: Arc<Semaphore>,
    ticker: Thread,
}

impl Pacer {
    pub fn start() -> Result<Arc<Self>, Failure> {
        let (sender, receiver) = std::sync::mpsc::channel();
        let ticker = thread::Builder::new()
            .name("sandbox-ticks".into())
            .stack_size(128 << 10)
            .spawn(move || receiver.recv().map(tick))?;
        let cpus = thread::available_parallelism().map_or(1, NonZero::get);
        let pacer = Arc::new(Self {
            engines: Mutex::default(),
            executing: AtomicUsize::new(0),
            cpus,
            turns: Arc::new(Semaphore::new(cpus)),
            ticker: ticker.thread().clone(),
        });
        sender
            .send(Arc::downgrade(&pacer))
            .map_err(|error| Failure::Internal(error.to_string()))?;
        Ok(pacer)
    }

    pub fn drive(&self, engine: Engine) {
        let mut engines = self.engines.lock().unwrap_or_else(PoisonError::into_inner);
        engines.push(engine);
    }

    /// Keeps the ticks coming whenever `guest` is polled.
    pub async fn watch<T>(&self, guest: impl Future<Output = T>) -> T {
        let mut guest = pin!(guest);
        poll_fn(|cx| {
            self.executing.fetch_add(1, Ordering::SeqCst);
            self.ticker.unpark();
            let poll = guest.as_mut().poll(cx);
            self.executing.fetch_sub(1, Ordering::SeqCst);
            poll
        })
        .await
    }

    pub fn turn(&self) -> Turn {
        Turn {
            turns: self.turns.clone(),
            held: Arc::default(),
        }
    }
}

impl Drop for Pacer {
    fn drop(&mut self) {
        self.ticker.unpark();
    }
}

fn tick(pacer: Weak<Pacer>) {
    let mut period = QUIET_TICK;
    loop {
        thread::sleep(period);
        let Some(pacer) = pacer.upgrade() else { return };
        let engines = pacer.engines.lock().unwrap_or_else(PoisonError::into_inner);
        engines.iter().for_each(Engine::increment_epoch);
        drop(engines);
        let is_busy = pacer.turns.available_permits() < pacer.cpus;
        period = if is_busy { BUSY_TICK } else { QUIET_TICK };
        let is_idle = pacer.executing.load(Ordering::SeqCst) == 0;
        drop(pacer);
        if is_idle {
            // Returns at once if a script has executed since the last time.
            thread::park();
        }
    }
}

/// One script's place in the queue for the CPUs.
#[derive(Clone)]
pub struct Turn {
    turns: Arc<Semaphore>,
    held: Arc<Mutex<Option<OwnedSemaphorePermit>>>,
}

impl Turn {
    /// Lets other work run, then waits for the next turn.
    pub async fn pass(self) {
        // Yielding comes first because it makes tokio look at its sockets and timers. Scripts that
        // only woke each other would keep it from that.
        tokio::task::yield_now().await;
        self.leave();
        let permit = self.turns.clone().acquire_owned().await.ok();
        *self.held.lock().unwrap_or_else(PoisonError::into_inner) = permit;
    }

    /// For a script that is about to wait.
    pub fn leave(&self) {
        *self.held.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}
