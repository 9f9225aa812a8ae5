//! `toolgate generate`: from `mcp-tools/*.ts` to one CustomTools resource, and declarations.

mod declarations;
mod definition;
mod host;
mod module;
mod tool_file;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use serde::Serialize;
use walkdir::WalkDir;

use crate::{output, text_file};
use definition::Runner;
use host::Host;
use tool_file::ToolFile;

pub const FOLDER: &str = "mcp-tools";
const RESOURCE: &str = "mcp-tools.yaml";
const DECLARATIONS: &str = "mcp-tools/toolgate.d.ts";
const TSCONFIG: &str = "mcp-tools/tsconfig.json";

/// The first line of each file that may be replaced.
const NOTICE: &str =
    "Written by `toolgate generate`. Edit the tools in mcp-tools/, and run it again.";

/// A handler has neither a browser's globals nor Node's.
const COMPILER_SETTINGS: &str = r#"{
  "compilerOptions": {
    "strict": true,
    "noEmit": true,
    "target": "esnext",
    "module": "preserve",
    "lib": ["esnext"],
    "types": []
  }
}
"#;

const EXAMPLES: &str = "Examples:
  toolgate generate
  toolgate generate --check && tsc -p mcp-tools
  toolgate generate --service orders -f ../manifests";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Write nothing, and fail if anything would change
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Options {
    /// The Service that the tools belong to [default: the only one, or the one of the last run]
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    service: Option<String>,
    /// Files or folders of manifests that hold the Service
    #[arg(short = 'f', long = "filename", default_value = ".", num_args = 1.., value_name = "PATH")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    pub output: output::Args,
}

#[derive(Serialize)]
pub struct Outcome {
    tools: Vec<String>,
    /// The files that were out of date.
    changed: Vec<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Write,
    Check,
    /// To write, after one tool has been added.
    Add,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let purpose = match args.check {
        true => Purpose::Check,
        false => Purpose::Write,
    };
    let outcome = generate(&args.options, purpose).await?;
    let is_stale = args.check && !outcome.changed.is_empty();
    let text = || {
        if is_stale {
            String::new()
        } else {
            outcome.text()
        }
    };
    args.options.output.print(&outcome, text)?;
    let stale = outcome.changed.join(" and ");
    ensure!(!is_stale, "stale: {stale}; run `toolgate generate`");
    Ok(())
}

pub async fn generate(options: &Options, purpose: Purpose) -> anyhow::Result<Outcome> {
    let only_check = purpose == Purpose::Check;
    let tools = read_tools().await?;
    let progress = output::progress("Reading the description");
    let host = Host::find(
        &options.files,
        options.service.as_deref(),
        RESOURCE.as_ref(),
    )?;
    if let Some(former) = (host.former.as_ref()).filter(|_| purpose == Purpose::Add) {
        ensure!(
            tools.len() == 1,
            "the tools in {FOLDER} belong to {former}, and a folder serves one Service; run this in \
             another folder with -f, or move them all with `toolgate generate --service`"
        );
    }
    let (resource, catalog) = host.attach(&tools).await?;
    let declarations = declarations::write(&catalog, &tools);
    drop(progress);

    let mut changes = Vec::new();
    for (path, text) in [
        (
            RESOURCE,
            format!("# {NOTICE}\n{}", output::yaml(&resource)?),
        ),
        (DECLARATIONS, format!("// {NOTICE}\n\n{declarations}")),
    ] {
        let exists = Path::new(path).exists();
        let before = exists.then(|| text_file::read(path.as_ref())).transpose()?;
        ensure!(
            before
                .as_ref()
                .is_none_or(|text| text.contains(NOTICE) || text.trim().is_empty() || only_check),
            "{path} was not written by toolgate, so it is not replaced; move it away"
        );
        if before.as_ref() != Some(&text) {
            changes.push((path, text));
        }
    }
    if !only_check {
        // Once it is there, it is the user's.
        if !Path::new(TSCONFIG).exists() {
            changes.push((TSCONFIG, COMPILER_SETTINGS.into()));
        }
        for (path, text) in &changes {
            replace(path.as_ref(), text).with_context(|| format!("cannot write {path}"))?;
        }
    }
    Ok(Outcome {
        tools: tools.into_iter().map(|tool| tool.name).collect(),
        changed: changes.into_iter().map(|(path, _)| path).collect(),
    })
}

impl Outcome {
    pub fn text(&self) -> String {
        let tools = output::count(self.tools.len(), "tool");
        match self.changed.is_empty() {
            true => format!("{RESOURCE} is up to date, with {tools}."),
            false => format!("Wrote {}, with {tools}.", self.changed.join(", ")),
        }
    }
}

/// In the order of their names. The faults of all files are told together.
async fn read_tools() -> anyhow::Result<Vec<ToolFile>> {
    ensure!(
        Path::new(FOLDER).is_dir(),
        "there is no folder {FOLDER} here; `toolgate add mcp-tool NAME` starts one"
    );
    let entries = WalkDir::new(FOLDER).follow_links(true).sort_by_file_name();
    let entries = entries.into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        !name.starts_with('.') && name != "node_modules" && !name.ends_with(".d.ts")
    });
    let (mut tools, mut faults) = (Vec::new(), Vec::new());
    let runner = Runner::new();
    for entry in entries {
        let path = entry?.into_path();
        let extension = path.extension().unwrap_or_default();
        if ["ts", "mts", "js", "mjs"].iter().any(|it| extension == *it) && path.is_file() {
            match ToolFile::read(&path, &runner).await {
                Ok(tool) => tools.extend(tool),
                Err(fault) => faults.push(format!("{fault:#}")),
            }
        }
    }
    tools.sort_by(|a, b| a.name.cmp(&b.name));
    for [first, second] in tools.array_windows() {
        if first.name == second.name {
            let cause = format!(
                "the tool {} is already defined at {}",
                first.name,
                first.place()
            );
            faults.push(second.fault("", cause).to_string());
        }
    }
    if !faults.is_empty() {
        bail!(faults.join("\nerror: "));
    }
    Ok(tools)
}

/// A running `serve` never sees half of the file.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let draft = path.with_extension(format!("{}.tmp", std::process::id()));
    fs::write(&draft, text)?;
    fs::rename(draft, path)
}
