//! Compiles Swagger 2.0 and OpenAPI 3.x. Real descriptions bend the standard, so whatever has a
//! plain meaning is taken, and an operation that has none is skipped alone.

mod body;
mod documents;
mod fields;
mod inputs;
mod keywords;
mod media;
mod operation;
mod parameters;
mod paths;
mod schemas;
mod servers;
mod subtypes;
mod swagger;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use http::Method;
use serde_json::Value;

use self::{documents::Documents, schemas::Schemas};
use crate::{Api, Description, Skipped, description::Span, format::NONE_OF_THEM, text::clip};

const MAX_OPERATIONS: usize = 50_000;
const METHODS: [&str; 9] = [
    "GET", "PUT", "POST", "DELETE", "OPTIONS", "HEAD", "PATCH", "TRACE", "QUERY",
];

/// What the root of a description says about all of its operations.
struct Root {
    is_swagger: bool,
    servers: HashSet<String>,
    /// Swagger's default media types.
    consumes: Value,
    produces: Value,
    /// The headers that carry API keys, in lower case.
    credential_headers: HashSet<String>,
}

/// What a path says about all of its operations.
#[derive(Clone, Copy)]
struct Shared {
    parameters: Option<Span>,
    servers: Option<Span>,
}

struct Compiler<'a> {
    root: Root,
    schemas: Schemas<'a>,
    api: Api,
    names: HashSet<String>,
}

pub(crate) fn compile(description: &Description) -> Result<Api, String> {
    let mut documents = Documents::new(description);
    let is_swagger = version(&mut documents)?.starts_with('2');
    let paths = documents.at(&["paths"]).ok_or("it has no `paths`")?;
    let paths = documents.follow(paths)?;
    if !description.text(paths).starts_with('{') {
        return Err("`paths` is not a mapping".into());
    }
    let servers = servers::named(&mut documents, paths, is_swagger);
    let api = Api {
        title: documents.scalar(&["info", "title"]).unwrap_or_default(),
        version: documents.scalar(&["info", "version"]),
        server: servers::base_url(description.url(0), &servers),
        base_path: servers::base_path(&servers).unwrap_or_default(),
        ..Api::default()
    };
    let root = Root {
        is_swagger,
        servers: servers.iter().map(|url| servers::comparable(url)).collect(),
        consumes: documents.value(&["consumes"]),
        produces: documents.value(&["produces"]),
        credential_headers: credential_headers(&mut documents),
    };
    let mut compiler = Compiler {
        root,
        schemas: Schemas::new(documents),
        api,
        names: HashSet::new(),
    };
    for (path, item) in description.members(paths) {
        if !path.starts_with("x-") {
            compiler.path(&path, item)?;
        }
    }

    let Compiler {
        schemas, mut api, ..
    } = compiler;
    api.definitions = schemas.definitions;
    Ok(api)
}

fn version(documents: &mut Documents) -> Result<String, String> {
    let version = documents
        .scalar(&["openapi"])
        .or_else(|| documents.scalar(&["swagger"]));
    let version =
        version.ok_or_else(|| format!("{NONE_OF_THEM}: it has no `openapi` or `swagger` field"))?;
    match version.split('.').next() {
        Some("2" | "3") => Ok(version),
        _ => Err(format!(
            "version {} is not supported; Swagger 2.0 and OpenAPI 3 are",
            clip(&version, 20)
        )),
    }
}

fn credential_headers(documents: &mut Documents) -> HashSet<String> {
    let schemes = documents.at(&["components", "securitySchemes"]);
    let schemes = schemes.or_else(|| documents.at(&["securityDefinitions"]));
    let schemes = schemes
        .map(|schemes| documents.description.members(schemes))
        .unwrap_or_default();
    let header = |(_, span)| {
        let span = documents.follow(span).ok()?;
        let scheme = documents
            .parse(span)
            .ok()
            .filter(|scheme| scheme["in"] == "header")?;
        Some(scheme["name"].as_str()?.to_ascii_lowercase())
    };
    schemes.into_iter().filter_map(header).collect()
}

impl Compiler<'_> {
    /// Fails only if the description as a whole is over a limit.
    fn path(&mut self, path: &str, item: Span) -> Result<(), String> {
        let members = match self.schemas.documents.path_item(item) {
            Ok(members) => members,
            Err(reason) => {
                self.skip(path.into(), reason);
                Vec::new()
            }
        };
        let member = |name| Some(members.iter().rfind(|(key, _)| key == name)?.1);
        let shared = Shared {
            parameters: member("parameters"),
            servers: member("servers"),
        };
        for (key, span) in members {
            let Some(method) = method(&key) else {
                continue;
            };
            let name = format!("{method} {path}");
            let operation = if self.names.insert(name.clone()) {
                operation::compile(&self.root, &mut self.schemas, method, path, span, shared)
            } else {
                Err("it is declared twice, and the first is served".into())
            };
            match operation {
                Ok(operation) => self.api.operations.push(operation),
                Err(reason) => self.skip(name, reason),
            }
            if self.names.len() > MAX_OPERATIONS {
                return Err(format!(
                    "it is over the limit of {MAX_OPERATIONS} operations"
                ));
            }
            self.schemas.documents.check_work()?;
        }
        self.schemas.documents.check_work()
    }

    fn skip(&mut self, operation: String, reason: String) {
        self.api.skipped.push(Skipped { operation, reason });
    }
}

/// The method that a key of a path item names, if it names one.
fn method(key: &str) -> Option<Method> {
    let name = METHODS.iter().find(|name| name.eq_ignore_ascii_case(key))?;
    name.parse().ok()
}
