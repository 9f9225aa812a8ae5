//! Finds the code in Markdown.

use std::ops::Range;

const LANGUAGES: &str = "js javascript jsx mjs node ts typescript tsx";

/// All of the text, or what a fence at its start holds.
pub fn unfenced(text: &str) -> Range<usize> {
    let rest = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if rest.starts_with("```") || rest.starts_with("~~~") {
        return block(text, text.len() - rest.len());
    }
    0..text.len()
}

/// What the first fence at the start of a line holds, for code with prose around it.
pub fn embedded(text: &str) -> Option<Range<usize>> {
    first_fence(text).map(|opening| block(text, opening))
}

/// No valid script has one outside a comment: in a template, it would be escaped.
pub fn first_fence(text: &str) -> Option<usize> {
    text.find("\n```").map(|at| at + 1)
}

/// From the fence at `opening` to the last like it, or to the end if it is never closed.
fn block(text: &str, opening: usize) -> Range<usize> {
    let rest = text[opening..].trim_start_matches(char::from(text.as_bytes()[opening]));
    let fence = &text[opening..text.len() - rest.len()];
    let word = rest.trim_start_matches([' ', '\t']);
    let after_word = word.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let word = &word[..word.len() - after_word.len()];
    let is_language = LANGUAGES
        .split(' ')
        .any(|name| name.eq_ignore_ascii_case(word));
    let start = text.len() - if is_language { after_word } else { rest }.len();
    let length = text[start..].rfind(fence).unwrap_or(text.len() - start);
    start..start + length
}
