//! What all the scripts of one request share, however deeply they nest.

use std::{
    future::{pending, poll_fn},
    pin::Pin,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    task::Poll,
    time::{Duration, Instant},
};

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use toolgate_sandbox::Replay;

use super::record::Record;
use crate::{
    asking::Capabilities, call::ToolRequest, context::Context, failure::Failure, load::Counter,
};

#[derive(Clone, Copy)]
pub struct Budget {
    pub calls: usize,
    pub time: Duration,
}

pub struct Tree<'a> {
    /// Of the endpoint that the client called. Inner calls may go to other Services.
    pub entry: &'a Context<'a>,
    pub request: &'a ToolRequest<'a>,
    pub budget: Budget,
    started: Instant,
    attempts: AtomicUsize,
    /// Only where a handler could ask for input.
    record: Option<Mutex<Record>>,
    /// The backend calls under way.
    pub(super) sending: Counter,
    is_paused: AtomicBool,
    pub(super) has_handler: AtomicBool,
}

impl<'a> Tree<'a> {
    pub fn new(entry: &'a Context<'a>, request: &'a ToolRequest<'a>, budget: Budget) -> Self {
        let dialogue = &request.dialogue;
        let may_ask = !dialogue.memory().is_null()
            || entry.server.has_custom_code() && dialogue.capabilities() != Capabilities::default();
        Self {
            entry,
            request,
            budget,
            started: Instant::now(),
            attempts: AtomicUsize::new(0),
            record: may_ask.then(|| Mutex::new(Record::resume(dialogue.memory()))),
            sending: Counter::default(),
            is_paused: AtomicBool::new(false),
            has_handler: AtomicBool::new(false),
        }
    }

    /// Runs the outermost script. `None` if a handler needs input first.
    pub async fn run<T>(&self, mut work: Pin<&mut impl Future<Output = T>>) -> Option<T> {
        // All that this looks at changes only while `work` is polled.
        poll_fn(|cx| match work.as_mut().poll(cx) {
            Poll::Pending if self.is_paused.load(Relaxed) && self.sending.count() == 0 => {
                Poll::Ready(None)
            }
            polled => polled.map(Some),
        })
        .await
    }

    /// Stops the tree, once the backend calls under way have their answers.
    pub async fn pause<T>(&self) -> T {
        self.is_paused.store(true, Relaxed);
        pending().await
    }

    pub(super) async fn hold_if_paused(&self) {
        if self.is_paused.load(Relaxed) {
            pending().await
        }
    }

    /// What a later round needs so as to repeat no call.
    pub fn memory(&self) -> Result<Value, Failure> {
        self.record()
            .map_or(Ok(Value::Null), |record| record.memory())
    }

    pub(super) fn record(&self) -> Option<MutexGuard<'_, Record>> {
        self.record.as_ref().map(Mutex::lock)
    }

    pub(super) fn replay(&self, script: &[&str]) -> Replay {
        self.record()
            .map(|mut record| record.replay(script))
            .unwrap_or_default()
    }

    /// Counts an attempt to call a tool, and says how far over the budget it is.
    pub(super) fn spend(&self) -> usize {
        (self.attempts.fetch_add(1, Relaxed) + 1).saturating_sub(self.budget.calls)
    }

    pub(super) fn deadline(&self) -> Instant {
        self.started + self.budget.time
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub(super) async fn cancelled(&self) {
        if !self.entry.server.has_custom_code() {
            return pending().await;
        }
        tokio::select! {
            () = self.request.stop.requested() => {}
            () = self.entry.link.stop.requested() => {}
        }
    }
}
