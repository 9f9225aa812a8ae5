//! A backend's answer crosses into a script and back unchanged, and no script breaks the host.
//!
//! The input is the answer. If it has a member `script`, that runs on it as well.

use std::{sync::LazyLock, time::Duration};

use bytes::Bytes;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use toolgate_sandbox::{Capacity, Failure, Host, Limits, Reply, Sandbox, ToolCall};

/// Each gives the answer back, by another way through the engine.
const COPIES: [&str; 4] = [
    "return api.data().content",
    "return structuredClone(api.data().content)",
    "return api.echo({v: api.data().content}).content.v",
    "const copy = v => Array.isArray(v) ? v.map(copy) : v && typeof v == 'object'
       ? Object.fromEntries(Object.keys(v).map(k => [k, copy(v[k])])) : v;
     return copy(api.data().content)",
];
const TOOLS: [&str; 2] = ["data", "echo"];

static SANDBOX: LazyLock<(Sandbox, Runtime)> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_time().build();
    (
        Sandbox::new(Capacity::default()),
        runtime.expect("a runtime"),
    )
});

struct Backend(Bytes);

impl Host for Backend {
    async fn call(&self, call: ToolCall) -> Reply {
        let content = match call.tool.as_str() {
            "data" => self.0.clone(),
            _ => call.arguments.into(),
        };
        Reply {
            ok: true,
            content,
            ..Reply::default()
        }
    }

    fn has_tool(&self, name: &str) -> bool {
        TOOLS.contains(&name)
    }

    fn tool_names(&self) -> Vec<&str> {
        TOOLS.to_vec()
    }

    fn nearest_tool(&self, _: &str) -> Option<&str> {
        None
    }
}

fn run(code: &str, answer: &str, timeout: Duration) -> Result<String, Failure> {
    let (sandbox, runtime) = &*SANDBOX;
    let backend = Backend(Bytes::copy_from_slice(answer.as_bytes()));
    let limits = Limits {
        timeout,
        ..Limits::default()
    };
    let result = runtime
        .block_on(sandbox.run(code, &limits, &backend))
        .result;
    match &result {
        Ok(json) => drop(serde_json::from_str::<IgnoredAny>(json).expect(json)),
        Err(failure) => assert_ne!(failure.kind(), "internal", "{failure}"),
    }
    result
}

pub fn sandbox(input: &[u8]) {
    let Ok(answer) = str::from_utf8(input) else {
        return;
    };
    let copy = COPIES[answer.len() % COPIES.len()];
    let result = run(copy, answer, Duration::from_secs(600));
    let expected = match serde_json::from_str(answer) {
        Ok(value) => value,
        // Deep nesting, huge numbers and lone surrogates, which a tree cannot hold.
        Err(_) if serde_json::from_str::<IgnoredAny>(answer).is_ok() => return,
        Err(_) if answer.is_empty() => Value::Null,
        Err(_) => answer.into(),
    };
    match result {
        Ok(json) => assert!(is_same(&expected, &json.parse().expect(&json)), "{json}"),
        // A number that may have lost digits is not sent on.
        Err(failure) => assert!(failure.to_string().starts_with("RangeError"), "{failure}"),
    }
    if let Some(code) = expected["script"].as_str() {
        run(code, answer, Duration::from_millis(50)).ok();
    }
}

/// Numbers are doubles in a script, except that a long integer is a string of its digits.
fn is_same(given: &Value, back: &Value) -> bool {
    const SAFE: i128 = (1 << 53) - 1;
    match (given, back) {
        (Value::Number(given), _) if given.as_i128().is_some_and(|n| n.abs() > SAFE) => {
            *back == given.to_string()
        }
        (Value::Number(given), Value::String(digits)) => {
            digits.len() > 15 && digits.parse().ok() == given.as_f64()
        }
        (Value::Number(given), _) => given.as_f64() == back.as_f64(),
        (Value::Array(given), Value::Array(back)) => {
            given.len() == back.len() && given.iter().zip(back).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(given), Value::Object(back)) => {
            let is_back = |(name, a)| back.get(name).is_some_and(|b| is_same(a, b));
            given.len() == back.len() && given.iter().all(is_back)
        }
        _ => given == back,
    }
}
