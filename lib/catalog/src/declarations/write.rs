//! Writes shapes as TypeScript, in pieces that an answer is later put together from.

use indexmap::IndexMap;

use super::{
    shape::{Direction, Member, NameId, Named, Shape},
    text::{TypeNames, comment, member_name},
    tidy,
};

/// An alias no longer than this is written in place of its name.
const MAX_TRANSPARENT_BYTES: usize = 40;

/// How many members a type keeps when it is cut for size.
const SKETCH_MEMBERS: usize = 6;

/// The declaration of one tool or one type.
pub struct Piece {
    pub name: String,
    pub brief: String,
    pub documented: String,
    /// What stands for a large object type that there is no room for, if it has simple members.
    pub sketch: Option<String>,
    /// The types that it names, once for each time.
    pub uses: Vec<Use>,
}

#[derive(Clone, Copy)]
pub struct Use {
    /// A position among the pieces of types.
    pub piece: usize,
    /// Set where a tool names it, and not another type.
    pub direction: Option<Direction>,
}

pub struct Writer<'a> {
    named: &'a [Named],
    directional: Vec<bool>,
    names: TypeNames,
    /// The types used so far, with their names: a type that differs by direction is here twice.
    wanted: IndexMap<(NameId, Direction), String>,
    uses: Vec<Use>,
}

#[derive(Clone, Copy)]
struct Style {
    direction: Direction,
    /// The indentation of the current line, if comments are written.
    documented: Option<usize>,
    in_namespace: bool,
}

impl<'a> Writer<'a> {
    pub fn new(named: &'a [Named], names: TypeNames) -> Self {
        let directional = tidy::directional(named);
        Self {
            named,
            directional,
            names,
            wanted: IndexMap::new(),
            uses: Vec::new(),
        }
    }

    pub fn tool(&mut self, name: &str, doc: &str, input: &Shape, output: &Shape) -> Piece {
        self.piece(name, doc, |writer, documented| {
            let style = |direction| Style {
                direction,
                documented,
                in_namespace: false,
            };
            let input = match input {
                Shape::Object(members, None) if members.is_empty() => {
                    "Record<string, never> | void".to_owned()
                }
                Shape::Object(members, _) if members.iter().all(|member| !member.required) => {
                    writer.shape(input, style(Direction::Input)) + " | void"
                }
                _ => writer.shape(input, style(Direction::Input)),
            };
            let result = match output {
                Shape::Any => String::new(),
                _ => format!("<{}>", writer.shape(output, style(Direction::Output))),
            };
            format!(
                "  {}(input: {input}): ToolResult{result};\n",
                member_name(name)
            )
        })
    }

    /// Every type that the tools written so far lead to.
    pub fn types(mut self) -> Vec<Piece> {
        let mut pieces = Vec::new();
        while let Some((&(id, direction), name)) = self.wanted.get_index(pieces.len()) {
            let (name, named) = (name.clone(), &self.named[id]);
            let piece = self.piece(&name, &named.notes.doc, |writer, documented| {
                let style = Style {
                    direction,
                    documented,
                    in_namespace: true,
                };
                format!("  type {name} = {};\n", writer.shape(&named.shape, style))
            });
            let sketch = self.sketch(&named.shape, direction);
            let sketch = sketch.map(|shape| format!("  type {name} = {shape};\n"));
            pieces.push(Piece { sketch, ..piece });
        }
        pieces
    }

    /// The simple members with the shortest names, which tend to be the main ones: `id`, `title`.
    fn sketch(&mut self, shape: &Shape, direction: Direction) -> Option<String> {
        let Shape::Object(members, _) = shape else {
            return None;
        };
        let is_simple = |member: &&Member| {
            let shape = self.see_through(&member.shape);
            let is_atom = |shape: &Shape| matches!(shape, Shape::Atom(_));
            shape.size() <= MAX_TRANSPARENT_BYTES
                && match shape {
                    Shape::Union(branches) => branches.iter().all(is_atom),
                    other => is_atom(other),
                }
        };
        let mut simple: Vec<&Member> = members.iter().filter(is_simple).collect();
        simple.sort_by_key(|member| member.name.len());
        let chosen: Vec<Member> = simple.into_iter().take(SKETCH_MEMBERS).cloned().collect();
        let style = Style {
            direction,
            documented: None,
            in_namespace: true,
        };
        (!chosen.is_empty()).then(|| self.object(&chosen, Some(&Shape::Any), style))
    }

