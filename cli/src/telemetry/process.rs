//! CPU, memory and descriptors, under the names that every Prometheus client gives them.

use std::{fs, sync::LazyLock};

use prometheus::{Counter, Gauge, Opts, core::Collector, proto::MetricFamily};

/// Linux reports times in these, whatever its own timer is.
const TICKS_PER_SECOND: f64 = 100.0;

/// Read once, since the time of boot moves when the clock is set.
static STARTED: LazyLock<Option<f64>> =
    LazyLock::new(|| Some(number_after("/proc/stat", "btime")? + seconds_in_stat(22)?));

/// Leaves out what the system does not tell.
pub fn metric_families() -> prometheus::Result<Vec<MetricFamily>> {
    let version = Opts::new("toolgate_build_info", "1, with the version as a label.");
    let version = Gauge::with_opts(version.const_label("version", env!("CARGO_PKG_VERSION")))?;
    version.set(1.0);
    let mut families = version.collect();
    if let Some((user, system)) = seconds_in_stat(14).zip(seconds_in_stat(15)) {
        let cpu = Counter::new("process_cpu_seconds_total", "User and system CPU time.")?;
        cpu.inc_by(user + system);
        families.extend(cpu.collect());
    }
    let resident = number_after("/proc/self/status", "VmRSS:").map(|kib| kib * 1024.0);
    let open = fs::read_dir("/proc/self/fd").map(|entries| entries.count() as f64);
    let most = number_after("/proc/self/limits", "Max open files");
    for (name, help, value) in [
        ("resident_memory_bytes", "Resident memory.", resident),
        ("open_fds", "Open file descriptors.", open.ok()),
        ("max_fds", "The limit of open file descriptors.", most),
        ("start_time_seconds", "When the process started.", *STARTED),
    ] {
        if let Some(value) = value {
            let gauge = Gauge::new(format!("process_{name}"), help)?;
            gauge.set(value);
            families.extend(gauge.collect());
        }
    }
    Ok(families)
}

/// Fields count from 1, as in proc(5). The second is the program's name, which may hold spaces.
fn seconds_in_stat(field: usize) -> Option<f64> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    let ticks = stat.rsplit_once(')')?.1.split_whitespace().nth(field - 3)?;
    Some(ticks.parse::<f64>().ok()? / TICKS_PER_SECOND)
}

fn number_after(path: &str, label: &str) -> Option<f64> {
    let text = fs::read_to_string(path).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
    rest.split_whitespace().next()?.parse().ok()
}
