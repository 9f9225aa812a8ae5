//! Where the objects of a YAML stream are, and on which line each of their fields is.

use std::{collections::BTreeMap, ops::Range};

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError};

/// Fields deeper than this are in no message, and an inline description has none that matter.
const MAX_DEPTH: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// Bytes of the stream.
    pub range: Range<usize>,
    pub line: usize,
    pub column: usize,
    /// The value, if this is a short scalar.
    pub text: Option<String>,
    pub is_null: bool,
    pub fields: BTreeMap<String, Outline>,
    pub items: Vec<Outline>,
}

/// A collection that has not ended yet.
struct Open {
    node: Outline,
    is_map: bool,
    key: Option<Outline>,
}

impl Outline {
    /// The root of each document.
    pub fn of_stream(text: &str) -> Result<Vec<Self>, ScanError> {
        let mut documents = Vec::new();
        let mut open: Vec<Open> = Vec::new();
        for event in Parser::new_from_str(text) {
            let (event, span) = event?;
            let mut node = Self {
                range: span.byte_range().unwrap_or_default(),
                line: span.start.line(),
                column: span.start.col(),
                ..Self::default()
            };
            match event {
                Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                    let is_map = matches!(event, Event::MappingStart { .. });
                    open.push(Open {
                        node,
                        is_map,
                        key: None,
                    });
                    continue;
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                    let Some(ended) = open.pop() else { continue };
                    let range = ended.node.range.start..node.range.end;
                    node = Self {
                        range,
                        ..ended.node
                    };
                }
                Event::Scalar { value, style, .. } => {
                    let spells_null = matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                    node.is_null = spells_null && matches!(style, ScalarStyle::Plain { .. });
                    node.text = (value.len() < 256).then(|| value.into());
                }
                Event::Alias { .. } => {}
                _ => continue,
            }
            let depth = open.len();
            match open.last_mut() {
                None => documents.push(node),
                Some(_) if depth > MAX_DEPTH => {}
                Some(parent) => parent.add(node),
            }
        }
        Ok(documents)
    }

    pub fn text_of(&self, field: &str) -> Option<&str> {
        self.fields.get(field)?.text.as_deref()
    }

    /// The line of a field such as `spec.secrets[0].name` or `spec.resources[file:///a.md].text`,
    /// or of the nearest one above it.
    pub fn line_of(&self, path: &str) -> usize {
        let (mut node, mut rest) = (self, path);
        if !self.fields.contains_key("spec") {
            rest = path.strip_prefix("spec").unwrap_or(path);
        }
        // The longest step wins, as a key may hold any of these signs.
        while let Some((next, after)) = {
            let path = rest.trim_start_matches([']', '.']);
            let path = path.strip_prefix('[').unwrap_or(path);
            let ends = path.rmatch_indices(['.', '[', ']']).map(|(end, _)| end);
            [path.len()].into_iter().chain(ends).find_map(|end| {
                let (step, after) = path.split_at(end);
                let item = || node.items.get(step.parse::<usize>().ok()?);
                Some((node.fields.get(step).or_else(item)?, after))
            })
        } {
            (node, rest) = (next, after);
        }
        node.line
    }
}

impl Open {
    fn add(&mut self, node: Outline) {
        match self.key.take() {
            Some(Outline { text, line, .. }) => {
                let name = text.unwrap_or_default();
                self.node.fields.insert(name, Outline { line, ..node });
            }
            None if self.is_map => self.key = Some(node),
            None => self.node.items.push(node),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_on_the_line_of_its_key() {
        let text = "# é\n---\n---\nkind: A\nspec:\n  list:\n    - a: 1\n    - b:\n        c: 2\n---\n{kind: B}\n";
        let documents = Outline::of_stream(text).unwrap();
        let [_, a, b] = &documents[..] else {
            panic!("{documents:?}")
        };
        assert_eq!(a.line_of("spec.list[1].b"), 8);
        assert_eq!(a.line_of("spec.absent"), 5);
        assert!(text[a.range.clone()].ends_with("c: 2\n"));
        assert_eq!(&text[b.range.clone()], "{kind: B}");
    }
}
