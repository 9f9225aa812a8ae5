//! The log, on standard error. In either format an entry is one line, whatever text it quotes.

use std::{
    fmt::{self, Write},
    io::{self, IsTerminal},
    sync::atomic::{AtomicBool, Ordering},
};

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
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr)
            .with_target(false);
        match self.log_format {
            Format::Text => {
                let lines = lines.with_ansi(io::stderr().is_terminal());
                log.with(lines.fmt_fields(debug_fn(write_field).delimited(" ")))
                    .init();
            }
            Format::Json => {
                IS_JSON.store(true, Ordering::Relaxed);
                let lines = lines.json().flatten_event(true);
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
    match field.name() {
        "message" => write!(Escaped(line), "{value:?}"),
        name => write!(Escaped(line), "{name}={value:?}"),
    }
}

/// Keeps text from starting a line of its own, steering a terminal or reversing what follows it.
struct Escaped<W>(W);

impl<W: Write> Write for Escaped<W> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars().try_for_each(|c| {
            let is_layout = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            match c.is_control() || is_layout {
                true => write!(self.0, "{}", c.escape_default()),
                false => self.0.write_char(c),
            }
        })
    }
}
