//! Compares schemas. Callers break when arguments allow less, or when answers promise less.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    ptr,
};

use serde_json::Value;
use toolgate_catalog::{Catalog, Definitions, Schema};

use super::{
    report::{Impact, code, shown},
    view::{Likeness, Node, View, is_tighter},
};

/// These ask nothing of a value.
const REMARKS: [&str; 8] = [
    "title",
    "example",
    "examples",
    "$comment",
    "readOnly",
    "writeOnly",
    "externalDocs",
    "xml",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Input,
    Output,
}

pub struct Schemas<'a> {
    old: &'a Definitions,
    new: &'a Definitions,
    /// The definitions that differ, or lead to one that does. No other needs a look.
    touched: HashSet<&'a str>,
}

impl<'a> Schemas<'a> {
    pub fn new(before: &'a Catalog, after: &'a Catalog) -> Self {
        let (old, new) = (&before.api().definitions, &after.api().definitions);
        let roots = (before.tools().iter())
            .flat_map(|tool| [Some(&before.operation(tool).input), before.output(tool)]);
        let mut open = Vec::from_iter(roots.flatten().flat_map(references));
        let (mut seen, mut changed) = (HashSet::new(), Vec::new());
        let mut users = HashMap::<_, Vec<_>>::new();
        while let Some(name) = open.pop() {
            let Some(schema) = old.get(name).filter(|_| seen.insert(name)) else {
                continue;
            };
            if new.get(name).map(Schema::text) != Some(schema.text()) {
                changed.push(name);
            }
            for used in references(schema) {
                users.entry(used).or_default().push(name);
                open.push(used);
            }
        }
        let mut touched = HashSet::new();
        while let Some(name) = changed.pop() {
            touched.insert(name);
            changed.extend(users.remove(name).unwrap_or_default());
        }
        Self { old, new, touched }
    }

    pub fn compare(
        &self,
        direction: Direction,
        schemas: [Option<&Schema>; 2],
        note: &mut impl FnMut(Impact, String),
    ) {
        let (old, new) = match schemas {
            [Some(old), Some(new)] => (old, new),
            [None, None] => return,
            [None, _] => return note(Impact::Other, "its answer is now described".into()),
            [_, None] => return note(Impact::Breaking, "its answer is no longer described".into()),
        };
        if old.text() == new.text() && !references(old).any(|name| self.touched.contains(name)) {
            return;
        }
        let (old, new) = (old.parse(), new.parse());
        let mut walk = Walk {
            schemas: self,
            direction,
            open: VecDeque::from([(String::new(), vec![&old], vec![&new])]),
            seen: HashSet::new(),
            told: HashSet::new(),
            note,
        };
        while let Some((path, old, new)) = walk.open.pop_front() {
            walk.place(&path, &old, &new);
        }
    }
}

fn references(schema: &Schema) -> impl Iterator<Item = &str> {
    let tails = schema.text().split(Definitions::PREFIX).skip(1);
    tails.filter_map(|tail| tail.split('"').next())
}

/// Goes breadth first, so that a change in a shared type is told once, at its shortest path.
struct Walk<'a> {
    schemas: &'a Schemas<'a>,
    direction: Direction,
    open: VecDeque<(String, Node<'a>, Node<'a>)>,
    seen: HashSet<Vec<*const Value>>,
    /// The objects whose properties have been compared, wherever they were met.
    told: HashSet<Vec<*const Value>>,
    note: &'a mut dyn FnMut(Impact, String),
}

impl<'a> Walk<'a> {
    fn visit(&mut self, path: impl FnOnce() -> String, old: &[&'a Value], new: &[&'a Value]) {
        let is_untouched = |schema: &&Value| match Definitions::referred_by(schema) {
            Some(name) => !self.schemas.touched.contains(name),
            None => matches!(
                schema["type"].as_str(),
                Some("string" | "integer" | "boolean")
            ),
        };
        let is_same = old.iter().all(is_untouched) && old == new;
        if !is_same && self.seen.insert(addresses(old.iter().chain(new))) {
            self.open.push_back((path(), old.to_vec(), new.to_vec()));
        }
    }

