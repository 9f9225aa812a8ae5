//! Answers with one document, or with an event stream if there is something to say before it.

use std::{future::ready, sync::Arc, task::Poll};

use futures_util::{
    FutureExt,
    future::{BoxFuture, poll_fn},
    stream,
};
use http_body_util::BodyExt;

use super::response::{self, Response};
use crate::{link::Link, rpc};

/// A request under way. If hyper drops it because the client has gone, handlers are told.
struct Work {
    future: Option<BoxFuture<'static, Response>>,
    link: Arc<Link>,
}

impl Work {
    fn poll(&mut self, cx: &mut std::task::Context) -> Poll<Response> {
        let polled = self
            .future
            .as_mut()
            .map_or(Poll::Pending, |future| future.poll_unpin(cx));
        self.future.take_if(|_| polled.is_ready());
        polled
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        if let Some(future) = self.future.take().filter(|_| self.link.stop.is_watched()) {
            let link = self.link.clone();
            tokio::spawn(async move { link.stop.wind_down(future).await });
        }
    }
}

pub async fn serve(start: impl FnOnce(Arc<Link>) -> BoxFuture<'static, Response>) -> Response {
    let link = Arc::new(Link::default());
    let mut work = Work {
        future: Some(start(link.clone())),
        link,
    };
    // Only the work itself sends, so there is nothing else to be woken for.
    let finished = poll_fn(|cx| match work.poll(cx) {
        Poll::Pending if work.link.is_open() => Poll::Ready(None),
        polled => polled.map(Some),
    });
    match finished.await {
        Some(response) if !work.link.is_open() => return response,
        Some(response) => work.future = Some(ready(response).boxed()),
        None => {}
    }
    let mut outbox = work.link.outbox();
    // In a task of its own, so that deadlines hold however slowly the client reads.
    tokio::spawn(async move {
        let link = work.link.clone();
        let response = tokio::select! {
            response = poll_fn(|cx| work.poll(cx)) => response,
            () = link.closed() => return,
        };
        let answer = response
            .into_body()
            .collect()
            .await
            .unwrap_or_default()
            .to_bytes();
        if !answer.is_empty() {
            link.send(rpc::payload(answer));
        }
    });
    response::events(stream::poll_fn(move |cx| outbox.poll_recv(cx)))
}
