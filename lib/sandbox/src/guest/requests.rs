//! What `ask(request, number, ...texts)` in `guest/js` does.

use std::collections::BTreeMap;
use std::mem;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use serde::Serialize;
use wasmtime::error::Context as _;
use wasmtime::{Result, bail};

use super::{Argument, State, urls};
use crate::calls::{Exchange, Inquiry, Order};
use crate::json::{Document, Progress, Scanner, Text, Value};
use crate::{Failure, Reply, ReplyError, ToolCall, Topic};

/// The most that a script may send as one tool's arguments.
const ARGUMENT_BYTES: usize = 16 << 20;
/// The most for a URL or a message.
const TEXT_BYTES: usize = 64 << 10;
const NAME_BYTES: usize = 256;

#[derive(Clone, Copy)]
pub enum Request {
    Source,
    Bytecode,
    Compiled,
    Input,
    Call(Order),
    CallAndWait,
    Gather,
    Content,
    Envelope,
    Next,
    Elapsed,
    PerformanceNow,
    HasTool,
    NearestTool,
    ToolNames,
    Log,
    Decode,
    ParseUrl,
    ChangeUrl,
    ParseQuery,
    WriteQuery,
    Facts,
    Progress,
    Notify,
    Ask(Topic),
    Signal,
    Stalled,
    End(Ending),
}

#[derive(Clone, Copy)]
pub enum Ending {
    Return,
    Fail,
    Throw,
    Refuse,
    Exhausted,
}

impl Request {
    pub fn named(name: &[u8]) -> Result<Self> {
        Ok(match name {
            b"source" => Self::Source,
            b"bytecode" => Self::Bytecode,
            b"compiled" => Self::Compiled,
            b"input" => Self::Input,
            b"call" => Self::Call(Order::Plain),
            b"callAsync" => Self::Call(Order::Free),
            b"callAndWait" => Self::CallAndWait,
            b"gather" => Self::Gather,
            b"content" => Self::Content,
            b"envelope" => Self::Envelope,
            b"next" => Self::Next,
            b"elapsed" => Self::Elapsed,
            b"performanceNow" => Self::PerformanceNow,
            b"hasTool" => Self::HasTool,
            b"nearestTool" => Self::NearestTool,
            b"toolNames" => Self::ToolNames,
            b"log" => Self::Log,
            b"decode" => Self::Decode,
            b"parseUrl" => Self::ParseUrl,
            b"changeUrl" => Self::ChangeUrl,
            b"parseQuery" => Self::ParseQuery,
            b"writeQuery" => Self::WriteQuery,
            b"facts" => Self::Facts,
            b"progress" => Self::Progress,
            b"notify" => Self::Notify,
            b"elicit" => Self::Ask(Topic::Elicit),
            b"sample" => Self::Ask(Topic::Sample),
            b"roots" => Self::Ask(Topic::Roots),
            b"signal" => Self::Signal,
            b"stalled" => Self::Stalled,
            b"return" => Self::End(Ending::Return),
            b"fail" => Self::End(Ending::Fail),
            b"throw" => Self::End(Ending::Throw),
            b"refuse" => Self::End(Ending::Refuse),
            b"exhausted" => Self::End(Ending::Exhausted),
            _ => bail!("unknown request"),
        })
    }

    pub fn may_take_long(self) -> bool {
        matches!(self, Self::CallAndWait | Self::Content | Self::Next)
    }
}

pub enum Answer {
    Nothing,
    Value(Value),
    Document(Document),
}

impl From<String> for Answer {
    fn from(text: String) -> Self {
        Self::Value(Value::Text(Text::from_utf8(text.into())))
    }
}

impl From<f64> for Answer {
    fn from(number: f64) -> Self {
        Self::Value(Value::Number(number))
    }
}

impl<T: Into<Self>> From<Option<T>> for Answer {
    fn from(answer: Option<T>) -> Self {
        answer.map_or(Self::Nothing, T::into)
    }
}

impl State {
    pub(super) fn argument_limit(&self, request: Request) -> usize {
        match request {
            Request::Log => self.logs.room_bytes(),
            Request::HasTool | Request::NearestTool => NAME_BYTES,
            Request::Call(_)
            | Request::CallAndWait
            | Request::Ask(_)
            | Request::Compiled
            | Request::Decode => ARGUMENT_BYTES,
            Request::End(Ending::Return | Ending::Fail) => {
                ARGUMENT_BYTES.max(self.limits.result_chars.saturating_mul(3))
            }
            _ => TEXT_BYTES,
        }
    }

