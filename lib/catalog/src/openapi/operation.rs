//! Compiles one operation.

use http::{HeaderValue, Method};
use serde_json::{Value, json};

use super::{
    Root, Shared, body, documents::Node, inputs::Inputs, media::Kind, parameters, paths,
    schemas::Schemas, servers, swagger,
};
use crate::{
    Hints, Operation, Schema,
    description::Span,
    format::Wire,
    request::{Route, Template, scalar_text},
    schema::list,
};

/// An error is the reason to skip the operation.
pub fn compile(
    root: &Root,
    schemas: &mut Schemas,
    method: Method,
    path: &str,
    span: Span,
    shared: Shared,
) -> Result<Operation, String> {
    if method == Method::TRACE {
        return Err("TRACE would echo the backend's credential to the caller".into());
    }
    let mut node = schemas.documents.open(span)?;
    if !node.value.is_object() {
        return Err("it is not a mapping".into());
    }
    let servers = match (node.take("servers").value, shared.servers) {
        (Value::Null, Some(span)) => schemas.documents.parse(span).unwrap_or_default(),
        (own, _) => own,
    };
    let of_path = shared
        .parameters
        .map(|span| schemas.documents.open(span))
        .transpose()?;
    let own = schemas.documents.dereference(node.take("parameters"))?;
    let mut declared = parameters::merge(&mut schemas.documents, of_path.into_iter().chain([own]))?;
    let template = Template::parse(&paths::respell(path, &declared))?;

    let request_body = match node.take("requestBody") {
        Node {
            value: Value::Null, ..
        } => swagger::request_body(
            &mut declared,
            node.value.get("consumes").unwrap_or(&root.consumes),
        ),
        request_body => Some(schemas.documents.dereference(request_body)?),
    };
    let mut inputs = Inputs::default();
    let parameters = parameters::compile(root, schemas, &template, declared, &mut inputs)?;
    let body = request_body
        .map(|node| body::compile(schemas, node, &parameters, &mut inputs))
        .transpose()?;
    let (input, rules) = inputs.finish();
    schemas.documents.spend(input.text().len());

    let name = format!("{method} {path}");
    let hints = hints(&method, &node);
    let (output, accept) = answer(root, schemas, &mut node);
    let text = |key| node.text(key).map(String::from);
    Ok(Operation {
        tool_name: tool_name(&name),
        name,
        id: text("operationId"),
        summary: text("summary").unwrap_or_default(),
        description: text("description").unwrap_or_default(),
        tags: tags(&node.value["tags"]),
        deprecated: node.flag("deprecated") == Some(true),
        hints,
        input,
        output,
        rules,
        route: Wire::Http(Box::new(Route {
            method,
            template,
            parameters,
            body: body.flatten(),
            accept,
            own_servers: servers::apart(&servers, &root.servers),
        })),
    })
}

/// reShapr's rule.
fn tool_name(operation: &str) -> String {
    operation
        .replace([' ', '/'], "_")
        .replace(['{', '}'], "")
        .replace("__", "_")
        .to_lowercase()
}

/// A single tag that is not in a list still has to keep its operation out of a plan.
fn tags(tags: &Value) -> Vec<String> {
    let tags = if tags.is_string() {
        std::slice::from_ref(tags)
    } else {
        list(Some(tags))
    };
    tags.iter()
        .map(|tag| scalar_text(tag).into_owned())
        .collect()
}

fn hints(method: &Method, operation: &Node) -> Hints {
    let read_only = matches!(method.as_str(), "GET" | "HEAD" | "OPTIONS" | "QUERY");
    // A POST may do anything, unless it says that it creates something.
    let says_so = |key| {
        operation
            .text(key)
            .is_some_and(|text| text.to_lowercase().starts_with("create"))
    };
    let creates = method == Method::POST
        && (operation.value["responses"].get("201").is_some()
            || says_so("summary")
            || says_so("operationId"));
    Hints {
        read_only,
        destructive: !read_only && !creates,
        idempotent: read_only || matches!(*method, Method::PUT | Method::DELETE),
    }
}

/// The schema of a successful answer, and the `Accept` header that asks for it, as JSON if it can.
fn answer(
    root: &Root,
    schemas: &mut Schemas,
    operation: &mut Node,
) -> (Option<Schema>, HeaderValue) {
    let responses = schemas.documents.dereference(operation.take("responses"));
    let produces = operation.value.get("produces").unwrap_or(&root.produces);
    let mut offers = Vec::new();
    for response in responses.map(successes).unwrap_or_default() {
        let Ok(mut response) = schemas.documents.dereference(response) else {
            continue;
        };
        let mut content = response.take("content").value;
        if content.is_null() && (root.is_swagger || response.value.get("schema").is_some()) {
            content = swagger::content(&response.value["schema"], produces);
        }
        for (media_type, value) in content.as_object_mut().into_iter().flatten() {
            let schema = Node {
                document: response.document,
                value: value.take(),
            }
            .take("schema");
            offers.push((Kind::of(media_type), media_type.clone(), schema));
        }
    }
    offers.sort_by_key(|(kind, _, schema)| (!kind.is_json(), schema.value.is_null(), *kind));

    let accept = match offers.first() {
        None | Some((Kind::Any, ..)) => "*/*".into(),
        Some((kind, media_type, _)) if kind.is_json() => media_type.clone(),
        Some(_) => {
            let media_types: indexmap::IndexSet<_> =
                offers.iter().map(|(_, name, _)| name.as_str()).collect();
            Vec::from_iter(media_types).join(", ")
        }
    };
    let output = offers
        .into_iter()
        .next()
        .and_then(|(kind, _, schema)| match kind {
            Kind::Binary => Some(json!({"type": "string", "format": "binary"})),
            kind if !kind.is_json() => Some(json!({"type": "string"})),
            _ if schema.value.is_null() => None,
            // A reference that leads nowhere only loosens the type of an answer.
            _ => Some(schemas.import(schema).schema),
        });
    (
        output.as_ref().map(Schema::new),
        HeaderValue::try_from(accept).unwrap_or(HeaderValue::from_static("*/*")),
    )
}

/// The 2xx responses in order, or else the default one.
fn successes(Node { document, value }: Node) -> Vec<Node> {
    let Value::Object(responses) = value else {
        return Vec::new();
    };
    let has_success = responses.keys().any(|status| status.starts_with('2'));
    let is_success = |status: &str| {
        if has_success {
            status.starts_with('2')
        } else {
            status == "default"
        }
    };
    let mut successes: Vec<_> = responses
        .into_iter()
        .filter(|(status, _)| is_success(status))
        .collect();
    successes.sort_by(|(one, _), (other, _)| one.cmp(other));
    successes
        .into_iter()
        .map(|(_, value)| Node { document, value })
        .collect()
}
