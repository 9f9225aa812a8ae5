//! The resources in a set of files and folders, kept current.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, hash_map::Entry},
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use anyhow::{anyhow, bail};
use toolgate_catalog::{Endpoint, Resources};
use toolgate_crds::{
    ArtifactKind, ConfigurationPlan, ConfigurationPlanSpec, Exposition, ExpositionSpec, Service,
    ServiceRef, ServiceSpec, ToolExposureMode,
};
use walkdir::WalkDir;

use super::{
    Fault,
    object::{self, Key, Object, Resource},
    stamps::Stamps,
};

const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct Manifests {
    pub resources: Resources,
    /// Why some file is not in effect as it now stands.
    pub faults: Vec<Fault>,
    /// Whether the plan's backend is the server that its description names.
    pub backend_from_description: bool,
    paths: Vec<PathBuf>,
    left_out: Option<PathBuf>,
    stamps: Stamps,
    /// The last good version of each file.
    files: BTreeMap<PathBuf, Vec<Rc<Object>>>,
    objects: HashMap<Key, Rc<Object>>,
}

impl Manifests {
    pub fn read(paths: &[PathBuf]) -> anyhow::Result<Self> {
        Self::read_without(paths, None)
    }

    /// Leaves out a file that is about to be written anew, and so may be broken.
    pub fn read_without(paths: &[PathBuf], file: Option<&Path>) -> anyhow::Result<Self> {
        let mut manifests = Self {
            paths: paths.to_vec(),
            left_out: file.and_then(|file| file.canonicalize().ok()),
            ..Self::default()
        };
        manifests.reload();
        if !manifests.faults.is_empty() {
            bail!(Fault::list(&manifests.faults));
        }
        Ok(manifests)
    }

    /// The three resources that `toolgate serve DESCRIPTION` stands for.
    pub fn generate(
        description: &str,
        proto_paths: &[String],
        backend: Option<&str>,
        mode: ToolExposureMode,
    ) -> anyhow::Result<Self> {
        const NAME: &str = "api";
        let service = ServiceSpec {
            url: Some(description.to_owned()),
            proto_paths: proto_paths.to_vec(),
            ..ServiceSpec::default()
        };
        let plan = ConfigurationPlanSpec {
            service: ServiceRef {
                name: NAME.into(),
                version: None,
            },
            backend_endpoint: backend.unwrap_or_default().to_owned(),
            tool_exposure_mode: mode,
            ..ConfigurationPlanSpec::default()
        };
        if backend.is_some() {
            Endpoint::check(&plan).map_err(|error| anyhow!("--backend: {}", error.cause))?;
        }
        let exposition = ExpositionSpec {
            configuration_plan: NAME.into(),
            ..ExpositionSpec::default()
        };
        let mut manifests = Self {
            backend_from_description: backend.is_none(),
            ..Self::default()
        };
        for resource in [
            Resource::Service(Service::new(NAME, service).into()),
            Resource::Plan(ConfigurationPlan::new(NAME, plan).into()),
            Resource::Exposition(Exposition::new(NAME, exposition).into()),
        ] {
            resource.add_to(&mut manifests.resources);
        }
        Ok(manifests)
    }

    pub fn is_empty(&self) -> bool {
        self.objects
            .keys()
            .all(|(kind, ..)| matches!(*kind, "Secret" | "ConfigMap"))
    }

    /// Waits for the files to change, and reads them again.
    pub async fn changed(&mut self) {
        self.stamps.changed(|| list(&self.paths)).await;
        self.reload();
    }

    /// The folder that a Service's relative `url` starts from.
    pub fn folder_of(&self, namespace: &str, service: &str) -> PathBuf {
        let folder = self
            .file_of("Service", namespace, service)
            .and_then(Path::parent);
        Path::new(".").join(folder.unwrap_or(Path::new("")))
    }

    pub fn file_of(&self, kind: &'static str, namespace: &str, name: &str) -> Option<&Path> {
        let object = self.objects.get(&(kind, namespace.into(), name.into()))?;
        Some(&object.file)
    }

    pub fn fault(
        &self,
        kind: &'static str,
        namespace: &str,
        name: &str,
        field: &str,
        cause: String,
    ) -> Fault {
        match self.objects.get(&(kind, namespace.into(), name.into())) {
            Some(object) => {
                let is_file_form = !object.outline.fields.contains_key("spec");
                let shown = field.strip_prefix("spec.").filter(|_| is_file_form);
                let cause = format!("{kind} {name}: {}: {cause}", shown.unwrap_or(field));
                Fault::at(&object.file, object.outline.line_of(field), cause)
            }
            None => Fault::anywhere(cause),
        }
    }

