//! JSON-RPC batches, which MCP had until 2025-06-18.

use bytes::Buf;
use futures_util::future::join_all;
use http::StatusCode;
use rmcp::ErrorData;
use serde_json::value::RawValue;

use crate::{
    context::Context,
    dispatch::{self, Outcome},
    failure::FailureKind,
    revision::Revision,
    rpc::{self, Request},
};

const MAX_MESSAGES: usize = 64;
const MAX_ANSWER_BYTES: usize = 16 << 20;

pub async fn respond(context: &Context<'_>, text: &[u8]) -> Result<Outcome, ErrorData> {
    let invalid = |message: String| ErrorData::invalid_request(message, None);
    let messages: Vec<&RawValue> = serde_json::from_slice(text).map_err(|e| rpc::unreadable(&e))?;
    let revision = Revision::declared(context.headers(), context.session)?;
    if revision > Revision::March2025 {
        return Err(invalid(format!("MCP {} has no batches", revision.as_str())));
    }
    if !(1..=MAX_MESSAGES).contains(&messages.len()) {
        return Err(invalid(format!(
            "A batch holds 1 to {MAX_MESSAGES} messages"
        )));
    }
    let messages = messages.iter().map(|raw| raw.get().as_bytes());
    let outcomes = join_all(
        messages
            .clone()
            .map(|text| dispatch::message(context, text)),
    )
    .await;

    let mut array = Vec::new();
    for (text, outcome) in messages.zip(outcomes) {
        let refuse = |cause: String, kind| {
            let id = Request::parse(text)
                .ok()
                .flatten()
                .and_then(|request| request.id);
            rpc::error(id, &context.reported(invalid(cause), kind))
        };
        let answer = match outcome {
            Outcome::Accepted | Outcome::Cancelled => continue,
            Outcome::Answer(_, answer) if array.len() + answer.remaining() > MAX_ANSWER_BYTES => {
                let cause =
                    format!("It ran, but a batch's answers may have {MAX_ANSWER_BYTES} bytes");
                refuse(cause, FailureKind::OutputTooLarge)
            }
            Outcome::Answer(_, answer) | Outcome::Initialized(_, answer) => answer,
            Outcome::Listen(_) => refuse(
                "A subscription cannot be part of a batch".into(),
                FailureKind::InvalidInput,
            ),
        };
        array.push(if array.is_empty() { b'[' } else { b',' });
        array.extend(rpc::to_vec(&answer));
    }
    if array.is_empty() {
        return Ok(Outcome::Accepted);
    }
    array.push(b']');
    Ok(Outcome::Answer(StatusCode::OK, rpc::payload(array)))
}
