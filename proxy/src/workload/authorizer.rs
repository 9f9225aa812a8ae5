//! Puts one question to an authorizer or a handoff.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Request, StatusCode, header};
use serde::Serialize;
use serde_json::{Value, value::RawValue};
use tokio::{sync::Semaphore, time::Instant};
use toolgate_catalog::{Credential, CredentialError, Deciders, Proof};
use toolgate_outbound::{Client, Error};
use url::Url;

const JSON: HeaderValue = HeaderValue::from_static("application/json");
const MAX_ANSWER_BYTES: usize = 64 << 10;
/// Of all callers' questions about listing, so that a flood of lists is not multiplied by the tools.
const MAX_LISTING: usize = 128;

pub struct Authorizer {
    pub(super) deciders: Deciders,
    pub(super) listing: Semaphore,
    client: Arc<Client>,
    proof: Option<Proof>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    List,
    Call,
    Handoff,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Question<'a> {
    pub envelope: &'a RawValue,
    pub phase: Phase,
    pub name: &'a str,
    pub capabilities: &'a Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handoff: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<&'a Value>,
    pub exposition: &'a str,
    pub correlation_id: &'a str,
}

/// Why there is neither a yes nor a no. It holds nothing of the answer, which may quote the envelope.
#[derive(Debug, thiserror::Error)]
pub enum Undecided {
    #[error("it took too long")]
    Timeout,
    #[error(transparent)]
    Exchange(#[from] Error),
    #[error("it answered with status {}", .0.as_u16())]
    Status(StatusCode),
    #[error("its answer is not a JSON object with `allow`: true or false")]
    Garbage,
}

impl Authorizer {
    pub fn new(
        deciders: Deciders,
        credential: &Credential,
        client: Arc<Client>,
    ) -> Result<Self, CredentialError> {
        Ok(Self {
            deciders,
            listing: Semaphore::new(MAX_LISTING),
            client,
            proof: credential.fixed_proof()?,
        })
    }

    pub(super) fn deadline(&self) -> Instant {
        Instant::now() + self.deciders.timeout
    }

    pub(super) async fn ask(
        &self,
        url: &Url,
        question: &Question<'_>,
        deadline: Instant,
    ) -> Result<bool, Undecided> {
        let request = self.request(url, question)?;
        let exchange = async {
            match question.phase {
                Phase::List | Phase::Call => {
                    self.client.send_repeatable(request, MAX_ANSWER_BYTES).await
                }
                // A handoff may count or spend what it agrees to, so it is never asked twice.
                Phase::Handoff => self.client.send(request, MAX_ANSWER_BYTES).await,
            }
        };
        let response = tokio::time::timeout_at(deadline, exchange).await;
        let response = response.or(Err(Undecided::Timeout))??;
        match response.status() {
            StatusCode::OK => verdict(response.body()).ok_or(Undecided::Garbage),
            StatusCode::FORBIDDEN => Ok(false),
            status => Err(Undecided::Status(status)),
        }
    }

    fn request(&self, url: &Url, question: &Question) -> Result<Request<Bytes>, Error> {
        let mut headers =
            HeaderMap::from_iter([(header::CONTENT_TYPE, JSON), (header::ACCEPT, JSON)]);
        let mut url = url.to_string();
        if let Some(proof) = &self.proof {
            proof.apply(&mut headers, &mut url);
        }
        let body = serde_json::to_vec(question).expect("a question serialises");
        let request = Request::post(url).body(body.into());
        let mut request = request.map_err(|error| Error::Url(error.to_string()))?;
        *request.headers_mut() = headers;
        Ok(request)
    }
}

/// A second `allow` makes it no verdict, and so does `[true]`, which serde would take.
fn verdict(body: &[u8]) -> Option<bool> {
    #[derive(serde::Deserialize)]
    struct Verdict {
        allow: bool,
    }
    let Verdict { allow } = serde_json::from_slice(body).ok()?;
    body.trim_ascii_start().starts_with(b"{").then_some(allow)
}
