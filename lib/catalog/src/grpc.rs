//! Compiles protobuf descriptors: one operation for each unary or server-streaming method.

mod answer;
mod call;
pub(crate) mod descriptor_set;
mod editions;
pub(crate) mod files;
mod json;
pub(crate) mod reflection;
mod schemas;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use prost_reflect::{
    DescriptorPool, DynamicMessage, MethodDescriptor, Value,
    prost_types::method_options::IdempotencyLevel,
};
use serde::{Deserialize, Serialize};

pub use self::answer::status;
pub(crate) use self::call::Call;
use self::schemas::Schemas;
use crate::{
    Api, Format, Hints, Operation, Schema, Skipped,
    arguments::Rules,
    format::{Wire, Written},
};

/// All that compiling needs, as a [`crate::Description`] keeps it.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stored {
    /// The full names of the services that are offered.
    services: Vec<String>,
    /// The address that was asked by reflection.
    server: Option<String>,
    /// A `FileDescriptorSet` with all its imports, in base64.
    descriptors: String,
}

impl Stored {
    fn new(pool: &DescriptorPool, services: Vec<String>) -> Self {
        Self {
            services,
            server: None,
            descriptors: BASE64_STANDARD.encode(pool.encode_to_vec()),
        }
    }
}

/// The HTTP URL of a gRPC server. As in reShapr, port 443 means TLS whatever the scheme says.
pub fn address(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };
    let is_on_443 = rest
        .split('/')
        .next()
        .is_some_and(|host| host.ends_with(":443"));
    match scheme.to_ascii_lowercase().as_str() {
        "grpc" | "http" if !is_on_443 => format!("http://{rest}"),
        "grpc" | "http" | "grpcs" => format!("https://{rest}"),
        _ => url.to_owned(),
    }
}

pub(crate) fn compile(stored: Stored) -> Result<Api, String> {
    let descriptors = (BASE64_STANDARD.decode(&stored.descriptors)).map_err(|e| e.to_string())?;
    let pool = DescriptorPool::decode(&descriptors[..]).map_err(|e| e.to_string())?;
    editions::check(&pool)?;
    let (mut methods, mut skipped) = (Vec::new(), Vec::new());
    for name in stored.services {
        match pool.get_service_by_name(&name) {
            Some(service) => methods.extend(service.methods()),
            // Servers often list their health service without having its file.
            None => skipped.push(Skipped {
                operation: name,
                reason: "reflection lists this service, but does not describe it".into(),
            }),
        }
    }
    let first = methods
        .first()
        .ok_or("it declares no service with methods")?;
    let mut api = Api {
        format: Format::Grpc,
        version: version(first.parent_service().package_name()),
        server: stored.server,
        skipped,
        ..Api::default()
    };
    let (mut schemas, mut written) = (Schemas::new(&pool), Written::default());
    for (method, name) in methods.iter().zip(names(&methods)) {
        if method.is_client_streaming() {
            api.skipped.push(Skipped {
                operation: name,
                reason: "it takes a stream of requests, and a tool call is one request".into(),
            });
        } else {
            api.operations
                .push(operation(&mut schemas, &mut written, method, name));
            written.check()?;
        }
    }
    api.definitions = schemas.finish();
    Ok(api)
}

/// reShapr's rule.
fn version(package: &str) -> Option<String> {
    let version = match package.rsplit_once('.') {
        Some((rest, last)) if rest.contains('.') => last,
        _ => package,
    };
    (!version.is_empty()).then(|| version.to_owned())
}

/// Each method's bare name, or else the shortest qualified one that no other method shares.
fn names(methods: &[MethodDescriptor]) -> Vec<String> {
    let spellings = |method: &MethodDescriptor| {
        let in_service = format!("{}.{}", method.parent_service().name(), method.name());
        [method.name().to_owned(), in_service]
    };
    let mut uses = HashMap::<String, usize>::new();
    for spelling in methods.iter().flat_map(spellings) {
        *uses.entry(spelling).or_default() += 1;
    }
    let name = |method: &MethodDescriptor| {
        let unique = spellings(method).into_iter().find(|name| uses[name] == 1);
        unique.unwrap_or_else(|| method.full_name().to_owned())
    };
    methods.iter().map(name).collect()
}

fn operation(
    schemas: &mut Schemas,
    written: &mut Written,
    method: &MethodDescriptor,
    name: String,
) -> Operation {
    let (service, options) = (method.parent_service(), method.options());
    Operation {
        tool_name: name.replace('.', "_"),
        name,
        id: Some(format!("{}_{}", service.name(), method.name())),
        summary: String::new(),
        description: schemas.comment(&method.parent_file(), method.path()),
        tags: vec![service.name().into()],
        deprecated: is_deprecated(&options),
        hints: hints(method, &options),
        input: written.schema(&schemas.request(method)),
        output: Some(Schema::new(&schemas.answer(method))),
        rules: Rules::default(),
        route: Wire::Grpc(Call::new(method)),
    }
}

/// A name such as `GetToken` promises nothing, and `readOnly` plans rely on these.
fn hints(method: &MethodDescriptor, options: &DynamicMessage) -> Hints {
    let declared = method.method_descriptor_proto().options.as_ref();
    let level = declared.map(|options| options.idempotency_level());
    let is_get = custom_option(options, "google.api.http")
        .is_some_and(|rule| (rule.as_message()).is_some_and(|rule| rule.has_field_by_name("get")));
    let read_only = is_get || level == Some(IdempotencyLevel::NoSideEffects);
    Hints {
        read_only,
        destructive: !read_only,
        idempotent: read_only || level == Some(IdempotencyLevel::Idempotent),
    }
}

fn custom_option<'a>(options: &'a DynamicMessage, name: &str) -> Option<&'a Value> {
    let mut set = options.extensions();
    set.find_map(|(option, value)| (option.full_name() == name).then_some(value))
}

fn is_deprecated(options: &DynamicMessage) -> bool {
    options.get_field_by_name("deprecated").as_deref() == Some(&Value::Bool(true))
}
