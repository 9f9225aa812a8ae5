//! An authorization server: its metadata, and its signing keys as they rotate.

use std::{
    num::NonZero,
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http::{HeaderMap, Response};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, jwk::Jwk};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};
use toolgate_catalog::{Credential, CredentialError, Proof};
use toolgate_crds::{OAuth2Client, OAuth2Configuration};
use toolgate_outbound::Client;
use url::Url;

use crate::{
    cache_control::CacheControl,
    credentials::{OAuthClient, post},
    keys::fingerprint,
};

const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
const MAX_KEYS: usize = 100;
/// How long a withdrawn key can go unnoticed, unless the issuer's `max-age` is shorter.
const FRESH: Duration = Duration::from_secs(60);
const SHORTEST_FRESH: Duration = Duration::from_secs(1);
/// How much longer keys serve while they cannot be read again.
const GRACE: Duration = Duration::from_secs(600);
/// Made-up key ids must not turn the proxy against the issuer.
const READS: Quota =
    Quota::per_second(NonZero::new(1).unwrap()).allow_burst(NonZero::new(4).unwrap());

pub struct Issuer {
    pub name: String,
    jwks_uri: Option<Url>,
    client: Arc<Client>,
    /// Sent only to the origins that the plan itself names.
    proof: Option<Proof>,
    keys: ArcSwapOption<KeySet>,
    reading: Arc<Mutex<DefaultDirectRateLimiter>>,
    /// The plan's own client, or else the one that the proxy registered.
    sign_in: OnceCell<OAuth2Client>,
}

pub struct KeySet {
    keys: Vec<Key>,
    pub fingerprint: String,
    fresh_until: Instant,
}

struct Key {
    id: Option<String>,
    algorithm: Option<Value>,
    key: DecodingKey,
}

/// RFC 8414, and OpenID Connect Discovery.
#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    jwks_uri: Option<String>,
    authorization_endpoint: Option<String>,
    token_endpoint: Option<String>,
    registration_endpoint: Option<String>,
}

impl Issuer {
    pub fn new(
        name: &str,
        configuration: &OAuth2Configuration,
        credential: &Credential,
        client: Arc<Client>,
    ) -> Result<Self, CredentialError> {
        Ok(Self {
            name: name.to_owned(),
            jwks_uri: configuration
                .jwks_uri
                .as_ref()
                .and_then(|url| url.parse().ok()),
            client,
            proof: credential.fixed_proof()?,
            keys: ArcSwapOption::empty(),
            reading: Mutex::new(RateLimiter::direct(READS)).into(),
            sign_in: OnceCell::new_with(credential.oauth2_client.clone()),
        })
    }

    /// Whether the keys of this fingerprint are known to be the current ones.
    pub fn still_has(&self, fingerprint: &str) -> bool {
        let keys = self.keys.load();
        keys.as_ref()
            .is_some_and(|keys| keys.fingerprint == fingerprint && keys.is_fresh())
    }

    /// Reads the keys again if they are old or none fits `header`. One read runs at a time.
    pub async fn keys_for(self: &Arc<Self>, header: &Header) -> Option<Arc<KeySet>> {
        let usable = || {
            self.keys
                .load_full()
                .filter(|k| Instant::now() < k.fresh_until + GRACE)
        };
        let fitting = || usable().filter(|keys| keys.candidates(header).next().is_some());
        let settled = || fitting().filter(|keys| keys.is_fresh());
        if let Some(keys) = settled() {
            return Some(keys);
        }
        let reads = match (self.reading.clone().try_lock_owned(), fitting()) {
            (Ok(reads), _) => reads,
            (Err(_), Some(ageing)) => return Some(ageing),
            // It takes what the read under way gives, or requests would queue up to try in turn.
            (Err(_), None) => {
                drop(self.reading.lock().await);
                return usable();
            }
        };
        if settled().is_none() && reads.check().is_ok() {
            // Others wait for this read, so it must go on if its own caller leaves.
            let issuer = self.clone();
            let read = tokio::spawn(async move {
                let _reads = reads;
                match within_timeout(issuer.read_keys()).await {
                    Ok(keys) => issuer.keys.store(Some(Arc::new(keys))),
                    Err(why) => tracing::warn!(issuer = issuer.name, "cannot read the keys: {why}"),
                }
            });
            read.await.ok();
        }
        usable()
    }

    /// The client with which a user proves in a browser who they are (RFC 7591, if need be).
    pub async fn sign_in_client(&self, redirect_uri: &str) -> Result<OAuth2Client, String> {
        let metadata = within_timeout(self.metadata()).await?;
        let register = async {
            let endpoint = metadata.registration_endpoint.as_ref().ok_or(
                "the issuer registers no clients; name one through oauth2Configuration.secretRef",
            )?;
            let request = json!({
                "client_name": "toolgate",
                "redirect_uris": [redirect_uri],
                "token_endpoint_auth_method": "none",
                "grant_types": ["authorization_code"],
                "response_types": ["code"],
            });
            let (status, answer) = post(
                &self.client,
                endpoint,
                None,
                "application/json",
                request.to_string(),
            )
            .await?;
            let id = answer["client_id"].as_str();
            let client_id = id
                .ok_or(format!("registering a client gave {status}"))?
                .into();
            Ok::<_, String>(OAuth2Client {
                client_id,
                ..OAuth2Client::default()
            })
        };
        let mut client = self.sign_in.get_or_try_init(|| register).await?.clone();
        client.authorization_endpoint = client
            .authorization_endpoint
            .or(metadata.authorization_endpoint);
        client.token_endpoint = client.token_endpoint.or(metadata.token_endpoint);
        Ok(client)
    }

