//! A pair of `scopes` and `access`: what it asks of a caller.

use std::sync::{Arc, LazyLock};

use cel::{Context, Env, IdedExpr, RuntimeOptions};
use serde_json::{Map, Value};
use toolgate_crds::{Access, Scopes};

const MAX_RULE_BYTES: usize = 4096;
/// Of brackets and of chains of operators. The interpreter recurses on a worker's stack.
const MAX_RULE_DEPTH: u16 = 32;
const MAX_ITERATIONS: u64 = 10_000;

static CEL: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    Arc::new(env)
});

/// What a caller's token says. A caller without one has the default: nothing.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub subject: String,
    pub scopes: Vec<String>,
    pub claims: Map<String, Value>,
    /// The user of `serve --stdio --trusted`, who holds every scope and passes `toolPolicies`.
    pub is_system: bool,
}

impl Identity {
    pub fn access_mode(&self) -> &'static str {
        if self.is_system { "system" } else { "user" }
    }

    /// `kind:read` also covers `kind:name:read`, and likewise for `write`.
    pub fn holds(&self, scope: &str) -> bool {
        let covers = |held: &str| match scope.split(':').collect::<Vec<_>>()[..] {
            [kind, _, verb @ ("read" | "write")] => held.split_once(':') == Some((kind, verb)),
            _ => false,
        };
        self.is_system || self.scopes.iter().any(|held| held == scope || covers(held))
    }
}

/// What a rule knows of the tool in question.
#[derive(Clone, Copy, Default)]
pub struct ToolFacts<'a> {
    pub name: &'a str,
    pub operation: &'a str,
    pub tags: &'a [String],
    pub read_only: bool,
    pub destructive: bool,
}

/// A pair of `scopes` and `access`, compiled.
#[derive(Debug)]
pub struct Gate {
    pub(super) scopes: Vec<String>,
    rule: Rule,
}

#[derive(Debug)]
enum Rule {
    Fixed(bool),
    Cel(Box<IdedExpr>),
}

impl Gate {
    pub fn new(scopes: Option<&Scopes>, access: Option<&Access>) -> Result<Self, String> {
        let scopes = match scopes {
            None | Some(Scopes::Switch(false)) => Vec::new(),
            Some(Scopes::Switch(true)) => {
                return Err("scopes must be a scope, a list of scopes or false".into());
            }
            Some(Scopes::One(scopes)) => scopes.split(' ').map(str::to_owned).collect(),
            Some(Scopes::All(scopes)) => scopes.clone(),
        };
        scopes.iter().try_for_each(|scope| check_scope(scope))?;
        let rule = match access {
            None => Rule::Fixed(true),
            Some(Access::Fixed(open)) => Rule::Fixed(*open),
            Some(Access::Rule(text)) => Rule::Cel(
                compile(text)
                    .map_err(|why| format!("access: {why}"))?
                    .into(),
            ),
        };
        Ok(Self { scopes, rule })
    }

    pub fn is_open(&self) -> bool {
        self.scopes.is_empty() && matches!(self.rule, Rule::Fixed(true))
    }

    pub fn admits(&self, caller: &Identity, tool: ToolFacts) -> bool {
        self.scopes.iter().all(|scope| caller.holds(scope))
            && match &self.rule {
                Rule::Fixed(open) => *open,
                Rule::Cel(rule) => evaluate(rule, caller, tool) == Some(true),
            }
    }
}

/// RFC 6749, appendix A.4. Scopes go into challenges unescaped.
pub fn check_scope(scope: &str) -> Result<(), String> {
    let allowed = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
    match !scope.is_empty() && scope.bytes().all(allowed) {
        true => Ok(()),
        false => Err(format!("{scope:?} is not a scope")),
    }
}

fn compile(text: &str) -> Result<IdedExpr, String> {
    if text.len() > MAX_RULE_BYTES {
        return Err(format!("a rule may have {MAX_RULE_BYTES} bytes"));
    }
    let parse = || {
        CEL.parser()
            .max_recursion_depth(MAX_RULE_DEPTH)
            .parse(text)
            .map_err(|e| e.to_string())
    };
    on_large_stack(parse)?.map_err(|errors| errors.lines().next().unwrap_or_default().to_owned())
}

