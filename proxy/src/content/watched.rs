//! What sessions have subscribed to with `resources/subscribe`. Only this replica knows.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
};

use quick_cache::{Weighter, unsync::Cache};
use rmcp::ErrorData;

use super::{Asked, invalid, success};
use crate::{dispatch::Served, session::SessionId};

/// For one session or stream.
pub const MAX_WATCHED: usize = 1024;
/// Sessions never end, so past this the least active are forgotten.
const MAX_BYTES: u64 = 32 << 20;

type Sessions = Cache<SessionId, BTreeSet<String>, BySize>;

pub struct Watched(Mutex<Sessions>);

struct BySize;

impl Weighter<SessionId, BTreeSet<String>> for BySize {
    fn weight(&self, _: &SessionId, uris: &BTreeSet<String>) -> u64 {
        uris.iter().map(|uri| 64 + uri.len() as u64).sum::<u64>() + 384
    }
}

impl Default for Watched {
    fn default() -> Self {
        Self(Cache::with_weighter(MAX_BYTES, BySize).into())
    }
}

impl Watched {
    pub fn by(&self, session: SessionId) -> Vec<String> {
        let sessions = self.sessions();
        (sessions.get(&session).into_iter().flatten().cloned()).collect()
    }

    fn edit<T>(&self, session: SessionId, change: impl FnOnce(&mut BTreeSet<String>) -> T) -> T {
        let mut sessions = self.sessions();
        let (_, mut uris) = sessions.remove(&session).unwrap_or_default();
        let outcome = change(&mut uris);
        if !uris.is_empty() {
            sessions.insert(session, uris);
        }
        outcome
    }

    fn sessions(&self) -> MutexGuard<'_, Sessions> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn subscribe(asked: Asked) -> Result<Served, ErrorData> {
    let (uri, context) = (asked.uri()?, asked.context);
    (asked.content().version(uri)).ok_or_else(|| asked.not_found(uri))?;
    let lacking = || invalid("Subscribing needs a session: send initialize first");
    let session = context.session.ok_or_else(lacking)?;
    let is_listed = context.gateway.watched.edit(session.id, |uris| {
        uris.contains(uri) || uris.len() < MAX_WATCHED && uris.insert(uri.into())
    });
    match is_listed {
        true => Ok(success(asked.reply().finish())),
        false => Err(invalid(format!(
            "A session subscribes to at most {MAX_WATCHED} resources"
        ))),
    }
}

pub fn unsubscribe(asked: Asked) -> Result<Served, ErrorData> {
    let (uri, context) = (asked.uri()?, asked.context);
    if let Some(session) = context.session {
        context
            .gateway
            .watched
            .edit(session.id, |uris| uris.remove(uri));
    }
    Ok(success(asked.reply().finish()))
}