    pub fn oauth_client(&self, settings: OAuth2Client) -> OAuthClient {
        OAuthClient {
            http: self.client.clone(),
            settings,
        }
    }

    async fn read_keys(&self) -> Result<KeySet, String> {
        let response = self.get(self.keys_url().await?).await?;
        let max_age = CacheControl::of(response.headers()).max_age;
        let document: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let listed = document["keys"]
            .as_array()
            .ok_or("the answer is not a key set")?;
        Ok(KeySet {
            keys: listed.iter().filter_map(Key::new).take(MAX_KEYS).collect(),
            fingerprint: fingerprint(&[&document["keys"].to_string()]),
            fresh_until: Instant::now() + max_age.unwrap_or(FRESH).clamp(SHORTEST_FRESH, FRESH),
        })
    }

    async fn keys_url(&self) -> Result<Url, String> {
        if let Some(url) = &self.jwks_uri {
            return Ok(url.clone());
        }
        let is_as_secure = |url: &Url| url.scheme() == "https" || !self.name.starts_with("https:");
        let named = self.metadata().await?.jwks_uri;
        let url = named.and_then(|url| url.parse().ok()).filter(is_as_secure);
        url.ok_or_else(|| "its metadata has no usable jwks_uri".into())
    }

    async fn metadata(&self) -> Result<Metadata, String> {
        let issuer = Url::parse(&self.name).map_err(|error| error.to_string())?;
        let path = issuer.path().trim_end_matches('/');
        let mut cause = String::new();
        for place in [
            format!("/.well-known/oauth-authorization-server{path}"),
            format!("{path}/.well-known/openid-configuration"),
            format!("/.well-known/openid-configuration{path}"),
        ] {
            let mut url = issuer.clone();
            url.set_path(&place);
            match self
                .get(url)
                .await
                .map(|found| serde_json::from_slice::<Metadata>(found.body()))
            {
                Ok(Ok(metadata)) if metadata.issuer == self.name => return Ok(metadata),
                Ok(Ok(other)) => return Err(format!("its metadata is that of {:?}", other.issuer)),
                Ok(Err(_)) => cause = "the answer is not metadata".into(),
                Err(failed) => cause = failed,
            }
        }
        Err(format!("no metadata was found: {cause}"))
    }

    async fn get(&self, url: Url) -> Result<Response<Bytes>, String> {
        let mut named = Url::parse(&self.name)
            .ok()
            .into_iter()
            .chain(self.jwks_uri.clone());
        let trusted = named.any(|named| named.origin() == url.origin());
        let (mut headers, mut target) = (HeaderMap::new(), String::from(url));
        if let Some(proof) = self.proof.as_ref().filter(|_| trusted) {
            proof.apply(&mut headers, &mut target);
        }
        let url = Url::parse(&target).map_err(|error| error.to_string())?;
        match self.client.fetch(&url, headers, MAX_DOCUMENT_BYTES).await {
            Ok(response) if response.status().is_success() => Ok(response),
            Ok(response) => Err(format!("the answer was {}", response.status())),
            Err(error) => Err(error.to_string()),
        }
    }
}

impl KeySet {
    fn is_fresh(&self) -> bool {
        Instant::now() < self.fresh_until
    }

    /// The keys that may have signed a token with this header.
    pub fn candidates<'a>(&'a self, header: &'a Header) -> impl Iterator<Item = &'a DecodingKey> {
        let algorithm = json!(header.alg);
        let fits = move |key: &&Key| {
            (header.kid.is_none() || header.kid == key.id)
                && key.algorithm.as_ref().is_none_or(|own| *own == algorithm)
                && key.key.family() == header.alg.family()
        };
        self.keys.iter().filter(fits).map(|key| &key.key)
    }
}

impl Key {
    /// `None` for a key that is not for signatures, or that is a secret: anyone can read the set.
    fn new(listed: &Value) -> Option<Self> {
        let key = DecodingKey::from_jwk(&Jwk::deserialize(listed).ok()?).ok()?;
        let signs = listed.get("use").is_none_or(|purpose| purpose == "sig");
        (signs && key.family() != AlgorithmFamily::Hmac).then(|| Self {
            id: listed["kid"].as_str().map(str::to_owned),
            algorithm: listed.get("alg").cloned(),
            key,
        })
    }
}

async fn within_timeout<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let outcome = tokio::time::timeout(TIMEOUT, work).await;
    outcome.unwrap_or_else(|_| Err(format!("no answer came in {} s", TIMEOUT.as_secs())))
}
