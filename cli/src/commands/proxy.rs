//! `toolgate proxy`: the data plane in a cluster.

use std::sync::Arc;

use tokio::sync::watch;
use toolgate_catalog::{Api, Bundle, Reach, resource_id};
use toolgate_pool::{Envelope, Target};
use toolgate_proxy::{Address, Exposition, Gateway, Settings};

use crate::{
    kubeconfig,
    server::{self, StopSignals},
};

const EXAMPLES: &str = "Examples:
  toolgate proxy --gateway-namespace toolgate-gateway --listen 0.0.0.0:7777";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The namespace that holds this pool's bundles
    #[arg(long, env = "TOOLGATE_GATEWAY_NAMESPACE", value_name = "NS")]
    gateway_namespace: String,
    /// Call backends on this host too
    #[arg(long, env = "TOOLGATE_ALLOW_LOOPBACK")]
    allow_loopback: bool,
    #[command(flatten)]
    server: server::Args,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (server, namespace) = (&args.server, &args.gateway_namespace);
    let gateway = Gateway::new(
        Settings {
            allow_loopback: args.allow_loopback,
            ..server.settings(Reach::Public)?
        },
        server.credential_store()?,
    );
    let mut stop = StopSignals::new()?;
    let client = kubeconfig::usual_client().await?;
    let readiness = server.admin.start().await?;
    let (reporter, mut reports) = watch::channel(None);
    let follow =
        toolgate_pool::follow(client.clone(), namespace, Pooled(gateway.clone()), reporter);
    let serve = async {
        tokio::select! {
            synced = reports.wait_for(Option::is_some) => drop(synced?),
            () = stop.next() => return Ok(()),
        }
        let listener = server.bind().await?;
        let lease = toolgate_pool::announce(client, namespace, reports, stop.next());
        tokio::try_join!(server::serve(gateway, listener, readiness), async {
            lease.await;
            Ok(())
        })?;
        Ok(())
    };
    tokio::select! {
        outcome = serve => outcome,
        never = follow => match never {},
    }
}

struct Pooled(Arc<Gateway>);

impl Target for Pooled {
    type Served = Arc<Exposition>;

    fn build(&self, bundle: &Bundle, api: Arc<Api>) -> Result<Self::Served, String> {
        let built = self
            .0
            .build(bundle, api)
            .map_err(|error| error.to_string())?;
        for (field, cause) in built.warnings() {
            tracing::warn!(exposition = built.address.label(), "{field}: {cause}");
        }
        Ok(built)
    }

    fn unavailable(&self, envelope: &Envelope) -> Self::Served {
        let envelope = envelope.clone();
        Exposition::unavailable(Address {
            id: resource_id(&envelope.namespace, &envelope.name),
            namespace: envelope.namespace,
            name: envelope.name,
            organization: envelope.organization,
            service: envelope.service,
            version: envelope.service_version,
            plan: (envelope.plan_created, envelope.plan_name),
        })
    }

    fn swap(&self, all: Vec<Self::Served>) {
        self.0.swap(all);
    }

    fn set_keys(&self, keys: &[[u8; 32]]) {
        self.0.set_keys(keys);
    }
}
