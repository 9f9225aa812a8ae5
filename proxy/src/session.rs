//! `Mcp-Session-Id` as a sealed token, so that any replica can answer any request.

use aws_lc_rs::{
    aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    rand,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};

use crate::revision::Revision;

pub type SessionId = [u8; NONCE_LEN];

/// What a client that opened with `initialize` agreed to. It grants nothing: every request is
/// authenticated by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Session {
    pub id: SessionId,
    pub revision: Revision,
}

impl Session {
    pub fn new(revision: Revision) -> Self {
        Self {
            id: random(),
            revision,
        }
    }
}

/// Never empty. GCM-SIV stays safe however many random nonces a key meets.
pub struct KeyRing(Vec<LessSafeKey>);

impl KeyRing {
    pub fn new(keys: &[[u8; 32]]) -> Option<Self> {
        (!keys.is_empty()).then(|| Self(keys.iter().map(cipher).collect()))
    }

    pub fn random() -> Self {
        Self(vec![cipher(&random())])
    }

    /// The token opens only for the same `exposition`.
    pub fn seal(&self, session: Session, exposition: &str) -> String {
        let mut sealed = session.revision.as_str().as_bytes().to_vec();
        let nonce = Nonce::assume_unique_for_key(session.id);
        self.0[0]
            .seal_in_place_append_tag(nonce, Aad::from(exposition), &mut sealed)
            .expect("a short message can be sealed");
        BASE64.encode([&session.id[..], &sealed].concat())
    }

    pub fn open(&self, token: &[u8], exposition: &str) -> Option<Session> {
        let token = BASE64.decode(token).ok()?;
        let (&id, sealed) = token.split_first_chunk()?;
        self.0.iter().find_map(|key| {
            let mut sealed = sealed.to_vec();
            let nonce = Nonce::assume_unique_for_key(id);
            let plain = key
                .open_in_place(nonce, Aad::from(exposition), &mut sealed)
                .ok()?;
            let revision = Revision::find(plain)?;
            Some(Session { id, revision })
        })
    }
}

fn cipher(key: &[u8; 32]) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&AES_256_GCM_SIV, key).expect("the key has 32 bytes"))
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    rand::fill(&mut bytes).expect("the system gives random bytes");
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_survives_rotation_but_not_removal_of_its_key() {
        let session = Session::new(Revision::June2025);
        let token = KeyRing::new(&[[1; 32]]).unwrap().seal(session, "shop");
        let rotated = KeyRing::new(&[[2; 32], [1; 32]]).unwrap();
        assert_eq!(rotated.open(token.as_bytes(), "shop"), Some(session));
        assert_eq!(
            KeyRing::new(&[[2; 32]])
                .unwrap()
                .open(token.as_bytes(), "shop"),
            None
        );
    }

    #[test]
    fn a_token_is_bound_to_its_exposition_and_its_bytes() {
        let ring = KeyRing::random();
        let token = ring.seal(Session::new(Revision::June2025), "shop");
        assert_eq!(ring.open(token.as_bytes(), "bank"), None);
        for cut in 0..token.len() {
            assert_eq!(ring.open(&token.as_bytes()[..cut], "shop"), None);
        }
    }
}
