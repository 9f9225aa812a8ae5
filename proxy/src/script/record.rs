//! What scripts have done so far, so that they can run again after a pause and repeat no call.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolgate_sandbox::{Clock, Readings, Replay, Reply, ReplyError};

use crate::{
    failure::{Failure, FailureKind},
    keys::fingerprint,
};

const MAX_BYTES: usize = 4 << 20;

#[derive(Default, Deserialize, Serialize)]
struct Memory {
    /// The seed and the clock readings of each run.
    runs: HashMap<String, (u64, Readings)>,
    calls: Vec<Remembered>,
    /// The request id and the correlation id that handlers were told.
    ids: Option<[Value; 2]>,
}

#[derive(Clone, Deserialize, Serialize)]
struct Remembered {
    tool: String,
    /// Their fingerprint.
    arguments: String,
    ok: bool,
    status: Option<u16>,
    headers: Vec<(String, String)>,
    content: String,
    error: Option<(i32, String)>,
    #[serde(skip)]
    is_used: bool,
}

pub struct Record {
    earlier: Memory,
    runs: HashMap<String, (u64, Clock)>,
    /// Tool, fingerprint of the arguments, and reply. Most requests never pause, so replies are
    /// kept as they are.
    calls: Vec<(String, String, Reply)>,
    bytes: usize,
}

pub enum Lookup {
    New,
    Made(Reply),
    /// The tool has been called with other arguments, where this call should have been.
    Differs,
}

impl Record {
    pub fn resume(memory: &Value) -> Self {
        let earlier = Memory::deserialize(memory).unwrap_or_default();
        let bytes = earlier.calls.iter().map(|call| call.content.len()).sum();
        Self {
            earlier,
            runs: HashMap::new(),
            calls: Vec::new(),
            bytes,
        }
    }

    /// The same random numbers and times as the run of this script and input had before.
    pub fn replay(&mut self, script: &[&str]) -> Replay {
        let mut key = fingerprint(script);
        while self.runs.contains_key(&key) {
            key = fingerprint(&[&key]);
        }
        let (seed, clock) = match self.earlier.runs.get(&key) {
            Some((seed, readings)) => (*seed, Clock::replaying(readings.clone())),
            None => (RandomState::new().hash_one(()), Clock::default()),
        };
        self.runs.insert(key, (seed, clock.clone()));
        Replay {
            seed,
            clock: Some(clock),
        }
    }

    /// The ids that handlers were told before, or else these.
    pub fn ids(&mut self, current: [Value; 2]) -> [Value; 2] {
        self.earlier.ids.get_or_insert(current).clone()
    }

    pub fn look_up(&mut self, tool: &str, arguments: &str) -> Lookup {
        let unused = self
            .earlier
            .calls
            .iter_mut()
            .filter(|call| !call.is_used && call.tool == tool);
        let mut unused = unused.peekable();
        if unused.peek().is_none() {
            return Lookup::New;
        }
        let arguments = fingerprint(&[arguments]);
        let Some(call) = unused.find(|call| call.arguments == arguments) else {
            return Lookup::Differs;
        };
        call.is_used = true;
        let call = call.clone();
        Lookup::Made(Reply {
            ok: call.ok,
            status: call.status,
            headers: call.headers,
            content: call.content.into(),
            error: call
                .error
                .map(|(code, message)| ReplyError { code, message }),
        })
    }

    pub fn add(&mut self, tool: String, arguments: &str, reply: &Reply) {
        self.bytes += reply.content.len();
        if self.bytes <= MAX_BYTES {
            self.calls
                .push((tool, fingerprint(&[arguments]), reply.clone()));
        }
    }

    pub fn memory(&self) -> Result<Value, Failure> {
        if self.bytes > MAX_BYTES {
            let message = format!("A tool may read {MAX_BYTES} bytes before it asks for input");
            return Err(Failure::new(FailureKind::OutputTooLarge, message));
        }
        let new = self
            .calls
            .iter()
            .cloned()
            .map(|(tool, arguments, reply)| Remembered {
                tool,
                arguments,
                ok: reply.ok,
                status: reply.status,
                headers: reply.headers,
                content: String::from_utf8_lossy(&reply.content).into_owned(),
                error: reply.error.map(|error| (error.code, error.message)),
                is_used: false,
            });
        let mut runs = self.earlier.runs.clone();
        runs.extend(
            self.runs
                .iter()
                .map(|(key, (seed, clock))| (key.clone(), (*seed, clock.readings()))),
        );
        let calls = self.earlier.calls.iter().cloned().chain(new).collect();
        let ids = self.earlier.ids.clone();
        Ok(json!(Memory { runs, calls, ids }))
    }
}
