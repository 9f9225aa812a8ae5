//! Refuses, in one pass, code that would cost the parser far more than its length.
//!
//! The parser guesses and backtracks: a `(` may start parameters, a `<` type arguments. Nested
//! guesses take quadratic time in JavaScript and exponential time in TypeScript. So each token is
//! counted as often as the guesses around it could have it read.

use oxc::allocator::Allocator;
use oxc::syntax::keyword::is_reserved_keyword;
use oxc::syntax::line_terminator::is_line_terminator;

use crate::parse::{self, Language, Refusal, TOO_DEEP};
use crate::tokens;

/// Ordinary code needs less than one reading of a token for each byte.
const READINGS_PER_BYTE: usize = 4;
/// Short code may use more: 16 for each byte, up to this many.
const SPARE_READINGS: usize = 100_000;
/// A long token, or a long gap before it, counts once more for so many bytes.
const BYTES_PER_READING: usize = 32;
/// The most tokens in the unfinished statements around any place. Each takes room on the stack.
const MAX_LEVELS: usize = 5_000;

/// Words that can be names, but also be followed by an expression or a type.
const CONTEXTUAL: [&str; 13] = [
    "abstract",
    "as",
    "asserts",
    "async",
    "await",
    "infer",
    "is",
    "keyof",
    "of",
    "readonly",
    "satisfies",
    "unique",
    "yield",
];
/// Words that continue the line before.
const CONTINUING: [&str; 6] = [
    "as",
    "extends",
    "implements",
    "in",
    "instanceof",
    "satisfies",
];

/// What the last token was.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum After {
    /// An expression may start.
    #[default]
    Operator,
    /// A `(` is a call, and a `/` divides.
    Operand,
    /// A keyword is just a name.
    Dot,
    /// Only the parser can tell.
    Doubt,
}

/// The inside of a pair of brackets.
#[derive(Clone, Copy, Default)]
struct Group {
    /// How often the guesses outside may have it read.
    readings: usize,
    outer_levels: usize,
    is_substitution: bool,
    /// What its closing bracket counts as.
    closes_as: After,
    statement: Statement,
}

/// The statement, or item of a list, that a group has got to.
#[derive(Clone, Copy, Default)]
struct Statement {
    tokens: usize,
    /// Each `<` that may still turn out to have opened type arguments.
    angles: usize,
    has_question_mark: bool,
    /// Each `infer`, and `):` after a `?`. The parser may read on to the end, and think again.
    conditions: usize,
}

struct Walk<'a> {
    text: &'a str,
    language: Language,
    after: After,
    group: Group,
    outer: Vec<Group>,
    spent: usize,
}

/// Gives the most errors that the parser could find within tokens and read past.
pub fn check(text: &str, language: Language) -> Result<usize, Refusal> {
    let mut walk = Walk {
        text,
        language,
        after: After::Operator,
        group: Group {
            readings: 1,
            ..Group::default()
        },
        outer: Vec::new(),
        spent: 0,
    };
    let budget = READINGS_PER_BYTE * text.len() + SPARE_READINGS.min(16 * text.len());
    let (mut end, mut last, mut errors) = (0, "", 0);
    while end < text.len() {
        let start = end + tokens::gap(&text[end..]);
        let starts_line = text[end..start].contains(is_line_terminator);
        let token = walk.token_at(start, starts_line);
        if token == "<!--" {
            return Err(Refusal::new("HTML comments are not supported", start));
        }
        let has_ended = (starts_line && walk.after == After::Operand) || last == "}";
        if has_ended && tokens::is_word(token) && !CONTINUING.contains(&token) {
            walk.group.statement = Statement::default();
        }
        let mut size = 1 + (start + token.len() - end) / BYTES_PER_READING;
        if token.starts_with('/') {
            // A regular expression is parsed too, and nests.
            size += token.len() - 1;
            walk.group.statement.tokens += token.matches(['(', '[']).count();
        }
        let cost = walk.readings().saturating_mul(size);
        walk.spent = walk.spent.saturating_add(cost);
        if walk.spent > budget || walk.levels() > MAX_LEVELS {
            return Err(Refusal::new(TOO_DEEP, start));
        }
        end = start + token.len();
        walk.after = walk.take(last, token, &text[end..], starts_line);
        errors += possible_errors(last, token);
        last = token;
    }
    Ok(errors)
}

/// Of the errors in a token, only bad escapes and bad flags of a regular expression are not fatal.
fn possible_errors(last: &str, token: &str) -> usize {
    let bytes = token.as_bytes();
    match tokens::is_word(token) {
        true if last.len() > 1 && last.starts_with('/') => token.len(),
        true => bytes.split(|byte| *byte == b'\\').count() - 1,
        false => (bytes.windows(2))
            .filter(|pair| matches!(pair, [b'\\', b'u' | b'x']))
            .count(),
    }
}

/// Whether the parser may need more than two tokens to tell what follows a `(`.
fn may_be_parameters(inside: &str) -> bool {
    let (first, rest) = tokens::split(inside);
    if !tokens::is_word(first) {
        return matches!(first, "[" | "{" | "...");
    }
    // The first word may be a modifier, such as `readonly`.
    let (second, _) = tokens::split(rest);
    matches!(second, "," | "=" | "[" | "{") || (tokens::is_word(second) && first != "await")
}

