//! Lines on standard error, which the log and the audit records share.

use std::io::{self, Write};

/// Writes to standard error in one piece, so that the lines of two threads do not mix.
pub fn write_log_line(text: &str) -> io::Result<()> {
    io::stderr().write_all((escape_for_log(text) + "\n").as_bytes())
}

/// Spells out what would start a line, steer a terminal or reverse the text after it. JSON stays
/// valid and keeps its meaning.
pub fn escape_for_log(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len() + 1);
    for c in text.chars() {
        let is_layout = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match c {
            '\n' => escaped.push_str("\\n"),
            _ if c.is_control() || is_layout => escaped += &format!("\\u{:04x}", u32::from(c)),
            _ => escaped.push(c),
        }
    }
    escaped
}
