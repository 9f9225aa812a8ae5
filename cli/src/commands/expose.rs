//! `toolgate expose`.

use toolgate_crds::ExpositionSpec;

use super::{
    cluster::{self, name_of},
    starter,
};
use crate::output;

const EXAMPLES: &str = "Examples:
  toolgate expose orders
  toolgate expose orders --name orders-internal --gateway-group internal -n shop
  toolgate expose orders --dry-run > exposition.yaml";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The ConfigurationPlan to serve
    #[arg(required_unless_present = "configuration", value_parser = starter::resource_name)]
    plan: Option<String>,
    /// The same, as reShapr spells it
    #[arg(
        short,
        long,
        aliases = ["plan", "configuration-plan", "configurationPlan"],
        conflicts_with = "plan",
        value_name = "PLAN",
        value_parser = starter::resource_name
    )]
    configuration: Option<String>,
    /// The name of the Exposition, which ends its URL [default: the plan's]
    #[arg(long, value_parser = starter::resource_name)]
    name: Option<String>,
    /// The GatewayGroup whose proxies serve it [default: the default pool]
    #[arg(short, long, visible_alias = "gatewayGroup", value_name = "NAME")]
    gateway_group: Option<String>,
    #[command(flatten)]
    cluster: cluster::Args,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let wanted = args.plan.or(args.configuration).unwrap_or_default();
    let name = args.name.as_ref().unwrap_or(&wanted);
    let spec = ExpositionSpec {
        configuration_plan: wanted.clone(),
        gateway_group: args.gateway_group,
        ..ExpositionSpec::default()
    };
    let namespace = args.cluster.kubeconfig.namespace.as_deref();
    let resources = [starter::resource("Exposition", name, namespace, &spec)];
    if args.cluster.dry_run {
        return args.cluster.output.print_resources(&resources);
    }

    let cluster = args.cluster.connect().await?;
    let plans = cluster.list("ConfigurationPlan").await?;
    let plan = (plans.iter().find(|plan| name_of(plan) == wanted)).ok_or_else(|| {
        let advice = "`toolgate plan create` makes one";
        cluster.lacks("ConfigurationPlan", &wanted, &plans, advice)
    })?;
    cluster.create(&resources).await?;
    let exposition = cluster.ready(&resources[0], &[plan]).await?;
    if plan["spec"]["apiKey"] == true && plan["spec"]["apiKeySecretRef"].is_null() {
        output::remark(format_args!(
            "Callers need the key: kubectl -n {} get secret {wanted}-api-key -o jsonpath='{{.data.key}}' | base64 -d",
            cluster.namespace()
        ));
    }
    let url = exposition["status"]["url"].as_str().unwrap_or_default();
    args.cluster.output.print(&exposition, || url.to_owned())
}
