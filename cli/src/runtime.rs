//! The threads for everything but MCP connections, which have workers of their own.

use std::{io, num::NonZero, thread};

use tokio::runtime::{Builder, Runtime};

const MOST_THREADS: usize = 4;

/// It is never shut down: a read of standard input or a name lookup cannot be interrupted.
pub fn start() -> io::Result<&'static Runtime> {
    allow_all_descriptors();
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let runtime = Builder::new_multi_thread()
        .worker_threads(cores.min(MOST_THREADS))
        .enable_all()
        .build()?;
    Ok(Box::leak(runtime.into()))
}

/// The usual soft limit of 1,024 is far below `--max-connections`.
fn allow_all_descriptors() {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: both calls only read or write `limit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
