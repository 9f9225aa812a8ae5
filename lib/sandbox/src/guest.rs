//! One instance of the engine, and what the host keeps for it.

mod folding;
mod handler;
mod imports;
mod logs;
mod outcome;
mod requests;
mod urls;

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use wasmtime::error::Context as _;
use wasmtime::{Memory, ResourceLimiter, Store, UpdateDeadline};

use crate::calls::SharedExchange;
use crate::engine::{Lease, Turn};
use crate::json::{Document, Text};
use crate::{Failure, Limits, PAGE_BYTES, Program, Replay, Reply, Run};
pub use folding::Pristine;
pub use imports::linker;
use logs::Logs;

/// A script that has just started or waited runs for at least one whole tick.
const FRESH_TICKS: u64 = 2;
/// After this many waits it no longer does, or short sleeps would spare it from taking turns.
const FRESH_STARTS: u32 = 32;

pub struct State {
    program: Program,
    input: String,
    replay: Replay,
    limits: Limits,
    exchange: SharedExchange,
    turn: Turn,
    fresh_starts: u32,
    started: Instant,
    memory: Option<Memory>,
    /// Set if the memory is to be folded while the script waits.
    pristine: Option<Arc<Pristine>>,
    peak_pages: u32,
    /// The arguments of the requests being written. Writing one can start another.
    arguments: Vec<Argument>,
    /// The string that the guest is making room for: its text, length and whether it is wide.
    offered: Option<(Text, usize, bool)>,
    documents: Vec<Option<Document>>,
    /// The reply whose content was asked for last.
    reply: Reply,
    logs: Logs,
    outcome: Option<Result<String, Failure>>,
}

struct Argument {
    bytes: Vec<u8>,
    /// The guest is told to stop writing past this.
    limit: usize,
}

impl Argument {
    fn is_cut(&self) -> bool {
        self.bytes.len() > self.limit
    }

    fn into_string(self) -> String {
        String::from_utf8(self.bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }
}

pub struct Guest<'a> {
    store: Store<State>,
    lease: Lease<'a>,
}

impl<'a> Guest<'a> {
    pub fn new(
        lease: Lease<'a>,
        program: Program,
        input: String,
        limits: Limits,
        replay: Replay,
        exchange: SharedExchange,
    ) -> Self {
        let state = State {
            program,
            input,
            replay,
            limits,
            exchange,
            turn: lease.pacer.turn(),
            fresh_starts: FRESH_STARTS,
            started: Instant::now(),
            memory: None,
            pristine: None,
            peak_pages: 0,
            arguments: Vec::new(),
            offered: None,
            documents: Vec::new(),
            reply: Reply::default(),
            logs: Logs::new(limits.log_chars),
            outcome: None,
        };
        let mut store = Store::new(lease.module.module().engine(), state);
        store.limiter(|state| state);
        store.set_epoch_deadline(FRESH_TICKS);
        store.epoch_deadline_callback(|store| {
            let pass = store.data().turn.clone().pass();
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(pass)))
        });
        Self { store, lease }
    }

    pub async fn execute(&mut self) -> Result<String, Failure> {
        let Self { store, lease } = self;
        let running = async {
            let instance = lease.module.instantiate_async(&mut *store).await?;
            let memory = instance.get_memory(&mut *store, "memory");
            let memory = memory.context("the engine exports no memory")?;
            let (bytes, state) = memory.data_and_store_mut(&mut *store);
            state.memory = Some(memory);
            state.pristine = (lease.crowd).map(|pristine| {
                pristine
                    .get_or_init(|| Arc::new(Pristine::of(bytes)))
                    .clone()
            });
            let (kind, gathers) = (state.program.kind, state.program.script.gathers());
            let pages = state.limits.memory_pages;
            let arguments = (state.replay.seed, pages, kind as u32, u32::from(gathers));
            let run = instance.get_typed_func::<_, ()>(&mut *store, "run")?;
            run.call_async(&mut *store, arguments).await
        };
        lease.pacer.watch(pin!(running)).await?;
        let unreported = || Failure::Internal("the script's outcome could not be read".into());
        store.data_mut().outcome.take().ok_or_else(unreported)?
    }

    pub fn finish(self, result: Result<String, Failure>) -> Run {
        let state = self.store.into_data();
        Run {
            result,
            logs: state.logs.finish(),
            peak_pages: state.peak_pages,
        }
    }
}

impl State {
    fn out_of_memory(&self) -> Failure {
        Failure::Memory {
            pages: self.limits.memory_pages,
        }
    }
}

impl ResourceLimiter for State {
    /// Refusing with `Ok(false)` would become an exception that the script could catch.
    fn memory_growing(
        &mut self,
        _: usize,
        bytes: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let pages = bytes / PAGE_BYTES;
        if pages > self.limits.memory_pages as usize {
            return Err(self.out_of_memory().into());
        }
        self.peak_pages = pages as u32;
        Ok(true)
    }

    fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(true)
    }
}
