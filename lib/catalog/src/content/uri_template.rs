//! The part of RFC 6570 that can be read backwards: `{name}`, `{+name}` and a last `{?a,b}`.
//!
//! A URI gives values, which then fill in a URL. They are decoded once and encoded again, so that
//! none can lead out of its place in that URL.

use std::collections::HashMap;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use regex::Regex;

use super::MAX_URI_BYTES;
use crate::request::{climbs, component, literal};

/// What a client may encode in a URI that it was given, since no URI can hold it.
const UNSAFE: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// The one spelling that `é a`, `%c3%a9 a` and `%C3%A9%20a` share.
pub fn canonical(uri: &str) -> String {
    let mut uri = utf8_percent_encode(uri, UNSAFE).to_string();
    for at in 0..uri.len() {
        if let Some(escape) = uri.get_mut(at..at + 3)
            && let [b'%', high, low] = escape.as_bytes()
            && high.is_ascii_hexdigit()
            && low.is_ascii_hexdigit()
        {
            escape.make_ascii_uppercase();
        }
    }
    uri
}

#[derive(Debug)]
pub struct UriTemplate(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Literal(String),
    /// `{name}`, or `{+name}`, which spans segments.
    Variable {
        name: String,
        spans: bool,
    },
    /// Parameters that may each be left out.
    Query(Vec<String>),
}

#[derive(Debug, PartialEq)]
pub struct Variable {
    pub text: String,
    spans: bool,
}

pub type Variables<'a> = HashMap<&'a str, Variable>;

/// A template that URIs are matched against.
pub struct Pattern {
    pub template: UriTemplate,
    regex: Regex,
}

impl UriTemplate {
    /// No cause repeats the text, which may hold a credential.
    pub fn parse(mut text: &str) -> Result<Self, String> {
        if text.len() > MAX_URI_BYTES {
            return Err(format!("it is longer than {MAX_URI_BYTES} bytes"));
        }
        let mut pieces = Vec::new();
        while let Some((before, rest)) = text.split_once('{') {
            let (expression, after) = rest.split_once('}').ok_or("it has a `{` without a `}`")?;
            let piece = match expression.strip_prefix('?') {
                Some(names) if after.is_empty() => {
                    Piece::Query(names.split(',').map(name).collect::<Result<_, _>>()?)
                }
                _ => Piece::Variable {
                    name: name(expression.strip_prefix('+').unwrap_or(expression))?,
                    // Both MCP's and reShapr's documentation write `{path}` for a whole path.
                    spans: expression.starts_with('+') || expression == "path",
                },
            };
            pieces.extend([Piece::Literal(before.into()), piece]);
            text = after;
        }
        pieces.push(Piece::Literal(text.into()));
        Ok(Self(pieces))
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|piece| match piece {
            Piece::Literal(_) => &[],
            Piece::Variable { name, .. } => std::slice::from_ref(name),
            Piece::Query(names) => names.as_slice(),
        })
    }

    /// The text around the variables, in order. The first and the last may be empty.
    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Literal(text) => Some(text.as_str()),
            _ => None,
        })
    }

    /// Fills it with values that no API has as a fixed segment. Fails if no values could make it
    /// a usable URL.
    pub fn sample(&self) -> Result<String, String> {
        let sample = || Variable {
            text: "{}".into(),
            spans: false,
        };
        let variables = self.names().map(|name| (name.as_str(), sample()));
        let filled = self.fill(&variables.collect());
        filled.map_err(|cause| cause.to_lowercase())
    }

    /// Only what the URI's own template lets span segments does so here. The error is for the caller.
    pub fn fill(&self, variables: &Variables) -> Result<String, String> {
        let mut url = String::new();
        for piece in &self.0 {
            let in_query = url.contains('?');
            match piece {
                // The brackets of an IPv6 host are not to be encoded.
                Piece::Literal(text) if url.is_empty() && text.contains("://[") => {
                    url.push_str(text);
                }
                Piece::Literal(text) => url.push_str(&literal(text)),
                Piece::Variable { name, .. } => match variables.get(name.as_str()) {
                    Some(variable) if !in_query => url.push_str(&variable.as_path(name)?),
                    Some(variable) => url.push_str(&component(&variable.text)),
                    None if in_query => {}
                    None => return Err(format!("The URI lacks {name}")),
                },
                Piece::Query(names) => {
                    for name in names {
                        if let Some(variable) = variables.get(name.as_str()) {
                            let separator = if url.contains('?') { "&" } else { "?" };
                            url.extend([separator, name, "=", &component(&variable.text)]);
                        }
                    }
                }
            }
        }
        // Values and the text beside them can form such a segment together. Some servers decode a
        // path before they resolve it, so `a%2F..` counts too.
        let path = url.split('?').next().unwrap_or_default();
        let path = percent_decode_str(path).decode_utf8_lossy();
        if climbs(&path) || path.split(['/', '\\']).any(|segment| segment == ".") {
            return Err("A path cannot have a `.` or `..` segment".into());
        }
        Ok(url)
    }
}

