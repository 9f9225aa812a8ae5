//! Sets up the OpenTelemetry SDK from the environment.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::Context as _;
use opentelemetry::{Context, InstrumentationScope, KeyValue, trace::TracerProvider};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    resource::TelemetryResourceDetector,
    trace::{
        BatchConfigBuilder, BatchSpanProcessor, Sampler, SdkTracerProvider, Span, SpanData,
        SpanLimits, SpanProcessor,
    },
};
use toolgate_proxy::Tracing;

use super::{
    collector::{Collector, MAX_MILLISECONDS},
    environment::{Environment, choice, is_true, number},
    export::{Exporter, Fate},
};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// How long a process that is stopping waits for the collector.
const FLUSH_TIME: Duration = Duration::from_secs(3);
/// The queue's room is reserved at the start.
const MAX_QUEUE: usize = 1 << 20;

pub struct Traces(Option<SdkTracerProvider>);

impl Traces {
    /// Call this on the runtime, before requests are served.
    pub fn start() -> Self {
        let mut environment = Environment::read();
        let is_disabled = is_true(environment.take("SDK_DISABLED"));
        let known = ["tracecontext", "baggage", "none"];
        let propagators = (environment.take("PROPAGATORS"))
            .map_or(known[..2].to_vec(), |variable| variable.list(&known));
        let provider = match is_disabled {
            true => None,
            false => provider(environment)
                .inspect_err(|error| tracing::error!("traces are off: {error:#}"))
                .unwrap_or_default(),
        };
        let scope = InstrumentationScope::builder("toolgate").with_version(VERSION);
        Tracing {
            tracer: (provider.as_ref()).map(|provider| provider.tracer_with_scope(scope.build())),
            trace_context: propagators.contains(&"tracecontext"),
            baggage: propagators.contains(&"baggage"),
        }
        .install();
        Self(provider)
    }

    pub async fn flush(self) {
        let Some(provider) = self.0 else { return };
        let flush = tokio::task::spawn_blocking(move || provider.shutdown_with_timeout(FLUSH_TIME));
        if !matches!(flush.await, Ok(Ok(()))) {
            tracing::warn!("the last spans were not exported within {FLUSH_TIME:?}");
        }
    }
}

fn provider(mut environment: Environment) -> anyhow::Result<Option<SdkTracerProvider>> {
    if environment.is_empty() {
        return Ok(None);
    }
    let exporters = (environment.take("TRACES_EXPORTER")).map(|v| v.list(&["otlp", "none"]));
    if (exporters.as_ref()).is_some_and(|exporters| !exporters.contains(&"otlp")) {
        return Ok(None);
    }
    let Some(collector) = Collector::read(&mut environment, exporters.is_some())? else {
        tracing::info!("traces are off until OTEL_EXPORTER_OTLP_ENDPOINT is set");
        return Ok(None);
    };
    let resource = resource(&mut environment)?;
    collector.announce();
    let provider = SdkTracerProvider::builder()
        .with_resource(resource)
        .with_sampler(sampler(&mut environment))
        .with_span_limits(span_limits(&mut environment))
        .with_span_processor(Queue::new(&mut environment, collector));
    environment.finish();
    Ok(Some(provider.build()))
}

/// The SDK's own reader does not decode the values.
fn resource(environment: &mut Environment) -> anyhow::Result<Resource> {
    let mut resource = Resource::builder_empty()
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_service_name("toolgate")
        .with_attribute(KeyValue::new("service.version", VERSION));
    // In a cluster, the pod's name.
    if let Ok(host) = std::fs::read_to_string("/proc/sys/kernel/hostname") {
        resource = resource.with_attribute(KeyValue::new("host.name", host.trim().to_owned()));
    }
    if let Some(variable) = environment.take("RESOURCE_ATTRIBUTES") {
        let malformed = || format!("{} must have the form key=value,key=value", variable.name);
        for (key, value) in variable.pairs().with_context(malformed)? {
            resource = resource.with_attribute(KeyValue::new(key, value));
        }
    }
    if let Some(name) = environment.take("SERVICE_NAME") {
        resource = resource.with_service_name(name.value);
    }
    Ok(resource.build())
}

