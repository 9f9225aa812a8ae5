//! The tools that an API's owner writes: one entry of a CustomTools resource, compiled.

mod contract;
mod inline;
mod scripts;
mod template;

use std::sync::Arc;

use serde_json::{Value, json};
use toolgate_crds::{Access, CustomTool, DeclaredTool, Json, ToolAnnotations, ToolWorkload};
use toolgate_script::Script;

use crate::{ArgumentError, ArtifactError, Artifacts, Hints, Operation, endpoint::Gate};
pub use contract::Contract;
pub(crate) use inline::inline;
pub use template::Template;

/// What MCP asks of a tool's name.
const MAX_NAME_BYTES: usize = 128;
const MAX_DECLARED_TOOLS: usize = 1000;

pub struct Custom {
    /// The CustomTools resource that defines it.
    pub artifact: String,
    pub body: Body,
    pub output: Option<Contract>,
    pub workload: Option<ToolWorkload>,
    /// It states both `access` and `scopes`, so its own calls skip `toolPolicies`.
    pub guards_itself: bool,
    pub(crate) gate: Option<Gate>,
    pub(crate) is_dropped: bool,
    pub(crate) input: Contract,
    pub(crate) annotations: ToolAnnotations,
    pub(crate) meta: Option<Value>,
    /// How search and declarations see it. Its summary is the title.
    pub(crate) operation: Operation,
}

pub enum Body {
    Mapping { target: Target, arguments: Template },
    Code(Code),
}

pub struct Code {
    pub script: Arc<Script>,
    /// Whether it returns an MCP tool result, and not just a value.
    pub is_handler: bool,
    pub tools: Vec<Target>,
}

/// A tool that a custom tool calls.
pub struct Target {
    /// As its author spells it.
    pub name: String,
    /// `name:version`, if it is another Service's.
    pub service: Option<String>,
    /// Where it stands in its catalog, if that is this one.
    pub position: Option<usize>,
}