impl<'a> Walk<'a> {
    fn token_at(&mut self, start: usize, starts_line: bool) -> &'a str {
        let rest = &self.text[start..];
        let length = match rest.as_bytes().first() {
            Some(b'`') => tokens::template(rest),
            Some(b'}') if self.group.is_substitution => tokens::template(rest),
            Some(b'/') if self.expects_expression(start, starts_line) => {
                tokens::regular_expression(rest)
            }
            _ => tokens::plain(rest),
        };
        &rest[..length]
    }

    /// Whether the `/` at `start` opens a regular expression.
    fn expects_expression(&mut self, start: usize, starts_line: bool) -> bool {
        match self.after {
            After::Operator | After::Dot => return true,
            After::Operand if !starts_line => return false,
            _ => {}
        }
        let mut line = self.text[start + 1..].chars();
        if line.find(|c| *c == '/' || is_line_terminator(*c)) != Some('/') {
            return false;
        }
        // The code so far is known to be cheap, so the parser can be asked. It frees what it has
        // allocated, and that makes this reading count for less.
        self.spent += (start + self.spent / 8) / BYTES_PER_READING;
        let allocator = Allocator::default();
        let parsed = parse::unguarded(&allocator, &self.text[..=start], self.language);
        let mut errors = parsed.diagnostics.errors();
        errors.any(|error| error.message == "Unterminated regular expression")
    }

    fn readings(&self) -> usize {
        let Statement {
            angles, conditions, ..
        } = self.group.statement;
        match self.language {
            Language::JavaScript => self.group.readings,
            Language::TypeScript => self.group.readings.saturating_mul(1 + angles + conditions),
        }
    }

    fn levels(&self) -> usize {
        self.group.outer_levels + self.group.statement.tokens
    }

    fn take(&mut self, last: &str, token: &str, rest: &str, starts_line: bool) -> After {
        let continues_operand = self.after == After::Operand && !starts_line;
        let statement = &mut self.group.statement;
        statement.tokens += 1;
        match token {
            "(" => {
                // After the head of an `if` or a loop, a statement starts.
                let is_head = self.after == After::Doubt && tokens::is_word(last);
                let closes_as = if is_head {
                    After::Doubt
                } else {
                    After::Operand
                };
                self.open(closes_as, false);
                let is_guess = !continues_operand && (last == ">" || may_be_parameters(rest));
                self.group.readings += match self.language {
                    _ if !is_guess => 0,
                    Language::JavaScript => 1,
                    Language::TypeScript => self.group.readings,
                };
            }
            "[" => self.open(After::Operand, false),
            "{" => self.open(After::Doubt, false),
            ")" | "]" | "}" => return self.close(),
            ";" => *statement = Statement::default(),
            "," if statement.angles == 0 => *statement = Statement::default(),
            "," => statement.tokens = statement.angles,
            "<" => statement.angles += 1,
            "<<" if tokens::split(rest).0.starts_with(char::is_numeric) => {}
            "<<" => statement.angles += 2,
            ">" => {
                statement.angles = statement.angles.saturating_sub(1);
                return After::Doubt;
            }
            "&&" | "||" | "??" | "==" => statement.angles = 0,
            "?" => statement.has_question_mark = true,
            ":" if last == ")" && statement.has_question_mark => statement.conditions += 1,
            "." | "?." => return After::Dot,
            "!" | "++" | "--" if continues_operand => return After::Operand,
            "!" | "++" | "--" if self.after != After::Operator => return After::Doubt,
            _ => return self.take_other(token),
        }
        After::Operator
    }

    fn take_other(&mut self, token: &str) -> After {
        if token.starts_with(['`', '}']) {
            if token.starts_with('}') {
                self.close();
            }
            if token.ends_with('`') {
                return After::Operand;
            }
            self.open(After::Operand, true);
            return After::Operator;
        }
        if !tokens::is_word(token) {
            let is_literal = token.len() > 1 && token.starts_with(['"', '\'', '/', '.']);
            let is_operand = is_literal && token != "...";
            return if is_operand {
                After::Operand
            } else {
                After::Operator
            };
        }
        // An escape can hide any keyword.
        let is_escaped = token.contains('\\');
        self.group.statement.conditions += usize::from(token == "infer" || is_escaped);
        match token {
            _ if self.after == After::Dot => After::Operand,
            "this" | "true" | "false" | "null" => After::Operand,
            "return" | "case" => After::Operator,
            _ if is_escaped || is_reserved_keyword(token) || CONTEXTUAL.contains(&token) => {
                After::Doubt
            }
            _ => After::Operand,
        }
    }

    fn open(&mut self, closes_as: After, is_substitution: bool) {
        let inner = Group {
            readings: self.readings(),
            // Brackets take more of the stack than other tokens.
            outer_levels: self.levels() + 4,
            is_substitution,
            closes_as,
            statement: Statement::default(),
        };
        self.outer.push(std::mem::replace(&mut self.group, inner));
    }

    /// The parser stops at a bracket that does not match, so its kind does not matter here.
    fn close(&mut self) -> After {
        let closes_as = self.group.closes_as;
        self.group = self.outer.pop().unwrap_or(self.group);
        closes_as
    }
}
