//! Tells media types apart.

/// In the order in which they are preferred for a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Json,
    MergePatch,
    OtherJson,
    /// `*/*` or `application/*`.
    Any,
    Form,
    Multipart,
    JsonPatch,
    Yaml,
    Text,
    Binary,
}

impl Kind {
    pub fn of(media_type: &str) -> Self {
        let essence = media_type
            .split(';')
            .next()
            .unwrap_or_default()
            .trim()
            .to_ascii_lowercase();
        let (top, sub) = essence.split_once('/').unwrap_or(("", &essence));
        match (top, sub, sub.rsplit('+').next().unwrap_or_default()) {
            ("application", "json", _) => Self::Json,
            (_, "merge-patch+json", _) => Self::MergePatch,
            (_, "json-patch+json", _) => Self::JsonPatch,
            ("*" | "application", "*" | "*+json", _) => Self::Any,
            (_, _, "json") => Self::OtherJson,
            (_, sub, _) if sub.starts_with("x-amz-json") => Self::OtherJson,
            (_, "x-www-form-urlencoded", _) => Self::Form,
            ("multipart", ..) => Self::Multipart,
            (_, _, "yaml" | "x-yaml") => Self::Yaml,
            ("image", ..) => Self::Binary,
            ("text", ..)
            | (_, _, "xml" | "x-ndjson" | "ndjson" | "jsonl" | "graphql" | "sql" | "sdp" | "jwt") => {
                Self::Text
            }
            _ => Self::Binary,
        }
    }

    pub fn is_json(self) -> bool {
        matches!(
            self,
            Self::Json | Self::MergePatch | Self::OtherJson | Self::Any | Self::JsonPatch
        )
    }
}
