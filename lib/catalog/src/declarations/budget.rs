//! Chooses which types an answer has room for: the nearest first, then their comments.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::{shape::Direction, write::Piece};

/// A type this small, such as a page of results, only wraps what the caller is after.
const MAX_WRAPPER_BYTES: usize = 300;
/// A type that is used this often is worth a sketch even when the budget is spent.
const OFTEN: usize = 2;
const STUB: &str = "  type  = any;\n";
const HOW_TO_ASK: &str =
    "  // Cut for size. To see them in full, call get_api_types with {\"types\": [their names]}.\n";

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Detail {
    /// `any`.
    Stub,
    /// A few simple members.
    Sketch,
    /// All members, without comments.
    Brief,
    Documented,
}

#[derive(Clone, Copy)]
struct Entry {
    detail: Detail,
    /// Without it the caller could not use the tool at all, so it may overdraw the budget.
    is_essential: bool,
    is_input: bool,
    uses: usize,
}

pub struct Selection<'a> {
    types: &'a [Piece],
    entries: IndexMap<usize, Entry>,
    /// The bytes of the whole answer so far.
    spent: usize,
}

impl<'a> Selection<'a> {
    pub fn new(types: &'a [Piece], spent: usize) -> Self {
        Self {
            types,
            entries: IndexMap::new(),
            spent: spent + HOW_TO_ASK.len(),
        }
    }

    pub fn add_tool(&mut self, tool: &Piece) {
        for used in &tool.uses {
            self.mention(used.piece, true, used.direction == Some(Direction::Input));
        }
    }

    /// A type that was asked for by name is declared in full, whatever it costs.
    pub fn add_type(&mut self, id: usize) {
        self.mention(id, true, false);
        self.show(id, Detail::Documented);
    }

    /// Essential types may take up to twice the budget.
    pub fn fill(&mut self, budget: usize) {
        let mut done = 0;
        while done < self.entries.len() {
            let mut level: Vec<usize> = self.entries.keys().skip(done).copied().collect();
            done = self.entries.len();
            level.sort_by_key(|id| Reverse((self.entries[id].is_essential, self.entries[id].uses)));
            for id in level {
                let entry = self.entries[&id];
                let limit = |may_overdraw: bool| if may_overdraw { 2 * budget } else { budget };
                let choices = [
                    (Detail::Documented, if entry.is_input { budget } else { 0 }),
                    (Detail::Brief, limit(entry.is_essential)),
                    (Detail::Sketch, limit(entry.uses >= OFTEN)),
                ];
                let choice = choices
                    .into_iter()
                    .find(|(detail, limit)| self.fits(id, *detail, *limit));
                if let Some((detail, _)) = choice {
                    self.show(id, detail);
                }
            }
        }
        for id in Vec::from_iter(self.entries.keys().copied()) {
            if self.entries[&id].detail == Detail::Brief
                && self.fits(id, Detail::Documented, budget)
            {
                self.show(id, Detail::Documented);
            }
        }
    }

    /// In a namespace, since `Event`, `File` or `Error` would clash with built-in types.
    pub fn write(&self, text: &mut String) {
        if self.entries.is_empty() {
            return;
        }
        text.push_str("declare namespace Types {\n");
        let mut stubs = String::new();
        for (id, entry) in &self.entries {
            let piece = &self.types[*id];
            match entry.detail {
                Detail::Stub => stubs.extend(["  type ", &piece.name, " = any;\n"]),
                Detail::Sketch => stubs.extend(piece.sketch.as_deref()),
                Detail::Brief => text.push_str(&piece.brief),
                Detail::Documented => text.push_str(&piece.documented),
            }
        }
        if !stubs.is_empty() {
            text.extend([HOW_TO_ASK, &stubs]);
        }
        text.push_str("}\n");
    }

    fn size(&self, id: usize, detail: Detail) -> usize {
        let piece = &self.types[id];
        match detail {
            Detail::Stub => STUB.len() + piece.name.len(),
            Detail::Sketch => piece.sketch.as_ref().map_or(0, String::len),
            Detail::Brief => piece.brief.len(),
            Detail::Documented => piece.documented.len(),
        }
    }

    /// Whether more detail is to be had within `limit`, with the stubs that it would bring along.
    fn fits(&self, id: usize, detail: Detail, limit: usize) -> bool {
        let (piece, current) = (&self.types[id], self.entries[&id].detail);
        let uses = piece.uses.iter().filter(|_| detail >= Detail::Brief);
        let unseen = uses.filter(|used| !self.entries.contains_key(&used.piece));
        let stubs: usize = unseen.map(|used| self.size(used.piece, Detail::Stub)).sum();
        detail > current
            && (detail != Detail::Sketch || piece.sketch.is_some())
            && self.spent + stubs + self.size(id, detail) <= limit + self.size(id, current)
    }

    fn show(&mut self, id: usize, detail: Detail) {
        let (piece, entry) = (&self.types[id], self.entries[&id]);
        self.spent = self.spent + self.size(id, detail) - self.size(id, entry.detail);
        self.entries[&id].detail = detail;
        if entry.detail < Detail::Brief && detail >= Detail::Brief {
            let wraps = entry.is_essential && piece.brief.len() <= MAX_WRAPPER_BYTES;
            for used in &piece.uses {
                self.mention(used.piece, wraps, entry.is_input);
            }
        }
    }

    fn mention(&mut self, id: usize, is_essential: bool, is_input: bool) {
        if !self.entries.contains_key(&id) {
            self.spent += self.size(id, Detail::Stub);
        }
        let fresh = Entry {
            detail: Detail::Stub,
            is_essential,
            is_input,
            uses: 0,
        };
        let entry = self.entries.entry(id).or_insert(fresh);
        entry.is_essential |= is_essential;
        entry.is_input |= is_input;
        entry.uses += 1;
    }
}