fn sampler(environment: &mut Environment) -> Sampler {
    let known = [
        "parentbased_always_on",
        "parentbased_always_off",
        "parentbased_traceidratio",
        "always_on",
        "always_off",
        "traceidratio",
    ];
    let name = choice(environment.take("TRACES_SAMPLER"), &known).unwrap_or(known[0]);
    let root = name.trim_start_matches("parentbased_");
    let sampler = match root {
        "always_on" => Sampler::AlwaysOn,
        "always_off" => Sampler::AlwaysOff,
        _ => {
            let ratio = number(environment.take("TRACES_SAMPLER_ARG"), 0.0, 1.0);
            Sampler::TraceIdRatioBased(ratio.unwrap_or(1.0))
        }
    };
    match root == name {
        true => sampler,
        false => Sampler::ParentBased(Box::new(sampler)),
    }
}

fn span_limits(environment: &mut Environment) -> SpanLimits {
    let usual = SpanLimits::default();
    let mut limit = |key| number(environment.take(key), 0, u32::MAX);
    let attributes = limit("ATTRIBUTE_COUNT_LIMIT").unwrap_or(usual.max_attributes_per_span);
    SpanLimits {
        max_attributes_per_span: limit("SPAN_ATTRIBUTE_COUNT_LIMIT").unwrap_or(attributes),
        max_events_per_span: limit("SPAN_EVENT_COUNT_LIMIT").unwrap_or(usual.max_events_per_span),
        max_links_per_span: limit("SPAN_LINK_COUNT_LIMIT").unwrap_or(usual.max_links_per_span),
        ..usual
    }
}

/// The SDK's batch processor, which exports on a thread of its own. That one would drop spans
/// without a word when it is full, so they are dropped and counted before it.
#[derive(Debug)]
struct Queue {
    batches: BatchSpanProcessor,
    /// How many more spans fit. The exporter gives back those that it takes.
    room: Arc<AtomicUsize>,
}

impl Queue {
    fn new(environment: &mut Environment, mut collector: Collector) -> Self {
        let mut milliseconds = |key, usual| {
            let given = number(environment.take(key), 1, MAX_MILLISECONDS);
            Duration::from_millis(given.unwrap_or(usual))
        };
        let delay = milliseconds("BSP_SCHEDULE_DELAY", 5_000);
        collector.timeout = (collector.timeout).min(milliseconds("BSP_EXPORT_TIMEOUT", 30_000));
        let size = number(environment.take("BSP_MAX_QUEUE_SIZE"), 1, MAX_QUEUE).unwrap_or(2048);
        let batch = number(environment.take("BSP_MAX_EXPORT_BATCH_SIZE"), 1, size);
        let config = BatchConfigBuilder::default()
            .with_scheduled_delay(delay)
            .with_max_queue_size(size)
            .with_max_export_batch_size(batch.unwrap_or(512));
        let room = Arc::new(AtomicUsize::new(size));
        let exporter = Exporter::new(collector, room.clone());
        let batches = BatchSpanProcessor::new(exporter, config.build());
        Self { batches, room }
    }
}

impl SpanProcessor for Queue {
    fn on_start(&self, _: &mut Span, _: &Context) {}

    fn on_end(&self, span: SpanData) {
        let one_less = |room: usize| room.checked_sub(1);
        match (self.room).fetch_update(Ordering::AcqRel, Ordering::Acquire, one_less) {
            Ok(_) => self.batches.on_end(span),
            Err(_) => Fate::Dropped.count(1),
        }
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.batches.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.batches.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.batches.set_resource(resource);
    }
}
