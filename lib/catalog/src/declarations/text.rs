//! Puts a description's text into TypeScript, where it must stay text.

use crate::text::UniqueNames;

/// Type names that declarations use themselves.
const RESERVED: [&str; 4] = ["Record", "Promise", "ToolResult", "Types"];
const MAX_NAME_BYTES: usize = 80;

pub fn string_literal(text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    json.replace('\u{2028}', "\\u2028")
        .replace('\u{2029}', "\\u2029")
}

/// The name of a property or method, quoted unless it is a plain identifier.
pub fn member_name(name: &str) -> String {
    let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '$');
    // A bare `new(…)` would declare a constructor.
    if is_identifier && name != "new" {
        name.to_owned()
    } else {
        string_literal(name)
    }
}

/// A doc comment on a line of its own, or nothing for no text.
pub fn comment(text: &str, indent: usize) -> String {
    if text.is_empty() {
        return String::new();
    }
    let one_line = text.replace(|c: char| c.is_control() || c.is_whitespace(), " ");
    // The compiler obeys `@ts-expect-error` and its kin even in a doc comment.
    let inert = one_line.replace("*/", "*\\/").replace("@ts-", "@ ts-");
    format!("{:indent$}/** {inert} */\n", "")
}

/// Hands out type names, each once.
pub struct TypeNames(UniqueNames);

impl Default for TypeNames {
    fn default() -> Self {
        let mut names = UniqueNames::default();
        for name in RESERVED {
            names.reserve(name);
        }
        Self(names)
    }
}

impl TypeNames {
    /// `io.k8s.api.apps.v1.Deployment` is `Deployment`, unless that is taken.
    pub fn for_definition(&mut self, name: &str) -> String {
        let last = name
            .rsplit('.')
            .next()
            .filter(|last| last.starts_with(char::is_uppercase));
        let short = last.map(pascal_case).filter(|short| self.0.reserve(short));
        short.unwrap_or_else(|| self.claim(name))
    }

    pub fn claim(&mut self, wanted: &str) -> String {
        self.0.claim(&pascal_case(wanted))
    }
}

fn pascal_case(text: &str) -> String {
    let mut name = String::new();
    for part in text.split(|c: char| !c.is_ascii_alphanumeric()) {
        let (first, rest) = part.split_at(part.len().min(1));
        name += &first.to_ascii_uppercase();
        name += rest;
    }
    name.truncate(MAX_NAME_BYTES);
    if name.starts_with(char::is_alphabetic) {
        name
    } else {
        format!("Type{name}")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_comment_ends_only_at_its_end(text in "[*/\\\\a \n\r\u{2028}]{1,12}") {
            let written = comment(&text, 0);
            prop_assert_eq!(written.find("*/"), Some(written.len() - 3));
            prop_assert_eq!(written.matches(['\n', '\r', '\u{2028}']).count(), 1);
        }

        #[test]
        fn type_names_are_distinct_identifiers(wanted in prop::collection::vec("[aA2._é-]{0,3}", 20)) {
            let mut names = TypeNames::default();
            let mut seen = std::collections::HashSet::new();
            for name in wanted.iter().map(|name| names.for_definition(name)) {
                prop_assert_eq!(&member_name(&name), &name);
                prop_assert!(seen.insert(name));
            }
        }
    }
}
