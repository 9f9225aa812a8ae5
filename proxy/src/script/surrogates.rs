//! JavaScript's strings can hold half a character, as when `slice` cuts an emoji. Rust's cannot.

use std::borrow::Cow;

/// The same JSON, with U+FFFD for each lone surrogate, as `toWellFormed` gives.
pub fn well_formed(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut mended, mut at) = (Cow::Borrowed(json), 0);
    while let Some(distance) = json.get(at..).and_then(|rest| rest.find('\\')) {
        at += distance;
        at += match unit(at) {
            Some(0xD800..=0xDBFF) if matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) => 12,
            Some(0xD800..=0xDFFF) => {
                mended.to_mut().replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_halves_are_replaced() {
        assert_eq!(
            well_formed(r#""\ud83d\ud83d\ude00 \\ud83d é\n\uDE00\ud83d""#),
            r#""\ufffd\ud83d\ude00 \\ud83d é\n\ufffd\ufffd""#
        );
    }
}
