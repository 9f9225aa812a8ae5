//! The threads that serve connections, each with a runtime of its own.
//!
//! A request then stays on one core from its first byte to its backend and back, and is taken
//! through each step together with its neighbours. That costs a third less than work stealing.

use std::{future::pending, io, num::NonZero, thread};

use tokio::runtime::{Builder, Handle};

use crate::load::{Counter, Held};

/// How many tasks run between two looks for new input.
const TASKS_PER_POLL: u32 = 255;

pub struct Workers {
    /// Each with its open connections.
    started: Vec<(Handle, Counter)>,
    most: usize,
}

impl Workers {
    /// The current thread is the first.
    pub fn new() -> Self {
        Self {
            started: vec![(Handle::current(), Counter::default())],
            most: thread::available_parallelism().map_or(1, NonZero::get),
        }
    }

    /// The one with the fewest connections. Another starts only when none is idle.
    pub fn choose(&mut self) -> (&Handle, Option<Held>) {
        if self.started.len() < self.most
            && self.started.iter().all(|(_, open)| open.count() > 0)
            && let Ok(handle) = start()
        {
            self.started.push((handle, Counter::default()));
        }
        let quietest = self.started.iter().min_by_key(|(_, open)| open.count());
        let (handle, open) = quietest.expect("there is a first");
        (handle, open.take(usize::MAX))
    }
}

/// It runs until the process ends: a name lookup cannot be interrupted, so nothing waits for it.
pub fn start() -> io::Result<Handle> {
    let runtime = Builder::new_current_thread()
        .event_interval(TASKS_PER_POLL)
        .enable_all()
        .build()?;
    let handle = runtime.handle().clone();
    let thread = thread::Builder::new().name("worker".into());
    thread.spawn(move || runtime.block_on(pending::<()>()))?;
    Ok(handle)
}
