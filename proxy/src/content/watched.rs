//! What sessions have subscribed to with `resources/subscribe`. Only this replica knows.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use quick_cache::{Weighter, unsync::Cache};
use rmcp::ErrorData;

use super::{Asked, invalid, success};
use crate::{dispatch::Served, session::SessionId};

/// The URIs of one session or stream, each of which is looked up again at every reload.
const MAX_WATCHED_BYTES: usize = 64 << 10;
/// Sessions never end, so past this the least active are forgotten.
const MAX_BYTES: u64 = 32 << 20;

type Sessions = Cache<SessionId, BTreeSet<String>, BySize>;

pub struct Watched(Mutex<Sessions>);

struct BySize;

impl Weighter<SessionId, BTreeSet<String>> for BySize {
    fn weight(&self, _: &SessionId, uris: &BTreeSet<String>) -> u64 {
        (384 + 2 * uris.iter().map(|uri| weight(uri)).sum::<usize>()) as u64
    }
}

fn weight(uri: &str) -> usize {
    uri.len().max(64)
}

/// How many of these, from the first, one session or stream may subscribe to.
pub fn room_for<'a>(uris: impl IntoIterator<Item = &'a str>) -> usize {
    let mut total = 0;
    let fits = |uri: &&str| {
        total += weight(uri);
        total <= MAX_WATCHED_BYTES
    };
    uris.into_iter().take_while(fits).count()
}

impl Default for Watched {
    fn default() -> Self {
        Self(Cache::with_weighter(MAX_BYTES, BySize).into())
    }
}

impl Watched {
    pub fn by(&self, session: SessionId) -> Vec<String> {
        let sessions = self.0.lock();
        (sessions.get(&session).into_iter().flatten().cloned()).collect()
    }

    fn edit<T>(&self, session: SessionId, change: impl FnOnce(&mut BTreeSet<String>) -> T) -> T {
        let mut sessions = self.0.lock();
        let (_, mut uris) = sessions.remove(&session).unwrap_or_default();
        let outcome = change(&mut uris);
        if !uris.is_empty() {
            sessions.insert(session, uris);
        }
        outcome
    }
}

pub fn subscribe(asked: Asked) -> Result<Served, ErrorData> {
    let (uri, context) = (asked.uri()?, asked.context);
    (asked.content().version(uri)).ok_or_else(|| asked.not_found(uri))?;
    let lacking = || invalid("Subscribing needs a session: send initialize first");
    let session = context.session.ok_or_else(lacking)?;
    let is_listed = context.gateway.watched.edit(session.id, |uris| {
        let fits = room_for(uris.iter().map(String::as_str).chain([uri])) > uris.len();
        uris.contains(uri) || fits && uris.insert(uri.into())
    });
    match is_listed {
        true => Ok(success(asked.reply().finish())),
        false => Err(invalid(format!(
            "A session subscribes to at most {} KiB of URIs",
            MAX_WATCHED_BYTES >> 10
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
