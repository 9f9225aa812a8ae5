//! Why a request failed. No message holds a URL or a header, as those can hold credentials.

use std::{error::Error as StdError, io, iter};

use crate::guard::Refusal;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("certPem is not usable: {0}")]
    Certificate(String),
    #[error("the client certificate is not usable: {0}")]
    Identity(String),
    #[error("the URL is not usable: {0}")]
    Url(String),
    #[error("the address is refused: {0}")]
    Refused(Refusal),
    /// Nothing was sent.
    #[error("cannot connect: {0}")]
    Connect(String),
    /// The request may have arrived. Servers do this to idle connections at any moment.
    #[error("the connection closed before an answer came")]
    Closed,
    #[error("the exchange failed: {0}")]
    Exchange(String),
    #[error("the answer is larger than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("the answer cannot be decompressed: {0}")]
    Encoding(String),
    #[error("there were more than {0} redirects")]
    Redirects(usize),
}

impl From<hyper_util::client::legacy::Error> for Error {
    fn from(error: hyper_util::client::legacy::Error) -> Self {
        if let Some(refusal) = causes(&error).find_map(|cause| cause.downcast_ref()) {
            Self::Refused(*refusal)
        } else if error.is_connect() {
            Self::Connect(root_cause(&error))
        } else if causes(&error).any(is_closed) {
            Self::Closed
        } else {
            Self::Exchange(root_cause(&error))
        }
    }
}

impl From<hyper::Error> for Error {
    fn from(error: hyper::Error) -> Self {
        Self::Exchange(root_cause(&error))
    }
}

type Cause = dyn StdError + 'static;

fn causes(error: &Cause) -> impl Iterator<Item = &Cause> {
    iter::successors(Some(error), |&cause| cause.source())
}

fn root_cause(error: &Cause) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

fn is_closed(cause: &Cause) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    let hyper = cause.downcast_ref::<hyper::Error>();
    let io = cause.downcast_ref::<io::Error>().map(io::Error::kind);
    hyper.is_some_and(|error| error.is_incomplete_message() || error.is_canceled())
        || matches!(io, Some(BrokenPipe | ConnectionReset | UnexpectedEof))
}
