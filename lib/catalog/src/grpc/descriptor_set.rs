//! Descriptors that are already compiled: a `FileDescriptorSet`, or the files of reflection.

use std::collections::{BTreeMap, BTreeSet};

use prost_reflect::{
    DescriptorPool,
    prost::{Message, encoding::bytes::encode},
    prost_types::FileDescriptorProto,
};

use super::{Stored, editions, wire};

pub const MAX_FILES: usize = 1000;

/// Files by name. They stay encoded, since decoding drops custom options.
#[derive(Default)]
pub struct Descriptors(BTreeMap<String, (FileDescriptorProto, Vec<u8>)>);

/// Whether the bytes start as a set does: with a file, which starts with its name.
pub fn is_meant(bytes: &[u8]) -> bool {
    let first = |message| {
        wire::records(message)
            .next()?
            .ok()
            .filter(|r| r.number == 1)
    };
    let name = first(bytes).and_then(|file| first(file.bytes));
    bytes.starts_with(b"\n") && name.is_some_and(|name| name.bytes.ends_with(b".proto"))
}

/// Offers every service of the set.
pub fn read(bytes: &[u8]) -> Result<Stored, String> {
    let mut descriptors = Descriptors::default();
    for file in wire::field(bytes, 1).map_err(|cause| cause.to_string())? {
        descriptors.add(file)?;
    }
    let pool = descriptors.link("build the set with --include_imports")?;
    let services = pool.services().map(|s| s.full_name().to_owned()).collect();
    Ok(Stored::new(&pool, services))
}

pub fn check_count(files: usize) -> Result<(), String> {
    match files > MAX_FILES {
        true => Err(format!("it is over the limit of {MAX_FILES} files")),
        false => Ok(()),
    }
}

impl Descriptors {
    pub fn add(&mut self, encoded: &[u8]) -> Result<(), String> {
        let file = FileDescriptorProto::decode(encoded).map_err(|cause| cause.to_string())?;
        let encoded = editions::lower(&file, encoded);
        self.0.insert(file.name().into(), (file, encoded));
        check_count(self.0.len())
    }

    /// The imports that are neither here nor built in.
    pub fn missing(&self) -> BTreeSet<String> {
        let built_in = DescriptorPool::global();
        (self.0.values().flat_map(|(file, _)| &file.dependency))
            .filter(|name| !self.0.contains_key(*name) && built_in.get_file_by_name(name).is_none())
            .cloned()
            .collect()
    }

    /// An import that only defines options may be missing: servers often leave those out.
    pub fn link(self, advice: &str) -> Result<DescriptorPool, String> {
        let missing = self.missing();
        let empty = missing.iter().map(|name| FileDescriptorProto {
            name: Some(name.clone()),
            ..FileDescriptorProto::default()
        });
        let files = self.0.into_values().map(|(_, encoded)| encoded);
        let mut set = Vec::new();
        for file in empty.map(|file| file.encode_to_vec()).chain(files) {
            encode(1, &file, &mut set);
        }
        let mut pool = DescriptorPool::global();
        match (pool.decode_file_descriptor_set(&set[..]), missing.first()) {
            (Ok(()), _) => Ok(pool),
            (Err(cause), None) => Err(format!("{cause:?}")),
            (Err(cause), Some(name)) => Err(format!("{cause}, and {name} is missing; {advice}")),
        }
    }
}
