//! What a run executes: a stored body, or the code of one Code Mode run.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use tokio::sync::Semaphore;
use toolgate_script::{Script, is_blank, is_short, length_in_js};

use crate::{Failure, Limits};

/// It decides which globals there are. `guest/js/main.js` has the same numbers.
#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Code,
    Script,
    Handler,
}

/// A script that is ready to run, any number of times.
#[derive(Debug, Clone)]
pub struct Program {
    pub(crate) script: Arc<Script>,
    pub(crate) kind: Kind,
    /// The first run sets it, once and before any of the script has executed.
    pub(crate) bytecode: Arc<OnceLock<Bytes>>,
}

impl Program {
    /// One that sees `input` and `rs`.
    pub fn script(script: Arc<Script>) -> Self {
        Self::new(script, Kind::Script)
    }

    /// One that also sees what [`toolgate_script::HANDLER_TYPES`] declares.
    pub fn handler(script: Arc<Script>) -> Self {
        Self::new(script, Kind::Handler)
    }

    pub(crate) fn new(script: Arc<Script>, kind: Kind) -> Self {
        Self {
            script,
            kind,
            bytecode: Arc::default(),
        }
    }
}

pub fn check_size(code: &str, limits: &Limits) -> Result<(), Failure> {
    let (chars, limit) = (length_in_js(code), limits.code_chars);
    if chars > limit {
        return Err(Failure::CodeTooLong { chars, limit });
    }
    if is_blank(code) {
        return Err(Failure::Empty);
    }
    Ok(())
}

/// Short code is prepared on the spot. Anything else may take a while, and gets one
/// of the few threads that `threads` allows.
pub async fn prepare(code: &str, threads: &Arc<Semaphore>) -> Result<Script, Failure> {
    if is_short(code) {
        return Script::interpret(code).map_err(Failure::Syntax);
    }
    let (code, permit) = (code.to_owned(), threads.clone().acquire_owned().await);
    let script = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        Script::interpret(&code)
    });
    let crashed = |_| Failure::Internal("the parser gave up on this script".into());
    script.await.map_err(crashed)?.map_err(Failure::Syntax)
}
