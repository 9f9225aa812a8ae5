//! The grammar of a query: its verb, its object, and whether it asks or orders.

use std::ops::Range;

use super::{
    action::{Action, Actions, Wish},
    vocabulary::{MAX_PHRASE, VOCABULARY},
    words::{is_number, is_plural},
};

/// How far a query without a verb is taken as a wish to read.
const NO_VERB: f32 = 0.9;
/// The same, where the first word may be a verb or not: "open orders".
const MAYBE_VERB: f32 = 0.6;
/// How far such a word is taken as a verb before a plural.
const BEFORE_PLURAL: f32 = 0.8;
/// How far a query may ask for a change although no verb was recognised.
const UNSEEN_VERB: f32 = 0.3;
/// How welcome one item is when several are asked for, and the reverse.
const OTHER_NUMBER: f32 = 0.85;

pub struct Intent {
    /// Where the request begins, after an opening such as "how do I".
    pub start: usize,
    pub verb: Range<usize>,
    /// Whether the verb says nothing but what kind of operation is wanted.
    pub is_verb_plain: bool,
    /// The noun that the query is about.
    pub head: Option<usize>,
    /// Where the circumstances begin: "add a label | to an issue".
    pub circumstances: usize,
    pub wish: Wish,
    /// Whether the first word may name a change, as it does in "merge pull request".
    pub may_order: bool,
    pub asks_who: bool,
    pub several: bool,
}

struct Verb {
    words: Range<usize>,
    actions: Actions,
    is_plain: bool,
    is_certain: bool,
}

impl Intent {
    pub fn of(words: &[String]) -> Self {
        let mut start = 0;
        while let Some(length) = opening(&words[start..]) {
            start += length;
        }
        let first = words.get(start).map_or("", String::as_str);
        let is_question = VOCABULARY.questions.contains(first);
        let verb = (!is_question)
            .then(|| leading_verb(words, start).or_else(|| trailing_verb(words)))
            .flatten()
            .map(|verb| verb.in_view_of(words));
        let leading = verb
            .as_ref()
            .filter(|verb| verb.words.start == start && verb.is_certain);
        let object = noun_phrase(words, leading.map_or(start, |verb| verb.words.end));
        let is_noun = |at: &usize| {
            let word = words[*at].as_str();
            verb.as_ref().is_none_or(|verb| !verb.words.contains(at))
                && !VOCABULARY.vague_nouns.contains(word)
                && !VOCABULARY.qualities.contains(word)
                && !is_number(word)
        };
        let asks_who = first == "who" && words.get(start + 1).is_some_and(|next| next != "am");
        let head = if asks_who {
            Some(start)
        } else {
            object.clone().rfind(is_noun)
        };
        let several = asks_who
            || head.is_some_and(|at| is_plural(&words[at]))
            || words
                .iter()
                .any(|word| ["all", "every", "list"].contains(&word.as_str()));
        let may_be_verb = !is_question && !first.ends_with("ed") && !is_plural(first);
        let names_change = |verb: &Verb| !verb.is_plain && !verb.actions.reads();
        let certain = verb.as_ref().filter(|verb| verb.is_certain);
        Self {
            start,
            may_order: may_be_verb && verb.as_ref().is_none_or(names_change),
            asks_who,
            several,
            wish: wish(verb.as_ref(), is_question, several),
            verb: certain.map_or(0..0, |verb| verb.words.clone()),
            is_verb_plain: verb.is_some_and(|verb| verb.is_plain),
            head,
            circumstances: object.end,
        }
    }
}

impl Verb {
    /// "Start a new order" creates one, and "make an order private" does not.
    fn in_view_of(self, words: &[String]) -> Self {
        let rest = &words[self.words.end..];
        let is_new = rest.iter().take(2).any(|word| word == "new");
        let is_quality = |word: &String| VOCABULARY.qualities.contains(word.as_str());
        let is_causative = ["make", "set", "mark"].contains(&words[self.words.start].as_str());
        if is_new && self.actions.has(Action::Create) {
            Self {
                actions: Actions::of(Action::Create),
                is_certain: true,
                ..self
            }
        } else if is_causative && rest.last().is_some_and(is_quality) {
            Self {
                actions: Actions::of(Action::Update),
                ..self
            }
        } else {
            self
        }
    }
}

