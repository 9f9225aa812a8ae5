//! The fields that a caller names. They are parsed, checked and written anew, so none of the
//! caller's text reaches the backend as it came.

use apollo_compiler::{
    ExecutableDocument, Name,
    ast::{self, Definition, Selection},
    request::coerce_variable_values,
};
use serde::Deserialize;

use super::{
    inputs::literal,
    query::Query,
    types::{self, Field, Types},
};
use crate::{
    schema::Object,
    text::{clip, nearest},
};

pub const ARGUMENT: &str = "__fields";

const MAX_BYTES: usize = 16 << 10;
const MAX_DEPTH: usize = 12;
/// Of the query, once default selections stand in for bare object fields.
const MAX_QUERY_BYTES: usize = 64 << 10;
const MAX_LISTED_BYTES: usize = 3000;

type Relations<'a> = Vec<(&'a Field, Object)>;

/// Writes `text` as the selection of `field`. Errors continue the sentence "`__fields` ...".
pub(super) fn write(
    query: &mut Query,
    field: &Field,
    text: &str,
    mut relations: Relations,
) -> Result<(), String> {
    let chosen = parse(text)?;
    query.text.push('{');
    let parent = field.ty.inner_named_type();
    selections(query, parent, &chosen, &mut relations, 1)?;
    query.relations(relations);
    query.text.push('}');
    Ok(())
}

fn parse(text: &str) -> Result<Vec<Selection>, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("is over the limit of {} KiB", MAX_BYTES >> 10));
    }
    let braced = match text.trim_start().starts_with('{') {
        true => text.to_owned(),
        false => format!("{{{text}\n}}"),
    };
    let document = types::parse(braced).map_err(|cause| format!("is not a selection: {cause}"))?;
    match &document.definitions[..] {
        [Definition::OperationDefinition(only)] => Ok(only.selection_set.clone()),
        _ => Err("must be one selection, with no other operation or fragment".into()),
    }
}

/// Whether a selection returns some field under another name.
pub fn has_alias(text: &str) -> Result<bool, String> {
    fn among(chosen: &[Selection]) -> bool {
        chosen.iter().any(|selection| match selection {
            Selection::Field(field) => field.alias.is_some() || among(&field.selection_set),
            Selection::InlineFragment(fragment) => among(&fragment.selection_set),
            Selection::FragmentSpread(_) => false,
        })
    }
    parse(text).map(|chosen| among(&chosen))
}

/// The rules that concern a whole query, and the types of the values that were lifted out of it.
pub(super) fn check(types: &Types, document: &str, variables: &Object) -> Result<(), String> {
    let refusal = |cause: String| format!("does not fit the schema: {}", clip(&cause, 300));
    let document = ExecutableDocument::parse_and_validate(&types.schema, document, "")
        .map_err(|flawed| refusal(types::first(&flawed.errors)))?;
    let variables = Deserialize::deserialize(variables).map_err(|e| refusal(e.to_string()))?;
    for operation in document.operations.iter() {
        coerce_variable_values(&types.schema, operation, &variables)
            .map_err(|error| refusal(error.message().to_string()))?;
    }
    Ok(())
}

fn selections(
    query: &mut Query,
    parent: &Name,
    chosen: &[Selection],
    relations: &mut Relations,
    depth: usize,
) -> Result<(), String> {
    if depth > MAX_DEPTH {
        return Err(format!("is nested more than {MAX_DEPTH} levels deep"));
    }
    for selection in chosen {
        match selection {
            Selection::Field(chosen) if chosen.directives.is_empty() => {
                field(query, parent, chosen, relations, depth)?;
            }
            Selection::InlineFragment(fragment) if fragment.directives.is_empty() => {
                let on = fragment.type_condition.as_ref().unwrap_or(parent);
                query.text.extend(["...on ", on, "{"]);
                selections(query, on, &fragment.selection_set, relations, depth + 1)?;
                query.text.push('}');
            }
            _ => return Err("cannot hold directives or named fragments".into()),
        }
        query.text.push(' ');
        if query.text.len() > MAX_QUERY_BYTES {
            let limit = MAX_QUERY_BYTES >> 10;
            return Err(format!("makes a query of more than {limit} KiB"));
        }
    }
    Ok(())
}

fn field(
    query: &mut Query,
    parent: &Name,
    chosen: &ast::Field,
    relations: &mut Relations,
    depth: usize,
) -> Result<(), String> {
    if let Some(alias) = &chosen.alias {
        query.text.extend([alias, ":"]);
    }
    if chosen.name == "__typename" {
        query.text.push_str("__typename");
        return Ok(());
    }
    let types = query.types;
    let field = (types
        .composite(parent)
        .and_then(|of| of.field(&chosen.name)))
    .ok_or_else(|| unknown(types, parent, &chosen.name))?;
    let relation = (relations.iter()).position(|(r, _)| r.name == *chosen.response_name());
    let mut given = relation
        .map(|at| relations.remove(at).1)
        .unwrap_or_default();
    given.extend(arguments(field, chosen)?);
    query.field(field, given);
    if chosen.selection_set.is_empty() {
        query.default_selection(field, Vec::new());
        return Ok(());
    }
    query.text.push('{');
    let returned = field.ty.inner_named_type();
    selections(
        query,
        returned,
        &chosen.selection_set,
        &mut Vec::new(),
        depth + 1,
    )?;
    query.text.push('}');
    Ok(())
}

fn arguments(field: &Field, chosen: &ast::Field) -> Result<Object, String> {
    let mut given = Object::new();
    for argument in &chosen.arguments {
        let name = clip(&argument.name, 64);
        if field.argument_by_name(&argument.name).is_none() {
            let known: Vec<_> = field.arguments.iter().map(|a| a.name.as_str()).collect();
            return Err(format!(
                "gives `{}` the argument `{name}`, and it takes ({})",
                field.name,
                known.join(", ")
            ));
        }
        let value = literal(&argument.value).ok_or_else(|| {
            format!("must give `{name}` as a constant, and any integer within 64 bits")
        })?;
        given.insert(argument.name.to_string(), value);
    }
    Ok(given)
}

fn unknown(types: &Types, parent: &Name, name: &str) -> String {
    let (name, shown) = (clip(name, 64), clip(parent, 64));
    if types.is_root(parent) {
        return format!("cannot select `{name}` of {shown}: a root field is a tool of its own");
    }
    let Some(of) = types.composite(parent) else {
        return format!("selects `{name}` of {shown}, which is not a type with fields");
    };
    let known = || of.fields.iter().map(|field| field.name.as_str());
    let guess = nearest(&name, known()).map(|near| format!(" Did you mean `{near}`?"));
    let fragments = of.possible.iter().map(|member| format!("... on {member}"));
    let choices: Vec<_> = known().map(String::from).chain(fragments).collect();
    format!(
        "selects `{name}`, which {shown} does not have.{} It has: {}",
        guess.unwrap_or_default(),
        clip(&choices.join(", "), MAX_LISTED_BYTES)
    )
}
