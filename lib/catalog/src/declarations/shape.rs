//! Types as TypeScript sees them, before they are written out.

/// A position in the list of [`Named`] types.
pub type NameId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Any,
    /// A keyword, a literal or another type that is written as it stands.
    Atom(String),
    Named(NameId),
    Array(Box<Shape>),
    /// The members that have names, and the type of any others.
    Object(Vec<Member>, Option<Box<Shape>>),
    Union(Vec<Shape>),
    Intersection(Vec<Shape>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    pub name: String,
    pub shape: Shape,
    pub required: bool,
    pub notes: Notes,
}

/// What a schema says beside its type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Notes {
    pub doc: String,
    /// Set for `readOnly` and `writeOnly`.
    pub only_in: Option<Direction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Input,
    Output,
}

pub struct Named {
    pub name: String,
    pub shape: Shape,
    pub notes: Notes,
}

impl Shape {
    pub fn atom(text: &str) -> Self {
        Self::Atom(text.to_owned())
    }

    pub fn is(&self, atom: &str) -> bool {
        matches!(self, Self::Atom(text) if text == atom)
    }

    /// `any` stays one branch among the others, which still tell a reader what to expect.
    pub fn union(branches: impl IntoIterator<Item = Self>) -> Self {
        let mut flat = indexmap::IndexSet::new();
        for branch in branches {
            match branch {
                Self::Union(inner) => flat.extend(inner),
                never if never.is("never") => {}
                other => flat.extend([other]),
            }
        }
        let mut flat: Vec<Self> = flat.into_iter().collect();
        flat.sort_by_key(|branch| branch.is("null"));
        match flat.len() {
            0 | 1 => flat.pop().unwrap_or_else(|| Self::atom("never")),
            _ => Self::Union(flat),
        }
    }

    pub fn intersection(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut flat = indexmap::IndexSet::new();
        for part in parts {
            match part {
                Self::Any => {}
                Self::Intersection(inner) => flat.extend(inner),
                other => flat.extend([other]),
            }
        }
        let mut flat: Vec<Self> = flat.into_iter().collect();
        // A part that says next to nothing would let every misspelt field pass.
        if !flat.iter().all(Self::is_vague) {
            flat.retain(|part| !part.is_vague());
        }
        match flat.len() {
            0 | 1 => flat.pop().unwrap_or(Self::Any),
            _ => Self::Intersection(flat),
        }
    }

    fn is_vague(&self) -> bool {
        match self {
            Self::Object(members, Some(rest)) => members.is_empty() && **rest == Self::Any,
            Self::Array(item) => **item == Self::Any,
            Self::Union(branches) => {
                branches.contains(&Self::Any) || branches.iter().all(Self::is_vague)
            }
            _ => false,
        }
    }

    /// Visits this shape and all within it, without following names.
    pub fn walk(&self, visit: &mut impl FnMut(&Self)) {
        visit(self);
        match self {
            Self::Any | Self::Atom(_) | Self::Named(_) => {}
            Self::Array(item) => item.walk(visit),
            Self::Object(members, rest) => {
                let shapes = members
                    .iter()
                    .map(|member| &member.shape)
                    .chain(rest.as_deref());
                shapes.for_each(|shape| shape.walk(visit));
            }
            Self::Union(parts) | Self::Intersection(parts) => {
                parts.iter().for_each(|part| part.walk(visit));
            }
        }
    }

    /// Roughly the bytes that it takes to write, without comments.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.walk(&mut |shape| {
            size += match shape {
                Self::Atom(text) => text.len() + 2,
                Self::Object(members, _) => members.iter().map(|m| m.name.len() + 3).sum(),
                Self::Named(_) => 16,
                _ => 3,
            }
        });
        size
    }
}
