//! Rewrites a YAML document as JSON text, without building a tree.

mod writer;

use serde_saphyr::{
    DuplicateKeyPolicy, NonFiniteFloatPolicy, UserMessageFormatter, budget::BudgetBreach,
};

use self::writer::Json;
use super::{MAX_DOCUMENT_BYTES, MAX_NESTING};

const MAX_NODES: usize = 10_000_000;
/// Counted as the parser does: a scalar is one event, a list or mapping two more than it holds.
const MAX_ALIASED_EVENTS: usize = 500_000;

pub fn to_json(text: &str) -> Result<String, String> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        null_as_string: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        // As in JSON, where published descriptions have them too.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_EVENTS },
        budget: serde_saphyr::budget! {
            max_depth: MAX_NESTING,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_aliases: MAX_ALIASED_EVENTS,
            max_anchors: MAX_ALIASED_EVENTS,
            max_merge_keys: MAX_ALIASED_EVENTS,
            max_recorded_anchor_events: MAX_ALIASED_EVENTS,
            max_total_scalar_bytes: MAX_DOCUMENT_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let mut documents: Vec<Json> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| explain(&error))?;
    match (documents.pop(), documents.len()) {
        (Some(json), 0) => json.finish(text).map_err(|error| error.to_string()),
        (None, _) => Err("it is empty".into()),
        (_, more) => Err(format!(
            "it holds {} YAML documents, and must hold one",
            more + 1
        )),
    }
}

fn explain(error: &serde_saphyr::Error) -> String {
    let line = error.location().map_or(1, |location| location.line());
    let is_replay = matches!(
        error.original_error(),
        serde_saphyr::Error::AliasReplayLimitExceeded { .. }
    );
    match error.original_error().budget_breach() {
        None if !is_replay => format!(
            "invalid YAML: {}",
            error.render_with_formatter(&UserMessageFormatter)
        ),
        Some(BudgetBreach::Depth { .. }) => {
            format!("line {line} is nested more than {MAX_NESTING} levels deep")
        }
        Some(BudgetBreach::Nodes { .. } | BudgetBreach::Events { .. }) => {
            format!("it is over the limit of {MAX_NODES} values")
        }
        Some(BudgetBreach::Documents { .. }) => {
            "it holds many YAML documents, and must hold one".into()
        }
        _ => format!(
            "at line {line}, its anchors and aliases expand past the limit of {MAX_ALIASED_EVENTS} values or {} MiB",
            MAX_DOCUMENT_BYTES >> 20
        ),
    }
}
