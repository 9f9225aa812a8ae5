//! Tells a client when its list of tools changes.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use serde_json::{Value, json, value::RawValue};
use tokio::sync::watch;
use toolgate_catalog::ApiKey;
use toolgate_crds::{OAuth2Configuration, ToolPolicy};

use crate::{
    Gateway, auth::Guard, context::Context, exposition::Server, failure::Failure, load::Held,
    rpc::Interests,
};

const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

pub struct Subscription {
    gateway: Arc<Gateway>,
    swapped: watch::Receiver<()>,
    exposition: String,
    /// What let the client in. Its stream ends when that changes, or its token expires.
    /// Standard input has none.
    gate: Option<Gate>,
    _admitted: Held,
    expires: Option<u64>,
    listing: Bytes,
    policies: Vec<ToolPolicy>,
    interests: Interests,
    /// The id of `subscriptions/listen`. A session's stream has none.
    request: Option<Box<RawValue>>,
    stage: Stage,
}

type Gate = (Option<ApiKey>, Option<OAuth2Configuration>);

fn gate(server: &Server) -> Gate {
    match &server.guard {
        Guard::Open => (None, None),
        Guard::Key(key) => (Some(key.clone()), None),
        Guard::OAuth(oauth) => (None, Some(oauth.configuration.clone())),
    }
}

enum Stage {
    Opening,
    Open,
    Closed,
}

impl Subscription {
    /// For a client that opened with `initialize`.
    pub fn of_session(context: &Context) -> Result<Self, Failure> {
        let mut swapped = context.gateway.swapped.subscribe();
        // There may have been a swap since the request found its Exposition.
        swapped.mark_changed();
        Ok(Self {
            _admitted: context.server.load.admit_stream()?,
            gateway: context.gateway.clone(),
            swapped,
            exposition: context.server.id.clone(),
            gate: context.http.map(|_| gate(context.server)),
            expires: context.caller.token.as_ref().map(|token| token.expires),
            listing: context.server.listing.whole.clone(),
            policies: context.server.policies.clone(),
            interests: Interests {
                tools_list_changed: true,
            },
            request: None,
            stage: Stage::Open,
        })
    }

    pub fn of_request(
        context: &Context,
        id: &RawValue,
        interests: Interests,
    ) -> Result<Self, Failure> {
        Ok(Self {
            interests,
            request: Some(id.to_owned()),
            stage: Stage::Opening,
            ..Self::of_session(context)?
        })
    }

    pub fn request(&self) -> Option<&RawValue> {
        self.request.as_deref()
    }

    /// The next message for the client. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<Value> {
        match self.stage {
            Stage::Opening => {
                self.stage = Stage::Open;
                let mut message = self.notification("notifications/subscriptions/acknowledged");
                message["params"]["notifications"] = match self.interests.tools_list_changed {
                    true => json!({"toolsListChanged": true}),
                    false => json!({}),
                };
                Some(message)
            }
            Stage::Open => {
                if self.tools_changed().await {
                    return Some(self.notification("notifications/tools/list_changed"));
                }
                self.stage = Stage::Closed;
                let id = self.request.as_ref()?;
                let result = json!({"resultType": "complete", "_meta": {SUBSCRIPTION_ID: id}});
                Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
            }
            Stage::Closed => None,
        }
    }

    /// Waits for a change. False if the stream must end instead.
    async fn tools_changed(&mut self) -> bool {
        loop {
            let now = jsonwebtoken::get_current_timestamp();
            let left = self.expires.map_or(Duration::MAX, |at| {
                Duration::from_secs(at.saturating_sub(now))
            });
            let swap = tokio::time::timeout(left, self.swapped.changed());
            if !matches!(
                self.gateway.draining.run_until_cancelled(swap).await,
                Some(Ok(Ok(())))
            ) {
                return false;
            }
            let routes = self.gateway.routes.load();
            let server = routes
                .by_id(&self.exposition)
                .and_then(|e| e.server.as_ref());
            let server = match (server, &self.gate) {
                (Some(server), own) if own.as_ref().is_none_or(|own| *own == gate(server)) => {
                    server
                }
                // Standard input cannot open another stream, so it waits for a broken edit's mend.
                (None, None) => continue,
                _ => return false,
            };
            let before = std::mem::replace(&mut self.listing, server.listing.whole.clone());
            let policies = std::mem::replace(&mut self.policies, server.policies.clone());
            let same = policies == self.policies
                && (before.as_ptr() == self.listing.as_ptr() || before == self.listing);
            if !same && self.interests.tools_list_changed {
                return true;
            }
        }
    }

    fn notification(&self, method: &str) -> Value {
        let mut message = json!({"jsonrpc": "2.0", "method": method});
        if let Some(id) = &self.request {
            message["params"] = json!({"_meta": {SUBSCRIPTION_ID: id}});
        }
        message
    }
}
