//! The calls of one run. Runs are not transactional, so a failed one must say what it did.

use std::fmt::Write;

use http::StatusCode;
use toolgate_catalog::Tool;

use crate::failure::FailureKind;

const SHOWN_BYTES: usize = 100;
/// Past this many lines, only calls that may have changed something are listed.
const LISTED_CALLS: usize = 20;

#[derive(Clone, Copy)]
pub enum Ending {
    /// The run ended first.
    Unanswered,
    Answered(StatusCode),
    Failed(FailureKind),
    /// By the host itself, for this reason.
    Refused(&'static str),
}

struct Entry {
    call: String,
    read_only: bool,
    ending: Ending,
}

impl Entry {
    /// A client error says that the backend did nothing. A server error does not.
    fn may_have_changed_something(&self) -> bool {
        let acted = match self.ending {
            Ending::Answered(status) => !status.is_client_error(),
            Ending::Refused(_) => false,
            Ending::Failed(kind) => kind.may_have_arrived(),
            Ending::Unanswered => true,
        };
        acted && !self.read_only
    }

    fn outcome(&self) -> String {
        match self.ending {
            Ending::Unanswered => "no answer before the script ended".into(),
            Ending::Answered(status) => format!("HTTP {}", status.as_u16()),
            Ending::Refused(reason) => format!("not sent: {reason}"),
            Ending::Failed(FailureKind::InvalidInput) => "not sent: invalid arguments".into(),
            Ending::Failed(FailureKind::Unreachable) => "not sent: backend unreachable".into(),
            Ending::Failed(FailureKind::Timeout) => "timed out".into(),
            Ending::Failed(FailureKind::OutputTooLarge) => "answer too large".into(),
            Ending::Failed(FailureKind::Backend) => "backend failed".into(),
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

    /// Notes an attempt and gives its number, unless the budget is spent.
    pub fn begin(&mut self, name: &str, tool: Option<&Tool>, arguments: &str) -> Option<usize> {
        if self.entries.len() == self.budget {
            self.over_budget += 1;
            return None;
        }
        let ((name, _), (arguments, more)) = (beginning(name), beginning(arguments));
        self.entries.push(Entry {
            call: [name, "(", arguments, more, ")"].concat(),
            read_only: tool.is_none_or(|tool| tool.hints.read_only),
            ending: Ending::Unanswered,
        });
        Some(self.entries.len() - 1)
    }

    pub fn is_overdrawn(&self) -> bool {
        self.over_budget > 0
    }

    pub fn end(&mut self, number: usize, ending: Ending) {
        self.entries[number].ending = ending;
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
            let (call, outcome) = (entry.call.replace(['\n', '\r'], " "), entry.outcome());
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

fn beginning(text: &str) -> (&str, &'static str) {
    let end = text.floor_char_boundary(SHOWN_BYTES);
    (&text[..end], if end < text.len() { "…" } else { "" })
}
