//! `toolgate diff`.

mod report;
mod schema;
mod settings;
mod tools;
mod view;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::{Value, json};
use toolgate_catalog::{
    Artifacts, Endpoint, NO_BACKEND, Namespace, Resolver, requested_organization,
};
use toolgate_crds::{ConfigurationPlan, ToolExposureMode};

use crate::{
    exit::Exit,
    files::{self, Fault, Manifests, Project, Resource, holds_manifests, is_manifest},
    output, text_file,
};
use report::{Comparison, Report, State};

const EXAMPLES: &str = "Examples:
  toolgate diff <(git show main:openapi.yaml) openapi.yaml
  git worktree add ../base main && toolgate diff ../base/manifests manifests --fail-on breaking
  toolgate diff https://api.example.com/v1/openapi.json openapi.json -o json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A file or folder of manifests, or the path or URL of a description
    old: String,
    /// The same, after the change
    new: String,
    /// Exit with 5 if there is such a change
    #[arg(long, value_name = "CHANGES")]
    fail_on: Option<Severity>,
    #[command(flatten)]
    output: output::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Severity {
    /// A removed tool, or a change that can make a working client fail
    Breaking,
    /// Any change
    Any,
}

/// One Exposition, before or after.
struct Offer {
    endpoint: Endpoint,
    artifacts: Artifacts,
    /// The fields of its plan and its own, by name. A bare description has none.
    settings: Option<Value>,
}

type Offers = BTreeMap<String, Offer>;

pub async fn run(args: Args) -> anyhow::Result<()> {
    let progress = output::progress("Comparing");
    let (old, new) = tokio::try_join!(offers(&args.old), offers(&args.new))?;
    let report = Report::new(compare(&old, &new)?);
    drop(progress);
    args.output.print(&report, || report.markdown())?;
    match args.fail_on {
        Some(Severity::Breaking) if report.breaking => {
            bail!(Exit::Changed.because("there are breaking changes"))
        }
        Some(Severity::Any) if !report.expositions.is_empty() => {
            bail!(Exit::Changed.because("there are changes"))
        }
        _ => Ok(()),
    }
}

fn compare(old: &Offers, new: &Offers) -> anyhow::Result<Vec<Comparison>> {
    let is_bare = |offers: &Offers| offers.values().any(|offer| offer.settings.is_none());
    if is_bare(old) || is_bare(new) {
        let ([(_, old)], [(name, new)]) = (&Vec::from_iter(old)[..], &Vec::from_iter(new)[..])
        else {
            bail!(Exit::Usage.because(
                "a description can be compared with another, or with manifests of one Exposition"
            ));
        };
        return Ok(vec![between(name, Some(old), Some(new))]);
    }
    ensure!(
        !old.is_empty() || !new.is_empty(),
        "neither side holds an Exposition; to compare descriptions, name their files"
    );
    let names = BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter();
    Ok(Vec::from_iter(
        names.map(|name| between(name, old.get(name), new.get(name))),
    ))
}

fn between(name: &str, old: Option<&Offer>, new: Option<&Offer>) -> Comparison {
    let state = match (old, new) {
        (None, _) => State::Added,
        (_, None) => State::Removed,
        _ => State::Changed,
    };
    let mut comparison = Comparison::new(name, state);
    settings::compare(old, new, &mut comparison);
    tools::compare(old, new, &mut comparison);
    comparison
}

async fn offers(place: &str) -> anyhow::Result<Offers> {
    let (manifests, is_bare) = manifests(place)?;
    let project = Project::load(manifests).await?;
    let mut offers = Offers::new();
    for (namespace, at, descriptions) in project.namespaces() {
        let resolver = Resolver::new(namespace);
        for (name, exposition) in &namespace.expositions {
            let plan = resolver.plan_of(exposition).map_err(|p| project.error(p))?;
            let settled = project.compile(&resolver, plan, descriptions)?;
            if let Some(setback) = settled.setbacks.into_iter().next() {
                return Err(project.error(setback.problem));
            }
            let mut settings = json!(plan.spec);
            settings["toolExposureMode"] = json!(plan.spec.tool_exposure_mode);
            settings["organization"] = requested_organization(exposition).into();
            settings["gatewayGroup"] = json!(exposition.spec.gateway_group);
            settings["backendSecret"] = credential(namespace, plan).unwrap_or_default();
            let offer = Offer {
                endpoint: settled.outcome.map_err(|problem| project.error(problem))?,
                artifacts: settled.bundle.artifacts,
                settings: (!is_bare).then_some(settings),
            };
            let label = if is_bare {
                "API".into()
            } else {
                format!("{at}/{name}")
            };
            offers.insert(label, offer);
        }
    }
    Ok(offers)
}

/// Whose credential the plan's calls carry. It holds nothing secret.
fn credential(namespace: &Namespace, plan: &ConfigurationPlan) -> Option<Value> {
    let name = plan.spec.backend_secret_ref.as_ref()?;
    let mut entries = (namespace.secret_sources.values()).flat_map(|it| &it.spec.secrets);
    let entry = entries.find(|entry| entry.name == *name)?;
    Some(json!({
        "useElicitation": entry.use_elicitation,
        "authMethod": entry.auth_method,
        "valuesFrom": entry.values_from,
        "scopes": entry.oauth2_client_configuration.as_ref().map(|client| &client.scopes),
    }))
}

/// With whether they only stand for a description.
fn manifests(place: &str) -> anyhow::Result<(Manifests, bool)> {
    let path = Path::new(place);
    if holds_manifests(path) {
        return Ok((Manifests::read(&[path.into()])?, false));
    }
    let mut bare = Manifests::generate(place, &[], Some(NO_BACKEND), ToolExposureMode::Tools)?;
    if place.contains("://") || path.is_file() {
        return Ok((bare, true));
    }
    // A pipe can be read only once.
    let text = text_file::or_input(place)?;
    ensure!(!text.trim().is_empty(), "{place} is empty");
    if is_manifest(&text) {
        return Ok((piped(path, &text)?, false));
    }
    let namespaces = bare.resources.namespaces.values_mut();
    let service = namespaces.flat_map(|all| all.services.values_mut()).next();
    let spec = &mut service.context("a description has a Service")?.spec;
    (spec.url, spec.inline) = (None, Some(text));
    Ok((bare, true))
}

/// Manifests that come from no folder, such as the output of `helm template`.
fn piped(pipe: &Path, text: &str) -> anyhow::Result<Manifests> {
    let objects = files::parse(pipe, text).map_err(|faults| anyhow!(Fault::list(&faults)))?;
    let (mut manifests, mut seen) = (Manifests::default(), BTreeSet::new());
    for object in objects {
        let fault = |cause: &str| Fault::at(pipe, object.outline.line, cause);
        ensure!(
            seen.insert(object.resource.key()),
            fault("a resource of this kind and name is already defined")
        );
        // Both sides would read the same file, and its changes would go unseen.
        ensure!(
            !matches!(&object.resource, Resource::Service(service)
                if service.spec.url.as_ref().is_some_and(|url| !url.contains("://"))),
            fault(
                "this Service's url is a path, so it cannot come from a pipe; check the revision out with `git worktree add`"
            )
        );
        object.resource.add_to(&mut manifests.resources);
    }
    Ok(manifests)
}
