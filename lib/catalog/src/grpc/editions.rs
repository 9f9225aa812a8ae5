//! Protobuf editions, which the libraries do not know. They are read as proto2: every field then
//! has presence, so a call sends what it is given and returns what the server sent. Of an edition's
//! features, only one changes what a server can read.

use prost_reflect::{
    DescriptorPool, DynamicMessage, prost::encoding::string, prost_types::FileDescriptorProto,
};
use protox::file::File;

use super::files::explain;

/// The number of `FileDescriptorProto.syntax`.
const SYNTAX: u32 = 12;
/// The number of `FeatureSet.MessageEncoding.DELIMITED`.
const DELIMITED: i32 = 2;

/// `rest` is the end of `text` that follows the word `edition`.
pub fn parse(name: &str, text: &str, rest: &str) -> Result<File, String> {
    let (head, _) = text[..text.len() - rest.len()]
        .rsplit_once("edition")
        .unwrap_or_default();
    let (_, body) = rest.split_once(';').unwrap_or_default();
    // As in proto3, fields have no labels.
    let file = File::from_source(name, &format!("{head}syntax = 'proto3';{body}"));
    let advice = "an edition is read by the grammar of proto3, and a descriptor set by none";
    let file = file.map_err(|error| format!("{} ({advice})", explain(&error)))?;
    Ok(File::from(FileDescriptorProto {
        syntax: None,
        ..file.into()
    }))
}

/// An encoded file, marked as proto2 if it is of an edition. Of two values, the last counts.
pub fn lower(file: &FileDescriptorProto, encoded: &[u8]) -> Vec<u8> {
    let mut lowered = encoded.to_vec();
    if file.syntax() == "editions" {
        string::encode(SYNTAX, &"proto2".into(), &mut lowered);
    }
    lowered
}

/// A server would drop a message that is not delimited where it should be, without an error.
pub fn check(pool: &DescriptorPool) -> Result<(), String> {
    let refusal = |name: &str| {
        Err(format!(
            "{name} has message_encoding = DELIMITED, which is not supported"
        ))
    };
    if let Some(file) = pool.files().find(|file| is_delimited(&file.options())) {
        return refusal(file.name());
    }
    for message in pool.all_messages() {
        let has_options = |field: &prost_reflect::FieldDescriptor| {
            field.field_descriptor_proto().options.is_some()
        };
        if let Some(field) = message
            .fields()
            .filter(has_options)
            .find(|f| is_delimited(&f.options()))
        {
            return refusal(field.full_name());
        }
    }
    Ok(())
}

fn is_delimited(options: &DynamicMessage) -> bool {
    let encoding = || {
        let features = options.get_field_by_name("features")?;
        features
            .as_message()?
            .get_field_by_name("message_encoding")?
            .as_enum_number()
    };
    encoding() == Some(DELIMITED)
}