    /// A file with a fault keeps its last good version, as if `kubectl apply` had refused it.
    fn reload(&mut self) {
        let files = list(&self.paths);
        self.stamps = Stamps::of(files.clone());
        self.faults.clear();
        let mut before = std::mem::take(&mut self.files);
        for file in files {
            if self.left_out.is_some() && file.canonicalize().ok() == self.left_out {
                continue;
            }
            let last_good = before.remove(&file);
            let expected =
                self.paths.contains(&file) || last_good.as_ref().is_some_and(|o| !o.is_empty());
            let objects = read(&file, expected).unwrap_or_else(|faults| {
                self.faults.extend(faults);
                last_good.filter(|_| file.exists()).unwrap_or_default()
            });
            self.files.insert(file, objects);
        }

        let has_unread_file = !self.faults.is_empty();
        let mut objects = HashMap::new();
        // Of two objects of one name, the one that was in effect stays so.
        let mut all: Vec<_> = self.files.values().flatten().collect();
        all.sort_by_cached_key(|object| {
            let held = self.objects.get(&object.resource.key());
            held.is_none_or(|held| held.file != object.file)
        });
        for object in all {
            let object = &numbered(object, &objects);
            match objects.entry(object.resource.key()) {
                Entry::Vacant(place) => _ = place.insert(object.clone()),
                Entry::Occupied(first) => {
                    let ((kind, _, name), other) = (first.key(), first.get());
                    let place = format!("{}:{}", other.file.display(), other.outline.line);
                    let cause = format!("{kind} {name} is already defined at {place}");
                    self.faults
                        .push(Fault::at(&object.file, object.outline.line, cause));
                }
            }
        }
        // A filter that seems to be gone may have moved into the file that cannot be read.
        for (key, object) in &self.objects {
            if has_unread_file && key.0 == ArtifactKind::ToolsOutputFilters.name() {
                objects.entry(key.clone()).or_insert_with(|| object.clone());
            }
        }
        self.resources = Resources::default();
        for object in objects.values() {
            object.resource.clone().add_to(&mut self.resources);
        }
        self.objects = objects;
    }
}

/// Artifacts that take their name from a file may share it: the second is `tools.yaml#2`.
fn numbered(object: &Rc<Object>, known: &HashMap<Key, Rc<Object>>) -> Rc<Object> {
    let (kind, namespace, name) = object.resource.key();
    let is_free = |name: &String| !known.contains_key(&(kind, namespace.clone(), name.clone()));
    match &object.resource {
        Resource::Artifact(artifact) if artifact.file_name.is_some() && !is_free(&name) => {
            let mut artifact = Arc::unwrap_or_clone(artifact.clone());
            let mut names = (2..).map(|number| format!("{name}#{number}"));
            artifact.name = names.find(is_free).unwrap_or(name.clone());
            Rc::new(Object {
                file: object.file.clone(),
                outline: object.outline.clone(),
                resource: Resource::Artifact(artifact.into()),
            })
        }
        _ => object.clone(),
    }
}

/// The named files, and the YAML and JSON files in and below the named folders, each once.
fn list(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        // Hidden entries are editors' copies, `.git`, and the insides of a mounted ConfigMap.
        let entries = WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter();
        let shown = entries.filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            // Those of a Helm chart are not YAML until they are rendered.
            let is_templates =
                name == "templates" && entry.path().with_file_name("Chart.yaml").exists();
            entry.depth() == 0 || !name.starts_with('.') && name != "node_modules" && !is_templates
        });
        let found = shown.flatten().filter(|entry| entry.file_type().is_file());
        files.extend(found.map(walkdir::DirEntry::into_path).filter(|file| {
            let extension = file.extension().unwrap_or_default();
            ["yaml", "yml", "json"]
                .iter()
                .any(|known| extension.eq_ignore_ascii_case(known))
        }));
    }
    let mut seen = BTreeSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    files
}

/// A folder may also hold descriptions and other YAML, so a file in it must look like a manifest,
/// unless it is `expected` to be one.
fn read(file: &Path, expected: bool) -> Result<Vec<Rc<Object>>, Vec<Fault>> {
    let fault = |cause: String| vec![Fault::in_file(file, cause)];
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|opened| opened.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| fault(error.to_string()))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let names_a_kind = text.contains("apiVersion")
        && ["Secret", "ConfigMap"]
            .iter()
            .any(|kind| text.contains(kind));
    let is_ours = ["reshapr.io", "reshapr/", "ToolsOutputFilters"]
        .iter()
        .any(|sign| text.contains(sign));
    if !(expected || is_ours || names_a_kind) {
        return Ok(Vec::new());
    }
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(fault(format!(
            "the file is larger than the limit of {MAX_FILE_BYTES} bytes"
        )));
    }
    if malformed {
        return Err(fault(
            "the file is not UTF-8; save it in that encoding".into(),
        ));
    }
    Ok(object::parse(file, &text)?
        .into_iter()
        .map(Rc::new)
        .collect())
}
