//! Descriptions, compressed and split to fit in Secrets.

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use k8s_openapi::api::core::v1::Secret;
use serde::{Deserialize, Serialize};
use toolgate_catalog::Description;

use crate::secret;

pub(crate) const PREFIX: &str = "description-";
/// A Secret holds 1 MiB.
const PART_BYTES: usize = 900 << 10;

#[derive(Clone, Debug)]
pub struct PackedDescription {
    pub digest: String,
    parts: Vec<Bytes>,
}

/// Where a part belongs.
#[derive(Debug, Deserialize, Serialize)]
struct Position {
    digest: String,
    /// A hash of the compressed bytes. Two releases may compress one description differently, and
    /// their parts must not be mixed.
    packing: String,
    index: usize,
    count: usize,
}

impl PackedDescription {
    pub fn new(description: &Description) -> Self {
        Self::split(
            description.digest(),
            &secret::compress(&description.to_bytes()),
        )
    }

    pub(crate) fn split(digest: String, packed: &[u8]) -> Self {
        let parts = packed
            .chunks(PART_BYTES)
            .map(Bytes::copy_from_slice)
            .collect();
        Self { digest, parts }
    }

    pub fn unpack(&self) -> Result<Description, String> {
        let damaged = |cause: String| format!("the stored description cannot be read: {cause}");
        let bytes = secret::decompress(&self.parts.concat()).map_err(|e| damaged(e.to_string()))?;
        Description::from_bytes(&bytes).map_err(|error| damaged(error.to_string()))
    }

    pub fn to_secrets(&self) -> Vec<Secret> {
        let packing = hex::encode(&digest(&SHA256, &self.parts.concat()).as_ref()[..20]);
        let secret = |(index, part): (usize, &Bytes)| {
            let position = Position {
                digest: self.digest.clone(),
                packing: packing.clone(),
                index,
                count: self.parts.len(),
            };
            let position = serde_json::to_vec(&position).expect("plain data serialises");
            let data = vec![("position", position), ("part", part.to_vec())];
            let secret = secret::new("description", format!("{PREFIX}{packing}-{index}"), data);
            Secret {
                immutable: Some(true),
                ..secret
            }
        };
        self.parts.iter().enumerate().map(secret).collect()
    }
}

/// The stored parts, by the digest of their description and then by the name of their Secret.
#[derive(Default)]
pub(crate) struct Parts(HashMap<String, HashMap<String, (Position, Bytes)>>);

impl Parts {
    pub fn insert(&mut self, name: &str, secret: &Secret) {
        if let Some((position, part)) = position(secret).zip(secret::value(secret, "part")) {
            let parts = self.0.entry(position.digest.clone()).or_default();
            parts.insert(name.to_owned(), (position, Bytes::copy_from_slice(part)));
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|_, parts| {
            parts.remove(name);
            !parts.is_empty()
        });
    }

    /// The description, if all of its parts are here.
    pub fn get(&self, digest: &str) -> Option<PackedDescription> {
        let stored = self.0.get(digest)?;
        let parts = stored
            .values()
            .filter(|(first, _)| first.index == 0)
            .find_map(|(first, _)| {
                let part = |index| {
                    let mut all = stored.values();
                    let (_, part) =
                        all.find(|(at, _)| at.packing == first.packing && at.index == index)?;
                    Some(part.clone())
                };
                (0..first.count).map(part).collect()
            })?;
        Some(PackedDescription {
            digest: digest.to_owned(),
            parts,
        })
    }

    /// Each digest, with the names of its Secrets.
    pub fn names(&self) -> impl Iterator<Item = (&String, impl Iterator<Item = &String>)> {
        self.0.iter().map(|(digest, parts)| (digest, parts.keys()))
    }
}

fn position(secret: &Secret) -> Option<Position> {
    serde_json::from_slice(secret::value(secret, "position")?).ok()
}

#[cfg(test)]
mod tests {
    use kube::ResourceExt;

    use super::*;

    #[test]
    fn a_description_exists_once_every_part_of_one_packing_does() {
        let packed = |byte| vec![byte; 2 * PART_BYTES + 1];
        let secrets = |byte| PackedDescription::split("d".into(), &packed(byte)).to_secrets();
        let (ours, theirs) = (secrets(1), secrets(2));
        let mut parts = Parts::default();
        for secret in [&ours[2], &theirs[1], &ours[0]] {
            parts.insert(&secret.name_any(), secret);
            assert!(parts.get("d").is_none());
        }
        parts.insert(&ours[1].name_any(), &ours[1]);
        assert!(parts.get("d").unwrap().parts.concat() == packed(1));
        parts.remove(&ours[2].name_any());
        assert!(parts.get("d").is_none());
    }
}
