//! Respells the paths that generators copy from a web framework's routes.

use std::collections::HashSet;

use super::documents::Node;

/// Writes `:id`, `{id:[0-9]+}`, `{+id}` and the like as `{id}` where that is a path parameter,
/// and drops `{?a,b}`, which only repeats the query parameters.
pub fn respell(path: &str, parameters: &[Node]) -> String {
    let declared: HashSet<_> = (parameters.iter())
        .filter(|parameter| parameter.value["in"] == "path")
        .filter_map(|parameter| parameter.text("name"))
        .collect();
    let (mut respelled, mut rest) = (String::new(), path);
    while let Some((before, inside, after)) = split_at_braces(rest) {
        respelled.push_str(before);
        let bare = leading_name(inside.trim_start_matches(['+', '*', ' ']));
        if !declared.contains(inside) && declared.contains(bare) {
            respelled.extend(["{", bare, "}"]);
        } else if !inside.starts_with(['?', '&']) {
            respelled.extend(["{", inside, "}"]);
        }
        rest = after;
    }
    respelled.push_str(rest);

    let segment = |segment: &str| match segment.strip_prefix(':') {
        Some(rest) if declared.contains(leading_name(rest)) => {
            let (name, suffix) = rest.split_at(leading_name(rest).len());
            format!("{{{name}}}{suffix}")
        }
        _ => segment.to_owned(),
    };
    Vec::from_iter(respelled.split('/').map(segment)).join("/")
}

fn leading_name(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-'));
    &text[..end.unwrap_or(text.len())]
}

/// What is before, inside and after the first pair of braces, which may hold others.
fn split_at_braces(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once('{')?;
    let mut depth = 1;
    let end = rest.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    })?;
    Some((before, &rest[..end], &rest[end + 1..]))
}
