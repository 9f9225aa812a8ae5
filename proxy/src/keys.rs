//! The key ring, which seals what clients and the credential store hold for the proxy.

use aws_lc_rs::{
    aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    digest::{Context, SHA256},
    rand,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};

/// Never empty. GCM-SIV stays safe however many random nonces a key meets.
pub struct KeyRing(Vec<LessSafeKey>);

impl KeyRing {
    pub fn new(keys: &[[u8; 32]]) -> Option<Self> {
        (!keys.is_empty()).then(|| Self(keys.iter().map(cipher).collect()))
    }

    pub fn random() -> Self {
        Self(vec![cipher(&random())])
    }

    /// URL-safe text that opens only with the same `purpose`.
    pub fn seal(&self, purpose: &[&str], plain: &[u8]) -> String {
        let nonce: [u8; NONCE_LEN] = random();
        let mut sealed = plain.to_vec();
        self.0[0]
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                bound(purpose),
                &mut sealed,
            )
            .expect("a short message can be sealed");
        BASE64.encode([&nonce[..], &sealed].concat())
    }

    pub fn open(&self, purpose: &[&str], text: &[u8]) -> Option<Vec<u8>> {
        let bytes = BASE64.decode(text).ok()?;
        let (&nonce, sealed) = bytes.split_first_chunk()?;
        self.0.iter().find_map(|key| {
            let mut plain = sealed.to_vec();
            let nonce = Nonce::assume_unique_for_key(nonce);
            let length = key
                .open_in_place(nonce, bound(purpose), &mut plain)
                .ok()?
                .len();
            plain.truncate(length);
            Some(plain)
        })
    }
}

fn bound(purpose: &[&str]) -> Aad<String> {
    Aad::from(purpose.join("\n"))
}

fn cipher(key: &[u8; 32]) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&AES_256_GCM_SIV, key).expect("the key has 32 bytes"))
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    rand::fill(&mut bytes).expect("the system gives random bytes");
    bytes
}

/// 256 bits that nobody can guess, as URL-safe text.
pub fn random_text() -> String {
    BASE64.encode(random::<32>())
}

/// A URL-safe name for these parts that gives none of them away, and that no other parts have.
pub fn fingerprint(parts: &[&str]) -> String {
    let mut hash = Context::new(&SHA256);
    for part in parts {
        hash.update(&(part.len() as u64).to_be_bytes());
        hash.update(part.as_bytes());
    }
    BASE64.encode(hash.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sealed_text_survives_rotation_but_not_removal_of_its_key() {
        let text = KeyRing::new(&[[1; 32]]).unwrap().seal(&["a"], b"plain");
        let open = |keys| KeyRing::new(keys).unwrap().open(&["a"], text.as_bytes());
        assert_eq!(open(&[[2; 32], [1; 32]]).unwrap(), b"plain");
        assert_eq!(open(&[[2; 32]]), None);
    }

    #[test]
    fn sealed_text_is_bound_to_its_purpose_and_its_bytes() {
        let ring = KeyRing::random();
        let text = ring.seal(&["session", "shop"], b"plain");
        assert_eq!(ring.open(&["session", "bank"], text.as_bytes()), None);
        for cut in 0..text.len() {
            assert_eq!(
                ring.open(&["session", "shop"], &text.as_bytes()[..cut]),
                None
            );
        }
    }
}
