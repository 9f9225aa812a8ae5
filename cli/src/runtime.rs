//! The threads that serve requests.

use std::{future::pending, io, num::NonZero, thread};

use tokio::runtime::{Builder, Handle};

/// How many tasks run between two looks for new input, on one core.
const TASKS_PER_POLL: u32 = 255;

/// Starts them, to run until the process ends: a read of standard input or a name lookup cannot be
/// interrupted, so nothing waits for them.
pub fn start() -> io::Result<Handle> {
    let runtime = match thread::available_parallelism().map_or(1, NonZero::get) {
        // There is no work to steal, and this scheduler takes requests through each step together.
        // That suits the processor's caches, and saves a quarter of a call's time.
        1 => Builder::new_current_thread()
            .event_interval(TASKS_PER_POLL)
            .enable_all()
            .build()?,
        _ => Builder::new_multi_thread().enable_all().build()?,
    };
    let handle = runtime.handle().clone();
    thread::Builder::new().spawn(move || runtime.block_on(pending::<()>()))?;
    Ok(handle)
}
