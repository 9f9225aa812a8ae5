//! Checks access tokens, as an OAuth 2.1 resource server.

use std::{collections::HashSet, sync::Arc};

use jsonwebtoken::{Header, Validation, get_current_timestamp};
use quick_cache::sync::Cache;
use serde_json::{Map, Value, json};
use toolgate_catalog::{Credential, CredentialError, Endpoint, Identity};
use toolgate_crds::OAuth2Configuration;
use toolgate_outbound::Client;

use super::{Denial, Issuer};
use crate::{
    PublicUrl,
    caller::{Caller, Token},
    keys::fingerprint,
};

const MAX_TOKEN_BYTES: usize = 32 * 1024;
const REMEMBERED_TOKENS: usize = 4096;
/// How far an issuer's clock may be ahead, in seconds. An expired token gets no such allowance.
const CLOCK_SKEW: u64 = 30;

type Claims = Map<String, Value>;

pub struct ResourceServer {
    pub configuration: OAuth2Configuration,
    /// What clients are told to ask for. A tool that they lack the scopes for is hidden from them,
    /// so they would never learn to ask for more.
    pub useful_scopes: Vec<String>,
    issuers: Vec<Arc<Issuer>>,
    credential: Credential,
    service_id: String,
    /// Tokens whose signature was good. It goes with the plan, as does all that it concluded.
    verified: Cache<String, Arc<Verified>>,
}

struct Verified {
    caller: Arc<Caller>,
    issuer: usize,
    /// The fingerprint of the keys that it was checked against.
    keys: String,
}

impl ResourceServer {
    pub fn new(
        configuration: &OAuth2Configuration,
        credential: &Credential,
        client: Arc<Client>,
        service_id: &str,
        endpoint: &Endpoint,
    ) -> Result<Self, CredentialError> {
        let scopes = configuration.scopes.iter().chain(endpoint.scopes());
        let mut seen = HashSet::new();
        let issuer = |name: &String| Issuer::new(name, configuration, credential, client.clone());
        Ok(Self {
            issuers: configuration
                .authorization_servers
                .iter()
                .map(|name| issuer(name).map(Arc::new))
                .collect::<Result<_, _>>()?,
            useful_scopes: scopes
                .filter(|scope| seen.insert(*scope))
                .cloned()
                .collect(),
            configuration: configuration.clone(),
            credential: credential.clone(),
            service_id: service_id.to_owned(),
            verified: Cache::new(REMEMBERED_TOKENS),
        })
    }

    /// Keeps the keys that are known, unless the way to the issuers has changed.
    pub fn take_over(&mut self, before: &Self) {
        if self.configuration == before.configuration && self.credential == before.credential {
            self.issuers.clone_from(&before.issuers);
        }
    }

    pub fn issuer(&self, name: &str) -> Option<&Issuer> {
        let mut issuers = self.issuers.iter().map(Arc::as_ref);
        issuers.find(|issuer| issuer.name == name)
    }

    /// RFC 9728.
    pub fn metadata(&self, resource: String) -> Value {
        let configuration = &self.configuration;
        let mut metadata = json!({
            "resource": resource,
            "authorization_servers": configuration.authorization_servers,
            "bearer_methods_supported": ["header"],
        });
        if let Some(url) = &configuration.jwks_uri {
            metadata["jwks_uri"] = url.as_str().into();
        }
        if !self.useful_scopes.is_empty() {
            metadata["scopes_supported"] = json!(self.useful_scopes);
        }
        metadata
    }

