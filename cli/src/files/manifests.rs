//! The resources in a set of files and folders, kept current.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    mem,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use anyhow::{anyhow, bail};
use futures_util::{FutureExt, future::LocalBoxFuture};
use toolgate_catalog::{Endpoint, Resources};
use toolgate_crds::{
    ArtifactKind, ConfigurationPlan, ConfigurationPlanSpec, Exposition, ExpositionSpec, Service,
    ServiceRef, ServiceSpec, ToolExposureMode,
};

use super::{
    Fault, folder,
    object::{Key, Object, Resource},
    stamps::Stamps,
};

#[derive(Default)]
pub struct Manifests {
    pub resources: Resources,
    /// Why some file is not in effect as it now stands.
    pub faults: Vec<Fault>,
    /// Whether the plan's backend is the server that its description names.
    pub backend_from_description: bool,
    paths: Vec<PathBuf>,
    left_out: Option<PathBuf>,
    /// Ends when the files differ from what was read. It is kept here, so that a caller who is
    /// often interrupted does not start it over each time.
    next_change: Option<LocalBoxFuture<'static, Stamps>>,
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
        let stamps = Stamps::of(folder::list(paths));
        manifests.read_files(None);
        manifests.gather();
        manifests.watch(stamps);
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
        let settled = match &mut self.next_change {
            Some(change) => change.await,
            None => std::future::pending().await,
        };
        self.read_files(Some(&settled));
        self.gather();
        self.watch(settled);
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

    fn watch(&mut self, stamps: Stamps) {
        let paths = self.paths.clone();
        let change = async move { stamps.changed(|| folder::list(&paths)).await };
        self.next_change = Some(change.boxed_local());
    }

    /// A file with a fault keeps its last good version, as if `kubectl apply` had refused it. So
    /// does one that is no longer as it `settled`: half of it may lack a gate.
    fn read_files(&mut self, settled: Option<&Stamps>) {
        let earlier_faults = mem::take(&mut self.faults);
        let mut before = mem::take(&mut self.files);
        for file in folder::list(&self.paths) {
            if self.left_out.is_some() && file.canonicalize().ok() == self.left_out {
                continue;
            }
            let last_good = before.remove(&file).unwrap_or_default();
            let expected = self.paths.contains(&file) || !last_good.is_empty();
            let is_unsettled = || settled.is_some_and(|stamps| !stamps.is_current(&file));
            // Before, since a pipe cannot be read again; after, since a writer may have started.
            let outcome = (!is_unsettled()).then(|| folder::read(&file, expected));
            let objects = match outcome.filter(|_| !is_unsettled()) {
                None => {
                    let own = earlier_faults.iter().filter(|fault| fault.is_in(&file));
                    self.faults.extend(own.cloned());
                    last_good
                }
                Some(Ok(objects)) => objects,
                Some(Err(faults)) => {
                    self.faults.extend(faults);
                    if file.is_dir() {
                        let below = before.extract_if(.., |other, _| other.starts_with(&file));
                        self.files.extend(below);
                    }
                    if file.exists() { last_good } else { Vec::new() }
                }
            };
            self.files.insert(file, objects);
        }
        // One that has gone only since then is probably being replaced.
        before.retain(|file, _| settled.is_some_and(|stamps| stamps.has(file)));
        self.files.extend(before);
    }

    /// Makes one set of resources of the objects of all files.
    fn gather(&mut self) {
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
