//! Turns the counts into series.
//!
//! Prometheus cannot see the step by which a counter comes to be. So the counters that alerts and
//! totals rest on are there from the start, at zero; the others appear when first used.

use std::{cmp::Reverse, collections::BTreeMap, time::SystemTime};

use prometheus::proto::{self, Bucket, LabelPair, Metric, MetricFamily, MetricType};

use super::{
    Counts, Histogram, LIMITS, METHODS, PAGES, PROXY, REJECTIONS, SECONDS, STATUSES, VERDICTS,
};
use crate::{code_mode, exposition::Server, failure::FailureKind};

/// How many of an Exposition's tools have series: those that are called most.
const MAX_TOOLS: usize = 100;

/// A name without `toolgate_`, and its help.
type Family = (&'static str, &'static str);
type Labels<'a> = &'a [(&'static str, &'a str)];

const EXPOSITIONS: Family = ("expositions", "Expositions that this proxy knows.");
const SWAPPED: Family = (
    "configuration_timestamp_seconds",
    "When the configuration last changed.",
);
const REJECTED: Family = (
    "http_rejections_total",
    "HTTP requests refused before their message was read.",
);
const UP: Family = (
    "exposition_up",
    "1 if the Exposition is served, 0 if it answers 503.",
);
const BUILT: Family = (
    "exposition_timestamp_seconds",
    "When the Exposition's configuration was loaded.",
);
const REQUESTS: Family = ("requests_total", "MCP requests.");
const CALL_TIME: Family = (
    "call_duration_seconds",
    "How long tools/call took to answer.",
);
const DENIALS: Family = (
    "authentication_failures_total",
    "Callers that were not let in.",
);
const CALLS: Family = (
    "tool_calls_total",
    "Calls of operations and custom tools, direct and from scripts.",
);
const USES: Family = ("tool_uses_total", "Calls of each of the most used tools.");
const USE_TIME: Family = (
    "tool_seconds_total",
    "Time spent in each of the most used tools.",
);
const BACKEND: Family = (
    "backend_requests_total",
    "Requests to backends, by the class of their status.",
);
const BACKEND_TIME: Family = ("backend_duration_seconds", "How long backends took.");
const RUNS: Family = ("script_runs_total", "Runs of scripts, by how they ended.");
const RUN_TIME: Family = (
    "script_duration_seconds",
    "How long scripts ran, their calls included.",
);
const RUN_PAGES: Family = (
    "script_peak_pages",
    "The most memory that each run held, in pages of 64 KiB.",
);
const HITS: Family = (
    "limit_hits_total",
    "Times that a limit refused something or cut it short.",
);
const SENT: Family = (
    "result_bytes_total",
    "The size of the answers to tools/call.",
);
const KEPT: Family = (
    "kept_out_of_context_bytes_total",
    "What successful calls read from backends, beyond what they answered.",
);

/// The metrics of what this process serves; none before its first configuration.
pub fn metric_families() -> Vec<MetricFamily> {
    let (expositions, swapped) = {
        let proxy = PROXY.lock();
        (proxy.expositions.clone(), proxy.swapped)
    };
    let Some(swapped) = swapped else {
        return Vec::new();
    };
    let mut page = Page::default();
    page.gauge(SWAPPED, &[], unix_seconds(swapped));
    let serving = expositions.iter().filter(|e| e.is_served()).count();
    let unavailable = expositions.len() - serving;
    page.gauge(EXPOSITIONS, &[("state", "serving")], serving as f64);
    page.gauge(EXPOSITIONS, &[("state", "unavailable")], unavailable as f64);
    for (status, count) in REJECTIONS.lock().clone() {
        page.count(REJECTED, &[("status", &status.to_string())], count);
    }
    for exposition in expositions {
        page.exposition = Some(exposition.address.label());
        page.gauge(UP, &[], u8::from(exposition.is_served()).into());
        if let Some(server) = &exposition.server {
            page.gauge(BUILT, &[], unix_seconds(server.meters.built));
            let counts = current_counts(server);
            requests(&mut page, &counts);
            calls(&mut page, &counts);
            scripts(&mut page, &counts);
        }
    }
    page.families.into_values().collect()
}

/// Forgets the tools that the Exposition no longer has.
fn current_counts(server: &Server) -> Counts {
    let endpoint = &server.endpoint;
    let mut counts = server.meters.counts.lock();
    counts.tools.retain(|name, _| {
        endpoint.catalog.reach(name).is_some() || code_mode::Tool::find(endpoint, name).is_some()
    });
    counts.clone()
}

