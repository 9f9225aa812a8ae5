//! The functions that `guest/host.h` declares. Nothing that the guest passes is trusted.

use wasmtime::error::Context as _;
use wasmtime::{AsContextMut, Caller, Engine, Linker, Result};

use super::requests::{Answer, Request, since_1970_ms};
use super::{Argument, FRESH_TICKS, State};
use crate::json::{Document, Key, Value};

type Context<'a> = Caller<'a, State>;

pub fn linker(engine: &Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    linker
        .func_wrap("host", "open", open)?
        .func_wrap("host", "write", write)?
        .func_wrap("host", "discard", discard)?
        .func_wrap("host", "child", child)?
        .func_wrap("host", "member", member)?
        .func_wrap("host", "fill", fill)?
        .func_wrap("host", "release", release)?
        .func_wrap_async("host", "request", |caller, (name, length, number, out)| {
            Box::new(request(caller, name, length, number, out))
        })?
        .func_wrap_async("host", "pace", |caller, ()| {
            Box::new(caller.data().turn.clone().pass_if_held())
        })?
        .func_wrap_async("env", "__rquickjs_host_now_us", |caller, ()| {
            Box::new(now(caller))
        })?;
    Ok(linker)
}

fn parts<'a>(caller: &'a mut Context<'_>) -> Result<(&'a mut [u8], &'a mut State)> {
    let memory = caller.data().memory.context("the engine has not started")?;
    Ok(memory.data_and_store_mut(caller))
}

fn slice(memory: &mut [u8], address: u32, length: usize) -> Result<&mut [u8]> {
    let range = address as usize..address as usize + length;
    memory.get_mut(range).context("an address is out of bounds")
}

fn document(state: &mut State, id: u32) -> Result<&mut Document> {
    let slot = state.documents.get_mut(id as usize);
    slot.and_then(Option::as_mut).context("no such document")
}

fn open(mut caller: Context<'_>, name: u32, length: u32) -> Result<()> {
    let (memory, state) = parts(&mut caller)?;
    let request = Request::named(slice(memory, name, length as usize)?)?;
    state.exchange.lock().hold(size_of::<Argument>())?;
    state.arguments.push(Argument {
        bytes: Vec::new(),
        limit: state.argument_limit(request),
    });
    Ok(())
}

fn write(mut caller: Context<'_>, address: u32, length: u32) -> Result<u32> {
    let (memory, state) = parts(&mut caller)?;
    let bytes = slice(memory, address, length as usize)?;
    state.exchange.lock().hold(bytes.len())?;
    let argument = state.arguments.last_mut().context("no open argument")?;
    argument.bytes.extend_from_slice(bytes);
    Ok(u32::from(!argument.is_cut()))
}

fn discard(mut caller: Context<'_>, count: u32) -> Result<()> {
    (0..count).try_for_each(|_| caller.data_mut().pop_argument().map(drop))
}

async fn request(
    mut caller: Context<'_>,
    name: u32,
    length: u32,
    number: f64,
    out: u32,
) -> Result<()> {
    let (memory, state) = parts(&mut caller)?;
    let request = Request::named(slice(memory, name, length as usize)?)?;
    let pristine = state.pristine.clone().filter(|_| request.may_take_long());
    let answer = state.answer(request, number);
    let answer = match pristine {
        Some(pristine) => Box::pin(pristine.fold_during(memory, answer)).await,
        None => answer.await,
    };
    match answer? {
        Answer::Nothing => put(memory, out, state, None),
        Answer::Value(value) => put(memory, out, state, Some(value)),
        Answer::Document(document) => adopt(memory, out, state, document),
    }?;
    let has_rested = std::mem::take(&mut state.exchange.lock().rested);
    if has_rested && state.fresh_starts > 0 {
        state.fresh_starts -= 1;
        caller.as_context_mut().set_epoch_deadline(FRESH_TICKS);
    }
    Ok(())
}

