//! One file of `mcp-tools/`: its definition as data, and the rest as the body of a handler.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    thread,
};

use anyhow::{anyhow, bail, ensure};
use serde_json::{Map, Value, json};
use toolgate_crds::CustomTool;
use toolgate_script::MAX_BODY_BYTES;

use super::{
    definition::{Field, Runner},
    module::{self, FORM, Refusal, Source},
};
use crate::{files::Fault, text_file};

const OTHER_BODIES: [&str; 4] = ["handler", "script", "tool", "arguments"];
/// The parser recurses, at worst once for each byte. Pages that it does not reach cost nothing.
const STACK_BYTES_PER_BYTE: usize = 4 << 10;

pub struct ToolFile {
    pub path: PathBuf,
    pub name: String,
    pub entry: CustomTool,
    /// The line of each field of the entry; that of the name is under the empty one.
    lines: HashMap<String, usize>,
}

impl ToolFile {
    /// A file that holds nothing but types has no tool.
    pub async fn read(path: &Path, runner: &Runner) -> anyhow::Result<Option<Self>> {
        let Some(source) = source(path)? else {
            return Ok(None);
        };
        let mut tool = Self {
            path: path.to_owned(),
            name: String::new(),
            entry: CustomTool::default(),
            lines: source.lines,
        };
        let definition = match runner.run(&source.code).await {
            Ok(definition) => definition,
            Err((Some(line), cause)) => bail!(Fault::at(path, line, cause)),
            Err((None, cause)) => bail!(tool.fault("", cause)),
        };
        let mut fields = Map::from_iter([("handler".into(), source.handler.into())]);
        for field in &definition.fields {
            let name = &field.name;
            let fault = |cause| anyhow!(tool.fault(name, format!("{name}: {cause}")));
            let value = value_of(field).map_err(fault)?;
            fields.extend(value.map(|value| (name.clone(), value)));
        }
        tool.entry = serde_json::from_value(fields.into())?;
        tool.name = definition.name;
        Ok(Some(tool))
    }

    /// Where it gives a field of the entry, or else its name.
    pub fn fault(&self, field: &str, cause: impl ToString) -> Fault {
        Fault::at(
            &self.path,
            *self.lines.get(field).unwrap_or(&self.lines[""]),
            cause,
        )
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.path.display(), self.lines[""])
    }
}

fn source(path: &Path) -> anyhow::Result<Option<Source>> {
    let text = text_file::read(path)?;
    ensure!(
        text.len() <= MAX_BODY_BYTES,
        Fault::in_file(path, format!("a tool may have {MAX_BODY_BYTES} bytes"))
    );
    ensure!(
        !text.trim().is_empty(),
        Fault::in_file(path, format!("it is empty; {FORM}"))
    );
    let stack = (1 << 20) + text.len() * STACK_BYTES_PER_BYTE;
    let parsed = thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(stack);
        let parser = parser.spawn_scoped(scope, || module::parse(&text))?;
        parser
            .join()
            .map_err(|_| anyhow!("cannot parse {}", path.display()))
    })?;
    parsed.map_err(|Refusal(line, cause)| anyhow!(Fault::at(path, line, cause)))
}

fn value_of(field: &Field) -> anyhow::Result<Option<Value>> {
    ensure!(
        !OTHER_BODIES.contains(&field.name.as_str()),
        "the config has no such field; the code goes in .handler(...)"
    );
    if let Some(fault) = &field.fault {
        bail!("{fault}");
    }
    let value: Option<Value> = field
        .json
        .as_deref()
        .map(serde_json::from_str)
        .transpose()?;
    if let Some(value) = &value {
        serde_json::from_value::<CustomTool>(json!({&field.name: value}))?;
    }
    Ok(value)
}
