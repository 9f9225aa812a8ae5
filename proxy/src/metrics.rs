//! Prometheus metrics. Labels come from closed sets, or name an Exposition that is served or one of
//! its tools.
//!
//! An Exposition counts in plain integers, and its series are made from those when it is scraped.
//! So a call looks up no labels, and series cannot outlive their Exposition.

mod families;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock, Weak},
    time::{Duration, SystemTime},
};

pub use families::metric_families;

use parking_lot::Mutex;

use crate::{Exposition, dispatch::Verdict, failure::FailureKind};

/// The last stands for every method that is not listed.
const METHODS: [&str; 19] = [
    "tools/call",
    "tools/list",
    "initialize",
    "server/discover",
    "subscriptions/listen",
    "ping",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "resources/subscribe",
    "resources/unsubscribe",
    "resources/directory/read",
    "skills/list",
    "skills/get",
    "completion/complete",
    "logging/setLevel",
    "other",
];
const VERDICTS: [&str; 5] = [
    "success",
    "input_required",
    "tool_error",
    "refused",
    "cancelled",
];
/// The last is for a request that got no answer.
const STATUSES: [&str; 5] = ["2xx", "3xx", "4xx", "5xx", "none"];
/// In the order of [`Limit`].
const LIMITS: [&str; 13] = [
    "request_rate",
    "request_size",
    "concurrent_calls",
    "concurrent_scripts",
    "streams",
    "tool_calls",
    "code_size",
    "script_time",
    "script_memory",
    "script_stack",
    "result_size",
    "response_size",
    "backend_time",
];
const SECONDS: [f64; 12] = [
    0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0,
];
const PAGES: [f64; 12] = [
    24.0, 32.0, 48.0, 64.0, 96.0, 128.0, 192.0, 256.0, 512.0, 1024.0, 2048.0, 4096.0,
];

/// What refused a request, or cut it short.
#[derive(Clone, Copy)]
pub enum Limit {
    RequestRate,
    RequestSize,
    ConcurrentCalls,
    ConcurrentScripts,
    Streams,
    ToolCalls,
    CodeSize,
    ScriptTime,
    ScriptMemory,
    ScriptStack,
    ResultSize,
    ResponseSize,
    BackendTime,
}

/// A method that the proxy knows, or any other.
#[derive(Clone, Copy)]
pub struct Method(usize);

impl Method {
    pub fn of(name: &str) -> Self {
        let position = METHODS.iter().position(|known| *known == name);
        Self(position.unwrap_or(METHODS.len() - 1))
    }

    pub fn known(self) -> Option<&'static str> {
        METHODS[..METHODS.len() - 1].get(self.0).copied()
    }

    pub fn is_tool_call(self) -> bool {
        self.0 == 0
    }
}

#[derive(Clone, Default)]
struct Histogram {
    /// For each bound, and then for all that is greater.
    counts: [u64; 13],
    sum: f64,
}

impl Histogram {
    fn observe(&mut self, bounds: &[f64; 12], value: f64) {
        self.counts[bounds.partition_point(|bound| *bound < value)] += 1;
        self.sum += value;
    }
}

#[derive(Clone, Default)]
struct ToolUse {
    successes: u64,
    failures: u64,
    seconds: f64,
}

#[derive(Clone, Default)]
struct Counts {
    requests: [[u64; VERDICTS.len()]; METHODS.len()],
    call_seconds: Histogram,
    denials: BTreeMap<&'static str, u64>,
    successful_calls: u64,
    failed_calls: BTreeMap<&'static str, u64>,
    tools: BTreeMap<String, ToolUse>,
    backend_requests: [u64; STATUSES.len()],
    backend_seconds: Histogram,
    script_runs: BTreeMap<&'static str, u64>,
    script_seconds: Histogram,
    script_pages: Histogram,
    limit_hits: [u64; LIMITS.len()],
    result_bytes: u64,
    kept_bytes: u64,
}

impl Counts {
    fn use_tool(&mut self, name: &str, succeeded: bool, time: Duration) {
        let tool = match self.tools.get_mut(name) {
            Some(tool) => tool,
            None => self.tools.entry(name.to_owned()).or_default(),
        };
        tool.successes += u64::from(succeeded);
        tool.failures += u64::from(!succeeded);
        tool.seconds += time.as_secs_f64();
    }
}

