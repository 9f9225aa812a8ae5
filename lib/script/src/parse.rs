//! Runs the parser on hostile code without overflowing the stack or taking forever.
//!
//! The parser recurses and has no limit of its own, so callers give it a stack that fits the worst
//! case. It cannot be interrupted either, so [`effort`] first makes sure that it will end soon.

use oxc::allocator::Allocator;
use oxc::ast::ast::Program;
use oxc::diagnostics::Diagnostics;
use oxc::parser::{ParseOptions, Parser, ParserReturn};
use oxc::span::SourceType;

use crate::effort;

pub const TOO_DEEP: &str = "the code is nested too deeply";

/// What any thread that runs scripts has to spare.
pub const SPARE_STACK_BYTES: usize = 1 << 20;

/// Each token can open one level of recursion. The costliest, `[` in a type, takes 3.8 KiB
/// unoptimised.
const STACK_BYTES_PER_TOKEN: usize = if cfg!(debug_assertions) {
    8 << 10
} else {
    4 << 10
};

/// JavaScript of this length cannot keep the parser busy.
const SHORT_BYTES: usize = 512;

/// So many errors within tokens are cheap, wherever they stand.
const HARMLESS_ERRORS: usize = 100;
/// Longer code that could have more is first tried in up to sixteen ever longer beginnings.
const TRIAL_BYTES: usize = 16 << 10;
/// More errors than this do not come from cutting good code short.
const ERRORS_OF_A_CUT: usize = 16;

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
    /// Whether the code did parse, so that its language is not in doubt.
    has_parsed: bool,
}

impl Refusal {
    pub fn new(message: impl Into<String>, offset: usize) -> Self {
        Self {
            message: message.into(),
            offset,
            has_parsed: false,
        }
    }

    pub fn moved(mut self, to: impl FnOnce(usize) -> usize) -> Self {
        self.offset = to(self.offset);
        self
    }

    pub fn after_parsing(mut self) -> Self {
        self.has_parsed = true;
        self
    }

    /// How far the reading got.
    pub fn rank(&self) -> (bool, usize) {
        (self.has_parsed, self.offset)
    }

    /// Fails with the first error. One without a place is at the `end` of the code.
    pub fn check(diagnostics: &Diagnostics, end: usize) -> Result<(), Self> {
        let Some(error) = diagnostics.errors().next() else {
            return Ok(());
        };
        let offsets = error.labels.iter().map(|label| label.offset() as usize);
        Err(Self::new(&*error.message, offsets.max().unwrap_or(end)))
    }
}

pub fn guarded<'a>(
    allocator: &'a Allocator,
    text: &'a str,
    language: Language,
) -> Result<Program<'a>, Refusal> {
    // This parser reads `<!--` as operators, and the engine as the start of a comment.
    let needs_check =
        language == Language::TypeScript || text.len() > SHORT_BYTES || text.contains("<!--");
    if needs_check && effort::check(text, language)? > HARMLESS_ERRORS {
        check_for_flood(text, language)?;
    }
    let parsed = unguarded(allocator, text, language);
    Refusal::check(&parsed.diagnostics, text.trim_end().len())?;
    Ok(parsed.program)
}

/// The parser copies its errors at each guess, so a flood of them must be met early.
fn check_for_flood(text: &str, language: Language) -> Result<(), Refusal> {
    let step = (text.len() / 16).max(TRIAL_BYTES);
    for end in (step..text.len()).step_by(step) {
        let trial = Allocator::default();
        let parsed = unguarded(&trial, &text[..text.floor_char_boundary(end)], language);
        if parsed.diagnostics.len() > ERRORS_OF_A_CUT {
            Refusal::check(&parsed.diagnostics, end)?;
        }
    }
    Ok(())
}

/// For what has been made of code that the guarded parser has accepted.
pub fn is_javascript(source: &str) -> bool {
    let allocator = Allocator::default();
    let parsed = unguarded(&allocator, source, Language::JavaScript);
    parsed.diagnostics.is_empty()
}

pub fn unguarded<'a>(
    allocator: &'a Allocator,
    text: &'a str,
    language: Language,
) -> ParserReturn<'a> {
    // Modules may `await` and `export` at the top.
    let source_type = SourceType::mjs().with_typescript(language == Language::TypeScript);
    let options = ParseOptions {
        allow_return_outside_function: true,
        parse_regular_expression: true,
        ..ParseOptions::default()
    };
    Parser::new(allocator, text, source_type)
        .with_options(options)
        .parse()
}
