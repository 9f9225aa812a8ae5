use std::sync::LazyLock;

use prometheus::{
    Histogram, IntCounterVec, IntGauge, IntGaugeVec, exponential_buckets, register_histogram,
    register_int_counter_vec, register_int_gauge, register_int_gauge_vec,
};

const ONCE: &str = "the metric is registered once";

pub static LEADER: LazyLock<IntGauge> = LazyLock::new(|| {
    register_int_gauge!("toolgate_operator_leader", "1 while this operator leads.").expect(ONCE)
});

pub static RESOURCES: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    let help = "Resources, by kind and by whether they are ready.";
    register_int_gauge_vec!("toolgate_operator_resources", help, &["kind", "ready"]).expect(ONCE)
});

pub static PROXIES: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    register_int_gauge_vec!("toolgate_operator_proxies", "Live proxies.", &["pool"]).expect(ONCE)
});

pub static JOBS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Writes, fetches and compiles that have ended.";
    register_int_counter_vec!("toolgate_operator_jobs_total", help, &["work", "outcome"])
        .expect(ONCE)
});

pub static READS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Reads of descriptions.";
    register_int_counter_vec!("toolgate_operator_reads_total", help, &["outcome"]).expect(ONCE)
});

pub static RECONCILES: LazyLock<Histogram> = LazyLock::new(|| {
    let buckets = exponential_buckets(0.0001, 4.0, 8).expect("the buckets grow");
    let help = "How long one pass over a namespace takes.";
    register_histogram!("toolgate_operator_reconcile_seconds", help, buckets).expect(ONCE)
});

pub fn outcome<T, E>(result: &Result<T, E>) -> &'static str {
    if result.is_ok() { "ok" } else { "failed" }
}

/// Only the leader knows these.
pub fn end_term() {
    LEADER.set(0);
    RESOURCES.reset();
    PROXIES.reset();
}
