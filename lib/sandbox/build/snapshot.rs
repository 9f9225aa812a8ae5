//! Starts the engine, loads `guest/js`, and saves the result as a module that is ready to run.

use std::ffi::CStr;
use std::fs;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use wasmtime::error::Context as _;
use wasmtime::{
    Config, Engine, Instance, Linker, Memory, Module, OptLevel, Result, Store, Val, bail,
};
use wasmtime_wizer::{InstanceState, SnapshotVal, ValType, Wizer};

/// Each comes after those that it imports.
const MODULES: &[&str] = &[
    "signal.js",
    "events.js",
    "tools.js",
    "handler.js",
    "output.js",
    "encoding.js",
    "clone.js",
    "url.js",
    "locale.js",
    "formats.js",
    "main.js",
];

pub fn take(module: &[u8]) -> Result<Vec<u8>> {
    let wizer = Wizer::new();
    let (context, instrumented) = wizer.instrument(module)?;
    let mut guest = Guest::new(&instrumented)?;
    guest.call("create")?;
    for name in MODULES {
        guest
            .load(name)
            .with_context(|| format!("guest/js/{name}"))?;
    }
    guest.call("seal")?;
    match pin!(wizer.snapshot(&context, &mut guest)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(snapshot) => snapshot,
        Poll::Pending => bail!("the snapshot waits for something"),
    }
}

struct Guest {
    store: Store<()>,
    instance: Instance,
    memory: Memory,
}

impl Guest {
    fn new(module: &[u8]) -> Result<Self> {
        let engine = Engine::new(Config::new().cranelift_opt_level(OptLevel::None))?;
        let module = Module::new(&engine, module)?;
        let mut linker = Linker::new(&engine);
        // A stopped clock makes the build reproducible. `run` seeds Math.random again.
        linker.func_wrap("env", "__rquickjs_host_now_us", || 0f64)?;
        linker.define_unknown_imports_as_traps(&module)?;
        let mut store = Store::new(&engine, ());
        let instance = linker.instantiate(&mut store, &module)?;
        let memory = instance
            .get_memory(&mut store, "memory")
            .context("the module exports no memory")?;
        Ok(Self {
            store,
            instance,
            memory,
        })
    }

    fn call(&mut self, name: &str) -> Result<()> {
        self.instance
            .get_typed_func::<(), ()>(&mut self.store, name)?
            .call(&mut self.store, ())
    }

    fn pass(&mut self, text: &str) -> Result<u32> {
        let address = self
            .instance
            .get_typed_func::<u32, u32>(&mut self.store, "allocate")?
            .call(&mut self.store, text.len() as u32 + 1)?;
        self.memory
            .write(&mut self.store, address as usize, text.as_bytes())?;
        Ok(address)
    }

    fn load(&mut self, name: &str) -> Result<()> {
        let source = fs::read_to_string(format!("guest/js/{name}"))?;
        let arguments = (self.pass(name)?, self.pass(&source)?);
        let error = self
            .instance
            .get_typed_func::<(u32, u32), u32>(&mut self.store, "load")?
            .call(&mut self.store, arguments)?;
        if error != 0 {
            let text = &self.memory.data(&self.store)[error as usize..];
            bail!("{}", CStr::from_bytes_until_nul(text)?.to_string_lossy());
        }
        Ok(())
    }
}

impl InstanceState for Guest {
    async fn global_get(&mut self, name: &str, _: ValType) -> SnapshotVal {
        let global = self.instance.get_global(&mut self.store, name);
        match global.map(|global| global.get(&mut self.store)) {
            Some(Val::I32(value)) => SnapshotVal::I32(value),
            other => panic!("the only global should be the stack pointer, not {other:?}"),
        }
    }

    async fn memory_contents(&mut self, _: &str, contents: impl FnOnce(&[u8]) + Send) {
        contents(self.memory.data(&self.store));
    }
}
