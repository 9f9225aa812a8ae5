//! Opens TCP connections: past the address guard, and through `HTTPS_PROXY` where it is set.

use std::{
    net::{IpAddr, SocketAddr},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
    vec,
};

use http::{Uri, uri::Scheme};
use hyper_util::{
    client::{
        legacy::connect::{HttpConnector, dns::Name, proxy::Tunnel},
        proxy::matcher::Matcher,
    },
    rt::TokioIo,
};
use tokio::net::{TcpStream, lookup_host};
use tower_service::Service;

use crate::guard::{self, Refusal};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const KEEPALIVE: Duration = Duration::from_secs(30);
/// Keep-alive notices a host that has vanished only while nothing is sent. Without this, every call
/// would take the same dead HTTP/2 connection until the system gave up on it, after 15 minutes.
#[cfg(target_os = "linux")]
const UNACKNOWLEDGED_TIMEOUT: Duration = Duration::from_secs(30);

type BoxError = Box<dyn std::error::Error + Send + Sync>;
type Pending<T> = Pin<Box<dyn Future<Output = Result<T, BoxError>> + Send>>;

#[derive(Clone)]
pub struct Connector {
    resolver: Resolver,
    proxies: Arc<Matcher>,
}

impl Connector {
    pub fn new(allow_loopback: bool) -> Self {
        Self {
            resolver: Resolver { allow_loopback },
            proxies: Arc::new(Matcher::from_env()),
        }
    }

    async fn connect(self, target: Uri) -> Result<TokioIo<TcpStream>, BoxError> {
        let host = target.host().unwrap_or_default().trim_matches(['[', ']']);
        // hyper dials a literal address without asking the resolver.
        if let Ok(address) = host.parse::<IpAddr>() {
            guard::check(address, self.resolver.allow_loopback)?;
        }
        let secure = target.scheme() == Some(&Scheme::HTTPS);
        let Some(proxy) = self.proxies.intercept(&target).filter(|_| secure) else {
            return Ok(tcp(HttpConnector::new_with_resolver(self.resolver))
                .call(target)
                .await?);
        };
        // The proxy resolves the name itself, and may know names that this host does not.
        if let Err(error) = self.resolver.resolve(host).await
            && error.is::<Refusal>()
        {
            return Err(error);
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp(HttpConnector::new()));
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        Ok(tunnel.call(target).await?)
    }
}

fn tcp<R>(mut connector: HttpConnector<R>) -> HttpConnector<R> {
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_keepalive(Some(KEEPALIVE));
    #[cfg(target_os = "linux")]
    connector.set_tcp_user_timeout(Some(UNACKNOWLEDGED_TIMEOUT));
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    connector
}

impl Service<Uri> for Connector {
    type Response = TokioIo<TcpStream>;
    type Error = BoxError;
    type Future = Pending<Self::Response>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        Box::pin(self.clone().connect(target))
    }
}

/// Checks the very addresses that are then dialled, so a name cannot change its answer between.
#[derive(Clone, Copy)]
struct Resolver {
    allow_loopback: bool,
}

impl Resolver {
    async fn resolve(self, host: &str) -> Result<vec::IntoIter<SocketAddr>, BoxError> {
        let mut allowed = Vec::new();
        let mut refusal = None;
        for address in lookup_host((host, 0)).await? {
            match guard::check(address.ip(), self.allow_loopback) {
                Ok(()) => allowed.push(address),
                Err(refused) => refusal = Some(refused),
            }
        }
        match refusal {
            Some(refusal) if allowed.is_empty() => Err(refusal.into()),
            _ => Ok(allowed.into_iter()),
        }
    }
}

impl Service<Name> for Resolver {
    type Response = vec::IntoIter<SocketAddr>;
    type Error = BoxError;
    type Future = Pending<Self::Response>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let resolver = *self;
        Box::pin(async move { resolver.resolve(name.as_str()).await })
    }
}
