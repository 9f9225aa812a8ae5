//! `Mcp-Session-Id` as a sealed token, so that any replica can answer any request.

use crate::{
    asking::Capabilities,
    caller::Caller,
    keys::{self, KeyRing},
    revision::Revision,
};

pub type SessionId = [u8; 16];

/// What a client that opened with `initialize` agreed to. It lets nobody in: every request is
/// authenticated by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Session {
    pub id: SessionId,
    pub revision: Revision,
    /// Not kept in the token: with sessions, a client is asked for input only on standard input.
    pub capabilities: Capabilities,
}

impl Session {
    pub fn new(revision: Revision) -> Self {
        Self {
            id: keys::random(),
            revision,
            capabilities: Capabilities::default(),
        }
    }

    /// The token opens only for the same Exposition and the same user.
    pub fn seal(self, ring: &KeyRing, exposition: &str, caller: &Caller) -> String {
        let plain = [&self.id, self.revision.as_str().as_bytes()].concat();
        ring.seal(&purpose(exposition, caller), &plain)
    }

    pub fn open(token: &[u8], ring: &KeyRing, exposition: &str, caller: &Caller) -> Option<Self> {
        let plain = ring.open(&purpose(exposition, caller), token)?;
        let (&id, revision) = plain.split_first_chunk()?;
        let revision = Revision::find(revision)?;
        Some(Self {
            id,
            revision,
            capabilities: Capabilities::default(),
        })
    }
}

fn purpose<'a>(exposition: &'a str, caller: &'a Caller) -> [&'a str; 3] {
    ["session", exposition, caller.user().unwrap_or_default()]
}
