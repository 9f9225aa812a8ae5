//! Whole runs against a small host. Limits and containment are tested through the binary.

mod data;
mod forms;
mod globals;
mod order;

use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use serde_json::Value;

use crate::{Capacity, Failure, Host, Limits, Reply, Run, Sandbox, ToolCall};

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new(Capacity::default()));

/// `data` answers with the fixture, `text` with the fixture as a string, and `echo` with its
/// arguments. `step` takes `ms` milliseconds and notes its start and end.
#[derive(Default)]
struct Tools {
    fixture: String,
    events: Mutex<Vec<String>>,
}

const NAMES: [&str; 4] = ["data", "text", "echo", "step"];

impl Host for Tools {
    async fn call(&self, call: ToolCall) -> Reply {
        let content = match call.tool.as_str() {
            "data" => self.fixture.clone(),
            "text" => Value::from(self.fixture.clone()).to_string(),
            "step" => {
                let arguments: Value = serde_json::from_str(&call.arguments).unwrap();
                let id = &arguments["id"];
                self.events.lock().unwrap().push(format!("<{id}"));
                let pause = Duration::from_millis(arguments["ms"].as_u64().unwrap_or(1));
                tokio::time::sleep(pause).await;
                self.events.lock().unwrap().push(format!("{id}>"));
                id.to_string()
            }
            _ => call.arguments,
        };
        Reply {
            ok: true,
            status: Some(200),
            content: content.into(),
            ..Reply::default()
        }
    }

    fn has_tool(&self, name: &str) -> bool {
        NAMES.contains(&name)
    }

    fn tool_names(&self) -> Vec<&str> {
        NAMES.to_vec()
    }

    fn nearest_tool(&self, name: &str) -> Option<&str> {
        NAMES
            .into_iter()
            .find(|known| name.starts_with(&known[..2]))
    }
}

impl Tools {
    fn with(fixture: impl Into<String>) -> Self {
        Self {
            fixture: fixture.into(),
            ..Self::default()
        }
    }

    fn run(&self, code: &str) -> Run {
        self.run_within(code, Limits::default())
    }

    fn run_within(&self, code: &str, limits: Limits) -> Run {
        let limits = Limits {
            timeout: Duration::from_secs(60),
            ..limits
        };
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().build().unwrap();
        runtime.block_on(SANDBOX.run(code, &limits, self))
    }
}

#[track_caller]
fn result(code: &str) -> String {
    match Tools::default().run(code).result {
        Ok(json) => json,
        Err(failure) => panic!("{code}\nfailed: {failure}"),
    }
}

#[track_caller]
fn failure(code: &str) -> Failure {
    Tools::default().run(code).result.expect_err(code)
}
