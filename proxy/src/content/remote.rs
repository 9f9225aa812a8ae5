//! Reads `remoteContent`, through a cache that does as the content's host says.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{
    HeaderMap, HeaderValue, Response, StatusCode,
    header::{CONTENT_TYPE, ETAG, IF_NONE_MATCH},
};
use quick_cache::{Weighter, sync::Cache};
use toolgate_catalog::{Artifacts, Proof};
use toolgate_outbound::{Client, Error};
use url::Url;

use crate::{
    BuildError, Gateway,
    answer::Answer,
    cache_control::CacheControl,
    context::Context,
    credentials::{Credentials, expanded},
    failure::{Failure, FailureKind},
};

const TIMEOUT: Duration = Duration::from_secs(10);
/// However long the plan's `ttlMs`, a host is asked again after this.
pub const LONGEST_COPY: Duration = Duration::from_hours(24);
/// For each Exposition.
const CACHE_BYTES: u64 = 16 << 20;

pub struct Remote {
    /// By `remoteSecret`.
    readers: HashMap<Option<String>, Reader>,
    cache: OnceLock<Cache<Key, Kept, BySize>>,
}

struct Reader {
    client: Arc<Client>,
    credentials: Credentials,
}

/// A `remoteSecret` and a URL.
type Key = (Option<String>, Url);

#[derive(Clone)]
struct Kept {
    body: Bytes,
    media_type: Option<HeaderValue>,
    tag: Option<HeaderValue>,
    fresh_until: Instant,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Key, Kept> for BySize {
    fn weight(&self, (_, url): &Key, kept: &Kept) -> u64 {
        (512 + url.as_str().len() + kept.body.len()) as u64
    }
}

impl Remote {
    pub fn new(gateway: &Gateway, artifacts: &Artifacts) -> Result<Self, BuildError> {
        let named = artifacts.secrets.iter();
        let named = named.map(|(name, credential)| (Some(name.clone()), Some(credential.clone())));
        let reader = |(name, credential)| {
            let credential = expanded(&credential)?;
            let client = gateway.client(&credential)?;
            let credentials = Credentials::new(gateway, credential)?;
            Ok((
                name,
                Reader {
                    client,
                    credentials,
                },
            ))
        };
        let readers: Result<_, BuildError> = named.chain([(None, None)]).map(reader).collect();
        Ok(Self {
            readers: readers?,
            cache: OnceLock::new(),
        })
    }

    /// A document of any status, as text or bytes.
    pub async fn answer(
        &self,
        context: &Context<'_>,
        url: &Url,
        secret: Option<&str>,
    ) -> Result<Answer, Failure> {
        let limit = context.server.limits.response_bytes;
        let response = self.get(context, url, secret, limit).await?;
        let mut answer = Answer::decode(response.into());
        let credentials = &self.reader(secret)?.credentials;
        if let Some(lent) = credentials.proof(context).await? {
            lent.redact(&mut answer);
        }
        Ok(answer)
    }

    /// A document of any status, as bytes. Only a successful one is redacted.
    pub async fn get(
        &self,
        context: &Context<'_>,
        url: &Url,
        secret: Option<&str>,
        max_bytes: usize,
    ) -> Result<Response<Bytes>, Failure> {
        let cache = (self.cache).get_or_init(|| Cache::with_weighter(64, CACHE_BYTES, BySize));
        let key = (secret.map(String::from), url.clone());
        let known = cache.get(&key).filter(|kept| kept.body.len() <= max_bytes);
        if let Some(kept) = known
            .as_ref()
            .filter(|kept| Instant::now() < kept.fresh_until)
        {
            return Ok(kept.response());
        }
        let reader = self.reader(secret)?;
        let lent = reader.credentials.proof(context).await?;
        let tag = known.as_ref().and_then(|kept| kept.tag.clone());
        let proof = lent.as_ref().map(|lent| &lent.proof);
        let response = fetch(context, &reader.client, url, proof, tag, max_bytes).await?;
        let headers = response.headers();
        // A header's value is a view of the connection's buffer, which is not to be kept alive.
        let header = |name| HeaderValue::from_bytes(headers.get(name)?.as_bytes()).ok();
        let mut kept = match (response.status(), known, lent) {
            (StatusCode::NOT_MODIFIED, Some(known), _) => known,
            (StatusCode::OK, _, lent) => {
                let body = Bytes::copy_from_slice(response.body());
                Kept {
                    body: lent.iter().fold(body, |body, lent| lent.redact_file(body)),
                    media_type: header(CONTENT_TYPE),
                    tag: header(ETAG),
                    fresh_until: Instant::now(),
                }
            }
            (status, _, lent) => {
                cache.remove(&key);
                if let Some(lent) = lent.filter(|_| status == StatusCode::UNAUTHORIZED) {
                    reader.credentials.discard(context, &lent).await;
                }
                return Ok(response);
            }
        };
        let longest = Duration::from_millis(context.server.cache_ms).min(LONGEST_COPY);
        let lifetime = CacheControl::of(headers).lifetime();
        match lifetime.filter(|lifetime| kept.tag.is_some() || !lifetime.is_zero()) {
            Some(lifetime) => {
                kept.fresh_until = Instant::now() + lifetime.min(longest);
                cache.insert(key, kept.clone());
            }
            None => _ = cache.remove(&key),
        }
        Ok(kept.response())
    }

    fn reader(&self, secret: Option<&str>) -> Result<&Reader, Failure> {
        let missing = || Failure::new(FailureKind::Internal, "The remoteSecret is missing");
        (self.readers.get(&secret.map(String::from))).ok_or_else(missing)
    }
}

impl Kept {
    fn response(&self) -> Response<Bytes> {
        let mut response = Response::new(self.body.clone());
        let media_type = self.media_type.clone().map(|value| (CONTENT_TYPE, value));
        response.headers_mut().extend(media_type);
        response
    }
}

/// No message holds the URL, whose query may be a credential.
async fn fetch(
    context: &Context<'_>,
    client: &Client,
    url: &Url,
    proof: Option<&Proof>,
    tag: Option<HeaderValue>,
    max_bytes: usize,
) -> Result<Response<Bytes>, Failure> {
    let mut headers = HeaderMap::from_iter(tag.map(|tag| (IF_NONE_MATCH, tag)));
    let mut target = url.to_string();
    if let Some(proof) = proof {
        proof.apply(&mut headers, &mut target);
    }
    let exchange = async {
        let target = Url::parse(&target).map_err(|error| Error::Url(error.to_string()))?;
        client.fetch(&target, headers, max_bytes).await
    };
    let (kind, cause) = match tokio::time::timeout(TIMEOUT, exchange).await {
        Ok(Ok(response)) => return Ok(response),
        Ok(Err(error @ Error::TooLarge(_))) => (FailureKind::OutputTooLarge, error.to_string()),
        Ok(Err(error @ Error::Refused(_))) => (FailureKind::Unreachable, error.to_string()),
        Ok(Err(error)) => {
            context.warn(&format!("remoteContent cannot be read: {error}"));
            (
                FailureKind::Backend,
                "its host gave no usable answer".into(),
            )
        }
        Err(_) => (
            FailureKind::Timeout,
            format!("it timed out after {} s", TIMEOUT.as_secs()),
        ),
    };
    Err(Failure::new(
        kind,
        format!("The content cannot be read: {cause}"),
    ))
}
