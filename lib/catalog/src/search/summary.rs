//! One short line of plain text about an operation.

use crate::{Operation, text};

const MAX_BYTES: usize = 110;

/// The operation's summary, else the first sentence of its description, else its id or name.
pub fn summary(operation: &Operation) -> String {
    let prose = [&operation.summary, &operation.description]
        .into_iter()
        .chain(&operation.id);
    let mut lines = prose.map(|prose| line(prose, 4 * MAX_BYTES));
    let line = lines
        .find(|line| !line.is_empty())
        .unwrap_or_else(|| operation.name.clone());
    let sentence = if line.len() > MAX_BYTES {
        first_sentence(&line).0
    } else {
        &line
    };
    let mark = if operation.deprecated {
        " (deprecated)"
    } else {
        ""
    };
    format!("{}{mark}", text::clip(sentence, MAX_BYTES))
}

/// The start of some Markdown as one line, without emphasis or the marks of headings and quotes.
pub fn line(markdown: &str, max_bytes: usize) -> String {
    let text = text::abridge(markdown, max_bytes);
    let is_mark = |word: &str| word.starts_with("[!") || word.chars().all(|c| "#>".contains(c));
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words
        .filter(|word| !is_mark(word))
        .collect::<Vec<_>>()
        .join(" ")
        .replace("**", "")
}

/// The first sentence of a line, and the rest.
pub fn first_sentence(line: &str) -> (&str, &str) {
    let ends_sentence = |at: &usize| {
        !["e.g", "i.e", " vs"]
            .iter()
            .any(|s| line[..*at].ends_with(s))
    };
    let end = line
        .match_indices(". ")
        .map(|(at, _)| at)
        .find(ends_sentence);
    end.map_or((line, ""), |at| line.split_at(at + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_becomes_one_plain_line() {
        let markdown = "> [!NOTE]\r\n> Lists **all** [pets](https://example.com/a).\n\n## More";
        assert_eq!(line(markdown, 100), "Lists all pets. More");
    }

    #[test]
    fn an_abbreviation_does_not_end_a_sentence() {
        assert_eq!(
            first_sentence("A pet, e.g. a cat. More.").0,
            "A pet, e.g. a cat."
        );
    }
}
