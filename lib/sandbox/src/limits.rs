//! How much one run, and all runs together, may use.

use std::time::Duration;

/// The size of a WebAssembly page.
pub const PAGE_BYTES: usize = 64 * 1024;

/// What a [`Sandbox`](crate::Sandbox) is built to hold.
#[derive(Debug, Clone, Copy)]
pub struct Capacity {
    /// Runs at once. One more fails with [`Failure::Busy`](crate::Failure::Busy).
    pub runs: u32,
    /// The ceiling of [`Limits::memory_pages`].
    pub memory_pages: u32,
}

impl Default for Capacity {
    fn default() -> Self {
        Self {
            runs: 128,
            memory_pages: Limits::default().memory_pages,
        }
    }
}

/// The limits of one run. Characters are UTF-16 code units, as JavaScript counts them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// The whole memory of the sandbox, engine included.
    pub memory_pages: u32,
    /// Wall-clock time, tool calls included.
    pub timeout: Duration,
    pub code_chars: usize,
    pub result_chars: usize,
    /// Console output past this is dropped.
    pub log_chars: usize,
    /// What the host keeps for the script at one time: answers, their indexes and pending arguments.
    pub held_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory_pages: 256,
            timeout: Duration::from_secs(10),
            code_chars: 4_000,
            result_chars: 100_000,
            log_chars: 8_000,
            held_bytes: 128 << 20,
        }
    }
}
