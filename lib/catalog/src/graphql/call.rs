//! Encodes the arguments of one root field as a request.

use std::sync::Arc;

use apollo_compiler::ast::{OperationType, Type};
use http::{HeaderMap, HeaderValue, Method, header};
use serde::Serialize;
use serde_json::Value;

use super::{
    fields,
    query::Query,
    types::{Field, Types},
};
use crate::{ArgumentError, BackendRequest, Transport, schema::Object};

/// Followed by the name of a field, it is the argument that selects it and holds its arguments.
pub const RELATION: &str = "__relation_";

const JSON: HeaderValue = HeaderValue::from_static("application/json");

#[derive(Debug)]
pub struct Call {
    pub(super) types: Arc<Types>,
    pub(super) kind: OperationType,
    pub(super) field: Field,
}

impl Call {
    /// Applies GraphQL's own leniency: an integer for an ID, and one item for a list.
    pub fn adapt(&self, given: &mut Object) {
        for (name, value) in given {
            if let Some(argument) = self.field.argument_by_name(name) {
                self.coerce(&argument.ty, value);
            } else if let (Some(related), Value::Object(given)) = (self.related(name), value) {
                for (name, value) in given {
                    if let Some(argument) = related.argument_by_name(name) {
                        self.coerce(&argument.ty, value);
                    }
                }
            }
        }
    }

    fn coerce(&self, ty: &Type, value: &mut Value) {
        let is_list_text = |text: &str| serde_json::from_str::<Vec<Value>>(text).is_ok();
        match value {
            Value::Null => {}
            Value::Array(items) if ty.is_list() => {
                (items.iter_mut()).for_each(|item| self.coerce(ty.item_type(), item));
            }
            // The shared repairs parse it.
            Value::String(text) if ty.is_list() && is_list_text(text) => {}
            _ if ty.is_list() => {
                self.coerce(ty.item_type(), value);
                *value = vec![value.take()].into();
            }
            Value::Number(id) if ty.inner_named_type() == "ID" && !id.is_f64() => {
                *value = id.to_string().into();
            }
            Value::Object(members) => {
                let input = self.types.schema.get_input_object(ty.inner_named_type());
                for (name, member) in members {
                    if let Some(field) = input.and_then(|input| input.fields.get(name.as_str())) {
                        self.coerce(&field.ty, member);
                    }
                }
            }
            _ => {}
        }
    }

    fn related(&self, argument: &str) -> Option<&Field> {
        let name = argument.strip_prefix(RELATION)?;
        self.types.returned_by(&self.field)?.field(name)
    }

    pub fn request(&self, mut given: Object) -> Result<BackendRequest, ArgumentError> {
        let chosen = given.swap_remove(fields::ARGUMENT);
        let chosen = (chosen.as_ref().and_then(Value::as_str)).filter(|s| !s.trim().is_empty());
        let relations = (given.iter_mut())
            .filter_map(|(name, value)| {
                Some((self.related(name)?, std::mem::take(value.as_object_mut()?)))
            })
            .collect();
        let refused = |problem| ArgumentError::new(fields::ARGUMENT, problem);

        let mut query = Query::new(&self.types);
        query.field(&self.field, given);
        match chosen {
            Some(text) => {
                fields::write(&mut query, &self.field, text, relations).map_err(refused)?
            }
            None => query.default_selection(&self.field, relations),
        }
        let (document, variables) = query.finish(self.kind, &self.field.name);
        if chosen.is_some() {
            fields::check(&self.types, &document, &variables).map_err(refused)?;
        }
        Ok(post(&document, &variables))
    }
}

/// A request to the endpoint itself, so with no path.
pub fn post(query: &str, variables: &Object) -> BackendRequest {
    #[derive(Serialize)]
    struct Body<'a> {
        query: &'a str,
        variables: &'a Object,
    }
    let mut body = Vec::with_capacity(query.len() + 256);
    serde_json::to_writer(&mut body, &Body { query, variables }).expect("JSON serialises");
    let mut headers = HeaderMap::with_capacity(8);
    headers.insert(header::ACCEPT, JSON);
    headers.insert(header::CONTENT_TYPE, JSON);
    BackendRequest {
        method: Method::POST,
        path_and_query: String::new(),
        headers,
        body: body.into(),
        transport: Transport::Http,
    }
}
