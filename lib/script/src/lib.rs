//! Turns JavaScript and TypeScript into one async function for the sandbox.

mod calls;
mod compile;
mod effort;
mod enums;
mod erase;
mod fence;
mod gather;
mod integers;
mod parse;
mod position;
mod rewrite;
mod scopes;
#[cfg(test)]
mod tests;
mod tokens;

use std::ops::Range;
use std::{iter, thread};

use oxc::allocator::Allocator;

use compile::SourceMap;
use fence::unfenced;
pub use integers::is_unsafe_integer;
use parse::{Language, Refusal};
use position::Edits;
pub use position::{Located, Position, length_in_js, shorten};

/// The largest `script` or `handler` body.
pub const MAX_BODY_BYTES: usize = 256 << 10;

/// What a handler sees, as TypeScript declarations.
pub const HANDLER_TYPES: &str = include_str!("../handler.d.ts");

#[derive(Debug)]
pub struct Script {
    source: String,
    gathers: bool,
    submitted: String,
    /// From `submitted` to the function, before any types are stripped.
    edits: Edits,
    map: Option<SourceMap>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// The body of a function, and no more.
    Stored,
    /// Whatever a model may send.
    Loose,
}

impl Script {
    /// Reads a stored `script` or `handler`, and finds its syntax errors.
    pub fn compile(body: &str) -> Result<Self, Located> {
        if body.len() > MAX_BODY_BYTES {
            return Err(Located::nowhere(format!(
                "the code has {} bytes, over the limit of {MAX_BODY_BYTES}",
                body.len()
            )));
        }
        let whole = iter::once(0..body.len());
        on_own_stack(body, || Self::read_somehow(body, whole, Form::Stored))
    }

    /// Reads code as models write it. Some syntax errors are left for the engine to find.
    /// It takes a while unless the code [`is_short`]; if it is, it may take 1 MiB of this stack.
    pub fn interpret(code: &str) -> Result<Self, Located> {
        let first = unfenced(code);
        let is_bare = first.start == 0;
        let within_prose = is_bare
            .then_some(code)
            .into_iter()
            .filter_map(fence::embedded);
        let read = || Self::read_somehow(code, iter::once(first).chain(within_prose), Form::Loose);
        if is_short(code) {
            return read();
        }
        on_own_stack(code, read)
    }

    /// Tries each reading. If all fail, the one that got furthest says why.
    fn read_somehow(
        code: &str,
        bodies: impl Iterator<Item = Range<usize>>,
        form: Form,
    ) -> Result<Self, Located> {
        let mut languages = [Language::JavaScript, Language::TypeScript];
        if has_type_arguments(code) {
            languages.reverse();
        }
        let mut furthest = Refusal::default();
        for body in bodies {
            for language in languages {
                match Self::read(code, body.clone(), language, form) {
                    Ok(script) => return Ok(script),
                    Err(refusal) if refusal.rank() >= furthest.rank() => furthest = refusal,
                    Err(_) => {}
                }
            }
        }
        Err(Located {
            message: furthest.message,
            position: Some(position::at(code, furthest.offset)),
        })
    }

    fn read(
        code: &str,
        body: Range<usize>,
        language: Language,
        form: Form,
    ) -> Result<Self, Refusal> {
        let (text, start) = (&code[body.clone()], body.start);
        if body.start > 0
            && let Some(at) = fence::first_fence(text)
        {
            let message = "there are several code blocks; send the script as one";
            return Err(Refusal::new(message, start + at));
        }
        let allocator = Allocator::default();
        let parsed = parse::guarded(&allocator, text, language);
        let gathers = gather::may_gather(text, parsed.as_ref().ok());
        let edits = match (parsed, form) {
            (Ok(program), Form::Stored) => rewrite::as_body(&program),
            (Ok(program), Form::Loose) => rewrite::as_function(&program),
            (Err(refusal), Form::Stored) => Err(refusal),
            (Err(refusal), Form::Loose) => {
                rewrite::with_final_literal(text, refusal.offset, language).ok_or(refusal)
            }
        };
        drop(allocator);
        let edits = edits.map_err(|refusal| refusal.moved(|offset| offset + start))?;
        let edits = edits.within(body, code.len());
        let mut source = edits.apply(code);
        // Stored code always goes through the compiler, which finds errors without running it.
        let is_ready =
            form == Form::Loose && (language == Language::JavaScript || erase::types(&mut source));
        let map = match is_ready {
            true => None,
            false => compile::to_javascript(&mut source, language)
                .map_err(|refusal| refusal.moved(|offset| edits.undo(offset)))?,
        };
        // The TypeScript parser can forget a bad escape that it reads while it guesses.
        if language == Language::TypeScript
            && let Some(backslash) = text.find('\\')
            && !parse::is_javascript(&source)
        {
            let message = "an escape here or further on is not valid";
            return Err(Refusal::new(message, start + backslash).after_parsing());
        }
        Ok(Self {
            source,
            gathers,
            submitted: code.to_owned(),
            edits,
            map,
        })
    }

    /// A JavaScript expression that gives the function.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether calls must be queued, because the code may gather them.
    pub fn gathers(&self) -> bool {
        self.gathers
    }

    /// The place in the submitted code of the innermost frame of a QuickJS stack trace.
    pub fn locate(&self, stack: &str) -> Option<Position> {
        let (line, column) = stack.lines().find_map(|frame| {
            let (_, place) = frame.rsplit_once("script:")?;
            let (line, column) = place.trim_end_matches(')').split_once(':')?;
            Some((line.parse::<u32>().ok()?, column.parse::<u32>().ok()?))
        })?;
        let (line, column) = (
            line.checked_sub(1)? as usize,
            column.checked_sub(1)? as usize,
        );
        let offset = match &self.map {
            Some(map) => map.original(&self.source, line, column)?,
            None => position::line_start(&self.source, line)? + column,
        };
        Some(position::at(&self.submitted, self.edits.undo(offset)))
    }
}

/// Runs `read` on a stack that fits `code`.
fn on_own_stack(
    code: &str,
    read: impl FnOnce() -> Result<Script, Located> + Send,
) -> Result<Script, Located> {
    thread::scope(|scope| {
        let parser = thread::Builder::new()
            .name("script-parser".into())
            .stack_size(parse::stack_bytes(code) + parse::SPARE_STACK_BYTES)
            .spawn_scoped(scope, read)
            .map_err(|error| Located::nowhere(format!("the parser cannot start: {error}")))?;
        let crashed = |_| Located::nowhere("the parser gave up on this code".into());
        parser.join().map_err(crashed)?
    })
}

/// Whether a thread that serves requests can afford to [`interpret`](Script::interpret) the code.
pub fn is_short(code: &str) -> bool {
    code.len() <= 2048 && parse::stack_bytes(code) <= parse::SPARE_STACK_BYTES
}

/// Whether there is nothing in the code, or in the fence around it.
pub fn is_blank(code: &str) -> bool {
    code[unfenced(code)].trim().is_empty()
}

/// `f<T>(x)` is also valid JavaScript, but nobody means the comparisons.
fn has_type_arguments(code: &str) -> bool {
    let mut ends = code.match_indices(">(");
    code.contains('<') && ends.any(|(at, _)| !code[..at].ends_with('='))
}
