//! `convertToToon`. The `toon-format` crate decides what needs quotes. Its own encoder rounds long
//! numbers and makes three trees of a document, so the layout is written here and tested against it.

use std::fmt::Write;

use toon_format::{escape_string, is_valid_unquoted_key, needs_quoting};

use super::{
    FilterError,
    cursor::unquote,
    node::{Members, Node, canonical, is_number},
};

pub fn encode(json: &str, max_bytes: usize) -> Result<String, FilterError> {
    let mut writer = Writer {
        out: String::new(),
        max_bytes,
    };
    match &Node::parse(json, usize::MAX)? {
        Node::Text(scalar) => writer.scalar(scalar)?,
        Node::Array(elements) if elements.is_empty() => writer.out.push_str("[]"),
        Node::Array(elements) => writer.array(elements, 0)?,
        Node::Object(members) => match keyed_columns(members) {
            Some(columns) => writer.keyed_table(members, &columns, 0)?,
            None => writer.members(members, 0)?,
        },
    }
    Ok(writer.out)
}

/// A column of a table, or with `inner` columns a group of them.
struct Column<'a> {
    key: &'a str,
    inner: Vec<Column<'a>>,
}

/// `rows` make a table if they are objects with the same keys, whose values are scalars or, in
/// turn, such objects.
fn columns<'a>(rows: impl Iterator<Item = &'a Node<'a>>) -> Option<Vec<Column<'a>>> {
    let objects = rows.map(|row| match row {
        Node::Object(members) if !members.is_empty() => Some(&**members),
        _ => None,
    });
    let rows: Vec<&Members> = objects.collect::<Option<_>>()?;
    let first = *rows.first()?;
    if rows.iter().any(|row| row.len() != first.len()) {
        return None;
    }
    let column = |key: &'a str| {
        let cells: Vec<_> = rows.iter().map(|row| row.get(key)).collect::<Option<_>>()?;
        let inner = match cells.iter().copied().all(is_scalar) {
            true => Vec::new(),
            false => columns(cells.into_iter())?,
        };
        Some(Column { key, inner })
    };
    first.keys().map(|key| column(key)).collect()
}

fn keyed_columns<'a>(members: &'a Members) -> Option<Vec<Column<'a>>> {
    (members.len() > 1).then(|| columns(members.values()))?
}

fn is_scalar(node: &Node) -> bool {
    matches!(node, Node::Text(_))
}

/// A `depth` is that of the line on which a value starts.
struct Writer {
    out: String,
    max_bytes: usize,
}

type Written = Result<(), FilterError>;

impl Writer {
    /// The first member goes on the current line.
    fn members(&mut self, members: &Members, depth: usize) -> Written {
        for (at, (key, value)) in members.iter().enumerate() {
            if at > 0 {
                self.line(depth)?;
            }
            self.key(key);
            match value {
                Node::Text(scalar) => {
                    self.out.push_str(": ");
                    self.scalar(scalar)?;
                }
                Node::Array(elements) if elements.is_empty() => self.out.push_str(": []"),
                Node::Array(elements) => self.array(elements, depth)?,
                Node::Object(inner) if inner.is_empty() => self.out.push(':'),
                Node::Object(inner) => match keyed_columns(inner) {
                    Some(columns) => self.keyed_table(inner, &columns, depth)?,
                    None => {
                        self.out.push(':');
                        self.line(depth + 1)?;
                        self.members(inner, depth + 1)?;
                    }
                },
            }
        }
        Ok(())
    }

    fn array(&mut self, elements: &[Node], depth: usize) -> Written {
        let Some(columns) = columns(elements.iter()) else {
            return self.list(elements, depth);
        };
        _ = write!(self.out, "[{}]", elements.len());
        self.header(&columns);
        self.out.push(':');
        elements.iter().try_for_each(|row| {
            self.line(depth + 1)?;
            self.cells(row, &columns)
        })
    }

    fn keyed_table(&mut self, members: &Members, columns: &[Column], depth: usize) -> Written {
        _ = write!(self.out, "[{}:]", members.len());
        self.header(columns);
        self.out.push(':');
        members.iter().try_for_each(|(key, row)| {
            self.line(depth + 1)?;
            self.key(key);
            self.out.push_str(": ");
            self.cells(row, columns)
        })
    }

    fn list(&mut self, elements: &[Node], depth: usize) -> Written {
        _ = write!(self.out, "[{}]:", elements.len());
        let is_inline = elements.iter().all(is_scalar);
        for (at, element) in elements.iter().enumerate() {
            if is_inline {
                self.out.push(if at == 0 { ' ' } else { ',' });
            } else {
                self.line(depth + 1)?;
                self.out.push_str("- ");
            }
            match element {
                Node::Text(scalar) => self.scalar(scalar)?,
                Node::Array(inner) => self.list(inner, depth + 1)?,
                Node::Object(members) if members.is_empty() => _ = self.out.pop(),
                Node::Object(members) => self.members(members, depth + 2)?,
            }
        }
        Ok(())
    }

    fn header(&mut self, columns: &[Column]) {
        for (at, column) in columns.iter().enumerate() {
            self.out.push(if at == 0 { '{' } else { ',' });
            self.key(column.key);
            self.header(&column.inner);
        }
        if !columns.is_empty() {
            self.out.push('}');
        }
    }

    fn cells(&mut self, row: &Node, columns: &[Column]) -> Written {
        match row {
            Node::Text(scalar) => self.scalar(scalar),
            Node::Object(members) => columns.iter().enumerate().try_for_each(|(at, column)| {
                self.out.push_str(if at == 0 { "" } else { "," });
                self.cells(&members[column.key], &column.inner)
            }),
            Node::Array(_) => unreachable!("a table holds no array"),
        }
    }

    fn scalar(&mut self, json: &str) -> Written {
        if is_number(json) {
            self.out.push_str(&canonical(json));
        } else if json.starts_with('"') {
            let text = unquote(json)?;
            let looks_like_mark = self.out.is_empty() && text.starts_with('\u{feff}');
            self.text(&text, looks_like_mark || needs_quoting(&text, ','));
        } else {
            self.out.push_str(json);
        }
        self.check_size()
    }

    fn key(&mut self, key: &str) {
        self.text(key, !is_valid_unquoted_key(key));
    }

    fn text(&mut self, text: &str, quoted: bool) {
        match quoted {
            true => self.out.extend(["\"", &escape_string(text), "\""]),
            false => self.out.push_str(text),
        }
    }

    fn line(&mut self, depth: usize) -> Written {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("  ", depth));
        self.check_size()
    }

    /// Indentation and exponents can make TOON far longer than its JSON.
    fn check_size(&self) -> Written {
        super::within(&self.out, self.max_bytes)
    }
}