    fn tell(&mut self, is_breaking: bool, path: &str, what: &str) {
        let subject = match (self.direction, path) {
            (Direction::Input, "") => "its input".into(),
            (Direction::Output, "") => "its answer".into(),
            (Direction::Input, _) => format!("argument {}", code(path)),
            (Direction::Output, _) => format!("answer field {}", code(path)),
        };
        (self.note)(
            Impact::breaking_if(is_breaking),
            format!("{subject} {what}"),
        );
    }

    fn place(&mut self, path: &str, old_node: &[&'a Value], new_node: &[&'a Value]) {
        let old = View::new(old_node, self.schemas.old);
        let new = View::new(new_node, self.schemas.new);
        let is_union = |view: &View| !view.branches.is_empty() && view.properties.is_empty();
        match (is_union(&old), is_union(&new)) {
            (true, false) if new.branches.is_empty() => {
                return self.alternatives(path, each(&old.branches), vec![new_node.to_vec()]);
            }
            (false, true) if old.branches.is_empty() => {
                return self.alternatives(path, vec![old_node.to_vec()], each(&new.branches));
            }
            _ => self.alternatives(path, each(&old.branches), each(&new.branches)),
        }
        let (is_narrower, is_wider) = (!new.covers(&old), !old.covers(&new));
        let is_input = self.direction == Direction::Input;
        if is_narrower || is_wider {
            let [was, is] = [&old, &new].map(|view| code(&view.type_name()));
            let is_breaking = if is_input { is_narrower } else { is_wider };
            self.tell(is_breaking, path, &format!("was {was}, and is {is}"));
            if is_narrower && is_wider {
                return;
            }
        }
        self.values(path, &old, &new);
        self.keywords(path, &old, &new);
        self.properties(path, &old, &new);
        self.visit(|| format!("{path}[]"), &old.items, &new.items);
        self.visit(|| join(path, "*"), &old.others, &new.others);
    }

