//! `toolgate crds`.

use crate::output;

const EXAMPLES: &str = "Examples:
  toolgate crds | kubectl apply --server-side -f -
  toolgate crds -o json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    output: output::Args,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    match args.output.is_text() {
        true => output::print(&toolgate_crds::crds_yaml()),
        false => args
            .output
            .print_resources(&Vec::from_iter(toolgate_crds::crds())),
    }
}
