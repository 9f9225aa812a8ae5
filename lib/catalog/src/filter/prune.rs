//! `jsonRetain` and `compact`. Each is one pass from text to text, which builds no tree.

use super::{
    FilterError,
    cursor::{Cursor, Kind, unquote},
    pointer::{Pointer, Segment, within_member},
};

/// Keeps what `paths` lead to, and the objects and arrays on the way there.
pub fn retain(json: &str, paths: &[Pointer]) -> Result<String, FilterError> {
    let mut pruner = Pruner {
        paths: paths.iter().map(Vec::as_slice).collect(),
        ..Pruner::default()
    };
    Cursor::over(json, |cursor| pruner.select(cursor, 0))?;
    match pruner.out {
        some if !some.is_empty() => Ok(some),
        _ if json.trim_ascii() == "null" => Ok("null".into()),
        _ => Err(FilterError::NoMembers),
    }
}

/// Drops white space and, with `compact`, empty values.
pub fn rewrite(json: &str, compact: bool) -> Result<String, FilterError> {
    let mut pruner = Pruner {
        out: String::with_capacity(json.len()),
        compact,
        ..Pruner::default()
    };
    Cursor::over(json, |cursor| pruner.copy(cursor))?;
    Ok(pruner.out)
}

/// Each value is written first, and taken back if it turns out not to be wanted.
#[derive(Default)]
struct Pruner<'p> {
    out: String,
    compact: bool,
    /// A stack: for each value that is being read, the rest of every path that leads into it.
    paths: Vec<&'p [Segment]>,
}

impl<'p> Pruner<'p> {
    /// Writes what the paths from `first` on keep of the next value, and says if they found any.
    fn select(&mut self, cursor: &mut Cursor, first: usize) -> Result<bool, FilterError> {
        if self.paths[first..].iter().any(|path| path.is_empty()) {
            return self.copy(cursor).map(|_| true);
        }
        match cursor.kind() {
            Kind::Scalar => cursor.value().map(|_| false),
            Kind::Object => {
                self.out.push('{');
                cursor.members(|cursor, written| {
                    let (key, start) = (unquote(written)?, self.out.len());
                    let step = |path| within_member(path, &key);
                    let found = self.descend(cursor, first, Some(written), step)?;
                    self.settle(start, found);
                    Ok(())
                })?;
                Ok(self.close('}'))
            }
            Kind::Array => {
                self.out.push('[');
                let mut at = 0;
                cursor.elements(|cursor| {
                    let start = self.out.len();
                    self.descend(cursor, first, None, |path| match path[0].index {
                        Some(index) => (index == at).then(|| &path[1..]),
                        None => Some(path),
                    })?;
                    // An object without the wanted members still counts as an element.
                    self.settle(start, self.out.len() > start);
                    at += 1;
                    Ok(())
                })?;
                self.close(']');
                Ok(true)
            }
        }
    }

    /// Selects within a member or an element, by the paths that `step` lets into it.
    fn descend(
        &mut self,
        cursor: &mut Cursor,
        first: usize,
        key: Option<&str>,
        step: impl Fn(&'p [Segment]) -> Option<&'p [Segment]>,
    ) -> Result<bool, FilterError> {
        let end = self.paths.len();
        for at in first..end {
            if let Some(rest) = step(self.paths[at]) {
                self.paths.push(rest);
            }
        }
        if self.paths.len() == end {
            return cursor.value().map(|_| false);
        }
        if let Some(key) = key {
            self.key(key);
        }
        let found = self.select(cursor, end);
        self.paths.truncate(end);
        found
    }

    /// Writes the next value, and says if it is one to keep.
    fn copy(&mut self, cursor: &mut Cursor) -> Result<bool, FilterError> {
        let has_content = match cursor.kind() {
            Kind::Scalar => {
                let scalar = cursor.value()?;
                self.out.push_str(scalar);
                !matches!(scalar, "null" | "\"\"")
            }
            Kind::Object => {
                self.out.push('{');
                cursor.members(|cursor, key| {
                    let start = self.out.len();
                    self.key(key);
                    self.copy(cursor).map(|keep| self.settle(start, keep))
                })?;
                self.close('}')
            }
            Kind::Array => {
                self.out.push('[');
                cursor.elements(|cursor| {
                    let start = self.out.len();
                    self.copy(cursor).map(|keep| self.settle(start, keep))
                })?;
                self.close(']')
            }
        };
        Ok(has_content || !self.compact)
    }

    fn key(&mut self, written: &str) {
        self.out.push_str(written);
        self.out.push(':');
    }

    /// Ends the member or element that begins at `start`, or takes it back.
    fn settle(&mut self, start: usize, keep: bool) {
        match keep {
            true => self.out.push(','),
            false => self.out.truncate(start),
        }
    }

    /// Says whether the object or array holds anything.
    fn close(&mut self, bracket: char) -> bool {
        let has_content = self.out.ends_with(',');
        if has_content {
            self.out.pop();
        }
        self.out.push(bracket);
        has_content
    }
}
