//! The types of `google.protobuf` that have a JSON form of their own.

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, DynamicMessage, Kind, MessageDescriptor};
use protox::file::File;

use super::{Malformed, Record, Writer, Written, grouped, numbered};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WellKnown {
    Any,
    Timestamp,
    Duration,
    FieldMask,
    Struct,
    Value,
    ListValue,
    /// One scalar, in a field called `value`.
    Wrapper,
}

impl WellKnown {
    pub fn of(message: &MessageDescriptor) -> Option<Self> {
        Some(
            match message.full_name().strip_prefix("google.protobuf.")? {
                "Any" => Self::Any,
                "Timestamp" => Self::Timestamp,
                "Duration" => Self::Duration,
                "FieldMask" => Self::FieldMask,
                "Struct" => Self::Struct,
                "Value" => Self::Value,
                "ListValue" => Self::ListValue,
                "DoubleValue" | "FloatValue" | "Int64Value" | "UInt64Value" | "Int32Value"
                | "UInt32Value" | "BoolValue" | "StringValue" | "BytesValue" => Self::Wrapper,
                _ => return None,
            },
        )
    }
}

/// Types that servers send whether or not their descriptions import them.
pub fn standard_types() -> &'static DescriptorPool {
    static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
        let mut pool = DescriptorPool::global();
        let file = File::from_source("status.proto", include_str!("status.proto"));
        let file = file.expect("status.proto parses").into();
        (pool.add_file_descriptor_proto(file)).expect("status.proto is valid");
        pool
    });
    &POOL
}

impl Writer {
    pub(super) fn well_known(
        &mut self,
        kind: WellKnown,
        descriptor: &MessageDescriptor,
        records: &[Record],
        bytes: &[u8],
    ) -> Written {
        let kind_of = |number| {
            let unusual = || Malformed(format!("{} is not the usual one", descriptor.full_name()));
            descriptor
                .get_field(number)
                .map(|f| f.kind())
                .ok_or_else(unusual)
        };
        match kind {
            WellKnown::Any => self.any(descriptor, records),
            WellKnown::Wrapper => self.single(&kind_of(1)?, numbered(records, 1)),
            WellKnown::ListValue => self.list(&kind_of(1)?, numbered(records, 1)),
            WellKnown::Struct => match kind_of(1)? {
                Kind::Message(entry) => self.map(&entry, numbered(records, 1)),
                _ => Err(Malformed("a Struct is not a map".into()).into()),
            },
            // The first kind of value is null.
            WellKnown::Value => {
                let number = records.first().map_or(1, |record| record.number);
                self.single(&kind_of(number)?, numbered(records, number))
            }
            WellKnown::Timestamp | WellKnown::Duration | WellKnown::FieldMask => {
                let message = DynamicMessage::decode(descriptor.clone(), bytes);
                serde_json::to_writer(&mut self.out, &message.map_err(Malformed::from)?)
                    .map_err(|error| Malformed(error.to_string()).into())
            }
        }
    }

    /// A value of a type that nothing describes is kept, in base64.
    fn any(&mut self, any: &MessageDescriptor, records: &[Record]) -> Written {
        let last = |number| {
            numbered(records, number)
                .last()
                .map_or(&[][..], |r| r.bytes)
        };
        let (url, bytes) = (String::from_utf8_lossy(last(1)), last(2));
        let name = url.rsplit('/').next().unwrap_or_default();
        let held = (any.parent_pool().get_message_by_name(name))
            .or_else(|| standard_types().get_message_by_name(name));
        self.out.push(b'{');
        if !records.is_empty() {
            self.out.extend(br#""@type":"#);
            self.string(&url);
            self.out.push(b',');
            match held {
                Some(held) if WellKnown::of(&held).is_none() => {
                    self.members(&held, &grouped(&held, bytes)?)?;
                }
                held => {
                    self.out.extend(br#""value":"#);
                    match held {
                        Some(held) => self.message(&held, bytes)?,
                        None => self.scalar(&Kind::Bytes, bytes)?,
                    }
                }
            }
        }
        self.close(b'}');
        Ok(())
    }
}
