//! Writes a protobuf message as standard JSON, straight from its bytes.
//!
//! prost-reflect's serialiser needs a tree first, which has no bound on its size, follows `Any`
//! to any depth, and fails a whole answer over one `Any` of an unknown type. Tests compare the two.

mod scalar;
mod well_known;

use indexmap::IndexMap;
use prost_reflect::{Kind, MessageDescriptor, prost::encoding::WireType};

use super::wire::{self, Malformed, Record};
pub use well_known::{WellKnown, standard_types};

const MAX_NESTING: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it does not match the description: {0}")]
    Malformed(#[from] Malformed),
    #[error("it is nested more than {MAX_NESTING} levels deep")]
    TooDeep,
    #[error("as JSON it is larger than the limit of {0} bytes")]
    TooLarge(usize),
}

type Written = Result<(), Error>;

pub struct Writer {
    pub out: Vec<u8>,
    max_bytes: usize,
    depth: usize,
}

/// What a field and an extension have in common.
struct Field<'a> {
    name: &'a str,
    kind: Kind,
    is_list: bool,
    is_map: bool,
    has_presence: bool,
}

impl Writer {
    pub fn new(capacity: usize, max_bytes: usize) -> Self {
        Self {
            out: Vec::with_capacity(capacity),
            max_bytes,
            depth: 0,
        }
    }

    /// Leaves `out` as it was if it fails.
    pub fn write(&mut self, descriptor: &MessageDescriptor, bytes: &[u8]) -> Written {
        let start = self.out.len();
        let written = self.message(descriptor, bytes).and_then(|()| self.fits());
        if written.is_err() {
            self.out.truncate(start);
            self.depth = 0;
        }
        written
    }

    fn message(&mut self, descriptor: &MessageDescriptor, bytes: &[u8]) -> Written {
        if self.depth == MAX_NESTING {
            return Err(Error::TooDeep);
        }
        self.depth += 1;
        let records = grouped(descriptor, bytes)?;
        match WellKnown::of(descriptor) {
            Some(kind) => self.well_known(kind, descriptor, &records, bytes)?,
            None => {
                self.out.push(b'{');
                self.members(descriptor, &records)?;
                self.close(b'}');
            }
        }
        self.depth -= 1;
        Ok(())
    }

    /// Fields that the description lacks are left out.
    fn members(&mut self, descriptor: &MessageDescriptor, records: &[Record]) -> Written {
        for values in records.chunk_by(|a, b| a.number == b.number) {
            if let Some(field) = descriptor.get_field(values[0].number) {
                let field = Field {
                    name: field.json_name(),
                    kind: field.kind(),
                    is_list: field.is_list(),
                    is_map: field.is_map(),
                    has_presence: field.supports_presence(),
                };
                self.member(&field, values)?;
            } else if let Some(extension) = descriptor.get_extension(values[0].number) {
                let field = Field {
                    name: extension.json_name(),
                    kind: extension.kind(),
                    is_list: extension.is_list(),
                    is_map: false,
                    has_presence: true,
                };
                self.member(&field, values)?;
            }
        }
        Ok(())
    }

    fn member(&mut self, field: &Field, values: &[Record]) -> Written {
        let is_default = match (field.is_list, field.is_map) {
            (_, true) => false,
            (true, _) => values
                .iter()
                .all(|run| is_packed(&field.kind, run) && run.bytes.is_empty()),
            _ => !field.has_presence && values.last().is_some_and(is_zero),
        };
        if is_default {
            return Ok(());
        }
        self.string(field.name);
        self.out.push(b':');
        match &field.kind {
            Kind::Message(entry) if field.is_map => self.map(entry, values)?,
            kind if field.is_list => self.list(kind, values)?,
            kind => self.single(kind, values)?,
        }
        self.next()
    }

    /// Of several values, the last counts, except that messages merge. None is the default.
    fn single(&mut self, kind: &Kind, values: &[Record]) -> Written {
        if !values.iter().all(|value| is_of(kind, value)) {
            return Err(Malformed(format!("field {} has another type", values[0].number)).into());
        }
        match (kind, values) {
            (Kind::Message(descriptor), [only]) => self.message(descriptor, only.bytes),
            (Kind::Message(descriptor), _) => {
                let pieces: Vec<_> = values.iter().map(|value| value.bytes).collect();
                self.message(descriptor, &pieces.concat())
            }
            _ => self.scalar(kind, values.last().map_or(&[], |value| value.bytes)),
        }
    }

