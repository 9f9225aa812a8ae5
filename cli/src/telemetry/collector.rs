//! Where spans go, and one request to it: OTLP over HTTP or gRPC.

use std::{io::Write, time::Duration};

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri, header};
use tokio::time::Instant;
use toolgate_catalog::grpc_status;
use toolgate_outbound::{Client, Error, GrpcLimits, Options};
use url::Url;

use super::environment::{Environment, Variable, choice, is_true, number};
use crate::web_url;

/// An hour.
pub const MAX_MILLISECONDS: u64 = 3_600_000;
const MAX_ANSWER_BYTES: usize = 64 << 10;
const GRPC_METHOD: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
const FRAME_HEAD: usize = 5;

pub struct Collector {
    client: Client,
    uri: Uri,
    /// The part of the URL that can be logged.
    origin: String,
    headers: HeaderMap,
    is_grpc: bool,
    gzip: bool,
    /// For one batch, with its retries.
    pub timeout: Duration,
}

/// Why a request failed.
pub struct Refusal {
    pub cause: String,
    /// How long to wait at least, if OTLP lets the request be repeated.
    pub retry_after: Option<Duration>,
}

impl Collector {
    /// Without an endpoint there is none, unless one `is_wanted`: then it is on this host.
    pub fn read(environment: &mut Environment, is_wanted: bool) -> anyhow::Result<Option<Self>> {
        let endpoint = environment.otlp("ENDPOINT");
        if endpoint.is_none() && !is_wanted {
            return Ok(None);
        }
        let is_reshaprs = (endpoint.as_ref()).is_some_and(|e| e.name.starts_with("QUARKUS_"));
        let protocol = choice(environment.otlp("PROTOCOL"), &["http/protobuf", "grpc"]);
        let is_grpc = protocol.map_or(is_reshaprs, |protocol| protocol == "grpc");
        let is_insecure = is_true(environment.otlp("INSECURE"));
        let endpoint = endpoint.unwrap_or_else(|| Variable {
            name: "OTEL_EXPORTER_OTLP_ENDPOINT".into(),
            value: format!("http://localhost:{}", if is_grpc { 4317 } else { 4318 }),
        });
        let url = url(&endpoint, is_grpc, is_insecure).context(endpoint.name)?;
        let timeout = number(environment.otlp("TIMEOUT"), 1, MAX_MILLISECONDS);
        Ok(Some(Self {
            client: client(environment)?,
            uri: url.as_str().parse()?,
            origin: url.origin().ascii_serialization(),
            headers: (environment.otlp("HEADERS")).map_or(Ok(HeaderMap::new()), headers)?,
            is_grpc,
            gzip: choice(environment.otlp("COMPRESSION"), &["gzip", "none"]) == Some("gzip"),
            timeout: Duration::from_millis(timeout.unwrap_or(10_000)),
        }))
    }

    pub fn announce(&self) {
        let protocol = if self.is_grpc {
            "grpc"
        } else {
            "http/protobuf"
        };
        tracing::info!(protocol, "sending traces to {}", self.origin);
    }

