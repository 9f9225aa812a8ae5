//! The tools that one plan offers of one API.

mod budgets;
mod names;
mod selection;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use http::Response;
use serde_json::Value;
use toolgate_crds::{ConfigurationPlanSpec, SchemaDialect};

use self::budgets::Budgets;
use crate::{
    Api, ArgumentError, BackendAnswer, BackendRequest, BundledService, Hints, Operation, Reading,
    Schema, arguments, schema, text,
};

pub(crate) use selection::matches;

const TITLE_BYTES: usize = 120;

#[derive(Debug)]
pub struct Catalog {
    api: Arc<Api>,
    tools: Vec<Tool>,
    /// Positions in `tools`, by name and by every other spelling that still resolves.
    positions: HashMap<String, usize>,
    dialect: SchemaDialect,
    budgets: Budgets,
}

#[derive(Debug)]
pub struct Tool {
    pub name: String,
    /// The operation's, as the plan corrects them.
    pub hints: Hints,
    operation: usize,
}

impl Catalog {
    pub fn new(api: Arc<Api>, service: &BundledService, plan: &ConfigurationPlanSpec) -> Self {
        let (mut tools, mut positions) = (Vec::new(), HashMap::new());
        let scope = selection::scope(&api.operations, service);
        let names = names::assign(&api.operations, scope, plan);
        for (position, (operation, names)) in api.operations.iter().zip(names).enumerate() {
            let hints = selection::hints(operation, plan);
            if selection::is_selected(operation, hints, scope, service, plan) {
                let spellings = names.aliases.into_iter().chain([names.listed.clone()]);
                positions.extend(spellings.map(|spelling| (spelling, tools.len())));
                tools.push(Tool {
                    name: names.listed,
                    hints,
                    operation: position,
                });
            }
        }
        Self {
            budgets: Budgets::new(tools.len(), plan.schema_dialect),
            api,
            tools,
            positions,
            dialect: plan.schema_dialect,
        }
    }

    pub fn api(&self) -> &Api {
        &self.api
    }

    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// Finds a tool by its name, or by reShapr's spelling of it.
    pub fn find(&self, name: &str) -> Option<&Tool> {
        self.positions
            .get(name)
            .map(|position| &self.tools[*position])
    }

    /// Every name that finds a tool, with the tool's position.
    pub(crate) fn spellings(&self) -> impl Iterator<Item = (&str, usize)> {
        self.positions
            .iter()
            .map(|(name, position)| (name.as_str(), *position))
    }

    /// Where one of this catalog's tools stands in [`Self::tools`].
    pub fn position(&self, tool: &Tool) -> usize {
        self.tools
            .element_offset(tool)
            .expect("the tool is of this catalog")
    }

    /// The name of the one of `tools` that `name` is most likely a slip for.
    pub fn nearest<'a>(
        &self,
        name: &str,
        tools: impl Iterator<Item = &'a Tool> + Clone,
    ) -> Option<&'a str> {
        let by_id = |tool: &&Tool| self.operation(tool).id.as_deref() == Some(name);
        match tools.clone().find(by_id) {
            Some(tool) => Some(&tool.name),
            None => text::nearest(name, tools.map(|tool| tool.name.as_str())),
        }
    }

    pub fn operation(&self, tool: &Tool) -> &Operation {
        &self.api.operations[tool.operation]
    }

    /// The summary, or else the operation's name.
    pub fn title(&self, tool: &Tool) -> String {
        let operation = self.operation(tool);
        match operation.summary.lines().next() {
            Some(summary) => text::abridge(summary, TITLE_BYTES),
            None => operation.name.clone(),
        }
    }

    /// Never empty.
    pub fn description(&self, tool: &Tool) -> String {
        let operation = self.operation(tool);
        let texts = [&operation.description, &operation.summary];
        let prose = texts
            .into_iter()
            .find(|text| !text.is_empty())
            .unwrap_or(&operation.name);
        let prefix = if operation.deprecated {
            "Deprecated. "
        } else {
            ""
        };
        format!(
            "{prefix}{}",
            text::abridge(prose, self.budgets.description_bytes - prefix.len())
        )
    }

    /// What clients are shown: an object schema that stands alone, in the plan's dialect.
    pub fn input_schema(&self, tool: &Tool) -> Value {
        let (definitions, input) = (&self.api.definitions, self.operation(tool).input.parse());
        Value::Object(match self.dialect {
            SchemaDialect::Portable => schema::portable(definitions, &input, self.budgets.input),
            SchemaDialect::Full => schema::linked(definitions, &input, self.budgets.input),
        })
    }

    /// An object schema that any object passes. It describes an answer that is not an object as
    /// the property `result`.
    pub fn output_schema(&self, tool: &Tool) -> Value {
        let output = self.operation(tool).output.as_ref().map(Schema::parse);
        schema::loose(&self.api.definitions, output.as_ref()).into()
    }

    /// Decodes the answer to a request of this tool.
    pub fn answer(
        &self,
        tool: &Tool,
        response: Response<Bytes>,
        reading: Reading,
    ) -> BackendAnswer {
        self.operation(tool).route.answer(response, reading)
    }

    /// Checks the arguments of a call and encodes them. Null counts as no arguments.
    pub fn request(
        &self,
        tool: &Tool,
        mut arguments: Value,
    ) -> Result<BackendRequest, ArgumentError> {
        let operation = self.operation(tool);
        if let Value::Object(given) = &mut arguments {
            operation.route.adapt(given);
        }
        operation.route.request(arguments::accept(
            &self.api.definitions,
            operation,
            arguments,
        )?)
    }
}
