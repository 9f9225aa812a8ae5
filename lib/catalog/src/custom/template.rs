//! The `arguments` of a declarative tool.

use serde_json::Value;

pub struct Template(Value);

impl Template {
    pub(super) fn new(arguments: Value) -> Result<Self, String> {
        match arguments.is_object() {
            true => Ok(Self(arguments)),
            false => Err("it must map the operation's arguments to values".into()),
        }
    }

    /// The arguments of the target. Values from `input` are never read as placeholders.
    pub fn fill(&self, input: &Value) -> Value {
        fill(&self.0, input).unwrap_or_default()
    }
}

/// As in reShapr, a placeholder is a whole string, lists are sent as they are, and what `input`
/// lacks is left out.
fn fill(template: &Value, input: &Value) -> Option<Value> {
    if let Value::Object(members) = template {
        let filled = |(name, member): (&String, _)| Some((name.clone(), fill(member, input)?));
        return Some(members.iter().filter_map(filled).collect());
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
