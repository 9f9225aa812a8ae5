//! `toolgate validate`: everything that `serve -f` does before it listens.

use std::{path::PathBuf, sync::Arc};

use anyhow::ensure;
use serde::Serialize;
use toolgate_catalog::Reach;
use toolgate_proxy::{CredentialStore, Gateway, Settings};

use crate::{
    files::{Configuration, Fault, Manifests},
    output,
    server::limits,
};

const EXAMPLES: &str = "Examples:
  toolgate validate
  toolgate validate -f base/ production/plan.yaml -o json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files or folders of manifests [default: this folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The same, as kubectl spells it
    #[arg(short = 'f', long = "filename", num_args = 1.., value_name = "PATH")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    limits: limits::Args,
}

#[derive(Default, Serialize)]
struct Report {
    expositions: Vec<Served>,
    warnings: Vec<String>,
    errors: Vec<String>,
}

#[derive(Serialize)]
struct Served {
    namespace: String,
    name: String,
    tools: usize,
    path: String,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let settings = Settings {
        allow_loopback: true,
        ..args.limits.settings(Reach::Public)?
    };
    let gateway = Gateway::new(settings, Some(CredentialStore::in_memory()));
    let mut paths = [args.paths, args.files].concat();
    if paths.is_empty() {
        paths.push(".".into());
    }
    let mut report = Report::default();
    let outcome = report.check(&paths, &gateway).await;
    if let Err(error) = &outcome {
        // Faults come one to a line.
        let fault = |line: &str| line.trim_start_matches("error: ").to_owned();
        report.errors = format!("{error:#}").lines().map(fault).collect();
    }
    for warning in &report.warnings {
        output::remark(format_args!("warning: {warning}"));
    }
    args.output.print(&report, || report.text())?;
    outcome
}

impl Report {
    async fn check(&mut self, paths: &[PathBuf], gateway: &Arc<Gateway>) -> anyhow::Result<()> {
        let manifests = Manifests::read(paths)?;
        ensure!(
            !manifests.is_empty(),
            "the files hold no reshapr.io/v1alpha1 resources"
        );
        let _progress = output::progress("Reading descriptions");
        let compiled = Configuration::start(manifests).await.compile(gateway);
        self.warnings = compiled.warnings.iter().map(Fault::to_string).collect();
        ensure!(compiled.faults.is_empty(), Fault::list(&compiled.faults));
        if compiled.expositions.is_empty() {
            (self.warnings).push("the files hold no Exposition, so they serve nothing".into());
        }
        gateway.swap(compiled.expositions.clone());
        for exposition in compiled.served() {
            // Only warnings, since a skill's host may be one that only the proxies can reach.
            for fault in exposition.skill_faults(gateway).await {
                (self.warnings).push(format!("{}: {fault}", exposition.address.label()));
            }
            self.expositions.push(Served {
                namespace: exposition.address.namespace.clone(),
                name: exposition.address.name.clone(),
                tools: exposition.tool_count(),
                path: gateway.path_of(exposition),
            });
        }
        Ok(())
    }

    fn text(&self) -> String {
        let line = |it: &Served| {
            let tools = output::count(it.tools, "tool");
            format!("{}/{}: {tools} at {}\n", it.namespace, it.name, it.path)
        };
        self.expositions.iter().map(line).collect()
    }
}
