//! MCP on standard input and output, one message to a line.

use std::{io, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use rmcp::ErrorData;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    sync::{mpsc, watch},
};

use crate::{
    Gateway,
    context::Context,
    dispatch::{self, Outcome},
    link::{Link, Outbox, Responses},
    revision::Revision,
    rpc::{self, Payload, Request},
    session::Session,
    subscription::Subscription,
};

/// How long requests may still take once input has ended, so that piped ones get their answers.
const GRACE: Duration = Duration::from_secs(4);
/// Past this many open requests, input waits.
const MAX_OPEN: usize = 1024;

/// Serves one Exposition until standard input ends or the gateway drains.
pub async fn serve_stdio(gateway: Arc<Gateway>, exposition_id: String) -> io::Result<()> {
    let (lines, incoming) = mpsc::channel(1);
    let (output, outgoing) = mpsc::channel(16);
    let reader = tokio::spawn(read(lines, gateway.settings.max_request_bytes));
    let writer = tokio::spawn(write(outgoing));
    let connection = Connection {
        gateway,
        exposition_id,
        session: watch::Sender::new(Session::new(Revision::March2025)),
        responses: Arc::default(),
        output,
    };
    connection.serve(incoming).await;
    drop(connection);
    reader.abort();
    writer.await?
}

struct Connection {
    gateway: Arc<Gateway>,
    exposition_id: String,
    /// Its id never changes, so that a request can be cancelled with or without `initialize`.
    session: watch::Sender<Session>,
    responses: Arc<Responses>,
    output: mpsc::Sender<Payload>,
}

impl Connection {
    /// Requests start in the order of their lines, so a cancellation finds the one before it.
    async fn serve(&self, mut incoming: mpsc::Receiver<Result<Vec<u8>, ErrorData>>) {
        let mut open = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                () = self.gateway.draining.cancelled() => break,
                () = self.output.closed() => return,
                Some(()) = open.next() => {}
                line = incoming.recv(), if open.len() < MAX_OPEN => match line {
                    Some(line) => open.push(self.handle(line)),
                    None => break,
                },
            }
        }
        self.gateway.drain();
        tokio::time::timeout(GRACE, open.count()).await.ok();
    }

    async fn handle(&self, line: Result<Vec<u8>, ErrorData>) {
        let line = match line {
            Ok(line) => line,
            Err(error) => return self.send(rpc::error(None, &error)).await,
        };
        let exposition = self
            .gateway
            .routes
            .load()
            .by_id(&self.exposition_id)
            .cloned();
        let Some(server) = exposition.as_ref().and_then(|e| e.server.as_ref()) else {
            return self.handle_unserved(&line).await;
        };
        let session = *self.session.borrow();
        let link = Link::answered_by(self.responses.clone());
        let context = Context::new(
            &self.gateway,
            server,
            &server.tokenless,
            Some(session),
            None,
            &link,
        );
        let subscription = match self
            .forwarding(link.outbox(), dispatch::respond(&context, &line))
            .await
        {
            Outcome::Accepted => return self.responses.deliver(&line),
            Outcome::Cancelled => return,
            Outcome::Answer(_, answer) => return self.send(answer).await,
            Outcome::Initialized(agreed, answer) => {
                self.session.send_modify(|session| {
                    *session = Session {
                        id: session.id,
                        ..agreed
                    }
                });
                self.send(answer).await;
                let Ok(subscription) = Subscription::of_session(&context) else {
                    return;
                };
                subscription
            }
            Outcome::Listen(subscription) => *subscription,
        };
        drop(exposition);
        match subscription.request().map(ToOwned::to_owned) {
            Some(id) => {
                let relay = self.relay(subscription);
                self.gateway.in_flight.run(session.id, &id, relay).await;
            }
            None => {
                // A second `initialize` starts a subscription in place of this one.
                let mut initialized = self.session.subscribe();
                tokio::select! {
                    () = self.relay(subscription) => {}
                    _ = initialized.changed() => {}
                }
            }
        }
    }

    /// Requests under way finish as they began, so they still get the answers to their questions.
    async fn handle_unserved(&self, line: &[u8]) {
        match Request::parse(line) {
            Ok(Some(Request { id: Some(id), .. })) => {
                let error = ErrorData::internal_error("The Exposition is not being served", None);
                self.send(rpc::error(Some(id), &error)).await;
            }
            _ => self.responses.deliver(line),
        }
    }

    /// Runs `work`, and sends on what it has to say before its answer.
    async fn forwarding(&self, mut outbox: Outbox, work: impl Future<Output = Outcome>) -> Outcome {
        let mut work = std::pin::pin!(work);
        let outcome = loop {
            tokio::select! {
                biased;
                outcome = &mut work => break outcome,
                Some(message) = outbox.recv() => self.send(message).await,
            }
        };
        while let Ok(message) = outbox.try_recv() {
            self.send(message).await;
        }
        outcome
    }

    async fn relay(&self, mut subscription: Subscription) {
        while let Some(message) = subscription.next().await {
            self.send(rpc::payload(message.to_string())).await;
        }
    }

    async fn send(&self, message: Payload) {
        // If the writer has failed, `serve` returns its error.
        self.output.send(message).await.ok();
    }
}

async fn read(lines: mpsc::Sender<Result<Vec<u8>, ErrorData>>, limit: usize) -> io::Result<()> {
    let mut input = BufReader::with_capacity(1 << 16, tokio::io::stdin());
    let mut skipping = false;
    loop {
        let mut line = Vec::new();
        let mut capped = (&mut input).take(limit as u64 + 1);
        if capped.read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        let cut = line.len() > limit && !line.ends_with(b"\n");
        let rest_of_long_line = std::mem::replace(&mut skipping, cut);
        if rest_of_long_line || line.trim_ascii().is_empty() {
            continue;
        }
        let too_long = || format!("The message is larger than the limit of {limit} bytes");
        let line = if cut {
            Err(ErrorData::invalid_request(too_long(), None))
        } else {
            Ok(line)
        };
        if lines.send(line).await.is_err() {
            return Ok(());
        }
    }
}

async fn write(mut outgoing: mpsc::Receiver<Payload>) -> io::Result<()> {
    let mut output = tokio::io::stdout();
    while let Some(message) = outgoing.recv().await {
        let mut line = rpc::on_one_line(&message);
        line.push(b'\n');
        output.write_all(&line).await?;
        output.flush().await?;
    }
    Ok(())
}
