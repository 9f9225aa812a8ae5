//! Which files may hold manifests, and what one of them holds.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
    rc::Rc,
};

use walkdir::WalkDir;

use super::{
    Fault,
    object::{self, Object},
};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// The named files, and the YAML and JSON files in and below the named folders, each once.
pub fn list(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let entries = WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter();
        let shown = entries.filter_entry(|entry| entry.depth() == 0 || !is_skipped(entry.path()));
        files.extend(shown.filter_map(|entry| {
            match entry {
                Ok(entry) => (entry.file_type().is_file() && is_yaml_or_json(entry.path()))
                    .then(|| entry.into_path()),
                Err(error) => unreadable(&error),
            }
        }));
    }
    let mut seen = BTreeSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    files
}

/// A broken link to a manifest, or a folder that does not open. Either may hold a filter, so it is
/// listed, and reading it gives the fault.
fn unreadable(error: &walkdir::Error) -> Option<PathBuf> {
    let (path, cause) = (error.path()?, error.io_error()?);
    let is_shut_folder = cause.kind() != ErrorKind::NotFound && path.is_dir();
    let is_shown = error.depth() == 0 || !is_skipped(path);
    (is_shown && (is_shut_folder || is_yaml_or_json(path))).then(|| path.to_owned())
}

fn is_skipped(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // Hidden entries are editors' copies, `.git`, and the insides of a mounted ConfigMap.
    let is_hidden = name.starts_with('.');
    // Those of a Helm chart are not YAML until they are rendered.
    let is_templates = name == "templates" && path.with_file_name("Chart.yaml").exists();
    is_hidden || is_templates || name == "node_modules"
}

fn is_yaml_or_json(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    ["yaml", "yml", "json"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

/// A folder may also hold descriptions and other YAML, so a file in it must look like a manifest,
/// unless it is `expected` to be one.
pub fn read(file: &Path, expected: bool) -> Result<Vec<Rc<Object>>, Vec<Fault>> {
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
