//! Whole runs against a small host. Limits and containment are tested through the binary.

mod aborts;
mod data;
mod forms;
mod globals;
mod order;
mod stored;

use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::Instant;
use toolgate_script::Script;

use crate::{
    Capacity, Clock, Failure, Host, Limits, Notice, Program, Question, Replay, Reply, Run, Sandbox,
    ToolCall,
};

const PATIENCE: Duration = Duration::from_secs(60);

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new(Capacity::default()));

/// `data` answers with the fixture, `text` with the fixture as a string, and `echo` with its
/// arguments. `step` notes its start and end, and between them waits for an event that holds
/// `until`, and for `ms` milliseconds. The caller cancels on an alert, from `step` or `ctx.log`,
/// and answers the question whose key is `known`.
#[derive(Default)]
struct Tools {
    fixture: String,
    events: Mutex<Vec<String>>,
    questions: Mutex<Vec<Question>>,
    replay: Replay,
    deadline: Option<Instant>,
    lingers: bool,
    alert: Notify,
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
                if arguments["alert"] == true {
                    self.alert.notify_one();
                }
                let awaited = arguments["until"].as_str().unwrap_or_default();
                while !self.events().iter().any(|event| event.contains(awaited)) {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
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

    fn replay(&self) -> Replay {
        self.replay.clone()
    }

    fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    async fn cancelled(&self) {
        self.alert.notified().await;
    }

    fn lingers(&self) -> bool {
        self.lingers
    }

    fn facts(&self) -> String {
        let facts = json!({
            "session": {"subject": "ada"}, "client": {"capabilities": {}}, "transport": "stdio",
            "accessMode": "user", "request": null, "requestId": 1, "correlationId": "c1",
        });
        facts.to_string()
    }

    fn notify(&self, notice: Notice) {
        match notice {
            Notice::Log { level, .. } if level == "alert" => self.alert.notify_one(),
            _ => self.events.lock().unwrap().push(format!("{notice:?}")),
        }
    }

    fn ask(&self, question: Question) -> Option<String> {
        let answer = (question.key == "known").then(|| r#"{"action":"accept"}"#.to_owned());
        self.questions.lock().unwrap().push(question);
        answer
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
            timeout: PATIENCE,
            ..limits
        };
        block_on(SANDBOX.run(code, &limits, self))
    }

    fn invoke(&self, program: &Program, input: &str) -> Run {
        let limits = Limits {
            timeout: PATIENCE,
            ..Limits::default()
        };
        block_on(SANDBOX.invoke(program, input.to_owned(), &limits, self))
    }

    fn events(&self) -> Vec<String> {
        self.events.lock().unwrap().clone()
    }
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().build().unwrap().block_on(work)
}

fn script(body: &str) -> Program {
    Program::script(Arc::new(Script::compile(body).unwrap()))
}

fn handler(body: &str) -> Program {
    Program::handler(Arc::new(Script::compile(body).unwrap()))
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
