//! Finds where the tokens of JavaScript end. That is all that [`effort`](crate::effort) needs.

use oxc::syntax::identifier::{is_identifier_part, is_irregular_whitespace};
use oxc::syntax::line_terminator::is_line_terminator;

/// Those that must not be taken for their first character. Longer ones come first.
const OPERATORS: [&str; 12] = [
    "<!--", "...", "=>", "==", "<=", "<<", "&&", "||", "??", "?.", "++", "--",
];

/// The length of the white space and comments at the start.
pub fn gap(text: &str) -> usize {
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || is_irregular_whitespace(c));
        let comment = match rest.as_bytes() {
            [b'/', b'/', ..] | [b'#', b'!', ..] => rest.find(is_line_terminator),
            [b'/', b'*', ..] => rest[2..].find("*/").map(|at| at + 4),
            _ => return text.len() - rest.len(),
        };
        rest = &rest[comment.unwrap_or(rest.len())..];
    }
}

/// Whether a name, a keyword or a number starts here.
pub fn is_word(text: &str) -> bool {
    text.starts_with(|c| is_identifier_part(c) || c == '\\' || c == '#')
}

/// The length of the first token, if that is neither a regular expression nor part of a template.
pub fn plain(text: &str) -> usize {
    match text.chars().next() {
        None => 0,
        Some(quote @ ('"' | '\'')) => until(text, |rest| (rest[0] == quote as u8).then_some(1)),
        Some(first) if is_word(text) || is_fraction(text) => word(text, first),
        Some(_) if text.starts_with("?.") && is_fraction(&text[1..]) => 1,
        Some(first) => (OPERATORS.iter())
            .find(|operator| text.starts_with(**operator))
            .map_or(first.len_utf8(), |operator| operator.len()),
    }
}

/// The next [`plain`] token, and the text after it.
pub fn split(text: &str) -> (&str, &str) {
    let text = &text[gap(text)..];
    text.split_at(plain(text))
}

fn is_fraction(text: &str) -> bool {
    matches!(text.as_bytes(), [b'.', b'0'..=b'9', ..])
}

/// The dot of `1.` is part of the number.
fn word(text: &str, first: char) -> usize {
    let is_part = |c| is_identifier_part(c) || c == '\\' || (c == '.' && first.is_ascii_digit());
    let mut rest = text[first.len_utf8()..].trim_start_matches(is_part);
    while rest.starts_with('{') && text[..text.len() - rest.len()].ends_with("\\u") {
        let (_, after) = rest.split_once('}').unwrap_or_default();
        rest = after.trim_start_matches(is_part);
    }
    text.len() - rest.len()
}

/// From a `` ` `` or `}` to the next `` ` `` or `${`.
pub fn template(text: &str) -> usize {
    until(text, |rest| match rest {
        [b'`', ..] => Some(1),
        [b'$', b'{', ..] => Some(2),
        _ => None,
    })
}

/// Without its flags, which pass for a word.
pub fn regular_expression(text: &str) -> usize {
    let mut in_class = false;
    until(text, |rest| {
        in_class = rest[0] == b'[' || (in_class && rest[0] != b']');
        (rest[0] == b'/' && !in_class).then_some(1)
    })
}

/// The length of a literal, up to the first unescaped place where `closer` finds a length.
fn until(text: &str, mut closer: impl FnMut(&[u8]) -> Option<usize>) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while at < bytes.len() {
        if let Some(length) = closer(&bytes[at..]) {
            return at + length;
        }
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    bytes.len()
}
