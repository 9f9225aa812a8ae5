//! The protobuf wire format, and the frames that gRPC puts around messages.

use prost_reflect::prost::{
    DecodeError,
    encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field},
};

const FRAME_HEAD: usize = 5;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub String);

impl From<DecodeError> for Malformed {
    fn from(error: DecodeError) -> Self {
        Self(error.to_string())
    }
}

/// One occurrence of a field.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub number: u32,
    pub wire_type: WireType,
    /// The bytes of the value, without a length or the marks around a group.
    pub bytes: &'a [u8],
}

/// The records of a message, in the order in which they were written.
pub fn records(mut message: &[u8]) -> impl Iterator<Item = Result<Record<'_>, Malformed>> {
    std::iter::from_fn(move || {
        let record = (!message.is_empty()).then(|| record(&mut message))?;
        if record.is_err() {
            message = &[];
        }
        Some(record)
    })
}

fn record<'a>(rest: &mut &'a [u8]) -> Result<Record<'a>, Malformed> {
    let before = rest.len();
    let (number, wire_type) = decode_key(rest)?;
    let key_length = before - rest.len();
    let mut bytes = value(number, wire_type, rest)?;
    match wire_type {
        WireType::LengthDelimited => drop(decode_varint(&mut bytes)?),
        // The key that ends a group is as long as the one that starts it.
        WireType::StartGroup => bytes = &bytes[..bytes.len().saturating_sub(key_length)],
        _ => {}
    }
    Ok(Record {
        number,
        wire_type,
        bytes,
    })
}

/// Takes one value from the front of `rest`.
pub fn value<'a>(number: u32, kind: WireType, rest: &mut &'a [u8]) -> Result<&'a [u8], Malformed> {
    let start = *rest;
    skip_field(kind, number, rest, DecodeContext::default())?;
    Ok(&start[..start.len() - rest.len()])
}

/// Every value of one field.
pub fn field(message: &[u8], number: u32) -> Result<Vec<&[u8]>, Malformed> {
    let wanted = |record: &Result<Record, _>| record.as_ref().map_or(true, |r| r.number == number);
    (records(message)
        .filter(wanted)
        .map(|record| Ok(record?.bytes)))
    .collect()
}

/// Appends a frame around the message that `encode` appends.
pub fn frame(body: &mut Vec<u8>, encode: impl FnOnce(&mut Vec<u8>)) {
    let start = body.len();
    body.extend([0; FRAME_HEAD]);
    encode(body);
    let length = (body.len() - start - FRAME_HEAD) as u32;
    body[start + 1..start + FRAME_HEAD].copy_from_slice(&length.to_be_bytes());
}

/// The messages of a body.
pub fn unframe(mut body: &[u8]) -> Result<Vec<&[u8]>, Malformed> {
    let mut messages = Vec::new();
    while !body.is_empty() {
        let cut = || Malformed("a message is cut short".into());
        let ([flag, length @ ..], rest) = body.split_first_chunk::<FRAME_HEAD>().ok_or_else(cut)?;
        if *flag != 0 {
            return Err(Malformed("a message is compressed, unasked".into()));
        }
        let length = u32::from_be_bytes(*length) as usize;
        let message;
        (message, body) = rest.split_at_checked(length).ok_or_else(cut)?;
        messages.push(message);
    }
    Ok(messages)
}
