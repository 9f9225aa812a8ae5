//! Numbers, text, bytes and enums.

use base64::{Engine, prelude::BASE64_STANDARD};
use prost_reflect::Kind;
use serde::Serialize;

use super::{Malformed, Writer, Written};

impl Writer {
    /// `bytes` are one value of this kind, or none for its default.
    pub(super) fn scalar(&mut self, kind: &Kind, bytes: &[u8]) -> Written {
        let varint = || little_endian(bytes, 7, 0x7f);
        let fixed = || little_endian(bytes, 8, 0xff);
        let zigzag = |n: u64| (n >> 1) as i64 ^ -((n & 1) as i64);
        match kind {
            Kind::String => {
                let text = str::from_utf8(bytes);
                self.string(text.map_err(|_| Malformed("a string is not UTF-8".into()))?);
            }
            Kind::Bytes | Kind::Message(_) => self.string(&BASE64_STANDARD.encode(bytes)),
            Kind::Bool => self.plain(varint() != 0),
            Kind::Int32 => self.plain(varint() as i32),
            Kind::Uint32 => self.plain(varint() as u32),
            Kind::Sint32 => self.plain(zigzag(u64::from(varint() as u32))),
            Kind::Fixed32 => self.plain(fixed()),
            Kind::Sfixed32 => self.plain(fixed() as i32),
            Kind::Int64 => self.quoted(varint() as i64),
            Kind::Uint64 => self.quoted(varint()),
            Kind::Sint64 => self.quoted(zigzag(varint())),
            Kind::Fixed64 => self.quoted(fixed()),
            Kind::Sfixed64 => self.quoted(fixed() as i64),
            Kind::Float => self.float(f32::from_bits(fixed() as u32)),
            Kind::Double => self.float(f64::from_bits(fixed())),
            Kind::Enum(values) if values.full_name() == "google.protobuf.NullValue" => {
                self.plain(());
            }
            Kind::Enum(values) => match values.get_value(varint() as i32) {
                Some(value) => self.string(value.name()),
                None => self.plain(varint() as i32),
            },
        }
        Ok(())
    }

    fn plain(&mut self, value: impl Serialize) {
        serde_json::to_writer(&mut self.out, &value).expect("a scalar serialises");
    }

    /// As text, 64-bit integers stay exact in every JSON parser.
    fn quoted(&mut self, number: impl Serialize) {
        self.out.push(b'"');
        self.plain(number);
        self.out.push(b'"');
    }

    fn float(&mut self, number: impl Serialize + Into<f64> + Copy) {
        match number.into() {
            f64::INFINITY => self.string("Infinity"),
            f64::NEG_INFINITY => self.string("-Infinity"),
            wide if wide.is_nan() => self.string("NaN"),
            _ => self.plain(number),
        }
    }
}

fn little_endian(bytes: &[u8], bits: u32, mask: u8) -> u64 {
    (bytes.iter().rev()).fold(0, |number, byte| number << bits | u64::from(byte & mask))
}
