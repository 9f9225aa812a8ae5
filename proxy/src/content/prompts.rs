//! `prompts/get`.

use std::collections::HashMap;

use rmcp::ErrorData;
use serde_json::{Map, Value, json};
use toolgate_catalog::content::Prompt;
use toolgate_crds::PromptArgument;

use super::{Asked, invalid, success};
use crate::{
    asking::{Dialogue, Method, Pause, Question},
    dispatch::{self, Served},
    rpc::required,
};

pub fn find<'a>(asked: Asked<'a>, name: &str) -> Result<&'a Prompt, ErrorData> {
    (asked.content().prompt(name)).ok_or_else(|| invalid("Unknown prompt"))
}

pub async fn get(asked: Asked<'_>) -> Result<Served, ErrorData> {
    let params = &asked.request.params;
    let prompt = find(asked, required(&params.name, "name")?)?;
    let sent = params.arguments.map_or("{}", |raw| raw.get());
    let sent = serde_json::from_str(sent)
        .map_err(|_| invalid("params.arguments must be an object of strings"))?;
    let mut given = as_text(sent)?;
    if let Some(interim) = ask(asked, prompt, &mut given).await? {
        return Ok(interim);
    }
    let mut messages = prompt.messages(&given).map_err(invalid)?;
    for message in &mut messages {
        asked.revision.adapt(&mut message["content"]);
    }
    let mut reply = asked.reply();
    if let Some(description) = &prompt.description {
        reply.field("description", description);
    }
    reply.field("messages", &messages);
    Ok(success(reply.finish()))
}

/// MCP has only strings, but some clients send a number as a number.
fn as_text(arguments: Map<String, Value>) -> Result<HashMap<String, String>, ErrorData> {
    let text = |(name, value)| match value {
        Value::Null => None,
        Value::String(text) => Some(Ok((name, text))),
        Value::Bool(_) | Value::Number(_) => Some(Ok((name, value.to_string()))),
        _ => Some(Err(invalid("The arguments of a prompt must be strings"))),
    };
    arguments.into_iter().filter_map(text).collect()
}

/// Asks the user for the missing arguments that have a question. Gives a response if that ends
/// this request.
async fn ask(
    asked: Asked<'_>,
    prompt: &Prompt,
    given: &mut HashMap<String, String>,
) -> Result<Option<Served>, ErrorData> {
    let is_open = |each: &&PromptArgument| each.ask.is_some() && !given.contains_key(&each.name);
    let open = Vec::from_iter(prompt.arguments.iter().filter(is_open));
    if open.is_empty() {
        return Ok(None);
    }
    let (context, id) = (asked.context, asked.id);
    let mut dialogue = Dialogue::resume(context, asked.request, asked.revision)?;
    while dialogue.can_ask(Method::Elicit) {
        if let Some(mut answer) = dialogue.answer(form(&open)) {
            if answer["action"] == "accept"
                && let Value::Object(mut filled) = answer["content"].take()
            {
                filled.retain(|name, _| open.iter().any(|each| each.name == *name));
                given.extend(as_text(filled)?);
            }
            break;
        }
        return Ok(Some(match dialogue.pause(context, Value::Null).await {
            Pause::Answered => continue,
            Pause::InputRequired(required) => {
                dispatch::input_required(context, id, asked.revision, required)
            }
            Pause::Refused(status, error) => dispatch::refuse(context, Some(id), status, error),
            Pause::Failed(failure) => asked.fail(failure)?,
        }));
    }
    Ok(None)
}

fn form(arguments: &[&PromptArgument]) -> Question {
    let field = |argument: &&PromptArgument| {
        let title = argument.title.as_ref().unwrap_or(&argument.name);
        let description = argument.description.as_ref().or(argument.ask.as_ref());
        let schema = json!({"type": "string", "title": title, "description": description});
        (argument.name.clone(), schema)
    };
    let questions = Vec::from_iter(arguments.iter().filter_map(|each| each.ask.as_deref()));
    let needed = arguments.iter().filter(|each| each.required);
    let schema = json!({
        "type": "object",
        "properties": Map::from_iter(arguments.iter().map(field)),
        "required": Vec::from_iter(needed.map(|each| &each.name)),
    });
    Question {
        key: "arguments".into(),
        method: Method::Elicit,
        params: json!({"message": questions.join("\n"), "requestedSchema": schema}),
    }
}
