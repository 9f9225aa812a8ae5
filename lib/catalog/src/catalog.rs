//! The tools that one plan offers of one API.

mod budgets;
mod extend;
mod listed;
mod names;
mod selection;
mod slips;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use http::Response;
use serde_json::Value;
use toolgate_crds::{ConfigurationPlanSpec, SchemaDialect};

use self::budgets::Budgets;
use crate::{
    Api, ArgumentError, BackendAnswer, BackendRequest, BundledService, Filter, Filters, Hints,
    Operation, Reading, Schema, arguments, custom::Custom, schema, text,
};

pub(crate) use names::name_mark;
pub(crate) use selection::matches;

const TITLE_BYTES: usize = 120;

pub struct Catalog {
    api: Arc<Api>,
    /// Those that are offered, and then those that only custom tools can reach.
    tools: Vec<Tool>,
    offered: usize,
    /// Positions in `tools`, by every spelling. A custom tool wins over a generated namesake.
    positions: HashMap<String, usize>,
    /// By position, what output filters leave of answers.
    filtered: HashMap<usize, Option<Schema>>,
    dialect: SchemaDialect,
    budgets: Budgets,
}

pub struct Tool {
    pub name: String,
    /// The operation's, as the plan corrects them.
    pub hints: Hints,
    /// Whether `readOnly` forbids it. A custom tool is judged by each call that it makes.
    pub may_write: bool,
    is_offered: bool,
    /// Spellings that are not listed and still resolve.
    aliases: Vec<String>,
    source: Source,
}

enum Source {
    Operation(usize),
    Custom(Box<Custom>),
}

impl Tool {
    fn spellings(&self) -> impl Iterator<Item = &str> {
        [&self.name]
            .into_iter()
            .chain(&self.aliases)
            .map(String::as_str)
    }
}

impl Catalog {
    /// The generated tools alone.
    pub fn new(api: Arc<Api>, service: &BundledService, plan: &ConfigurationPlanSpec) -> Self {
        let mut tools = Vec::new();
        let scope = selection::scope(&api.operations, service);
        let names = names::assign(&api.operations, scope, plan);
        let rules = selection::Selection::new(scope, service, plan);
        for (position, (operation, names)) in api.operations.iter().zip(names).enumerate() {
            if !rules.is_imported(operation) {
                continue;
            }
            let hints = selection::hints(operation, plan);
            tools.push(Tool {
                name: names.listed,
                hints,
                may_write: selection::may_write(operation, hints),
                is_offered: rules.is_offered(operation),
                aliases: names.aliases,
                source: Source::Operation(position),
            });
        }
        Self::arranged(api, tools, plan)
    }

    /// The positions of the operations that [`Self::new`] would offer, without the work of naming
    /// their tools.
    pub fn offers(api: &Api, service: &BundledService, plan: &ConfigurationPlanSpec) -> Vec<usize> {
        let scope = selection::scope(&api.operations, service);
        let rules = selection::Selection::new(scope, service, plan);
        (api.operations.iter().zip(0..))
            .filter(|(operation, _)| rules.is_imported(operation) && rules.is_offered(operation))
            .map(|(_, position)| position)
            .collect()
    }

    fn arranged(api: Arc<Api>, mut tools: Vec<Tool>, plan: &ConfigurationPlanSpec) -> Self {
        tools.sort_by_key(|tool| !tool.is_offered);
        let offered = tools.partition_point(|tool| tool.is_offered);
        let mut positions = HashMap::new();
        for (position, tool) in tools.iter().enumerate() {
            for spelling in tool.spellings() {
                positions.entry(spelling.to_owned()).or_insert(position);
            }
        }
        Self {
            budgets: Budgets::new(offered, plan.schema_dialect),
            api,
            tools,
            offered,
            positions,
            filtered: HashMap::new(),
            dialect: plan.schema_dialect,
        }
    }

    pub fn api(&self) -> &Api {
        &self.api
    }

    /// The tools that the plan offers.
    pub fn tools(&self) -> &[Tool] {
        &self.tools[..self.offered]
    }

    /// [`Self::tools`], and then those that only custom tools can reach.
    pub fn all(&self) -> &[Tool] {
        &self.tools
    }

