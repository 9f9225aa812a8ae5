//! The values of a SecretSource entry, and what they make a request carry.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderName, HeaderValue, header::AUTHORIZATION};
use serde::{Deserialize, Serialize};
use toolgate_crds::{AuthMethod, OAuth2Client, Sensitive};
use url::form_urlencoded;

use crate::request::component;

/// Any sensitive value may hold `${env:NAME}`, until it is [`expanded`](Self::expanded).
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Credential {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<Sensitive>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Sensitive>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<Sensitive>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_header: Option<Sensitive>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_query_param: Option<Sensitive>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert_pem: Option<Sensitive>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_cert_pem: Option<Sensitive>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_key_pem: Option<Sensitive>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oauth2_client: Option<OAuth2Client>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth_method: Option<AuthMethod>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub use_elicitation: bool,
}

/// Names fields and variables, never their values.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CredentialError {
    #[error("the environment variable {0} is not set")]
    Unset(String),
    #[error("{0} has a ${{scheme:...}} placeholder other than ${{env:NAME}}")]
    Placeholder(&'static str),
    #[error("tokenHeader is not a valid header name")]
    HeaderName,
    #[error("token has a character that a header cannot hold, such as a line break")]
    HeaderValue,
    #[error("username has a colon, which basic authentication cannot send")]
    Colon,
}

/// A secret in the place where a request carries it.
#[derive(Clone, PartialEq)]
pub enum Proof {
    Header(HeaderName, HeaderValue),
    Query(String, Sensitive),
}

impl Credential {
    /// Whether requests prove an identity with it. A CA alone does not.
    pub fn authenticates(&self) -> bool {
        self.has_fixed_proof() || self.obtains_tokens() || self.client_cert_pem.is_some()
    }

    pub fn has_fixed_proof(&self) -> bool {
        self.token.is_some() || self.username.is_some() || self.password.is_some()
    }

    pub fn obtains_tokens(&self) -> bool {
        self.use_elicitation || self.oauth2_client.is_some()
    }

    pub fn expanded(
        &self,
        mut env: impl FnMut(&str) -> Option<String>,
    ) -> Result<Self, CredentialError> {
        let mut all = self.clone();
        let (id, secret) = (all.oauth2_client.as_mut())
            .map(|client| (&mut client.client_id, client.client_secret.as_mut()))
            .unzip();
        for (field, value) in [
            ("username", all.username.as_mut()),
            ("password", all.password.as_mut()),
            ("token", all.token.as_mut()),
            ("tokenHeader", all.token_header.as_mut()),
            ("tokenQueryParam", all.token_query_param.as_mut()),
            ("certPem", all.cert_pem.as_mut()),
            ("clientCertPem", all.client_cert_pem.as_mut()),
            ("clientKeyPem", all.client_key_pem.as_mut()),
            ("clientId", id),
            ("clientSecret", secret.flatten()),
        ] {
            if let Some(value) = value {
                *value = expand(field, value.expose(), &mut env)?.into();
            }
        }
        Ok(all)
    }

    /// The environment variables that using it reads. Fails if no environment could make it work.
    pub fn variables(&self) -> Result<Vec<String>, CredentialError> {
        let mut names = Vec::new();
        let trial = self.expanded(|name| {
            names.push(name.to_owned());
            Some("x".to_owned())
        })?;
        trial.fixed_proof()?;
        trial.proof_of("x")?;
        Ok(names)
    }

    /// What every request carries. A token takes priority over basic authentication.
    pub fn fixed_proof(&self) -> Result<Option<Proof>, CredentialError> {
        if let Some(token) = &self.token {
            return self.proof_of(token.expose()).map(Some);
        }
        let text = |value: &Option<Sensitive>| value.clone().unwrap_or_default();
        let (username, password) = (text(&self.username), text(&self.password));
        (self.has_fixed_proof())
            .then(|| Proof::basic(username.expose(), password.expose()))
            .transpose()
    }

    /// Puts a token, however it was obtained, where this credential's tokens go.
    pub fn proof_of(&self, token: &str) -> Result<Proof, CredentialError> {
        match (&self.token_query_param, &self.token_header) {
            (Some(name), _) => Ok(Proof::Query(name.expose().to_owned(), token.into())),
            (None, Some(name)) => {
                let name = name.expose().parse().or(Err(CredentialError::HeaderName))?;
                Proof::header(name, token.to_owned())
            }
            (None, None) => Proof::header(AUTHORIZATION, format!("Bearer {token}")),
        }
    }
}

impl Proof {
    pub fn basic(username: &str, password: &str) -> Result<Self, CredentialError> {
        if username.contains(':') {
            return Err(CredentialError::Colon);
        }
        let pair = BASE64_STANDARD.encode(format!("{username}:{password}"));
        Self::header(AUTHORIZATION, format!("Basic {pair}"))
    }

