//! Replaces `${name}` in one pass, so that a value is never searched for placeholders itself.

use std::borrow::Cow;

/// What one prompt or resource may grow by.
const MAX_INSERTED_BYTES: usize = 16 << 20;
/// No name is longer, which keeps the search for its end short.
pub const MAX_NAME_BYTES: usize = 256;

pub struct Filler<F> {
    value_of: F,
    room: usize,
}

impl<'a, F: Fn(&str) -> Option<Cow<'a, str>>> Filler<F> {
    /// A placeholder that has no value stays as it is written.
    pub fn new(value_of: F) -> Self {
        Self {
            value_of,
            room: MAX_INSERTED_BYTES,
        }
    }

    pub fn fill(&mut self, mut text: &str) -> Result<String, String> {
        let mut filled = String::with_capacity(text.len());
        while let Some((before, after)) = text.split_once("${") {
            filled.push_str(before);
            let near = &after[..after.floor_char_boundary(MAX_NAME_BYTES + 1)];
            let found = near.find('}').and_then(|end| {
                let value = (self.value_of)(&near[..end])?;
                Some((value, &after[end + 1..]))
            });
            let value;
            (value, text) = found.unwrap_or((Cow::Borrowed("${"), after));
            self.room = self.room.checked_sub(value.len()).ok_or_else(|| {
                let limit = MAX_INSERTED_BYTES >> 20;
                format!("The values would add more than {limit} MiB to the text")
            })?;
            filled.push_str(&value);
        }
        Ok(filled + text)
    }
}
