//! Compiles each body once while it is in use, so that an edit costs only the bodies that change.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Weak},
};

use aws_lc_rs::digest::{SHA256, digest};
use parking_lot::Mutex;
use toolgate_script::{Located, Script};

/// By the digest of the body.
static IN_USE: LazyLock<Mutex<HashMap<Vec<u8>, Weak<Script>>>> = LazyLock::new(Mutex::default);

pub fn compile(body: &str) -> Result<Arc<Script>, Located> {
    let key = digest(&SHA256, body.as_bytes()).as_ref().to_vec();
    if let Some(script) = IN_USE.lock().get(&key).and_then(Weak::upgrade) {
        return Ok(script);
    }
    let script = Arc::new(Script::compile(body)?);
    let mut all = IN_USE.lock();
    if all.len() == all.capacity() {
        all.retain(|_, script| script.strong_count() > 0);
    }
    all.insert(key, Arc::downgrade(&script));
    Ok(script)
}
