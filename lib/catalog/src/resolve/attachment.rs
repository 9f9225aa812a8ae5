//! An artifact as its author wrote it.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};
use toolgate_crds::{Access, ArtifactKind, ArtifactSpec, CustomTool, ObjectMeta, ServiceRef};

use super::{Problem, Reason, problem::Subject};

/// Far enough below what the JSON parser takes that a bundle around it can be read.
const MAX_DEPTH: usize = 100;

type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// It holds nothing that changes with its status.
#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    pub kind: ArtifactKind,
    pub namespace: String,
    pub name: String,
    /// For the file form: the file's name, by which plans find it too.
    pub file_name: Option<String>,
    pub spec: ArtifactSpec,
    pub(super) created: Option<i64>,
    /// The field that does not parse, and why. `spec` then only tells what it must not leave open.
    pub(super) malformed: Option<(String, String)>,
}

impl Attachment {
    pub fn new(kind: ArtifactKind, metadata: &ObjectMeta, spec: ArtifactSpec) -> Self {
        Self {
            kind,
            namespace: super::namespace(metadata).to_owned(),
            name: super::name(metadata).to_owned(),
            file_name: None,
            spec,
            created: super::created(metadata),
            malformed: None,
        }
    }

    /// Reads a stored spec, which other CRDs than those of this release may have let in.
    pub fn stored(kind: ArtifactKind, metadata: &ObjectMeta, json: &str) -> Self {
        let spec: Fields = serde_json::from_str(json).unwrap_or_default();
        let unknown = spec.keys().find(|field| !kind.has_field(field));
        let fault = unknown.map(|field| ("spec".into(), format!("unknown field `{field}`")));
        let mut reader = Lenient { spec, fault };
        let service = reader.spec.get("service").map_or("{}", |raw| raw.get());
        let spec = ArtifactSpec {
            service: reader.parse("spec.service".into(), service, |service| ServiceRef {
                name: service["name"].as_str().unwrap_or_default().into(),
                version: None,
            }),
            custom_tools: reader.entries("customTools", |entry| CustomTool {
                access: Some(Access::Fixed(false)),
                tool: entry["tool"].as_str().map(str::to_owned),
                ..CustomTool::default()
            }),
            filters: reader.entries("filters", |_| Default::default()),
            prompts: reader.entries("prompts", |_| Default::default()),
            resources: reader.entries("resources", |_| Default::default()),
            resource_templates: reader.entries("resourceTemplates", |_| Default::default()),
            skills: reader.entries("skills", |_| Default::default()),
            keep_on_delete: false,
        };
        Self {
            malformed: reader.fault,
            ..Self::new(kind, metadata, spec)
        }
    }

    /// Whether a plan's `artifacts` means this one by `wanted`.
    pub fn answers_to(&self, wanted: &str) -> bool {
        let stem = |file: &str| {
            file.rsplit_once('.')
                .is_some_and(|(stem, _)| stem == wanted)
        };
        self.name == wanted
            || (self.file_name.as_deref()).is_some_and(|file| file == wanted || stem(file))
    }

    /// The tools of which its filters may hide something, and do not only save room.
    pub(super) fn guarded(&self) -> impl Iterator<Item = &String> {
        let hiding = self.spec.filters.iter().filter(|(_, filter)| {
            self.malformed.is_some()
                || filter.json_retain.is_some()
                || !filter.json_patches.is_empty()
        });
        hiding.map(|(tool, _)| tool)
    }

    /// The other Services that its tools call.
    pub fn callees(&self) -> impl Iterator<Item = ServiceRef> {
        let declared = self.spec.custom_tools.values().flat_map(|tool| &tool.tools);
        declared.filter_map(|declared| declared.service.as_deref().map(callee))
    }
}

/// The Service that `name:version` stands for.
pub(super) fn callee(text: &str) -> ServiceRef {
    let (name, version) = text.rsplit_once(':').unwrap_or((text, ""));
    ServiceRef {
        name: name.to_owned(),
        version: (!version.is_empty()).then(|| version.to_owned()),
    }
}

impl Subject for Attachment {
    fn problem(&self, reason: Reason, field: &str, message: impl Into<String>) -> Problem {
        let at = (self.kind.name(), &*self.namespace, &*self.name);
        Problem::new(at, reason, field, message.into())
    }
}

/// Goes on after a fault, and remembers the first.
struct Lenient<'a> {
    spec: Fields<'a>,
    fault: Option<(String, String)>,
}

impl Lenient<'_> {
    fn parse<T: DeserializeOwned>(
        &mut self,
        field: String,
        json: &str,
        stand_in: fn(&Value) -> T,
    ) -> T {
        let value = (serde_json::from_str(json).ok()).filter(|value| depth(value) <= MAX_DEPTH);
        let parsed = match &value {
            Some(value) => T::deserialize(value).map_err(|error| error.to_string()),
            None => Err(format!("it is nested more than {MAX_DEPTH} levels deep")),
        };
        parsed.unwrap_or_else(|cause| {
            self.fault.get_or_insert((field, cause));
            stand_in(&value.unwrap_or_default())
        })
    }

    fn entries<T: DeserializeOwned>(
        &mut self,
        payload: &str,
        stand_in: fn(&Value) -> T,
    ) -> BTreeMap<String, T> {
        let json = self.spec.get(payload).map_or("{}", |raw| raw.get());
        let entries: Fields = serde_json::from_str(json).unwrap_or_else(|_| {
            let fault = (format!("spec.{payload}"), "it must be a map".into());
            self.fault.get_or_insert(fault);
            Fields::new()
        });
        (entries.into_iter())
            .map(|(key, raw)| {
                let entry = self.parse(format!("spec.{payload}[{key}]"), raw.get(), stand_in);
                (key, entry)
            })
            .collect()
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
