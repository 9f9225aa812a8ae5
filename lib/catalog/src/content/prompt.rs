//! A prompt, and its messages for given arguments.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use serde_json::{Value, json};
use toolgate_crds::{Json, PromptArgument, Role};

use super::{
    Fault, checked_meta, listed,
    placeholders::{Filler, MAX_NAME_BYTES},
    resource::decode_base64,
};

pub struct Prompt {
    pub description: Option<String>,
    pub arguments: Vec<PromptArgument>,
    messages: Vec<(Role, Value)>,
    pub(super) definition: Value,
}

impl Prompt {
    pub(super) fn new(name: &str, entry: &toolgate_crds::Prompt) -> Result<Self, Fault> {
        if name.is_empty() {
            return Err(Fault::whole("a prompt needs a name"));
        }
        checked_meta(&entry.meta)?;
        let mut messages = Vec::new();
        match (&entry.result, entry.messages.is_empty()) {
            (Some(text), true) => messages.push((Role::User, text_block(text))),
            (None, false) => {}
            _ => return Err(Fault::whole("give either result or messages")),
        }
        for (position, message) in entry.messages.iter().enumerate() {
            let fault = |cause| Fault::of(format!("messages[{position}].content"), cause);
            let block = block(&message.content).map_err(fault)?;
            messages.push((message.role.unwrap_or_default(), block));
        }
        let mut names = HashSet::new();
        for (position, PromptArgument { name, .. }) in entry.arguments.iter().enumerate() {
            let fault = |cause| Fault::of(format!("arguments[{position}].name"), cause);
            if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains('}') {
                let cause = format!("must have 1 to {MAX_NAME_BYTES} bytes, and no `}}`");
                return Err(fault(cause));
            }
            if !names.insert(name) {
                return Err(fault(format!("{name} is declared twice")));
            }
        }
        let mut definition = listed(json!({"name": name}), entry);
        if !entry.arguments.is_empty() {
            let shown = |argument| listed(json!({"name": null, "required": false}), argument);
            definition["arguments"] = entry.arguments.iter().map(shown).collect();
        }
        Ok(Self {
            description: entry.description.clone(),
            arguments: entry.arguments.clone(),
            messages,
            definition,
        })
    }

    /// MCP's prompt messages. The error is for the caller.
    pub fn messages(&self, given: &HashMap<String, String>) -> Result<Vec<Value>, String> {
        let missing = self.arguments.iter().filter(|argument| argument.required);
        let missing = missing.map(|argument| argument.name.as_str());
        let missing = Vec::from_iter(missing.filter(|name| !given.contains_key(*name)));
        if !missing.is_empty() {
            let names = missing.join(", ");
            return Err(format!("Required arguments are missing: {names}"));
        }
        let mut filler = Filler::new(|name| match given.get(name) {
            Some(value) => Some(Cow::from(value)),
            None => self.argument(name).map(|_| Cow::from("")),
        });
        let message = |(role, block): &(Role, Value)| {
            let mut message = json!({"role": role, "content": block});
            fill(&mut message["content"], &mut |text| filler.fill(text))?;
            Ok(message)
        };
        self.messages.iter().map(message).collect()
    }

    pub fn argument(&self, name: &str) -> Option<&PromptArgument> {
        self.arguments.iter().find(|each| each.name == name)
    }
}

fn fill(
    value: &mut Value,
    filled: &mut impl FnMut(&str) -> Result<String, String>,
) -> Result<(), String> {
    match value {
        Value::String(text) => filled(text).map(|filled| *text = filled),
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill(item, filled)),
        Value::Object(fields) => fields.values_mut().try_for_each(|each| fill(each, filled)),
        _ => Ok(()),
    }
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Checks what every client needs of a content block.
fn block(Json(content): &Json) -> Result<Value, String> {
    if let Value::String(text) = content {
        return Ok(text_block(text));
    }
    let needed: &[&str] = match content["type"].as_str() {
        Some("text") => &["/text"],
        Some("image" | "audio") => &["/data", "/mimeType"],
        Some("resource_link") => &["/uri", "/name"],
        Some("resource") if content["resource"].get("blob").is_some() => {
            &["/resource/uri", "/resource/blob"]
        }
        Some("resource") => &["/resource/uri", "/resource/text"],
        _ => {
            let types = "text, image, audio, resource or resource_link";
            return Err(format!("give text, or an object whose type is {types}"));
        }
    };
    let mut block = content.clone();
    for pointer in needed {
        let name = pointer[1..].replace('/', ".");
        let Some(Value::String(text)) = block.pointer_mut(pointer) else {
            return Err(format!("it needs {name}, as text"));
        };
        if matches!(*pointer, "/data" | "/resource/blob") {
            // YAML folds long base64 into lines, which clients refuse.
            text.retain(|c| !c.is_ascii_whitespace());
            decode_base64(text).map_err(|cause| format!("{name} {cause}"))?;
        }
    }
    Ok(block)
}
