//! A pool of connections, and the ways to use it.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{
    HeaderMap, HeaderValue, Request, Response,
    header::{ACCEPT_ENCODING, LOCATION, USER_AGENT},
};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy,
    rt::{TokioExecutor, TokioTimer},
};
use thread_local::ThreadLocal;
use url::Url;

use crate::{Error, body, connect::Connector, tls};

const AGENT: HeaderValue =
    HeaderValue::from_static(concat!("toolgate/", env!("CARGO_PKG_VERSION")));
const MAX_REDIRECTS: usize = 5;
/// Below Node's five seconds, the shortest common idle limit: a request that meets a closing
/// connection cannot be repeated if it may change something.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// An HTTP/2 server gives notice before it closes a connection.
const HTTP2_IDLE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Options {
    pub allow_loopback: bool,
    /// Certificates to trust beside the system's roots.
    pub ca_pem: Option<String>,
    /// A client certificate's chain and its private key, in PEM.
    pub identity: Option<(String, String)>,
}

/// Clones share their connections. Callers set their own deadlines: dropping a call ends its request.
#[derive(Clone)]
pub struct Client {
    connector: HttpsConnector<Connector>,
    /// A connection is driven by the thread that opened it, so each thread keeps its own.
    pools: Arc<ThreadLocal<Pools>>,
}

struct Pools {
    usual: Pool,
    /// Speaks HTTP/2 unasked, as gRPC does without TLS.
    http2: Pool,
}

type Pool = legacy::Client<HttpsConnector<Connector>, Full<Bytes>>;

impl Client {
    pub fn new(options: Options) -> Result<Self, Error> {
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls::config(&options)?)
            .https_or_http()
            .enable_all_versions()
            .wrap_connector(Connector::new(options.allow_loopback));
        Ok(Self {
            connector,
            pools: Arc::default(),
        })
    }

    fn pools(&self) -> &Pools {
        self.pools.get_or(|| {
            let mut builder = legacy::Client::builder(TokioExecutor::new());
            (builder.pool_timer(TokioTimer::new())).pool_idle_timeout(IDLE_TIMEOUT);
            let usual = builder.build(self.connector.clone());
            (builder.http2_only(true)).pool_idle_timeout(HTTP2_IDLE_TIMEOUT);
            let http2 = builder.build(self.connector.clone());
            Pools { usual, http2 }
        })
    }

    /// Sends a request once, and follows no redirect. `max_bytes` caps the decompressed body.
    pub async fn send(
        &self,
        request: Request<Bytes>,
        max_bytes: usize,
    ) -> Result<Response<Bytes>, Error> {
        body::read(self.open(request).await?, max_bytes).await
    }

    /// [`Self::send`], and once more if the connection closes without an answer.
    pub async fn send_repeatable(
        &self,
        request: Request<Bytes>,
        max_bytes: usize,
    ) -> Result<Response<Bytes>, Error> {
        match self.send(request.clone(), max_bytes).await {
            // Boxed, so that the usual call does not carry room for a second.
            Err(Error::Closed) => Box::pin(self.send(request, max_bytes)).await,
            outcome => outcome,
        }
    }

    /// Sends a request as [`Self::send`] does, and leaves its body to be read as it arrives.
    pub async fn open(&self, mut request: Request<Bytes>) -> Result<Response<Incoming>, Error> {
        request.headers_mut().entry(USER_AGENT).or_insert(AGENT);
        Ok(self.pools().usual.request(request.map(Full::new)).await?)
    }

    pub(crate) fn request_http2(&self, mut request: Request<Bytes>) -> legacy::ResponseFuture {
        request.headers_mut().entry(USER_AGENT).or_insert(AGENT);
        self.pools().http2.request(request.map(Full::new))
    }

    /// Reads a document, following redirects. `headers` go only to the origin of `url`.
    pub async fn fetch(
        &self,
        url: &Url,
        headers: HeaderMap,
        max_bytes: usize,
    ) -> Result<Response<Bytes>, Error> {
        let mut target = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut request = get(&target)?;
            if target.origin() == url.origin() {
                request.headers_mut().extend(headers.clone());
            }
            let response = self.send_repeatable(request, max_bytes).await?;
            let location = response.headers().get(LOCATION);
            let Some(location) = location.filter(|_| response.status().is_redirection()) else {
                return Ok(response);
            };
            target = target
                .join(&String::from_utf8_lossy(location.as_bytes()))
                .map_err(|error| Error::Url(format!("a redirect's location: {error}")))?;
            if url.scheme() == "https" && target.scheme() != "https" {
                return Err(Error::Url("a redirect leaves HTTPS".into()));
            }
        }
        Err(Error::Redirects(MAX_REDIRECTS))
    }
}

fn get(url: &Url) -> Result<Request<Bytes>, Error> {
    if !matches!(url.scheme(), "http" | "https") {
        return Err(Error::Url("its scheme is not http or https".into()));
    }
    Request::get(url.as_str())
        .header(ACCEPT_ENCODING, "gzip")
        .body(Bytes::new())
        .map_err(|error| Error::Url(error.to_string()))
}
