//! From a Service to the place where its description is.

use std::{collections::BTreeMap, time::Duration};

use toolgate_crds::{JsonType, KeyRef, Sensitive, Service};

use super::{Data, Problem, Reason, Resolver, Subject};
use crate::Credential;

type Scalars = BTreeMap<String, JsonType>;

/// All that is needed to read a description. While it stays equal, only a URL can give another.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "there is one for each Service")]
pub enum Source {
    Url {
        /// As written, so it may be a relative path, or hold a password.
        url: Sensitive,
        credential: Option<Credential>,
        interval: Duration,
        /// Written as `url` is.
        proto_paths: Vec<Sensitive>,
        scalars: Scalars,
    },
    Inline(String, Scalars),
    ConfigMap {
        key: String,
        data: Data,
        scalars: Scalars,
    },
}

impl Source {
    /// The field of the Service to blame for a description that cannot be used.
    pub fn field(&self) -> &'static str {
        match self {
            Self::Url { .. } => "spec.url",
            Self::Inline(..) => "spec.inline",
            Self::ConfigMap { .. } => "spec.configMapRef",
        }
    }
}

impl Resolver<'_> {
    pub fn source(&self, service: &Service) -> Result<Source, Problem> {
        let spec = &service.spec;
        let scalars = spec.scalars.clone();
        for (field, is_set) in [
            ("spec.interval", spec.interval.is_some()),
            ("spec.secretRef", spec.secret_ref.is_some()),
            ("spec.protoPaths", !spec.proto_paths.is_empty()),
        ] {
            if is_set && spec.url.is_none() {
                return Err(service.invalid(field, "applies only to url; remove it"));
            }
        }
        match (&spec.url, &spec.inline, &spec.config_map_ref) {
            (Some(url), None, None) => Ok(Source::Url {
                url: url.into(),
                proto_paths: spec.proto_paths.iter().map(Into::into).collect(),
                scalars,
                credential: match self.credential(service, "spec.secretRef", &spec.secret_ref)? {
                    Some(credential) if credential.obtains_tokens() => {
                        let message = "a description is read with a token, a password or a certificate, \
                                       not by OAuth or elicitation; name another entry";
                        return Err(service.invalid("spec.secretRef", message));
                    }
                    credential => credential,
                },
                interval: spec.parsed_interval().ok_or_else(|| {
                    let message = "must be a duration of at least 1s, such as 30s or 1h30m";
                    service.invalid("spec.interval", message)
                })?,
            }),
            (None, Some(text), None) => Ok(Source::Inline(text.clone(), scalars)),
            (None, None, Some(KeyRef { name, key })) => {
                let data = self.namespace.config_maps.get(name).ok_or_else(|| {
                    service.missing("spec.configMapRef.name", format!("ConfigMap {name:?}"))
                })?;
                if data.get(key).is_none() {
                    let message = format!("ConfigMap {name:?} has no key {key:?}, only {data:?}");
                    return Err(service.problem(
                        Reason::NotFound,
                        "spec.configMapRef.key",
                        message,
                    ));
                }
                Ok(Source::ConfigMap {
                    key: key.clone(),
                    data: data.clone(),
                    scalars,
                })
            }
            _ => Err(service.invalid("spec", "set exactly one of url, inline and configMapRef")),
        }
    }
}
