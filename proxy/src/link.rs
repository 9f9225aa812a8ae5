//! What ties a request to its client while it runs: messages before the answer, and cancellation.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use toolgate_sandbox::GRACE;

use crate::{
    keys,
    rpc::{self, Payload},
};

/// Those who send bound what they send, so that a slow client never holds a script up.
pub type Outbox = mpsc::UnboundedReceiver<Payload>;

#[derive(Default)]
pub struct Link {
    /// Made on first use, as most requests have nothing to say before their answer.
    channel: OnceLock<Channel>,
    /// For when the client has gone.
    pub stop: Stop,
    /// Only standard input brings a client's responses back to the process that asked.
    responses: Option<Arc<Responses>>,
}

struct Channel {
    sender: mpsc::UnboundedSender<Payload>,
    outbox: Mutex<Option<Outbox>>,
}

impl Link {
    pub fn answered_by(responses: Arc<Responses>) -> Self {
        Self {
            responses: Some(responses),
            ..Self::default()
        }
    }

    fn channel(&self) -> &Channel {
        self.channel.get_or_init(|| {
            let (sender, outbox) = mpsc::unbounded_channel();
            Channel {
                sender,
                outbox: Some(outbox).into(),
            }
        })
    }

    pub fn send(&self, message: Payload) {
        self.channel().sender.send(message).ok();
    }

    /// Whether something has been sent, or a transport waits for that.
    pub fn is_open(&self) -> bool {
        self.channel.get().is_some()
    }

    pub fn outbox(&self) -> Outbox {
        self.channel()
            .outbox
            .lock()
            .take()
            .expect("one transport reads a link")
    }

    /// Waits until nobody reads the outbox.
    pub async fn closed(&self) {
        self.channel().sender.closed().await;
    }

    /// Sends a request to the client, and waits for its result or its error's message.
    pub async fn request(&self, method: &str, params: &Value) -> Result<Value, String> {
        let responses = self.responses.as_deref().ok_or("it cannot be asked")?;
        let (id, (sender, response)) = (hex::encode(keys::random::<8>()), oneshot::channel());
        let message = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        {
            let mut awaited = responses.0.lock();
            awaited.retain(|_, sender| !sender.is_closed());
            awaited.insert(id, sender);
        }
        self.send(rpc::payload(message.to_string()));
        response.await.map_err(|_| "it has gone")?
    }
}

/// The requests that a client has yet to answer, by id.
#[derive(Default)]
pub struct Responses(Mutex<HashMap<String, oneshot::Sender<Result<Value, String>>>>);

impl Responses {
    /// Hands a message, or each of a batch, to the request that it answers, if it answers one.
    pub fn deliver(&self, text: &[u8]) {
        match serde_json::from_slice::<Vec<&RawValue>>(text) {
            Ok(batch) => (batch.iter()).for_each(|one| self.deliver_one(one.get().as_bytes())),
            Err(_) => self.deliver_one(text),
        }
    }

    fn deliver_one(&self, message: &[u8]) {
        #[derive(Deserialize)]
        struct Response {
            id: String,
            result: Option<Value>,
            #[serde(default)]
            error: Value,
        }
        if let Ok(Response { id, result, error }) = serde_json::from_slice(message)
            && let Some(sender) = self.0.lock().remove(&id)
        {
            let cause = || {
                error["message"]
                    .as_str()
                    .unwrap_or("it gave an error")
                    .to_owned()
            };
            sender.send(result.ok_or_else(cause)).ok();
        }
    }
}

/// Work is cancelled by being dropped, unless it has asked to be told first.
#[derive(Default)]
pub struct Stop(OnceLock<CancellationToken>);

impl Stop {
    pub async fn requested(&self) {
        self.0.get_or_init(CancellationToken::new).cancelled().await;
    }

    pub fn is_watched(&self) -> bool {
        self.0.get().is_some()
    }

    /// Tells `work`, if it has asked for that, and lets it clean up.
    pub async fn wind_down(&self, work: impl Future) {
        if let Some(token) = self.0.get() {
            token.cancel();
            tokio::time::timeout(2 * GRACE, work).await.ok();
        }
    }
}
