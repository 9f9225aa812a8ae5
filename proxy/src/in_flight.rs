//! Requests that `notifications/cancelled` can still stop.

use std::collections::{HashMap, hash_map::Entry};

use futures_util::future::{AbortHandle, Abortable};
use parking_lot::Mutex;
use serde_json::value::RawValue;

use crate::session::SessionId;

/// A request id means something only within its session, so no caller can stop another's call.
type Key = (SessionId, Box<str>);

#[derive(Default)]
pub struct InFlight(Mutex<HashMap<Key, AbortHandle>>);

impl InFlight {
    /// Runs `work`, unless the request is cancelled first.
    pub async fn run<T>(
        &self,
        session: SessionId,
        request: &RawValue,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let key = (session, request.get().into());
        let (handle, registration) = AbortHandle::new_pair();
        let _listed = match self.0.lock().entry(key) {
            Entry::Vacant(place) => Some(Listed(self, place.insert_entry(handle).key().clone())),
            // A client that reuses an id can cancel only the first request with it.
            Entry::Occupied(_) => None,
        };
        Abortable::new(work, registration).await.ok()
    }

    pub fn cancel(&self, session: SessionId, request: &RawValue) {
        if let Some(handle) = self.0.lock().get(&(session, request.get().into())) {
            handle.abort();
        }
    }
}

/// Keeps a request listed until it ends or is dropped.
struct Listed<'a>(&'a InFlight, Key);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}
