//! A path with variables, filled in so that no value can lead to another route.

use std::mem;

use super::{Location, Parameter, style};
use crate::{ArgumentError, schema::Object};

#[derive(Debug)]
pub struct Template(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Literal(String),
    Variable(String),
}

impl Template {
    /// A query in `path` is kept. A fragment only tells two operations on one path apart.
    pub fn parse(path: &str) -> Result<Self, String> {
        let (mut rest, _) = path.split_once('#').unwrap_or((path, ""));
        if climbs(&percent_encoding::percent_decode_str(rest).decode_utf8_lossy()) {
            return Err("its path holds `..`".into());
        }
        let mut pieces = Vec::new();
        let mut literal = String::from(if rest.starts_with('/') { "" } else { "/" });
        while let Some((before, after)) = rest.split_once('{') {
            let (name, after) = after
                .split_once('}')
                .ok_or("its path has a `{` without a `}`")?;
            literal.push_str(&style::literal(before));
            pieces.extend([
                Piece::Literal(mem::take(&mut literal)),
                Piece::Variable(name.into()),
            ]);
            rest = after;
        }
        pieces.push(Piece::Literal(literal + &style::literal(rest)));
        Ok(Self(pieces))
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Variable(name) => Some(name.as_str()),
            Piece::Literal(_) => None,
        })
    }

    /// The path with `*` for each variable.
    pub fn pattern(&self) -> String {
        let pieces = self.0.iter().map(|piece| match piece {
            Piece::Literal(text) => text.as_str(),
            Piece::Variable(_) => "*",
        });
        pieces.collect()
    }

    pub fn fill(
        &self,
        parameters: &[Parameter],
        arguments: &Object,
    ) -> Result<String, ArgumentError> {
        let mut target = String::with_capacity(128);
        let mut filled = Vec::new();
        for piece in &self.0 {
            let name = match piece {
                Piece::Literal(text) => {
                    target.push_str(text);
                    continue;
                }
                Piece::Variable(name) => name,
            };
            let parameter = parameters
                .iter()
                .find(|p| p.location == Location::Path && p.name == *name);
            let Parameter {
                argument, format, ..
            } = parameter.expect("each variable has a parameter");
            let value = arguments.get(argument).filter(|value| !value.is_null());
            let value = value.ok_or_else(|| ArgumentError::new(argument, "is required"))?;
            let text = format.text(name, value, style::component);
            if !target.contains('?') {
                filled.push((argument, target.len(), text.is_empty()));
            }
            target.push_str(&text);
        }
        for (argument, at, is_empty) in filled {
            let start = target[..at].rfind('/').map_or(0, |slash| slash + 1);
            let segment = target[start..].split(['/', '?']).next().unwrap_or_default();
            // Some servers decode a path before they resolve it, so `a%2F..` counts too.
            let decoded = percent_encoding::percent_decode_str(segment).decode_utf8_lossy();
            if is_empty || segment == "." || climbs(&decoded) {
                let problem =
                    "is part of the path, so it cannot be empty or `.`, or hold a `..` segment";
                return Err(ArgumentError::new(argument, problem));
            }
        }
        Ok(target)
    }
}

pub fn climbs(path: &str) -> bool {
    path.split(['/', '\\'])
        .any(|segment| segment == ".." || segment.starts_with("..;"))
}
