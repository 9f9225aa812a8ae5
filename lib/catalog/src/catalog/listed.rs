//! A catalog of tools that are known only by their MCP definitions, for search and declarations.

use std::sync::Arc;

use serde_json::{Value, json};
use toolgate_crds::ConfigurationPlanSpec;

use super::{Catalog, Source, Tool};
use crate::{Api, Hints, Operation, custom::inline};

impl Catalog {
    /// From the items of `tools/list`. Its tools cannot be called.
    pub fn of_listed(definitions: &[Value]) -> Self {
        let operations = Vec::from_iter(definitions.iter().map(operation));
        let tool = |(position, operation): (usize, &Operation)| Tool {
            name: operation.name.clone(),
            hints: operation.hints,
            may_write: !operation.hints.read_only,
            is_offered: true,
            aliases: Vec::new(),
            source: Source::Operation(position),
        };
        let tools = operations.iter().enumerate().map(tool).collect();
        let api = Api {
            operations,
            ..Api::default()
        };
        Self::arranged(Arc::new(api), tools, &ConfigurationPlanSpec::default())
    }
}

fn operation(definition: &Value) -> Operation {
    let text = |field: &str| definition[field].as_str().unwrap_or_default().to_owned();
    let schema = |field: &str| inline(&definition[field]).ok().filter(Value::is_object);
    let input = schema("inputSchema").unwrap_or_else(|| json!({"type": "object"}));
    Operation {
        summary: text("title"),
        description: text("description"),
        hints: match definition["annotations"]["readOnlyHint"] == true {
            true => Hints::READ,
            false => Hints::WRITE,
        },
        ..Operation::made_up(&text("name"), &input, schema("outputSchema").as_ref())
    }
}
