//! Small jobs on names and prose that several steps share.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

/// Replaces each run of characters outside `[A-Za-z0-9]` and `also` with one `_`, and drops
/// repeated and outer ones.
pub fn sanitise(name: &str, also: &[char]) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && !also.contains(&c));
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}

/// Whether `name` has one to `limit` characters, all from `[A-Za-z0-9_]` and `also`.
pub fn is_safe(name: &str, also: &[char], limit: usize) -> bool {
    let safe = |c: char| c.is_ascii_alphanumeric() || c == '_' || also.contains(&c);
    (1..=limit).contains(&name.len()) && name.chars().all(safe)
}

/// Hands out `name`, then `name_2`, `name_3` and so on.
#[derive(Default)]
pub struct UniqueNames {
    taken: HashSet<String>,
    last_suffix: HashMap<String, usize>,
}

impl UniqueNames {
    /// Takes exactly this name, if it is free.
    pub fn reserve(&mut self, name: &str) -> bool {
        self.taken.insert(name.to_owned())
    }

    pub fn claim(&mut self, name: &str) -> String {
        if self.reserve(name) {
            return name.to_owned();
        }
        let suffix = self.last_suffix.entry(name.to_owned()).or_insert(1);
        loop {
            *suffix += 1;
            let numbered = format!("{name}_{suffix}");
            if self.taken.insert(numbered.clone()) {
                return numbered;
            }
        }
    }
}

/// The candidate that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const CLOSE: f64 = 0.6;
    let letters = |name: &str| -> String {
        let letters = name.chars().filter(|c| c.is_alphanumeric());
        letters.flat_map(char::to_lowercase).take(100).collect()
    };
    let name = letters(name);
    let score = |candidate| {
        let other = letters(candidate);
        let (one, two) = (name.chars().count(), other.chars().count());
        let likeness = |distance: usize| 1.0 - distance as f64 / one.max(two).max(1) as f64;
        (likeness(one.abs_diff(two)) >= CLOSE)
            .then(|| (likeness(strsim::osa_distance(&name, &other)), candidate))
    };
    let close = candidates
        .into_iter()
        .filter_map(score)
        .filter(|(score, _)| *score >= CLOSE);
    close
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, name)| name)
}

/// At most `limit` bytes of `text`, and `…` if there was more.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit)]).into()
}

/// Markdown without its link targets, which a model cannot follow, ending within `limit` bytes
/// at a paragraph or sentence if there is one.
pub fn abridge(markdown: &str, limit: usize) -> String {
    let markdown = markdown.trim();
    let head = &markdown[..markdown.floor_char_boundary(limit * 8)];
    let mut text = if head.contains("](") {
        without_link_targets(&without_pointers(head))
    } else {
        head.to_owned()
    };
    if text.len() <= limit {
        return text;
    }
    let room = limit - '…'.len_utf8();
    let head = &text[..text.floor_char_boundary(room)];
    let sentence = || head.rfind(". ").max(head.rfind(".\n")).map(|stop| stop + 1);
    let late = |end: &usize| *end > limit / 3;
    match head
        .rfind("\n\n")
        .filter(late)
        .or_else(|| sentence().filter(late))
    {
        Some(end) => text.truncate(head[..end].trim_end().len()),
        None => text = clip(&text, room).into_owned(),
    }
    text
}

/// Drops sentences that only point at a link, unless they are all that there is.
fn without_pointers(markdown: &str) -> String {
    const OPENINGS: [&str; 4] = [
        "For more information",
        "For more details",
        "Learn more",
        "[Learn more",
    ];
    let is_pointer = |sentence: &str| {
        sentence.contains("](") && OPENINGS.iter().any(|o| sentence.starts_with(o))
    };
    let mut text = String::with_capacity(markdown.len());
    for sentence in markdown
        .split_inclusive('\n')
        .flat_map(|line| line.split_inclusive(". "))
    {
        if text.is_empty() || !is_pointer(sentence) {
            text.push_str(sentence);
        } else if sentence.ends_with('\n') {
            text.push('\n');
        }
    }
    text.trim_end().to_owned()
}

fn without_link_targets(mut markdown: &str) -> String {
    let mut text = String::with_capacity(markdown.len());
    while let Some((before, after)) = markdown.split_once("](") {
        let link = before.rsplit_once('[').zip(after.split_once(')'));
        let is_target = |target: &str| target.starts_with(['/', '#']) || target.starts_with("http");
        if let Some(((plain, label), (_, rest))) = link.filter(|(_, (target, _))| is_target(target))
        {
            text.extend([plain, label]);
            markdown = rest;
        } else {
            text.extend([before, "]("]);
            markdown = after;
        }
    }
    text + markdown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn abridging_drops_link_targets_but_not_what_only_looks_like_one() {
        let text = "See [the guide](https://example.com/a). Match `[a-z](x|y)`.";
        assert_eq!(abridge(text, 100), "See the guide. Match `[a-z](x|y)`.");
    }

    #[test]
    fn abridging_drops_a_sentence_that_only_points_at_a_link() {
        let text = "A page. For more information, see [paging](/docs). At most 9.";
        assert_eq!(abridge(text, 100), "A page. At most 9.");
    }

    #[test]
    fn abridging_ends_at_a_paragraph_then_a_sentence_then_anywhere() {
        assert_eq!(
            abridge("One is here.\n\nTwo. Three is long.", 25),
            "One is here."
        );
        assert_eq!(
            abridge("One is here. Two is far too long.", 25),
            "One is here."
        );
        assert_eq!(abridge(&"é".repeat(50), 10), "ééé…");
    }

    #[test]
    fn the_nearest_name_ignores_case_and_punctuation_and_may_be_none() {
        let known = ["page", "per_page", "limit"];
        assert_eq!(nearest("perPage", known), Some("per_page"));
        assert_eq!(nearest("limti", known), Some("limit"));
        assert_eq!(nearest("colour", known), None);
    }
}