    /// Takes an encoded `ExportTraceServiceRequest`.
    pub fn request(&self, mut message: Vec<u8>) -> std::io::Result<Request<Bytes>> {
        let mut headers = self.headers.clone();
        if self.gzip {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&message)?;
            message = encoder.finish()?;
            let name = match self.is_grpc {
                true => HeaderName::from_static("grpc-encoding"),
                false => header::CONTENT_ENCODING,
            };
            headers.insert(name, HeaderValue::from_static("gzip"));
        }
        if self.is_grpc {
            let length = (message.len() as u32).to_be_bytes();
            message = [&[u8::from(self.gzip)], &length[..], &message].concat();
        } else {
            let media_type = HeaderValue::from_static("application/x-protobuf");
            headers.insert(header::CONTENT_TYPE, media_type);
        }
        let mut request = Request::new(Bytes::from(message));
        *request.method_mut() = http::Method::POST;
        *request.uri_mut() = self.uri.clone();
        *request.headers_mut() = headers;
        Ok(request)
    }

    /// Gives the encoded `ExportTraceServiceResponse`.
    pub async fn send(&self, request: Request<Bytes>, deadline: Instant) -> Result<Bytes, Refusal> {
        let sent = if self.is_grpc {
            let limits = GrpcLimits {
                deadline,
                max_bytes: MAX_ANSWER_BYTES,
                max_messages: None,
            };
            self.client.send_grpc(request, limits).await
        } else {
            self.client.send(request, MAX_ANSWER_BYTES).await
        };
        let (head, body) = sent?.into_parts();
        let status = head.status.as_u16();
        let (cause, may_pass) = match grpc_status(&head.headers).filter(|_| self.is_grpc) {
            Some(("OK", _)) => return Ok(body.slice(FRAME_HEAD.min(body.len())..)),
            Some((name, _)) => (
                format!("gRPC {name}"),
                matches!(
                    name,
                    "CANCELLED"
                        | "DEADLINE_EXCEEDED"
                        | "ABORTED"
                        | "OUT_OF_RANGE"
                        | "UNAVAILABLE"
                        | "DATA_LOSS"
                ),
            ),
            None if head.status.is_success() && !self.is_grpc => return Ok(body),
            None => (format!("HTTP {status}"), matches!(status, 429 | 502..=504)),
        };
        let seconds = head.headers.get(header::RETRY_AFTER);
        let seconds = seconds.and_then(|value| value.to_str().ok()?.parse::<u32>().ok());
        Err(Refusal {
            cause: format!("the collector answered {cause}"),
            retry_after: may_pass.then(|| Duration::from_secs(seconds.unwrap_or(0).into())),
        })
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let may_pass = matches!(
            error,
            Error::Connect(_) | Error::Closed | Error::Exchange(_)
        );
        Self {
            cause: error.to_string(),
            retry_after: may_pass.then_some(Duration::ZERO),
        }
    }
}

/// No error quotes the URL, which may hold a credential.
fn url(endpoint: &Variable, is_grpc: bool, is_insecure: bool) -> anyhow::Result<Url> {
    let scheme = match is_grpc && !endpoint.value.contains("://") {
        true if is_insecure => "http://",
        true => "https://",
        false => "",
    };
    let Some(mut url) = web_url::parse(&[scheme, &endpoint.value].concat()) else {
        bail!("expected a URL such as http://collector:4318");
    };
    ensure!(
        !web_url::has_credentials(&url),
        "a URL's user and password are not sent; put them in OTEL_EXPORTER_OTLP_HEADERS"
    );
    if is_grpc {
        url.set_path(GRPC_METHOD);
        url.set_query(None);
    } else if !endpoint.name.contains("_TRACES_") {
        url.set_path(&format!("{}/v1/traces", url.path().trim_end_matches('/')));
    }
    Ok(url)
}

fn headers(variable: Variable) -> anyhow::Result<HeaderMap> {
    let header = |(name, value): (String, String)| {
        Some((
            name.parse::<HeaderName>().ok()?,
            value.parse::<HeaderValue>().ok()?,
        ))
    };
    let headers = (variable.pairs()).and_then(|pairs| pairs.into_iter().map(header).collect());
    headers.with_context(|| format!("{} must have the form name=value,name=value", variable.name))
}

fn client(environment: &mut Environment) -> anyhow::Result<Client> {
    let mut file = |key| {
        let read = |Variable { name, value }| {
            std::fs::read_to_string(&value)
                .with_context(|| format!("cannot read the file that {name} names"))
        };
        environment.otlp(key).map(read).transpose()
    };
    let (chain, key) = (file("CLIENT_CERTIFICATE")?, file("CLIENT_KEY")?);
    ensure!(
        chain.is_some() == key.is_some(),
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY need each other"
    );
    let options = Options {
        // The installer names the collector, which is often a sidecar.
        allow_loopback: true,
        ca_pem: file("CERTIFICATE")?,
        identity: chain.zip(key),
    };
    Client::new(options).map_err(|error| match error {
        Error::Certificate(cause) => {
            anyhow::anyhow!("the file of OTEL_EXPORTER_OTLP_CERTIFICATE is not usable: {cause}")
        }
        other => other.into(),
    })
}
