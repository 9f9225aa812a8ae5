//! Watches resources, publishes bundles and writes status.
//!
//! ```text
//! watches ──┐                  ┌─► reconcile, one namespace at a time
//! readings ─┼─► controller ────┤         │ starts
//! jobs ─────┘   (all state)    └─► pools ▼
//!   ▲                                  jobs: writes, fetches, compiles
//!   └────────────────────────────────────┘
//! ```
//!
//! One task owns all state and never waits for I/O. Reconciling compares what is wanted with what
//! is known and starts a job for each difference, so at rest nothing is written.

mod claims;
mod compiled;
mod config;
mod controller;
mod event;
mod extent;
mod jobs;
mod leader;
mod metrics;
mod object;
mod pool;
mod reading;
mod reconcile;
mod status;
mod tenant;

use std::sync::Arc;

use kube::Client;

pub use config::{Config, ConfigError};
use controller::Controller;
use leader::Election;

pub struct Settings {
    pub config: Config,
    /// The namespaces to watch; all of them if this is empty.
    pub namespaces: Vec<String>,
    /// Where the leader's Lease is.
    pub leader_namespace: String,
    /// Whether descriptions may be read from this host.
    pub allow_loopback: bool,
}

/// Leads whenever it can, until `stop`. `connected` is called when the API server first answers.
pub async fn run(
    client: Client,
    settings: Settings,
    connected: impl FnOnce(),
    stop: impl Future<Output = ()>,
) {
    let mut election = Election::new(client.clone(), &settings.leader_namespace);
    let settings = Arc::new(settings);
    let lead = async {
        metrics::LEADER.set(0);
        election.connect().await;
        connected();
        loop {
            election.win().await;
            tracing::info!("this operator leads");
            metrics::LEADER.set(1);
            // Each term starts from nothing, since another leader may have changed anything.
            tokio::select! {
                () = election.hold() => tracing::warn!("this operator no longer leads"),
                never = Controller::run(client.clone(), settings.clone()) => match never {},
            }
            metrics::end_term();
        }
    };
    tokio::select! {
        () = lead => {}
        () = stop => {}
    }
    election.resign().await;
}
