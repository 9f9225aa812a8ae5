//! Compiles each body once while it is in use, so that an edit costs only the bodies that change.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, PoisonError, Weak},
};

use aws_lc_rs::digest::{SHA256, digest};
use toolgate_script::{Located, Script};

/// By the digest of the body.
static IN_USE: LazyLock<Mutex<HashMap<Vec<u8>, Weak<Script>>>> = LazyLock::new(Mutex::default);

pub fn compile(body: &str) -> Result<Arc<Script>, Located> {
    let in_use = || IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
    let key = digest(&SHA256, body.as_bytes()).as_ref().to_vec();
    if let Some(script) = in_use().get(&key).and_then(Weak::upgrade) {
        return Ok(script);
    }
    let script = Arc::new(Script::compile(body)?);
    let mut all = in_use();
    if all.len() == all.capacity() {
        all.retain(|_, script| script.strong_count() > 0);
    }
    all.insert(key, Arc::downgrade(&script));
    Ok(script)
}
