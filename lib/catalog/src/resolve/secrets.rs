//! From references to credentials and API keys.

use toolgate_crds::{ConfigurationPlan, KeyRef, SecretSource, Sensitive};

use super::{Problem, Reason, Resolver, Subject, name};
use crate::{ApiKey, Credential};

/// Where the key of a plan with `apiKey: true` is kept, unless the plan brings its own.
pub fn generated_key(plan: &ConfigurationPlan) -> Option<KeyRef> {
    (plan.spec.api_key && plan.spec.api_key_secret_ref.is_none()).then(|| KeyRef {
        name: format!("{}-api-key", name(&plan.metadata)),
        key: "key".to_owned(),
    })
}

/// What is wrong with an entry, whatever it is used for.
fn fault(credential: &Credential) -> Option<&'static str> {
    let placed = [&credential.token_header, &credential.token_query_param].map(Option::is_some);
    let has_token = credential.token.is_some() || credential.obtains_tokens();
    Some(if *credential == Credential::default() {
        "the entry has no value; set token, username and password, or certPem, here or as keys in valuesFrom"
    } else if credential
        .token
        .as_ref()
        .is_some_and(|token| token.expose().is_empty())
    {
        "token is empty; give it a value"
    } else if placed == [true, true] {
        "set only one of tokenHeader and tokenQueryParam"
    } else if placed.contains(&true) && !has_token {
        "tokenHeader needs a token, and so does tokenQueryParam"
    } else if credential.client_cert_pem.is_some() != credential.client_key_pem.is_some() {
        "set both clientCertPem and clientKeyPem"
    } else if credential.use_elicitation
        && (credential.has_fixed_proof() || credential.auth_method.is_some())
    {
        "with useElicitation each user brings a token; remove token, username, password and authMethod"
    } else {
        return None;
    })
}

impl Resolver<'_> {
    /// The credential of the entry at `index` of a SecretSource.
    pub fn entry(&self, source: &SecretSource, index: usize) -> Result<Credential, Problem> {
        let entry = &source.spec.secrets[index];
        let path = format!("spec.secrets[{index}]");
        let from = entry.values_from.clone().unwrap_or_default();
        let value = |field: &str, key: &Option<String>, given: &Option<Sensitive>| match key {
            Some(key) => {
                let field = format!("{path}.valuesFrom.{field}Key");
                self.secret_text(source, &field, &from.secret_ref, key)
                    .map(|text| Some(text.into()))
            }
            None => Ok(given.clone()),
        };
        let mut credential = Credential {
            username: value("username", &from.username_key, &entry.username)?,
            password: value("password", &from.password_key, &entry.password)?,
            token: value("token", &from.token_key, &entry.token)?,
            token_header: value("tokenHeader", &from.token_header_key, &entry.token_header)?,
            token_query_param: entry.token_query_param.clone(),
            cert_pem: value("certPem", &from.cert_pem_key, &entry.cert_pem)?,
            client_cert_pem: value(
                "clientCertPem",
                &from.client_cert_pem_key,
                &entry.client_cert_pem,
            )?,
            client_key_pem: value(
                "clientKeyPem",
                &from.client_key_pem_key,
                &entry.client_key_pem,
            )?,
            oauth2_client: entry.oauth2_client_configuration.clone(),
            auth_method: entry.auth_method,
            use_elicitation: entry.use_elicitation,
        };
        if let Some(client) = &mut credential.oauth2_client {
            let key = &from.oauth2_client_secret_key;
            client.client_secret = value("oauth2ClientSecret", key, &client.client_secret)?;
        } else if from.oauth2_client_secret_key.is_some() || entry.auth_method.is_some() {
            let message = "authMethod and oauth2ClientSecretKey need an oauth2ClientConfiguration";
            return Err(source.invalid(&path, message));
        }
        if let Some(fault) = fault(&credential) {
            return Err(source.invalid(&path, fault));
        }
        credential
            .variables()
            .map_err(|error| source.invalid(&path, error.to_string()))?;
        Ok(credential)
    }

    /// The credential of the entry that `field` of `subject` names, if it names one.
    pub(super) fn credential(
        &self,
        subject: &impl Subject,
        field: &str,
        entry: &Option<String>,
    ) -> Result<Option<Credential>, Problem> {
        let Some(entry) = entry else { return Ok(None) };
        let Some([(source, index), others @ ..]) =
            self.entries.get(entry.as_str()).map(Vec::as_slice)
        else {
            return Err(subject.missing(field, format!("SecretSource entry {entry:?}")));
        };
        let credential = self.entry(source, *index)?;
        // Equal entries are harmless, and exist for a moment when a SecretSource is renamed.
        for (other, index) in others {
            if self.entry(other, *index)? != credential {
                let message = format!(
                    "SecretSources {:?} and {:?} both have an entry {entry:?}; rename one",
                    name(&source.metadata),
                    name(&other.metadata),
                );
                return Err(subject.invalid(field, message));
            }
        }
        Ok(Some(credential))
    }

    pub(super) fn api_key(&self, plan: &ConfigurationPlan) -> Result<Option<ApiKey>, Problem> {
        let (field, KeyRef { name, key }) =
            match (&plan.spec.api_key_secret_ref, generated_key(plan)) {
                (Some(own), _) => ("spec.apiKeySecretRef", own.clone()),
                (None, Some(generated)) => ("spec.apiKey", generated),
                (None, None) => return Ok(None),
            };
        // A header cannot carry the spaces around a value, nor a line break within it.
        let text = self.secret_text(plan, field, &name, &key)?.trim();
        if text.is_empty() || text.contains(char::is_control) {
            let message =
                format!("key {key:?} of Secret {name:?} must be one line that is not empty");
            return Err(plan.invalid(field, message));
        }
        Ok(Some(ApiKey::new(text.as_bytes())))
    }

    /// A value of a Secret, without the line break that `echo` and editors leave at its end.
    fn secret_text(
        &self,
        subject: &impl Subject,
        field: &str,
        secret: &str,
        key: &str,
    ) -> Result<&str, Problem> {
        let Some(data) = self.namespace.secrets.get(secret) else {
            return Err(subject.missing(field, format!("Secret {secret:?} with key {key:?}")));
        };
        let Some(value) = data.get(key) else {
            let message =
                format!("Secret {secret:?} has no key {key:?}; add it, or correct the key");
            return Err(subject.problem(Reason::NotFound, field, message));
        };
        let text = str::from_utf8(value).map_err(|_| {
            subject.invalid(
                field,
                format!("key {key:?} of Secret {secret:?} is not UTF-8 text"),
            )
        })?;
        Ok(text
            .trim_start_matches('\u{feff}')
            .trim_end_matches(['\r', '\n']))
    }
}
