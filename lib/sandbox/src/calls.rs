//! A run's tool calls, and the order in which they start.
//!
//! A wasmtime store cannot borrow, so the script never sees the [`Host`](crate::Host). It leaves
//! its wishes in an [`Exchange`], and the [`Driver`](crate::driver::Driver) carries them out.

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use parking_lot::{Mutex, MutexGuard};

use crate::{Failure, Notice, Question, Reply, ReplyError, ToolCall};

/// The code in the envelope of an aborted call: JSON-RPC's for an internal error.
const ABORTED: i32 = -32603;

/// What a call counts against the held bytes besides its texts. It bounds the queue's length.
const CALL_BYTES: usize = 16 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Ends before any later call starts.
    Plain,
    /// A plain call that the script treats as a promise: it may overlap with others like it.
    Gathered,
    /// `rs.callToolAsync`: holds up nothing.
    Free,
}

impl Order {
    fn holds_up(self, later: Self) -> bool {
        self == Self::Plain || (self == Self::Gathered && later == Self::Plain)
    }
}

/// What the host answers at once.
pub enum Inquiry {
    HasTool(String),
    NearestTool(String),
    ToolNames,
    Facts,
    Notify(Notice),
    Ask(Question),
}

pub struct Exchange {
    issued: u32,
    queued: VecDeque<(u32, ToolCall)>,
    /// Calls without a reply yet, queued ones included, with the bytes that they hold.
    open: BTreeMap<u32, (Order, usize)>,
    running: Vec<u32>,
    replies: BTreeMap<u32, (Order, Reply)>,
    pub inquiry: Option<Inquiry>,
    pub answer: Option<Option<String>>,
    /// Whether the script has touched `signal`.
    pub listens: bool,
    /// Why the run is being stopped.
    pub aborted: Option<Failure>,
    /// Whether the script has yet to learn of that.
    pub abort_is_news: bool,
    /// Whether the task has let others run since the script last looked.
    pub rested: bool,
    held: usize,
    held_limit: usize,
}

impl Exchange {
    /// Counts `bytes` as kept on the host for the script.
    pub fn hold(&mut self, bytes: usize) -> Result<(), Failure> {
        self.held += bytes;
        self.check_room(0)
    }

    pub fn release(&mut self, bytes: usize) {
        self.held -= bytes;
    }

    pub fn check_room(&self, bytes: usize) -> Result<(), Failure> {
        let limit = self.held_limit;
        if self.held + bytes > limit {
            return Err(Failure::Held { limit });
        }
        Ok(())
    }

    pub fn queue(&mut self, call: ToolCall, order: Order) -> Result<u32, Failure> {
        let service = call.service.as_ref().map_or(0, String::len);
        let bytes = CALL_BYTES + service + call.tool.len() + call.arguments.len();
        self.hold(bytes)?;
        self.issued = self.issued.wrapping_add(1);
        self.open.insert(self.issued, (order, bytes));
        self.queued.push_back((self.issued, call));
        Ok(self.issued)
    }

    pub fn gather(&mut self, id: u32) {
        let open = self.open.get_mut(&id).map(|(order, _)| order);
        let order = open.or_else(|| self.replies.get_mut(&id).map(|(order, _)| order));
        if let Some(order @ Order::Plain) = order {
            *order = Order::Gathered;
        }
    }

    pub fn take_reply(&mut self, id: u32) -> Option<Reply> {
        let (_, reply) = self.replies.remove(&id)?;
        self.release(weight(&reply));
        Some(reply)
    }

    /// A call that has its reply and a promise to resolve.
    pub fn next_awaited(&self) -> Option<u32> {
        let mut replies = self.replies.iter();
        let (id, _) = replies.find(|(_, (order, _))| *order != Order::Plain)?;
        Some(*id)
    }

    pub fn has_open_plain_call(&self) -> bool {
        self.open.values().any(|(order, _)| *order == Order::Plain)
    }

    /// Whatever holds up the first queued call holds up the later ones too.
    pub fn start_next(&mut self) -> Option<(u32, ToolCall)> {
        let order = |id: &u32| self.open[id].0;
        let next = order(&self.queued.front()?.0);
        if self.running.iter().any(|id| order(id).holds_up(next)) {
            return None;
        }
        let (id, call) = self.queued.pop_front()?;
        self.running.push(id);
        Some((id, call))
    }

    /// Ends every open call with an error.
    pub fn abort(&mut self, failure: &Failure) {
        self.aborted = Some(failure.clone());
        self.abort_is_news = true;
        self.queued.clear();
        let reply = Reply {
            error: Some(ReplyError {
                code: ABORTED,
                message: format!("The call was aborted, and may have taken effect. {failure}"),
            }),
            ..Reply::default()
        };
        while let Some((&id, _)) = self.open.first_key_value() {
            self.finish(id, reply.clone()).ok();
        }
    }

    /// For a script that has ended. Gives whether all its calls have.
    pub fn drop_replies(&mut self) -> bool {
        self.held_limit = usize::MAX;
        self.replies.clear();
        self.open.is_empty()
    }

    /// The late reply to an aborted call is ignored.
    pub fn finish(&mut self, id: u32, reply: Reply) -> Result<(), Failure> {
        self.running.retain(|running| *running != id);
        let Some((order, bytes)) = self.open.remove(&id) else {
            return Ok(());
        };
        self.release(bytes);
        let bytes = weight(&reply);
        self.replies.insert(id, (order, reply));
        self.hold(bytes)
    }
}

fn weight(reply: &Reply) -> usize {
    CALL_BYTES + reply.content.len() + reply.error.as_ref().map_or(0, |error| error.message.len())
}

#[derive(Clone)]
pub struct SharedExchange(Arc<Mutex<Exchange>>);

impl SharedExchange {
    pub fn new(held_limit: usize) -> Self {
        Self(Arc::new(Mutex::new(Exchange {
            issued: 0,
            queued: VecDeque::new(),
            open: BTreeMap::new(),
            running: Vec::new(),
            replies: BTreeMap::new(),
            inquiry: None,
            answer: None,
            listens: false,
            aborted: None,
            abort_is_news: false,
            rested: false,
            held: 0,
            held_limit,
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, Exchange> {
        self.0.lock()
    }

    /// Suspends the script until `ready` finds something.
    pub async fn wait<T>(&self, mut ready: impl FnMut(&mut Exchange) -> Option<T>) -> T {
        poll_fn(|_| ready(&mut self.lock()).map_or(Poll::Pending, Poll::Ready)).await
    }
}
