//! Why a call failed, in the closed set of codes that callers, logs and metrics share.

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    /// For the caller, so it names no host and holds no credential.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    AccessDenied,
    /// The user has yet to give their own credential for the backend.
    CredentialMissing,
    InvalidInput,
    /// A custom tool refused the call, with `rs.fail` or `isError`.
    Declared,
    InputTooLarge,
    OutputTooLarge,
    Timeout,
    Cancelled,
    Busy,
    /// No connection to the backend, or no token for it.
    Unreachable,
    Backend,
    Internal,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl ToString) -> Self {
        let message = message.to_string();
        Self { kind, message }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(FailureKind::InvalidInput, message)
    }

    pub fn denied(reason: &str) -> Self {
        Self::new(
            FailureKind::AccessDenied,
            format!("Access denied: {reason}"),
        )
    }
}

impl FailureKind {
    pub const CODES: [&str; 9] = [
        "access_denied",
        "invalid_input",
        "input_too_large",
        "output_too_large",
        "timeout",
        "cancelled",
        "busy",
        "backend",
        "internal",
    ];

    pub fn code(self) -> &'static str {
        match self {
            Self::AccessDenied | Self::CredentialMissing => "access_denied",
            Self::InvalidInput | Self::Declared => "invalid_input",
            Self::InputTooLarge => "input_too_large",
            Self::OutputTooLarge => "output_too_large",
            Self::Timeout => "timeout",
            Self::Cancelled => "cancelled",
            Self::Busy => "busy",
            Self::Unreachable | Self::Backend => "backend",
            Self::Internal => "internal",
        }
    }

    /// Whether the backend may have received the call. An answer that fails its tool's
    /// `outputSchema` is an internal failure, so those count too.
    pub fn may_have_arrived(self) -> bool {
        matches!(
            self,
            Self::OutputTooLarge | Self::Timeout | Self::Cancelled | Self::Backend | Self::Internal
        )
    }
}
