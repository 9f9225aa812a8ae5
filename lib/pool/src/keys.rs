//! The keys that seal what proxies hand to clients, such as session ids.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;

use crate::secret;

pub(crate) const NAME: &str = "keys";
const SLOTS: [&str; 3] = ["current", "next", "previous"];

/// Proxies hold the next key long before it seals anything, so a rotation needs no coordination.
#[derive(Clone, PartialEq)]
pub struct KeyRing {
    keys: [[u8; 32]; 3],
    /// Someone has put the annotation `toolgate/rotate` on the Secret.
    pub rotation_requested: bool,
}

impl KeyRing {
    pub fn generate() -> Self {
        Self {
            keys: SLOTS.map(|_| Self::random_key()),
            rotation_requested: false,
        }
    }

    pub fn rotated(&self) -> Self {
        let [current, next, _] = self.keys;
        Self {
            keys: [next, Self::random_key(), current],
            rotation_requested: false,
        }
    }

    /// The first seals, and all open.
    pub fn keys(&self) -> &[[u8; 32]] {
        &self.keys
    }

    pub fn random_key() -> [u8; 32] {
        let mut key = [0; 32];
        aws_lc_rs::rand::fill(&mut key).expect("the system gives random bytes");
        key
    }

    pub fn to_secret(&self) -> Secret {
        let data = SLOTS.into_iter().zip(self.keys.map(Vec::from)).collect();
        secret::new("keys", NAME.to_owned(), data)
    }

    pub(crate) fn from_secret(secret: &Secret) -> Option<Self> {
        let [current, next, previous] =
            SLOTS.map(|slot| secret::value(secret, slot)?.try_into().ok());
        Some(Self {
            keys: [current?, next?, previous?],
            rotation_requested: secret.annotations().contains_key("toolgate/rotate"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn proxies_on_both_sides_of_a_rotation_open_what_the_other_seals() {
        let before = KeyRing::generate();
        let after = KeyRing::from_secret(&before.rotated().to_secret()).unwrap();
        assert_ne!(before.keys()[0], after.keys()[0]);
        assert!(before.keys().contains(&after.keys()[0]));
        assert!(after.keys().contains(&before.keys()[0]));
        assert!(!after.rotated().keys().contains(&before.keys()[0]));
    }
}
