//! Asks the client for input in the middle of a request.
//!
//! Nothing waits for the answer: the work stops, and starts again from the top once it has come.
//! Over HTTP, all that must be remembered meanwhile travels with the client, sealed.

mod capabilities;

use std::{
    collections::HashSet,
    io::{Read, Write},
    time::Duration,
};

use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use futures_util::future::try_join_all;
use http::StatusCode;
use jsonwebtoken::get_current_timestamp;
use parking_lot::Mutex;
use rmcp::ErrorData;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    context::Context,
    failure::{Failure, FailureKind},
    keys::fingerprint,
    revision::Revision,
    rpc::Request,
};
pub use capabilities::Capabilities;

/// Tells this state, in this format, from that of a request for a credential.
const PREFIX: &str = "1.";
const PATIENCE: Duration = Duration::from_secs(15 * 60);
const MAX_ROUNDS: u32 = 20;
const MAX_QUESTIONS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Elicit,
    Sample,
    Roots,
}

impl Method {
    fn name(self) -> &'static str {
        match self {
            Self::Elicit => "elicitation/create",
            Self::Sample => "sampling/createMessage",
            Self::Roots => "roots/list",
        }
    }

    fn is_answered_by(self, answer: &Value) -> bool {
        match self {
            Self::Elicit => matches!(
                answer["action"].as_str(),
                Some("accept" | "decline" | "cancel")
            ),
            Self::Sample => !answer["content"].is_null(),
            Self::Roots => answer["roots"].is_array(),
        }
    }
}

pub struct Question {
    pub key: String,
    pub method: Method,
    pub params: Value,
}

/// The fields of an `input_required` result.
pub struct InputRequired {
    pub requests: Value,
    pub state: String,
}

pub enum Pause {
    /// The answers have come: start again.
    Answered,
    InputRequired(InputRequired),
    Refused(StatusCode, ErrorData),
    Failed(Failure),
}

/// What outlasts a round.
#[derive(Default, Deserialize, Serialize)]
struct State {
    round: u32,
    /// In seconds since 1970.
    expires: u64,
    /// The fingerprint of each question so far, in order, so that no answer is taken for another's.
    asked: Map<String, Value>,
    answers: Map<String, Value>,
    memory: Value,
}

#[derive(Default)]
struct Round {
    keys: HashSet<String>,
    open: Vec<Question>,
}

/// The questions of one request, and their answers.
pub struct Dialogue<'a> {
    request: &'a Request<'a>,
    revision: Revision,
    /// Those of a client on standard input that opened with `initialize`.
    agreed: Capabilities,
    state: State,
    round: Mutex<Round>,
}

impl<'a> Dialogue<'a> {
    pub fn resume(
        context: &Context,
        request: &'a Request<'a>,
        revision: Revision,
    ) -> Result<Self, ErrorData> {
        let mut dialogue = Self {
            request,
            revision,
            agreed: context
                .session
                .map(|session| session.capabilities)
                .unwrap_or_default(),
            state: State::default(),
            round: Mutex::default(),
        };
        if !revision.is_stateless() {
            return Ok(dialogue);
        }
        let params = &request.params;
        if let Some(sealed) = params.request_state.as_ref() {
            match sealed.strip_prefix(PREFIX) {
                Some(sealed) => dialogue.state = dialogue.open(context, sealed)?,
                None if context.server.may_ask_for_credentials => {}
                None => return Err(foreign_state()),
            }
        }
        let State {
            round,
            asked,
            answers,
            ..
        } = &mut dialogue.state;
        for (key, answer) in params.input_responses.iter().flatten() {
            // An answer that has been acted on stands.
            if *round == 0 || asked.contains_key(key) {
                answers.entry(key).or_insert_with(|| answer.clone());
            }
        }
        Ok(dialogue)
    }

    pub fn capabilities(&self) -> Capabilities {
        match self.revision.is_stateless() {
            true => Capabilities::read(self.request.params.meta.capabilities),
            false => self.agreed,
        }
    }

    pub fn can_ask(&self, method: Method) -> bool {
        self.capabilities()
            .covers(Capabilities::needed_for(method, &Value::Null))
    }

    /// What was given to [`Self::pause`] the last time; null at first.
    pub fn memory(&self) -> &Value {
        &self.state.memory
    }

    /// The client's answer. Without one, the question waits for [`Self::pause`].
    pub fn answer(&self, mut question: Question) -> Option<Value> {
        let mut round = self.round.lock();
        if round.open.len() > MAX_QUESTIONS {
            return None;
        }
        question.key = self.key_for(&question, &round.keys);
        round.keys.insert(question.key.clone());
        let answer = self.state.answers.get(&question.key);
        let answer = answer.filter(|answer| question.method.is_answered_by(answer));
        if answer.is_none() {
            round.open.push(question);
        }
        answer.cloned()
    }

    /// The key that the question had before, or else one that no other has had.
    fn key_for(&self, question: &Question, taken: &HashSet<String>) -> String {
        let (asked, fingerprint) = (&self.state.asked, question.fingerprint());
        let fits = |key: &String| {
            !taken.contains(key) && asked.get(key).is_none_or(|print| *print == fingerprint)
        };
        let numbered = (2..).map(|number| format!("{}#{number}", question.key));
        let own = [question.key.clone()]
            .into_iter()
            .chain(numbered)
            .find(fits);
        let own = own.expect("numbers do not run out");
        // Questions that follow concurrent calls can come in another order the second time.
        let may_have_moved = asked.contains_key(&question.key) && !asked.contains_key(&own);
        let former = asked.keys().find(|key| may_have_moved && fits(key));
        former.cloned().unwrap_or(own)
    }

