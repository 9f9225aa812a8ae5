//! Runs the top level of a tool's file in the sandbox, to see what it gives to `mcpTool`.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use toolgate_sandbox::{Capacity, Failure, Host, Limits, Program, Reply, Sandbox, ToolCall};
use toolgate_script::{Located, Script};

pub const EXPORTED: &str = "__toolgate_default";

const MEMORY_PAGES: u32 = 1024;
const MAX_CHARS: usize = 4 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);

/// It follows the file, so that lines keep their numbers. `JSON.stringify` alone would drop a
/// function without a word, and the resource would lack what the file says.
const BUILDER: &str = r#"
function mcpTool(name, config) {
  function onlyData(key, value) {
    const given = this[key];
    const isData = given === undefined ? !Array.isArray(this)
      : given === null || ["string", "boolean"].includes(typeof given) || Number.isFinite(given)
        || Array.isArray(given) || [Object.prototype, null].includes(Object.getPrototypeOf(given));
    if (isData) return value;
    throw new TypeError(`${key ? `\`${key}\`` : "it"} is not JSON data, which is all that a `
      + "resource can hold; write schemas as JSON Schema, and a rule for access as a CEL string");
  }
  const read = () => Object.entries(config).map(([name, value]) => {
    try {
      return { name, json: JSON.stringify(value, onlyData) };
    } catch (error) {
      return { name, fault: error.message };
    }
  });
  if (typeof name !== "string") throw new TypeError("the name must be a string");
  if (Object.getPrototypeOf(config ?? 0) !== Object.prototype) {
    throw new TypeError("the config must be a plain object");
  }
  const first = read();
  const settle = () => {
    const last = read();
    const differs = (field, others) =>
      !others.some((other) => other.name === field.name && other.json === field.json);
    const late = [...first.filter((it) => differs(it, last)), ...last.filter((it) => differs(it, first))];
    const fault = "the file changes it after mcpTool(...); do that before";
    return { name, fields: [...late.map(({ name }) => ({ name, fault })), ...last] };
  };
  return {
    handler(run) {
      if (typeof run !== "function") throw new TypeError(".handler(...) takes a function");
      return settle;
    },
  };
}
"#;

#[derive(Deserialize)]
pub struct Definition {
    pub name: String,
    pub fields: Vec<Field>,
}

/// One that is `undefined` has neither JSON nor a fault.
#[derive(Deserialize)]
pub struct Field {
    pub name: String,
    pub json: Option<String>,
    pub fault: Option<String>,
}

pub struct Runner(Sandbox);

impl Runner {
    pub fn new() -> Self {
        Self(Sandbox::new(Capacity {
            runs: 1,
            memory_pages: MEMORY_PAGES,
        }))
    }

    /// An error comes with its line, if that is one of `code`.
    pub async fn run(&self, code: &str) -> Result<Definition, (Option<usize>, String)> {
        let located = |Located { message, position }| {
            let line = position.map(|position| position.line);
            (line.filter(|line| *line <= code.lines().count()), message)
        };
        let script = Script::compile(&format!("{code}\n;return {EXPORTED}();{BUILDER}"));
        let program = Program::script(Arc::new(script.map_err(located)?));
        let limits = Limits {
            memory_pages: MEMORY_PAGES,
            timeout: TIMEOUT,
            result_chars: MAX_CHARS,
            ..Limits::default()
        };
        let run = self.0.invoke(&program, "null".into(), &limits, &NoTools);
        match run.await.result {
            Ok(json) => serde_json::from_str(&json).map_err(|error| (None, error.to_string())),
            Err(Failure::Exception(error) | Failure::Syntax(error)) => Err(located(error)),
            Err(other) => Err((
                None,
                format!("the file's top level does not finish: {other}"),
            )),
        }
    }
}

struct NoTools;

impl Host for NoTools {
    async fn call(&self, _: ToolCall) -> Reply {
        Reply::default()
    }

    fn has_tool(&self, _: &str) -> bool {
        false
    }

    fn tool_names(&self) -> Vec<&str> {
        Vec::new()
    }

    fn nearest_tool(&self, _: &str) -> Option<&str> {
        None
    }
}
