//! Writes a query. Its text is made only of names; every value becomes a variable.

use std::fmt::Write;

use apollo_compiler::ast::OperationType;

use super::{
    selection::default_parts,
    types::{Field, Types},
};
use crate::schema::Object;

pub const DEFAULT_PAGE: u32 = 20;

pub struct Query<'a> {
    pub types: &'a Types,
    pub text: String,
    declarations: String,
    variables: Object,
}

/// Servers refuse a connection without a page size, or answer with everything.
pub fn pages_by_default(types: &Types, field: &Field) -> bool {
    let first = field.argument_by_name("first");
    first.is_some_and(|first| {
        first.default_value.is_none()
            && !first.ty.is_non_null()
            && first.ty.inner_named_type() == "Int"
    }) && types.is_connection(field)
}

impl<'a> Query<'a> {
    pub fn new(types: &'a Types) -> Self {
        Self {
            types,
            text: String::with_capacity(512),
            declarations: String::new(),
            variables: Object::new(),
        }
    }

    /// Writes the name of a field and those of `given` that it declares.
    pub fn field(&mut self, field: &Field, mut given: Object) {
        let has = |name| given.get(name).is_some_and(|value| !value.is_null());
        if pages_by_default(self.types, field) && !has("first") && !has("last") {
            let goes_back = has("before") && field.argument_by_name("last").is_some();
            let size = if goes_back { "last" } else { "first" };
            given.insert(size.into(), DEFAULT_PAGE.into());
        }
        self.text.push_str(&field.name);
        let mut separator = "(";
        for argument in &field.arguments {
            let Some((mut variable, value)) = given.swap_remove_entry(argument.name.as_str())
            else {
                continue;
            };
            while self.variables.contains_key(&variable) {
                variable = format!("{variable}_{}", self.variables.len());
            }
            write!(self.declarations, ",${variable}:{}", argument.ty).expect("a string grows");
            (self.text).extend([separator, &argument.name, ":$", &variable]);
            self.variables.insert(variable, value);
            separator = ",";
        }
        if separator == "," {
            self.text.push(')');
        }
    }

    /// Writes the default selection of a field, with `relations` added or in place of their fields.
    pub fn default_selection(&mut self, field: &Field, relations: Vec<(&Field, Object)>) {
        let Some(parts) = default_parts(self.types, field) else {
            return;
        };
        self.text.push('{');
        for part in parts {
            let is_replaced =
                |(related, _): &(&Field, _)| part.field.as_ref() == Some(&related.name);
            if !relations.iter().any(is_replaced) {
                self.text.extend([&part.text, " "]);
            }
        }
        self.relations(relations);
        self.text.push('}');
    }

    pub fn relations(&mut self, relations: Vec<(&Field, Object)>) {
        for (related, given) in relations {
            self.field(related, given);
            self.default_selection(related, Vec::new());
            self.text.push(' ');
        }
    }

    /// The document, as an operation with this name, and its variables.
    pub fn finish(self, kind: OperationType, name: &str) -> (String, Object) {
        let (open, declarations, close) = match self.declarations.strip_prefix(',') {
            Some(declarations) => ("(", declarations, "){"),
            None => ("", "", "{"),
        };
        let pieces = [
            kind.name(),
            " ",
            name,
            open,
            declarations,
            close,
            &self.text,
            "}",
        ];
        (pieces.concat(), self.variables)
    }
}
