//! What a command's exit code says.

use std::process::ExitCode;

pub const HELP: &str = "Exit codes:
  0  Success
  1  A fault in the files, a tool that failed, or output that is stale
  2  Wrong arguments
  3  The endpoint or the cluster cannot be reached, or is not ready in time
  4  The endpoint or the cluster refuses the caller
  5  `diff --fail-on` found such a change";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Failure = 1,
    Usage = 2,
    Unavailable = 3,
    Refused = 4,
    Changed = 5,
}

/// An error, or the context of one, that decides the exit code. Any other gives [`Exit::Failure`].
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Coded {
    exit: Exit,
    message: String,
}

impl Exit {
    pub fn because(self, message: impl Into<String>) -> Coded {
        Coded {
            exit: self,
            message: message.into(),
        }
    }

    pub fn code_of(error: &anyhow::Error) -> ExitCode {
        let coded = error.downcast_ref::<Coded>();
        ExitCode::from(coded.map_or(Self::Failure, |coded| coded.exit) as u8)
    }
}
