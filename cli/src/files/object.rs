//! The objects in one file of manifests.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::{Deserialize, de::DeserializeOwned};
use toolgate_catalog::{Attachment, Endpoint, Resources, nearest};
use toolgate_crds::{
    API_VERSION, ArtifactKind, ConfigurationPlan, Exposition, GatewayGroup, ObjectMeta,
    SecretSource, Service,
};

use super::{Fault, outline::Outline};

const FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// Fields whose absence widens what is served, so that a blank one is refused.
const GATES: [&str; 18] = [
    "apiKey",
    "readOnly",
    "includedOperations",
    "artifacts",
    "apiKeySecretRef",
    "oauth2Configuration",
    "toolPolicies",
    "includedTags",
    "token",
    "username",
    "password",
    "workload",
    "access",
    "scopes",
    "handoff",
    "filters",
    "jsonRetain",
    "jsonPatches",
];

pub struct Object {
    pub file: PathBuf,
    pub outline: Outline,
    pub resource: Resource,
}

#[derive(Clone)]
pub enum Resource {
    Service(Box<Service>),
    Plan(Box<ConfigurationPlan>),
    Exposition(Box<Exposition>),
    Group(Box<GatewayGroup>),
    SecretSource(Box<SecretSource>),
    Artifact(Arc<Attachment>),
    Secret(Box<Secret>),
    ConfigMap(Box<ConfigMap>),
}

/// Kind, namespace and name.
pub type Key = (&'static str, String, String);

impl Resource {
    pub fn key(&self) -> Key {
        let (kind, metadata): (_, &ObjectMeta) = match self {
            Self::Artifact(it) => return (it.kind.name(), it.namespace.clone(), it.name.clone()),
            Self::Service(object) => ("Service", &object.metadata),
            Self::Plan(object) => ("ConfigurationPlan", &object.metadata),
            Self::Exposition(object) => ("Exposition", &object.metadata),
            Self::Group(object) => ("GatewayGroup", &object.metadata),
            Self::SecretSource(object) => ("SecretSource", &object.metadata),
            Self::Secret(object) => ("Secret", &object.metadata),
            Self::ConfigMap(object) => ("ConfigMap", &object.metadata),
        };
        let namespace = metadata.namespace.as_deref().unwrap_or("default");
        (
            kind,
            namespace.to_owned(),
            metadata.name.clone().unwrap_or_default(),
        )
    }

    pub fn add_to(self, resources: &mut Resources) {
        let (_, namespace, name) = self.key();
        let namespace = resources.namespaces.entry(namespace).or_default();
        match self {
            Self::Service(object) => _ = namespace.services.insert(name, *object),
            Self::Plan(object) => _ = namespace.plans.insert(name, *object),
            Self::Exposition(object) => _ = namespace.expositions.insert(name, *object),
            Self::Group(object) => _ = namespace.gateway_groups.insert(name, *object),
            Self::SecretSource(object) => _ = namespace.secret_sources.insert(name, *object),
            Self::Artifact(object) => _ = namespace.artifacts.insert((object.kind, name), object),
            Self::Secret(object) => _ = namespace.secrets.insert(name, (*object).into()),
            Self::ConfigMap(object) => _ = namespace.config_maps.insert(name, (*object).into()),
        }
    }
}

/// Refuses a file for what `kubectl apply` would refuse it, and skips objects of unrelated kinds.
pub fn parse(file: &Path, text: &str) -> Result<Vec<Object>, Vec<Fault>> {
    let documents = Outline::of_stream(text)
        .map_err(|error| vec![Fault::at(file, error.marker().line(), error.info())])?;
    let (mut objects, mut faults) = (Vec::new(), Vec::new());
    for outline in documents.into_iter().flat_map(unlist) {
        let document = Document {
            file,
            text,
            outline: &outline,
        };
        match document.resource() {
            Ok(Some(resource)) => objects.push(Object {
                file: file.to_owned(),
                outline,
                resource,
            }),
            Ok(None) => {}
            Err(fault) => faults.push(fault),
        }
    }
    if faults.is_empty() {
        Ok(objects)
    } else {
        Err(faults)
    }
}

/// The parser's message less its place, or other words where it may quote a secret.
fn without_secrets<'a>(kind: &str, message: &'a str) -> &'a str {
    let quoted_field = message.split('`').nth(1).unwrap_or_default();
    match kind {
        // In `{token:abc}` the value is part of the field's name.
        "SecretSource" if quoted_field.contains([':', '=']) => {
            "a field's colon needs a space after it"
        }
        "Secret" => "data must map names to base64, and stringData to text",
        _ => message
            .rsplit_once(" at line ")
            .map_or(message, |(cause, _)| cause),
    }
}

