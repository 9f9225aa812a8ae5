//! What a script can call: the selected tools, through the pipeline, within a budget.

use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::model::ErrorCode;
use serde_json::{Map, Value, json};
use toolgate_sandbox::{Host, Reply, ReplyError, ToolCall};

use super::journal::{Ending, Journal, budget_message};
use crate::{
    answer::{Answer, Body},
    audit::InnerCall,
    context::Context,
    elicitation::URL_ELICITATION_REQUIRED,
    failure::{Failure, FailureKind},
    pipeline,
};

pub struct Tools<'a> {
    context: &'a Context<'a>,
    journal: Mutex<Journal>,
}

impl<'a> Tools<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let journal = Mutex::new(Journal::new(context.server.limits.tool_calls));
        Self { context, journal }
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn attempt(&self, call: &ToolCall) -> (Reply, Option<FailureKind>) {
        let tool = self.context.surface().find(&call.tool);
        let tool = tool.filter(|_| call.service.is_none());
        let Some(number) = self.journal().begin(&call.tool, tool, &call.arguments) else {
            let message = budget_message(self.context.server.limits.tool_calls);
            return (
                refusal(ErrorCode::INVALID_REQUEST, message),
                Some(FailureKind::Busy),
            );
        };
        let Some(tool) = tool else {
            self.journal().end(number, Ending::Refused("no such tool"));
            return (self.not_allowed(call), Some(FailureKind::AccessDenied));
        };
        let outcome = match self.arguments(&call.arguments) {
            Ok(arguments) => pipeline::call(self.context, tool, arguments).await,
            Err(failure) => Err(failure),
        };
        let failure = pipeline::failure_of(&outcome);
        let (ending, reply) = match outcome {
            Ok(answer) => (Ending::Answered(answer.status), self.reply(answer)),
            Err(failure) => (Ending::Failed(failure.kind), without_answer(failure)),
        };
        self.journal().end(number, ending);
        (reply, failure)
    }

    /// As in reShapr, what is neither an object nor its JSON counts as no arguments.
    fn arguments(&self, text: &str) -> Result<Value, Failure> {
        let invalid = |message| Failure::new(FailureKind::InvalidInput, message);
        let limit = self.context.gateway.settings.max_request_bytes;
        if text.len() > limit {
            let message = format!("The arguments are over {limit} bytes");
            return Err(Failure::new(FailureKind::InputTooLarge, message));
        }
        if !text.trim_start().starts_with('{') {
            return Ok(Map::new().into());
        }
        serde_json::from_str(text)
            .map_err(|error| invalid(format!("The arguments are not usable JSON: {error}")))
    }

    fn not_allowed(&self, call: &ToolCall) -> Reply {
        let reason = match call.service {
            Some(_) => "A script cannot call the tools of another Service".to_owned(),
            None => self.context.surface().unknown(&call.tool),
        };
        let message = format!("Not on the allow-list. {reason}");
        refusal(ErrorCode::INVALID_PARAMS, message)
    }

    fn reply(&self, answer: Answer) -> Reply {
        let rules = &self.context.server.endpoint.response_headers;
        let headers = rules.for_script(&answer.headers);
        let headers = headers.iter().map(|(name, value)| {
            let value = String::from_utf8_lossy(value.as_bytes());
            (name.as_str().to_owned(), value.into_owned())
        });
        let status = answer.status.as_u16();
        Reply {
            ok: !answer.is_error(),
            status: Some(status),
            headers: headers.collect(),
            error: answer.is_error().then(|| ReplyError {
                code: status.into(),
                message: answer.status_line(),
            }),
            content: match answer.body {
                Body::Text(text) => text.into_bytes(),
                Body::Binary { media_type, bytes } => {
                    let base64 = BASE64_STANDARD.encode(bytes);
                    let file = json!({"mimeType": media_type, "base64": base64});
                    file.to_string().into()
                }
            },
        }
    }
}

impl Host for Tools<'_> {
    async fn call(&self, call: ToolCall) -> Reply {
        // One record says that the budget is spent, however long the script then goes on.
        let is_news = !self.journal().is_overdrawn();
        let mut record = is_news
            .then(|| InnerCall::start(self.context, &call.tool))
            .flatten();
        let (reply, failure) = self.attempt(&call).await;
        if let Some(record) = &mut record {
            record.failure = failure;
        }
        reply
    }

    fn has_tool(&self, name: &str) -> bool {
        self.context.surface().find(name).is_some()
    }

    fn tool_names(&self) -> Vec<&str> {
        self.context
            .surface()
            .tools()
            .map(|tool| tool.name.as_str())
            .collect()
    }

    fn nearest_tool(&self, name: &str) -> Option<&str> {
        self.context.surface().nearest(name)
    }
}

fn refusal(code: ErrorCode, message: String) -> Reply {
    Reply {
        error: Some(ReplyError {
            code: code.0,
            message,
        }),
        ..Reply::default()
    }
}

fn without_answer(failure: Failure) -> Reply {
    match failure.kind {
        FailureKind::InvalidInput | FailureKind::InputTooLarge => {
            refusal(ErrorCode::INVALID_PARAMS, failure.message)
        }
        FailureKind::CredentialMissing => refusal(URL_ELICITATION_REQUIRED, failure.message),
        // Scripts written for reShapr look for the text of a timeout in `content`.
        _ => Reply {
            content: failure.message.clone().into(),
            ..refusal(ErrorCode::INTERNAL_ERROR, failure.message)
        },
    }
}
