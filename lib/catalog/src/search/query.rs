//! Turns the words of a query into the terms that may answer each of them.

use std::{collections::HashMap, ops::Range};

use super::{
    intent::Intent,
    terms::{TermId, Terms},
    vocabulary::{MAX_PHRASE, VOCABULARY},
    words::is_number,
};

// How much a word counts, by its part in the query.
const PLAIN_VERB: f32 = 0.3;
const CIRCUMSTANCE: f32 = 0.85;
const SELF: f32 = 0.35;
const SMALL_WORD: f32 = 0.5;

// How well a term stands for a word.

/// Two words that the API also has side by side.
const SAME_ORDER: f32 = 1.1;
/// `web hook` for "webhook", or the reverse.
const RESPACED: f32 = 0.95;
/// A word of a known phrase, taken alone.
const PHRASE_PART: f32 = 0.8;
/// `lock` for "unlock".
const WITHOUT_PREFIX: f32 = 0.65;
/// For a word that is cut short or misspelt.
const GUESS: f32 = 0.75;
/// A term that suits another word of the query better.
const SECOND_USE: f32 = 0.3;
const IN_COMPOUND: f32 = 0.45;

/// A short prefix could begin any number of words.
const MAX_GUESSES: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The noun that the query is about.
    Head,
    /// "Who": it asks for tools about people, not for those that mention one.
    Who,
    Verb,
    Other,
}

/// One word of the query.
pub struct Slot {
    pub weight: f32,
    pub role: Role,
    /// Whether it only helps to order tools that other words have found.
    pub is_minor: bool,
    pub options: Vec<Reading>,
    /// What stands for the word counts as no rarer than the word itself or, where the API does
    /// not have that, than the average of all that stand for it.
    pub max_rarity: f32,
}

pub struct Reading {
    pub term: TermId,
    pub likeness: f32,
    /// The form that the word was written in, for the word's own term.
    pub form: Option<u32>,
    /// The number of query words that this term stands for together.
    pub words: f32,
}

pub fn slots(words: &[String], intent: &Intent, terms: &Terms) -> Vec<Slot> {
    let stems: Vec<String> = words.iter().map(|word| VOCABULARY.stem(word)).collect();
    let mut query = Query {
        words,
        stems: &stems,
        terms,
        slots: Vec::new(),
    };
    let all_small = words.iter().all(|word| VOCABULARY.is_stop_word(word));
    query.slots = (0..words.len()).map(|at| query.slot(at, intent)).collect();
    let mut at = intent.start;
    while at < words.len() {
        let length = query.read_phrase(at).unwrap_or_else(|| {
            query.read_word(at, all_small);
            1
        });
        at += length;
    }
    for at in intent.start + 1..words.len() {
        query.read_neighbours(at);
    }
    let mut slots = query.slots;
    for slot in slots.iter_mut().filter(|slot| slot.max_rarity == f32::MAX) {
        let rarities = slot
            .options
            .iter()
            .map(|reading| terms.term(reading.term).rarity);
        slot.max_rarity = rarities.sum::<f32>() / slot.options.len().max(1) as f32;
    }
    discount_shared(&mut slots);
    slots
}

/// One word of a tool should not count in full for two different words of the query.
fn discount_shared(slots: &mut [Slot]) {
    let mut best: HashMap<TermId, (f32, usize)> = HashMap::new();
    for (at, slot) in slots.iter().enumerate() {
        for reading in slot.options.iter().filter(|reading| reading.words == 1.0) {
            let claim = (reading.likeness * slot.weight, at);
            let held = best.entry(reading.term).or_insert(claim);
            if claim.0 > held.0 {
                *held = claim;
            }
        }
    }
    for (at, slot) in slots.iter_mut().enumerate() {
        for reading in &mut slot.options {
            if reading.words == 1.0 && best[&reading.term].1 != at {
                reading.likeness *= SECOND_USE;
            }
        }
    }
}