/// For an unknown field that is close to a known one, names that one in place of all.
pub(super) fn suggesting(cause: &str) -> String {
    let suggestion = cause.strip_prefix("unknown field ").and_then(|rest| {
        let mut names = rest.split('`').skip(1).step_by(2);
        let unknown = names.next()?;
        let known = nearest(unknown, names)?;
        Some(format!(
            "unknown field `{unknown}`; did you mean `{known}`?"
        ))
    });
    suggestion.unwrap_or_else(|| cause.to_owned())
}

/// The items of a `List`, as `kubectl get -o yaml` writes, or of a JSON array.
fn unlist(mut document: Outline) -> Vec<Outline> {
    let is_list = document
        .text_of("kind")
        .is_some_and(|kind| kind.ends_with("List"));
    if is_list && let Some(list) = document.fields.remove("items") {
        list.items
    } else if document.items.is_empty() {
        vec![document]
    } else {
        document.items
    }
}

/// What the author of a resource declares. A `status` means nothing in a file, so it is not read.
#[derive(Deserialize)]
struct Declared<Spec> {
    #[serde(default)]
    metadata: ObjectMeta,
    spec: Spec,
}

pub(super) struct Document<'a> {
    pub file: &'a Path,
    text: &'a str,
    pub outline: &'a Outline,
}

