//! JSON Schemas of messages. Requests use the names in the `.proto` file and answers their
//! camel-case forms, so a message has a definition for each direction.

use std::collections::HashMap;

use indexmap::IndexMap;
use prost_reflect::{
    Cardinality, DescriptorPool, EnumDescriptor, FieldDescriptor, FileDescriptor, Kind,
    MessageDescriptor, MethodDescriptor, OneofDescriptor,
};
use serde_json::{Value, json};

use super::{
    call::{MAX_MESSAGES, MESSAGES, WHOLE},
    custom_option, is_deprecated,
    json::WellKnown,
};
use crate::{
    Definitions, Schema,
    schema::{Object, annotate, closed_object, keyword, note, reference},
    text::UniqueNames,
};

/// `REQUIRED` in `google.api.FieldBehavior`.
const REQUIRED: i32 = 2;
/// Of a `oneof`, in the description of each.
const MAX_NAMED_MEMBERS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Direction {
    Request,
    Answer,
}

pub struct Schemas<'a> {
    /// By file, and by path within it.
    comments: HashMap<&'a str, HashMap<&'a [i32], &'a str>>,
    definitions: Definitions,
    names: UniqueNames,
    enums: HashMap<String, String>,
    /// The messages that were referred to, with the names of their definitions.
    messages: IndexMap<(String, Direction), (MessageDescriptor, String)>,
}

impl<'a> Schemas<'a> {
    pub fn new(pool: &'a DescriptorPool) -> Self {
        let comments = pool.file_descriptor_protos().map(|file| {
            let locations = file.source_code_info.iter().flat_map(|info| &info.location);
            let comments = locations.filter_map(|at| {
                let comment = at
                    .leading_comments
                    .as_ref()
                    .or(at.trailing_comments.as_ref())?;
                Some((&at.path[..], comment.as_str()))
            });
            (file.name(), comments.collect())
        });
        Self {
            comments: comments.collect(),
            definitions: Definitions::default(),
            names: UniqueNames::default(),
            enums: HashMap::new(),
            messages: IndexMap::new(),
        }
    }

    pub fn comment(&self, file: &FileDescriptor, path: &[i32]) -> String {
        let comment = self.comments.get(file.name()).and_then(|all| all.get(path));
        let lines: Vec<_> = comment.unwrap_or(&"").lines().map(str::trim).collect();
        lines.join("\n").trim().to_owned()
    }

    pub fn request(&mut self, method: &MethodDescriptor) -> Value {
        let input = method.input();
        let mut schema = Value::from(match WellKnown::of(&input) {
            Some(_) => {
                let whole = self.message(&input, Direction::Request);
                closed_object(keyword(WHOLE, whole), vec![WHOLE.into()])
            }
            // Deeper down, `REQUIRED` is not enforced: an update with a field mask leaves those out.
            None => self.object(&input, Direction::Request, is_marked_required),
        });
        if method.is_server_streaming() {
            schema["properties"][MESSAGES] = json!({
                "type": "integer",
                "description": "Stop once the stream has sent this many messages.",
                "minimum": 1,
                "maximum": MAX_MESSAGES,
                "default": MAX_MESSAGES,
            });
        }
        schema
    }

    pub fn answer(&mut self, method: &MethodDescriptor) -> Value {
        let message = self.message(&method.output(), Direction::Answer);
        if !method.is_server_streaming() {
            return message.into();
        }
        json!({
            "type": "object",
            "properties": {
                "messages": {"type": "array", "items": message},
                "complete": {"type": "boolean", "description": "Whether the stream ended by itself."},
                "stoppedBy": {"type": "string", "enum": ["count", "size", "time"]},
            },
            "required": ["messages", "complete"],
        })
    }

    pub fn finish(mut self) -> Definitions {
        let mut done = 0;
        while let Some(((_, direction), entry)) = self.messages.get_index(done) {
            let (direction, (message, name)) = (*direction, entry.clone());
            let mut schema = self.object(&message, direction, |_| false);
            annotate(
                &mut schema,
                &self.comment(&message.parent_file(), message.path()),
                false,
            );
            self.definitions.insert(name, Schema::new(&schema.into()));
            done += 1;
        }
        self.definitions
    }

    fn object(
        &mut self,
        message: &MessageDescriptor,
        direction: Direction,
        is_also_required: fn(&FieldDescriptor) -> bool,
    ) -> Object {
        let (mut properties, mut required) = (Object::new(), Vec::new());
        for field in message.fields() {
            let name = name(&field, direction).to_owned();
            if field.cardinality() == Cardinality::Required || is_also_required(&field) {
                required.push(name.clone());
            }
            properties.insert(name, self.field(&field, direction).into());
        }
        closed_object(properties, required)
    }

