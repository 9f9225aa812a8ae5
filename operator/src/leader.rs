//! Leader election on a Lease. Every write is conditional on what was read, and each operator
//! times the others by its own clock, so neither a race nor a wrong clock gives two leaders.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{Api, Client, api::PostParams};
use tokio::time::{Instant, sleep, timeout};

const NAME: &str = "toolgate-operator";
/// Others take over a Lease that has not changed for this long.
const DURATION: Duration = Duration::from_secs(15);
/// A leader that cannot renew stops after this long, well before another starts.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Election {
    leases: Api<Lease>,
    identity: String,
    /// The Lease as last seen, and since when it has been so.
    seen: (Option<LeaseSpec>, Instant),
    /// When the last successful attempt began.
    renewed: Instant,
}

impl Election {
    pub fn new(client: Client, namespace: &str) -> Self {
        Self {
            leases: Api::namespaced(client, namespace),
            identity: toolgate_pool::process_name(),
            seen: (None, Instant::now()),
            renewed: Instant::now(),
        }
    }

    /// Returns once the Lease can be read, or is known not to exist.
    pub async fn connect(&self) {
        while ask(self.leases.get_opt(NAME)).await.is_none() {
            sleep(RETRY_AFTER).await;
        }
    }

    pub async fn win(&mut self) {
        while ask(self.attempt()).await != Some(true) {
            sleep(RETRY_AFTER).await;
        }
    }

    /// Returns when the lead is lost.
    pub async fn hold(&mut self) {
        loop {
            let deadline = self.renewed + RENEW_DEADLINE;
            let renew = async {
                sleep(RENEW_EVERY).await;
                ask(self.attempt()).await
            };
            // A frozen process wakes with both ready, and must not act on its old term.
            tokio::select! {
                biased;
                () = tokio::time::sleep_until(deadline) => return,
                held = renew => if held == Some(false) {
                    return;
                }
            }
        }
    }

    /// Lets another operator take over at once.
    pub async fn resign(&self) {
        let release = async {
            let ours = |lease: &Lease| holder(lease) == Some(&self.identity);
            if let Some(mut lease) = self.leases.get_opt(NAME).await?.filter(ours) {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.leases
                    .replace(NAME, &PostParams::default(), &lease)
                    .await?;
            }
            Ok(())
        };
        ask(release).await;
    }

    /// Takes or renews the Lease; `false` if another holds it.
    async fn attempt(&mut self) -> kube::Result<bool> {
        let began = Instant::now();
        let mut lease = self.leases.get_opt(NAME).await?.unwrap_or_default();
        if self.seen.0 != lease.spec {
            self.seen = (lease.spec.clone(), Instant::now());
        }
        let ours = holder(&lease) == Some(&self.identity);
        if !ours && holder(&lease).is_some() && self.seen.1.elapsed() < DURATION {
            return Ok(false);
        }
        let now = Some(MicroTime(Timestamp::now()));
        let spec = lease.spec.get_or_insert_default();
        if !ours {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
        spec.renew_time = now;
        let params = PostParams::default();
        match lease.metadata.name.replace(NAME.to_owned()) {
            Some(_) => self.leases.replace(NAME, &params, &lease).await?,
            None => self.leases.create(&params, &lease).await?,
        };
        self.renewed = began;
        Ok(true)
    }
}

fn holder(lease: &Lease) -> Option<&String> {
    lease
        .spec
        .as_ref()?
        .holder_identity
        .as_ref()
        .filter(|holder| !holder.is_empty())
}

async fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Option<T> {
    let cause = match timeout(REQUEST_TIMEOUT, request).await {
        Ok(Ok(answer)) => return Some(answer),
        Ok(Err(error)) => error.to_string(),
        Err(elapsed) => elapsed.to_string(),
    };
    tracing::warn!("cannot use Lease {NAME}: {cause}");
    None
}
