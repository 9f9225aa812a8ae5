//! JSON Schemas of arguments, input objects, enums and scalars.

use apollo_compiler::{
    Node,
    ast::{self, InputValueDefinition, Type},
    schema::{ExtendedType, ScalarType},
};
use serde_json::{Value, json};

use super::{
    call::RELATION,
    fields,
    query::{DEFAULT_PAGE, pages_by_default},
    types::{Field, Types, is_deprecated},
};
use crate::{
    Definitions, Schema,
    schema::{Object, annotate, closed_object, keyword, note, reference},
};

/// Custom scalars that are text in every library that has them.
const TEXT_SCALARS: [&str; 8] = [
    "datetime",
    "datetimeiso",
    "email",
    "emailaddress",
    "html",
    "uri",
    "url",
    "uuid",
];

/// Defines every enum and input object under its own name.
pub fn define(types: &Types, definitions: &mut Definitions) {
    for (name, definition) in &types.schema.types {
        let mut schema = match definition {
            ExtendedType::Enum(values) => {
                let mut schema = keyword("type", "string");
                let values = values.values.keys().map(|value| value.as_str());
                schema.insert("enum".into(), values.collect());
                schema
            }
            ExtendedType::InputObject(input) => {
                object(types, input.fields.values().map(|field| &field.node))
            }
            _ => continue,
        };
        let prose = types.prose(&definition.description().cloned(), definition.location());
        annotate(&mut schema, &prose, false);
        if definition.directives().has("oneOf") {
            note(&mut schema, "Set exactly one field.");
        }
        definitions.insert(name.to_string(), Schema::new(&schema.into()));
    }
}

pub fn of_operation(types: &Types, field: &Field) -> Value {
    let mut schema = Value::from(arguments(types, field));
    let Some(returned) = types
        .returned_by(field)
        .filter(|of| of.is_abstract || !of.fields.is_empty())
    else {
        return schema;
    };
    let properties = &mut schema["properties"];
    properties[fields::ARGUMENT] = json!({
        "type": "string",
        "description": format!(
            "Fields of {} to return instead of the default ones, as a GraphQL selection: \
             `a b {{ c }} d(first: 5) {{ e }}`.",
            field.ty.inner_named_type()
        ),
    });
    for related in returned.fields.iter().filter(|f| !f.arguments.is_empty()) {
        let mut relation = arguments(types, related);
        // A type can have dozens of connections, which all page alike.
        for name in ["first", "last", "after", "before"] {
            if let Some(Value::Object(paging)) = relation["properties"].get_mut(name) {
                paging.shift_remove("description");
            }
        }
        let prose = types.prose(&related.description, related.location());
        let prose = format!("Also returns `{}`. {prose}", related.name);
        annotate(&mut relation, &prose, is_deprecated(&related.directives));
        properties[format!("{RELATION}{}", related.name)] = relation.into();
    }
    schema
}

fn arguments(types: &Types, field: &Field) -> Object {
    let mut schema = object(types, field.arguments.iter());
    if pages_by_default(types, field) {
        schema["properties"]["first"]["default"] = DEFAULT_PAGE.into();
    }
    schema
}

fn object<'a>(
    types: &Types,
    values: impl Iterator<Item = &'a Node<InputValueDefinition>>,
) -> Object {
    let (mut properties, mut required) = (Object::new(), Vec::new());
    for value in values {
        let mut schema = wrap(&value.ty, named(types, value.ty.inner_named_type()));
        let prose = types.prose(&value.description, value.location());
        annotate(&mut schema, &prose, is_deprecated(&value.directives));
        let default = value.default_value.as_deref().and_then(literal);
        schema.extend(default.map(|default| ("default".into(), default)));
        properties.insert(value.name.to_string(), schema.into());
        if value.is_required() {
            required.push(value.name.to_string());
        }
    }
    closed_object(properties, required)
}

/// Adds the lists and nulls of `ty` to the schema of its named type.
pub fn wrap(ty: &Type, named: Object) -> Object {
    let mut schema = named;
    if ty.is_list() {
        let items = wrap(ty.item_type(), schema);
        schema = keyword("type", "array");
        schema.insert("items".into(), items.into());
    }
    if ty.is_non_null() {
        return schema;
    }
    if schema.contains_key("$ref") || schema.contains_key("anyOf") {
        return keyword("anyOf", vec![schema.into(), json!({"type": "null"})]);
    }
    if let Some(kind) = schema.get_mut("type") {
        *kind = vec![kind.take(), "null".into()].into();
    }
    schema
}

/// The schema of a scalar, an enum or an input object.
pub fn named(types: &Types, name: &str) -> Object {
    let of_type = |kind: &str| keyword("type", kind);
    match (name, types.schema.types.get(name)) {
        ("String" | "ID", _) => of_type("string"),
        ("Int", _) => of_type("integer"),
        ("Float", _) => of_type("number"),
        ("Boolean", _) => of_type("boolean"),
        (_, Some(ExtendedType::Scalar(scalar))) => custom(types, scalar),
        (_, Some(ExtendedType::Enum(_) | ExtendedType::InputObject(_))) => reference(name),
        _ => Object::new(),
    }
}

/// A schema does not say how a custom scalar is written, so it takes any JSON unless that is known.
fn custom(types: &Types, scalar: &Node<ScalarType>) -> Object {
    let name = scalar.name.as_str();
    let prose = types.prose(&scalar.description, scalar.location());
    let is_text = || {
        let prose = prose.to_lowercase();
        TEXT_SCALARS
            .iter()
            .any(|text| name.eq_ignore_ascii_case(text))
            && !["unix", "epoch"].iter().any(|word| prose.contains(word))
    };
    let mut schema = match types.scalars.get(name).map(|kind| json!(kind)) {
        Some(kind) if kind != "any" => keyword("type", kind),
        None if is_text() => keyword("type", "string"),
        _ => Object::new(),
    };
    let sentence = prose.split_inclusive(". ").next().unwrap_or_default();
    annotate(
        &mut schema,
        format!("{name}: {sentence}").trim_end_matches([' ', ':']),
        false,
    );
    schema
}

/// A constant as JSON. There is none for a variable, or for a number that JSON would round.
pub fn literal(value: &ast::Value) -> Option<Value> {
    Some(match value {
        ast::Value::Variable(_) => return None,
        ast::Value::Null => Value::Null,
        ast::Value::Enum(name) => name.as_str().into(),
        ast::Value::String(text) => text.as_str().into(),
        ast::Value::Boolean(flag) => (*flag).into(),
        ast::Value::Float(number) => number.try_to_f64().ok()?.into(),
        ast::Value::Int(digits) => digits
            .as_str()
            .parse()
            .ok()
            .filter(|n: &Value| !n.is_f64())?,
        ast::Value::List(items) => items
            .iter()
            .map(|item| literal(item))
            .collect::<Option<_>>()?,
        ast::Value::Object(members) => (members.iter())
            .map(|(name, member)| Some((name.as_str(), literal(member)?)))
            .collect::<Option<_>>()?,
    })
}
