//! An Agent Skill, as the extension `io.modelcontextprotocol/skills` serves it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::Url;

use super::{
    Fault, List, checked_meta,
    resource::{Data, Label},
    to_bytes, version,
};
use crate::{
    description::yaml_to_json,
    endpoint::web_url,
    request::{climbs, component},
};

const MAIN: &str = "SKILL.md";
/// These two are what the extension lets every host rely on.
const MAX_FILES: usize = 512;
pub const MAX_SKILL_BYTES: usize = 16 << 20;
const MAX_FRONTMATTER_BYTES: usize = 64 << 10;

pub struct Skill {
    pub name: String,
    /// The URI of its directory, with no slash at the end.
    pub root: String,
    /// A number that changes with its entry.
    pub version: u64,
    pub source: SkillSource,
    meta: Option<Value>,
}

pub enum SkillSource {
    Inline(Arc<Package>),
    Remote {
        /// By path.
        files: BTreeMap<String, Url>,
        secret: Option<String>,
    },
}

/// The files of a skill at one moment.
pub struct Package {
    /// What `skills/get` gives, as the only item.
    pub entry: List,
    /// Its part of `resources/list`.
    pub resources: List,
    /// The definition and the `contents` of each file, by path.
    files: BTreeMap<String, (Value, Bytes)>,
}

impl Skill {
    pub(super) fn new(name: &str, entry: &toolgate_crds::Skill) -> Result<Self, Fault> {
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9'))
        };
        if name.len() > 64 || !name.split('-').all(is_word) {
            let rule = "at most 64 lower-case letters, digits and single hyphens";
            return Err(Fault::whole(format!("a skill's name has {rule}")));
        }
        let path = entry.path.as_deref().unwrap_or(name).trim_matches('/');
        let mut path = relative(path).map_err(|cause| Fault::of("path", cause))?;
        if path.rsplit('/').next() != Some(name) {
            path = format!("{path}/{name}");
        }
        let mut skill = Self {
            name: name.into(),
            root: format!("skill://{}", encoded(&path)),
            version: version(name, entry),
            source: SkillSource::Remote {
                files: BTreeMap::new(),
                secret: None,
            },
            meta: checked_meta(&entry.meta)?,
        };
        let is_remote = !entry.files.is_empty() || entry.remote_secret.is_some();
        skill.source = match (&entry.remote_content, entry.inline.is_empty()) {
            (Some(directory), true) => SkillSource::Remote {
                files: locate(directory, &entry.files)?,
                secret: entry.remote_secret.clone(),
            },
            (None, false) if !is_remote => {
                let file = |(path, text): (&String, &String)| {
                    Ok((relative(path)?, Bytes::from(text.clone())))
                };
                let files: Result<_, String> = entry.inline.iter().map(file).collect();
                let package = files.and_then(|files| skill.package(&files));
                SkillSource::Inline(package.map_err(|cause| Fault::of("inline", cause))?.into())
            }
            _ => {
                let cause = "give either inline, or remoteContent with its files and remoteSecret";
                return Err(Fault::whole(cause));
            }
        };
        Ok(skill)
    }

    /// The URI of its SKILL.md.
    pub fn uri(&self) -> String {
        format!("{}/{MAIN}", self.root)
    }

    pub fn holds(&self, uri: &str) -> bool {
        self.path_of(uri).is_some()
    }

    /// Where a URI lies within it: empty for its directory.
    pub fn path_of(&self, uri: &str) -> Option<String> {
        match uri.strip_prefix(&self.root)? {
            "" => Some(String::new()),
            rest => Some(
                percent_decode_str(rest.strip_prefix('/')?)
                    .decode_utf8_lossy()
                    .into(),
            ),
        }
    }

    /// The directory on the way to this skill that is a child of `uri`.
    pub fn directory_below(&self, uri: &str) -> Option<Value> {
        let rest = self.root.strip_prefix(uri)?.strip_prefix('/')?;
        let child = rest.split('/').next().filter(|_| uri.contains("://"))?;
        let name = percent_decode_str(child).decode_utf8_lossy();
        Some(directory(uri, &name))
    }

    /// Checks its files, given by path, and writes all that is served of them.
    pub fn package(&self, files: &BTreeMap<String, Bytes>) -> Result<Package, String> {
        check_count(files.len())?;
        if files.values().map(Bytes::len).sum::<usize>() > MAX_SKILL_BYTES {
            let limit = MAX_SKILL_BYTES >> 20;
            return Err(format!("its files hold more than {limit} MiB"));
        }
        let main = files.get(MAIN).ok_or(format!("it has no {MAIN}"))?;
        let frontmatter = frontmatter(main, &self.name).map_err(|why| format!("{MAIN}: {why}"))?;
        let (mut manifest, mut served) = (Vec::new(), BTreeMap::new());
        for (path, bytes) in files {
            let uri = format!("{}/{}", self.root, encoded(path));
            let hash = hex::encode(digest(&SHA256, bytes));
            let size = bytes.len();
            manifest.push(json!({"uri": uri, "digest": format!("sha256:{hash}"), "size": size}));

            // Text is served byte for byte, as hosts check it against the digest.
            let text = str::from_utf8(bytes).ok().filter(|t| !t.contains('\0'));
            let label = Label {
                media_type: Some(media_type(path, text.is_some()).into()),
                meta: self.meta.clone().filter(|_| path == MAIN),
            };
            let name = path.rsplit('/').next();
            let mut definition = label.applied(json!({"uri": uri, "name": name, "size": size}));
            if path == MAIN {
                definition["name"] = self.name.as_str().into();
                definition["description"] = frontmatter["description"].clone();
            }
            let data = text.map_or(Data::Blob(bytes), Data::Text);
            served.insert(path.clone(), (definition, label.contents(&uri, data, None)));
        }
        let entry = json!({"uri": self.uri(), "frontmatter": frontmatter, "resources": manifest});
        Ok(Package {
            entry: List(to_bytes(&[entry])),
            resources: List::of(served.values().map(|(definition, _)| definition)),
            files: served,
        })
    }
}

