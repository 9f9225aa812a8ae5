//! Strings on their way into the sandbox, where they are Latin-1 or UTF-16.

use std::iter;

use bytes::Bytes;

pub enum Text {
    Latin1(Bytes),
    /// The inside of a valid JSON string.
    Escaped(Bytes),
    Unicode(String),
}

impl Text {
    pub fn from_utf8(bytes: Bytes) -> Self {
        if bytes.is_ascii() {
            return Self::Latin1(bytes);
        }
        Self::Unicode(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Its length in JavaScript, and whether it needs two bytes for each character.
    pub fn measure(&self) -> (usize, bool) {
        let add = |(count, wide), unit| (count + 1, wide | (unit > 0xff));
        match self {
            Self::Latin1(bytes) => (bytes.len(), false),
            Self::Escaped(bytes) => unescape(bytes).fold((0, false), add),
            Self::Unicode(text) => text.encode_utf16().fold((0, false), add),
        }
    }

    /// `target` has the size that [`measure`](Self::measure) implies.
    pub fn write(&self, target: &mut [u8], wide: bool) {
        match self {
            Self::Latin1(bytes) => target.copy_from_slice(bytes),
            Self::Escaped(bytes) => write_units(unescape(bytes), target, wide),
            Self::Unicode(text) => write_units(text.encode_utf16(), target, wide),
        }
    }
}

fn write_units(units: impl Iterator<Item = u16>, target: &mut [u8], wide: bool) {
    if wide {
        let pairs = target.as_chunks_mut().0.iter_mut();
        (pairs.zip(units)).for_each(|(pair, unit)| *pair = unit.to_le_bytes());
    } else {
        (target.iter_mut().zip(units)).for_each(|(byte, unit)| *byte = unit as u8);
    }
}

/// A property name as the sandbox stores it.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    Latin1(&'a [u8]),
    Utf16(&'a [u8]),
}

impl Key<'_> {
    pub fn units(self) -> impl Iterator<Item = u16> {
        let (narrow, wide): (&[u8], &[u8]) = match self {
            Self::Latin1(bytes) => (bytes, &[]),
            Self::Utf16(bytes) => (&[], bytes),
        };
        let wide = wide.as_chunks().0.iter().copied().map(u16::from_le_bytes);
        narrow.iter().copied().map(u16::from).chain(wide)
    }
}

/// The UTF-16 code units of the inside of a JSON string that the scanner has accepted.
pub fn unescape(mut rest: &[u8]) -> impl Iterator<Item = u16> {
    let mut low_surrogate = None;
    iter::from_fn(move || {
        if low_surrogate.is_some() {
            return low_surrogate.take();
        }
        let (unit, length) = match rest {
            [] => return None,
            [b'\\', b'u', digits @ ..] => {
                let digits = str::from_utf8(digits.get(..4)?).ok()?;
                (u16::from_str_radix(digits, 16).ok()?, 6)
            }
            [b'\\', letter, ..] => (u16::from(escaped(*letter)?), 2),
            [byte @ 0..0x80, ..] => (u16::from(*byte), 1),
            _ => {
                let chunk = rest[..rest.len().min(4)].utf8_chunks().next()?;
                let (character, length) = match chunk.valid().chars().next() {
                    Some(character) => (character, character.len_utf8()),
                    None => (char::REPLACEMENT_CHARACTER, chunk.invalid().len()),
                };
                let mut units = [0; 2];
                low_surrogate = character.encode_utf16(&mut units).get(1).copied();
                (units[0], length)
            }
        };
        rest = &rest[length..];
        Some(unit)
    })
}

/// What a backslash and `letter` stand for.
pub fn escaped(letter: u8) -> Option<u8> {
    Some(match letter {
        b'"' | b'\\' | b'/' => letter,
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        _ => return None,
    })
}
