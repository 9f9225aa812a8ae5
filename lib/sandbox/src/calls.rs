//! A run's tool calls: the order in which they start, and the loop that serves script and host.
//!
//! A wasmtime store cannot borrow, so the script never sees the [`Host`]. It leaves its wishes in
//! an [`Exchange`], and [`Driver`], in the same task, carries them out. Neither wakes the other:
//! the driver polls the script again whenever it has changed something.

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::{Failure, Host, Reply, ToolCall};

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

pub enum Question {
    HasTool(String),
    NearestTool(String),
    ToolNames,
}

pub struct Exchange {
    issued: u32,
    queued: VecDeque<(u32, ToolCall)>,
    /// Calls without a reply yet, queued ones included, with the bytes that they hold.
    open: BTreeMap<u32, (Order, usize)>,
    running: Vec<u32>,
    replies: BTreeMap<u32, (Order, Reply)>,
    pub question: Option<Question>,
    /// The names that answer the question.
    pub answer: Option<Vec<String>>,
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
    fn start_next(&mut self) -> Option<(u32, ToolCall)> {
        let order = |id: &u32| self.open[id].0;
        let next = order(&self.queued.front()?.0);
        if self.running.iter().any(|id| order(id).holds_up(next)) {
            return None;
        }
        let (id, call) = self.queued.pop_front()?;
        self.running.push(id);
        Some((id, call))
    }

    fn finish(&mut self, id: u32, reply: Reply) -> Result<(), Failure> {
        self.running.retain(|running| *running != id);
        let (order, bytes) = self.open.remove(&id).expect("a running call is open");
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
            question: None,
            answer: None,
            rested: false,
            held: 0,
            held_limit,
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, Exchange> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Suspends the script until `ready` finds something.
    pub async fn wait<T>(&self, mut ready: impl FnMut(&mut Exchange) -> Option<T>) -> T {
        poll_fn(|_| ready(&mut self.lock()).map_or(Poll::Pending, Poll::Ready)).await
    }
}

type Flight<'a> = Pin<Box<dyn Future<Output = (u32, Reply)> + Send + 'a>>;

pub struct Driver<'a, H> {
    host: &'a H,
    exchange: SharedExchange,
    in_flight: FuturesUnordered<Flight<'a>>,
    /// Steps since the task last let others run.
    steps: u32,
}

impl<'a, H: Host> Driver<'a, H> {
    /// Questions and refused calls are answered at once, so a loop of them would never pause.
    const STEPS_BETWEEN_RESTS: u32 = 64;

    pub fn new(host: &'a H, exchange: SharedExchange) -> Self {
        Self {
            host,
            exchange,
            in_flight: FuturesUnordered::new(),
            steps: 0,
        }
    }

    /// Runs the script to its end, and its calls beside it.
    pub async fn serve<T>(
        &mut self,
        script: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let mut script = pin!(script);
        poll_fn(|cx| {
            loop {
                if let Poll::Ready(outcome) = script.as_mut().poll(cx) {
                    return Poll::Ready(outcome);
                }
                if !self.step(cx)? {
                    self.exchange.lock().rested = true;
                    return Poll::Pending;
                }
            }
        })
        .await
    }

    /// Completes the calls that a script made and did not wait for. Nobody reads their replies.
    pub async fn drain(&mut self) {
        let exchange = self.exchange.clone();
        exchange.lock().held_limit = usize::MAX;
        let idle = exchange.wait(|exchange| {
            exchange.replies.clear();
            exchange.open.is_empty().then_some(Ok(()))
        });
        self.serve(idle).await.ok();
    }

    /// Returns whether anything happened that the script should see now.
    fn step(&mut self, cx: &mut Context<'_>) -> Result<bool, Failure> {
        self.steps += 1;
        if self.steps > Self::STEPS_BETWEEN_RESTS {
            self.steps = 0;
            // Polling it once asks tokio for a wake-up after its other work.
            let _ = pin!(tokio::task::yield_now()).poll(cx);
            return Ok(false);
        }
        let answered = self.start_and_answer();
        if let Poll::Ready(Some((id, reply))) = self.in_flight.poll_next_unpin(cx) {
            self.exchange.lock().finish(id, reply)?;
            return Ok(true);
        }
        if !answered {
            self.steps = 0;
        }
        Ok(answered)
    }

    fn start_and_answer(&mut self) -> bool {
        let (host, mut exchange) = (self.host, self.exchange.lock());
        while let Some((id, call)) = exchange.start_next() {
            let reply = host.call(call);
            self.in_flight
                .push(Box::pin(async move { (id, reply.await) }));
        }
        let names = match exchange.question.take() {
            None => return false,
            Some(Question::HasTool(name)) => Vec::from_iter(host.has_tool(&name).then_some(name)),
            Some(Question::NearestTool(name)) => {
                Vec::from_iter(host.nearest_tool(&name).map(str::to_owned))
            }
            Some(Question::ToolNames) => host.tool_names().into_iter().map(str::to_owned).collect(),
        };
        exchange.answer = Some(names);
        true
    }
}
