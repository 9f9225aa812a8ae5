//! What is known about a request before its body is read.

use std::{
    net::IpAddr,
    sync::{Arc, atomic::AtomicU64},
};

use http::HeaderMap;

use crate::{Gateway, exposition::Server, session::Session};

pub struct Context<'a> {
    pub gateway: &'a Arc<Gateway>,
    pub server: &'a Server,
    pub session: Option<Session>,
    /// `None` on standard input.
    pub caller: Option<HttpCaller<'a>>,
    /// The longest backend call so far, in milliseconds, plus one; zero if there was none.
    pub backend_time: AtomicU64,
}

#[derive(Clone, Copy)]
pub struct HttpCaller<'a> {
    /// Without the credential that let the caller in.
    pub headers: &'a HeaderMap,
    pub address: IpAddr,
}

impl<'a> Context<'a> {
    pub fn new(
        gateway: &'a Arc<Gateway>,
        server: &'a Server,
        session: Option<Session>,
        caller: Option<HttpCaller<'a>>,
    ) -> Self {
        Self {
            gateway,
            server,
            session,
            caller,
            backend_time: AtomicU64::new(0),
        }
    }

    pub fn headers(&self) -> Option<&'a HeaderMap> {
        self.caller.map(|caller| caller.headers)
    }
}
