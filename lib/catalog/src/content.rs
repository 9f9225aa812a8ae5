//! What an endpoint offers beside tools: prompts, resources, MCP Apps and skills.

mod mirrored;
mod placeholders;
mod prompt;
mod resource;
mod skill;
#[cfg(test)]
mod tests;
mod uri_template;

use std::{
    cmp::Reverse,
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use bytes::Bytes;
use indexmap::{IndexMap, map::Entry};
use serde::Serialize;
use serde_json::{Value, json};
use toolgate_crds::{AuthMethod, Json};

use crate::{Artifact, ArtifactError, Artifacts, Catalog, Format};
pub use mirrored::{Mirrored, mirrored};
pub use prompt::Prompt;
use resource::Template;
pub use resource::{Data, Found, Reading, Resource};
pub use skill::{MAX_SKILL_BYTES, Package, Skill, SkillSource};
use uri_template::canonical;

/// Of one kind, in one artifact.
const MAX_ENTRIES: usize = 10_000;
pub const MAX_URI_BYTES: usize = 8 << 10;

/// A kind of artifact, and the field that holds its entries.
type Place = (&'static str, &'static str);
const PROMPTS: Place = ("Prompts", "prompts");
const RESOURCES: Place = ("Resources", "resources");
const TEMPLATES: Place = ("Resources", "resourceTemplates");
const SKILLS: Place = ("Skills", "skills");
const CUSTOM_TOOLS: Place = ("CustomTools", "customTools");

/// A fault in an entry: the field within it, if it lies in one, and the cause.
struct Fault(String, String);

impl Fault {
    fn of(field: impl ToString, cause: impl ToString) -> Self {
        Self(format!(".{}", field.to_string()), cause.to_string())
    }

    fn whole(cause: impl ToString) -> Self {
        Self(String::new(), cause.to_string())
    }
}

#[derive(Default)]
pub struct Content {
    prompts: IndexMap<String, Prompt>,
    resources: IndexMap<String, Resource>,
    /// Places in `resources`, by the canonical spellings of their URIs.
    spellings: HashMap<String, usize>,
    /// The most specific first.
    templates: IndexMap<String, Template>,
    skills: IndexMap<String, Skill>,
    /// The `_meta.ui` of tools, by their listed names.
    apps: HashMap<String, Value>,
    pub prompt_list: List,
    /// Without the files of skills, which may have yet to be read.
    pub resource_list: List,
    pub template_list: List,
    pub warnings: Vec<String>,
}

/// A JSON array.
#[derive(Clone, PartialEq)]
pub struct List(pub Bytes);

impl Default for List {
    fn default() -> Self {
        Self(Bytes::from_static(b"[]"))
    }
}

impl List {
    fn of<'a>(items: impl Iterator<Item = &'a Value>) -> Self {
        Self(to_bytes(&Vec::from_iter(items)))
    }

    /// What stands between its brackets.
    pub fn items(&self) -> Bytes {
        self.0.slice(1..self.0.len() - 1)
    }

    pub fn join<'a>(lists: impl Iterator<Item = &'a Self>) -> Self {
        let items = lists.map(Self::items);
        let items = Vec::from_iter(items.filter(|items| !items.is_empty()));
        Self([b"[", &items.join(&b',')[..], b"]"].concat().into())
    }
}

/// Finds the faults that the entries have whatever the plan says.
pub fn check(artifacts: &Artifacts) -> Result<(), ArtifactError> {
    Content::compile(artifacts).map(drop)
}

impl Content {
    pub fn new(artifacts: &Artifacts, catalog: &Catalog) -> Result<Self, ArtifactError> {
        let mut content = Self::compile(artifacts)?;
        content.attach_apps(catalog);
        if catalog.api().format == Format::Grpc {
            let templates = content.templates.iter();
            let templates = templates.map(|(uri, template)| (uri, &template.resource));
            let all = content.resources.iter().chain(templates);
            let on_backend = all.filter(|(_, resource)| resource.is_on_backend());
            let cause = "is read with a plain GET, which few gRPC backends answer";
            let notes = on_backend.map(|(uri, _)| format!("{uri} {cause}"));
            content.warnings.extend(notes);
        }
        Ok(content)
    }

