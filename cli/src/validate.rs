//! `toolgate validate`: everything that `serve -f` does before it listens.

use std::path::PathBuf;

use anyhow::ensure;
use serde_json::json;
use toolgate_catalog::Reach;
use toolgate_proxy::{CredentialStore, Gateway};

use crate::{
    files::{Configuration, Fault, Manifests},
    output,
};

const EXAMPLES: &str = "Examples:
  toolgate validate -f .
  toolgate validate -f base/ production/plan.yaml -o json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files or folders of manifests
    #[arg(short = 'f', long = "filename", required = true, num_args = 1.., value_name = "PATH")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: output::Args,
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
    let progress = output::progress("Reading descriptions");
    let compiled = Configuration::start(manifests).await.compile(&gateway);
    drop(progress);
    for warning in &compiled.warnings {
        output::remark(format_args!("warning: {warning}"));
    }
    ensure!(compiled.faults.is_empty(), Fault::list(&compiled.faults));
    gateway.swap(compiled.expositions.clone());
    let (mut expositions, mut text) = (Vec::new(), String::new());
    for exposition in compiled.served() {
        let (at, tools) = (&exposition.address, exposition.tool_count());
        let path = gateway.path_of(exposition);
        text += &format!(
            "{}: {} at {path}\n",
            at.label(),
            output::count(tools, "tool")
        );
        expositions.push(
            json!({"namespace": at.namespace, "name": at.name, "tools": tools, "path": path}),
        );
    }
    let warnings = Vec::from_iter(compiled.warnings.iter().map(Fault::to_string));
    let data = json!({"expositions": expositions, "warnings": warnings});
    args.output.print(&data, || text)
}
