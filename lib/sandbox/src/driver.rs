//! The loop that serves a script and its host, in one task.
//!
//! Neither wakes the other: the driver polls the script again whenever it has changed something.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use crate::calls::{Inquiry, SharedExchange};
use crate::{Failure, Host, Reply};

type Flight<'a> = Pin<Box<dyn Future<Output = (u32, Reply)> + Send + 'a>>;

pub struct Driver<'a, H> {
    host: &'a H,
    exchange: SharedExchange,
    in_flight: FuturesUnordered<Flight<'a>>,
    /// Steps since the task last let others run.
    steps: u32,
}

impl<'a, H: Host> Driver<'a, H> {
    /// Inquiries and refused calls are answered at once, so a loop of them would never pause.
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
        poll_fn(|cx| {
            while !(self.exchange.lock().drop_replies() && self.in_flight.is_empty()) {
                if self.step(cx) == Ok(false) {
                    return Poll::Pending;
                }
            }
            Poll::Ready(())
        })
        .await;
    }

    /// Gives up the open calls. Returns whether the script wants to clean up.
    pub fn abort(&mut self, failure: &Failure) -> bool {
        if !self.host.lingers() {
            self.in_flight.clear();
        }
        let mut exchange = self.exchange.lock();
        exchange.abort(failure);
        exchange.listens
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
            let flight = host.call(call).map(move |reply| (id, reply));
            self.in_flight.push(Box::pin(flight));
        }
        let Some(inquiry) = exchange.inquiry.take() else {
            return false;
        };
        exchange.answer = Some(match inquiry {
            Inquiry::HasTool(name) => host.has_tool(&name).then_some(name),
            Inquiry::NearestTool(name) => host.nearest_tool(&name).map(str::to_owned),
            Inquiry::ToolNames => serde_json::to_string(&host.tool_names()).ok(),
            Inquiry::Facts => Some(host.facts()),
            Inquiry::Ask(question) => host.ask(question),
            Inquiry::Notify(notice) => {
                host.notify(notice);
                None
            }
        });
        true
    }
}