fn name(text: &str) -> Result<String, String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
    if text.is_empty() || text.starts_with('.') || !text.chars().all(is_allowed) {
        let forms = "{name}, {+name} for several segments, or {?a,b} at the end";
        return Err(format!("write a variable as {forms}"));
    }
    Ok(text.into())
}

impl Variable {
    fn decode(encoded: &str, spans: bool) -> Option<Self> {
        let text = percent_decode_str(encoded).decode_utf8().ok()?.into();
        Some(Self { text, spans })
    }

    fn as_path(&self, name: &str) -> Result<String, String> {
        let segments = Vec::from_iter(self.text.split(|c| self.spans && c == '/').map(component));
        if segments.iter().any(|each| each.is_empty()) || self.text.contains(char::is_control) {
            let rule = "so it cannot have an empty segment or a control character";
            return Err(format!("{name} is part of a path, {rule}"));
        }
        Ok(segments.join("/"))
    }
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut template = UriTemplate::parse(text)?;
        let mut names = Vec::from_iter(template.names());
        names.sort();
        if let Some([twice, _]) = names.array_windows().find(|[one, next]| one == next) {
            return Err(format!("it has the variable {twice} twice"));
        }
        let (mut pattern, mut in_query) = (String::from("^"), false);
        for piece in &mut template.0 {
            match piece {
                Piece::Literal(text) => {
                    *text = canonical(text);
                    in_query |= text.contains('?');
                    pattern.push_str(&regex::escape(text));
                }
                Piece::Variable { .. } if in_query => pattern.push_str("([^&#]*)"),
                Piece::Variable { spans: true, .. } => pattern.push_str("([^?#]+)"),
                Piece::Variable { .. } => pattern.push_str("([^/?#]+)"),
                Piece::Query(_) if in_query => return Err("it starts a query twice".into()),
                Piece::Query(_) => pattern.push_str(r"(?:\?([^#]*))?"),
            }
        }
        let regex = Regex::new(&(pattern + "$")).or(Err("it has too many variables"))?;
        Ok(Self { template, regex })
    }

    /// `uri` is [`canonical`].
    pub fn read(&self, uri: &str) -> Option<Variables<'_>> {
        // This rules out most templates far sooner than their expressions would.
        let mut literals = self.template.literals();
        let rest = uri.strip_prefix(literals.next()?)?;
        literals.try_fold(rest, |rest, text| Some(rest.split_once(text)?.1))?;

        let captures = self.regex.captures(uri)?;
        let mut captured = (captures.iter().skip(1)).map(|text| text.map_or("", |m| m.as_str()));
        let mut variables = Variables::new();
        for piece in &self.template.0 {
            match piece {
                Piece::Literal(_) => {}
                Piece::Variable { name, spans } => {
                    variables.insert(name, Variable::decode(captured.next()?, *spans)?);
                }
                Piece::Query(names) => {
                    for pair in captured.next()?.split('&').filter(|pair| !pair.is_empty()) {
                        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
                        let name = names.iter().find(|each| *each == name)?;
                        let value = Variable::decode(value, false)?;
                        if variables.insert(name, value).is_some() {
                            return None;
                        }
                    }
                }
            }
        }
        Some(variables)
    }
}
