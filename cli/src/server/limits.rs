//! The proxy's limits: defaults from reShapr's variables, and ceilings from our flags.

use std::{env, num::NonZero, time::Duration};

use anyhow::anyhow;
use toolgate_catalog::Reach;
use toolgate_proxy::{Limits, Settings};

/// All that a 32-bit WebAssembly memory can address.
const MOST_PAGES: u32 = 65_536;
/// Each level takes some of the stack of the thread that serves the request.
const DEEPEST: usize = 10;
/// What a script gets where reShapr would let it make any number of calls.
const UNLIMITED_CALLS: usize = 20;

#[derive(clap::Args)]
#[group(id = "limits")]
#[command(next_help_heading = "Limits")]
pub struct Args {
    /// The largest MCP request, in bytes
    #[arg(
        long,
        env = "TOOLGATE_MAX_REQUEST_BYTES",
        default_value = "10485760",
        value_name = "N"
    )]
    max_request_bytes: NonZero<usize>,
    /// How many connections may be open at once
    #[arg(
        long,
        env = "TOOLGATE_MAX_CONNECTIONS",
        default_value = "10000",
        value_name = "N"
    )]
    max_connections: NonZero<usize>,
    /// How long a client may take to send a request or to read on in an answer
    #[arg(
        long,
        env = "TOOLGATE_CLIENT_TIMEOUT_MS",
        default_value = "15000",
        value_name = "N"
    )]
    client_timeout_ms: NonZero<u64>,
    /// How far a plan may raise limits.maxConcurrentCalls
    #[arg(
        long,
        env = "TOOLGATE_MAX_CONCURRENT_CALLS",
        default_value = "4096",
        value_name = "N"
    )]
    max_concurrent_calls: NonZero<usize>,
    /// How many scripts may run at once
    #[arg(
        long,
        env = "TOOLGATE_MAX_RUNS",
        default_value = "128",
        value_name = "N"
    )]
    max_runs: NonZero<u32>,
    /// How far a plan may raise limits.memoryPages [default: the default limit, 256]
    #[arg(long, env = "TOOLGATE_MAX_MEMORY_PAGES", value_name = "N")]
    max_memory_pages: Option<NonZero<u32>>,
    /// How far a plan may raise limits.timeoutMs [default: 120000]
    #[arg(long, env = "TOOLGATE_MAX_TIMEOUT_MS", value_name = "N")]
    max_timeout_ms: Option<NonZero<u64>>,
    /// How far a plan may raise limits.maxToolCalls [default: 1000]
    #[arg(long, env = "TOOLGATE_MAX_TOOL_CALLS", value_name = "N")]
    max_tool_calls: Option<NonZero<usize>>,
    /// How far a plan may raise limits.maxCodeSize [default: 100000]
    #[arg(long, env = "TOOLGATE_MAX_CODE_SIZE", value_name = "N")]
    max_code_size: Option<NonZero<usize>>,
    /// How far a plan may raise limits.maxResultSize [default: 10000000]
    #[arg(long, env = "TOOLGATE_MAX_RESULT_SIZE", value_name = "N")]
    max_result_size: Option<NonZero<usize>>,
    /// How far a plan may raise limits.maxResponseBytes [default: 52428800]
    #[arg(long, env = "TOOLGATE_MAX_RESPONSE_BYTES", value_name = "N")]
    max_response_bytes: Option<NonZero<usize>>,
}

impl Args {
    /// For a proxy that dials no loopback address, serves no short path and needs no public URL.
    pub fn settings(&self, reach: Reach) -> anyhow::Result<Settings> {
        let mut defaults = Limits {
            memory_pages: variable("SCRIPTING_MAX_MEMORY_PAGES", 256)?,
            timeout_ms: variable("CODE_MODE_TIMEOUT", 10_000)?,
            tool_calls: variable_or("CODE_MODE_MAX_TOOL_CALLS", 10, UNLIMITED_CALLS)?,
            custom_timeout_ms: variable("SCRIPTING_TIMEOUT", 10_000)?,
            custom_tool_calls: variable_or("SCRIPTING_MAX_TOOL_CALLS", 10, UNLIMITED_CALLS)?,
            code_chars: variable("CODE_MODE_MAX_CODE_SIZE", 4_000)?,
            result_chars: variable("CODE_MODE_MAX_RESULT_SIZE", 100_000)?,
            response_bytes: variable("BACKEND_HTTP_MAX_PAYLOAD_SIZE", 10 << 20)?,
        };
        macro_rules! ceilings {
            ($($limit:ident: $flag:ident or $usual:expr),*) => {
                Limits { $($limit: ceiling(self.$flag.map(NonZero::get), $usual, &mut defaults.$limit)),* }
            };
        }
        let ceilings = ceilings! {
            memory_pages: max_memory_pages or 0,
            timeout_ms: max_timeout_ms or 120_000,
            tool_calls: max_tool_calls or 1_000,
            custom_timeout_ms: max_timeout_ms or 120_000,
            custom_tool_calls: max_tool_calls or 1_000,
            code_chars: max_code_size or 100_000,
            result_chars: max_result_size or 10_000_000,
            response_bytes: max_response_bytes or 50 << 20
        };
        let max_script_depth = variable("SCRIPTING_MAX_DEPTH", 5)?;
        anyhow::ensure!(
            max_script_depth <= DEEPEST,
            "scripts can nest at most {DEEPEST} deep"
        );
        anyhow::ensure!(
            ceilings.memory_pages <= MOST_PAGES,
            "a script can have at most {MOST_PAGES} pages of memory"
        );
        let backend_timeout = variable("BACKEND_HTTP_DEFAULT_TIMEOUT", 3_000)?;
        Ok(Settings {
            reach,
            allow_loopback: false,
            trusted: false,
            short_path: false,
            max_request_bytes: self.max_request_bytes.get(),
            public_url: None,
            url_is_optional: true,
            max_connections: self.max_connections.get(),
            max_concurrent_calls: self.max_concurrent_calls.get(),
            client_timeout: Duration::from_millis(self.client_timeout_ms.get()),
            max_runs: self.max_runs.get(),
            max_script_depth,
            backend_timeout: Duration::from_millis(backend_timeout),
            defaults,
            ceilings,
        })
    }
}

/// A ceiling that the installer set pulls the default down. One that they did not rises to it.
fn ceiling<T: Ord + Copy>(set: Option<T>, usual: T, default: &mut T) -> T {
    let ceiling = set.unwrap_or(usual.max(*default));
    *default = ceiling.min(*default);
    ceiling
}

fn variable<T>(suffix: &str, default: T) -> anyhow::Result<T>
where
    T: TryFrom<i64> + std::fmt::Display + Copy,
{
    variable_or(suffix, default, default)
}

/// In reShapr, zero or less lifts most limits. Here it gives `not_positive`.
fn variable_or<T>(suffix: &str, unset: T, not_positive: T) -> anyhow::Result<T>
where
    T: TryFrom<i64> + std::fmt::Display,
{
    let name = format!("RESHAPR_GATEWAY_{suffix}");
    let Some(text) = env::var_os(&name).filter(|text| !text.is_empty()) else {
        return Ok(unset);
    };
    let unusable = || anyhow!("{name} must be a whole number of a usable size, not {text:?}");
    let number: i64 = text
        .to_string_lossy()
        .trim()
        .parse()
        .map_err(|_| unusable())?;
    if number <= 0 {
        tracing::warn!("{name} is {number}, but no limit can be lifted: {not_positive} applies");
        return Ok(not_positive);
    }
    T::try_from(number).map_err(|_| unusable())
}
