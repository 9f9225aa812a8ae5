//! The calls of one run. Runs are not transactional, so a failed one must say what it did.

use std::{fmt::Write, time::Duration};

use http::StatusCode;
use serde_json::{Value, json};
use toolgate_catalog::{Tool, clip};
use toolgate_sandbox::ToolCall;

use crate::{
    failure::{Failure, FailureKind},
    pipeline::{self, Output},
};

const SHOWN_BYTES: usize = 100;
/// Past this many lines, only calls that may have changed something are listed.
const LISTED_CALLS: usize = 20;

#[derive(Clone, Copy)]
pub enum Ending {
    /// The run ended first.
    Unanswered,
    Answered(StatusCode, Option<FailureKind>),
    /// The code of a custom tool ran.
    Ran(Option<FailureKind>),
    /// It was made before the request paused for input.
    Remembered,
    Failed(FailureKind),
    /// By the host itself, for this reason.
    Refused(&'static str),
}

impl Ending {
    pub fn of(outcome: &Result<Output, Failure>, is_code: bool) -> Self {
        let failure = pipeline::failure_of(outcome);
        match outcome {
            Ok(Output::Answer(answer)) if !is_code => Self::Answered(answer.status, failure),
            Err(Failure { kind, .. })
                if !is_code
                    || matches!(kind, FailureKind::AccessDenied | FailureKind::InvalidInput) =>
            {
                Self::Failed(*kind)
            }
            _ => Self::Ran(failure),
        }
    }

    pub fn failure(self) -> Option<FailureKind> {
        match self {
            Self::Unanswered => Some(FailureKind::Cancelled),
            Self::Answered(_, failure) | Self::Ran(failure) => failure,
            Self::Remembered => None,
            Self::Failed(kind) => Some(kind),
            Self::Refused(_) => Some(FailureKind::AccessDenied),
        }
    }
}

struct Entry {
    tool: String,
    arguments: String,
    read_only: bool,
    ending: Ending,
    /// Since the request's first script started.
    started: Duration,
    ended: Option<Duration>,
}

impl Entry {
    /// A client error says that the backend did nothing. A server error does not.
    fn may_have_changed_something(&self) -> bool {
        let acted = match self.ending {
            Ending::Answered(status, _) => !status.is_client_error(),
            Ending::Refused(_) => false,
            Ending::Failed(kind) => kind.may_have_arrived(),
            Ending::Unanswered | Ending::Ran(_) | Ending::Remembered => true,
        };
        acted && !self.read_only
    }

    fn outcome(&self) -> String {
        match self.ending {
            Ending::Unanswered => "no answer before the script ended".into(),
            Ending::Answered(status, _) => format!("HTTP {}", status.as_u16()),
            Ending::Ran(None) => "succeeded".into(),
            Ending::Ran(Some(_)) => "failed".into(),
            Ending::Remembered => "made before input was asked for".into(),
            Ending::Refused(reason) => format!("not sent: {reason}"),
            Ending::Failed(FailureKind::InvalidInput) => "not sent: invalid arguments".into(),
            Ending::Failed(FailureKind::Unreachable) => "not sent: backend unreachable".into(),
            Ending::Failed(FailureKind::Timeout) => "timed out".into(),
            Ending::Failed(FailureKind::OutputTooLarge) => "answer too large".into(),
            Ending::Failed(FailureKind::Backend) => "backend failed".into(),
            Ending::Failed(FailureKind::Internal) => "internal error".into(),
            Ending::Failed(kind) => format!("not sent: {}", kind.code().replace('_', " ")),
        }
    }
}

pub struct Journal {
    budget: usize,
    entries: Vec<Entry>,
    over_budget: usize,
}

impl Journal {
    pub fn new(budget: usize) -> Self {
        Self {
            budget,
            entries: Vec::new(),
            over_budget: 0,
        }
    }

    /// Notes an attempt and gives its number.
    pub fn begin(&mut self, call: &ToolCall, tool: Option<&Tool>, now: Duration) -> usize {
        self.entries.push(Entry {
            tool: call.tool[..call.tool.floor_char_boundary(SHOWN_BYTES)].to_owned(),
            arguments: clip(&call.arguments, SHOWN_BYTES).into_owned(),
            read_only: tool.is_none_or(|tool| tool.hints.read_only),
            ending: Ending::Unanswered,
            started: now,
            ended: None,
        });
        self.entries.len() - 1
    }

    /// Notes an attempt that the budget did not allow.
    pub fn overdraw(&mut self) {
        self.over_budget += 1;
    }

    pub fn end(&mut self, number: usize, ending: Ending, now: Duration) {
        let entry = &mut self.entries[number];
        (entry.ending, entry.ended) = (ending, Some(now));
    }

    /// When each call was made and how it ended, for a client that draws that.
    pub fn timeline(&self, now: Duration) -> Value {
        let ms = |time: Duration| time.as_micros() as f64 / 1000.0;
        let call = |entry: &Entry| {
            json!({
                "tool": entry.tool,
                "arguments": entry.arguments,
                "startMs": ms(entry.started),
                "durationMs": ms(entry.ended.unwrap_or(now) - entry.started),
                "outcome": entry.outcome(),
                "ok": entry.ending.failure().is_none(),
            })
        };
        json!({"durationMs": ms(now), "calls": Vec::from_iter(self.entries.iter().map(call))})
    }

    /// `None` if there were no calls.
    pub fn report(&self) -> Option<String> {
        let mut report = "Calls made before the failure (none is undone):".to_owned();
        let mut unlisted = 0;
        for (number, entry) in (1..).zip(&self.entries) {
            let mark = match entry.may_have_changed_something() {
                true => " [may have changed something]",
                false if number <= LISTED_CALLS => "",
                false => {
                    unlisted += 1;
                    continue;
                }
            };
            let call = format!("{}({})", entry.tool, entry.arguments).replace(['\n', '\r'], " ");
            let outcome = entry.outcome();
            let _ = write!(report, "\n{number}. {call}: {outcome}{mark}");
        }
        if unlisted > 0 {
            let _ = write!(report, "\n{unlisted} more changed nothing.");
        }
        if self.over_budget > 0 {
            let (count, reason) = (self.over_budget, budget_message(self.budget));
            let _ = write!(report, "\n{count} more not sent: {reason}.");
        }
        (!self.entries.is_empty()).then_some(report)
    }
}

pub fn budget_message(budget: usize) -> String {
    format!("Maximum number of tool calls ({budget}) reached")
}
