//! JSON Pointers (RFC 6901).

use super::MAX_DEPTH;

pub type Pointer = Vec<Segment>;

#[derive(Clone, Debug, PartialEq)]
pub struct Segment {
    pub key: String,
    /// What it means in an array, if it is a number without leading zeros.
    pub index: Option<usize>,
}

pub fn parse(text: &str) -> Result<Pointer, String> {
    let mut segments = text.split('/');
    if segments.next() != Some("") {
        return Err(format!(
            "{text:?} is not a JSON Pointer; it must start with /, as in /items/id"
        ));
    }
    let pointer: Option<Pointer> = segments.map(segment).collect();
    match pointer {
        Some(pointer) if pointer.len() <= MAX_DEPTH => Ok(pointer),
        Some(_) => Err(format!("a pointer may have {MAX_DEPTH} segments")),
        None => Err(format!(
            "{text:?} is not a JSON Pointer; write ~0 for a ~ and ~1 for a / within a key"
        )),
    }
}

fn segment(text: &str) -> Option<Segment> {
    let mut escapes = text.split('~').skip(1);
    escapes
        .all(|rest| rest.starts_with(['0', '1']))
        .then(|| Segment {
            key: text.replace("~1", "/").replace("~0", "~"),
            index: (text.parse().ok()).filter(|index: &usize| index.to_string() == text),
        })
}

/// What is left of a path within the member `key`, if it leads there.
pub fn within_member<'a>(path: &'a [Segment], key: &str) -> Option<&'a [Segment]> {
    let (first, rest) = path.split_first()?;
    (first.key == key).then_some(rest)
}