    fn header(name: HeaderName, value: String) -> Result<Self, CredentialError> {
        let mut value = HeaderValue::try_from(value).or(Err(CredentialError::HeaderValue))?;
        value.set_sensitive(true);
        Ok(Self::Header(name, value))
    }

    /// Adds it to a request, in place of anything else of its name. `target` is a URL or a path.
    pub fn apply(&self, headers: &mut http::HeaderMap, target: &mut String) {
        match self {
            Self::Header(name, value) => _ = headers.insert(name, value.clone()),
            Self::Query(name, value) => {
                let (path, query) = target.split_once('?').unwrap_or((target, ""));
                let is_other = |pair: &&str| {
                    let mut parsed = form_urlencoded::parse(pair.as_bytes());
                    parsed
                        .next()
                        .is_some_and(|(key, _)| !key.eq_ignore_ascii_case(name))
                };
                let own = format!("{}={}", component(name), component(value.expose()));
                let pairs: Vec<_> = query.split('&').filter(is_other).chain([&*own]).collect();
                *target = format!("{path}?{}", pairs.join("&"));
            }
        }
    }

    /// The parts of it that a server might quote back.
    pub fn secrets(&self) -> Vec<String> {
        let value = match self {
            Self::Query(_, value) => return vec![value.expose().to_owned()],
            Self::Header(_, value) => String::from_utf8_lossy(value.as_bytes()),
        };
        let (scheme, secret) = value.split_once(' ').unwrap_or(("", &value));
        let pair = BASE64_STANDARD
            .decode(secret)
            .ok()
            .filter(|_| scheme == "Basic");
        let pair = pair.and_then(|pair| String::from_utf8(pair).ok());
        // Some APIs take their key as the user name.
        let inner = pair.as_ref().and_then(|pair| match pair.split_once(':')? {
            (key, password) if password.len() <= 1 => Some(key),
            (_, password) => Some(password),
        });
        [secret]
            .into_iter()
            .chain(inner)
            .map(str::to_owned)
            .collect()
    }
}

/// Replaces each `${env:NAME}`, once: what a variable holds is never expanded in turn.
fn expand(
    field: &'static str,
    value: &str,
    env: &mut impl FnMut(&str) -> Option<String>,
) -> Result<String, CredentialError> {
    let mut pieces = value.split("${");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match placeholder(piece) {
            Some(("env", name, rest)) if is_word(name) => {
                text += &env(name).ok_or_else(|| CredentialError::Unset(name.to_owned()))?;
                text += rest;
            }
            Some(_) => return Err(CredentialError::Placeholder(field)),
            None => text.extend(["${", piece]),
        }
    }
    Ok(text)
}

/// Splits `scheme:name}rest`.
fn placeholder(text: &str) -> Option<(&str, &str, &str)> {
    let (inside, rest) = text.split_once('}')?;
    let (scheme, name) = inside.split_once(':')?;
    is_word(scheme).then_some((scheme, name, rest))
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(yaml: &str) -> Result<String, CredentialError> {
        let credential: Credential = serde_saphyr::from_str(yaml).unwrap();
        let expanded = credential.expanded(|name| (name == "A").then(|| "${env:B}".to_owned()))?;
        Ok(match expanded.fixed_proof()? {
            Some(Proof::Header(name, value)) => format!("{name}: {}", value.to_str().unwrap()),
            _ => String::new(),
        })
    }

    #[test]
    fn a_query_key_replaces_every_argument_of_its_name() {
        let mut target = "/a?k%65y=1&b=%2C&KEY=2".to_owned();
        Proof::Query("key".into(), "a&b".into()).apply(&mut http::HeaderMap::new(), &mut target);
        assert_eq!(target, "/a?b=%2C&key=a%26b");
    }

    #[test]
    fn each_kind_of_credential_makes_its_header() {
        for (yaml, expected) in [
            ("{token: t, username: u}", "authorization: Bearer t"),
            ("{token: t, tokenHeader: X-Key}", "x-key: t"),
            ("{username: u, password: p}", "authorization: Basic dTpw"),
            ("{certPem: c}", ""),
            ("{token: 'a${env:A}b'}", "authorization: Bearer a${env:B}b"),
            ("{token: 'a${b}${'}", "authorization: Bearer a${b}${"),
        ] {
            assert_eq!(header(yaml).unwrap(), expected);
        }
    }

    #[test]
    fn a_credential_that_cannot_be_sent_is_an_error() {
        for (yaml, expected) in [
            ("{token: '${env:B}'}", CredentialError::Unset("B".into())),
            (
                "{token: '${file:/a}'}",
                CredentialError::Placeholder("token"),
            ),
            ("{token: \"a\\nb\"}", CredentialError::HeaderValue),
            ("{token: t, tokenHeader: a b}", CredentialError::HeaderName),
            ("{username: 'a:b'}", CredentialError::Colon),
        ] {
            assert_eq!(header(yaml), Err(expected));
        }
    }
}
