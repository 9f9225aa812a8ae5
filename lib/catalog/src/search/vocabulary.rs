//! What search knows about language, read from `grammar.txt` and `synonyms.txt`.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use rust_stemmers::{Algorithm, Stemmer};

use super::action::{Action, Actions};

const SYNONYM: f32 = 0.7;
const HINT: f32 = 0.65;

/// The number of words in the longest phrase.
pub const MAX_PHRASE: usize = 4;

pub static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    Vocabulary::read(concat!(
        include_str!("grammar.txt"),
        include_str!("synonyms.txt")
    ))
});

type Words = HashSet<&'static str>;

#[derive(Default)]
pub struct Vocabulary {
    pub articles: Words,
    pub determiners: Words,
    pub prepositions: Words,
    pub openings: Words,
    pub questions: Words,
    pub selves: Words,
    pub plain_verbs: Words,
    pub vague_nouns: Words,
    pub qualities: Words,
    pub particles: Words,
    fillers: Words,
    verbs: HashMap<&'static str, Actions>,
    stems: HashMap<&'static str, String>,
    /// From the stems of a word or phrase to those that may stand for it.
    related: HashMap<String, Vec<Related>>,
}

pub struct Related {
    pub stems: Vec<String>,
    pub likeness: f32,
}

impl Vocabulary {
    pub fn stem(&self, word: &str) -> String {
        match self.stems.get(word) {
            Some(stem) => stem.clone(),
            None => Stemmer::create(Algorithm::English).stem(word).into_owned(),
        }
    }

    /// Whether the word is a listed spelling, and so as good as any other with its stem.
    pub fn is_spelling(&self, word: &str) -> bool {
        self.stems.contains_key(word)
    }

    pub fn is_stop_word(&self, word: &str) -> bool {
        [&self.fillers, &self.determiners, &self.prepositions]
            .iter()
            .any(|words| words.contains(word))
    }

    /// What a verb in its base form does.
    pub fn actions(&self, verb: &str) -> Option<Actions> {
        self.verbs.get(verb).copied()
    }

    /// The listed verb that `word` is a form of: `creates`, `creating`.
    pub fn base_verb(&self, word: &str) -> Option<&'static str> {
        let root = word
            .strip_suffix("ing")
            .or(word.strip_suffix('s'))
            .unwrap_or(word);
        let mut shortened = root.chars();
        shortened.next_back();
        let doubled = if root == word {
            word
        } else {
            shortened.as_str()
        };
        [word, root, &format!("{root}e"), doubled]
            .into_iter()
            .find_map(|form| Some(*self.verbs.get_key_value(form)?.0))
    }

    /// `stems` are joined by spaces.
    pub fn related(&self, stems: &str) -> &[Related] {
        self.related.get(stems).map_or(&[], Vec::as_slice)
    }

    fn read(text: &'static str) -> Self {
        let mut vocabulary = Self::default();
        let mut heading = "";
        for line in text
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            match line.strip_prefix('[') {
                Some(name) => heading = name.trim_end_matches(']'),
                None => vocabulary.add(heading, line),
            }
        }
        vocabulary
    }

    fn add(&mut self, heading: &str, line: &'static str) {
        let entries = line.split(", ");
        let first = line.split(',').next().unwrap_or(line);
        match heading {
            "articles" => self.articles.extend(entries),
            "determiners" => self.determiners.extend(entries),
            "prepositions" => self.prepositions.extend(entries),
            "fillers" => self.fillers.extend(entries),
            "openings" => self.openings.extend(entries),
            "questions" => self.questions.extend(entries),
            "self" => self.selves.extend(entries),
            "plain" => self.plain_verbs.extend(entries),
            "vague" => self.vague_nouns.extend(entries),
            "qualities" => self.qualities.extend(entries),
            "particles" => self.particles.extend(entries),
            "get" => self.add_verbs(line, Action::Get),
            "list" => self.add_verbs(line, Action::List),
            "search" => self.add_verbs(line, Action::Search),
            "create" => self.add_verbs(line, Action::Create),
            "update" => self.add_verbs(line, Action::Update),
            "delete" => self.add_verbs(line, Action::Delete),
            "spellings" => {
                let stem = self.stem(first);
                self.stems.extend(entries.map(|word| (word, stem.clone())));
            }
            "distinct" => self
                .stems
                .extend(entries.map(|word| (word, first.to_owned()))),
            "synonyms" => self.relate(line, line, SYNONYM),
            "hints" => {
                let (from, to) = line.split_once(" > ").expect("a hint has two sides");
                self.relate(from, to, HINT);
            }
            _ => unreachable!("the vocabulary has no heading {heading}"),
        }
    }

    fn add_verbs(&mut self, line: &'static str, action: Action) {
        for verb in line.split(", ") {
            let actions = self.verbs.entry(verb).or_default();
            *actions = actions.with(action);
        }
    }

    fn relate(&mut self, from: &str, to: &str, likeness: f32) {
        let stem_all = |entries: &str| -> Vec<Vec<String>> {
            let stems = |entry: &str| entry.split(' ').map(|word| self.stem(word)).collect();
            entries.split(", ").map(stems).collect()
        };
        let (sources, targets) = (stem_all(from), stem_all(to));
        for source in sources {
            let related = self.related.entry(source.join(" ")).or_default();
            for stems in targets.iter().filter(|stems| **stems != source) {
                if related.iter().all(|known| known.stems != *stems) {
                    related.push(Related {
                        stems: stems.clone(),
                        likeness,
                    });
                }
            }
        }
    }
}