/// The counts of one Exposition, which carry on when its configuration changes.
pub struct Meters {
    counts: Arc<Mutex<Counts>>,
    built: SystemTime,
}

#[derive(Default)]
struct Proxy {
    counts: HashMap<String, Weak<Mutex<Counts>>>,
    expositions: Vec<Arc<Exposition>>,
    swapped: Option<SystemTime>,
}

static PROXY: LazyLock<Mutex<Proxy>> = LazyLock::new(Mutex::default);
static REJECTIONS: Mutex<BTreeMap<u16, u64>> = Mutex::new(BTreeMap::new());

impl Meters {
    pub fn of(exposition: &str) -> Self {
        let mut proxy = PROXY.lock();
        let shared = proxy.counts.entry(exposition.to_owned()).or_default();
        let counts = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&counts);
        let built = SystemTime::now();
        Self { counts, built }
    }

    pub fn hit(&self, limit: Limit) {
        self.counts.lock().limit_hits[limit as usize] += 1;
    }

    pub fn denial(&self, reason: &'static str) {
        *self.counts.lock().denials.entry(reason).or_default() += 1;
    }

    /// `read` bytes came from backends, and `sent` went to the client.
    pub fn request(&self, method: Method, verdict: Verdict, time: Duration, read: u64, sent: u64) {
        let outcome = match verdict {
            Verdict::Success => 0,
            Verdict::InputRequired => 1,
            Verdict::Failed(FailureKind::Cancelled) => 4,
            Verdict::Failed(_) => 2,
            Verdict::Refused(..) => 3,
        };
        let mut counts = self.counts.lock();
        counts.requests[method.0][outcome] += 1;
        if method.is_tool_call() {
            counts.call_seconds.observe(&SECONDS, time.as_secs_f64());
            counts.result_bytes += sent;
            // What a failed call read was of no use to the model, so nothing was saved.
            if verdict == Verdict::Success {
                counts.kept_bytes += read.saturating_sub(sent);
            }
        }
    }

    pub fn code_mode_call(&self, tool: &str, succeeded: bool, time: Duration) {
        self.counts.lock().use_tool(tool, succeeded, time);
    }

    pub fn tool_call(&self, tool: &str, failure: Option<FailureKind>, time: Duration) {
        let mut counts = self.counts.lock();
        match failure {
            None => counts.successful_calls += 1,
            Some(kind) => *counts.failed_calls.entry(kind.code()).or_default() += 1,
        }
        counts.use_tool(tool, failure.is_none(), time);
    }

    pub fn backend(&self, status: Option<u16>, time: Duration) {
        let class = status.map_or(4, |status| usize::from(status / 100).clamp(2, 5) - 2);
        let mut counts = self.counts.lock();
        counts.backend_requests[class] += 1;
        counts.backend_seconds.observe(&SECONDS, time.as_secs_f64());
    }

    /// A script that never started has no pages.
    pub fn script(&self, outcome: &'static str, time: Duration, peak_pages: u32) {
        let mut counts = self.counts.lock();
        *counts.script_runs.entry(outcome).or_default() += 1;
        if peak_pages > 0 {
            counts.script_seconds.observe(&SECONDS, time.as_secs_f64());
            counts.script_pages.observe(&PAGES, peak_pages.into());
        }
    }
}

pub fn rejection(status: http::StatusCode) {
    *REJECTIONS.lock().entry(status.as_u16()).or_default() += 1;
}

pub fn swapped<'a>(expositions: impl Iterator<Item = &'a Arc<Exposition>>) {
    let mut expositions = Vec::from_iter(expositions.cloned());
    expositions.sort_by(|a, b| a.address.id.cmp(&b.address.id));
    let mut proxy = PROXY.lock();
    // A proxy that lists its bundles again swaps in the same ones, which is no change.
    let before = proxy.expositions.iter().map(Arc::as_ptr);
    if proxy.swapped.is_none() || !before.eq(expositions.iter().map(Arc::as_ptr)) {
        proxy.swapped = Some(SystemTime::now());
    }
    proxy.expositions = expositions;
    proxy.counts.retain(|_, counts| counts.strong_count() > 0);
}