    /// Puts the open questions to the client.
    pub async fn pause(&mut self, context: &Context<'_>, memory: Value) -> Pause {
        let questions = std::mem::take(&mut *self.round.lock()).open;
        let failed = |kind, message| Pause::Failed(Failure::new(kind, message));
        if self.state.round == MAX_ROUNDS || questions.len() > MAX_QUESTIONS {
            let message = format!(
                "A request may ask for input {MAX_ROUNDS} times, and {MAX_QUESTIONS} things at a time"
            );
            return failed(FailureKind::Busy, message);
        }
        let declared = self.capabilities();
        let mut needs = questions
            .iter()
            .map(|q| Capabilities::needed_for(q.method, &q.params));
        if let Some(needed) = needs.find(|needed| !declared.covers(*needed)) {
            return self.cannot_ask(context, needed);
        }
        self.state.round += 1;
        self.state.memory = memory;
        for question in &questions {
            self.state.answers.shift_remove(&question.key);
            self.state
                .asked
                .insert(question.key.clone(), question.fingerprint().into());
        }
        if self.revision.is_stateless() {
            let request = |q: Question| {
                (
                    q.key,
                    json!({"method": q.method.name(), "params": q.params}),
                )
            };
            let requests = questions.into_iter().map(request).collect();
            return match self.seal(context) {
                Ok(state) => Pause::InputRequired(InputRequired { requests, state }),
                Err(failure) => Pause::Failed(failure),
            };
        }
        let asking = questions
            .iter()
            .map(|q| context.link.request(q.method.name(), &q.params));
        match tokio::time::timeout(PATIENCE, try_join_all(asking)).await {
            Ok(Ok(answers)) => {
                self.state
                    .answers
                    .extend(questions.into_iter().map(|q| q.key).zip(answers));
                Pause::Answered
            }
            Ok(Err(cause)) => failed(
                FailureKind::InvalidInput,
                format!("The client gave no input: {cause}"),
            ),
            Err(_) => failed(
                FailureKind::Timeout,
                "The client gave no input in time".into(),
            ),
        }
    }

    fn cannot_ask(&self, context: &Context, needed: Capabilities) -> Pause {
        let message = match context.http.is_some() && !self.revision.is_stateless() {
            true => "This needs input from the client, which is asked only with MCP 2026-07-28 or on standard input".into(),
            false => format!("This needs input from a client with the capabilities {}", needed.to_json()),
        };
        if !self.revision.is_stateless() {
            return Pause::Failed(Failure::invalid(message));
        }
        Pause::Refused(StatusCode::BAD_REQUEST, needed.missing(message))
    }

    /// A state opens only for the same Exposition, user, target and arguments.
    fn purpose(&self, context: &Context) -> String {
        let arguments = self
            .request
            .params
            .arguments
            .and_then(|raw| serde_json::from_str(raw.get()).ok());
        let mut arguments: Value = arguments.unwrap_or(json!({}));
        arguments.sort_all_objects();
        fingerprint(&[
            &context.server.id,
            context.caller.user().unwrap_or_default(),
            &self.request.method,
            self.request.target().unwrap_or_default(),
            &arguments.to_string(),
        ])
    }

    fn seal(&mut self, context: &Context) -> Result<String, Failure> {
        self.state.expires = get_current_timestamp() + PATIENCE.as_secs();
        let mut packed = DeflateEncoder::new(Vec::new(), Compression::fast());
        let json = serde_json::to_vec(&self.state).expect("the state is JSON");
        let packed = packed
            .write_all(&json)
            .and_then(|()| packed.finish())
            .expect("memory can be written");
        let sealed = context
            .gateway
            .keys
            .load()
            .seal(&["input", &self.purpose(context)], &packed);
        // The client must be able to send it back, with its answers.
        let limit = context.gateway.settings.max_request_bytes / 2;
        if sealed.len() > limit {
            let message = format!(
                "Too much was read before asking for input: its state is over {limit} bytes"
            );
            return Err(Failure::new(FailureKind::OutputTooLarge, message));
        }
        Ok([PREFIX, &sealed].concat())
    }

    fn open(&self, context: &Context, sealed: &str) -> Result<State, ErrorData> {
        let packed = context
            .gateway
            .keys
            .load()
            .open(&["input", &self.purpose(context)], sealed.as_bytes());
        let mut json = Vec::new();
        let unpacked =
            DeflateDecoder::new(&packed.ok_or_else(foreign_state)?[..]).read_to_end(&mut json);
        let state = unpacked
            .ok()
            .and_then(|_| serde_json::from_slice::<State>(&json).ok());
        match state.ok_or_else(foreign_state)? {
            state if state.expires >= get_current_timestamp() => Ok(state),
            _ => Err(ErrorData::invalid_params("requestState has expired", None)),
        }
    }
}

impl Question {
    /// MCP wants a schema with every form, even one that only asks for a yes.
    pub fn new(key: String, method: Method, mut params: Value) -> Self {
        if Capabilities::needed_for(method, &params).form
            && let Value::Object(params) = &mut params
        {
            let empty = || json!({"type": "object", "properties": {}});
            params.entry("requestedSchema").or_insert_with(empty);
        }
        Self {
            key,
            method,
            params,
        }
    }

    fn fingerprint(&self) -> String {
        fingerprint(&[self.method.name(), &self.params.to_string()])
    }
}

pub fn foreign_state() -> ErrorData {
    ErrorData::invalid_params(
        "requestState is not one that this caller was given for this request",
        None,
    )
}