impl Document<'_> {
    fn resource(&self) -> Result<Option<Resource>, Fault> {
        let version = self.outline.text_of("apiVersion").unwrap_or_default();
        let kind = self.outline.text_of("kind").unwrap_or_default();
        let resource = match (version, kind) {
            ("v1", "Secret") => Resource::Secret(self.typed()?),
            ("v1", "ConfigMap") => Resource::ConfigMap(self.typed()?),
            (API_VERSION, _) => self.ours(kind)?,
            _ if version.to_lowercase().starts_with("reshapr")
                || !version.contains('/') && matches!(kind, "ConfigurationPlan" | "Exposition")
                || !version.contains('/') && ArtifactKind::named(kind).is_some()
                || kind == "ToolsOutputFilters" =>
            {
                return Err(self.fault("apiVersion", format!("apiVersion must be {API_VERSION}")));
            }
            _ => return Ok(None),
        };
        let (kind, namespace, name) = resource.key();
        let is_given = !matches!(&resource, Resource::Artifact(it) if it.file_name.is_some());
        let name = is_given.then_some(("metadata.name", name));
        for (field, value) in name.into_iter().chain([("metadata.namespace", namespace)]) {
            let allowed = |c: char| c.is_ascii_alphanumeric() || "-._:".contains(c);
            if value.is_empty() || value.len() > 253 || !value.chars().all(allowed) {
                let rule = "must be 1 to 253 letters, digits, dots and hyphens";
                return Err(self.fault(field, format!("{kind}: {field} {rule}")));
            }
        }
        Ok(Some(resource))
    }

    fn ours(&self, kind: &str) -> Result<Resource, Fault> {
        let resource = match kind {
            "Service" => Resource::Service(self.with_spec(Service::new)?),
            "ConfigurationPlan" => Resource::Plan(self.with_spec(ConfigurationPlan::new)?),
            "Exposition" => Resource::Exposition(self.with_spec(Exposition::new)?),
            "GatewayGroup" => Resource::Group(self.with_spec(GatewayGroup::new)?),
            "SecretSource" => Resource::SecretSource(self.with_spec(SecretSource::new)?),
            _ => match ArtifactKind::named(kind) {
                Some(kind) => Resource::Artifact(self.artifact(kind)?.into()),
                None => {
                    let cause = format!(
                        "this release has no kind {kind:?}, only Service, ConfigurationPlan, \
                         Exposition, GatewayGroup, SecretSource, {}",
                        ArtifactKind::ALL.map(ArtifactKind::name).join(", ")
                    );
                    return Err(self.fault("kind", cause));
                }
            },
        };
        // A field that slipped out of `spec` may be a gate.
        if let Some(field) = self
            .outline
            .fields
            .keys()
            .find(|key| !FIELDS.contains(&key.as_str()) && !self.is_file_form())
        {
            let cause = format!("{kind}: unknown field `{field}`; does it belong under spec?");
            return Err(self.fault(field, cause));
        }
        if let Some((field, line)) = self.blank_gate() {
            let cause = format!(
                "{kind}: {field} has no value; give it one, in quotes if it starts with # or &, or remove it"
            );
            return Err(Fault::at(self.file, line, cause));
        }
        // The CRD checks this too. Faults in gates pass here, so that they close their endpoints.
        if let Resource::Plan(plan) = &resource
            && let Err(error) = Endpoint::check(&plan.spec)
            && error.field == "spec.backendEndpoint"
        {
            return Err(self.fault(&error.field, format!("{kind}: {error}")));
        }
        Ok(resource)
    }

    /// `new` is the constructor of a kind.
    fn with_spec<Spec: DeserializeOwned, Kind: kube::Resource>(
        &self,
        new: fn(&str, Spec) -> Kind,
    ) -> Result<Box<Kind>, Fault> {
        let Declared { metadata, spec } = *self.typed()?;
        let mut object = Box::new(new("", spec));
        *object.meta_mut() = metadata;
        Ok(object)
    }

    /// YAML reads a field with nothing after it as absent, which its author cannot have meant here.
    fn blank_gate(&self) -> Option<(&str, usize)> {
        let spec = self.outline.fields.get("spec").unwrap_or(self.outline);
        let entries = ["secrets", "customTools", "filters"]
            .into_iter()
            .filter_map(|field| spec.fields.get(field))
            .flat_map(|entries| entries.items.iter().chain(entries.fields.values()))
            .flat_map(|entry| [entry].into_iter().chain(entry.fields.get("workload")));
        let mut fields = [spec]
            .into_iter()
            .chain(entries)
            .flat_map(|node| &node.fields);
        let (name, value) =
            fields.find(|(name, value)| value.is_null && GATES.contains(&name.as_str()))?;
        Some((name, value.line))
    }

    /// The API server drops a field of `spec` that has nothing after it, as when all its items are
    /// commented out. Each line keeps its number.
    fn without_blank_fields(&self) -> String {
        let Outline {
            range,
            line,
            column,
            fields,
            ..
        } = self.outline;
        let own = &self.text[range.clone()];
        // Braces need no indent, and in JSON on one line it would be as long as the file.
        let indent = if own.starts_with('{') { 0 } else { *column };
        let text = " ".repeat(indent) + own;
        let mut lines: Vec<_> = text.split_inclusive('\n').collect();
        let of_spec = fields.get("spec").into_iter().flat_map(|spec| &spec.fields);
        for (name, value) in of_spec.filter(|(_, value)| value.is_null) {
            if let Some(text) = lines.get_mut(value.line.saturating_sub(*line))
                && text.split('#').next().map(str::trim) == Some(&format!("{name}:"))
            {
                *text = "\n";
            }
        }
        lines.concat()
    }

    /// Reads straight from the text, which is how an unquoted `1.10` keeps its digits.
    pub fn typed<T: DeserializeOwned>(&self) -> Result<Box<T>, Fault> {
        let (line, text) = (self.outline.line, self.without_blank_fields());
        // A snippet would show the secrets near a mistake.
        let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
        serde_saphyr::from_str_with_options(&text, options).map_err(|error| {
            let within = error
                .location()
                .map_or(0, |at| (at.line() as usize).saturating_sub(1));
            let kind = self.outline.text_of("kind").unwrap_or_default();
            let cause = suggesting(without_secrets(kind, &error.to_string()));
            Fault::at(self.file, line + within, format!("{kind}: {cause}"))
        })
    }

    fn fault(&self, field: &str, cause: String) -> Fault {
        Fault::at(self.file, self.outline.line_of(field), cause)
    }
}
