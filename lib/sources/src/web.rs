//! Documents over HTTP: credentials, and conditional requests.

use std::collections::HashMap;

use bytes::Bytes;
use http::{
    HeaderMap, Request, Response, StatusCode,
    header::{DATE, ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED},
};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tokio::sync::OnceCell;
use toolgate_catalog::{
    BackendRequest, Credential, LoadError, MAX_DOCUMENT_BYTES, Proof, Transport, grpc_address,
};
use toolgate_crds::Sensitive;
use toolgate_outbound::{Client, GrpcLimits, Options};
use url::Url;

use crate::{Error, Place, TIMEOUT};

/// The documents of the last read, each with the headers that ask whether it has changed.
pub(crate) type Cache = HashMap<Url, (HeaderMap, Bytes)>;

pub(crate) struct Web<'a> {
    /// The URL of the first document, as it is requested.
    address: Url,
    /// That URL without its query, which may be a credential. The description knows only this one.
    entry: Url,
    credential: Option<Proof>,
    options: Options,
    client: OnceCell<Client>,
    previous: &'a Cache,
    next: Mutex<Cache>,
}

/// How to connect with a credential whose variables have been expanded.
pub fn client_options(credential: &Credential, allow_loopback: bool) -> Options {
    let text = |pem: &Option<Sensitive>| pem.as_ref().map(|pem| pem.expose().to_owned());
    Options {
        allow_loopback,
        ca_pem: text(&credential.cert_pem),
        identity: text(&credential.client_cert_pem).zip(text(&credential.client_key_pem)),
    }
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
        let credential = credential.expanded(|name| std::env::var(name).ok())?;
        address.set_fragment(None);
        let mut entry = address.clone();
        entry.set_query(None);
        Ok(Self {
            address,
            entry,
            credential: credential.fixed_proof()?,
            options: client_options(&credential, allow_loopback),
            client: OnceCell::new(),
            previous,
            next: Mutex::default(),
        })
    }

    pub fn entry(&self) -> &Url {
        &self.entry
    }

    pub fn finish(self) -> Cache {
        self.next.into_inner()
    }

    async fn client(&self) -> Result<&Client, LoadError> {
        let new = async || Client::new(self.options.clone());
        self.client.get_or_try_init(new).await.map_err(unavailable)
    }

    /// Asks the server at the entry URL about itself, with the credential.
    pub async fn call(&self, call: BackendRequest) -> Result<Response<Bytes>, LoadError> {
        let is_grpc = call.transport != Transport::Http;
        let mut target = self.address.to_string();
        if is_grpc {
            target = grpc_address(self.entry.as_str().trim_end_matches('/')) + &call.path_and_query;
        }
        let mut headers = call.headers;
        if let Some(proof) = &self.credential {
            proof.apply(&mut headers, &mut target);
        }
        let mut request = Request::post(target).body(call.body).map_err(unavailable)?;
        *request.headers_mut() = headers;
        let limits = GrpcLimits {
            deadline: tokio::time::Instant::now() + TIMEOUT,
            max_bytes: MAX_DOCUMENT_BYTES,
            max_messages: None,
        };
        let client = self.client().await?;
        let response = match is_grpc {
            true => client.send_grpc(request, limits).await,
            false => client.send(request, limits.max_bytes).await,
        };
        response.map_err(unavailable)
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
        let mut target = url.to_string();
        if let Some(proof) = self
            .credential
            .as_ref()
            .filter(|_| url.origin() == self.address.origin())
        {
            proof.apply(&mut headers, &mut target);
        }
        let target = Url::parse(&target).map_err(unavailable)?;
        let response = self
            .client()
            .await?
            .fetch(&target, headers, MAX_DOCUMENT_BYTES);
        let response = response.await.map_err(unavailable)?;
        let (conditions, body) = match (response.status(), known) {
            (StatusCode::OK, _) => (conditions(response.headers()), response.into_body()),
            (StatusCode::NOT_MODIFIED, Some(known)) => known.clone(),
            (status, _) => return Err(refusal(status)),
        };
        if !conditions.is_empty() {
            let mut next = self.next.lock();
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

fn unavailable(cause: impl ToString) -> LoadError {
    LoadError::Unavailable(cause.to_string())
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
