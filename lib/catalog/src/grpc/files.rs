//! Reads a `.proto` file with its imports, and compiles them to descriptors.

use std::collections::VecDeque;

use indexmap::IndexMap;
use prost_reflect::FileDescriptor;
use protox::{
    Compiler,
    file::{ChainFileResolver, File, FileResolver, GoogleFileResolver},
};
use url::Url;

use super::{Stored, descriptor_set::MAX_FILES, editions};
use crate::{DescriptionError, LoadError, Loader, MAX_DOCUMENT_BYTES, sniff};

const MAX_NESTING: usize = 32;
/// The entry file's name for the compiler. It is no path, so no import can mean it by chance.
const ENTRY: &str = "(entry)";

/// Parsed files, by the names that they are imported by.
#[derive(Clone, Default)]
struct Files(IndexMap<String, (Url, File)>);

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let found = self.0.get(name).map(|(_, file)| file.clone());
        found.ok_or_else(|| protox::Error::file_not_found(name))
    }
}

pub async fn gather(
    entry: &Url,
    bytes: &[u8],
    loader: &impl Loader,
) -> Result<Stored, DescriptionError> {
    let mut roots = loader.settings().proto_paths;
    let parent = |folder: &Url| folder.join("..").ok().filter(|parent| parent != folder);
    roots.extend(std::iter::successors(entry.join(".").ok(), parent));

    let (mut files, mut total) = (Files::default(), bytes.len());
    let mut waiting = VecDeque::from([ENTRY.to_owned()]);
    files
        .0
        .insert(ENTRY.into(), (entry.clone(), parse(entry, ENTRY, bytes)?));
    let built_in = GoogleFileResolver::new();
    while let Some(importer) = waiting.pop_front() {
        let (from, file) = &files.0[&importer];
        let (from, imports) = (
            from.clone(),
            file.file_descriptor_proto().dependency.clone(),
        );
        for name in imports {
            if files.0.contains_key(&name) || built_in.open_file(&name).is_ok() {
                continue;
            }
            let (url, bytes) = find(&name, &from, &roots, loader).await?;
            total += bytes.len();
            if files.0.len() == MAX_FILES || total > MAX_DOCUMENT_BYTES {
                let limits = format!("{MAX_FILES} files or {} MiB", MAX_DOCUMENT_BYTES >> 20);
                let cause = format!("with its imports, it is over the limit of {limits}");
                return Err(DescriptionError::invalid(entry, cause));
            }
            let file = parse(&url, &name, &bytes)?;
            files.0.insert(name.clone(), (url, file));
            waiting.push_back(name);
        }
    }
    compile(entry, files)
}

async fn find(
    name: &str,
    importer: &Url,
    roots: &[Url],
    loader: &impl Loader,
) -> Result<(Url, bytes::Bytes), DescriptionError> {
    let mut trouble = None;
    for root in roots {
        let mut url = root.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(name.split('/'));
        }
        match loader.load(&url).await {
            // Some hosts answer every unknown path with a page, and others with 403.
            Ok(bytes) if !sniff::is_page(&bytes) && url != *importer => return Ok((url, bytes)),
            Err(LoadError::Unavailable(cause)) => trouble = trouble.or(Some(cause)),
            _ => {}
        }
    }
    let missing = format!(
        "its import {name:?} is in none of its parent folders; name the folder that holds it with \
         --proto-path, or in the Service's protoPaths"
    );
    let cause = match trouble {
        Some(cause) => LoadError::Unavailable(format!("its import {name:?}: {cause}")),
        None => LoadError::NotFound(missing),
    };
    Err(DescriptionError::unreadable(importer, cause))
}

fn parse(url: &Url, name: &str, bytes: &[u8]) -> Result<File, DescriptionError> {
    let invalid = |cause| DescriptionError::invalid(url, cause);
    let text = sniff::source(bytes).map_err(invalid)?;
    check_nesting(&text).map_err(invalid)?;
    let file = match sniff::first_word(&text) {
        ("edition", rest) => editions::parse(name, &text, rest),
        _ => File::from_source(name, &text).map_err(|error| explain(&error)),
    };
    file.map_err(invalid)
}

/// The parser recurses without a limit of its own.
fn check_nesting(text: &str) -> Result<(), String> {
    let (mut rest, mut depth) = (text, 0_usize);
    let line = |rest: &str| text[..text.len() - rest.len()].matches('\n').count() + 1;
    while let Some(at) = rest.find(['{', '}', '<', '>', '"', '\'', '/', '#']) {
        let mark = rest.as_bytes()[at];
        rest = &rest[at + 1..];
        match mark {
            b'{' | b'<' if depth == MAX_NESTING => {
                let line = line(rest);
                return Err(format!(
                    "line {line} is nested more than {MAX_NESTING} levels deep"
                ));
            }
            b'{' | b'<' => depth += 1,
            b'}' | b'>' => depth = depth.saturating_sub(1),
            b'/' if rest.starts_with('*') => {
                let (comment, after) = rest[1..].split_once("*/").unwrap_or((&rest[1..], ""));
                if comment.contains("/*") || comment.ends_with('/') {
                    return Err(format!("line {}: comments cannot be nested", line(rest)));
                }
                rest = after;
            }
            b'/' if !rest.starts_with('/') => {}
            b'/' | b'#' => rest = rest.split_once('\n').map_or("", |(_, after)| after),
            quote => {
                let mut is_escaped = false;
                let ends = |c: char| {
                    let ends = c == '\n' || c == char::from(quote) && !is_escaped;
                    is_escaped = c == '\\' && !is_escaped;
                    ends
                };
                rest = rest.split_once(ends).map_or("", |(_, after)| after);
            }
        }
    }
    Ok(())
}

fn compile(entry: &Url, files: Files) -> Result<Stored, DescriptionError> {
    let mut resolver = ChainFileResolver::new();
    resolver.add(files.clone());
    resolver.add(GoogleFileResolver::new());
    let mut compiler = Compiler::with_file_resolver(resolver);
    // Error details come in an `Any`, whether or not a file imports that.
    for name in [ENTRY, "google/protobuf/any.proto"] {
        if let Err(error) = compiler.open_file(name) {
            let blamed = error.file().and_then(|name| files.0.get(name));
            let url = blamed.map_or(entry, |(url, _)| url);
            return Err(DescriptionError::invalid(url, explain(&error)));
        }
    }
    let pool = compiler.descriptor_pool();
    let services = |file: FileDescriptor| -> Vec<String> {
        file.services().map(|s| s.full_name().to_owned()).collect()
    };
    let entry = pool.get_file_by_name(ENTRY).expect("it was compiled");
    let mut offered = services(entry.clone());
    // A file of nothing but imports is how several files make one description.
    if offered.is_empty() {
        offered = entry.dependencies().flat_map(services).collect();
    }
    Ok(Stored::new(&pool, offered))
}

/// Only the debug form has the place, as `file:line:column: cause`.
pub fn explain(error: &protox::Error) -> String {
    let placed = format!("{error:?}");
    let after_file = error.file().and_then(|file| placed.strip_prefix(file));
    let line = after_file.and_then(|rest| rest.split(':').nth(1)?.parse::<usize>().ok());
    // The parser says this of a bad import too.
    let cause = error.to_string().replace(
        "invalid group name",
        "invalid import path (one with `.` or `..`) or group name",
    );
    match line {
        Some(line) => format!("line {line}: {cause}"),
        None => cause,
    }
}