struct Query<'a> {
    words: &'a [String],
    stems: &'a [String],
    terms: &'a Terms,
    slots: Vec<Slot>,
}

impl Query<'_> {
    fn slot(&self, at: usize, intent: &Intent) -> Slot {
        let word = self.words[at].as_str();
        let (weight, is_minor) = if at < intent.start {
            (0.0, true)
        } else if intent.verb.contains(&at) && intent.is_verb_plain {
            (PLAIN_VERB, true)
        } else if intent.head == Some(at) {
            (1.0, false)
        } else if VOCABULARY.selves.contains(word) {
            (SELF, true)
        } else if self.is_small(at) {
            (SMALL_WORD, true)
        } else if VOCABULARY.vague_nouns.contains(word) || word == "new" || is_number(word) {
            (PLAIN_VERB, true)
        } else if at >= intent.circumstances {
            (CIRCUMSTANCE, false)
        } else {
            (1.0, false)
        };
        let own = self.own_term(at).filter(|_| !self.is_small(at));
        Slot {
            weight,
            role: match at {
                _ if at == intent.start && intent.asks_who => Role::Who,
                _ if intent.head == Some(at) => Role::Head,
                _ if at == intent.start && intent.may_order => Role::Verb,
                _ => Role::Other,
            },
            is_minor,
            options: Vec::new(),
            max_rarity: own.map_or(f32::MAX, |term| self.terms.term(term).rarity),
        }
    }

    fn is_small(&self, at: usize) -> bool {
        VOCABULARY.is_stop_word(&self.words[at])
    }

    fn own_term(&self, at: usize) -> Option<TermId> {
        self.terms
            .stem(&self.stems[at])
            .filter(|id| !self.terms.term(*id).postings.is_empty())
    }

    /// Offers a term for a span of words. Small words take part only if there are no others.
    fn offer(&mut self, span: Range<usize>, term: Option<TermId>, likeness: f32) {
        let Some(term) = term else { return };
        let mut takers: Vec<usize> = span.clone().filter(|at| !self.is_small(*at)).collect();
        if takers.is_empty() {
            takers.push(span.start);
        }
        for at in &takers {
            let reading = Reading {
                term,
                likeness,
                form: None,
                words: takers.len() as f32,
            };
            self.slots[*at].options.push(reading);
        }
    }

    fn offer_itself(&mut self, at: usize, likeness: f32) {
        let Some(term) = self.own_term(at) else {
            return;
        };
        let word = &self.words[at];
        let form =
            (!VOCABULARY.is_spelling(word)).then(|| self.terms.form(word).unwrap_or(u32::MAX));
        self.slots[at].options.push(Reading {
            term,
            likeness,
            form,
            words: 1.0,
        });
    }

    /// Offers what the vocabulary relates to `stems`, and says whether it knows them.
    fn offer_related(&mut self, span: Range<usize>, stems: &str) -> bool {
        let related = VOCABULARY.related(stems);
        for other in related {
            let term = match other.stems.as_slice() {
                [stem] => self.terms.stem(stem),
                [.., first, last] => self
                    .terms
                    .pair(self.terms.stem(first), self.terms.stem(last)),
                [] => None,
            };
            self.offer(span.clone(), term, other.likeness);
        }
        !related.is_empty()
    }

    /// Reads the longest known phrase at `start`, and gives its length.
    fn read_phrase(&mut self, start: usize) -> Option<usize> {
        let longest = MAX_PHRASE.min(self.words.len() - start);
        let length = (2..=longest).rev().find(|length| {
            let span = start..start + length;
            self.offer_related(span.clone(), &self.stems[span].join(" "))
        })?;
        let span = start..start + length;
        if span.clone().all(|at| self.is_small(at)) {
            (self.slots[start].weight, self.slots[start].is_minor) = (1.0, false);
        }
        for at in span {
            if !self.is_small(at) {
                self.offer_itself(at, PHRASE_PART);
            }
        }
        Some(length)
    }

    fn read_word(&mut self, at: usize, keep_small: bool) {
        let (word, terms, span) = (self.words[at].as_str(), self.terms, at..at + 1);
        let is_listed = self.offer_related(span.clone(), &self.stems[at]);
        if self.is_small(at) && !keep_small {
            return;
        }
        self.offer_itself(at, 1.0);
        // "rerun" for "re-run", "webhook" for "web hook".
        for (middle, _) in word.char_indices().skip(1) {
            let (first, second) = word.split_at(middle);
            if let Some(first) = terms.word(first) {
                let second = terms.stem(&VOCABULARY.stem(second));
                self.offer(span.clone(), terms.pair(Some(first), second), RESPACED);
            }
        }
        let root = ["un", "re", "de", "sub"]
            .iter()
            .find_map(|prefix| word.strip_prefix(prefix));
        if let Some(root) = root.filter(|root| root.len() > 2 && !is_listed) {
            self.offer(
                span.clone(),
                terms.stem(&VOCABULARY.stem(root)),
                WITHOUT_PREFIX,
            );
        }
        if self.slots[at].is_minor {
            return;
        }
        if self.own_term(at).is_some() || is_listed {
            let stem = self.stems[at].as_str();
            self.offer_words(at, IN_COMPOUND, |other| is_compound_of(other, word, stem));
        } else {
            self.guess(at);
        }
    }

    /// A word that neither the API nor the vocabulary has is cut short, misspelt or run together.
    fn guess(&mut self, at: usize) {
        let word = self.words[at].as_str();
        let letters = word.chars().count();
        // In bytes, since one Chinese character can be a word.
        if word.len() < 3 {
            return;
        }
        self.offer_words(at, GUESS, |other| other.starts_with(word));
        if letters > 4 {
            let slips = if letters > 8 { 2 } else { 1 };
            self.offer_words(at, GUESS, |other| is_near(word, other, slips));
        }
        if self.slots[at].options.is_empty() {
            self.offer_words(at, IN_COMPOUND, |other| {
                other.contains(word) || (other.len() > 3 && word.contains(other))
            });
        }
    }

    fn offer_words(&mut self, at: usize, likeness: f32, suits: impl Fn(&str) -> bool) {
        let terms = self.terms;
        for (_, term) in terms
            .prominent()
            .filter(|(word, _)| suits(word))
            .take(MAX_GUESSES)
        {
            self.offer(at..at + 1, Some(term), likeness);
        }
    }

    /// Two words count for more in the same order, and may be one word in the API.
    fn read_neighbours(&mut self, second: usize) {
        let first = second - 1;
        if self.is_small(first) {
            return;
        }
        let joined = VOCABULARY.stem(&format!("{}{}", self.words[first], self.words[second]));
        if self.words[second].len() > 1 && joined != self.stems[first] {
            self.offer(first..second + 1, self.terms.stem(&joined), RESPACED);
        }
        if !self.is_small(second) && !self.slots[first].is_minor {
            let pair = self.terms.pair(self.own_term(first), self.own_term(second));
            self.offer(first..second + 1, pair, SAME_ORDER);
        }
    }
}

/// `usergroups` for "group" or "user".
fn is_compound_of(compound: &str, word: &str, stem: &str) -> bool {
    word.len() > 3
        && compound.len() > word.len() + 2
        && (compound.starts_with(word) || compound.trim_end_matches('s').ends_with(stem))
}

/// Whether `typed` is at most `slips` edits from `word` or its singular. First letters are
/// seldom wrong, and comparing them first saves most of the work.
fn is_near(typed: &str, word: &str, slips: usize) -> bool {
    typed.chars().next() == word.chars().next()
        && [word, word.trim_end_matches('s')].iter().any(|word| {
            typed.len().abs_diff(word.len()) <= slips * 2
                && strsim::osa_distance(typed, word) <= slips
        })
}