    fn compile(artifacts: &Artifacts) -> Result<Self, ArtifactError> {
        merge(
            CUSTOM_TOOLS,
            &artifacts.custom_tools,
            &mut vec![],
            |_, tool| mirrored(tool).map_err(|cause| Fault::of("inputSchema", cause)),
        )?;
        let mut notes = Vec::new();
        let prompts = merge(PROMPTS, &artifacts.prompts, &mut notes, Prompt::new)?;
        let secret = |name| check_secret(artifacts, name);
        let mut resources = merge(RESOURCES, &artifacts.resources, &mut notes, |uri, entry| {
            secret(&entry.remote_secret).and(Resource::new(uri, entry))
        })?;
        let templates = &artifacts.resource_templates;
        let mut templates = merge(TEMPLATES, templates, &mut notes, |uri, entry| {
            secret(&entry.remote_secret).and(Template::new(uri, entry))
        })?;
        let declared = merge(SKILLS, &artifacts.skills, &mut notes, |name, entry| {
            secret(&entry.remote_secret).and(Skill::new(name, entry))
        })?;
        let mut skills = IndexMap::<String, Skill>::new();
        // A skill's manifest must be all that is served in its directory.
        for (name, skill) in declared {
            let overlaps = |other: &&Skill| other.holds(&skill.root) || skill.holds(&other.root);
            match skills.values().find(overlaps) {
                Some(other) => notes.push(format!(
                    "the skill at {} is not served, as it overlaps the one at {}",
                    skill.root, other.root
                )),
                None => _ = skills.insert(name, skill),
            }
        }
        resources.retain(|uri, _| {
            let is_free = !skills.values().any(|skill| skill.holds(uri));
            notes.extend((!is_free).then(|| format!("{uri} is not served, as a skill is there")));
            is_free
        });
        let template_list = List::of(templates.values().map(|each| &each.resource.definition));
        templates.sort_by_cached_key(|_, template| Reverse(template.specificity()));
        Ok(Self {
            prompt_list: List::of(prompts.values().map(|prompt| &prompt.definition)),
            resource_list: List::of(resources.values().map(|resource| &resource.definition)),
            template_list,
            prompts,
            spellings: resources
                .keys()
                .map(|uri| canonical(uri))
                .zip(0..)
                .collect(),
            resources,
            templates,
            skills,
            apps: HashMap::new(),
            warnings: notes,
        })
    }

    fn attach_apps(&mut self, catalog: &Catalog) {
        for (uri, resource) in &self.resources {
            for (name, ui) in &resource.tools {
                let Some(tool) = catalog.find(name) else {
                    let cause = format!("{uri} names the tool {name}, which is not offered");
                    self.warnings.push(cause);
                    continue;
                };
                let first = self.apps.entry(tool.name.clone()).or_insert(ui.clone());
                if let Some(first) = first["resourceUri"].as_str().filter(|first| first != uri) {
                    let cause = format!("{first} and {uri} both name the tool {name}");
                    self.warnings.push(format!("{cause}; the first is used"));
                }
            }
        }
    }

    /// Links a listed tool to the MCP App that shows its results.
    pub fn decorate(&self, tool: &str, definition: &mut Value) {
        if let Some(ui) = self.apps.get(tool) {
            json_patch::merge(definition, &json!({"_meta": {"ui": ui}}));
        }
    }

    pub fn has_apps(&self) -> bool {
        let mut uris = self.resources.keys().chain(self.templates.keys());
        uris.any(|uri| resource::is_app(uri))
    }

    pub fn prompt(&self, name: &str) -> Option<&Prompt> {
        self.prompts.get(name)
    }

    /// A resource that is declared by itself or by a template.
    pub fn resource<'a>(&'a self, uri: &'a str) -> Option<Found<'a>> {
        if let Some(resource) = self.resources.get(uri) {
            return Some(resource.at(uri));
        }
        if uri.len() > MAX_URI_BYTES {
            return None;
        }
        let spelling = canonical(uri);
        match self.spellings.get(&spelling) {
            Some(place) => Some(self.resources[*place].at(uri)),
            None => (self.templates.values()).find_map(|each| each.find(uri, &spelling)),
        }
    }

