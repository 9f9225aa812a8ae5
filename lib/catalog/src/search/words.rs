//! Cuts prose and identifiers into lower-case words without accents.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Longer runs of letters are hashes or encoded data, which nobody searches for.
const MAX_WORD_BYTES: usize = 64;

pub fn words(text: &str) -> Vec<String> {
    let text = without_accents(text);
    let mut words = Vec::new();
    for run in text.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c)) {
        let letters: Vec<char> = run.chars().collect();
        for part in letters.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b)) {
            if is_unspaced(part[0]) {
                // Without a dictionary, overlapping pairs are the nearest thing to words.
                words.extend(part.windows(part.len().min(2)).map(String::from_iter));
            } else {
                split_humps(part, &mut words);
            }
        }
    }
    // `re-run` is `rerun`.
    words.dedup_by(|word, before| {
        let joins = before == "re";
        if joins {
            before.push_str(word);
        }
        joins
    });
    words.retain(|word| word.len() <= MAX_WORD_BYTES);
    words
}

pub fn is_plural(word: &str) -> bool {
    let singular = ["ss", "us", "is"].iter().any(|end| word.ends_with(end));
    word == "people" || (word.len() > 2 && word.ends_with('s') && !singular)
}

pub fn is_number(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}

/// What a word has in common with its plural, but not with its other derivations.
pub fn without_number(word: &str) -> &str {
    word.trim_end_matches(['s', 'e', 'i', 'y'])
}

fn without_accents(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    let plain: String = text.nfkd().filter(|c| !is_accent(c)).nfc().collect();
    Cow::Owned(plain.replace('ß', "ss"))
}

/// Thai, Lao, Japanese, Chinese and Korean: scripts that join words, or words and particles.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// `listHTTPRoutes` is three words; `URLs` is one.
fn split_humps(letters: &[char], words: &mut Vec<String>) {
    let is_lower = |at: usize| letters.get(at).is_some_and(|c| c.is_lowercase());
    let mut start = 0;
    for at in 1..=letters.len() {
        let ends = letters.get(at).is_none_or(|letter| {
            let ends_acronym = is_lower(at + 1) && (letters[at + 1] != 's' || is_lower(at + 2));
            letter.is_uppercase() && (is_lower(at - 1) || ends_acronym)
        });
        if ends {
            words.push(String::from_iter(&letters[start..at]).to_lowercase());
            start = at;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_are_split_at_humps_and_punctuation() {
        assert_eq!(words("listHTTPRoutes"), ["list", "http", "routes"]);
        assert_eq!(words("get_user-URLs 2FA"), ["get", "user", "urls", "2fa"]);
    }

    #[test]
    fn accents_and_width_do_not_count() {
        assert_eq!(words("Créer Straße ＡＰＩ"), ["creer", "strasse", "api"]);
    }

    #[test]
    fn unspaced_scripts_become_pairs() {
        assert_eq!(words("注文一覧API"), ["注文", "文一", "一覧", "api"]);
    }
}
