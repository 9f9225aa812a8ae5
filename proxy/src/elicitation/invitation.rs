//! What is behind a link: a request for a credential that is waiting for its user.

use std::time::Duration;

use jsonwebtoken::get_current_timestamp;
use serde::{Deserialize, Serialize};

use super::{
    StoreError, Stored, credential_key,
    store::{self, Key},
};
use crate::{
    Gateway,
    context::Context,
    exposition::Server,
    keys::{fingerprint, random_text},
};

/// Enough to sign in, and to make a token on the backend's own site.
const LIFETIME: Duration = Duration::from_secs(300);
const LONGEST_CREDENTIAL: Duration = Duration::from_secs(8 * 3600);

#[derive(Deserialize, Serialize)]
pub struct Invitation {
    pub exposition: String,
    /// The backend that the user is told of. If the plan moves to another, the link stops working.
    pub backend: String,
    /// In seconds since 1970.
    expires: u64,
    /// The path that the caller used, which is the audience of their token. Empty on standard input.
    pub path: String,
    pub owner: String,
    /// The issuer of the owner's token.
    pub issuer: Option<String>,
    /// The fingerprint of the cookie of the browser that is going through the steps.
    pub browser: Option<String>,
    /// Whether that browser has shown that it is the owner's.
    pub verified: bool,
    pub away: Option<Away>,
}

/// A visit to an authorization server, from which the browser will come back with a code.
#[derive(Deserialize, Serialize)]
pub struct Away {
    pub state: String,
    pub verifier: String,
    /// The client that is signing the user in; `None` if the visit is to the backend's server.
    pub sign_in: Option<toolgate_crds::OAuth2Client>,
}

pub fn url(gateway: &Gateway, server: &Server, id: &str) -> String {
    let page = if server.credentials.oauth.is_some() {
        "connect"
    } else {
        "form"
    };
    gateway
        .public_url()
        .of(&format!("/elicitation/{page}?elicitationId={id}"))
}

/// The store has only the fingerprint of an id.
fn key(id: &str) -> Key {
    Key::Link(fingerprint(&[id]))
}

impl Invitation {
    /// Gives the id, which is the secret part of the link.
    pub(super) async fn create(context: &Context<'_>, owner: &str) -> Result<String, StoreError> {
        let invitation = Self {
            expires: get_current_timestamp() + LIFETIME.as_secs(),
            exposition: context.server.id.clone(),
            backend: context.server.endpoint.backend.clone(),
            path: context.http.map_or("", |http| http.path).to_owned(),
            owner: owner.to_owned(),
            issuer: context
                .caller
                .token
                .as_ref()
                .map(|token| token.issuer.clone()),
            browser: None,
            verified: false,
            away: None,
        };
        let id = random_text();
        store::put(context.gateway, &key(&id), &invitation, LIFETIME).await?;
        Ok(id)
    }

    pub async fn get(gateway: &Gateway, id: &str) -> Result<Option<Self>, StoreError> {
        store::get(gateway, &key(id)).await
    }

    pub async fn take(gateway: &Gateway, id: &str) -> Result<Option<Self>, StoreError> {
        store::take(gateway, &key(id)).await
    }

    /// Never brings back a link that has been used.
    pub async fn save(&self, gateway: &Gateway, id: &str) -> Result<(), StoreError> {
        let left = Duration::from_secs(self.expires.saturating_sub(get_current_timestamp()));
        store::replace(gateway, &key(id), self, left).await
    }

    /// Uses the link up and keeps the credential for its owner. False if it was already used.
    pub async fn complete(
        gateway: &Gateway,
        server: &Server,
        id: &str,
        token: String,
        lifetime: Option<Duration>,
    ) -> Result<bool, StoreError> {
        let Some(invitation) = Self::take(gateway, id).await? else {
            return Ok(false);
        };
        let key = credential_key(server, &invitation.owner);
        let lifetime = lifetime
            .unwrap_or(LONGEST_CREDENTIAL)
            .min(LONGEST_CREDENTIAL);
        store::put(gateway, &key, &Stored { token }, lifetime).await?;
        Ok(true)
    }
}
