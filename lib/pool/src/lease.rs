//! The Lease by which a proxy tells the operator what it serves.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ObjectMeta, Patch, PatchParams},
};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use toolgate_catalog::Bundle;

use crate::{KeyRing, secret::KIND_LABEL};

/// The label selector of these Leases.
pub const PROXY_LEASES: &str = "toolgate/kind=proxy";

const REPORT_ANNOTATION: &str = "toolgate/report";
const DURATION_SECONDS: i32 = 20;
const RENEW_EVERY: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// The least time between two writes, however fast bundles arrive.
const SPACING: Duration = Duration::from_millis(50);

const MAX_FAILURES: usize = 1000;
const MAX_CAUSES: usize = 20;
const MAX_CAUSE_BYTES: usize = 400;

/// Every release must be able to read this, so fields that are unknown or missing are no error.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Report {
    /// The newest bundle format that the proxy reads.
    pub format: u32,
    /// Every Secret up to this resource version is in effect, unless it has failed.
    pub applied: u64,
    /// The ids of the Expositions that could not be built, the first few with the cause.
    pub failures: BTreeMap<String, String>,
}

impl Report {
    /// `failures` are ids with the version that failed, and the cause.
    pub(crate) fn new(mut applied: u64, mut failures: Vec<(u64, &str, &str)>) -> Self {
        failures.sort_unstable();
        // What cannot be listed as failed must not pass for applied.
        if let Some((version, ..)) = failures.get(MAX_FAILURES) {
            applied = applied.min(version.saturating_sub(1));
        }
        let listed = failures
            .iter()
            .take(MAX_FAILURES)
            .enumerate()
            .map(|(n, (_, id, cause))| {
                let length = if n < MAX_CAUSES { MAX_CAUSE_BYTES } else { 0 };
                (
                    id.to_string(),
                    cause[..cause.floor_char_boundary(length)].to_owned(),
                )
            });
        Self {
            format: Bundle::FORMAT,
            applied,
            failures: listed.collect(),
        }
    }

    pub fn from_lease(lease: &Lease) -> Option<Self> {
        serde_json::from_str(lease.annotations().get(REPORT_ANNOTATION)?).ok()
    }

    fn to_lease(&self, name: &str) -> Lease {
        let report = serde_json::to_string(self).expect("plain data serialises");
        Lease {
            metadata: ObjectMeta {
                name: Some(name.to_owned()),
                labels: Some([(KIND_LABEL.to_owned(), "proxy".to_owned())].into()),
                annotations: Some([(REPORT_ANNOTATION.to_owned(), report)].into()),
                ..ObjectMeta::default()
            },
            spec: Some(LeaseSpec {
                holder_identity: Some(name.to_owned()),
                lease_duration_seconds: Some(DURATION_SECONDS),
                renew_time: Some(MicroTime(Timestamp::now())),
                ..LeaseSpec::default()
            }),
        }
    }
}

/// A name that no other process has, which starts with the pod's name where there is one.
pub fn process_name() -> String {
    let host = std::env::var("HOSTNAME")
        .unwrap_or_default()
        .to_ascii_lowercase();
    let words = host
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let random = hex::encode(&KeyRing::random_key()[..4]);
    words.chain([random.as_str()]).collect::<Vec<_>>().join("-")
}

/// Keeps this proxy's Lease from the first report until `drain`, and then deletes it.
pub async fn announce(
    client: Client,
    namespace: &str,
    mut reports: watch::Receiver<Option<Report>>,
    drain: impl Future<Output = ()>,
) {
    let leases = Api::<Lease>::namespaced(client, namespace);
    let name = format!("proxy-{}", process_name());
    let mut drain = std::pin::pin!(drain);
    loop {
        let report = reports.borrow_and_update().clone();
        // A write is never abandoned for the drain: it could land after the deletion.
        let written = match report {
            Some(report) => write(&leases, &report.to_lease(&name)).await,
            None => true,
        };
        let pause = async {
            sleep(SPACING).await;
            tokio::select! {
                () = sleep(if written { RENEW_EVERY } else { RETRY_AFTER }) => {}
                Ok(()) = reports.changed() => {}
            }
        };
        tokio::select! {
            () = pause => {}
            () = &mut drain => break,
        }
    }
    let deleted = timeout(
        RENEW_EVERY,
        leases.delete_opt(&name, &DeleteParams::default()),
    )
    .await;
    if !matches!(deleted, Ok(Ok(_))) {
        tracing::warn!("cannot delete Lease {name}; it expires in {DURATION_SECONDS} s");
    }
}

async fn write(leases: &Api<Lease>, lease: &Lease) -> bool {
    let (name, params) = (
        lease.name_any(),
        PatchParams::apply("toolgate-proxy").force(),
    );
    let cause = match timeout(
        RENEW_EVERY,
        leases.patch(&name, &params, &Patch::Apply(lease)),
    )
    .await
    {
        Ok(Ok(_)) => return true,
        Ok(Err(error)) => error.to_string(),
        Err(elapsed) => elapsed.to_string(),
    };
    tracing::warn!("cannot write Lease {name}: {cause}");
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_stays_small_and_never_hides_a_failure() {
        let cause = "é".repeat(5000);
        let ids: Vec<_> = (1..=5000u64)
            .map(|version| (version, format!("{version:032}")))
            .collect();
        let failures = ids
            .iter()
            .map(|(version, id)| (*version, id.as_str(), cause.as_str()));
        let report = Report::new(9000, failures.collect());
        assert!(serde_json::to_vec(&report).unwrap().len() < 64 << 10);
        for (version, id) in &ids {
            assert!(*version > report.applied || report.failures.contains_key(id));
        }
        assert_eq!(Report::from_lease(&report.to_lease("a")), Some(report));
    }
}
