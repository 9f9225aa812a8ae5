//! Encodes the arguments of one method as a request.

use http::{HeaderMap, Method};
use prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, MethodDescriptor, prost::Message,
};
use serde_json::Value;

use super::{json::WellKnown, wire};
use crate::{
    ArgumentError, BackendRequest, Transport,
    schema::{Object, keyword},
    text::clip,
};

/// The argument that ends a server stream early.
pub const MESSAGES: &str = "__max_messages";
pub const MAX_MESSAGES: usize = 1000;
/// The only argument of a method whose request is a well-known type, which need not be an object.
pub const WHOLE: &str = "value";

#[derive(Debug)]
pub struct Call {
    pub path: String,
    pub input: MessageDescriptor,
    pub output: MessageDescriptor,
    pub(super) streams: bool,
    /// The bare name of the service.
    pub service: String,
}

impl Call {
    pub(super) fn new(method: &MethodDescriptor) -> Self {
        let service = method.parent_service();
        Self {
            path: format!("/{}/{}", service.full_name(), method.name()),
            input: method.input(),
            output: method.output(),
            streams: method.is_server_streaming(),
            service: service.name().into(),
        }
    }

    /// Takes the other spellings of the JSON mapping: camel-case names, and enums by number.
    pub fn adapt(&self, given: &mut Object) {
        respell(&self.input, given);
    }

    pub fn request(&self, mut given: Object) -> Result<BackendRequest, ArgumentError> {
        let max_messages = self.streams.then(|| {
            let count = given.swap_remove(MESSAGES).and_then(|count| count.as_u64());
            count.map_or(MAX_MESSAGES, |count| count as usize)
        });
        let json = match WellKnown::of(&self.input) {
            Some(_) => given.swap_remove(WHOLE).unwrap_or_default(),
            None => given.into(),
        };
        let message = self.parse(&json).map_err(|cause| {
            let problem = format!("cannot be sent: {}", clip(&cause.to_string(), 200));
            ArgumentError::new(self.culprit(&json), problem)
        })?;
        let mut body = Vec::with_capacity(128);
        wire::frame(&mut body, |body| message.encode_raw(body));
        Ok(post(self.path.clone(), body, max_messages))
    }

    fn parse(&self, json: &Value) -> serde_json::Result<DynamicMessage> {
        DynamicMessage::deserialize(self.input.clone(), json)
    }

    /// The parser does not say where it failed, so each argument is tried alone.
    fn culprit<'a>(&self, json: &'a Value) -> &'a str {
        if WellKnown::of(&self.input).is_some() {
            return WHOLE;
        }
        let fails = |(name, value): &(&String, &Value)| {
            self.parse(&keyword(name, (*value).clone()).into()).is_err()
        };
        let culprit = json.as_object().into_iter().flatten().find(fails);
        culprit.map_or("arguments", |(name, _)| name)
    }
}

pub fn post(path: String, body: Vec<u8>, max_messages: Option<usize>) -> BackendRequest {
    BackendRequest {
        method: Method::POST,
        path_and_query: path,
        headers: HeaderMap::with_capacity(8),
        body: body.into(),
        transport: Transport::Grpc { max_messages },
    }
}

fn respell(message: &MessageDescriptor, given: &mut Object) {
    if WellKnown::of(message).is_some() {
        return;
    }
    let mut renamed = Vec::new();
    for (name, value) in given.iter_mut() {
        if let Some(field) = message.get_field_by_name(name) {
            respell_field(&field, value);
        } else if let Some(field) = message.get_field_by_json_name(name) {
            respell_field(&field, value);
            renamed.push(field);
        }
    }
    for field in renamed {
        if !given.contains_key(field.name())
            && let Some(value) = given.swap_remove(field.json_name())
        {
            given.insert(field.name().into(), value);
        }
    }
}

fn respell_field(field: &FieldDescriptor, value: &mut Value) {
    match (field.kind(), value) {
        (Kind::Message(entry), Value::Object(map)) if field.is_map() => {
            let kind = entry.map_entry_value_field().kind();
            map.values_mut().for_each(|v| respell_value(&kind, v));
        }
        (kind, Value::Array(items)) => items.iter_mut().for_each(|v| respell_value(&kind, v)),
        (kind, value) => respell_value(&kind, value),
    }
}

fn respell_value(kind: &Kind, value: &mut Value) {
    match (kind, &mut *value) {
        (Kind::Message(message), Value::Object(given)) => respell(message, given),
        (Kind::Enum(values), Value::Number(number)) => {
            let known = number
                .as_i64()
                .and_then(|n| values.get_value(n.try_into().ok()?));
            if let Some(known) = known {
                *value = known.name().into();
            }
        }
        _ => {}
    }
}
