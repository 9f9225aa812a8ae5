//! Keeps the caller of a GraphQL tool from asking for a hidden field at a place that is let through.

use serde_json::Value;

use super::Filter;
use crate::{ArgumentError, Operation, format::Wire, graphql::fields};

impl Filter {
    /// `arguments` are those of `operation`, as its caller gave them.
    pub fn check_selection(
        &self,
        operation: &Operation,
        arguments: &Value,
    ) -> Result<(), ArgumentError> {
        let Wire::GraphQl(_) = operation.route else {
            return Ok(());
        };
        let text = as_text(&arguments[fields::ARGUMENT]);
        let refused = |problem: &str| ArgumentError::new(fields::ARGUMENT, problem);
        if text.trim().is_empty() {
            Ok(())
        } else if !self.patches.is_empty() {
            // A patch hides one place, and a graph has many ways to the same field.
            Err(refused(
                "cannot be given, as this tool's answers are filtered",
            ))
        } else if self.retain.is_some() && fields::has_alias(&text).map_err(|why| refused(&why))? {
            Err(refused(
                "cannot hold aliases, as this tool's answers are filtered",
            ))
        } else {
            Ok(())
        }
    }
}

/// A list of names is a selection too.
fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(names) => Vec::from_iter(names.iter().map(as_text)).join(","),
        other => other.to_string(),
    }
}
