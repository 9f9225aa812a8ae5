//! A credential that is in use, and how to keep it out of what comes back.

use std::{fmt::Write, sync::OnceLock};

use bytes::Bytes;
use memchr::memmem::Finder;
use regex::bytes::{NoExpand, Regex, RegexBuilder};
use toolgate_catalog::Proof;

use crate::answer::{Answer, Body};

const REDACTED: &[u8] = b"[redacted]";
/// Anything shorter would match ordinary words.
const MIN_SECRET_LEN: usize = 6;
const PATTERN_BYTES: usize = 64 << 20;

pub struct Lent {
    pub proof: Proof,
    secrets: Vec<Secret>,
}

struct Secret {
    text: String,
    is_hidden_in_data: bool,
    /// Its longest run of letters and digits, which no escaping changes. Nearly every answer lacks
    /// it, and so costs one quick search and never the pattern.
    landmark: Finder<'static>,
    spellings: OnceLock<Option<Regex>>,
}

impl Lent {
    pub fn new(proof: Proof) -> Self {
        // Backends put a query key in their links as a matter of course.
        let is_in_query = matches!(proof, Proof::Query(..));
        let secrets = (proof.secrets().into_iter())
            .filter(|text| text.len() >= MIN_SECRET_LEN)
            .map(|text| Secret::new(is_in_query || !reads_like_data(&text), text))
            .collect();
        Self { proof, secrets }
    }

    pub fn redact(&self, answer: &mut Answer) {
        let is_data = answer.status.is_success() && !answer.is_error();
        for secret in &self.secrets {
            if secret.is_hidden_in_data || !is_data {
                secret.redact(answer);
            }
        }
    }

    /// For a file that was read successfully.
    pub fn redact_file(&self, file: Bytes) -> Bytes {
        let secrets = self.secrets.iter().filter(|it| it.is_hidden_in_data);
        secrets.fold(file, |file, it| it.hide(&file).map_or(file, Bytes::from))
    }
}

/// A weak password, such as `password` or `user-1`. Hiding it would damage answers that only happen
/// to hold the same characters.
fn reads_like_data(secret: &str) -> bool {
    let is_word = secret.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_number = secret.bytes().all(|byte| byte.is_ascii_digit());
    secret.len() < if is_word || is_number { 16 } else { 8 }
}

impl Secret {
    fn new(is_hidden_in_data: bool, text: String) -> Self {
        let runs = text.split(|c: char| !c.is_ascii_alphanumeric());
        let longest = runs.max_by_key(|run| run.len()).unwrap_or_default();
        Self {
            landmark: Finder::new(longest).into_owned(),
            spellings: OnceLock::new(),
            is_hidden_in_data,
            text,
        }
    }

    fn redact(&self, answer: &mut Answer) {
        match &mut answer.body {
            Body::Text(text) => {
                if let Some(hidden) = self.hide(text.as_str().as_bytes()) {
                    *text = String::from_utf8_lossy(&hidden).into_owned().into();
                }
            }
            Body::Binary { bytes, .. } => {
                if let Some(hidden) = self.hide(bytes) {
                    *bytes = hidden.into();
                }
            }
        }
        for value in answer.headers.values_mut() {
            if let Some(Ok(hidden)) = self.hide(value.as_bytes()).map(TryInto::try_into) {
                *value = hidden;
            }
        }
    }

    /// `None` if `bytes` do not hold it. Without a pattern, all of them are hidden.
    fn hide(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        self.landmark.find(bytes)?;
        match self.spellings.get_or_init(|| spellings(&self.text)) {
            Some(pattern) => (pattern.is_match(bytes))
                .then(|| pattern.replace_all(bytes, NoExpand(REDACTED)).into_owned()),
            None => Some(REDACTED.to_vec()),
        }
    }
}

/// Matches the secret, whichever of its characters are escaped as in a URL or in JSON.
fn spellings(secret: &str) -> Option<Regex> {
    let mut pattern = String::new();
    for c in secret.chars() {
        if c.is_ascii_alphanumeric() {
            pattern.push(c);
            continue;
        }
        let (mut raw, mut in_url, mut in_json) = (String::new(), String::new(), String::new());
        for byte in c.to_string().bytes() {
            _ = write!(raw, r"\x{byte:02x}");
            _ = write!(in_url, "%{byte:02x}");
        }
        for unit in c.encode_utf16(&mut [0; 2]) {
            _ = write!(in_json, r"\\u{unit:04x}");
        }
        let in_form = if c == ' ' { r"|\+" } else { "" };
        _ = write!(pattern, r"(?:\\?{raw}|(?i:{in_url}|{in_json}){in_form})");
    }
    let mut builder = RegexBuilder::new(&pattern);
    builder.unicode(false).size_limit(PATTERN_BYTES);
    builder.build().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_however_it_is_escaped() {
        let secret = Secret::new(true, "sk/live+é 1".into());
        for text in [
            "sk/live+é 1",
            r"sk\/live\u002B\u00e9 1",
            "sk%2flive%2B%C3%A9+1",
        ] {
            assert_eq!(secret.hide(text.as_bytes()).unwrap(), REDACTED, "{text}");
        }
        assert_eq!(secret.hide(b"sk/live"), None);
    }

    #[test]
    fn a_secret_that_is_too_short_is_never_looked_for() {
        let header = |value: &str| Proof::Header(http::header::COOKIE, value.parse().unwrap());
        assert!(Lent::new(header("tiny")).secrets.is_empty());
        assert_eq!(Lent::new(header("longer")).secrets.len(), 1);
    }

    #[test]
    fn a_secret_without_letters_or_digits_is_found_too() {
        let secret = Secret::new(true, "!?-+*/".into());
        assert_eq!(secret.hide(b"a !?-+*/").unwrap(), b"a [redacted]");
    }
}
