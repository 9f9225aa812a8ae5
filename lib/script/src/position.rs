//! Places in code, and changes to it that remember where everything came from.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

/// In parentheses, the engine would read all the code twice: first to see if an arrow follows.
const OPENING: &str = "0,async function(){";
const CLOSING: &str = "\n}";

/// A message and, where known, the place in the submitted code that it is about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Located {
    pub message: String,
    pub position: Option<Position>,
}

/// Lines and columns count from 1.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    /// The code around the place.
    pub excerpt: String,
}

impl fmt::Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match &self.position {
            Some(at) => write!(
                f,
                "\n  at line {}, column {}: {}",
                at.line, at.column, at.excerpt
            ),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Located {}

impl Located {
    pub(crate) fn nowhere(message: String) -> Self {
        Self {
            message,
            position: None,
        }
    }
}

/// Replacements that do not overlap. Those at one place apply in the order in which they were made.
#[derive(Debug, Default)]
pub struct Edits(Vec<(Range<usize>, Cow<'static, str>)>);

impl Edits {
    pub fn replace(&mut self, range: Range<u32>, text: impl Into<Cow<'static, str>>) {
        let range = range.start as usize..range.end as usize;
        self.0.push((range, text.into()));
    }

    pub fn insert(&mut self, at: u32, text: impl Into<Cow<'static, str>>) {
        self.replace(at..at, text);
    }

    /// Turns edits of a text with `text` inserted into edits of the text without it.
    pub fn include_insertion(&mut self, at: usize, text: &'static str) {
        // An edit can end within the insertion, where a statement has taken its `;`.
        let before = |offset: usize| offset - offset.saturating_sub(at).min(text.len());
        for (range, _) in &mut self.0 {
            *range = before(range.start)..before(range.end);
        }
        self.0.push((at..at, text.into()));
    }

    /// Turns edits of `body` into edits of the whole code that also make it a function.
    pub fn within(mut self, body: Range<usize>, length: usize) -> Self {
        self.0.sort_by_key(|(range, _)| (range.start, range.end));
        for (range, _) in &mut self.0 {
            *range = range.start + body.start..range.end + body.start;
        }
        self.0.insert(0, (0..body.start, OPENING.into()));
        self.0.push((body.end..length, CLOSING.into()));
        self
    }

    pub fn apply(&self, text: &str) -> String {
        let (mut edited, mut done) = (String::with_capacity(text.len() + 64), 0);
        for (range, replacement) in &self.0 {
            edited += &text[done..range.start];
            edited.push_str(replacement);
            done = range.end;
        }
        edited + &text[done..]
    }

    /// Where the byte at `offset` of the edited text was before.
    pub fn undo(&self, mut offset: usize) -> usize {
        let mut done = 0;
        for (range, replacement) in &self.0 {
            let kept = range.start - done;
            if offset < kept {
                break;
            }
            if offset < kept + replacement.len() {
                return if range.start == 0 {
                    range.end
                } else {
                    range.start
                };
            }
            offset -= kept + replacement.len();
            done = range.end;
        }
        done + offset
    }
}

/// Where a line, counted from 0, starts. Lines end as they do in JavaScript.
pub fn line_start(text: &str, line: usize) -> Option<usize> {
    line_starts(text).nth(line)
}

fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    let ends = text.match_indices(['\n', '\r', '\u{2028}', '\u{2029}']);
    let ends = ends.filter(|(at, _)| !text[*at..].starts_with("\r\n"));
    [0].into_iter().chain(ends.map(|(at, end)| at + end.len()))
}

pub fn at(code: &str, offset: usize) -> Position {
    let offset = code.floor_char_boundary(offset);
    let starts = line_starts(code).take_while(|start| *start <= offset);
    let (line, start) = starts.enumerate().last().unwrap_or_default();
    let from = code.floor_char_boundary(offset.saturating_sub(60).max(start));
    let text = code[from..].lines().next().unwrap_or_default().trim();
    Position {
        line: line + 1,
        column: length_in_js(&code[start..offset]) + 1,
        excerpt: format!(
            "{}{}",
            if from > start { "…" } else { "" },
            shorten(text, 140)
        ),
    }
}

/// The length in UTF-16 code units.
pub fn length_in_js(text: &str) -> usize {
    if text.is_ascii() {
        return text.len();
    }
    text.chars().map(char::len_utf16).sum()
}

pub fn shorten(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some(_) => text.chars().take(max_chars - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}