    pub(super) fn pop_argument(&mut self) -> Result<Argument> {
        let argument = self.arguments.pop().context("an argument is missing")?;
        let bytes = size_of::<Argument>() + argument.bytes.len();
        self.exchange.lock().release(bytes);
        Ok(argument)
    }

    fn pop_whole(&mut self) -> Result<Argument> {
        let argument = self.pop_argument()?;
        if argument.is_cut() {
            let limit = argument.limit;
            return Err(Failure::ArgumentTooLong { limit }.into());
        }
        Ok(argument)
    }

    /// The last `N` arguments, none of which may have been cut.
    pub(super) fn whole_texts<const N: usize>(&mut self) -> Result<[String; N]> {
        let mut texts = [const { String::new() }; N];
        for text in texts.iter_mut().rev() {
            *text = self.pop_whole()?.into_string();
        }
        Ok(texts)
    }

    pub(super) async fn answer(&mut self, request: Request, number: f64) -> Result<Answer> {
        Ok(match request {
            Request::Source => self.program.script.source().to_owned().into(),
            Request::Bytecode => {
                let bytes = self.program.bytecode.get().cloned();
                bytes
                    .map(|bytes| Answer::Value(Value::Text(Text::Latin1(bytes))))
                    .into()
            }
            Request::Compiled => {
                let bytes = self.pop_whole()?.bytes;
                self.program.bytecode.get_or_init(|| bytes.into());
                Answer::Nothing
            }
            Request::Input => {
                let input = mem::take(&mut self.input);
                self.data(input.into()).await?
            }
            Request::Call(order) => f64::from(self.queue(order, number != 0.0)?).into(),
            Request::CallAndWait => {
                let id = self.queue(Order::Plain, number != 0.0)?;
                self.content(id).await?
            }
            Request::Gather => {
                self.exchange.lock().gather(number as u32);
                Answer::Nothing
            }
            Request::Content => self.content(number as u32).await?,
            Request::Envelope => {
                let envelope = Envelope::from(mem::take(&mut self.reply));
                self.data(serde_json::to_vec(&envelope)?.into()).await?
            }
            Request::Next => self.next_event(number).await.map(f64::from).into(),
            Request::Elapsed => self.elapsed_ms().into(),
            Request::PerformanceNow => match &self.replay.clock {
                Some(clock) => clock.read_elapsed(since_1970_ms()).into(),
                None => self.elapsed_ms().into(),
            },
            Request::HasTool => {
                let name = self.pop_argument()?.into_string();
                let found = self.inquire(Inquiry::HasTool(name)).await.is_some();
                Answer::Value(Value::Bool(found))
            }
            Request::NearestTool => {
                let name = self.pop_argument()?.into_string();
                self.inquire(Inquiry::NearestTool(name)).await.into()
            }
            Request::ToolNames => self.inquire(Inquiry::ToolNames).await.into(),
            Request::Log => {
                let text = self.pop_argument()?.into_string();
                self.logs.push(&text);
                Answer::Nothing
            }
            Request::Decode => {
                let bytes = self.pop_argument()?.bytes;
                let is_refused = number != 0.0 && str::from_utf8(&bytes).is_err();
                (!is_refused)
                    .then(|| Answer::Value(Value::Text(Text::from_utf8(bytes.into()))))
                    .into()
            }
            Request::ParseUrl => {
                let [base, url] = self.whole_texts()?;
                urls::parse(&url, (number != 0.0).then_some(&base)).into()
            }
            Request::ChangeUrl => {
                let [url, part, value] = self.whole_texts()?;
                urls::change(&url, &part, &value).into()
            }
            Request::ParseQuery => {
                let [query] = self.whole_texts()?;
                urls::parse_query(&query).into()
            }
            Request::WriteQuery => {
                let [pairs] = self.whole_texts()?;
                urls::write_query(&pairs).into()
            }
            Request::Facts => self.inquire(Inquiry::Facts).await.into(),
            Request::Progress => self.progress().await?,
            Request::Notify => self.notify().await?,
            Request::Ask(topic) => self.ask(topic).await?,
            Request::Signal => self.signal(),
            Request::Stalled => bail!(Failure::Stalled),
            Request::End(ending) => {
                self.outcome = Some(self.end(ending).await?);
                Answer::Nothing
            }
        })
    }

