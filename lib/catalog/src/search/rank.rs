//! Scores tools against a query.

use std::collections::HashMap;

use super::{
    action::Actions,
    intent::Intent,
    query::{Role, Slot},
    terms::Terms,
};

// A tool scores 1 for having all that the query says. The rest is added to that.
/// For saying nothing that the query does not.
const FOCUS: f32 = 0.35;
/// For being about the noun that the query is about.
const HEAD: f32 = 0.1;
/// For doing what the query's verb asks.
const ACTION: f32 = 0.5;
/// For a resource that much of the API hangs from.
const CENTRAL: f32 = 0.05;
/// For lying in a large part of the API.
const MAINSTREAM: f32 = 0.04;
const PER_SEGMENT: f32 = 0.01;
const DEPRECATED: f32 = 0.12;
/// For changing many things when many were named, and against it when one was.
const SWEEPING: f32 = 0.05;

/// How well a tool does what is asked when it uses the very same verb.
const OWN_VERB: f32 = 1.1;
/// How well `following` answers "followers".
const OTHER_FORM: f32 = 0.85;

/// What counts for a tool whatever the words of the query.
pub struct Standing {
    pub actions: Actions,
    pub is_sweeping: bool,
    pub prior: f32,
}

/// How likely each tool is to be wanted, from the fixed segments of all paths.
pub fn priors(routes: &[Vec<String>], deprecated: impl Iterator<Item = bool>) -> Vec<f32> {
    /// Deeper paths are as obscure as they can be.
    const MAX_DEPTH: usize = 8;
    let mut beneath: HashMap<&[String], f32> = HashMap::new();
    for route in routes {
        for length in 1..=route.len().min(MAX_DEPTH) {
            *beneath.entry(&route[..length]).or_default() += 1.0;
        }
    }
    let scale = (routes.len() as f32 + 1.0).ln();
    let size = |prefix: &[String]| beneath.get(prefix).map_or(0.0, |count| count.ln() / scale);
    let prior = |(route, deprecated): (&Vec<String>, bool)| {
        CENTRAL * size(route) + MAINSTREAM * size(&route[..route.len().min(1)])
            - PER_SEGMENT * route.len() as f32
            - if deprecated { DEPRECATED } else { 0.0 }
    };
    routes.iter().zip(deprecated).map(prior).collect()
}

#[derive(Clone, Copy, Default)]
struct Evidence {
    relevance: f32,
    focus: f32,
    head: f32,
    verb: f32,
}

/// The tools that match, best first; equals keep their order.
pub fn rank(slots: &[Slot], intent: &Intent, terms: &Terms, tools: &[Standing]) -> Vec<usize> {
    let only_minor = slots.iter().all(|slot| slot.is_minor);
    let mut totals = vec![Evidence::default(); tools.len()];
    let mut matches = vec![false; tools.len()];
    let mut best = totals.clone();
    let mut attainable = 0.0;
    for slot in slots.iter().filter(|slot| !slot.options.is_empty()) {
        weigh(slot, terms, &mut best);
        let mut most: f32 = 0.0;
        for ((total, best), matches) in totals.iter_mut().zip(&mut best).zip(&mut matches) {
            let best = std::mem::take(best);
            most = most.max(best.relevance);
            total.relevance += best.relevance;
            total.focus += best.focus;
            total.head += best.head;
            total.verb += best.verb;
            *matches |= best.relevance > 0.0 && (only_minor || !slot.is_minor);
        }
        attainable += most;
    }
    let sweeping = if intent.several { SWEEPING } else { -SWEEPING };
    let score = |tool: usize| {
        let (total, standing) = (totals[tool], &tools[tool]);
        total.relevance / attainable
            + FOCUS * total.focus.min(1.0)
            + HEAD * total.head
            + ACTION * intent.wish.fit(standing.actions).max(OWN_VERB * total.verb)
            + if standing.is_sweeping { sweeping } else { 0.0 }
            + standing.prior
    };
    let mut scored: Vec<(f32, usize)> = (0..tools.len())
        .filter(|tool| matches[*tool])
        .map(|tool| (score(tool), tool))
        .collect();
    scored.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    scored.into_iter().map(|(_, tool)| tool).collect()
}

/// Notes, for each tool, the best that it has for one word.
fn weigh(slot: &Slot, terms: &Terms, best: &mut [Evidence]) {
    for reading in &slot.options {
        let term = terms.term(reading.term);
        let worth = slot.weight * term.rarity.min(slot.max_rarity);
        for posting in term
            .postings
            .iter()
            .filter(|found| slot.role != Role::Who || found.is_head)
        {
            let is_other_form = reading.form.is_some_and(|form| form != posting.form);
            let likeness = reading.likeness * if is_other_form { OTHER_FORM } else { 1.0 };
            let best = &mut best[posting.tool as usize];
            best.relevance = best.relevance.max(worth * likeness * posting.strength);
            best.focus = best
                .focus
                .max(likeness.min(1.0) * posting.share / reading.words);
            match slot.role {
                Role::Head | Role::Who if posting.is_head => {
                    best.head = best.head.max(likeness.min(1.0))
                }
                Role::Verb if posting.is_verb => best.verb = best.verb.max(likeness),
                _ => {}
            }
        }
    }
}
