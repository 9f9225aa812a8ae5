//! Compiles a GraphQL schema: one operation for each field of the query and mutation roots.
//!
//! Published schemas fail the newest validation rules, so only their syntax has to be right.

mod answer;
mod call;
pub(crate) mod fields;
mod inputs;
pub(crate) mod introspection;
mod outputs;
mod query;
mod selection;
#[cfg(test)]
mod tests;
mod types;

use std::{collections::BTreeMap, sync::Arc};

use apollo_compiler::{
    Node,
    ast::{FieldDefinition, OperationType},
};
use serde::{Deserialize, Serialize};
use toolgate_crds::JsonType;

pub(crate) use self::{answer::answer, call::Call};
use self::{outputs::Outputs, types::Types};
use crate::{Api, Format, Hints, Operation, Schema, Skipped, arguments::Rules, format::Wire};

/// All that compiling needs, as a [`crate::Description`] keeps it.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stored {
    pub sdl: String,
    /// The endpoint that was introspected.
    pub server: Option<String>,
    pub scalars: BTreeMap<String, JsonType>,
}

pub(crate) fn compile(stored: Stored) -> Result<Api, String> {
    let types = Arc::new(Types::parse(stored.sdl, stored.scalars)?);
    let mut api = Api {
        format: Format::GraphQl,
        server: stored.server,
        ..Api::default()
    };
    let mut outputs = Outputs::new(&types);
    for (kind, field) in types.root_fields() {
        match obstacle(&types, kind, field) {
            None => (api.operations).push(operation(&types, &mut outputs, kind, field)),
            Some(reason) => api.skipped.push(Skipped {
                operation: field.name.to_string(),
                reason,
            }),
        }
        outputs.written.check()?;
    }
    if api.operations.is_empty() && api.skipped.is_empty() {
        return Err("the schema has no Query or Mutation type with fields".into());
    }
    api.definitions = outputs.finish();
    inputs::define(&types, &mut api.definitions);
    Ok(api)
}

fn obstacle(types: &Types, kind: OperationType, field: &FieldDefinition) -> Option<String> {
    if kind.is_subscription() {
        return Some("it is a subscription, and a tool call has only one answer".into());
    }
    let name = types.undefined_in(field)?;
    Some(format!("the schema does not define its type {name}"))
}

fn operation<'a>(
    types: &Arc<Types>,
    outputs: &mut Outputs<'a>,
    kind: OperationType,
    field: &'a Node<FieldDefinition>,
) -> Operation {
    let is_query = kind.is_query();
    let has_twin = !is_query && types.has_query(&field.name);
    let name = match has_twin {
        true => format!("Mutation.{}", field.name),
        false => field.name.to_string(),
    };
    let tool_name = name.replace('.', "_");
    let mut rules = Rules::default();
    // A list of names, joined with commas, is a selection too.
    rules.textual.insert(fields::ARGUMENT.into());
    Operation {
        id: Some(tool_name.clone()),
        name,
        tool_name,
        summary: String::new(),
        description: types.prose(&field.description, field.location()),
        tags: vec![if is_query { "Query" } else { "Mutation" }.into()],
        deprecated: types::is_deprecated(&field.directives),
        hints: Hints {
            read_only: is_query,
            destructive: !is_query,
            idempotent: is_query,
        },
        input: outputs.written.schema(&inputs::of_operation(types, field)),
        output: Some(Schema::new(&outputs.of_operation(field))),
        rules,
        route: Wire::GraphQl(Call {
            types: types.clone(),
            kind,
            field: field.clone(),
        }),
    }
}