    fn field(&mut self, field: &FieldDescriptor, direction: Direction) -> Object {
        let mut schema = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let values = self.kind(&entry.map_entry_value_field().kind(), direction);
                container("object", "additionalProperties", values)
            }
            kind if field.is_list() => container("array", "items", self.kind(&kind, direction)),
            kind => self.kind(&kind, direction),
        };
        // How a value is written matters more than its meaning, so that comes first.
        if let Some(oneof) = choice_of(field) {
            let mut members = Vec::from_iter(
                oneof
                    .fields()
                    .take(MAX_NAMED_MEMBERS)
                    .map(|f| name(&f, direction).to_owned()),
            );
            members.extend((oneof.fields().len() > MAX_NAMED_MEMBERS).then(|| "…".into()));
            note(
                &mut schema,
                &format!("At most one of: {}.", members.join(", ")),
            );
        }
        let comment = self.comment(&field.parent_file(), field.path());
        annotate(&mut schema, &comment, is_deprecated(&field.options()));
        schema
    }

    fn kind(&mut self, kind: &Kind, direction: Direction) -> Object {
        let long = |format| match direction {
            Direction::Request => formatted("integer", format),
            Direction::Answer => formatted("string", format),
        };
        match kind {
            Kind::Message(message) => self.message(message, direction),
            Kind::Enum(values) => self.enumeration(values),
            Kind::Bool => keyword("type", "boolean"),
            Kind::String => keyword("type", "string"),
            Kind::Bytes => described(formatted("string", "byte"), "Base64."),
            Kind::Double | Kind::Float => keyword("type", "number"),
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => formatted("integer", "int32"),
            Kind::Uint32 | Kind::Fixed32 => formatted("integer", "uint32"),
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => long("int64"),
            Kind::Uint64 | Kind::Fixed64 => long("uint64"),
        }
    }

    fn message(&mut self, message: &MessageDescriptor, direction: Direction) -> Object {
        let of_type = |kind: &str| keyword("type", kind);
        match WellKnown::of(message) {
            Some(WellKnown::Timestamp) => formatted("string", "date-time"),
            Some(WellKnown::Duration) => described(
                container("string", "pattern", r"^-?[0-9]{1,12}(\.[0-9]{1,9})?s$"),
                "Seconds, such as `1.5s`.",
            ),
            Some(WellKnown::FieldMask) => described(
                of_type("string"),
                "Camel-case field paths with commas between them, such as `user.displayName,photo`.",
            ),
            Some(WellKnown::Struct) => of_type("object"),
            Some(WellKnown::ListValue) => of_type("array"),
            Some(WellKnown::Value) => Object::new(),
            Some(WellKnown::Any) => described(
                of_type("object"),
                "A message's fields, and its `@type`: `type.googleapis.com/package.Message`.",
            ),
            Some(WellKnown::Wrapper) => match message.get_field(1).map(|field| field.kind()) {
                None | Some(Kind::Message(_)) => Object::new(),
                Some(scalar) => self.kind(&scalar, direction),
            },
            None => {
                let suffix = if direction == Direction::Request {
                    "Input"
                } else {
                    ""
                };
                let name = || format!("{}{suffix}", message.name());
                let claim = || (message.clone(), self.names.claim(&name()));
                let key = (message.full_name().to_owned(), direction);
                reference(&self.messages.entry(key).or_insert_with(claim).1)
            }
        }
    }

    fn enumeration(&mut self, values: &EnumDescriptor) -> Object {
        if values.full_name() == "google.protobuf.NullValue" {
            return keyword("type", "null");
        }
        if let Some(name) = self.enums.get(values.full_name()) {
            return reference(name);
        }
        let mut schema = keyword("type", "string");
        let names = values.values().map(|value| value.name().to_owned());
        schema.insert("enum".into(), names.collect());
        annotate(
            &mut schema,
            &self.comment(&values.parent_file(), values.path()),
            false,
        );
        let name = self.names.claim(values.name());
        self.definitions
            .insert(name.clone(), Schema::new(&schema.into()));
        self.enums.insert(values.full_name().into(), name.clone());
        reference(&name)
    }
}

fn name(field: &FieldDescriptor, direction: Direction) -> &str {
    match direction {
        Direction::Request => field.name(),
        Direction::Answer => field.json_name(),
    }
}

/// The `oneof` in which a field excludes others. An `optional` field has one to itself.
fn choice_of(field: &FieldDescriptor) -> Option<OneofDescriptor> {
    (field.containing_oneof()).filter(|oneof| oneof.fields().len() > 1)
}

/// On the members of a `oneof` the mark asks for any one of them, since all cannot be given.
fn is_marked_required(field: &FieldDescriptor) -> bool {
    if choice_of(field).is_some() {
        return false;
    }
    let options = field.options();
    let behaviours = custom_option(&options, "google.api.field_behavior");
    let behaviours = behaviours.and_then(|all| all.as_list()).unwrap_or_default();
    behaviours
        .iter()
        .any(|one| one.as_enum_number() == Some(REQUIRED))
}

fn container(kind: &str, member: &str, members: impl Into<Value>) -> Object {
    let mut schema = keyword("type", kind);
    schema.insert(member.into(), members.into());
    schema
}

fn formatted(kind: &str, format: &str) -> Object {
    container(kind, "format", format)
}

fn described(mut schema: Object, sentence: &str) -> Object {
    note(&mut schema, sentence);
    schema
}
