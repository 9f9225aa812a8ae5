//! What a comparison finds, as data and as Markdown that also reads well in a terminal.

use serde::Serialize;
use serde_json::Value;

use crate::output::{clip, count, one_line};

/// A comment on a pull request has limited room, and so has its reader.
const MAX_LINES: usize = 100;
const MAX_LINES_OF_A_TOOL: usize = 5;
const MAX_SHOWN_CHARS: usize = 200;

#[derive(Serialize)]
pub struct Report {
    pub breaking: bool,
    /// Those that differ.
    pub expositions: Vec<Comparison>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Added,
    Removed,
    Changed,
}

#[derive(Serialize)]
pub struct Comparison {
    name: String,
    state: State,
    pub added: Vec<Change>,
    pub removed: Vec<Change>,
    pub breaking: Vec<Change>,
    /// Changes of who may do what, that shut out nobody who had access.
    pub access: Vec<Change>,
    pub other: Vec<Change>,
}

#[derive(PartialEq, Serialize)]
pub struct Change {
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<String>,
    /// In Markdown.
    detail: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Impact {
    Breaking,
    Access,
    Other,
}

impl Impact {
    pub fn breaking_if(is_breaking: bool) -> Self {
        if is_breaking {
            Self::Breaking
        } else {
            Self::Other
        }
    }
}

impl Change {
    pub fn new(tool: Option<&str>, detail: String) -> Self {
        let tool = tool.map(String::from);
        Self { tool, detail }
    }
}

impl Comparison {
    pub fn new(name: &str, state: State) -> Self {
        Self {
            name: name.to_owned(),
            state,
            added: Vec::new(),
            removed: Vec::new(),
            breaking: Vec::new(),
            access: Vec::new(),
            other: Vec::new(),
        }
    }

    pub fn note(&mut self, impact: Impact, tool: Option<&str>, detail: String) {
        let changes = match impact {
            Impact::Breaking => &mut self.breaking,
            Impact::Access => &mut self.access,
            Impact::Other => &mut self.other,
        };
        // The alternatives of a union often change alike.
        let change = Change::new(tool, detail);
        let recent = changes.iter().rev().take(MAX_LINES);
        if !(recent.take_while(|other| other.tool == change.tool)).any(|other| *other == change) {
            changes.push(change);
        }
    }

    fn sections(&self) -> impl Iterator<Item = (&str, &[Change])> {
        let all = [
            ("removed tool", &self.removed[..]),
            ("breaking change", &self.breaking),
            ("access change", &self.access),
            ("added tool", &self.added),
            ("other change", &self.other),
        ];
        all.into_iter().filter(|(_, changes)| !changes.is_empty())
    }

    fn markdown(&self) -> String {
        let state = match self.state {
            State::Added => " (new)",
            State::Removed => " (no longer served)",
            State::Changed => "",
        };
        let mut text = format!("## {}{state}\n", self.name);
        for (noun, changes) in self.sections() {
            text += &format!("\n**{}**\n\n", count(changes.len(), noun));
            let of_tools = changes.chunk_by(|a, b| a.tool.is_some() && a.tool == b.tool);
            let first = of_tools.flat_map(|changes| changes.iter().take(MAX_LINES_OF_A_TOOL));
            let listed = match changes.len() > MAX_LINES {
                true => Vec::from_iter(first.take(MAX_LINES)),
                false => Vec::from_iter(changes),
            };
            for Change { tool, detail } in &listed {
                let tool = tool.as_ref().map(|tool| code(tool) + ": ");
                text += &format!("- {}{detail}\n", tool.unwrap_or_default());
            }
            if listed.len() < changes.len() {
                let more = changes.len() - listed.len();
                text += &format!("- and {more} more, which `-o json` lists\n");
            }
        }
        text
    }
}

impl Report {
    pub fn new(mut expositions: Vec<Comparison>) -> Self {
        expositions.retain(|it| it.state != State::Changed || it.sections().next().is_some());
        let breaks = |it: &Comparison| {
            it.state == State::Removed || !it.removed.is_empty() || !it.breaking.is_empty()
        };
        Self {
            breaking: expositions.iter().any(breaks),
            expositions,
        }
    }

    pub fn markdown(&self) -> String {
        match self.expositions.is_empty() {
            true => "No changes.".into(),
            false => Vec::from_iter(self.expositions.iter().map(Comparison::markdown)).join("\n"),
        }
    }
}

/// Someone else's text, in a form that Markdown leaves as it is.
pub fn code(text: &str) -> String {
    let line = clip(&one_line(text).replace('`', "'"), MAX_SHOWN_CHARS);
    format!("`{line}`")
}

pub fn shown(value: &Value) -> String {
    match value {
        Value::Null => "none".into(),
        Value::String(text) if !text.trim().is_empty() => code(text),
        other => code(&other.to_string()),
    }
}