fn wish(verb: Option<&Verb>, is_question: bool, several: bool) -> Wish {
    let (likely, unlikely) = if several {
        (Action::List, Action::Get)
    } else {
        (Action::Get, Action::List)
    };
    let read = |wish: Wish, confidence: f32| {
        wish.or(Actions::of(likely), confidence)
            .or(Actions::of(unlikely), confidence * OTHER_NUMBER)
    };
    let none = Wish::default();
    match verb {
        None if is_question => read(none, 1.0),
        None => read(none, NO_VERB).or(Actions::of(Action::Act), UNSEEN_VERB),
        Some(verb) if verb.actions.has(Action::Search) => none.or(verb.actions, 1.0),
        Some(verb) if verb.actions.reads() => read(none, 1.0),
        Some(verb) if verb.is_certain => none.or(verb.actions, 1.0),
        Some(verb) if several => read(none.or(verb.actions, BEFORE_PLURAL), 1.0),
        Some(verb) => read(none.or(verb.actions, 1.0), MAYBE_VERB),
    }
}

/// The length of the opening that `words` begin with, unless nothing else is left.
fn opening(words: &[String]) -> Option<usize> {
    (1..words.len().min(MAX_PHRASE + 3)).rev().find(|length| {
        let kept = words[..*length]
            .iter()
            .filter(|word| !VOCABULARY.articles.contains(&***word));
        let phrase = kept.map(String::as_str).collect::<Vec<_>>().join(" ");
        VOCABULARY.openings.contains(phrase.as_str())
    })
}

fn leading_verb(words: &[String], start: usize) -> Option<Verb> {
    let first = words.get(start)?;
    let next = words.get(start + 1).map_or("", String::as_str);
    let has_object = VOCABULARY.determiners.contains(next);
    let listed = |verb: &str, length: usize, is_certain: bool| {
        let is_plain = VOCABULARY.plain_verbs.contains(verb);
        let actions = VOCABULARY.actions(verb)?;
        Some(Verb {
            words: start..start + length,
            actions,
            is_plain,
            is_certain: is_certain || is_plain,
        })
    };
    let unlisted = |action: Action, is_certain: bool| Verb {
        words: start..start + 1,
        actions: Actions::of(action),
        is_plain: false,
        is_certain,
    };
    let mut lengths = (2..=MAX_PHRASE.min(words.len() - start)).rev();
    let phrasal = lengths.find_map(|n| listed(&words[start..start + n].join(" "), n, true));
    // "take the label off": the particle may follow the object.
    let parted = || {
        let mut particles = words[start + 1..].iter().filter(|word| is_particle(word));
        particles.find_map(|particle| listed(&format!("{first} {particle}"), 1, true))
    };
    let simple = || match VOCABULARY.base_verb(first)? {
        verb if verb == first || has_object => listed(verb, 1, has_object || start > 0),
        verb if VOCABULARY.plain_verbs.contains(verb) && first.ends_with("ing") => {
            listed(verb, 1, true)
        }
        _ => None,
    };
    phrasal.or_else(parted).or_else(simple).or_else(|| {
        if is_plural(first) || first.ends_with("ed") || VOCABULARY.is_stop_word(first) {
            None
        } else if first.starts_with("un") && first != "unread" {
            Some(unlisted(Action::Delete, has_object))
        } else if has_object || is_particle(next) || start > 0 {
            Some(unlisted(Action::Act, true))
        } else if ["on", "to"].contains(&next) {
            Some(unlisted(Action::Act, false))
        } else {
            None
        }
    })
}

/// Keyword queries put the verb anywhere: "invoice delete".
fn trailing_verb(words: &[String]) -> Option<Verb> {
    if words.iter().any(|word| VOCABULARY.is_stop_word(word)) {
        return None;
    }
    let is_verb =
        |word: &String| VOCABULARY.plain_verbs.contains(word.as_str()) || word == "search";
    let at = words.iter().position(is_verb)?;
    let actions = VOCABULARY.actions(&words[at])?;
    Some(Verb {
        words: at..at + 1,
        actions,
        is_plain: words[at] != "search",
        is_certain: true,
    })
}

fn is_particle(word: &str) -> bool {
    VOCABULARY.particles.contains(word)
}

/// The first run of words that carry meaning, from `start` on.
fn noun_phrase(words: &[String], start: usize) -> Range<usize> {
    let is_stop = |at: &usize| VOCABULARY.is_stop_word(&words[*at]);
    let is_lead_in = |at: &usize| {
        let is_vague = VOCABULARY.vague_nouns.contains(words[*at].as_str());
        is_stop(at) || (is_vague && at + 1 < words.len() && is_stop(&(at + 1)))
    };
    let first = (start..words.len())
        .find(|at| !is_lead_in(at))
        .unwrap_or(words.len());
    let is_end = |at: &usize| is_stop(at) && words[*at] != "s";
    first..(first..words.len()).find(is_end).unwrap_or(words.len())
}
