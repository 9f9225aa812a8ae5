//! What commands print: data on standard output, and remarks and progress on standard error.

use std::{
    fmt::{Display, Write as _},
    io::{self, ErrorKind, IsTerminal, Write},
    time::Duration,
};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(clap::Args, Clone, Copy)]
#[group(id = "format")]
pub struct Args {
    /// How to print the result
    #[arg(
        short,
        long,
        default_value = "text",
        ignore_case = true,
        value_name = "FORMAT"
    )]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Yaml,
}

impl Args {
    pub fn is_text(self) -> bool {
        self.output == Format::Text
    }

    /// Prints `data`, or its form for people.
    pub fn print(self, data: &impl Serialize, text: impl FnOnce() -> String) -> anyhow::Result<()> {
        match self.output {
            Format::Text => print(&text()),
            _ => self.print_data(&serde_json::to_value(data)?),
        }
    }

    fn print_data(self, data: &Value) -> anyhow::Result<()> {
        match self.output {
            Format::Json => print(&serde_json::to_string_pretty(data)?),
            _ => print(&yaml(data)?),
        }
    }

    /// Prints resources as `kubectl apply` reads them: a stream of YAML, or one JSON object.
    pub fn print_resources(self, resources: &[Value]) -> anyhow::Result<()> {
        match (self.output, resources) {
            (Format::Json, [only]) => self.print_data(only),
            (Format::Json, items) => {
                self.print_data(&json!({"apiVersion": "v1", "kind": "List", "items": items}))
            }
            _ => {
                let documents: anyhow::Result<Vec<_>> = resources.iter().map(yaml).collect();
                print(&documents?.join("---\n"))
            }
        }
    }
}

/// Text of several lines is a literal block, and no line is folded.
pub fn yaml(data: &Value) -> anyhow::Result<String> {
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    Ok(serde_saphyr::to_string_with_options(data, options)?)
}

/// Ends the last line. A reader that has left, as `head` does, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut text = harmless(text);
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write the output"),
    }
}

pub fn remark(text: impl Display) {
    let line = harmless(&format!("{text}\n"));
    io::stderr().write_all(line.as_bytes()).ok();
}

/// Spells out the characters that steer a terminal, in the way that leaves JSON valid.
fn harmless(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let is_layout = matches!(c, '\n' | '\t') || text[at..].starts_with("\r\n");
        match c.is_control() && !is_layout {
            true => _ = write!(safe, "\\u{:04x}", u32::from(c)),
            false => safe.push(c),
        }
    }
    safe
}

/// Shows what is being waited for until it is dropped, on a terminal only.
pub fn progress(message: impl Display) -> ProgressBar {
    if !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{spinner} {wide_msg} {elapsed}");
    let spinner = ProgressBar::new_spinner()
        .with_style(style.expect("the template is valid"))
        .with_message(one_line(&message.to_string()))
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

/// Someone else's text, for a place where it must not start a line of its own.
pub fn one_line(text: &str) -> String {
    harmless(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// At most `chars` characters, and `…` if there were more.
pub fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `1 tool`, `2 tools`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Names, each with a few words beside it.
pub fn columns(rows: &[(String, String)]) -> String {
    const WIDEST: usize = 48;
    let width = rows.iter().map(|(name, _)| name.len()).max();
    let width = width.unwrap_or_default().min(WIDEST);
    let line = |(name, words): &(String, String)| {
        let line = format!("{:width$}  {}", one_line(name), one_line(words));
        line.trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