    fn piece(
        &mut self,
        name: &str,
        doc: &str,
        write: impl Fn(&mut Self, Option<usize>) -> String,
    ) -> Piece {
        let documented = comment(doc, 2) + &write(self, Some(2));
        self.uses.clear();
        let brief = write(self, None);
        Piece {
            name: name.to_owned(),
            brief,
            documented,
            sketch: None,
            uses: std::mem::take(&mut self.uses),
        }
    }

    fn shape(&mut self, shape: &Shape, style: Style) -> String {
        match self.see_through(shape) {
            Shape::Any => "any".to_owned(),
            Shape::Atom(text) => text.clone(),
            Shape::Named(id) => self.name(*id, style),
            Shape::Array(item) => self.operand(item, style) + "[]",
            Shape::Object(members, rest) => self.object(members, rest.as_deref(), style),
            Shape::Union(branches) => {
                let written = branches.iter().map(|branch| self.shape(branch, style));
                Vec::from_iter(written.collect::<indexmap::IndexSet<_>>()).join(" | ")
            }
            Shape::Intersection(parts) => {
                Vec::from_iter(parts.iter().map(|part| self.operand(part, style))).join(" & ")
            }
        }
    }

    fn operand(&mut self, shape: &Shape, style: Style) -> String {
        let written = self.shape(shape, style);
        match self.see_through(shape) {
            Shape::Union(_) | Shape::Intersection(_) => format!("({written})"),
            _ => written,
        }
    }

    /// `string` and `User | null` say more than a name for them would.
    fn see_through<'s>(&self, shape: &'s Shape) -> &'s Shape
    where
        'a: 's,
    {
        let Shape::Named(id) = shape else {
            return shape;
        };
        let is_leaf = |shape: &Shape| match shape {
            Shape::Named(id) => matches!(self.named[*id].shape, Shape::Object(..)),
            other => matches!(other, Shape::Any | Shape::Atom(_)),
        };
        let target = &self.named[*id].shape;
        let is_transparent = match target {
            Shape::Union(branches) => {
                branches.len() <= MAX_TRANSPARENT_BYTES
                    && branches.iter().all(is_leaf)
                    && target.size() <= MAX_TRANSPARENT_BYTES
            }
            other => is_leaf(other) && other.size() <= MAX_TRANSPARENT_BYTES,
        };
        if is_transparent { target } else { shape }
    }

    fn name(&mut self, id: NameId, style: Style) -> String {
        let own = &self.named[id].name;
        let is_variant = self.directional[id] && style.direction == Direction::Input;
        let variant = match is_variant {
            true => Direction::Input,
            false => Direction::Output,
        };
        let entry = self.wanted.entry((id, variant));
        let direction = (!style.in_namespace).then_some(style.direction);
        self.uses.push(Use {
            piece: entry.index(),
            direction,
        });
        let name = entry.or_insert_with(|| match is_variant {
            true => self.names.claim(&format!("{own}Input")),
            false => own.clone(),
        });
        if style.in_namespace {
            name.clone()
        } else {
            format!("Types.{name}")
        }
    }

    fn object(&mut self, members: &[Member], rest: Option<&Shape>, style: Style) -> String {
        if members.is_empty() && rest == Some(&Shape::Any) {
            return "Record<string, any>".to_owned();
        }
        let inner = Style {
            documented: style.documented.map(|indent| indent + 2),
            ..style
        };
        let is_shown =
            |member: &&Member| (member.notes.only_in).is_none_or(|only| only == style.direction);
        let mut lines = Vec::new();
        for member in members.iter().filter(is_shown) {
            let name = member_name(&member.name);
            let mark = if member.required { "" } else { "?" };
            let shape = self.shape(&member.shape, inner);
            lines.push((&*member.notes.doc, format!("{name}{mark}: {shape};")));
        }
        // Not `Record`, through which a type may not refer to itself.
        lines.extend(rest.map(|rest| ("", format!("[key: string]: {};", self.shape(rest, inner)))));
        let has_comments = lines
            .iter()
            .any(|(doc, line)| !doc.is_empty() || line.contains('\n'));
        match style.documented.filter(|_| has_comments) {
            Some(indent) => {
                let pad = " ".repeat(indent);
                let line = |(doc, line)| format!("{}{pad}  {line}\n", comment(doc, indent + 2));
                format!(
                    "{{\n{}{pad}}}",
                    String::from_iter(lines.into_iter().map(line))
                )
            }
            None => format!(
                "{{ {}}}",
                String::from_iter(lines.into_iter().map(|(_, line)| line + " "))
            ),
        }
    }
}
