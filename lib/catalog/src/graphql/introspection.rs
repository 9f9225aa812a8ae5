//! Asks an endpoint for its schema, and writes the answer as SDL.

use serde_json::Value;

use crate::{
    BackendRequest,
    schema::{Object, list},
    text::clip,
};

/// Levels of list and non-null around a type; the reference implementation asks for as many.
const WRAPPERS: usize = 9;
const BUILT_IN: [&str; 5] = ["String", "Int", "Float", "Boolean", "ID"];

/// It asks only for what every edition of the specification has.
pub fn request() -> BackendRequest {
    let wrapped = " ofType{kind name".repeat(WRAPPERS) + &"}".repeat(WRAPPERS);
    let query = format!(
        "query IntrospectionQuery{{__schema{{\
           queryType{{name}} mutationType{{name}} subscriptionType{{name}} \
           types{{kind name description \
             fields(includeDeprecated:true){{name description isDeprecated args{{...Input}} type{{...Type}}}} \
             inputFields{{...Input}} interfaces{{name}} possibleTypes{{name}} \
             enumValues(includeDeprecated:true){{name}}}}}}}} \
         fragment Input on __InputValue{{name description defaultValue type{{...Type}}}} \
         fragment Type on __Type{{kind name{wrapped}}}"
    );
    super::call::post(&query, &Object::new())
}

/// Takes a whole answer, or only its `data` as tools save it.
pub fn to_sdl(answer: &Value) -> Result<String, String> {
    let schema = &answer.get("data").unwrap_or(answer)["__schema"];
    if !schema["types"].is_array() {
        return Err(match answer["errors"][0]["message"].as_str() {
            Some(message) => format!(
                "introspection was refused: {:?}; give the schema as a file instead",
                clip(message, 300)
            ),
            None => "the answer to introspection holds no schema".into(),
        });
    }
    let mut sdl = String::from("schema {");
    for kind in ["query", "mutation", "subscription"] {
        if let Some(root) = schema[format!("{kind}Type")]["name"].as_str() {
            sdl.extend([" ", kind, ": ", root]);
        }
    }
    sdl.push_str(" }\n");
    for definition in list(schema.get("types")) {
        let name = name(definition);
        if !name.starts_with("__") && !BUILT_IN.contains(&name) {
            write_definition(&mut sdl, definition);
        }
    }
    Ok(sdl)
}

fn write_definition(sdl: &mut String, definition: &Value) {
    let (keyword, members) = match definition["kind"].as_str() {
        Some("OBJECT") => ("type ", "fields"),
        Some("INTERFACE") => ("interface ", "fields"),
        Some("INPUT_OBJECT") => ("input ", "inputFields"),
        Some("ENUM") => ("enum ", "enumValues"),
        Some("UNION") => ("union ", ""),
        _ => ("scalar ", ""),
    };
    write_description(sdl, definition);
    sdl.extend([keyword, name(definition)]);
    let (related, lead, separator) = match keyword {
        "union " => ("possibleTypes", " = ", " | "),
        _ => ("interfaces", " implements ", " & "),
    };
    for (at, other) in list(definition.get(related)).iter().enumerate() {
        sdl.extend([if at == 0 { lead } else { separator }, name(other)]);
    }
    write_members(sdl, list(definition.get(members)), [" {\n", "}"]);
    sdl.push('\n');
}

/// Fields, arguments and enum values differ only in what they lack.
fn write_members(sdl: &mut String, members: &[Value], [open, close]: [&str; 2]) {
    if members.is_empty() {
        return;
    }
    sdl.push_str(open);
    for member in members {
        write_description(sdl, member);
        sdl.push_str(name(member));
        write_members(sdl, list(member.get("args")), ["(", ")"]);
        if let Some(ty) = member.get("type") {
            sdl.extend([": ", &type_text(ty)]);
        }
        if let Some(default) = member["defaultValue"].as_str().filter(|s| is_constant(s)) {
            sdl.extend([" = ", default]);
        }
        if member["isDeprecated"] == true {
            sdl.push_str(" @deprecated");
        }
        sdl.push('\n');
    }
    sdl.push_str(close);
}

/// Servers print the defaults of custom scalars as JSON, or as their own language does.
fn is_constant(text: &str) -> bool {
    super::types::parse(format!("input A{{a:A={text}\n}}")).is_ok()
}

fn type_text(ty: &Value) -> String {
    match ty["kind"].as_str() {
        Some("NON_NULL") => format!("{}!", type_text(&ty["ofType"])),
        Some("LIST") => format!("[{}]", type_text(&ty["ofType"])),
        _ => name(ty).to_owned(),
    }
}

/// A JSON string is a GraphQL string.
fn write_description(sdl: &mut String, item: &Value) {
    if item["description"]
        .as_str()
        .is_some_and(|text| !text.is_empty())
    {
        sdl.extend([&item["description"].to_string(), " "]);
    }
}

fn name(item: &Value) -> &str {
    item["name"].as_str().unwrap_or_default()
}
