//! A credential that is in use, and how to keep it out of what comes back.

use std::{fmt::Write, sync::OnceLock};

use bytes::Bytes;
use regex::bytes::{NoExpand, Regex, RegexBuilder};
use toolgate_catalog::Proof;

use crate::answer::{Answer, Body};

/// Anything shorter would match ordinary words.
const MIN_SECRET_LEN: usize = 6;
const PATTERN_BYTES: usize = 64 << 20;

pub struct Lent {
    pub proof: Proof,
    quoted: OnceLock<Option<Regex>>,
}

impl Lent {
    pub fn new(proof: Proof) -> Self {
        Self {
            proof,
            quoted: OnceLock::new(),
        }
    }

    /// Backends quote a token that they refuse, and put a query key in their links. Other data is
    /// left as it is, since a weak password would match parts of it.
    pub fn redact(&self, answer: &mut Answer) {
        let is_data = answer.status.is_success() && !answer.is_error();
        if is_data && !matches!(self.proof, Proof::Query(..)) {
            return;
        }
        let Some(quoted) = self.quoted.get_or_init(|| pattern(&self.proof.secrets())) else {
            return;
        };
        let hide = |bytes: &[u8]| {
            (quoted.is_match(bytes)).then(|| {
                quoted
                    .replace_all(bytes, NoExpand(b"[redacted]"))
                    .into_owned()
            })
        };
        match &mut answer.body {
            Body::Text(text) => {
                if let Some(hidden) = hide(text.as_str().as_bytes()) {
                    *text = String::from_utf8_lossy(&hidden).into_owned().into();
                }
            }
            Body::Binary { .. } if is_data => {}
            Body::Binary { bytes, .. } => *bytes = hide(bytes).map_or(bytes.clone(), Bytes::from),
        }
        for value in answer.headers.values_mut() {
            if let Some(Ok(hidden)) = hide(value.as_bytes()).map(TryInto::try_into) {
                *value = hidden;
            }
        }
    }
}

/// Matches any of the secrets, whichever of its punctuation is escaped as in a URL or in JSON.
fn pattern(secrets: &[String]) -> Option<Regex> {
    let spell = |secret: &String| {
        secret.bytes().fold(String::new(), |mut spelled, byte| {
            match byte {
                _ if byte.is_ascii_alphanumeric() => spelled.push(byte.into()),
                b' ' => spelled.push_str(r"(?:[ +]|%20)"),
                _ => _ = write!(spelled, r"(?:\\?\x{byte:02x}|(?i:(?:%|\\u00){byte:02x}))"),
            }
            spelled
        })
    };
    let spellings: Vec<_> = secrets
        .iter()
        .filter(|s| s.len() >= MIN_SECRET_LEN)
        .map(spell)
        .collect();
    let mut builder = RegexBuilder::new(&spellings.join("|"));
    builder.unicode(false).size_limit(PATTERN_BYTES);
    builder.build().ok().filter(|_| !spellings.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_however_it_is_escaped() {
        let quoted = pattern(&["sk/live+é 1".into(), "tiny".into()]).unwrap();
        for text in ["sk/live+é 1", r"sk\/live\u002Bé 1", "sk%2flive%2B%C3%A9+1"] {
            assert!(quoted.is_match(text.as_bytes()), "{text}");
        }
        assert!(!quoted.is_match(b"tiny sk/live"));
        assert!(pattern(&["tiny".into()]).is_none());
    }
}
