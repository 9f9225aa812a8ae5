//! What a client has declared that it can be asked.

use rmcp::{ErrorData, model::ErrorCode};
use serde_json::{Value, json, value::RawValue};

use super::Method;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    pub(super) form: bool,
    pub url: bool,
    sampling: bool,
    roots: bool,
}

impl Capabilities {
    /// What it takes to open a link.
    pub const URL: Self = Self {
        form: false,
        url: true,
        sampling: false,
        roots: false,
    };

    pub fn read(declared: Option<&RawValue>) -> Self {
        let declared = declared.and_then(|raw| serde_json::from_str(raw.get()).ok());
        let declared: Value = declared.unwrap_or_default();
        let elicitation = &declared["elicitation"];
        let url = elicitation["url"].is_object();
        Self {
            // A client that names no mode means forms.
            form: elicitation["form"].is_object() || elicitation.is_object() && !url,
            url,
            sampling: declared["sampling"].is_object(),
            roots: declared["roots"].is_object(),
        }
    }

    pub(super) fn needed_for(method: Method, params: &Value) -> Self {
        let is_url = params["mode"] == "url";
        Self {
            form: method == Method::Elicit && !is_url,
            url: method == Method::Elicit && is_url,
            sampling: method == Method::Sample,
            roots: method == Method::Roots,
        }
    }

    pub(super) fn covers(self, needed: Self) -> bool {
        self.form >= needed.form
            && self.url >= needed.url
            && self.sampling >= needed.sampling
            && self.roots >= needed.roots
    }

    pub fn to_json(self) -> Value {
        let mut json = json!({});
        if self.form {
            json["elicitation"]["form"] = json!({});
        }
        if self.url {
            json["elicitation"]["url"] = json!({});
        }
        if self.sampling {
            json["sampling"] = json!({});
        }
        if self.roots {
            json["roots"] = json!({});
        }
        json
    }

    /// The error for a client that lacks these.
    pub fn missing(self, message: String) -> ErrorData {
        let data = json!({"requiredCapabilities": self.to_json()});
        ErrorData::new(
            ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
            message,
            Some(data),
        )
    }
}
