//! The compiled JavaScript engine, and where each instance of it gets its memory.
//!
//! A few runs at a time come from a pool, whose memory is reset rather than mapped anew. The rest,
//! and all of them where address space is limited, get memory that goes back to the system when
//! they end. The last run of a crowd takes the pool with it, so a burst leaves nothing behind.

mod layout;
mod pacing;

use std::sync::{Arc, OnceLock, Weak};

use tokio::sync::{Semaphore, SemaphorePermit};
use wasmtime::{Config, Enabled, Engine, InstancePre, Module, PoolingAllocationConfig};

use crate::guest::{self, Pristine, State};
use crate::{Capacity, Failure, PAGE_BYTES};
use layout::Layout;
pub use pacing::{Pacer, Turn};

const POOL_SLOTS: u32 = 32;
/// With more runs than this outside the pool, memory matters more than speed.
const ROOMY_RUNS: usize = 64;

static GUARDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/guarded.cwasm"));
static COMPACT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/compact.cwasm"));

/// Makes the engines, and keeps them between runs.
#[derive(Default)]
pub struct Keeper {
    current: Weak<Engines>,
    /// After a crowd, only the runs hold them.
    kept: Option<Arc<Engines>>,
}

impl Keeper {
    pub fn engines(&mut self, capacity: Capacity) -> Arc<Engines> {
        let Some(engines) = self.current.upgrade() else {
            let engines = self.kept.insert(Arc::new(Engines::new(capacity)));
            self.current = Arc::downgrade(engines);
            return engines.clone();
        };
        if Arc::strong_count(&engines) > POOL_SLOTS as usize + ROOMY_RUNS {
            self.kept = None;
        }
        engines
    }
}

pub struct Engines {
    capacity: Capacity,
    slots: Semaphore,
    roomy: Semaphore,
    pristine: OnceLock<Arc<Pristine>>,
    pooled: OnceLock<Result<InstancePre<State>, Failure>>,
    unpooled: OnceLock<Result<InstancePre<State>, Failure>>,
    pacer: OnceLock<Result<Arc<Pacer>, Failure>>,
}

/// What one run needs. It must outlive that run's store.
pub struct Lease<'a> {
    pub module: &'a InstancePre<State>,
    pub pacer: &'a Arc<Pacer>,
    /// For a run in a crowd: what such runs compare their memory with.
    pub crowd: Option<&'a OnceLock<Arc<Pristine>>>,
    _slot: Option<SemaphorePermit<'a>>,
}

impl Engines {
    fn new(capacity: Capacity) -> Self {
        Self {
            capacity,
            slots: Semaphore::new(POOL_SLOTS as usize),
            roomy: Semaphore::new(ROOMY_RUNS),
            pristine: OnceLock::new(),
            pooled: OnceLock::new(),
            unpooled: OnceLock::new(),
            pacer: OnceLock::new(),
        }
    }

    pub fn lease(&self) -> Result<Lease<'_>, Failure> {
        let pacer = self.pacer.get_or_init(Pacer::start);
        let pacer = pacer.as_ref().map_err(Failure::clone)?;
        let pooled = self
            .pooled
            .get_or_init(|| load(&self.pooled_config(), GUARDED, pacer));
        let (module, slot) = match (pooled, self.slots.try_acquire()) {
            (Ok(module), Ok(slot)) => (module, Some(slot)),
            _ => {
                let unpooled = self
                    .unpooled
                    .get_or_init(|| load(&self.unpooled_config(), COMPACT, pacer));
                let module = unpooled.as_ref().map_err(Failure::clone)?;
                (module, self.roomy.try_acquire().ok())
            }
        };
        Ok(Lease {
            module,
            pacer,
            crowd: slot.is_none().then_some(&self.pristine),
            _slot: slot,
        })
    }

    fn pooled_config(&self) -> Config {
        let slots = POOL_SLOTS.min(self.capacity.runs);
        let mut pool = PoolingAllocationConfig::new();
        pool.total_core_instances(slots)
            .total_memories(slots)
            .total_tables(slots)
            .total_stacks(slots)
            // A slot that was used before is the quickest, so the others stay untouched.
            .max_unused_warm_slots(0)
            .linear_memory_keep_resident(1 << 20)
            .table_keep_resident(64 << 10)
            .pagemap_scan(Enabled::Auto);
        let mut config = Layout::Guarded.config();
        config.allocation_strategy(pool);
        config
    }

    fn unpooled_config(&self) -> Config {
        let mut config = Layout::Compact.config();
        let ceiling = u64::from(self.capacity.memory_pages) * PAGE_BYTES as u64;
        config.memory_reservation_for_growth(ceiling.min(16 << 20));
        config
    }
}

fn load(config: &Config, code: &[u8], pacer: &Pacer) -> Result<InstancePre<State>, Failure> {
    let engine = Engine::new(config)?;
    // SAFETY: the bytes come from `precompile_module` in our build script and are part of the binary.
    let module = unsafe { Module::deserialize(&engine, code) }?;
    let linked = guest::linker(&engine)?.instantiate_pre(&module)?;
    pacer.drive(engine);
    Ok(linked)
}
