//! Prometheus metrics. Labels come from closed sets, or name an Exposition that is served.

use std::{
    sync::{Arc, LazyLock},
    time::{Duration, SystemTime},
};

use prometheus::{
    Gauge, HistogramVec, IntCounterVec, IntGaugeVec, register_gauge, register_histogram_vec,
    register_int_counter_vec, register_int_gauge_vec,
};

use crate::{Exposition, dispatch::Verdict, failure::FailureKind};

const METHODS: [&str; 7] = [
    "tools/call",
    "tools/list",
    "initialize",
    "server/discover",
    "subscriptions/listen",
    "ping",
    "other",
];
const VERDICTS: [&str; 5] = [
    "success",
    "input_required",
    "tool_error",
    "refused",
    "cancelled",
];

struct Metrics {
    requests: IntCounterVec,
    rejections: IntCounterVec,
    tool_calls: IntCounterVec,
    backend_seconds: HistogramVec,
    script_runs: IntCounterVec,
    expositions: IntGaugeVec,
    swapped_at: Gauge,
}

static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| register().expect("metrics have valid, distinct names"));

fn register() -> prometheus::Result<Metrics> {
    Ok(Metrics {
        requests: register_int_counter_vec!(
            "toolgate_requests_total",
            "MCP requests.",
            &["exposition", "method", "outcome"]
        )?,
        rejections: register_int_counter_vec!(
            "toolgate_http_rejections_total",
            "HTTP requests refused before their message was read.",
            &["status"]
        )?,
        tool_calls: register_int_counter_vec!(
            "toolgate_tool_calls_total",
            "Calls of API operations, direct and from scripts.",
            &["exposition", "outcome"]
        )?,
        backend_seconds: register_histogram_vec!(
            "toolgate_backend_duration_seconds",
            "How long backends took.",
            &["exposition"]
        )?,
        script_runs: register_int_counter_vec!(
            "toolgate_script_runs_total",
            "Scripts, by how they ended.",
            &["outcome"]
        )?,
        expositions: register_int_gauge_vec!(
            "toolgate_expositions",
            "Expositions that this proxy knows.",
            &["state"]
        )?,
        swapped_at: register_gauge!(
            "toolgate_configuration_timestamp_seconds",
            "When the configuration was last swapped."
        )?,
    })
}

pub fn request(exposition: &str, method: &str, verdict: Verdict) {
    let method = if METHODS.contains(&method) {
        method
    } else {
        "other"
    };
    let outcome = match verdict {
        Verdict::Success => "success",
        Verdict::InputRequired => "input_required",
        Verdict::Failed(FailureKind::Cancelled) => "cancelled",
        Verdict::Failed(_) => "tool_error",
        Verdict::Refused(..) => "refused",
    };
    METRICS
        .requests
        .with_label_values(&[exposition, method, outcome])
        .inc();
}

pub fn rejection(status: http::StatusCode) {
    METRICS
        .rejections
        .with_label_values(&[status.as_str()])
        .inc();
}

pub fn tool_call(exposition: &str, failure: Option<FailureKind>) {
    let outcome = failure.map_or("success", FailureKind::code);
    METRICS
        .tool_calls
        .with_label_values(&[exposition, outcome])
        .inc();
}

pub fn backend_time(exposition: &str, time: Duration) {
    METRICS
        .backend_seconds
        .with_label_values(&[exposition])
        .observe(time.as_secs_f64());
}

pub fn script_run(outcome: &'static str) {
    METRICS.script_runs.with_label_values(&[outcome]).inc();
}

pub fn swapped<'a>(expositions: impl Iterator<Item = &'a Arc<Exposition>>) {
    let (serving, unavailable): (Vec<_>, Vec<_>) = expositions.partition(|e| e.server.is_some());
    for (state, count) in [
        ("serving", serving.len()),
        ("unavailable", unavailable.len()),
    ] {
        METRICS
            .expositions
            .with_label_values(&[state])
            .set(count as i64);
    }
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    METRICS.swapped_at.set(now.as_secs_f64());
}

/// Drops the series of an Exposition that is gone. Most of them never existed, which is no fault.
pub fn forget(exposition: &str) {
    for method in METHODS {
        for verdict in VERDICTS {
            METRICS
                .requests
                .remove_label_values(&[exposition, method, verdict])
                .ok();
        }
    }
    for outcome in FailureKind::CODES.into_iter().chain(["success"]) {
        METRICS
            .tool_calls
            .remove_label_values(&[exposition, outcome])
            .ok();
    }
    METRICS
        .backend_seconds
        .remove_label_values(&[exposition])
        .ok();
}
