//! The inverted index: for each stem, and each pair of neighbouring stems, the tools that have it.

use std::collections::{BTreeMap, HashMap};

use super::{
    profile::{Field, Profile},
    vocabulary::VOCABULARY,
    words::{is_plural, without_number},
};

/// A field of this many words says half as much with each.
const LONG_FIELD: f32 = 120.0;
/// What a word gains by standing in further fields.
const REPEAT: f32 = 0.08;
/// Below 1, it narrows the gap between rare words and common ones.
const RARITY_POWER: f32 = 0.65;

pub type TermId = usize;

#[derive(Clone, Copy, Default)]
pub struct Posting {
    pub tool: u32,
    /// Tells `followers` from `following`: see [`Terms::form`].
    pub form: u32,
    /// How much the term says about the tool.
    pub strength: f32,
    /// The term's part of what the tool's title and path say, which is 1 in all.
    pub share: f32,
    pub is_head: bool,
    pub is_verb: bool,
}

#[derive(Default)]
pub struct Term {
    pub postings: Vec<Posting>,
    pub rarity: f32,
}

#[derive(Clone, Copy)]
struct Word {
    term: TermId,
    form: u32,
    is_article: bool,
    is_stop: bool,
    is_plain_verb: bool,
}

#[derive(Default)]
pub struct Terms {
    terms: Vec<Term>,
    stems: HashMap<String, TermId>,
    pairs: HashMap<(TermId, TermId), TermId>,
    forms: HashMap<String, u32>,
    words: HashMap<String, Word>,
    /// The words of titles, paths and ids: where misspelt and partial words are looked for.
    prominent: BTreeMap<String, TermId>,
    /// For each tool, the terms that its title and path consist of.
    subjects: Vec<Vec<(TermId, f32)>>,
    /// For each pair, the two terms that it consists of.
    pair_parts: Vec<(TermId, (TermId, TermId))>,
}

impl Terms {
    pub fn term(&self, id: TermId) -> &Term {
        &self.terms[id]
    }

    pub fn stem(&self, stem: &str) -> Option<TermId> {
        self.stems.get(stem).copied()
    }

    pub fn word(&self, word: &str) -> Option<TermId> {
        self.words.get(word).map(|word| word.term)
    }

    pub fn pair(&self, first: Option<TermId>, second: Option<TermId>) -> Option<TermId> {
        self.pairs.get(&(first?, second?)).copied()
    }

    /// A number that a word shares with its plural only.
    pub fn form(&self, word: &str) -> Option<u32> {
        self.forms.get(without_number(word)).copied()
    }

    pub fn prominent(&self) -> impl Iterator<Item = (&str, TermId)> {
        self.prominent
            .iter()
            .map(|(word, term)| (word.as_str(), *term))
    }

    pub fn add(&mut self, profile: &Profile) {
        let mut lengths = [0.0; Field::COUNT];
        for (field, words) in &profile.texts {
            lengths[*field as usize] += words.len() as f32;
        }
        let mut found: HashMap<TermId, Found> = HashMap::new();
        let mut subject: BTreeMap<TermId, f32> = BTreeMap::new();
        for (field, words) in &profile.texts {
            let strength = strength(*field) / (1.0 + lengths[*field as usize] / LONG_FIELD);
            let class = class(*field);
            let is_prominent = class == Class::Prominent;
            let mut previous = None;
            for (at, text) in words.iter().enumerate() {
                let word = self.intern(text);
                if word.is_article || (word.is_stop && !is_prominent) {
                    previous = previous.filter(|_| word.is_article);
                    continue;
                }
                found
                    .entry(word.term)
                    .or_default()
                    .note(*field, strength, word.form);
                if let Some(previous) = previous.filter(|_| class != Class::Faint) {
                    let pair = self.intern_pair(previous, word.term);
                    found.entry(pair).or_default().note(*field, strength, 0);
                }
                previous = Some(word.term);
                if is_prominent && !self.prominent.contains_key(text) {
                    self.prominent.insert(text.clone(), word.term);
                }
                // Elsewhere such a word is a noun: "Get page views".
                let is_verb =
                    word.is_plain_verb && (!is_plural(text) || (at == 0 && *field == Field::Title));
                if share(*field) > 0.0 && !word.is_stop && !is_verb {
                    let weight = subject.entry(word.term).or_default();
                    *weight = weight.max(share(*field));
                }
            }
        }
        let heads: Vec<_> = profile
            .heads
            .iter()
            .filter_map(|head| self.word(head))
            .collect();
        let verb = profile.own_verb.as_ref().and_then(|verb| self.word(verb));
        for (term, found) in found {
            let is_setting = found.fields & (1 << Field::Setting as u16) != 0;
            let repeats = (found.fields.count_ones() - 1).min(3) as f32;
            self.terms[term].postings.push(Posting {
                tool: self.subjects.len() as u32,
                form: found.form,
                strength: found.strength * (1.0 + REPEAT * repeats),
                share: 0.0,
                is_head: is_setting || heads.contains(&term),
                is_verb: verb == Some(term),
            });
        }
        self.subjects.push(subject.into_iter().collect());
    }

