//! The envelope in which a script gets the outcome of a call.

use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::model::ErrorCode;
use serde_json::json;
use toolgate_sandbox::{Reply, ReplyError};

use crate::{
    answer::{Answer, Body},
    elicitation::URL_ELICITATION_REQUIRED,
    exposition::Server,
    failure::{Failure, FailureKind},
    filter,
    pipeline::Output,
};

pub fn of(server: &Server, outcome: Result<Output, Failure>) -> Reply {
    match outcome {
        Ok(Output::Answer(answer)) => of_answer(server, answer),
        Ok(Output::Authored(result)) => {
            let content = result.for_script().into();
            match result.is_error {
                true => Reply {
                    content,
                    ..refusal(ErrorCode::INTERNAL_ERROR, "The tool failed".into())
                },
                false => Reply {
                    ok: true,
                    status: Some(200),
                    content,
                    ..Reply::default()
                },
            }
        }
        Err(failure) => of_failure(failure),
    }
}

fn of_answer(server: &Server, answer: Answer) -> Reply {
    let headers = server.endpoint.response_headers.for_script(&answer.headers);
    let headers = headers.iter().map(|(name, value)| {
        let value = String::from_utf8_lossy(value.as_bytes());
        (name.as_str().to_owned(), value.into_owned())
    });
    let (status, is_toon) = (answer.status.as_u16(), filter::is_toon(&answer));
    Reply {
        ok: !answer.is_error(),
        status: Some(status),
        headers: headers.collect(),
        error: answer.is_error().then(|| ReplyError {
            code: status.into(),
            message: answer.status_line(),
        }),
        content: match answer.body {
            Body::Text(text) if is_toon => json!(text.as_str()).to_string().into(),
            Body::Text(text) => text.into_bytes(),
            Body::Binary { media_type, bytes } => {
                let base64 = BASE64_STANDARD.encode(bytes);
                let file = json!({"mimeType": media_type, "base64": base64});
                file.to_string().into()
            }
        },
    }
}

pub fn refusal(code: ErrorCode, message: String) -> Reply {
    Reply {
        error: Some(ReplyError {
            code: code.0,
            message,
        }),
        ..Reply::default()
    }
}

fn of_failure(failure: Failure) -> Reply {
    match failure.kind {
        FailureKind::InvalidInput | FailureKind::InputTooLarge => {
            refusal(ErrorCode::INVALID_PARAMS, failure.message)
        }
        FailureKind::CredentialMissing => refusal(URL_ELICITATION_REQUIRED, failure.message),
        // Scripts written for reShapr look for the text of a timeout in `content`.
        _ => Reply {
            content: failure.message.clone().into(),
            ..refusal(ErrorCode::INTERNAL_ERROR, failure.message)
        },
    }
}
