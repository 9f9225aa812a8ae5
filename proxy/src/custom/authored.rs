//! The MCP tool result that a handler returns.

use rmcp::model::ContentBlock;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use toolgate_catalog::Contract;

#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "an object with `content`"
)]
pub struct Authored {
    pub content: Vec<Value>,
    pub structured_content: Option<Value>,
    #[serde(default)]
    pub is_error: bool,
    #[serde(rename = "_meta", default)]
    pub meta: Map<String, Value>,
    /// A filter has made TOON of it: of the texts, and of `structuredContent` under `result`.
    #[serde(skip)]
    pub is_toon: bool,
}

impl Authored {
    /// An error is for the log.
    pub fn read(json: &str, output: Option<&Contract>) -> Result<Self, String> {
        let not_a_result = |why: String| format!("the handler returned no tool result: {why}");
        // serde also reads a struct from an array, and quotes a string that it did not expect.
        if !json.starts_with('{') {
            return Err(not_a_result(
                "it must return an object with `content`".into(),
            ));
        }
        let mut result: Self =
            serde_json::from_str(json).map_err(|why| not_a_result(why.to_string()))?;
        for (number, item) in result.content.iter().enumerate() {
            ContentBlock::deserialize(item)
                .map_err(|why| not_a_result(format!("content[{number}]: {why}")))?;
        }
        // Clients check what an error holds too.
        match (output, &result.structured_content) {
            (Some(output), Some(value)) => {
                output
                    .check(value)
                    .map_err(|why| format!("structuredContent fails outputSchema: {why}"))?;
            }
            (Some(_), None) if !result.is_error => {
                return Err(
                    "the handler has an outputSchema, but returned no structuredContent".into(),
                );
            }
            (None, Some(value)) if !value.is_object() => {
                return Err(not_a_result("structuredContent must be an object".into()));
            }
            _ => {}
        }
        let is_ours =
            |key: &str| key.starts_with("toolgate/") || key.starts_with("io.modelcontextprotocol/");
        result.meta.retain(|key, _| !is_ours(key));
        Ok(result)
    }

    /// What a script gets as `content`: the structured content, or else the text, or else the items.
    pub fn for_script(&self) -> String {
        let texts: Option<Vec<&str>> = self
            .content
            .iter()
            .map(|item| item["text"].as_str())
            .collect();
        match (&self.structured_content, texts) {
            (Some(structured), _) if self.is_toon => structured["result"].to_string(),
            (Some(structured), _) => structured.to_string(),
            (None, Some(texts)) if self.is_toon => json!(texts.join("\n")).to_string(),
            (None, Some(texts)) => texts.join("\n"),
            (None, None) => json!(self.content).to_string(),
        }
    }
}
