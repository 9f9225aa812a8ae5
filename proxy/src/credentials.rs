//! Where the credential of a backend call comes from.

mod lent;
mod oauth_client;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::Mutex;
use toolgate_catalog::{Credential, CredentialError};
use toolgate_crds::AuthMethod;

use crate::{
    BuildError, Gateway,
    context::Context,
    elicitation,
    failure::{Failure, FailureKind},
};
use lent::Lent;
pub use oauth_client::{OAuthClient, post};

const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
/// For a token whose issuer does not say.
const USUAL_LIFETIME: Duration = Duration::from_secs(300);
const RENEW_BEFORE: Duration = Duration::from_secs(15);
/// How long a failure to get a token is the answer, so that waiting calls do not each try.
const FAILURE_PAUSE: Duration = Duration::from_secs(1);

pub struct Credentials {
    /// With its variables expanded.
    pub settings: Credential,
    pub oauth: Option<OAuthClient>,
    fixed: Option<Arc<Lent>>,
    granted: TokenSlot,
}

/// A token until it is due for renewal. Holding the lock is what keeps one renewal in flight.
#[derive(Default)]
pub struct TokenSlot(Mutex<Option<(Obtained, Instant)>>);

type Obtained = Result<Arc<Lent>, Failure>;

impl Credentials {
    pub fn new(gateway: &Gateway, settings: Credential) -> Result<Self, BuildError> {
        // A client certificate is not for the token endpoint.
        let http = gateway.client(&Credential {
            cert_pem: settings.cert_pem.clone(),
            ..Credential::default()
        })?;
        Ok(Self {
            fixed: settings.fixed_proof()?.map(Lent::new).map(Arc::new),
            oauth: settings
                .oauth2_client
                .clone()
                .map(|settings| OAuthClient { http, settings }),
            granted: TokenSlot::default(),
            settings,
        })
    }

    pub async fn proof(&self, context: &Context<'_>) -> Result<Option<Arc<Lent>>, Failure> {
        if !self.settings.obtains_tokens() {
            return Ok(self.fixed.clone());
        }
        Box::pin(self.obtain(context)).await.map(Some)
    }

    /// After a 401. The call is not repeated, but the next one gets a new token.
    pub async fn discard(&self, context: &Context<'_>, refused: &Arc<Lent>) {
        if self.settings.use_elicitation {
            // The user may have given a new one since this call began.
            let stored = elicitation::credential(context)
                .await
                .and_then(|token| self.place(&token));
            if stored.is_ok_and(|stored| stored.proof == refused.proof) {
                elicitation::forget(context).await;
            }
            return;
        }
        let mut slot = self.slot(context).0.lock().await;
        slot.take_if(|(held, _)| held.as_ref().is_ok_and(|held| Arc::ptr_eq(held, refused)));
    }

    fn slot<'a>(&'a self, context: &Context<'a>) -> &'a TokenSlot {
        match self.settings.auth_method {
            Some(AuthMethod::TokenExchange) => &context.caller.exchanged,
            _ => &self.granted,
        }
    }

    async fn obtain(&self, context: &Context<'_>) -> Result<Arc<Lent>, Failure> {
        let Some(client) = self
            .oauth
            .as_ref()
            .filter(|_| !self.settings.use_elicitation)
        else {
            return self.place(&elicitation::credential(context).await?);
        };
        let grant = match (self.settings.auth_method, &context.caller.token) {
            (Some(AuthMethod::TokenExchange), Some(token)) => vec![
                (
                    "grant_type",
                    "urn:ietf:params:oauth:grant-type:token-exchange",
                ),
                ("subject_token", &token.text),
                ("subject_token_type", ACCESS_TOKEN),
            ],
            (Some(AuthMethod::TokenExchange), None) => {
                return Err(Failure::denied(
                    "the backend is called in exchange for a caller's token",
                ));
            }
            _ => vec![("grant_type", "client_credentials")],
        };
        let mut slot = self.slot(context).0.lock().await;
        if let Some((outcome, _)) = slot.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return outcome.clone();
        }
        let (outcome, good_for) = match client.request_token(&grant).await {
            Ok(granted) => {
                let lifetime = granted.lifetime.unwrap_or(USUAL_LIFETIME);
                (
                    self.place(&granted.token),
                    lifetime - RENEW_BEFORE.min(lifetime / 2),
                )
            }
            Err(cause) => {
                context.warn(&format!("cannot get a token for the backend: {cause}"));
                let message = "Service Unavailable: no token for the backend could be obtained";
                (
                    Err(Failure::new(FailureKind::Unreachable, message)),
                    FAILURE_PAUSE,
                )
            }
        };
        *slot = Some((outcome.clone(), Instant::now() + good_for));
        outcome
    }

    fn place(&self, token: &str) -> Result<Arc<Lent>, Failure> {
        let proof = self.settings.proof_of(token).map(Lent::new).map(Arc::new);
        proof.map_err(|error| {
            Failure::new(
                FailureKind::Unreachable,
                format!("Service Unavailable: {error}"),
            )
        })
    }
}

/// With its variables taken from the environment of this process.
pub fn expanded(credential: &Option<Credential>) -> Result<Credential, CredentialError> {
    credential
        .clone()
        .unwrap_or_default()
        .expanded(|name| std::env::var(name).ok())
}
