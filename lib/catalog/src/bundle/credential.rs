//! The values of a SecretSource entry, and the header that they make.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderName, HeaderValue, header::AUTHORIZATION};
use serde::{Deserialize, Serialize};
use toolgate_crds::Sensitive;

/// Any value may hold `${env:NAME}`, which is expanded where the credential is used.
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
    pub cert_pem: Option<Sensitive>,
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

impl Credential {
    /// Whether it proves an identity. A CA alone does not.
    pub fn authenticates(&self) -> bool {
        self.token.is_some() || self.username.is_some() || self.password.is_some()
    }

    /// The header to send. A token takes priority over basic authentication.
    pub fn header(
        &self,
        mut env: impl FnMut(&str) -> Option<String>,
    ) -> Result<Option<(HeaderName, HeaderValue)>, CredentialError> {
        let (name, value) = if let Some(token) = expand("token", &self.token, &mut env)? {
            match expand("tokenHeader", &self.token_header, &mut env)? {
                Some(name) => (name.parse().or(Err(CredentialError::HeaderName))?, token),
                None => (AUTHORIZATION, format!("Bearer {token}")),
            }
        } else if self.authenticates() {
            let username = expand("username", &self.username, &mut env)?.unwrap_or_default();
            let password = expand("password", &self.password, &mut env)?.unwrap_or_default();
            if username.contains(':') {
                return Err(CredentialError::Colon);
            }
            let pair = BASE64_STANDARD.encode(format!("{username}:{password}"));
            (AUTHORIZATION, format!("Basic {pair}"))
        } else {
            return Ok(None);
        };
        let mut value = HeaderValue::try_from(value).or(Err(CredentialError::HeaderValue))?;
        value.set_sensitive(true);
        Ok(Some((name, value)))
    }

    /// `cert_pem`, expanded.
    pub fn ca_pem(
        &self,
        mut env: impl FnMut(&str) -> Option<String>,
    ) -> Result<Option<String>, CredentialError> {
        expand("certPem", &self.cert_pem, &mut env)
    }

    /// The environment variables that using it reads. Fails if no environment could make it work.
    pub fn variables(&self) -> Result<Vec<String>, CredentialError> {
        let mut names = Vec::new();
        let mut note = |name: &str| {
            names.push(name.to_owned());
            Some("x".to_owned())
        };
        self.header(&mut note)?;
        self.ca_pem(&mut note)?;
        Ok(names)
    }
}

/// Replaces each `${env:NAME}`, once: what a variable holds is never expanded in turn.
fn expand(
    field: &'static str,
    value: &Option<Sensitive>,
    env: &mut impl FnMut(&str) -> Option<String>,
) -> Result<Option<String>, CredentialError> {
    let Some(value) = value else { return Ok(None) };
    let mut pieces = value.expose().split("${");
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
    Ok(Some(text))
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
        let header = credential.header(|name| (name == "A").then(|| "${env:B}".to_owned()))?;
        Ok(header.map_or_else(String::new, |(name, value)| {
            format!("{name}: {}", value.to_str().unwrap())
        }))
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
