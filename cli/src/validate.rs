//! `toolgate validate`: everything that `serve -f` does before it listens.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::ensure;
use toolgate_catalog::Reach;
use toolgate_proxy::{CredentialStore, Gateway};

use crate::files::{Configuration, Fault, Manifests};

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders of manifests
    #[arg(short = 'f', long = "filename", required = true, num_args = 1.., value_name = "PATH")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    limits: crate::limits::Args,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let gateway = Gateway::new(
        args.limits.settings(Reach::Public)?,
        Some(CredentialStore::in_memory()),
    );
    let manifests = Manifests::read(&args.files)?;
    ensure!(
        !manifests.is_empty(),
        "the files hold no reshapr.io/v1alpha1 resources"
    );
    let compiled = Configuration::start(manifests).await.compile(&gateway);
    for warning in &compiled.warnings {
        eprintln!("warning: {warning}");
    }
    ensure!(compiled.faults.is_empty(), Fault::list(&compiled.faults));
    gateway.swap(compiled.expositions.clone());
    for exposition in compiled.served() {
        let (name, tools) = (exposition.address.label(), exposition.tool_count());
        let path = gateway.path_of(exposition);
        let plural = if tools == 1 { "" } else { "s" };
        writeln!(io::stdout(), "{name}: {tools} tool{plural} at {path}")?;
    }
    Ok(())
}
