//! How much of a proxy one Exposition, and one of its callers, may take. Nothing here queues.

use std::{
    convert::Infallible,
    net::IpAddr,
    num::NonZero,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use quick_cache::sync::Cache;

use crate::{
    Settings,
    context::Context,
    failure::{Failure, FailureKind},
    metrics::Limit,
};

const DEFAULT_CALLS: usize = 256;
/// Past this many callers, the quietest are forgotten.
const REMEMBERED_CALLERS: usize = 16_384;

/// How many of something are in use.
#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicUsize>);

/// One of them, until it is dropped.
pub struct Held(Counter);

impl Counter {
    pub fn take(&self, limit: usize) -> Option<Held> {
        let before = self.0.fetch_add(1, Ordering::Relaxed);
        Some(Held(self.clone())).filter(|_| before < limit)
    }

    pub fn count(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Relaxed);
    }
}

pub struct Load {
    calls: Counter,
    scripts: Counter,
    streams: Counter,
    max_streams: usize,
    max_calls: usize,
    max_calls_per_caller: Option<usize>,
    rate: Option<NonZero<u32>>,
    calls_by_caller: ByCaller<Counter>,
    requests_by_caller: ByCaller<Arc<DefaultDirectRateLimiter>>,
}

/// Clones share their entries.
#[derive(Clone)]
struct ByCaller<T>(Arc<OnceLock<Cache<Who, T>>>);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Who {
    User(String),
    Address(Option<IpAddr>),
}

impl<T: Clone> ByCaller<T> {
    fn new() -> Self {
        Self(Arc::default())
    }

    fn of(&self, context: &Context, new: impl FnOnce() -> T) -> T {
        let who = match context.caller.user() {
            Some(user) => Who::User(user.to_owned()),
            None => Who::Address(context.http.map(|http| http.address)),
        };
        let callers = self.0.get_or_init(|| Cache::new(REMEMBERED_CALLERS));
        let Ok(entry) = callers.get_or_insert_with(&who, || Ok::<_, Infallible>(new()));
        entry
    }
}

impl Load {
    /// Also gives a note if the plan asks for more calls at once than the proxy allows.
    pub fn new(limits: &toolgate_crds::Limits, settings: &Settings) -> (Self, Option<String>) {
        let ceiling = settings.max_concurrent_calls;
        let asked = limits.max_concurrent_calls.map(NonZero::get);
        let load = Self {
            calls: Counter::default(),
            scripts: Counter::default(),
            streams: Counter::default(),
            max_streams: settings.max_connections.div_ceil(4),
            max_calls: asked.unwrap_or(DEFAULT_CALLS).min(ceiling),
            max_calls_per_caller: limits.max_concurrent_calls_per_caller.map(NonZero::get),
            rate: limits.max_requests_per_second,
            calls_by_caller: ByCaller::new(),
            requests_by_caller: ByCaller::new(),
        };
        let over = asked.filter(|asked| *asked > ceiling);
        (
            load,
            over.map(|asked| crate::settings::held_at("maxConcurrentCalls", asked, ceiling)),
        )
    }

    /// Goes on counting what is under way, so that no edit lets more in.
    pub fn take_over(&mut self, before: &Self) {
        self.calls = before.calls.clone();
        self.scripts = before.scripts.clone();
        self.streams = before.streams.clone();
        self.calls_by_caller = before.calls_by_caller.clone();
        if self.rate == before.rate {
            self.requests_by_caller = before.requests_by_caller.clone();
        }
    }

    pub fn admit_request(&self, context: &Context) -> Result<(), Failure> {
        let Some(rate) = self.rate else {
            return Ok(());
        };
        let limiter = || Arc::new(RateLimiter::direct(Quota::per_second(rate)));
        let allowed = self.requests_by_caller.of(context, limiter).check();
        allowed.map_err(|_| {
            let cause = format!("a caller may send {rate} requests a second");
            busy(context, Limit::RequestRate, cause)
        })
    }

    pub fn admit_call(&self, context: &Context) -> Result<(Held, Option<Held>), Failure> {
        // Behind an ingress all callers without tokens have one address, so they get no default.
        let usual = context.caller.user().map(|_| self.max_calls.div_ceil(2));
        let own = self.max_calls_per_caller.or(usual).map(|limit| {
            let held = self
                .calls_by_caller
                .of(context, Counter::default)
                .take(limit);
            held.ok_or_else(|| {
                let cause = format!("a caller may have {limit} calls under way");
                busy(context, Limit::ConcurrentCalls, cause)
            })
        });
        let own = own.transpose()?;
        let held = self.calls.take(self.max_calls);
        let full = || {
            let cause = format!("this endpoint has {} calls under way", self.max_calls);
            busy(context, Limit::ConcurrentCalls, cause)
        };
        Ok((held.ok_or_else(full)?, own))
    }

    /// A stream keeps its connection, so one Exposition's may take only a part of those.
    pub fn admit_stream(&self, context: &Context) -> Result<Held, Failure> {
        let full = || {
            let cause = format!("this endpoint has {} streams open", self.max_streams);
            busy(context, Limit::Streams, cause)
        };
        self.streams.take(self.max_streams).ok_or_else(full)
    }

    /// Where Expositions share the sandbox, none may hold more of it than is left for the others.
    /// The sandbox itself bounds the total.
    pub fn admit_script(&self, context: &Context) -> Result<Held, Failure> {
        let gateway = context.gateway;
        let share = match gateway.routes.load().len() {
            ..=1 => gateway.settings.max_runs as usize,
            _ => gateway.sandbox.free_places(),
        };
        self.scripts.take(share).ok_or_else(|| {
            let cause = "too many scripts are running".into();
            busy(context, Limit::ConcurrentScripts, cause)
        })
    }
}

fn busy(context: &Context, limit: Limit, cause: String) -> Failure {
    context.server.meters.hit(limit);
    let message = format!("The server is busy: {cause}. Nothing ran; try again shortly");
    Failure::new(FailureKind::Busy, message)
}