    /// Works out what depends on all tools.
    pub fn finish(&mut self) {
        let subjects = std::mem::take(&mut self.subjects);
        for term in &mut self.terms {
            let spread: f32 = term
                .postings
                .iter()
                .map(|posting| posting.strength.min(1.0))
                .sum();
            term.rarity = (1.0 + subjects.len() as f32 / (spread + 1.0))
                .ln()
                .powf(RARITY_POWER);
            term.postings.shrink_to_fit();
        }
        for (tool, subject) in subjects.iter().enumerate() {
            let total: f32 = subject
                .iter()
                .map(|(id, part)| part * self.terms[*id].rarity)
                .sum();
            for (id, part) in subject {
                let term = &mut self.terms[*id];
                if let Some(at) = term.position(tool as u32) {
                    term.postings[at].share = part * term.rarity / total;
                }
            }
        }
        for (pair, (first, second)) in std::mem::take(&mut self.pair_parts) {
            let mut postings = std::mem::take(&mut self.terms[pair].postings);
            for posting in &mut postings {
                for part in [&self.terms[first], &self.terms[second]] {
                    if let Some(at) = part.position(posting.tool) {
                        posting.share += part.postings[at].share;
                        posting.is_head |= part.postings[at].is_head;
                    }
                }
            }
            self.terms[pair].postings = postings;
        }
    }

    fn intern(&mut self, text: &str) -> Word {
        if let Some(word) = self.words.get(text) {
            return *word;
        }
        let term = *self.stems.entry(VOCABULARY.stem(text)).or_insert_with(|| {
            self.terms.push(Term::default());
            self.terms.len() - 1
        });
        let next_form = self.forms.len() as u32;
        let verb = VOCABULARY
            .base_verb(text)
            .filter(|_| !text.ends_with("ing"));
        let word = Word {
            term,
            form: *self
                .forms
                .entry(without_number(text).to_owned())
                .or_insert(next_form),
            is_article: VOCABULARY.articles.contains(text),
            is_stop: VOCABULARY.is_stop_word(text),
            is_plain_verb: verb.is_some_and(|verb| VOCABULARY.plain_verbs.contains(verb)),
        };
        self.words.insert(text.to_owned(), word);
        word
    }

    fn intern_pair(&mut self, first: TermId, second: TermId) -> TermId {
        *self.pairs.entry((first, second)).or_insert_with(|| {
            self.pair_parts.push((self.terms.len(), (first, second)));
            self.terms.push(Term::default());
            self.terms.len() - 1
        })
    }
}

impl Term {
    fn position(&self, tool: u32) -> Option<usize> {
        self.postings
            .binary_search_by_key(&tool, |posting| posting.tool)
            .ok()
    }
}

/// Where one tool has one term.
#[derive(Default)]
struct Found {
    /// A bit for each [`Field`].
    fields: u16,
    strength: f32,
    form: u32,
}

impl Found {
    fn note(&mut self, field: Field, strength: f32, form: u32) {
        self.fields |= 1 << field as u16;
        if strength > self.strength {
            (self.strength, self.form) = (strength, form);
        }
    }
}

#[derive(PartialEq)]
enum Class {
    /// Names the operation: even its small words are kept.
    Prominent,
    Ordinary,
    /// Long and loose: its word order is not kept.
    Faint,
}

fn class(field: Field) -> Class {
    match field {
        Field::Title | Field::Resource | Field::Path | Field::Id | Field::Tag => Class::Prominent,
        Field::Lead | Field::Argument | Field::Setting | Field::Topic | Field::Answer => {
            Class::Ordinary
        }
        Field::Description | Field::ArgumentNote => Class::Faint,
    }
}

/// How much a word in this field says about its tool.
fn strength(field: Field) -> f32 {
    match field {
        Field::Title => 1.0,
        Field::Resource => 0.95,
        Field::Path => 0.75,
        Field::Id => 0.7,
        Field::Tag => 0.55,
        Field::Lead => 0.6,
        Field::Description => 0.4,
        Field::Argument => 0.5,
        Field::Setting => 0.65,
        Field::Topic => 0.4,
        Field::ArgumentNote => 0.25,
        Field::Answer => 0.3,
    }
}

/// How far a word in this field is part of the tool's subject.
fn share(field: Field) -> f32 {
    match field {
        Field::Title | Field::Resource => 1.0,
        Field::Path => 0.6,
        _ => 0.0,
    }
}