fn requests(page: &mut Page, counts: &Counts) {
    for (method, verdicts) in METHODS.into_iter().zip(counts.requests) {
        for (outcome, count) in VERDICTS.into_iter().zip(verdicts) {
            if count > 0 || method == "tools/call" {
                page.count(REQUESTS, &[("method", method), ("outcome", outcome)], count);
            }
        }
    }
    page.histogram(CALL_TIME, &SECONDS, &counts.call_seconds);
    page.tally(DENIALS, "reason", &counts.denials, &[]);
    for (limit, count) in LIMITS.into_iter().zip(counts.limit_hits) {
        page.count(HITS, &[("limit", limit)], count);
    }
    page.count(SENT, &[], counts.result_bytes);
    page.count(KEPT, &[], counts.kept_bytes);
}

fn calls(page: &mut Page, counts: &Counts) {
    page.count(CALLS, &[("outcome", "success")], counts.successful_calls);
    page.tally(CALLS, "outcome", &counts.failed_calls, &FailureKind::CODES);
    let mut tools = Vec::from_iter(&counts.tools);
    tools.sort_by_key(|(_, tool)| Reverse(tool.successes + tool.failures));
    for (name, tool) in tools.into_iter().take(MAX_TOOLS) {
        for (outcome, count) in [("success", tool.successes), ("failure", tool.failures)] {
            page.count(USES, &[("outcome", outcome), ("tool", name)], count);
        }
        page.counter(USE_TIME, &[("tool", name)], tool.seconds);
    }
    for (status, count) in STATUSES.into_iter().zip(counts.backend_requests) {
        page.count(BACKEND, &[("status", status)], count);
    }
    page.histogram(BACKEND_TIME, &SECONDS, &counts.backend_seconds);
}

fn scripts(page: &mut Page, counts: &Counts) {
    let from_the_start = ["success", "exception", "internal"];
    page.tally(RUNS, "outcome", &counts.script_runs, &from_the_start);
    page.histogram(RUN_TIME, &SECONDS, &counts.script_seconds);
    page.histogram(RUN_PAGES, &PAGES, &counts.script_pages);
}

fn unix_seconds(time: SystemTime) -> f64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    since.unwrap_or_default().as_secs_f64()
}

#[derive(Default)]
struct Page {
    families: BTreeMap<&'static str, MetricFamily>,
    /// A label of every series that is added from now on.
    exposition: Option<String>,
}

impl Page {
    fn gauge(&mut self, family: Family, labels: Labels, value: f64) {
        let mut gauge = proto::Gauge::default();
        gauge.set_value(value);
        self.add(family, MetricType::GAUGE, labels).set_gauge(gauge);
    }

    fn counter(&mut self, family: Family, labels: Labels, value: f64) {
        let mut counter = proto::Counter::default();
        counter.set_value(value);
        (self.add(family, MetricType::COUNTER, labels)).set_counter(counter);
    }

    fn count(&mut self, family: Family, labels: Labels, count: u64) {
        self.counter(family, labels, count as f64);
    }

    fn tally(
        &mut self,
        family: Family,
        label: &'static str,
        counts: &BTreeMap<&'static str, u64>,
        from_the_start: &[&'static str],
    ) {
        let mut all = BTreeMap::from_iter(from_the_start.iter().map(|value| (*value, 0)));
        all.extend(counts);
        for (value, count) in all {
            self.count(family, &[(label, value)], count);
        }
    }

    fn histogram(&mut self, family: Family, bounds: &[f64], observed: &Histogram) {
        let count = observed.counts.iter().sum();
        if count == 0 {
            return;
        }
        let mut below = 0;
        let buckets = bounds.iter().zip(observed.counts).map(|(bound, count)| {
            below += count;
            let mut bucket = Bucket::default();
            bucket.set_upper_bound(*bound);
            bucket.set_cumulative_count(below);
            bucket
        });
        let mut histogram = proto::Histogram::default();
        histogram.set_bucket(buckets.collect());
        histogram.set_sample_count(count);
        histogram.set_sample_sum(observed.sum);
        (self.add(family, MetricType::HISTOGRAM, &[])).set_histogram(histogram);
    }

    fn add(&mut self, (name, help): Family, kind: MetricType, labels: Labels) -> &mut Metric {
        let family = self.families.entry(name).or_insert_with(|| {
            let mut family = MetricFamily::default();
            family.set_name(format!("toolgate_{name}"));
            family.set_help(help.into());
            family.set_field_type(kind);
            family
        });
        let exposition = self.exposition.as_deref().map(|name| ("exposition", name));
        let pairs = exposition.iter().chain(labels).map(|(name, value)| {
            let mut pair = LabelPair::default();
            pair.set_name((*name).into());
            pair.set_value((*value).into());
            pair
        });
        (family.mut_metric()).push_mut(Metric::from_label(pairs.collect()))
    }
}
