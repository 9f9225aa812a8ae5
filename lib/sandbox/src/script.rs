//! Turns code as models write it into one async function for the engine.

mod fence;
mod gather;
mod integers;
mod parse;
mod position;
mod rewrite;
mod typescript;

use std::ops::Range;
use std::sync::Arc;
use std::thread;

use oxc::allocator::Allocator;
use tokio::sync::{Semaphore, oneshot};

use crate::{Failure, Limits, Located, Position};
use fence::unfenced;
use parse::{Language, Parser, Refusal};
use position::Edits;
use typescript::SourceMap;

pub struct Script {
    /// An expression that gives the function.
    pub source: String,
    /// Whether calls must be queued, because the code may gather them.
    pub gathers: bool,
    submitted: String,
    /// From `submitted` to the function, before any types are stripped.
    edits: Edits,
    map: Option<SourceMap>,
}

impl Script {
    pub fn check_size(code: &str, limits: &Limits) -> Result<(), Failure> {
        let (chars, limit) = (length_in_js(code), limits.code_chars);
        if chars > limit {
            return Err(Failure::CodeTooLong { chars, limit });
        }
        if code[unfenced(code)].trim().is_empty() {
            return Err(Failure::Empty);
        }
        Ok(())
    }

    /// Short, plain JavaScript is prepared on the spot. Anything else may need a deep stack or a
    /// while, and gets a thread of its own, one of the few that `threads` allows.
    pub async fn prepare(code: &str, threads: &Arc<Semaphore>) -> Result<Self, Failure> {
        let stack_bytes = parse::stack_bytes(code);
        if stack_bytes <= parse::SPARE_STACK_BYTES && !has_type_arguments(code) {
            let parser = Parser::new(Language::JavaScript, &|| false);
            if let Ok(script) = Self::read(code, unfenced(code), &parser) {
                return Ok(script);
            }
        }
        let (sender, receiver) = oneshot::channel();
        let (code, permit) = (code.to_owned(), threads.clone().acquire_owned().await);
        thread::Builder::new()
            .name("sandbox-parser".into())
            .stack_size(stack_bytes + parse::SPARE_STACK_BYTES)
            .spawn(move || {
                let script = Self::read_somehow(&code, &|| sender.is_closed());
                drop(permit);
                sender.send(script).ok();
            })?;
        let crashed = |_| Failure::Internal("the parser gave up on this script".into());
        receiver.await.map_err(crashed)?
    }

    /// Tries each reading of the code. If all fail, the one that got furthest says why.
    fn read_somehow(code: &str, is_abandoned: &dyn Fn() -> bool) -> Result<Self, Failure> {
        let mut languages = [Language::JavaScript, Language::TypeScript];
        if has_type_arguments(code) {
            languages.reverse();
        }
        let mut bodies = vec![unfenced(code)];
        if bodies[0].start == 0 {
            bodies.extend(fence::embedded(code));
        }
        let mut furthest = Refusal::default();
        for body in bodies {
            for language in languages {
                match Self::read(code, body.clone(), &Parser::new(language, is_abandoned)) {
                    Ok(script) => return Ok(script),
                    Err(refusal) if refusal.offset >= furthest.offset => furthest = refusal,
                    Err(_) => {}
                }
            }
        }
        Err(Failure::Syntax(Located {
            message: furthest.message,
            position: Some(position::at(code, furthest.offset)),
        }))
    }

    fn read(code: &str, body: Range<usize>, parser: &Parser<'_>) -> Result<Self, Refusal> {
        let text = &code[body.clone()];
        if let Some(at) = fence::first_fence(text).filter(|_| body.start > 0) {
            return Err(Refusal {
                message: "there are several code blocks; send the script as one".into(),
                offset: body.start + at,
            });
        }
        let allocator = Allocator::default();
        let edits = match parser.parse(&allocator, text) {
            Ok(program) => rewrite::as_function(&program),
            Err(refusal) => {
                rewrite::with_final_literal(text, refusal.offset, parser).ok_or(refusal)
            }
        };
        let edits = edits.map_err(|refusal| refusal.moved(|offset| offset + body.start))?;
        let edits = edits.within(body, code.len());
        let (mut source, mut map) = (edits.apply(code), None);
        if parser.language == Language::TypeScript {
            let (stripped, source_map) = typescript::strip(source)
                .map_err(|refusal| refusal.moved(|offset| edits.undo(offset)))?;
            (source, map) = (stripped, Some(source_map));
        }
        Ok(Self {
            source,
            gathers: mentions_promises(text),
            submitted: code.to_owned(),
            edits,
            map,
        })
    }

    /// The place in the submitted code of the innermost frame of a QuickJS stack trace.
    pub fn locate(&self, stack: &str) -> Option<Position> {
        let (line, column) = stack.lines().find_map(|frame| {
            let (_, place) = frame.rsplit_once("script:")?;
            let (line, column) = place.trim_end_matches(')').split_once(':')?;
            Some((line.parse::<usize>().ok()?, column.parse::<usize>().ok()?))
        })?;
        let (line, column) = (line.checked_sub(1)?, column.checked_sub(1)?);
        let offset = match &self.map {
            Some(map) => map.original(line, column)?,
            None => position::line_start(&self.source, line)? + column,
        };
        Some(position::at(&self.submitted, self.edits.undo(offset)))
    }
}

/// Code without these words cannot treat a call as a promise.
fn mentions_promises(code: &str) -> bool {
    let words = ["await", "Promise", ".then", ".catch", ".finally"];
    words.iter().any(|word| code.contains(word))
}

/// `f<T>(x)` is also valid JavaScript, but nobody means the comparisons.
fn has_type_arguments(code: &str) -> bool {
    let mut ends = code.match_indices(">(");
    code.contains('<') && ends.any(|(at, _)| !code[..at].ends_with('='))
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
