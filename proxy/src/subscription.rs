//! Tells a client when a reload changes its lists, or a resource that it has subscribed to.

use std::{collections::VecDeque, mem, sync::Arc, time::Duration};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use tokio::sync::watch;
use toolgate_catalog::{ApiKey, content::Content};
use toolgate_crds::{OAuth2Configuration, ToolPolicy};

use crate::{
    Gateway, auth::Guard, content::room_for, context::Context, exposition::Server,
    failure::Failure, load::Held, session::SessionId,
};

const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

/// The filter of `subscriptions/listen`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Interests {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    tools_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    prompts_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    resources_list_changed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resource_subscriptions: Vec<String>,
}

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
    content: Arc<Content>,
    interests: Interests,
    /// Whose `resources/subscribe` counts.
    session: Option<SessionId>,
    /// The id of `subscriptions/listen`. A session's stream has none.
    request: Option<Box<RawValue>>,
    pending: VecDeque<Value>,
    is_closed: bool,
}

type Gate = (Option<ApiKey>, Option<OAuth2Configuration>);

fn gate(server: &Server) -> Gate {
    match &server.guard {
        Guard::Open => (None, None),
        Guard::Key(key) => (Some(key.clone()), None),
        Guard::OAuth(oauth) => (None, Some(oauth.configuration.clone())),
    }
}

impl Subscription {
    /// For a client that opened with `initialize`.
    pub fn of_session(context: &Context) -> Result<Self, Failure> {
        let mut swapped = context.gateway.swapped.subscribe();
        // There may have been a swap since the request found its Exposition.
        swapped.mark_changed();
        Ok(Self {
            _admitted: context.server.load.admit_stream(context)?,
            gateway: context.gateway.clone(),
            swapped,
            exposition: context.server.id.clone(),
            gate: context.http.map(|_| gate(context.server)),
            expires: context.caller.token.as_ref().map(|token| token.expires),
            listing: context.server.listing.whole.clone(),
            policies: context.server.policies.clone(),
            content: context.server.endpoint.content.clone(),
            interests: Interests {
                tools_list_changed: true,
                prompts_list_changed: true,
                resources_list_changed: true,
                resource_subscriptions: Vec::new(),
            },
            session: context.session.map(|session| session.id),
            request: None,
            pending: VecDeque::new(),
            is_closed: false,
        })
    }

    pub fn of_request(
        context: &Context,
        id: &RawValue,
        mut interests: Interests,
    ) -> Result<Self, Failure> {
        let mut subscription = Self {
            session: None,
            request: Some(id.to_owned()),
            ..Self::of_session(context)?
        };
        // The acknowledgement tells the client which of them are honoured.
        let uris = &mut interests.resource_subscriptions;
        uris.truncate(room_for(uris.iter().map(String::as_str)));
        uris.retain(|uri| subscription.content.version(uri).is_some());
        uris.shrink_to_fit();
        let honoured = Some(("notifications", json!(interests)));
        subscription.notify("notifications/subscriptions/acknowledged", honoured);
        subscription.interests = interests;
        Ok(subscription)
    }

    pub fn request(&self) -> Option<&RawValue> {
        self.request.as_deref()
    }

    /// The next message for the client. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<Value> {
        while self.pending.is_empty() && !self.is_closed {
            self.is_closed = !self.follow_swap().await;
            if let Some(id) = self.request.as_ref().filter(|_| self.is_closed) {
                let result = json!({"resultType": "complete", "_meta": {SUBSCRIPTION_ID: id}});
                return Some(json!({"jsonrpc": "2.0", "id": id, "result": result}));
            }
        }
        self.pending.pop_front()
    }

    /// Waits for a swap, and notes what it changed. False if the stream must end instead.
    async fn follow_swap(&mut self) -> bool {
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
        let server = routes.server(&self.exposition);
        let server = match (server, &self.gate) {
            (Some(server), own) if own.as_ref().is_none_or(|own| *own == gate(server)) => server,
            // Standard input cannot open another stream, so it waits for a broken edit's mend.
            (None, None) => return true,
            _ => return false,
        };
        self.compare_tools(server);
        self.compare_content(server);
        true
    }

    fn compare_tools(&mut self, server: &Server) {
        let before = mem::replace(&mut self.listing, server.listing.whole.clone());
        let policies = mem::replace(&mut self.policies, server.policies.clone());
        let same = policies == self.policies
            && (before.as_ptr() == self.listing.as_ptr() || before == self.listing);
        if !same && self.interests.tools_list_changed {
            self.notify("notifications/tools/list_changed", None);
        }
    }

    fn compare_content(&mut self, server: &Server) {
        let now = &server.endpoint.content;
        let before = mem::replace(&mut self.content, now.clone());
        if Arc::ptr_eq(&before, now) {
            return;
        }
        if self.interests.prompts_list_changed && before.prompt_list != now.prompt_list {
            self.notify("notifications/prompts/list_changed", None);
        }
        if self.interests.resources_list_changed && !before.lists_resources_like(now) {
            self.notify("notifications/resources/list_changed", None);
        }
        let watched = match self.session {
            Some(session) => self.gateway.watched.by(session),
            None => self.interests.resource_subscriptions.clone(),
        };
        for uri in watched {
            if before.version(&uri) != now.version(&uri) {
                self.notify("notifications/resources/updated", Some(("uri", uri.into())));
            }
        }
    }

    fn notify(&mut self, method: &str, parameter: Option<(&str, Value)>) {
        let mut message = json!({"jsonrpc": "2.0", "method": method});
        if let Some(id) = &self.request {
            message["params"] = json!({"_meta": {SUBSCRIPTION_ID: id}});
        }
        if let Some((name, value)) = parameter {
            message["params"][name] = value;
        }
        self.pending.push_back(message);
    }
}
