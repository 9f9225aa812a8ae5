//! `toolgate init`.

use std::path::Path;

use anyhow::ensure;
use serde_json::{Value, json};
use toolgate_crds::{ConfigurationPlanSpec, ServiceRef};

use super::{
    mode::Mode,
    starter::{self, Described},
};
use crate::{output, text_file};

const EXAMPLES: &str = "Examples:
  toolgate init openapi.yaml --backend http://localhost:8080
  toolgate init https://api.example.com/openapi.json --name shop --mode code --read-only
  toolgate init schema.graphql --backend https://api.example.com/graphql --inline";

const FILES: [&str; 3] = ["service.yaml", "plan.yaml", "exposition.yaml"];

/// Past this, a list of all tools takes much of a model's context, and some clients cut it.
const MANY_OPERATIONS: usize = 100;

const ON_PATHS: &str = "\
# A cluster cannot read a path. For kubectl, give the description's URL here, or its text as
# `inline` (which `toolgate init --inline` writes).
";

const ON_PLANS: &str = "\
# toolExposureMode is TOOLS (a tool for each operation), CODE (three tools that search the API and
# run scripts against it) or HYBRID. `toolgate reference resources` lists the other fields, such as
# backendSecretRef for the API's credential and apiKey to keep strangers out.
";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The path or URL of an OpenAPI, GraphQL or protobuf description, a GraphQL endpoint, or the
    /// grpc:// or grpcs:// address of a server with reflection
    description: String,
    /// The base URL of the API [default: the description's server, or the endpoint itself]
    #[arg(long, aliases = ["backend-endpoint", "backendEndpoint"], value_name = "URL")]
    backend: Option<String>,
    /// The name of the three resources [default: from the API's title]
    #[arg(long, value_parser = starter::resource_name)]
    name: Option<String>,
    /// Their namespace [default: none]
    #[arg(short, long, value_name = "NS", value_parser = starter::resource_name)]
    namespace: Option<String>,
    /// Which tools clients see
    #[arg(
        long,
        aliases = ["tool-exposure-mode", "toolExposureMode"],
        default_value = "tools",
        ignore_case = true
    )]
    mode: Mode,
    /// Offer only operations that change nothing
    #[arg(long, alias = "readOnly")]
    read_only: bool,
    /// Copy a file's text into the Service, so that a cluster can read it too
    #[arg(long)]
    inline: bool,
    /// A folder that holds the imports of a .proto file; may be repeated
    #[arg(short = 'I', long, value_name = "FOLDER")]
    proto_path: Vec<String>,
    /// Print the manifests, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: output::Args,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let exists = |file: &&str| Path::new(file).symlink_metadata().is_ok();
    let taken = Vec::from_iter(FILES.into_iter().filter(exists));
    ensure!(
        args.dry_run || taken.is_empty(),
        "this folder already has {}, so nothing was written; use another folder, or --dry-run",
        taken.join(", ")
    );
    let mut described = Described::read(&args.description, &args.proto_path).await?;
    let name = args.name.clone().unwrap_or_else(|| described.name());
    if args.inline {
        described.embed()?;
    }
    let resources = args.resources(&name, &described)?;
    described.remark_on(args.backend.as_deref());
    if args.dry_run {
        return args.output.print_resources(&resources);
    }

    let has_path = described.is_file() && !args.inline;
    let comments = [if has_path { ON_PATHS } else { "" }, ON_PLANS, ""];
    for ((file, comment), resource) in FILES.iter().zip(comments).zip(&resources) {
        text_file::create(
            file.as_ref(),
            &(comment.to_owned() + &output::yaml(resource)?),
        )?;
    }
    let operations = described.api.operations.len();
    let data = json!({"name": name, "operations": operations, "files": FILES});
    args.output.print(&data, || {
        let (files, counted) = (FILES.join(", "), output::count(operations, "operation"));
        let mut text = format!("Wrote {files} for {name}, an API with {counted}.\n");
        if operations > MANY_OPERATIONS && matches!(args.mode, Mode::Tools) {
            text +=
                "That is many tools for a model: consider toolExposureMode: CODE in plan.yaml.\n";
        }
        text += "\nServe it here:    toolgate serve -f .\n";
        if !has_path {
            text += &format!("Or in a cluster:  kubectl apply -f {}\n", FILES.join(","));
        }
        text
    })
}

impl Args {
    fn resources(&self, name: &str, described: &Described) -> anyhow::Result<[Value; 3]> {
        let plan = ConfigurationPlanSpec {
            service: ServiceRef {
                name: name.to_owned(),
                version: None,
            },
            backend_endpoint: (self.backend.clone())
                .map_or_else(|| described.backend("--backend"), Ok)?,
            read_only: self.read_only,
            ..ConfigurationPlanSpec::default()
        };
        starter::check_plan(&plan)?;
        // Written even if it is the default, since it is the first thing that people change.
        let mut plan = json!(plan);
        plan["toolExposureMode"] = self.mode.name().to_uppercase().into();
        let specs = [
            ("Service", json!(described.service)),
            ("ConfigurationPlan", plan),
            ("Exposition", json!({"configurationPlan": name})),
        ];
        let namespace = self.namespace.as_deref();
        Ok(specs.map(|(kind, spec)| starter::resource(kind, name, namespace, &spec)))
    }
}