    /// What to suggest for a variable. `None` if there is no such template or resource.
    pub fn completions(&self, template: &str, variable: &str) -> Option<&[String]> {
        match self.templates.get(template) {
            Some(template) => Some(template.completions.get(variable).map_or(&[], |all| all)),
            None => self.resource(template).map(|_| &[][..]),
        }
    }

    pub fn skills(&self) -> impl Iterator<Item = &Skill> {
        self.skills.values()
    }

    /// The skill in whose directory `uri` lies.
    pub fn skill(&self, uri: &str) -> Option<&Skill> {
        self.skills().find(|skill| skill.holds(uri))
    }

    /// A number that changes with the entry behind a URI. `None` if nothing is served there.
    pub fn version(&self, uri: &str) -> Option<u64> {
        match self.skill(uri) {
            _ if uri.len() > MAX_URI_BYTES => None,
            Some(skill) => Some(skill.version),
            None => self.resource(uri).map(|found| found.resource.version),
        }
    }

    /// Whether the lists of resources and of templates are as they are in `other`.
    pub fn lists_resources_like(&self, other: &Self) -> bool {
        let version = |skill: &Skill| skill.version;
        self.resource_list == other.resource_list
            && self.template_list == other.template_list
            && self.skills().map(version).eq(other.skills().map(version))
    }
}

/// Compiles every entry. Of two with one key, the earlier artifact's is kept.
fn merge<'a, T, U>(
    (kind, field): Place,
    artifacts: &'a [Artifact<T>],
    warnings: &mut Vec<String>,
    compile: impl Fn(&str, &'a T) -> Result<U, Fault>,
) -> Result<IndexMap<String, U>, ArtifactError> {
    let mut merged = IndexMap::<String, (&str, U)>::new();
    for Artifact { name, entries } in artifacts {
        let error = |field, cause| ArtifactError {
            kind,
            name: name.clone(),
            field,
            cause,
        };
        if entries.len() > MAX_ENTRIES {
            let cause = format!("it has more than {MAX_ENTRIES} entries");
            return Err(error(format!("spec.{field}"), cause));
        }
        for (key, entry) in entries {
            let compiled = compile(key, entry).map_err(|Fault(within, cause)| {
                error(format!("spec.{field}[{key}]{within}"), cause)
            })?;
            match merged.entry(key.clone()) {
                Entry::Vacant(place) => _ = place.insert((name, compiled)),
                Entry::Occupied(first) => warnings.push(format!(
                    "{key} is in both {kind} {} and {kind} {name}; the first is used",
                    first.get().0
                )),
            }
        }
    }
    let entries = merged.into_iter();
    Ok(entries.map(|(key, (_, entry))| (key, entry)).collect())
}

/// An entry as a list shows it: `identity`, then those of its fields that MCP defines for lists.
fn listed(mut identity: Value, entry: &impl Serialize) -> Value {
    const SHOWN: [&str; 9] = [
        "name",
        "title",
        "description",
        "required",
        "mimeType",
        "size",
        "icons",
        "annotations",
        "_meta",
    ];
    let mut fields = json!(entry);
    for name in SHOWN {
        if let Some(value) = fields.get_mut(name) {
            identity[name] = value.take();
        }
    }
    identity
}

/// All callers share what is read with it.
fn check_secret(artifacts: &Artifacts, name: &Option<String>) -> Result<(), Fault> {
    match name.as_ref().and_then(|name| artifacts.secrets.get(name)) {
        Some(one) if one.use_elicitation || one.auth_method == Some(AuthMethod::TokenExchange) => {
            let cause = "its entry cannot use elicitation or token exchange";
            Err(Fault::of("remoteSecret", cause))
        }
        _ => Ok(()),
    }
}

fn checked_meta(meta: &Option<Json>) -> Result<Option<Value>, Fault> {
    match meta {
        Some(Json(meta)) if !meta.is_object() => Err(Fault::of("_meta", "must be an object")),
        _ => Ok(meta.clone().map(|meta| meta.0)),
    }
}

/// It is compared only within one process.
fn version(key: &str, entry: &impl Serialize) -> u64 {
    let mut hasher = DefaultHasher::new();
    (key, to_bytes(entry)).hash(&mut hasher);
    hasher.finish()
}

fn to_bytes(value: &impl Serialize) -> Bytes {
    let json = serde_json::to_vec(value).expect("JSON can be written to memory");
    json.into_boxed_slice().into()
}