/// In microseconds.
async fn now(caller: Context<'_>) -> f64 {
    let state = caller.data();
    state.wait_for_plain_calls().await;
    let (now, clock) = (since_1970_ms(), state.replay.clock.as_ref());
    clock.map_or(now, |clock| clock.read(now)) * 1e3
}

fn child(mut caller: Context<'_>, id: u32, node: u32, index: u32, out: u32) -> Result<()> {
    let (memory, state) = parts(&mut caller)?;
    let value = document(state, id)?.child(node, index);
    put(memory, out, state, value)
}

fn member(
    mut caller: Context<'_>,
    id: u32,
    node: u32,
    key: u32,
    length: u32,
    wide: u32,
    out: u32,
) -> Result<()> {
    let (memory, state) = parts(&mut caller)?;
    let key = match wide {
        0 => Key::Latin1(slice(memory, key, length as usize)?),
        _ => Key::Utf16(slice(memory, key, length as usize * 2)?),
    };
    let value = document(state, id)?.member(node, key);
    put(memory, out, state, value)
}

fn fill(mut caller: Context<'_>, address: u32) -> Result<()> {
    let (memory, state) = parts(&mut caller)?;
    let (text, length, wide) = state.offered.take().context("no string is on offer")?;
    text.write(slice(memory, address, length << u8::from(wide))?, wide);
    Ok(())
}

fn release(mut caller: Context<'_>, id: u32) -> Result<()> {
    let state = caller.data_mut();
    let bytes = document(state, id)?.bytes();
    state.exchange.lock().release(bytes);
    state.documents[id as usize] = None;
    Ok(())
}

/// `HostKind`.
enum Kind {
    Absent,
    Null,
    False,
    True,
    Number,
    Latin1,
    Utf16,
    Array,
    Object,
}

/// Writes a `HostValue`.
fn put(memory: &mut [u8], out: u32, state: &mut State, value: Option<Value>) -> Result<()> {
    let (kind, count, node, number) = match value {
        None => (Kind::Absent, 0, 0, 0.0),
        Some(Value::Null) => (Kind::Null, 0, 0, 0.0),
        Some(Value::Bool(false)) => (Kind::False, 0, 0, 0.0),
        Some(Value::Bool(true)) => (Kind::True, 0, 0, 0.0),
        Some(Value::Number(number)) => (Kind::Number, 0, 0, number),
        Some(Value::Array { node, count }) => (Kind::Array, count, node, 0.0),
        Some(Value::Object { node, count }) => (Kind::Object, count, node, 0.0),
        Some(Value::Text(text)) => {
            let (length, wide) = text.measure();
            state.offered = Some((text, length, wide));
            let kind = if wide { Kind::Utf16 } else { Kind::Latin1 };
            (kind, u32::try_from(length)?, 0, 0.0)
        }
    };
    let out = slice(memory, out, 24)?;
    out[0..4].copy_from_slice(&(kind as u32).to_le_bytes());
    out[4..8].copy_from_slice(&count.to_le_bytes());
    out[8..12].copy_from_slice(&node.to_le_bytes());
    out[16..24].copy_from_slice(&f64::to_le_bytes(number));
    Ok(())
}

/// Writes the root of `document`, and keeps the rest for the guest to read.
fn adopt(memory: &mut [u8], out: u32, state: &mut State, document: Document) -> Result<()> {
    let root = document.root();
    let has_children = matches!(root, Value::Array { .. } | Value::Object { .. });
    put(memory, out, state, Some(root))?;
    if has_children {
        let (id, bytes) = (state.documents.len() as u32, document.bytes());
        // Its place in the list outlasts it.
        state.exchange.lock().hold(bytes + size_of::<Document>())?;
        state.documents.push(Some(document));
        let out = slice(memory, out, 24)?;
        out[12..16].copy_from_slice(&id.to_le_bytes());
        out[16..24].copy_from_slice(&(bytes as f64).to_le_bytes());
    }
    Ok(())
}
