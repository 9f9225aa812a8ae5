//! Logs, traces and the process's own metrics.

mod collector;
mod environment;
mod export;
mod logs;
mod process;
mod traces;

pub use logs::{Args, logs_are_json};
use prometheus::TextEncoder;
pub use traces::Traces;

/// All the metrics of this process, in Prometheus's text format.
pub fn metrics_page() -> prometheus::Result<String> {
    let mut families = prometheus::gather();
    families.extend(toolgate_proxy::metric_families());
    families.extend(process::metric_families()?);
    TextEncoder::new().encode_to_string(&families)
}