/// The field of an entry that is wrong, and why.
type Fault = (&'static str, String);

/// Every entry, with the faults that it has whatever the plan says. Targets are not yet found.
pub fn compile(artifacts: &Artifacts) -> Result<Vec<Custom>, ArtifactError> {
    let mut sources = std::collections::HashMap::new();
    let mut tools = Vec::new();
    for artifact in &artifacts.custom_tools {
        for (name, entry) in &artifact.entries {
            let compiled = match sources.insert(name, &artifact.name) {
                None => Custom::new(&artifact.name, name, entry),
                Some(first) => Err((
                    "",
                    format!(
                        "CustomTools {first:?} and {:?} both define the tool {name:?}; rename one",
                        artifact.name
                    ),
                )),
            };
            tools.push(compiled.map_err(|fault| error(&artifact.name, name, fault))?);
        }
    }
    Ok(tools)
}

fn error(artifact: &str, tool: &str, (field, cause): Fault) -> ArtifactError {
    let dot = if field.is_empty() { "" } else { "." };
    ArtifactError {
        kind: "CustomTools",
        name: artifact.to_owned(),
        field: format!("spec.customTools[{tool}]{dot}{field}"),
        cause,
    }
}

impl Custom {
    fn new(artifact: &str, name: &str, entry: &CustomTool) -> Result<Self, Fault> {
        check_name(name)?;
        let body = Body::new(entry)?;
        let gate = match (&entry.scopes, &entry.access) {
            (None, None) => None,
            (scopes, access) => {
                Some(Gate::new(scopes.as_ref(), access.as_ref()).map_err(|why| ("", why))?)
            }
        };
        let input = match (&entry.input_schema, &entry.input) {
            (Some(_), Some(_)) => {
                return Err(("input", "it is inputSchema's other name; keep one".into()));
            }
            (Some(Json(schema)), None) => {
                Contract::new(schema).map_err(|why| ("inputSchema", why))?
            }
            // reShapr never read these, so real ones hold keywords that no validator takes.
            (None, Some(Json(schema))) if entry.handler.is_none() => {
                Contract::lenient(schema).map_err(|why| ("input", why))?
            }
            (None, Some(Json(schema))) => Contract::new(schema).map_err(|why| ("input", why))?,
            (None, None) => Contract::empty(),
        };
        if let Body::Mapping { arguments, .. } = &body {
            arguments.check(&input).map_err(|why| ("arguments", why))?;
        }
        let output = entry
            .output_schema
            .as_ref()
            .map(|Json(schema)| Contract::new(schema));
        let output = output.transpose().map_err(|why| ("outputSchema", why))?;
        if entry
            .meta
            .as_ref()
            .is_some_and(|Json(meta)| !meta.is_object())
        {
            return Err(("_meta", "it must be an object".into()));
        }
        let annotations = entry.annotations.clone().unwrap_or_default();
        let title = entry.title.as_ref().or(annotations.title.as_ref());
        Ok(Self {
            operation: Operation {
                summary: title.cloned().unwrap_or_default(),
                description: entry.description.clone().unwrap_or_default(),
                ..Operation::made_up(name, &input.inlined, output.as_ref().map(|it| &it.inlined))
            },
            artifact: artifact.to_owned(),
            workload: entry.workload.clone(),
            guards_itself: entry.access.is_some() && entry.scopes.is_some(),
            is_dropped: entry.access == Some(Access::Fixed(false)),
            meta: entry.meta.clone().map(|Json(meta)| meta),
            body,
            gate,
            input,
            output,
            annotations,
        })
    }

    pub(crate) fn error(&self, field: &'static str, cause: String) -> ArtifactError {
        error(&self.artifact, &self.operation.name, (field, cause))
    }

    pub fn code(&self) -> Option<&Code> {
        match &self.body {
            Body::Code(code) => Some(code),
            Body::Mapping { .. } => None,
        }
    }

    pub fn is_handler(&self) -> bool {
        self.code().is_some_and(|code| code.is_handler)
    }

    pub fn targets(&self) -> &[Target] {
        match &self.body {
            Body::Mapping { target, .. } => std::slice::from_ref(target),
            Body::Code(code) => &code.tools,
        }
    }

    pub(crate) fn targets_mut(&mut self) -> &mut [Target] {
        match &mut self.body {
            Body::Mapping { target, .. } => std::slice::from_mut(target),
            Body::Code(code) => &mut code.tools,
        }
    }

    /// Checks the arguments of a call, and adds the defaults.
    pub fn accept(&self, arguments: Value) -> Result<Value, ArgumentError> {
        self.input.accept(&self.operation, arguments)
    }

    /// What its author states, and else what follows from the tools that it calls.
    pub(crate) fn hints(&self, of_targets: Hints) -> Hints {
        let stated = &self.annotations;
        let usual = of_targets.read_only && stated.destructive_hint != Some(true);
        let read_only = stated.read_only_hint.unwrap_or(usual);
        let (destructive, idempotent) = (of_targets.destructive, of_targets.idempotent);
        Hints {
            read_only,
            destructive: stated.destructive_hint.unwrap_or(!read_only && destructive),
            idempotent: stated.idempotent_hint.unwrap_or(read_only || idempotent),
        }
    }

    /// Corrects the definition that a generated tool would have to what the author wrote.
    pub(crate) fn describe(&self, definition: &mut Value) {
        if let Some(title) = &self.annotations.title {
            definition["annotations"]["title"] = json!(title);
        }
        if let Some(open) = self.annotations.open_world_hint {
            definition["annotations"]["openWorldHint"] = open.into();
        }
        if let Some(meta) = &self.meta {
            definition["_meta"] = meta.clone();
        }
    }
}

impl Body {
    fn new(entry: &CustomTool) -> Result<Self, Fault> {
        let (field, code) = match (&entry.tool, &entry.script, &entry.handler) {
            (Some(_), None, None) if !entry.tools.is_empty() => {
                return Err((
                    "tools",
                    "it goes with script or handler, not with tool".into(),
                ));
            }
            (Some(operation), None, None) => {
                let arguments = entry
                    .arguments
                    .as_ref()
                    .map_or(json!({}), |json| json.0.clone());
                return Ok(Self::Mapping {
                    target: Target {
                        name: operation.clone(),
                        service: None,
                        position: None,
                    },
                    arguments: Template::new(arguments).map_err(|why| ("arguments", why))?,
                });
            }
            (None, Some(code), None) => ("script", code),
            (None, None, Some(code)) => ("handler", code),
            _ => return Err(("", "give it exactly one of tool, script and handler".into())),
        };
        let is_handler = entry.handler.is_some();
        if is_handler && entry.access.is_none() {
            let cause = "a handler needs access: a CEL rule, or true to let every caller use it";
            return Err(("", cause.into()));
        }
        if is_handler && entry.scopes.is_none() {
            let cause = "a handler needs scopes: those that a caller must hold, or false for none";
            return Err(("", cause.into()));
        }
        if entry.arguments.is_some() {
            return Err(("arguments", format!("it goes with tool, not with {field}")));
        }
        if entry.tools.len() > MAX_DECLARED_TOOLS {
            return Err(("tools", format!("it may name {MAX_DECLARED_TOOLS} tools")));
        }
        let script =
            scripts::compile(code).map_err(|why| (field, format!("failed to compile: {why}")))?;
        let target = |declared: &DeclaredTool| Target {
            name: declared.tool.clone(),
            service: declared.service.clone(),
            position: None,
        };
        Ok(Self::Code(Code {
            script,
            is_handler,
            tools: entry.tools.iter().map(target).collect(),
        }))
    }
}

/// One name that a client refuses can make it refuse the whole list.
fn check_name(name: &str) -> Result<(), Fault> {
    match crate::text::is_safe(name, &['-', '.'], MAX_NAME_BYTES) {
        true => Ok(()),
        false => Err((
            "",
            format!("a tool's name has 1 to {MAX_NAME_BYTES} letters, digits, `_`, `-` and `.`"),
        )),
    }
}
