//! Where the parts of a call go on the wire, in words, so that two versions can be compared.

use std::collections::{BTreeMap, HashSet};

use prost_reflect::Kind;

use crate::{
    Operation,
    format::Wire,
    grpc::Call,
    request::{Format, Location, Route, Source, Style},
};

/// From what is sent, such as `argument id`, to how.
type Layout = BTreeMap<String, String>;

impl Operation {
    /// What its schemas do not show. GraphQL sends everything in one way.
    pub fn layout(&self) -> Layout {
        match &self.route {
            Wire::Http(route) => of_http(self, route),
            Wire::Grpc(call) => of_grpc(call),
            Wire::GraphQl(_) | Wire::Custom => Layout::new(),
        }
    }
}

fn of_http(operation: &Operation, route: &Route) -> Layout {
    let subject = |name: &str| format!("argument {name}");
    let mut layout = Layout::new();
    if let Some(body) = &route.body {
        let media_type = String::from_utf8_lossy(body.media_type.as_bytes());
        layout.insert("the body".into(), media_type.into());
        match &body.source {
            Source::Argument(name) => _ = layout.insert(subject(name), "the body".into()),
            Source::Flat { renamed } => {
                let input = operation.input.parse();
                for (name, _) in input["properties"].as_object().into_iter().flatten() {
                    let style = body.fields.get(name).map(|field| style(field.format));
                    let field = renamed.get(name).unwrap_or(name);
                    let how = format!("body field {field}{}", style.unwrap_or_default());
                    layout.insert(subject(name), how);
                }
            }
        }
    }
    for parameter in &route.parameters {
        let place = match parameter.location {
            Location::Path => "path parameter",
            Location::Query => "query parameter",
            Location::Header(_) => "header",
            Location::Cookie => "cookie",
        };
        let how = format!("{place} {}{}", parameter.name, style(parameter.format));
        layout.insert(subject(&parameter.argument), how);
    }
    layout
}

/// Nothing, for what OpenAPI does by default.
fn style(format: Format) -> String {
    let name = match (format.style, format.explode) {
        (Style::Simple, false) | (Style::Form, true) | (Style::Items, _) => return String::new(),
        (Style::Delimited(separator), _) => format!("joined by {separator:?}"),
        (style, explode) => format!("style {style:?}, explode {explode}").to_lowercase(),
    };
    format!(" ({name})")
}

fn of_grpc(call: &Call) -> Layout {
    let mut layout = Layout::from([("the request".into(), call.path.clone())]);
    let mut open = vec![call.input.clone(), call.output.clone()];
    let mut seen = HashSet::new();
    while let Some(message) = open.pop() {
        if !seen.insert(message.full_name().to_owned()) {
            continue;
        }
        for field in message.fields() {
            let kind = match field.kind() {
                Kind::Message(inner) => {
                    open.push(inner);
                    "message".into()
                }
                Kind::Enum(kind) => {
                    if seen.insert(kind.full_name().to_owned()) {
                        layout.extend(kind.values().map(|value| {
                            let how = format!("number {}", value.number());
                            (format!("value {}", value.full_name()), how)
                        }));
                    }
                    "enum".into()
                }
                scalar => format!("{scalar:?}"),
            };
            let how = format!("{kind} number {}", field.number());
            layout.insert(format!("field {}", field.full_name()), how);
        }
    }
    layout
}