impl Package {
    pub fn contents(&self, path: &str) -> Option<Bytes> {
        self.files.get(path).map(|(_, contents)| contents.clone())
    }

    /// What the directory at `path`, whose URI is `uri`, holds. Empty if there is none.
    pub fn children(&self, uri: &str, path: &str) -> Vec<Value> {
        let (mut children, mut folders) = (Vec::new(), BTreeSet::new());
        let prefix = format!("{path}/");
        let prefix = if path.is_empty() { "" } else { &prefix };
        for (file, (definition, _)) in &self.files {
            match file.strip_prefix(prefix).map(|rest| rest.split_once('/')) {
                Some(Some((folder, _))) => _ = folders.insert(folder),
                Some(None) => children.push(definition.clone()),
                None => {}
            }
        }
        children.extend(folders.into_iter().map(|name| directory(uri, name)));
        children
    }
}

fn directory(parent: &str, name: &str) -> Value {
    let uri = format!("{}/{}", parent.trim_end_matches('/'), component(name));
    json!({"uri": uri, "name": name, "mimeType": "inode/directory"})
}

/// The URL of each file. All of them keep the directory's query, which may be what lets them be read.
fn locate(directory: &str, others: &[String]) -> Result<BTreeMap<String, Url>, Fault> {
    let base = web_url(directory).map_err(|cause| Fault::of("remoteContent", cause))?;
    let folder = base.path().trim_end_matches('/');
    let folder = folder.strip_suffix("/SKILL.md").unwrap_or(folder);
    let mut files = BTreeMap::new();
    for path in others.iter().map(String::as_str).chain([MAIN]) {
        let path = relative(path).map_err(|cause| Fault::of("files", cause))?;
        let mut url = base.clone();
        url.set_path(&format!("{folder}/{}", encoded(&path)));
        url.set_fragment(None);
        files.insert(path, url);
    }
    check_count(files.len()).map_err(|cause| Fault::of("files", cause))?;
    Ok(files)
}

fn check_count(files: usize) -> Result<(), String> {
    match files {
        ..=MAX_FILES => Ok(()),
        _ => Err(format!(
            "a skill has at most {MAX_FILES} files, with {MAIN}"
        )),
    }
}

fn relative(path: &str) -> Result<String, String> {
    let path = path.strip_prefix("./").unwrap_or(path);
    let is_name = |segment: &str| !matches!(segment, "" | ".") && !segment.contains('\\');
    if climbs(path) || !path.split('/').all(is_name) || path.contains(char::is_control) {
        let rule = "must be names joined by `/`, none of them `.` or `..`";
        return Err(format!("{path:?} {rule}"));
    }
    Ok(path.into())
}

fn encoded(path: &str) -> String {
    Vec::from_iter(path.split('/').map(component)).join("/")
}

fn frontmatter(file: &[u8], name: &str) -> Result<Value, String> {
    let text = str::from_utf8(file).or(Err("it is not UTF-8"))?;
    let mut lines = text.trim_start_matches('\u{feff}').split_inclusive('\n');
    let is_fence = |line: &str| line.trim_end() == "---";
    if !lines.next().is_some_and(is_fence) || !lines.clone().any(is_fence) {
        return Err("it must start with YAML frontmatter between two `---` lines".into());
    }
    let yaml = String::from_iter(lines.take_while(|line| !is_fence(line)));
    if yaml.len() > MAX_FRONTMATTER_BYTES {
        let limit = MAX_FRONTMATTER_BYTES >> 10;
        return Err(format!("its frontmatter is larger than {limit} KiB"));
    }
    // The blank line stands for the fence, so that errors name the line of the file.
    let json = yaml_to_json(&format!("\n{yaml}"))?;
    let fields: Value = serde_json::from_str(&json).map_err(|error| error.to_string())?;
    if fields["name"] != name {
        return Err(format!("its frontmatter must say `name: {name}`"));
    }
    if fields["description"].as_str().is_none_or(str::is_empty) {
        return Err("its frontmatter needs a description".into());
    }
    Ok(fields)
}

/// By the file's name, since hosts of raw files call everything `text/plain`.
fn media_type(path: &str, is_text: bool) -> &'static str {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    match &*extension.to_ascii_lowercase() {
        "md" | "markdown" => "text/markdown",
        "json" => "application/json",
        "yaml" | "yml" => "application/yaml",
        "xml" | "xsd" => "application/xml",
        "html" => "text/html",
        "css" => "text/css",
        "csv" => "text/csv",
        "js" | "mjs" => "text/javascript",
        "py" => "text/x-python",
        "sh" => "text/x-shellscript",
        "svg" => "image/svg+xml",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "pdf" => "application/pdf",
        _ if is_text => "text/plain",
        _ => "application/octet-stream",
    }
}
