//! Exports batches of spans, and tells what became of them.

use std::{
    fmt,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use http::Request;
use opentelemetry_proto::{
    tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse},
    transform::{
        common::tonic::ResourceAttributesWithSchema,
        trace::tonic::group_spans_by_resource_and_scope,
    },
};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{SpanData, SpanExporter},
};
use prometheus::{IntCounter, register_int_counter_vec};
use prost::Message;
use tokio::{
    runtime::Handle,
    time::{Instant, sleep_until, timeout_at},
};

use super::collector::{Collector, Refusal};

/// The pause before each repeat of a request.
const PAUSES_MS: [u64; 3] = [100, 400, 1600];

#[derive(Clone, Copy)]
pub enum Fate {
    Exported,
    Failed,
    Dropped,
}

static SPANS: LazyLock<[IntCounter; 3]> = LazyLock::new(|| {
    let help = "Spans that were exported, that failed to be, or that found the queue full.";
    let spans = register_int_counter_vec!("toolgate_spans_total", help, &["outcome"])
        .expect("the metric is registered once");
    ["exported", "failed", "dropped"].map(|outcome| spans.with_label_values(&[outcome]))
});

impl Fate {
    pub fn count(self, spans: usize) {
        SPANS[self as usize].inc_by(spans as u64);
    }
}

pub struct Exporter {
    collector: Arc<Collector>,
    resource: ResourceAttributesWithSchema,
    runtime: Handle,
    room: Arc<AtomicUsize>,
    is_failing: AtomicBool,
}

impl Exporter {
    pub fn new(collector: Collector, room: Arc<AtomicUsize>) -> Self {
        LazyLock::force(&SPANS);
        Self {
            collector: Arc::new(collector),
            resource: ResourceAttributesWithSchema::default(),
            runtime: Handle::current(),
            room,
            is_failing: AtomicBool::new(false),
        }
    }

    /// Encodes on the calling thread, which serves no requests. Gives how many spans were rejected.
    async fn send(&self, batch: Vec<SpanData>) -> anyhow::Result<usize> {
        let resource_spans = group_spans_by_resource_and_scope(batch, &self.resource);
        let message = ExportTraceServiceRequest { resource_spans }.encode_to_vec();
        let request = self.collector.request(message)?;
        let delivery = self.runtime.spawn(deliver(self.collector.clone(), request));
        // Not every receiver answers in protobuf, and its status has said that all is well.
        let answer = ExportTraceServiceResponse::decode(delivery.await??).unwrap_or_default();
        let rejected = answer.partial_success.map(|partial| partial.rejected_spans);
        Ok(rejected.unwrap_or(0).try_into().unwrap_or(0))
    }
}

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let spans = batch.len();
        self.room.fetch_add(spans, Ordering::AcqRel);
        let (failed, cause) = match self.send(batch).await {
            Ok(0) => (0, None),
            Ok(rejected) => (
                rejected.min(spans),
                Some("the collector rejected some".into()),
            ),
            Err(error) => (spans, Some(error.to_string())),
        };
        Fate::Exported.count(spans - failed);
        Fate::Failed.count(failed);
        match (
            self.is_failing.swap(cause.is_some(), Ordering::Relaxed),
            cause,
        ) {
            (false, Some(cause)) => tracing::warn!("cannot export spans: {cause}"),
            (true, None) => tracing::info!("spans are exported again"),
            _ => {}
        }
        Ok(())
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.resource = resource.into();
    }
}

impl fmt::Debug for Exporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exporter").finish_non_exhaustive()
    }
}

async fn deliver(collector: Arc<Collector>, request: Request<Bytes>) -> anyhow::Result<Bytes> {
    let deadline = Instant::now() + collector.timeout;
    let mut pauses = PAUSES_MS.into_iter().map(Duration::from_millis);
    loop {
        let attempt = timeout_at(deadline, collector.send(request.clone(), deadline)).await;
        let Refusal { cause, retry_after } = match attempt {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(refusal)) => refusal,
            Err(_) => anyhow::bail!("no answer came within {:?}", collector.timeout),
        };
        let next = (retry_after.zip(pauses.next()))
            .map(|(asked, ours)| Instant::now() + asked.max(ours))
            .filter(|next| *next < deadline);
        match next {
            Some(next) => sleep_until(next).await,
            None => anyhow::bail!(cause),
        }
    }
}
