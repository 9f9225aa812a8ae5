//! Keeps scripts that compute from holding up everything else.
//!
//! A thread ticks while any script executes, and a script gives up its worker at a tick. From then
//! on it needs a turn to continue, and passes it on every few thousand steps as well, since on a
//! busy machine ticks come late. Each worker has one turn, so however many scripts spin, a request
//! waits for one short slice at most.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::Engine;

use crate::Failure;

/// Ticks cost CPU time, so they are frequent only while a script takes turns.
const QUIET_TICK: Duration = Duration::from_millis(2);
const BUSY_TICK: Duration = Duration::from_micros(250);

thread_local! {
    static TURN: Arc<Semaphore> = Arc::new(Semaphore::new(1));
}

pub struct Pacer {
    engines: Mutex<Vec<Engine>>,
    executing: AtomicUsize,
    /// Whether a script has taken a turn since the last tick.
    is_busy: AtomicBool,
    ticker: Thread,
}

impl Pacer {
    pub fn start() -> Result<Arc<Self>, Failure> {
        let (sender, receiver) = std::sync::mpsc::channel();
        let ticker = thread::Builder::new()
            .name("sandbox-ticks".into())
            .stack_size(128 << 10)
            .spawn(move || receiver.recv().map(tick))?;
        let pacer = Arc::new(Self {
            engines: Mutex::default(),
            executing: AtomicUsize::new(0),
            is_busy: AtomicBool::new(false),
            ticker: ticker.thread().clone(),
        });
        sender
            .send(Arc::downgrade(&pacer))
            .map_err(|error| Failure::Internal(error.to_string()))?;
        Ok(pacer)
    }

    pub fn drive(&self, engine: Engine) {
        self.engines.lock().push(engine);
    }

    /// Keeps the ticks coming whenever `guest` is polled.
    pub async fn watch<T>(&self, mut guest: Pin<&mut impl Future<Output = T>>) -> T {
        poll_fn(|cx| {
            self.executing.fetch_add(1, Ordering::SeqCst);
            self.ticker.unpark();
            let poll = guest.as_mut().poll(cx);
            self.executing.fetch_sub(1, Ordering::SeqCst);
            poll
        })
        .await
    }

    pub fn turn(self: &Arc<Self>) -> Turn {
        Turn {
            pacer: self.clone(),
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
        for engine in pacer.engines.lock().iter() {
            engine.increment_epoch();
        }
        let is_busy = pacer.is_busy.swap(false, Ordering::Relaxed);
        period = if is_busy { BUSY_TICK } else { QUIET_TICK };
        let is_idle = pacer.executing.load(Ordering::SeqCst) == 0;
        drop(pacer);
        if is_idle {
            // Returns at once if a script has executed since the last time.
            thread::park();
        }
    }
}

/// One script's place in the queue for its worker.
#[derive(Clone)]
pub struct Turn {
    pacer: Arc<Pacer>,
    held: Arc<Mutex<Option<OwnedSemaphorePermit>>>,
}

impl Turn {
    /// Lets other work run, then waits for the next turn.
    pub async fn pass(self) {
        // Yielding comes first because it makes tokio look at its sockets and timers. Scripts that
        // only woke each other would keep it from that.
        tokio::task::yield_now().await;
        self.leave();
        let permit = TURN.with(Arc::clone).acquire_owned().await.ok();
        *self.held.lock() = permit;
        self.pacer.is_busy.store(true, Ordering::Relaxed);
    }

    pub async fn pass_if_held(self) {
        if self.held.lock().is_some() {
            self.pass().await;
        }
    }

    /// For a script that is about to wait.
    pub fn leave(&self) {
        *self.held.lock() = None;
    }
}
