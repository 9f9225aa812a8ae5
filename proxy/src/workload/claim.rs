//! The authority that one request brings, and what the authorizer made of it.

use std::sync::OnceLock;

use http::{HeaderMap, HeaderName, header::AUTHORIZATION};
use rmcp::ErrorData;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::OnceCell;

use crate::{auth::Guard, exposition::Server};

const ENVELOPE: HeaderName = HeaderName::from_static("toolgate-envelope");
/// A listing sends it once for each tool.
const MAX_ENVELOPE_BYTES: usize = 64 << 10;

/// It has no `Debug`, since an envelope is a credential.
#[derive(Default)]
pub struct Claim {
    from_headers: Option<Box<RawValue>>,
    envelope: OnceLock<Box<RawValue>>,
    /// For each offered tool, whether this caller may see it.
    pub(super) listed: OnceCell<Box<[bool]>>,
}

impl Claim {
    /// Removes the envelope from `headers`, so that no backend or handler can be given it.
    pub fn take(server: &Server, headers: &mut HeaderMap) -> Self {
        if server.authorizer.is_none() {
            return Self::default();
        }
        let mut take = |name: HeaderName| {
            let values = headers.get_all(&name).iter();
            let values = Vec::from_iter(values.map(|v| String::from_utf8_lossy(v.as_bytes())));
            let joined = values.join(", ");
            headers.remove(name).map(|_| joined)
        };
        let authorization = match server.guard {
            Guard::OAuth(_) => None,
            Guard::Open | Guard::Key(_) => take(AUTHORIZATION),
        };
        let text = take(ENVELOPE).or(authorization);
        Self {
            from_headers: text.and_then(|text| to_raw_value(&text).ok()),
            ..Self::default()
        }
    }

    /// Settles the envelope. That of the message's `_meta` comes before that of the headers.
    pub fn present(&self, from_meta: Option<&RawValue>) -> Result<(), ErrorData> {
        let given = (from_meta.or(self.from_headers.as_deref())).unwrap_or(RawValue::NULL);
        let cause = if given.get().len() > MAX_ENVELOPE_BYTES {
            format!("An envelope may have {MAX_ENVELOPE_BYTES} bytes")
        } else if self.envelope.get_or_init(|| given.to_owned()).get() != given.get() {
            "The messages of a batch must all have the same envelope".into()
        } else {
            return Ok(());
        };
        Err(ErrorData::invalid_params(cause, None))
    }

    pub(super) fn envelope(&self) -> &RawValue {
        self.envelope.get().map_or(RawValue::NULL, Box::as_ref)
    }

    /// Takes a position among the offered tools. None is listed until the authorizer has said so.
    pub fn lists(&self, position: usize) -> bool {
        (self.listed.get()).is_some_and(|listed| listed.get(position) == Some(&true))
    }
}
