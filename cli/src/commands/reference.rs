//! `toolgate reference`: the pages of the manual that follow from the code.

use clap::{Arg, Command, CommandFactory};
use serde_json::Value;

use crate::{Cli, output};

const EXAMPLES: &str = "Examples:
  toolgate reference commands > docs/reference/commands.md
  toolgate reference resources | less";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to describe
    page: Page,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Page {
    /// Every command and flag
    Commands,
    /// Every field of every kind
    Resources,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let origin = |page| format!("`toolgate reference {page}` writes this page.\n");
    let text = match args.page {
        Page::Commands => {
            let mut root = Cli::command().disable_help_subcommand(true);
            root.build();
            format!("# Commands\n\n{}{}", origin("commands"), command(&mut root))
        }
        Page::Resources => {
            let kinds: String = toolgate_crds::crds().map(|crd| kind(&crd)).collect();
            format!("# Resource fields\n\n{}{kinds}", origin("resources"))
        }
    };
    output::print(&text)
}

fn command(this: &mut Command) -> String {
    let name = this.get_bin_name().unwrap_or(this.get_name()).to_owned();
    let about = this.get_about().map(ToString::to_string);
    let about = about.unwrap_or_default();
    let usage = this.render_usage().to_string();
    let mut text = format!("\n## {name}\n\n{about}.\n\n```text\n{usage}\n");
    text.extend(this.get_after_help().map(|help| format!("\n{help}\n")));
    text += "```\n";

    let is_root = name == this.get_name();
    let rows: String = (this.get_arguments())
        .filter(|arg| !arg.is_hide_set() && arg.get_id() != "help")
        .filter(|arg| is_root || !arg.is_global_set())
        .map(argument)
        .collect();
    if !rows.is_empty() {
        text +=
            &format!("\n| Argument | Meaning | Default | Variable |\n|---|---|---|---|\n{rows}");
    }
    text.extend(this.get_subcommands_mut().map(command));
    text
}

fn argument(arg: &Arg) -> String {
    let aliases = arg.get_visible_aliases().unwrap_or_default();
    let spellings: Vec<_> = (arg.get_short().map(|short| format!("-{short}")).into_iter())
        .chain([arg.to_string()])
        .chain(aliases.iter().map(|alias| format!("--{alias}")))
        .collect();
    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let (help, stated) = match help.split_once(" [default: ") {
        Some((help, default)) => (help, default.trim_end_matches(']')),
        None => (&*help, ""),
    };
    let (mut choices, mut defaults) = (Vec::new(), Vec::new());
    if arg.get_action().takes_values() {
        let possible = arg.get_possible_values();
        choices.extend(possible.iter().map(|value| value.get_name().to_owned()));
        let values = arg.get_default_values().iter();
        defaults.extend(values.map(|value| value.display().to_string()));
    }
    let colon = if choices.is_empty() { "" } else { ": " };
    let variable = arg.get_env().map(|name| name.display().to_string());
    row(&[
        &codes(&spellings),
        &format!("{help}{colon}{}", codes(&choices)),
        &(codes(&defaults) + stated),
        &codes(variable.as_slice()),
    ])
}

fn kind(crd: &Value) -> String {
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let [name, about] = [&crd["spec"]["names"]["kind"], &schema["description"]].map(text_of);
    format!(
        "\n## {name}\n\n{about}\n\n| Field | Type | Meaning |\n|---|---|---|\n{}",
        fields("", schema)
    )
}

fn fields(prefix: &str, schema: &Value) -> String {
    let mut text = String::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{prefix}{name}");
        let is_required =
            (schema["required"].as_array()).is_some_and(|all| all.contains(&name.as_str().into()));
        let kind = type_of(field) + if is_required { ", required" } else { "" };
        text += &row(&[&format!("`{path}`"), &kind, text_of(&field["description"])]);
        text += &fields(&format!("{path}."), field);
        text += &fields(&format!("{path}[]."), &field["items"]);
        text += &fields(&format!("{path}.*."), &field["additionalProperties"]);
    }
    text
}

fn type_of(schema: &Value) -> String {
    if let Some(choices) = schema["enum"].as_array() {
        return codes(&Vec::from_iter(choices.iter().map(|c| text_of(c).into())));
    }
    match (schema["type"].as_str(), &schema["additionalProperties"]) {
        (Some("array"), _) => format!("list of {}", type_of(&schema["items"])),
        (_, entry @ Value::Object(_)) => format!("map of {}", type_of(entry)),
        (kind, _) => kind.unwrap_or("any").into(),
    }
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn codes(words: &[String]) -> String {
    Vec::from_iter(words.iter().map(|word| format!("`{word}`"))).join(", ")
}

fn row(cells: &[&str]) -> String {
    let cells = Vec::from_iter(cells.iter().map(|cell| cell.replace('|', "\\|")));
    format!("| {} |\n", cells.join(" | "))
}
