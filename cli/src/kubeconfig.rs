//! The way into a cluster, chosen as kubectl chooses it.

use std::path::PathBuf;

use anyhow::Context;
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use crate::exit::Exit;

#[derive(clap::Args)]
#[group(id = "cluster")]
#[command(next_help_heading = "Cluster")]
pub struct Args {
    /// The namespace to work in [default: the context's]
    #[arg(short = 'n', long, value_name = "NS")]
    pub namespace: Option<String>,
    /// The kubeconfig context to use [default: the current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl Args {
    /// Its `default_namespace` is the one to work in. Nothing is sent yet.
    pub async fn client(&self) -> anyhow::Result<Client> {
        let mut config = self.config().await.context(Exit::Unavailable.because(
            "cannot find a cluster; set KUBECONFIG, or give --kubeconfig and --context",
        ))?;
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Client::try_from(config).context("cannot use the kubeconfig")
    }

    /// There is none in a pod.
    pub fn context_name(&self) -> Option<String> {
        (self.context.clone()).or_else(|| self.file().ok()?.current_context)
    }

    fn file(&self) -> Result<Kubeconfig, kube::config::KubeconfigError> {
        match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path),
            None => Kubeconfig::read(),
        }
    }

    async fn config(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let may_be_in_a_pod = self.kubeconfig.is_none() && self.context.is_none();
        match self.file() {
            Ok(file) => Ok(Config::from_custom_kubeconfig(file, &options).await?),
            Err(error) => (Config::incluster().ok())
                .filter(|_| may_be_in_a_pod)
                .ok_or_else(|| unreadable(error)),
        }
    }
}

/// For the operator and the proxy, which have no flags for this.
pub async fn usual_client() -> anyhow::Result<Client> {
    let client = Client::try_default().await;
    client.context("cannot find a cluster; set KUBECONFIG, or run in a pod")
}

/// A parser's message quotes the lines around a mistake, which hold tokens.
fn unreadable(error: kube::config::KubeconfigError) -> anyhow::Error {
    match error {
        kube::config::KubeconfigError::Parse(_) => anyhow::anyhow!("the kubeconfig is not valid"),
        other => anyhow::anyhow!("{other}"),
    }
}
