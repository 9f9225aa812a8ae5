//! Finds tools from plain phrases, by what an API says of itself and a general vocabulary.

mod action;
mod intent;
mod profile;
mod query;
mod rank;
mod schemas;
pub(crate) mod summary;
mod terms;
mod vocabulary;
mod words;

use std::collections::HashMap;

use self::{
    intent::Intent, profile::Profile, rank::Standing, schemas::SchemaWords, terms::Terms,
    words::words,
};
use crate::{Catalog, Operation};

/// What a query says past these limits is not read.
const MAX_QUERY_BYTES: usize = 1000;
const MAX_QUERY_WORDS: usize = 40;

pub struct SearchIndex {
    terms: Terms,
    tools: Vec<Standing>,
    /// Tool names, operation names and ids: as written, then as bare letters and digits.
    names: HashMap<String, usize>,
}

impl SearchIndex {
    pub fn new(catalog: &Catalog) -> Self {
        let tools = catalog.tools().iter();
        let tools: Vec<_> = tools
            .map(|tool| (&*tool.name, catalog.operation(tool)))
            .collect();
        let mut terms = Terms::default();
        let mut schemas = SchemaWords::new(&catalog.api().definitions);
        let (mut routes, mut standings) = (Vec::new(), Vec::new());
        for (name, operation) in &tools {
            let profile = Profile::new(name, operation, &mut schemas);
            terms.add(&profile);
            routes.push(profile.route);
            standings.push((profile.actions, profile.is_sweeping));
        }
        terms.finish();
        let priors = rank::priors(
            &routes,
            tools.iter().map(|(_, operation)| operation.deprecated),
        );
        let standing = |((actions, is_sweeping), prior)| Standing {
            actions,
            is_sweeping,
            prior,
        };
        Self {
            terms,
            tools: standings.into_iter().zip(priors).map(standing).collect(),
            names: names(&tools),
        }
    }

    /// Every match, best first, as positions in the catalog. A blank query matches all, in order.
    pub fn search(&self, query: &str) -> Vec<usize> {
        let query = query.trim();
        if query.is_empty() || query == "*" {
            return (0..self.tools.len()).collect();
        }
        let query = &query[..query.floor_char_boundary(MAX_QUERY_BYTES)];
        let mut words = words(query);
        words.truncate(MAX_QUERY_WORDS);
        let intent = Intent::of(&words);
        let slots = query::slots(&words, &intent, &self.terms);
        let mut found = rank::rank(&slots, &intent, &self.terms, &self.tools);
        if let Some(named) = self.named(query) {
            found.retain(|tool| *tool != named);
            found.insert(0, named);
        }
        found
    }

    fn named(&self, query: &str) -> Option<usize> {
        // "delete users" is a phrase, though its letters may spell `DELETE /users`.
        let is_phrase = query.contains(' ') && !query.contains('/');
        let loosely = || {
            self.names
                .get(&bare(query.strip_prefix("api.").unwrap_or(query)))
        };
        self.names
            .get(query)
            .or_else(|| loosely().filter(|_| !is_phrase))
            .copied()
    }
}

fn names(tools: &[(&str, &Operation)]) -> HashMap<String, usize> {
    let numbered = || tools.iter().enumerate();
    let spellings: Vec<(&str, usize)> = (numbered().map(|(at, (name, _))| (*name, at)))
        .chain(numbered().map(|(at, (_, operation))| (&*operation.name, at)))
        .chain(numbered().filter_map(|(at, (_, operation))| Some((operation.id.as_deref()?, at))))
        .collect();
    let written = spellings.iter().map(|(name, at)| ((*name).to_owned(), *at));
    let mut names = HashMap::new();
    for (name, at) in written.chain(spellings.iter().map(|(name, at)| (bare(name), *at))) {
        names.entry(name).or_insert(at);
    }
    names.remove("");
    names
}

fn bare(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{catalog, seeded};

    const PHRASE: &str = "((how|do|i|who|is|the|new|make|set|up|off|re|un|of|pet|pets|pest|list|\
        private|delete|7|\\PC{0,4})[ /-]?){0,8}";

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_text_finds_each_tool_at_most_once(summary in PHRASE, query in PHRASE) {
            let description = serde_json::json!({
                "openapi": "3.1.0",
                "paths": {"/pets": {"get": {"summary": "List pets"}, "put": {"summary": summary}}},
            });
            let index = SearchIndex::new(&catalog(&description.to_string()));
            let found = index.search(&query);
            prop_assert!(matches!(found[..], [] | [0 | 1] | [0, 1] | [1, 0]), "{found:?}");
            prop_assert_eq!(index.search("put_pets")[0], 1);
        }
    }
}
