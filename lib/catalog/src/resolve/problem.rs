use toolgate_crds::{ConfigurationPlan, Exposition, SecretSource, Service};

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

impl Problem {
    pub(super) fn new(
        (kind, namespace, name): (&'static str, &str, &str),
        reason: Reason,
        field: &str,
        message: String,
    ) -> Self {
        Self {
            kind,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            field: field.to_owned(),
            reason,
            message,
        }
    }
}

/// A resource that can have problems.
pub(super) trait Subject {
    fn problem(&self, reason: Reason, field: &str, message: impl Into<String>) -> Problem;

    fn invalid(&self, field: &str, message: impl Into<String>) -> Problem {
        self.problem(Reason::Invalid, field, message)
    }

    fn missing(&self, field: &str, target: String) -> Problem {
        let message =
            format!("there is no {target} in this namespace; create it, or correct the name");
        self.problem(Reason::NotFound, field, message)
    }
}

macro_rules! subjects {
    ($($kind:ident),*) => {$(
        impl Subject for $kind {
            fn problem(&self, reason: Reason, field: &str, message: impl Into<String>) -> Problem {
                let (namespace, name) = (super::namespace(&self.metadata), super::name(&self.metadata));
                Problem::new((stringify!($kind), namespace, name), reason, field, message.into())
            }
        }
    )*};
}

subjects!(Service, ConfigurationPlan, Exposition, SecretSource);
