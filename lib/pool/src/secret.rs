//! What the Secrets of a pool have in common.

use std::io::{self, Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::api::ObjectMeta;
use toolgate_catalog::POOL_SECRET_TYPE;

pub(crate) const KIND_LABEL: &str = "toolgate/kind";

/// It carries no label of the resources behind it: GitOps tools would take it for their own.
pub(crate) fn new(kind: &str, name: String, data: Vec<(&str, Vec<u8>)>) -> Secret {
    let data = data
        .into_iter()
        .map(|(key, value)| (key.to_owned(), ByteString(value)));
    Secret {
        metadata: ObjectMeta {
            name: Some(name),
            labels: Some([(KIND_LABEL.to_owned(), kind.to_owned())].into()),
            ..ObjectMeta::default()
        },
        type_: Some(POOL_SECRET_TYPE.to_owned()),
        data: Some(data.collect()),
        ..Secret::default()
    }
}

pub(crate) fn value<'a>(secret: &'a Secret, key: &str) -> Option<&'a [u8]> {
    Some(&secret.data.as_ref()?.get(key)?.0)
}

pub(crate) fn compress(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let written = encoder.write_all(bytes).and_then(|()| encoder.finish());
    written.expect("writing to memory succeeds")
}

/// How much of a Secret these bytes take.
pub fn packed_size(bytes: &[u8]) -> usize {
    compress(bytes).len()
}

pub(crate) fn decompress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    GzDecoder::new(bytes).read_to_end(&mut plain)?;
    Ok(plain)
}
