//! The log, on standard error. In either format an entry is one line, whatever text it quotes.

use std::{
    fmt,
    io::{self, IsTerminal},
    sync::atomic::{AtomicBool, Ordering},
};

use toolgate_proxy::{escape_for_log, write_log_line};
use tracing::{Level, field::Field};
use tracing_subscriber::{
    filter::Targets,
    fmt::format::{Writer, debug_fn},
    prelude::*,
};

static IS_JSON: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
#[group(id = "logs")]
pub struct Args {
    /// The least severe messages to log: error, warn, info, debug or trace
    #[arg(
        long,
        global = true,
        env = "TOOLGATE_LOG_LEVEL",
        default_value = "info",
        value_name = "LEVEL",
        help_heading = "Logging"
    )]
    log_level: Level,
    /// How to write the log
    #[arg(
        long,
        global = true,
        env = "TOOLGATE_LOG_FORMAT",
        default_value = "text",
        ignore_case = true,
        value_name = "FORMAT",
        help_heading = "Logging"
    )]
    log_format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Args {
    pub fn start(&self) {
        // Below `warn`, libraries log URLs and headers, which can hold credentials.
        let targets = Targets::new()
            .with_default(self.log_level.min(Level::WARN))
            .with_target("toolgate", self.log_level);
        let log = tracing_subscriber::registry().with(targets);
        let lines = tracing_subscriber::fmt::layer().with_target(false);
        match self.log_format {
            Format::Text => {
                let lines = lines
                    .with_writer(io::stderr)
                    .with_ansi(io::stderr().is_terminal());
                log.with(lines.fmt_fields(debug_fn(write_field).delimited(" ")))
                    .init();
            }
            Format::Json => {
                IS_JSON.store(true, Ordering::Relaxed);
                let lines = lines.with_writer(|| JsonLines).json().flatten_event(true);
                log.with(lines.with_current_span(false).with_span_list(false))
                    .init();
                std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
            }
        }
    }
}

/// If so, nothing but the log may be written to standard error.
pub fn logs_are_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

fn write_field(line: &mut Writer, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    line.write_str(&escape_for_log(&match field.name() {
        "message" => format!("{value:?}"),
        name => format!("{name}={value:?}"),
    }))
}

/// Takes one whole entry at a time. JSON itself escapes only the ASCII controls.
struct JsonLines;

impl io::Write for JsonLines {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        write_log_line(String::from_utf8_lossy(entry).trim_end()).map(|()| entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
