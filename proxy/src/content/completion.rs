//! `completion/complete`, from the values that an entry lists.

use rmcp::ErrorData;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{json, value::RawValue};

use super::{Asked, invalid, prompts, success};
use crate::{dispatch::Served, rpc::required};

/// MCP's limit for one answer.
const MAX_VALUES: usize = 100;

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Reference {
    #[serde(rename = "ref/prompt")]
    Prompt { name: String },
    #[serde(rename = "ref/resource")]
    Resource { uri: String },
}

#[derive(Deserialize)]
struct Argument {
    name: String,
    value: String,
}

pub fn complete(asked: Asked) -> Result<Served, ErrorData> {
    let params = &asked.request.params;
    let argument: Argument = parsed(&params.argument, "argument")?;
    let candidates = match parsed(&params.reference, "ref")? {
        Reference::Prompt { name } => prompts::find(asked, &name)?
            .argument(&argument.name)
            .map_or(&[][..], |argument| &argument.completions),
        Reference::Resource { uri } => (asked.content().completions(&uri, &argument.name))
            .ok_or_else(|| invalid("Unknown resource template"))?,
    };
    let typed = argument.value.to_lowercase();
    let place = |value: &String| value.to_lowercase().find(&typed);
    let found = (candidates.iter()).filter_map(|value| Some((place(value)?, value)));
    let mut found = Vec::from_iter(found);
    // Those that start with it come first, and otherwise the author's order holds.
    found.sort_by_key(|(place, _)| *place > 0);
    let values = Vec::from_iter(found.iter().take(MAX_VALUES).map(|(_, value)| value));
    let has_more = found.len() > values.len();
    let mut reply = asked.reply();
    reply.field(
        "completion",
        &json!({"values": values, "total": found.len(), "hasMore": has_more}),
    );
    Ok(success(reply.finish()))
}

fn parsed<T: DeserializeOwned>(raw: &Option<&RawValue>, name: &str) -> Result<T, ErrorData> {
    serde_json::from_str(required(raw, name)?.get())
        .map_err(|error| invalid(format!("params.{name} is not valid: {error}")))
}