    /// Whether each operation of the description is offered, and as its own tool.
    pub(crate) fn offers_every_operation(&self) -> bool {
        let generated = self
            .tools()
            .iter()
            .filter(|tool| self.custom(tool).is_none());
        generated.count() == self.api.operations.len() + self.api.skipped.len()
    }

    /// Finds an offered tool by its name, or by reShapr's spelling of it.
    pub fn find(&self, name: &str) -> Option<&Tool> {
        self.reach(name).filter(|tool| tool.is_offered)
    }

    /// Finds a tool whether or not it is offered.
    pub fn reach(&self, name: &str) -> Option<&Tool> {
        self.positions
            .get(name)
            .map(|position| &self.tools[*position])
    }

    /// Every name of every tool, with the tool's position.
    pub(crate) fn spellings(&self) -> impl Iterator<Item = (&str, usize)> {
        (self.tools.iter().zip(0..))
            .flat_map(|(tool, at)| tool.spellings().map(move |name| (name, at)))
    }

    pub fn custom<'a>(&self, tool: &'a Tool) -> Option<&'a Custom> {
        match &tool.source {
            Source::Operation(_) => None,
            Source::Custom(custom) => Some(custom),
        }
    }

    /// Whether it is a custom tool with a `script` or a `handler`.
    pub fn has_code(&self, tool: &Tool) -> bool {
        self.custom(tool)
            .is_some_and(|custom| custom.code().is_some())
    }

    /// The custom tools, offered or not.
    pub fn customs(&self) -> impl Iterator<Item = (&Tool, &Custom)> {
        self.tools
            .iter()
            .filter_map(|tool| Some((tool, self.custom(tool)?)))
    }

    /// The operation that a declarative tool stands in for.
    pub fn replaced_by(&self, tool: &Tool) -> Option<&Tool> {
        let custom = self.custom(tool).filter(|custom| custom.code().is_none())?;
        Some(&self.tools[custom.targets().first()?.position?])
    }

    /// Where one of this catalog's tools stands in [`Self::all`].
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

    pub fn operation<'a>(&'a self, tool: &'a Tool) -> &'a Operation {
        match &tool.source {
            Source::Operation(position) => &self.api.operations[*position],
            Source::Custom(custom) => &custom.operation,
        }
    }

    /// The schema of a successful answer, where one is declared.
    pub fn output<'a>(&'a self, tool: &'a Tool) -> Option<&'a Schema> {
        if let Some(filtered) = self.filtered.get(&self.position(tool)) {
            return filtered.as_ref();
        }
        let replaced = || self.operation(self.replaced_by(tool)?).output.as_ref();
        self.operation(tool).output.as_ref().or_else(replaced)
    }

    /// A declarative tool with no filter of its own gets its target's, so as to leak nothing.
    pub(crate) fn filter_of<'a>(
        &self,
        filters: &'a Filters,
        tool: &Tool,
    ) -> Option<&'a Arc<Filter>> {
        let of = |tool| filters.of(self.position(tool));
        of(tool).or_else(|| of(self.replaced_by(tool)?))
    }

    pub(crate) fn describe_filtered(&mut self, filters: &Filters) {
        let filtered = self.tools.iter().zip(0..).filter_map(|(tool, position)| {
            let filter = self.filter_of(filters, tool)?;
            let output = filter.output(&self.api.definitions, self.output(tool).map(Schema::parse));
            Some((position, output.as_ref().map(Schema::new)))
        });
        self.filtered = filtered.collect();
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
        if self.custom(tool).is_some() {
            return prose.clone();
        }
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

    /// What clients are shown: an object schema that stands alone, in the plan's dialect or
    /// as its author wrote it.
    pub fn input_schema(&self, tool: &Tool) -> Value {
        if let Some(custom) = self.custom(tool) {
            return custom.input.schema.clone();
        }
        let (definitions, input) = (&self.api.definitions, self.operation(tool).input.parse());
        Value::Object(match self.dialect {
            SchemaDialect::Portable => schema::portable(definitions, &input, self.budgets.input),
            SchemaDialect::Full => schema::linked(definitions, &input, self.budgets.input),
        })
    }

    /// An object schema that any object passes. It describes an answer that is not an object as
    /// the property `result`.
    pub fn output_schema(&self, tool: &Tool) -> Value {
        let output = self.output(tool).map(Schema::parse);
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
