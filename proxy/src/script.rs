//! Runs scripts, of callers and of custom tools. Their calls re-enter the pipeline.

mod facts;
mod foreign;
mod host;
mod journal;
mod preflight;
mod record;
mod reply;
mod surrogates;
mod tree;

use toolgate_sandbox::Failure;

use crate::failure::FailureKind;
use foreign::Foreign;
pub use host::{Author, Host};
pub use preflight::{Lacking, lacking_credential};
pub use surrogates::well_formed;
pub use tree::{Budget, Tree};

/// What a failed run means, where the script itself is not at fault.
pub fn kind_of_limit(failure: &Failure) -> Option<FailureKind> {
    Some(match failure {
        Failure::CodeTooLong { .. } => FailureKind::InputTooLarge,
        Failure::Busy { .. } => FailureKind::Busy,
        Failure::Timeout(_) => FailureKind::Timeout,
        Failure::Cancelled => FailureKind::Cancelled,
        Failure::Memory { .. } | Failure::Held { .. } | Failure::ResultTooLong { .. } => {
            FailureKind::OutputTooLarge
        }
        _ => return None,
    })
}