    /// Suspends the script until `ready` finds something. Meanwhile it takes no turn on a CPU.
    pub(super) fn wait<T, F: FnMut(&mut Exchange) -> Option<T>>(
        &self,
        mut ready: F,
    ) -> impl Future<Output = T> {
        let turn = &self.turn;
        self.exchange.wait(move |exchange| {
            let found = ready(exchange);
            if found.is_none() {
                turn.leave();
            }
            found
        })
    }

    /// To a script, its plain calls have ended, so nothing that it does may seem to come earlier.
    pub(super) async fn wait_for_plain_calls(&self) {
        self.wait(|exchange| (!exchange.has_open_plain_call()).then_some(()))
            .await;
    }

    pub(super) async fn inquire(&self, inquiry: Inquiry) -> Option<String> {
        self.exchange.lock().inquiry = Some(inquiry);
        self.exchange.wait(|exchange| exchange.answer.take()).await
    }

    fn elapsed_ms(&self) -> f64 {
        self.started.elapsed().as_secs_f64() * 1e3
    }

    /// A call whose promise can be resolved, 0 if the run is being aborted, or nothing once the
    /// run is `due` milliseconds old.
    async fn next_event(&self, due: f64) -> Option<u32> {
        let call = self.wait(|exchange| {
            let abort = exchange.abort_is_news.then_some(0);
            abort.or_else(|| exchange.next_awaited())
        });
        match Duration::try_from_secs_f64(due / 1e3) {
            Ok(due) => {
                let left = due.saturating_sub(self.started.elapsed());
                tokio::time::timeout(left, call).await.ok()
            }
            Err(_) => Some(call.await),
        }
    }

    fn queue(&mut self, order: Order, has_service: bool) -> Result<u32> {
        let [tool, arguments] = self.whole_texts()?;
        let service = has_service.then(|| self.pop_whole()).transpose()?;
        let call = ToolCall {
            service: service.map(Argument::into_string),
            tool,
            arguments,
        };
        Ok(self.exchange.lock().queue(call, order)?)
    }

    async fn content(&mut self, id: u32) -> Result<Answer, Failure> {
        self.reply = self.wait(|exchange| exchange.take_reply(id)).await;
        let content = mem::take(&mut self.reply.content);
        self.data(content).await
    }

    /// JSON as data, other text as a string, and nothing as `null`.
    async fn data(&self, content: Bytes) -> Result<Answer, Failure> {
        if content.is_empty() {
            return Ok(Answer::Value(Value::Null));
        }
        Ok(match self.index(content).await? {
            Ok(document) => Answer::Document(document),
            Err(text) => Answer::Value(Value::Text(Text::from_utf8(text))),
        })
    }

    /// Gives the text back if it is not JSON.
    pub(super) async fn index(&self, text: Bytes) -> Result<Result<Document, Bytes>, Failure> {
        if text.len() > Scanner::MAX_BYTES {
            let limit = Scanner::MAX_BYTES;
            return Err(Failure::Held { limit });
        }
        let mut scanner = Scanner::new(text);
        loop {
            scanner = match scanner.step() {
                Progress::More(scanner) => scanner,
                Progress::Done(document) => return Ok(Ok(document)),
                Progress::NotJson(text) => return Ok(Err(text)),
            };
            self.exchange.lock().check_room(scanner.bytes())?;
            self.turn.clone().pass().await;
        }
    }
}

pub fn since_1970_ms() -> f64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_secs_f64() * 1e3
}

/// All of a reply but its content.
#[derive(Serialize)]
struct Envelope {
    ok: bool,
    status: Option<u16>,
    headers: BTreeMap<String, String>,
    error: Option<ReplyError>,
}

impl From<Reply> for Envelope {
    fn from(reply: Reply) -> Self {
        let mut headers = BTreeMap::<_, String>::new();
        for (name, value) in reply.headers {
            let repeated = |values: &mut String| values.extend([", ", &value]);
            headers.entry(name).and_modify(repeated).or_insert(value);
        }
        Self {
            ok: reply.ok,
            status: reply.status,
            headers,
            error: reply.error,
        }
    }
}
