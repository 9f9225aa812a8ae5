//! A description, compiled: what every API format turns into, and all that later steps read.

use std::sync::OnceLock;

use indexmap::IndexMap;
use serde_json::{Value, value::RawValue};

use crate::{Format, arguments::Rules, format::Wire};

/// One compiled description. It holds no plan, so Expositions of one Service share it.
#[derive(Debug, Default)]
pub struct Api {
    pub format: Format,
    pub title: String,
    pub version: Option<String>,
    /// The base URL that the description names, if it names an absolute one.
    pub server: Option<String>,
    /// What its server puts before every path, such as `/v1`, even if it names no host.
    pub base_path: String,
    pub operations: Vec<Operation>,
    pub definitions: Definitions,
    pub skipped: Vec<Skipped>,
}

#[derive(Debug)]
pub struct Operation {
    /// What plans select it by: `GET /pets/{id}`.
    pub name: String,
    /// What reShapr calls its tool, whether or not clients accept that: `get_pets_id`.
    pub tool_name: String,
    /// The description's own `operationId`.
    pub id: Option<String>,
    pub summary: String,
    pub description: String,
    pub tags: Vec<String>,
    pub deprecated: bool,
    pub hints: Hints,
    /// The flat arguments: always an object schema.
    pub input: Schema,
    /// The body of a successful answer, where the description declares one.
    pub output: Option<Schema>,
    pub(crate) rules: Rules,
    pub(crate) route: Wire,
}

impl Operation {
    /// For a tool that no description has, and that sends nothing by itself.
    pub(crate) fn made_up(name: &str, input: &Value, output: Option<&Value>) -> Self {
        Self {
            name: name.to_owned(),
            tool_name: name.to_owned(),
            id: Some(name.to_owned()),
            summary: String::new(),
            description: String::new(),
            tags: Vec::new(),
            deprecated: false,
            hints: Hints::READ,
            input: Schema::new(input),
            output: output.map(Schema::new),
            rules: Rules::default(),
            route: Wire::Custom,
        }
    }

    /// The name without what sets it apart from its namesakes: `Get`, for `Users.Get`. Whatever
    /// takes access away matches this too, so that a new namesake never opens an operation.
    pub fn bare_name(&self) -> &str {
        match self.route {
            Wire::Http(_) | Wire::Custom => &self.name,
            _ => self.name.rsplit('.').next().unwrap_or_default(),
        }
    }

    /// Whether it is a method of the gRPC service with this bare name.
    pub(crate) fn is_method_of(&self, service: &str) -> bool {
        matches!(&self.route, Wire::Grpc(call) if call.service == service)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hints {
    pub read_only: bool,
    pub destructive: bool,
    pub idempotent: bool,
}

impl Hints {
    pub(crate) const READ: Self = Self {
        read_only: true,
        destructive: false,
        idempotent: true,
    };
    /// What must be assumed of a tool of which nothing is known.
    pub(crate) const WRITE: Self = Self {
        read_only: false,
        destructive: true,
        idempotent: false,
    };
}

/// An operation that could not become a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    pub operation: String,
    pub reason: String,
}

/// A JSON Schema 2020-12 whose every `$ref` is `#/$defs/NAME`, a name in [`Definitions`].
///
/// Kept as text, which takes a tenth of the memory of a tree.
#[derive(Clone, Debug)]
pub struct Schema(Box<RawValue>);

impl Schema {
    pub fn new(schema: &Value) -> Self {
        Self(serde_json::value::to_raw_value(schema).expect("a JSON value serialises"))
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    pub fn parse(&self) -> Value {
        serde_json::from_str(self.0.get()).expect("a schema is JSON within the nesting limit")
    }
}

/// The named schemas of an API. Names are unique and hold only `[A-Za-z0-9_.-]`.
#[derive(Debug, Default)]
pub struct Definitions(IndexMap<String, (Schema, OnceLock<Value>)>);

impl Definitions {
    pub const PREFIX: &str = "#/$defs/";

    pub fn insert(&mut self, name: String, schema: Schema) {
        self.0.insert(name, (schema, OnceLock::new()));
    }

    pub fn get(&self, name: &str) -> Option<&Schema> {
        self.0.get(name).map(|(schema, _)| schema)
    }

    /// The definition, parsed on first use and then kept.
    pub fn tree(&self, name: &str) -> Option<&Value> {
        self.0
            .get(name)
            .map(|(schema, tree)| tree.get_or_init(|| schema.parse()))
    }

    /// The name of the definition that `schema` refers to, if it has a `$ref`.
    pub fn referred_by(schema: &Value) -> Option<&str> {
        schema.get("$ref")?.as_str()?.strip_prefix(Self::PREFIX)
    }
}