    /// The holder of a token, if it is good for the endpoint at `path`.
    pub async fn admit(
        &self,
        endpoint: &Endpoint,
        token: &str,
        public: &PublicUrl,
        path: &str,
    ) -> Result<Arc<Caller>, Denial> {
        let known = self.verified.get(token);
        let caller = match known.filter(|known| self.issuers[known.issuer].still_has(&known.keys)) {
            Some(known) => known.caller.clone(),
            None => Box::pin(self.verify(endpoint, token)).await?,
        };
        if caller
            .token
            .as_ref()
            .is_none_or(|token| token.expires <= get_current_timestamp())
        {
            return Err(Denial::InvalidToken);
        }
        let (identity, configuration) = (&caller.identity, &self.configuration);
        let is_here = |url: &str| public.names(url, path);
        let is_static = |name: &str| configuration.static_audiences.iter().any(|a| a == name);
        let claim = |name| identity.claims.get(name);
        if !texts(claim("aud")).any(|audience| is_here(audience) || is_static(audience)) {
            Err(Denial::WrongAudience)
        } else if claim("resource").is_some() && !texts(claim("resource")).any(is_here) {
            Err(Denial::WrongResource)
        } else if claim("serviceId").is_some_and(|id| *id != *self.service_id) {
            Err(Denial::WrongService)
        } else if !configuration
            .scopes
            .iter()
            .all(|scope| identity.holds(scope))
        {
            Err(Denial::MissingScope)
        } else {
            Ok(caller)
        }
    }

    async fn verify(&self, endpoint: &Endpoint, token: &str) -> Result<Arc<Caller>, Denial> {
        // Read unchecked, only to learn whose keys to check it with.
        let claimed = (token.len() <= MAX_TOKEN_BYTES)
            .then(|| jsonwebtoken::dangerous::insecure_decode::<Claims>(token).ok())
            .flatten()
            .ok_or(Denial::MalformedToken)?;
        let header = claimed.header;
        // A token with `cnf` is good only with a proof of its holder's key, which nothing here checks.
        if !is_access_token(&header) || claimed.claims.contains_key("cnf") {
            return Err(Denial::InvalidToken);
        }
        let named = claimed.claims.get("iss").and_then(Value::as_str);
        let position = (self.issuers.iter())
            .position(|issuer| named == Some(&issuer.name))
            .ok_or(Denial::InvalidToken)?;
        let issuer = &self.issuers[position];

        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["exp", "sub", "aud"]);
        (validation.validate_aud, validation.validate_nbf) = (false, true);
        validation.leeway = CLOCK_SKEW;
        let decode = |key| jsonwebtoken::decode::<Claims>(token, key, &validation).ok();
        let keys = issuer
            .keys_for(&header)
            .await
            .ok_or(Denial::IssuerUnreachable)?;
        let claims = keys
            .candidates(&header)
            .find_map(decode)
            .ok_or(Denial::InvalidToken)?
            .claims;

        let number = |name| claims.get(name).and_then(Value::as_f64);
        let subject = claims
            .get("sub")
            .and_then(Value::as_str)
            .filter(|sub| !sub.is_empty());
        let (Some(subject), Some(expires), Some(_)) = (subject, number("exp"), number("iat"))
        else {
            return Err(Denial::InvalidToken);
        };
        let token = Token {
            text: token.to_owned(),
            issuer: issuer.name.clone(),
            user: fingerprint(&[&issuer.name, subject]),
            expires: expires as u64,
        };
        let lists = texts(claims.get("scope")).chain(texts(claims.get("scp")));
        let identity = Identity {
            subject: subject.to_owned(),
            scopes: lists
                .flat_map(str::split_whitespace)
                .map(str::to_owned)
                .collect(),
            claims,
            ..Identity::default()
        };
        let text = token.text.clone();
        let caller = Arc::new(Caller::new(endpoint, identity, Some(token)));
        let verified = Verified {
            caller: caller.clone(),
            issuer: position,
            keys: keys.fingerprint.clone(),
        };
        self.verified.insert(text, Arc::new(verified));
        Ok(caller)
    }
}

/// `typ` is a media type, whose `application/` may be left out (RFC 7515).
fn is_access_token(header: &Header) -> bool {
    let kind = header.typ.as_deref().unwrap_or("jwt").to_ascii_lowercase();
    matches!(kind.trim_start_matches("application/"), "jwt" | "at+jwt")
}

/// A claim that is a string or a list of them.
fn texts(claim: Option<&Value>) -> impl Iterator<Item = &str> {
    let items = match claim {
        Some(Value::Array(items)) => items.as_slice(),
        Some(lone) => std::slice::from_ref(lone),
        None => &[],
    };
    items.iter().filter_map(Value::as_str)
}
