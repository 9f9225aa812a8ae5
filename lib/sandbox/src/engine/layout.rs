//! The wasmtime settings on which the build script and the running proxy must agree.

use wasmtime::Config;

/// The machine stack for WebAssembly frames. It is large enough that QuickJS's own check, whose
/// error a script can catch and which tells where it happened, usually comes first.
const STACK_BYTES: usize = 2 << 20;

/// How a sandbox's memory is kept in bounds. The engine is compiled once for each way.
#[derive(Clone, Copy)]
pub enum Layout {
    /// By 4 GiB of address space around it: fast.
    Guarded,
    /// By a check at every access: needs no more address space than memory.
    Compact,
}

impl Layout {
    pub fn config(self) -> Config {
        let mut config = Config::new();
        config
            .epoch_interruption(true)
            .max_wasm_stack(STACK_BYTES)
            .async_stack_size(STACK_BYTES + (512 << 10))
            .wasm_backtrace_max_frames(None)
            .generate_address_map(false);
        if let Self::Compact = self {
            config.memory_reservation(0).memory_guard_size(64 << 10);
        }
        config
    }
}
