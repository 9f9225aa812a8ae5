//! Why a run gave no result, in words meant for the script's author.

use std::time::Duration;

use toolgate_script::Located;

use crate::limits::PAGE_BYTES;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("The script is empty")]
    Empty,
    #[error("The script has {chars} characters, over the maximum size of {limit}")]
    CodeTooLong { chars: usize, limit: usize },
    #[error("The sandbox is busy: {runs} scripts are running. Nothing ran; try again shortly")]
    Busy { runs: u32 },
    #[error("The script failed to compile: {0}")]
    Syntax(Located),
    #[error("{0}")]
    Exception(Located),
    /// An uncaught `rs.fail`: the JSON text `{"message": ..., "data": ...}`.
    #[error("{0}")]
    Declared(String),
    #[error("Custom tool script timed out after {} ms", .0.as_millis())]
    Timeout(Duration),
    #[error("The call was cancelled")]
    Cancelled,
    #[error(
        "The script ran out of memory: the limit is {pages} pages ({} KiB). \
         Keep only the fields that you need, or ask for less at a time",
        *pages as usize * PAGE_BYTES / 1024
    )]
    Memory { pages: u32 },
    #[error(
        "The script holds more than {limit} bytes of tool arguments and answers at once. \
         Reduce each answer before you ask for the next"
    )]
    Held { limit: usize },
    #[error(
        "The script passed more than {limit} bytes as one URL, one message or one tool's arguments"
    )]
    ArgumentTooLong { limit: usize },
    #[error("The script overflowed the stack: it recurses, or its data nests, too deeply")]
    Stack,
    #[error("The script waits for a promise that nothing will settle")]
    Stalled,
    #[error(
        "The result has {chars} characters, over the {limit} characters budget. {shape} \
         Return fewer items or only the fields that you need"
    )]
    ResultTooLong {
        chars: usize,
        limit: usize,
        shape: String,
    },
    #[error("The sandbox failed: {0}")]
    Internal(String),
}

impl Failure {
    /// A label for metrics, from a closed set.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::CodeTooLong { .. } => "code_size",
            Self::Busy { .. } => "busy",
            Self::Syntax(_) => "syntax",
            Self::Exception(_) | Self::Stalled => "exception",
            Self::Declared(_) => "declared",
            Self::Timeout(_) => "timeout",
            Self::Cancelled => "cancelled",
            Self::Memory { .. } | Self::Held { .. } | Self::ArgumentTooLong { .. } => "memory",
            Self::Stack => "stack",
            Self::ResultTooLong { .. } => "result_size",
            Self::Internal(_) => "internal",
        }
    }
}

impl From<wasmtime::Error> for Failure {
    fn from(error: wasmtime::Error) -> Self {
        match (error.downcast_ref::<Self>(), error.downcast_ref()) {
            (Some(failure), _) => failure.clone(),
            (None, Some(wasmtime::Trap::StackOverflow)) => Self::Stack,
            _ => Self::Internal(format!("{error:#}")),
        }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Internal(error.to_string())
    }
}
