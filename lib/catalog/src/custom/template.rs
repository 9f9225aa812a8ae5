//! The `arguments` of a declarative tool.

use serde_json::Value;

use super::Contract;
use crate::schema::Object;

pub struct Template(Object);

impl Template {
    pub(super) fn new(arguments: Value) -> Result<Self, String> {
        match arguments {
            Value::Object(arguments) => Ok(Self(arguments)),
            _ => Err("it must map the operation's arguments to values".into()),
        }
    }

    /// With its placeholders.
    pub(crate) fn written(&self) -> &Object {
        &self.0
    }

    /// Finds a placeholder that no call would fill, so that its argument would never be sent.
    pub(super) fn check(&self, input: &Contract) -> Result<(), String> {
        let mut values = Vec::from_iter(self.0.values());
        while let Some(value) = values.pop() {
            values.extend(value.as_object().into_iter().flat_map(|map| map.values()));
            let Some(path) = placeholder(value) else {
                continue;
            };
            match path.split_once('.').unwrap_or((path, "")) {
                (first, _) if input.names(path) || input.names(first) => {}
                ("input", name) if !name.is_empty() => {
                    return Err(format!("write ${{{name}}} in place of ${{{path}}}"));
                }
                _ if input.takes_only_what_it_names() => {
                    return Err(format!("${{{path}}} is not in the tool's input schema"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The arguments of the target. Values from `input` are never read as placeholders.
    pub fn fill(&self, input: &Value) -> Value {
        fill_members(&self.0, input)
    }
}

fn fill_members(members: &Object, input: &Value) -> Value {
    let filled = |(name, member): (&String, _)| Some((name.clone(), fill(member, input)?));
    members.iter().filter_map(filled).collect()
}

/// As in reShapr, a placeholder is a whole string, lists are sent as they are, and what `input`
/// lacks is left out.
fn fill(template: &Value, input: &Value) -> Option<Value> {
    if let Value::Object(members) = template {
        return Some(fill_members(members, input));
    }
    let Some(path) = placeholder(template) else {
        return Some(template.clone());
    };
    let nested = || path.split('.').try_fold(input, |value, key| value.get(key));
    input.get(path).or_else(nested).cloned()
}

fn placeholder(template: &Value) -> Option<&str> {
    let path = template.as_str()?.strip_prefix("${")?.strip_suffix('}')?;
    Some(path).filter(|path| !path.contains('}'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_whole_strings_outside_lists_are_placeholders() {
        let template = json!({
            "id": "${n}", "in": {"city": "${to.city}", "gone": "${none}"}, "whole": "${to}",
            "text": "id-${n}", "two": "${n}-${n}", "list": ["${n}"], "fixed": 1,
        });
        let input = json!({"n": 7, "to": {"city": "${n}"}, "extra": true});
        assert_eq!(
            Template::new(template).unwrap().fill(&input),
            json!({
                "id": 7, "in": {"city": "${n}"}, "whole": {"city": "${n}"},
                "text": "id-${n}", "two": "${n}-${n}", "list": ["${n}"], "fixed": 1,
            })
        );
    }
}