/// The generated parser takes tens of kilobytes of stack for each level of a rule.
fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, String> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(32 << 20);
        let running = thread
            .spawn_scoped(scope, work)
            .map_err(|e| e.to_string())?;
        running
            .join()
            .map_err(|_| "the rule cannot be parsed".to_owned())
    })
}

fn evaluate(rule: &IdedExpr, caller: &Identity, tool: ToolFacts) -> Option<bool> {
    let mut context = Context::with_env(CEL.clone());
    context.add_variable_from_value("accessMode", caller.access_mode());
    let caller = serde_json::json!({
        "subject": caller.subject,
        "scopes": caller.scopes,
        "claims": caller.claims,
    });
    context.add_variable_from_value("caller", to_cel(&caller));
    // CEL tries the longest dotted name first, so `tool` is a string that seems to have fields.
    context.add_variable_from_value("tool", tool.name);
    context.add_variable_from_value("tool.name", tool.name);
    context.add_variable_from_value("tool.operation", tool.operation);
    context.add_variable_from_value("tool.tags", tool.tags.to_vec());
    context.add_variable_from_value("tool.readOnly", tool.read_only);
    context.add_variable_from_value("tool.destructive", tool.destructive);
    match context.resolve(rule) {
        Ok(cel::Value::Bool(verdict)) => Some(verdict),
        _ => None,
    }
}

/// Whole numbers become `int`, as literals are. serde would make them `uint`, which `+` refuses.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => (number.as_i64().map(Into::into))
            .or_else(|| number.as_u64().map(Into::into))
            .unwrap_or_else(|| number.as_f64().unwrap_or(f64::NAN).into()),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => (fields.iter())
            .map(|(key, value)| (key.clone(), to_cel(value)))
            .collect::<std::collections::HashMap<_, _>>()
            .into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn caller() -> Identity {
        let claims = json!({"role": "support", "level": 3, "groups": Vec::from_iter(0..200)});
        Identity {
            subject: "u1".into(),
            scopes: vec!["orders:read".into(), "orders:admin".into()],
            claims: claims.as_object().unwrap().clone(),
            is_system: false,
        }
    }

    fn passes(rule: &str) -> bool {
        let tool = ToolFacts {
            name: "get_a",
            read_only: true,
            ..ToolFacts::default()
        };
        Gate::new(None, Some(&Access::Rule(rule.into())))
            .unwrap()
            .admits(&caller(), tool)
    }

    #[test]
    fn a_broad_scope_covers_narrow_ones_only_for_reading_and_writing() {
        for scope in ["orders:read", "orders:lines:read", "orders:admin"] {
            assert!(caller().holds(scope), "{scope}");
        }
        for scope in [
            "orders:lines:admin",
            "orders:lines:write",
            "order:lines:read",
            "orders",
        ] {
            assert!(!caller().holds(scope), "{scope}");
        }
    }

    #[test]
    fn a_rule_sees_the_caller_and_the_tool() {
        for rule in [
            "caller.claims.role == 'support' && caller.claims.level + 1 > 3",
            "caller.subject == 'u1' && 'orders:read' in caller.scopes",
            "tool == 'get_a' && tool.startsWith('get_') && tool.name.endsWith('_a')",
            "tool.readOnly && !tool.destructive && !has(caller.claims.absent)",
        ] {
            assert!(passes(rule), "{rule}");
        }
    }

    #[test]
    fn a_rule_denies_unless_it_ends_as_true() {
        let endless = "caller.claims.groups.all(a, caller.claims.groups.all(b, true))";
        for rule in [
            "caller.claims.absent != 'x'",
            "'yes'",
            "1 / 0 == 1",
            "nobody",
            endless,
        ] {
            assert!(!passes(rule), "{rule}");
        }
    }

    #[test]
    fn a_rule_of_any_shape_runs_or_is_refused() {
        let nested = |depth| format!("{}true{}", "(".repeat(depth), ")".repeat(depth));
        let sum = |terms| format!("0{} > 0", "+1".repeat(terms));
        let either = format!("{}true", "tool == 'a.b' || ".repeat(200));
        assert!(passes(&nested(24)) && passes(&sum(24)) && passes(&either));
        assert!(passes(&format!("{}true", "!".repeat(4000))));
        let fields = format!("caller{}", ".a".repeat(2000));
        for rule in [
            nested(2000),
            sum(2000),
            fields,
            "a ==".into(),
            " ".repeat(5000),
        ] {
            assert!(compile(&rule).is_err(), "{rule}");
        }
    }
}
