use toolgate_crds::{ConfigurationPlan, Exposition, ObjectMeta, SecretSource, Service};

/// Why a resource cannot be used. It never holds a credential.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{kind} {namespace}/{name}: {field}: {message}")]
pub struct Problem {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    /// A path such as `spec.secrets[0].valuesFrom.tokenKey`.
    pub field: String,
    pub reason: Reason,
    /// The cause and the fix.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// A reference has no target. Resources arrive in any order, so it may yet appear.
    NotFound,
    /// The description of the plan's Service has not been read.
    ServiceNotReady,
    Invalid,
    /// The resource asks for something that this release does not do.
    Unsupported,
}

/// A resource that can have problems.
pub(super) trait Subject {
    const KIND: &'static str;

    fn metadata(&self) -> &ObjectMeta;

    fn problem(&self, reason: Reason, field: &str, message: impl Into<String>) -> Problem {
        Problem {
            kind: Self::KIND,
            namespace: super::namespace(self.metadata()).to_owned(),
            name: super::name(self.metadata()).to_owned(),
            field: field.to_owned(),
            reason,
            message: message.into(),
        }
    }

    fn invalid(&self, field: &str, message: impl Into<String>) -> Problem {
        self.problem(Reason::Invalid, field, message)
    }

    fn missing(&self, field: &str, target: String) -> Problem {
        let message =
            format!("there is no {target} in this namespace; create it, or correct the name");
        self.problem(Reason::NotFound, field, message)
    }

    /// Fails on the first of these fields of `parent` that is set.
    fn refuse_unsupported(&self, parent: &str, fields: &[(&str, bool)]) -> Result<(), Problem> {
        match fields.iter().find(|(_, set)| *set) {
            Some((field, _)) => Err(self.problem(
                Reason::Unsupported,
                &format!("{parent}.{field}"),
                "this release does not support the field and will not ignore it; remove it",
            )),
            None => Ok(()),
        }
    }
}

macro_rules! subjects {
    ($($kind:ident),*) => {$(
        impl Subject for $kind {
            const KIND: &'static str = stringify!($kind);

            fn metadata(&self) -> &ObjectMeta {
                &self.metadata
            }
        }
    )*};
}

subjects!(Service, ConfigurationPlan, Exposition, SecretSource);