    fn list(&mut self, kind: &Kind, values: &[Record]) -> Written {
        self.out.push(b'[');
        for value in values {
            if is_packed(kind, value) {
                let mut rest = value.bytes;
                while !rest.is_empty() {
                    self.scalar(
                        kind,
                        wire::value(value.number, kind.wire_type(), &mut rest)?,
                    )?;
                    self.next()?;
                }
            } else {
                self.single(kind, &[*value])?;
                self.next()?;
            }
        }
        self.close(b']');
        Ok(())
    }

    fn map(&mut self, entry: &MessageDescriptor, entries: &[Record]) -> Written {
        let (Some(key), Some(value)) = (entry.get_field(1), entry.get_field(2)) else {
            return Err(Malformed("a map has no key or no value".into()).into());
        };
        let mut latest = IndexMap::new();
        for Record { bytes, .. } in entries {
            let (start, records) = (self.out.len(), grouped(entry, bytes)?);
            self.single(&key.kind(), numbered(&records, 1))?;
            latest.insert(self.out.split_off(start), *bytes);
        }
        self.out.push(b'{');
        for (key, bytes) in latest {
            let quote: &[u8] = if key.starts_with(b"\"") { b"" } else { b"\"" };
            self.out.extend([quote, &key, quote, b":"].concat());
            self.single(&value.kind(), numbered(&grouped(entry, bytes)?, 2))?;
            self.next()?;
        }
        self.close(b'}');
        Ok(())
    }

    /// Ends a member or an item.
    fn next(&mut self) -> Written {
        self.out.push(b',');
        self.fits()
    }

    fn fits(&self) -> Written {
        match self.out.len() > self.max_bytes {
            true => Err(Error::TooLarge(self.max_bytes)),
            false => Ok(()),
        }
    }

    /// Ends an object or an array, in place of the comma after its last part.
    pub fn close(&mut self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }

    pub fn string(&mut self, text: &str) {
        json_escape_simd::escape_into(text, &mut self.out);
    }
}

/// The records that count, by field number: of a `oneof`, only the member that was written last.
fn grouped<'a>(descriptor: &MessageDescriptor, bytes: &'a [u8]) -> Result<Vec<Record<'a>>, Error> {
    let mut records = Vec::with_capacity(16);
    for record in wire::records(bytes) {
        records.push(record?);
    }
    if descriptor.oneofs().len() > 0 && records.len() > 1 {
        let mut winners = vec![None; descriptor.oneofs().len()];
        records.reverse();
        records.retain(|record| {
            let field = descriptor.get_field(record.number);
            let oneof = field.and_then(|field| field.field_descriptor_proto().oneof_index);
            let Some(winner) = oneof.and_then(|at| winners.get_mut(at as usize)) else {
                return true;
            };
            // No field has the number 0: whatever came before another member is gone too.
            let stays = winner.is_none_or(|number| number == record.number);
            *winner = Some(if stays { record.number } else { 0 });
            stays
        });
        records.reverse();
    }
    records.sort_by_key(|record| record.number);
    Ok(records)
}

fn numbered<'r, 'a>(records: &'r [Record<'a>], number: u32) -> &'r [Record<'a>] {
    let from = |number| records.partition_point(|record| record.number < number);
    &records[from(number)..from(number + 1)]
}

fn is_of(kind: &Kind, record: &Record) -> bool {
    record.wire_type == kind.wire_type()
        || record.wire_type == WireType::StartGroup && kind.as_message().is_some()
}

fn is_packed(kind: &Kind, record: &Record) -> bool {
    record.wire_type == WireType::LengthDelimited && kind.wire_type() != WireType::LengthDelimited
}

fn is_zero(record: &Record) -> bool {
    match record.wire_type {
        WireType::LengthDelimited => record.bytes.is_empty(),
        _ => record.bytes.iter().all(|byte| *byte == 0),
    }
}
