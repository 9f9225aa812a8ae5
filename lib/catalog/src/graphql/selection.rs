//! What is selected from a type when the caller does not say.
//!
//! Every object starts brief, with only the fields that identify it. Objects are then filled in,
//! nearest first, while the selection stays within a budget. So a small schema is selected whole,
//! and a large one gives its subject in full and names what the subject refers to.

use std::collections::VecDeque;

use apollo_compiler::Name;

use super::types::{Composite, Field, Types, is_unasked};

/// Objects are filled in while the selection has no more fields than this.
const BUDGET: usize = 120;
/// With fewer fields, the selection is still only a wrapper, such as a payload or a connection.
/// The next object is its subject, and is filled in whatever the budget.
const WRAPPER: usize = 30;
const MAX_PER_OBJECT: usize = 200;
const MAX_DEPTH: usize = 6;
/// Nested lists multiply the size of an answer.
const MAX_LISTS: usize = 3;
const MAX_BRIEF_VARIANTS: usize = 6;
const MAX_VARIANTS: usize = 64;

pub struct Selection<'a> {
    pub name: &'a Name,
    pub of: &'a Composite,
    pub is_brief: bool,
    pub picks: Vec<Pick<'a>>,
    /// What is also selected from each object type that an abstract type stands for.
    pub variants: Vec<(&'a Name, Vec<Pick<'a>>)>,
}

pub struct Pick<'a> {
    pub field: &'a Field,
    pub alias: Option<String>,
    pub inner: Option<Selection<'a>>,
}

/// A piece of a selection as query text, with the field that it selects, if it is one field.
#[derive(Debug)]
pub struct Part {
    pub field: Option<Name>,
    pub text: String,
}

/// How much of one object is taken.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Identity,
    Leaves,
    LeavesAndBriefObjects,
}

/// The selection for a field that returns a composite type, as text that is written once per type.
pub fn default_parts<'a>(types: &'a Types, field: &'a Field) -> Option<&'a [Part]> {
    let parts = || default(types, field).map_or_else(Vec::new, |selection| selection.parts());
    let returned = types.returned_by(field)?;
    Some(returned.default_selection.get_or_init(parts))
}

/// It depends only on the named type that the field returns.
pub fn default<'a>(types: &'a Types, field: &'a Field) -> Option<Selection<'a>> {
    let mut root = brief(types, field)?;
    let mut spent = root.size();
    let mut waiting = VecDeque::from([(&mut root, Vec::new(), 1)]);
    while let Some((selection, mut path, lists)) = waiting.pop_front() {
        let filled = full(types, selection.name, selection.of);
        let total = spent - selection.size() + filled.size();
        if total > BUDGET && spent >= WRAPPER && !path.is_empty() {
            continue;
        }
        (spent, *selection) = (total, filled);
        if spent >= BUDGET {
            break;
        }
        path.push(selection.name);
        let in_variants = selection.variants.iter_mut().flat_map(|(_, picks)| picks);
        for pick in selection.picks.iter_mut().chain(in_variants) {
            let lists = lists + usize::from(pick.field.ty.is_list());
            if let Some(inner) = &mut pick.inner
                && !path.contains(&inner.name)
                && path.len() < MAX_DEPTH
                && lists <= MAX_LISTS
            {
                waiting.push_back((inner, path.clone(), lists));
            }
        }
    }
    Some(root)
}

fn brief<'a>(types: &'a Types, field: &'a Field) -> Option<Selection<'a>> {
    let of = types.returned_by(field)?;
    let picks = picks(types, of, Extent::Identity);
    let variants = match picks.is_empty() && of.possible.len() <= MAX_BRIEF_VARIANTS {
        true => variants(types, of, Extent::Identity),
        false => Vec::new(),
    };
    Some(Selection {
        name: field.ty.inner_named_type(),
        of,
        is_brief: true,
        picks,
        variants,
    })
}

fn full<'a>(types: &'a Types, name: &'a Name, of: &'a Composite) -> Selection<'a> {
    let picks = picks(types, of, Extent::LeavesAndBriefObjects);
    let room = MAX_PER_OBJECT.saturating_sub(size(&picks));
    let extents = [
        Extent::LeavesAndBriefObjects,
        Extent::Leaves,
        Extent::Identity,
    ];
    let variants = (extents.into_iter())
        .filter(|_| of.possible.len() <= MAX_VARIANTS)
        .map(|extent| variants(types, of, extent))
        .find(|variants| variants.iter().map(|(_, picks)| size(picks)).sum::<usize>() <= room);
    Selection {
        name,
        of,
        is_brief: false,
        picks,
        variants: variants.unwrap_or_default(),
    }
}

