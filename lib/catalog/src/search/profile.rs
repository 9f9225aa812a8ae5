//! What an operation says about itself: its words, where each stands, and what it does.

use super::{
    action::{Action, Actions},
    schemas::SchemaWords,
    summary::{first_sentence, line},
    vocabulary::VOCABULARY,
    words::{is_plural, words},
};
use crate::{Operation, text::clip};

/// Text past this adds noise, not meaning.
const MAX_PROSE_BYTES: usize = 1000;
const MAX_TITLE_BYTES: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Title,
    /// The last noun of the path.
    Resource,
    /// All fixed segments.
    Path,
    Id,
    Tag,
    /// The first sentence of the description.
    Lead,
    Description,
    /// Names and enum values of arguments.
    Argument,
    /// The same, where the operation updates something: they are what it can change.
    Setting,
    ArgumentNote,
    /// The name and description of the answer's type.
    Topic,
    /// Names of the answer's fields.
    Answer,
}

impl Field {
    pub const COUNT: usize = Self::Answer as usize + 1;
}

pub struct Profile {
    pub texts: Vec<(Field, Vec<String>)>,
    /// The nouns that the operation is about: `comment`, for "Create an issue comment".
    pub heads: Vec<String>,
    /// The first word of the title, if the operation changes something.
    pub own_verb: Option<String>,
    pub actions: Actions,
    /// Whether it changes many things at once.
    pub is_sweeping: bool,
    /// The fixed segments of the path.
    pub route: Vec<String>,
}

impl Profile {
    pub fn new(tool: &str, operation: &Operation, schemas: &mut SchemaWords) -> Self {
        let (method, path) = operation
            .name
            .split_once(' ')
            .unwrap_or(("", &operation.name));
        let path = path
            .split('?')
            .next()
            .unwrap_or(path)
            .trim_end_matches(".json");
        let route = fixed_segments(path);
        let id = words(operation.id.as_deref().unwrap_or(""));
        let description = line(&operation.description, MAX_PROSE_BYTES);
        let (lead, rest) = first_sentence(&description);
        let summary = line(&operation.summary, MAX_PROSE_BYTES);
        let (title, more_summary) = first_sentence(&summary);
        let title = [title, lead, operation.id.as_deref().unwrap_or(tool)]
            .into_iter()
            .map(|text| words(&clip(text, MAX_TITLE_BYTES)))
            .find(|words| !words.is_empty())
            .unwrap_or_default();
        // `/orders/create` is about orders.
        let is_noun = |segment: &&String| {
            !VOCABULARY.plain_verbs.contains(segment.as_str())
                && !VOCABULARY.vague_nouns.contains(segment.as_str())
        };
        let resource = route
            .iter()
            .rfind(is_noun)
            .map(|noun| words(noun))
            .unwrap_or_default();

        let is_collection = !path.ends_with('}') && resource.last().is_some_and(|w| is_plural(w));
        let verb = title
            .iter()
            .take(1)
            .chain(&id)
            .find_map(|word| VOCABULARY.base_verb(word));
        let actions = actions(operation, method, verb, is_collection);
        let own_verb = title
            .first()
            .filter(|_| !operation.hints.read_only)
            .cloned();
        let says_many = |word: &String| ["all", "bulk", "multiple"].contains(&word.as_str());
        let is_sweeping = (!actions.reads() && title.iter().any(says_many))
            || (method == "DELETE" && is_collection);
        let lead = words(lead);
        let heads = [head_noun(&title), head_noun(&lead), resource.last()];
        let heads = heads.into_iter().flatten().cloned().collect();

        let mut texts = vec![
            (Field::Title, title),
            (Field::Resource, resource),
            (Field::Id, id),
            (Field::Lead, lead),
            (Field::Description, words(rest)),
            (Field::Description, words(more_summary)),
            (Field::Description, words(tool)),
            (Field::Tag, words(method)),
        ];
        texts.extend(route.iter().map(|segment| (Field::Path, words(segment))));
        texts.extend(operation.tags.iter().map(|tag| (Field::Tag, words(tag))));
        let updates = actions == Actions::of(Action::Update);
        let field = if updates {
            Field::Setting
        } else {
            Field::Argument
        };
        texts.extend(schemas.of(&operation.input, field));
        if let Some(output) = operation.output.as_ref().filter(|_| actions.reads()) {
            texts.extend(schemas.of(output, Field::Answer));
        }
        Self {
            texts,
            heads,
            own_verb,
            actions,
            is_sweeping,
            route,
        }
    }
}

/// Dots separate too, for paths in the style of `/chat.postMessage`.
fn fixed_segments(path: &str) -> Vec<String> {
    let is_version = |segment: &str| {
        segment
            .trim_start_matches('v')
            .starts_with(char::is_numeric)
    };
    path.split(['/', '.', ':'])
        .filter(|segment| !segment.is_empty() && !segment.contains('{'))
        .filter(|segment| !is_version(segment) || segment.ends_with(char::is_alphabetic))
        .map(str::to_owned)
        .collect()
}

/// The last word of the first noun phrase after the verb.
fn head_noun(title: &[String]) -> Option<&String> {
    let is_stop = |word: &&String| VOCABULARY.is_stop_word(word) || *word == "list";
    title
        .iter()
        .skip(1)
        .skip_while(is_stop)
        .take_while(|word| !is_stop(word))
        .last()
}

/// The method decides where it is telling; POST and PUT are used for anything.
fn actions(operation: &Operation, method: &str, verb: Option<&str>, collection: bool) -> Actions {
    let said = verb.and_then(|verb| VOCABULARY.actions(verb));
    let is_plain = verb.is_some_and(|verb| VOCABULARY.plain_verbs.contains(verb));
    let reads = match said {
        Some(said) if is_plain => said.reads(),
        _ => operation.hints.read_only || verb == Some("search"),
    };
    match (method, said) {
        ("DELETE", _) => Actions::of(Action::Delete),
        _ if reads && verb == Some("search") => Actions::of(Action::Search),
        _ if reads && (collection || verb == Some("list")) => Actions::of(Action::List),
        _ if reads => Actions::of(Action::Get),
        ("PATCH", _) => Actions::of(Action::Update),
        ("PUT", Some(said)) if said.has(Action::Create) => said.with(Action::Update),
        (_, Some(said)) if is_plain => said,
        (_, Some(said)) if !said.reads() => said.with(Action::Act),
        ("POST", Some(said)) if !collection => said,
        ("POST", _) if collection => Actions::of(Action::Create),
        _ => Actions::of(Action::Act),
    }
}