    fn alternatives(&mut self, path: &str, old: Vec<Node<'a>>, new: Vec<Node<'a>>) {
        let viewed = |nodes: Vec<Node<'a>>, definitions| {
            let view = |node: Node<'a>| (View::new(&node, definitions), node);
            Vec::from_iter(nodes.into_iter().map(view))
        };
        let (were_none, are_none) = (old.is_empty(), new.is_empty());
        let (mut gone, mut fresh) = (viewed(old, self.schemas.old), viewed(new, self.schemas.new));
        // The surest pairs are made first.
        for least in [Likeness::Same, Likeness::Namesake, Likeness::Unrelated] {
            gone.retain(|(view, node)| {
                let likeness = |at: usize| match &fresh[at] {
                    (_, other) if other == node => (Likeness::Same, 0),
                    (other, _) => view.likeness(other),
                };
                let best = (0..fresh.len()).rev().max_by_key(|at| likeness(*at));
                let Some(at) = best.filter(|at| likeness(*at).0 >= least) else {
                    return true;
                };
                self.visit(|| path.into(), node, &fresh.remove(at).1);
                false
            });
        }
        let is_input = self.direction == Direction::Input;
        for (view, _) in gone {
            let what = format!("loses the alternative {}", code(&view.label()));
            self.tell(is_input && !are_none, path, &what);
        }
        for (view, _) in fresh {
            let what = format!("gains the alternative {}", code(&view.label()));
            self.tell(is_input == were_none, path, &what);
        }
    }

    fn values(&mut self, path: &str, old: &View, new: &View) {
        let is_input = self.direction == Direction::Input;
        let only_in = |side: &[&Value], other: &[&Value]| {
            let other: HashSet<_> = other.iter().collect();
            let alone = side.iter().filter(|value| !other.contains(value));
            Vec::from_iter(alone.map(|value| code(&value.to_string()))).join(", ")
        };
        match (&old.values, &new.values) {
            (None, None) => {}
            (Some(_), None) => self.tell(false, path, "is no longer limited to a list of values"),
            (None, Some(new)) => {
                self.tell(
                    is_input,
                    path,
                    &format!("is limited to {}", only_in(new, &[])),
                );
            }
            (Some(old), Some(new)) => {
                let changes = [
                    (is_input, "no longer", only_in(old, new)),
                    (false, "now", only_in(new, old)),
                ];
                for (is_breaking, when, values) in changes {
                    if !values.is_empty() {
                        self.tell(is_breaking, path, &format!("can {when} be {values}"));
                    }
                }
            }
        }
    }

    fn keywords(&mut self, path: &str, old: &View, new: &View) {
        for &keyword in BTreeSet::from_iter(old.keywords.keys().chain(new.keywords.keys())) {
            let [was, is] =
                [old, new].map(|view| *view.keywords.get(keyword).unwrap_or(&&Value::Null));
            let bounds = was.as_f64().zip(is.as_f64());
            let is_same = was == is || bounds.is_some_and(|(was, is)| was == is);
            let is_breaking = match (keyword, bounds) {
                _ if is_same || REMARKS.contains(&keyword) || keyword.starts_with("x-") => continue,
                _ if self.direction == Direction::Output && keyword != "format" => continue,
                ("description", _) => {
                    self.tell(false, path, "has another description");
                    continue;
                }
                ("default" | "deprecated" | "format" | "discriminator", _) => false,
                ("additionalProperties", _) => *is == false,
                ("uniqueItems", _) => *is == true,
                (_, Some((was, is))) => is_tighter(keyword, was, is).unwrap_or(true),
                _ => !is.is_null(),
            };
            let what = format!("changes {}: {} → {}", code(keyword), shown(was), shown(is));
            self.tell(is_breaking, path, &what);
        }
    }

    fn properties(&mut self, path: &str, old: &View<'a>, new: &View<'a>) {
        let all = old.properties.values().chain(new.properties.values());
        let mut key = addresses(all.flatten());
        key.extend(
            old.required
                .iter()
                .chain(&new.required)
                .map(|name| name.as_ptr().cast()),
        );
        if !self.told.insert(key) {
            return;
        }
        let is_input = self.direction == Direction::Input;
        let absent = if is_input { "readOnly" } else { "writeOnly" };
        let names = (old.properties.keys().chain(new.properties.keys()))
            .chain(old.required.iter().chain(&new.required));
        for &name in BTreeSet::from_iter(names) {
            let [was, is] = [old, new].map(|view| view.properties.get(name));
            let is_there = |node: &&Node| !node.iter().any(|schema| schema[absent] == true);
            if was.iter().chain(&is).all(|node| !is_there(node)) && was.or(is).is_some() {
                continue;
            }
            let [was_required, is_required] = [old, new].map(|view| view.required.contains(name));
            let (is_breaking, what) = match (was.filter(is_there), is.filter(is_there)) {
                (Some(_), None) => (true, "is removed"),
                (None, Some(_)) if is_input && is_required => (true, "is new, and required"),
                (None, Some(_)) => (false, "is new"),
                (was, is) => {
                    if let Some((was, is)) = was.zip(is) {
                        self.visit(|| join(path, name), was, is);
                    }
                    match (was_required, is_required, is_input) {
                        (false, true, true) => (true, "is now required"),
                        (true, false, true) => (false, "is now optional"),
                        (true, false, false) => (true, "may now be absent"),
                        _ => continue,
                    }
                }
            };
            self.tell(is_breaking, &join(path, name), what);
        }
    }
}

fn addresses<'a>(schemas: impl Iterator<Item = &'a &'a Value>) -> Vec<*const Value> {
    schemas.map(|schema| ptr::from_ref(*schema)).collect()
}

fn each<'a>(branches: &[&'a Value]) -> Vec<Node<'a>> {
    branches.iter().map(|branch| vec![*branch]).collect()
}

fn join(path: &str, name: &str) -> String {
    match path {
        "" => name.to_owned(),
        _ => format!("{path}.{name}"),
    }
}
