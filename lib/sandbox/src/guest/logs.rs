//! Console output. It is kept on the host, so it survives a run that is stopped.

pub struct Logs {
    text: String,
    limit: usize,
    chars: usize,
    is_cut: bool,
}

impl Logs {
    pub fn new(limit: usize) -> Self {
        Self {
            text: String::new(),
            limit,
            chars: 0,
            is_cut: false,
        }
    }

    /// More bytes than this cannot all be kept.
    pub fn room_bytes(&self) -> usize {
        (self.limit - self.chars).saturating_mul(3)
    }

    pub fn push(&mut self, text: &str) {
        for character in text.chars() {
            self.is_cut |= self.chars + character.len_utf16() > self.limit;
            if self.is_cut {
                return;
            }
            self.chars += character.len_utf16();
            self.text.push(character);
        }
    }

    pub fn finish(mut self) -> String {
        if self.text.ends_with('\n') {
            self.text.pop();
        }
        if self.is_cut {
            self.text += &format!("\n[console output was cut at {} characters]", self.limit);
        }
        self.text
    }
}
