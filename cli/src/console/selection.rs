//! Turns ticks into a plan's rules. It adds and removes exact names, so patterns stay as they are.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;
use toolgate_catalog::{Api, Bundle, Catalog};

use super::{choices::Choices, error::Error};

const EVERYTHING: &str = "*";
const MAX_ROUNDS: usize = 4;

/// Positions among the description's operations.
type Operations = BTreeSet<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Offered,
    Withheld,
    /// This and the next two keep an operation out, whatever the plan's lists of operations say.
    Service,
    Tags,
    ReadOnly,
}

#[derive(Serialize)]
pub struct Chosen {
    pub choices: Choices,
    /// One for each operation of the description.
    pub states: Vec<State>,
    /// Its digest, by which the page knows that its list is out of date.
    pub description: String,
}

/// Learns what rules select from the code that serves them.
pub struct Selector<'a> {
    pub api: &'a Api,
    pub bundle: &'a Bundle,
}

impl Selector<'_> {
    /// The rules that offer what `rules` do, but for the operations that `picks` names.
    pub fn choose(&self, rules: Choices, picks: &HashMap<String, bool>) -> Result<Chosen, Error> {
        let mut states = self.states(&rules);
        let offered_in = |states: &[State]| -> Operations {
            (0..states.len())
                .filter(|at| states[*at] == State::Offered)
                .collect()
        };
        let before = offered_in(&states);
        for (operation, state) in self.api.operations.iter().zip(&mut states) {
            if let (State::Offered | State::Withheld, Some(is_picked)) =
                (*state, picks.get(&operation.name))
            {
                *state = if *is_picked {
                    State::Offered
                } else {
                    State::Withheld
                };
            }
        }
        let wanted = offered_in(&states);
        let choices = match wanted == before {
            true => rules,
            false => self.express(rules, &before, &wanted)?,
        };
        Ok(Chosen {
            choices,
            states,
            description: self.bundle.description.clone(),
        })
    }

    fn states(&self, rules: &Choices) -> Vec<State> {
        let tagged = Choices {
            included_tags: rules.included_tags.clone(),
            excluded_tags: rules.excluded_tags.clone(),
            ..Choices::default()
        };
        let unlisted = Choices {
            read_only: rules.read_only,
            ..tagged.clone()
        };
        let mut states = vec![State::Service; self.api.operations.len()];
        let (mut last, mut passed) = (None, Operations::new());
        for (rules, state) in [
            (&Choices::default(), State::Tags),
            (&tagged, State::ReadOnly),
            (&unlisted, State::Withheld),
            (rules, State::Offered),
        ] {
            if last.replace(rules) != Some(rules) {
                passed = self.offered(rules);
            }
            passed.iter().for_each(|at| states[*at] = state);
        }
        states
    }

    fn express(
        &self,
        mut rules: Choices,
        before: &Operations,
        wanted: &Operations,
    ) -> Result<Choices, Error> {
        let operations = &self.api.operations;
        let names =
            |set: &Operations| Vec::from_iter(set.iter().map(|at| operations[*at].name.clone()));
        let (added, removed) = (wanted - before, before - wanted);
        let had_list = !rules.included_operations.is_empty();

        let unwanted: HashSet<&str> = (removed.iter().map(|at| &operations[*at]))
            .flat_map(|operation| [&operation.name, operation.bare_name()])
            .collect();
        (rules.included_operations).retain(|name| !unwanted.contains(name.as_str()));
        let mut lifted: HashSet<String> = names(&added).into_iter().collect();
        if !had_list {
            lifted.insert(EVERYTHING.into());
        }
        (rules.excluded_operations).retain(|name| !lifted.contains(name));

        let is_few = || wanted.len() < self.offered(&rules).difference(wanted).count();
        if wanted.is_empty() {
            // An empty list of inclusions would offer everything.
            rules.excluded_operations.retain(|name| name != EVERYTHING);
            rules.excluded_operations.push(EVERYTHING.into());
        } else if rules.included_operations.is_empty() && (had_list || is_few()) {
            // Nor does a list of inclusions take in operations that the API gains later.
            rules.included_operations = names(wanted);
        }
        // A name that holds `*` is a pattern too, so it can take more than one round.
        let mut wrong = None;
        for _ in 0..MAX_ROUNDS {
            let offered = self.offered(&rules);
            wrong = offered.symmetric_difference(wanted).next().copied();
            if wrong.is_none() {
                break;
            }
            let lacking = names(&(wanted - &offered));
            if !lacking.is_empty() && rules.included_operations.is_empty() {
                // An exact name beats a pattern that excludes, but alone it would exclude all others.
                rules.included_operations.push(EVERYTHING.into());
            }
            rules.included_operations.extend(lacking);
            (rules.excluded_operations).extend(names(&(&offered - wanted)));
        }
        match wrong {
            None => Ok(rules),
            Some(at) => Err(Error::Invalid(format!(
                "Exact names cannot set {} apart from other operations. Edit the patterns instead.",
                operations[at].name
            ))),
        }
    }

    fn offered(&self, rules: &Choices) -> Operations {
        let plan = rules.applied_to(&self.bundle.plan);
        Operations::from_iter(Catalog::offers(self.api, &self.bundle.service, &plan))
    }
}
