//! Runs the parser on hostile code without overflowing the stack or taking forever.
//!
//! The parser recurses and has no limit of its own, so callers give it a stack that fits the worst
//! case. It also backtracks: nested guesses take quadratic time in JavaScript and exponential time
//! in TypeScript, and it cannot be interrupted. So it is first tried on ever longer beginnings of
//! the code, in steps small enough that the work cannot grow much from one to the next. The memory
//! that it allocates measures that work.

use oxc::allocator::Allocator;
use oxc::ast::ast::Program;
use oxc::diagnostics::{Diagnostics, OxcDiagnostic};
use oxc::parser::{self, ParseOptions, ParserReturn};
use oxc::span::SourceType;

/// What any thread that runs scripts has to spare.
pub const SPARE_STACK_BYTES: usize = 1 << 20;

/// Each token can open one level of recursion. The costliest, `[` in a type, takes 3.8 KiB
/// unoptimised.
const STACK_BYTES_PER_TOKEN: usize = if cfg!(debug_assertions) {
    8 << 10
} else {
    4 << 10
};

/// Each level of TypeScript guesses takes two brackets or more, and doubles the work.
const BRACKETS_PER_STEP: usize = 8;
const FIRST_JAVASCRIPT_STEP: usize = 512;

pub fn stack_bytes(code: &str) -> usize {
    // A word counts where a run of letters starts, so that `1in` is seen as two.
    let (mut tokens, mut in_word) = (0, false);
    for byte in code.bytes() {
        let is_letter = byte.is_ascii_alphabetic();
        let is_silent = byte.is_ascii_whitespace() || matches!(byte, b')' | b']' | b'}' | b';');
        tokens += usize::from(if is_letter { !in_word } else { !is_silent });
        in_word = is_letter;
    }
    tokens * STACK_BYTES_PER_TOKEN
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    JavaScript,
    TypeScript,
}

/// Why code was not accepted, and at which byte.
#[derive(Debug, Default)]
pub struct Refusal {
    pub message: String,
    pub offset: usize,
}

impl Refusal {
    pub fn moved(mut self, to: impl FnOnce(usize) -> usize) -> Self {
        self.offset = to(self.offset);
        self
    }

    /// Fails with the first error. One without a place is at the `end` of the code.
    pub fn check(diagnostics: &Diagnostics, end: usize) -> Result<(), Self> {
        let refusal = |error: &OxcDiagnostic| {
            let offsets = error.labels.iter().map(|label| label.offset() as usize);
            Self {
                message: error.message.to_string(),
                offset: offsets.max().unwrap_or(end),
            }
        };
        diagnostics.errors().next().map(refusal).map_or(Ok(()), Err)
    }
}

pub struct Parser<'a> {
    pub language: Language,
    is_abandoned: &'a dyn Fn() -> bool,
}

impl<'p> Parser<'p> {
    pub fn new(language: Language, is_abandoned: &'p dyn Fn() -> bool) -> Self {
        Self {
            language,
            is_abandoned,
        }
    }

    pub fn parse<'a>(
        &self,
        allocator: &'a Allocator,
        text: &'a str,
    ) -> Result<Program<'a>, Refusal> {
        for end in self.steps(text) {
            let trial = Allocator::default();
            self.parse_at_once(&trial, &text[..end]);
            if trial.used_bytes() > (64 << 10) + 256 * end || (self.is_abandoned)() {
                return Err(Refusal {
                    message: "the code is nested too deeply".into(),
                    offset: end,
                });
            }
        }
        let parsed = self.parse_at_once(allocator, text);
        Refusal::check(&parsed.diagnostics, text.trim_end().len())?;
        Ok(parsed.program)
    }

    /// Where the trials end.
    fn steps(&self, text: &str) -> Vec<usize> {
        match self.language {
            Language::JavaScript => (0..)
                .map(|doublings| FIRST_JAVASCRIPT_STEP << doublings)
                .take_while(|end| *end < text.len())
                .map(|end| text.floor_char_boundary(end))
                .collect(),
            Language::TypeScript => text
                .match_indices(['<', '>', '(', ')', '[', ']', '{', '}', '?'])
                .map(|(at, _)| at)
                .step_by(BRACKETS_PER_STEP)
                .skip(1)
                .collect(),
        }
    }

    fn parse_at_once<'a>(&self, allocator: &'a Allocator, text: &'a str) -> ParserReturn<'a> {
        // Modules may `await` and `export` at the top.
        let source_type = SourceType::mjs().with_typescript(self.language == Language::TypeScript);
        let options = ParseOptions {
            allow_return_outside_function: true,
            ..ParseOptions::default()
        };
        parser::Parser::new(allocator, text, source_type)
            .with_options(options)
            .parse()
    }
}
