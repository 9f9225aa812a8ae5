//! Documents over HTTP: credentials, and conditional requests.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use bytes::Bytes;
use http::{
    HeaderMap, StatusCode,
    header::{DATE, ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED},
};
use percent_encoding::percent_decode_str;
use tokio::sync::OnceCell;
use toolgate_catalog::{Credential, LoadError, MAX_DOCUMENT_BYTES};
use toolgate_outbound::{Client, Options};
use url::Url;

use crate::{Error, Place};

/// The documents of the last read, each with the headers that ask whether it has changed.
pub(crate) type Cache = HashMap<Url, (HeaderMap, Bytes)>;

pub(crate) struct Web<'a> {
    /// The URL of the first document, as it is requested.
    address: Url,
    /// That URL without its query, which may be a credential. The description knows only this one.
    entry: Url,
    credential: HeaderMap,
    options: Options,
    client: OnceCell<Client>,
    previous: &'a Cache,
    next: Mutex<Cache>,
}

impl<'a> Web<'a> {
    pub fn new(
        place: &Place,
        mut address: Url,
        credential: Option<&Credential>,
        previous: &'a Cache,
    ) -> Result<Self, Error> {
        let mut credential = credential.cloned().unwrap_or_default();
        take_user(&mut address, &mut credential);
        let allow_loopback = match place {
            Place::Files(_) => true,
            Place::Cluster { allow_loopback } => match credential.variables()?.pop() {
                Some(name) => return Err(Error::Environment(name)),
                None => *allow_loopback,
            },
        };
        let env = |name: &str| std::env::var(name).ok();
        address.set_fragment(None);
        let mut entry = address.clone();
        entry.set_query(None);
        Ok(Self {
            address,
            entry,
            credential: credential.header(env)?.into_iter().collect(),
            options: Options {
                allow_loopback,
                ca_pem: credential.ca_pem(env)?,
            },
            client: OnceCell::new(),
            previous,
            next: Mutex::default(),
        })
    }

    pub fn entry(&self) -> &Url {
        &self.entry
    }

    pub fn finish(self) -> Cache {
        self.next
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn get(&self, url: &Url) -> Result<Bytes, LoadError> {
        let url = if *url == self.entry {
            &self.address
        } else {
            url
        };
        let known = self.previous.get(url);
        let mut headers = known
            .map(|(conditions, _)| conditions.clone())
            .unwrap_or_default();
        if url.origin() == self.address.origin() {
            headers.extend(self.credential.clone());
        }
        let response = async {
            let client = self
                .client
                .get_or_try_init(async || Client::new(self.options.clone()));
            client.await?.fetch(url, headers, MAX_DOCUMENT_BYTES).await
        };
        let response = response
            .await
            .map_err(|error| LoadError::Unavailable(error.to_string()))?;
        let (conditions, body) = match (response.status(), known) {
            (StatusCode::OK, _) => (conditions(response.headers()), response.into_body()),
            (StatusCode::NOT_MODIFIED, Some(known)) => known.clone(),
            (status, _) => return Err(refusal(status)),
        };
        if !conditions.is_empty() {
            let mut next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
            next.insert(url.clone(), (conditions, body.clone()));
        }
        Ok(body)
    }
}

/// Moves `user:password@` out of the URL, and into the credential unless that has its own.
fn take_user(url: &mut Url, credential: &mut Credential) {
    if url.username().is_empty() && url.password().is_none() {
        return;
    }
    if !credential.authenticates() {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into();
        credential.username = Some(decode(url.username()));
        credential.password = url.password().map(decode);
    }
    // These fail only for URLs that cannot have a user.
    let _ = url.set_username("");
    let _ = url.set_password(None);
}

fn conditions(answer: &HeaderMap) -> HeaderMap {
    let etag = answer.get(ETAG).map(|tag| (IF_NONE_MATCH, tag.clone()));
    // A date counts whole seconds, so it misses a second change within the current one.
    let modified = answer
        .get(LAST_MODIFIED)
        .filter(|date| answer.get(DATE) != Some(date));
    etag.or(modified.map(|date| (IF_MODIFIED_SINCE, date.clone())))
        .into_iter()
        .collect()
}

fn refusal(status: StatusCode) -> LoadError {
    let cause = format!("the host answered {status}");
    match status.as_u16() {
        404 | 410 => LoadError::NotFound(cause),
        401 | 403 => LoadError::Unavailable(format!(
            "{cause}; give the Service a secretRef with a credential that the host accepts"
        )),
        _ => LoadError::Unavailable(cause),
    }
}