fn picks<'a>(types: &'a Types, of: &'a Composite, extent: Extent) -> Vec<Pick<'a>> {
    let pick = |field, inner| Pick {
        field,
        alias: None,
        inner,
    };
    let leaves = match extent {
        Extent::Identity => &of.identity,
        _ => &of.leaves,
    };
    let leaves = leaves.iter().take(MAX_PER_OBJECT);
    let mut picks: Vec<_> = leaves.map(|leaf| pick(leaf, None)).collect();
    if extent == Extent::LeavesAndBriefObjects {
        let mut spent = picks.len();
        let objects = (of.fields.iter())
            .filter(|field| is_followed(types, of, field))
            .filter_map(|field| Some((field, brief(types, field)?)));
        for (field, inner) in objects {
            spent += 1 + inner.size();
            if spent > MAX_PER_OBJECT {
                break;
            }
            picks.push(pick(field, Some(inner)));
        }
    }
    picks
}

fn is_followed(types: &Types, of: &Composite, field: &Field) -> bool {
    let is_paged = || field.ty.is_list() || types.is_connection(field);
    is_unasked(field)
        && !types.is_root(field.ty.inner_named_type())
        && (field.arguments.is_empty() || !is_paged())
        && !repeats_nodes(types, of, field)
}

/// Whether `field` is the `edges` of a connection that also lists its nodes directly, and adds
/// nothing to them but a cursor.
fn repeats_nodes(types: &Types, connection: &Composite, field: &Field) -> bool {
    let edge = types.returned_by(field).filter(|_| field.name == "edges");
    let Some((edge, node)) = edge.and_then(|edge| Some((edge, edge.field("node")?))) else {
        return false;
    };
    let lists_nodes = |other: &Field| {
        other.ty.is_list()
            && other.ty.inner_named_type() == node.ty.inner_named_type()
            && other.arguments.is_empty()
            && is_unasked(other)
    };
    connection.fields.iter().any(lists_nodes) && edge.leaves.iter().all(|f| f.name == "cursor")
}

fn variants<'a>(
    types: &'a Types,
    of: &'a Composite,
    extent: Extent,
) -> Vec<(&'a Name, Vec<Pick<'a>>)> {
    let members = || (of.possible.iter()).filter_map(|name| Some((name, types.composite(name)?)));
    let variant = |(name, member): (&'a Name, &'a Composite)| {
        let mut picks = picks(types, member, extent);
        picks.retain(|pick| of.field(&pick.field.name).is_none());
        // Fields of one name must have one type, even in fragments that exclude each other.
        for Pick { field, alias, .. } in &mut picks {
            let first = members().find_map(|(_, other)| other.field(&field.name));
            if first.is_some_and(|first| first.ty != field.ty) {
                *alias = Some(format!("{name}_{}", field.name));
            }
        }
        (!picks.is_empty()).then_some((name, picks))
    };
    members().filter_map(variant).collect()
}

fn size(picks: &[Pick]) -> usize {
    let inner = picks.iter().filter_map(|pick| pick.inner.as_ref());
    picks.len() + inner.map(Selection::size).sum::<usize>()
}

impl Selection<'_> {
    fn size(&self) -> usize {
        let variants = self.variants.iter().map(|(_, picks)| size(picks));
        size(&self.picks) + variants.sum::<usize>()
    }

    /// An abstract type says which object it is, and a selection cannot be empty.
    pub fn has_typename(&self) -> bool {
        self.of.is_abstract || self.picks.is_empty()
    }

    fn parts(&self) -> Vec<Part> {
        let other = |text| Part { field: None, text };
        let typename = self.has_typename().then(|| other("__typename".into()));
        let picks = self.picks.iter().map(|pick| Part {
            field: Some(pick.field.name.clone()),
            text: pick.text(),
        });
        let variants = self.variants.iter().map(|(name, picks)| {
            let picks: Vec<_> = picks.iter().map(Pick::text).collect();
            other(format!("...on {name}{{{}}}", picks.join(" ")))
        });
        typename.into_iter().chain(picks).chain(variants).collect()
    }

    pub fn text(&self) -> String {
        let parts: Vec<_> = self.parts().into_iter().map(|part| part.text).collect();
        format!("{{{}}}", parts.join(" "))
    }
}

impl Pick<'_> {
    fn text(&self) -> String {
        let alias = self.alias.as_ref().map(|alias| format!("{alias}:"));
        let inner = self.inner.as_ref().map(Selection::text);
        let (alias, inner) = (alias.unwrap_or_default(), inner.unwrap_or_default());
        [&alias, self.field.name.as_str(), &inner].concat()
    }
}
