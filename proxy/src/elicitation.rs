//! Asks each user for their own credential, through a link that they open in a browser.

pub mod invitation;
mod store;

use std::time::Duration;

use http::StatusCode;
use rmcp::{ErrorData, model::ErrorCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    asking::{Capabilities, InputRequired, foreign_state},
    context::Context,
    exposition::Server,
    failure::{Failure, FailureKind},
    keys::fingerprint,
    revision::Revision,
    rpc::Params,
};
use invitation::Invitation;
use store::Key;
pub use store::{CredentialStore, StoreError};

pub const URL_ELICITATION_REQUIRED: ErrorCode = ErrorCode(-32042);
/// How long a repeated call waits for a user who has agreed to open the link.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(200);

/// What the store holds for one user of one Exposition.
#[derive(Deserialize, Serialize)]
struct Stored {
    token: String,
}

pub enum Asking {
    /// The credential has come in the meantime.
    Done,
    InputRequired(InputRequired),
    Error(StatusCode, ErrorData),
}

/// A token's user or, without one, the session.
fn owner(context: &Context) -> Option<String> {
    let session = || context.session.map(|session| hex::encode(session.id));
    context.caller.user().map(str::to_owned).or_else(session)
}

/// It holds the backend, so that a credential never follows a plan to another.
fn credential_key(server: &Server, owner: &str) -> Key {
    Key::Credential(fingerprint(&[&server.id, &server.endpoint.backend, owner]))
}

pub async fn credential(context: &Context<'_>) -> Result<String, Failure> {
    let missing = || {
        Failure::new(
            FailureKind::CredentialMissing,
            "The user has not given a credential",
        )
    };
    let key = credential_key(context.server, &owner(context).ok_or_else(missing)?);
    let stored = store::get::<Stored>(context.gateway, &key).await;
    let stored = stored.map_err(|error| unavailable(context, &error))?;
    Ok(stored.ok_or_else(missing)?.token)
}

pub async fn forget(context: &Context<'_>) {
    let Some(owner) = owner(context) else { return };
    let key = credential_key(context.server, &owner);
    if let Err(error) = store::take::<Stored>(context.gateway, &key).await {
        unavailable(context, &error);
    }
}

fn unavailable(context: &Context, error: &StoreError) -> Failure {
    context.warn(&error.to_string());
    Failure::new(
        FailureKind::Internal,
        "The credential store cannot be reached",
    )
}

/// What to answer a call whose credential is missing.
pub async fn ask(
    context: &Context<'_>,
    params: &Params<'_>,
    revision: Revision,
) -> Result<Asking, Failure> {
    let refuse = |error| Ok(Asking::Error(StatusCode::OK, error));
    let Some(owner) = owner(context) else {
        let message = "Each user gives their own credential here, so callers need an OAuth token or a session";
        // This status makes a client whose session no longer opens start another.
        let is_stale = context
            .headers()
            .is_some_and(|headers| headers.contains_key("mcp-session-id"));
        let status = if is_stale {
            StatusCode::NOT_FOUND
        } else {
            StatusCode::OK
        };
        return Ok(Asking::Error(
            status,
            ErrorData::invalid_request(message, None),
        ));
    };
    if !context.gateway.has_url() {
        let message =
            "This plan now asks for a credential: restart the server, so that it can open a page";
        return Err(Failure::new(FailureKind::Internal, message));
    }
    if !revision.is_stateless() {
        let id = Invitation::create(context, &owner)
            .await
            .map_err(|e| unavailable(context, &e))?;
        let request = request(context, &id);
        let message = format!(
            "A credential is needed. Open {}, then call again",
            request["url"]
        );
        let data = json!({"elicitations": [request]});
        return refuse(ErrorData::new(
            URL_ELICITATION_REQUIRED,
            message,
            Some(data),
        ));
    }
    if !Capabilities::read(params.meta.capabilities).url {
        let message = "A credential is needed, and the client must be able to open a link for it";
        let error = Capabilities::URL.missing(message.into());
        return Ok(Asking::Error(StatusCode::BAD_REQUEST, error));
    }

    let ring = context.gateway.keys.load_full();
    let purpose = ["request", &owner];
    let mut pending = None;
    if let Some(state) = &params.request_state {
        let opened = ring
            .open(&purpose, state.as_bytes())
            .and_then(|id| String::from_utf8(id).ok());
        let Some(id) = opened else {
            return refuse(foreign_state());
        };
        let response = params
            .input_responses
            .as_ref()
            .and_then(|responses| responses.get(&id));
        match response.and_then(|response| response["action"].as_str()) {
            Some("accept") if arrives(context).await => return Ok(Asking::Done),
            Some("decline" | "cancel") => {
                Invitation::take(context.gateway, &id).await.ok();
                return Err(Failure::denied("the user chose not to give a credential"));
            }
            _ => {}
        }
        let open = Invitation::get(context.gateway, &id)
            .await
            .map_err(|e| unavailable(context, &e))?;
        pending = open.map(|_| id);
    }
    let id = match pending {
        Some(id) => id,
        None => Invitation::create(context, &owner)
            .await
            .map_err(|e| unavailable(context, &e))?,
    };
    Ok(Asking::InputRequired(InputRequired {
        state: ring.seal(&purpose, id.as_bytes()),
        requests: json!({&id: {"method": "elicitation/create", "params": request(context, &id)}}),
    }))
}

/// Clients call again as soon as the browser opens, long before the user is done.
async fn arrives(context: &Context<'_>) -> bool {
    let wait = async {
        while credential(context).await.is_err() {
            tokio::time::sleep(POLL).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.is_ok()
}

fn request(context: &Context, id: &str) -> Value {
    let server = context.server;
    json!({
        "mode": "url",
        "elicitationId": id,
        "url": invitation::url(context.gateway, server, id),
        "message": format!("{} needs your own credential for this.", server.service.name),
    })
}
