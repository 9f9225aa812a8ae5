//! Which tools come and go, and how those that stay change.

use std::{collections::HashMap, slice};

use serde_json::{Value, json};
use toolgate_catalog::{Catalog, Hints, Tool};
use toolgate_crds::CustomTool;

use super::{
    Offer,
    report::{Change, Comparison, Impact, code, shown},
    schema::{Direction, Schemas},
};

pub fn compare(old: Option<&Offer>, new: Option<&Offer>, found: &mut Comparison) {
    let [before, after] = [old, new].map(|offer| offer.map(|offer| &offer.endpoint.catalog));
    found.removed = only_in(old, after, "now");
    found.added = only_in(new, before, "was");
    let Some(((old, new), (before, after))) = old.zip(new).zip(before.zip(after)) else {
        return;
    };
    let [was, is] = [before, after].map(|catalog| code(&format!("{}/", catalog.api().base_path)));
    if was != is {
        let detail = format!("the description's paths are below {is} in place of {was}");
        found.note(Impact::Other, None, detail);
    }
    let schemas = Schemas::new(before, after);
    for was in before.tools() {
        let Some(is) = after.find(&was.name) else {
            continue;
        };
        let mut note = |impact, detail| found.note(impact, Some(&was.name), detail);
        let (old_operation, new_operation) = (before.operation(was), after.operation(is));
        if was.name != is.name {
            let detail = format!("is listed as {}; the old name still works", code(&is.name));
            note(Impact::Other, detail);
        }
        if old_operation.name != new_operation.name {
            let [old, new] = [old_operation, new_operation].map(|it| code(&it.name));
            note(Impact::Other, format!("stands for {new} in place of {old}"));
        }
        let inputs = [old_operation, new_operation].map(|it| Some(&it.input));
        schemas.compare(Direction::Input, inputs, &mut note);
        let layout = new_operation.layout();
        for (subject, was) in old_operation.layout() {
            if let Some(is) = layout.get(&subject).filter(|is| **is != was) {
                let [subject, was, is] = [&subject, &was, is].map(|text| code(text));
                note(
                    Impact::Other,
                    format!("{subject} is sent as {is} in place of {was}"),
                );
            }
        }
        let outputs = [before.output(was), after.output(is)];
        schemas.compare(Direction::Output, outputs, &mut note);
        if effect(was.hints) != effect(is.hints) {
            let detail = format!("was {}, and is {}", effect(was.hints), effect(is.hints));
            note(Impact::Access, detail);
        }
        match (old_operation.deprecated, new_operation.deprecated) {
            (false, true) => note(Impact::Other, "is deprecated".into()),
            (true, false) => note(Impact::Other, "is no longer deprecated".into()),
            _ => {}
        }
        let [old_text, new_text] =
            [old_operation, new_operation].map(|it| (&it.summary, &it.description));
        if old_text != new_text {
            note(Impact::Other, "its description is changed".into());
        }
        custom_fields(entry(old, was), entry(new, is), &mut note);
    }
}

/// A tool whose operation has another name on the other side is told with that name.
fn only_in(side: Option<&Offer>, other: Option<&Catalog>, when: &str) -> Vec<Change> {
    let Some(side) = side else {
        return Vec::new();
    };
    let names: HashMap<_, _> = (other.into_iter().flat_map(named))
        .map(|(tool, operation)| (operation, &tool.name))
        .collect();
    let is_alone = |tool: &Tool| other.is_none_or(|other| other.find(&tool.name).is_none());
    let change = |(tool, operation): (&Tool, &str)| {
        let detail = match (entry(side, tool), names.get(operation)) {
            (Some(entry), _) => {
                let [access, scopes] =
                    [json!(entry.access), json!(entry.scopes)].map(|it| shown(&it));
                let called = entry.tools.iter().map(|declared| &declared.tool);
                let called = Vec::from_iter(called.chain(&entry.tool).map(|name| code(name)));
                let calls =
                    (!called.is_empty()).then(|| format!(", that calls {}", called.join(", ")));
                let calls = calls.unwrap_or_default();
                format!("a custom tool, with access {access} and scopes {scopes}{calls}")
            }
            (_, Some(name)) => format!("{}, {when} {}", code(operation), code(name)),
            _ => code(operation),
        };
        Change::new(Some(&tool.name), detail)
    };
    let alone = named(&side.endpoint.catalog).filter(|(tool, _)| is_alone(tool));
    alone.map(change).collect()
}

/// Each tool with the name of its operation.
fn named(catalog: &Catalog) -> impl Iterator<Item = (&Tool, &str)> {
    let tools = catalog.tools().iter();
    tools.map(|tool| (tool, &*catalog.operation(tool).name))
}

/// Clients decide by it what to ask their users about.
fn effect(hints: Hints) -> &'static str {
    match (hints.read_only, hints.destructive, hints.idempotent) {
        (true, ..) => "read-only",
        (_, true, true) => "destructive and idempotent",
        (_, true, false) => "destructive",
        (_, false, true) => "writing and idempotent",
        (_, false, false) => "writing",
    }
}

fn entry<'a>(offer: &'a Offer, tool: &Tool) -> Option<&'a CustomTool> {
    let mut artifacts = offer.artifacts.custom_tools.iter();
    artifacts.find_map(|artifact| artifact.entries.get(&tool.name))
}

fn custom_fields(
    old: Option<&CustomTool>,
    new: Option<&CustomTool>,
    note: &mut impl FnMut(Impact, String),
) {
    if old == new {
        return;
    }
    let (old, new) = (json!(old), json!(new));
    let changed = |field: &&str| old[field] != new[field];
    for field in ["access", "scopes", "workload", "tools", "tool"]
        .into_iter()
        .filter(changed)
    {
        let shuts_out = match (field, &new[field]) {
            (_, Value::Null | Value::Bool(_)) => false,
            ("scopes", scopes) => listed(scopes).any(|it| listed(&old[field]).all(|was| was != it)),
            (field, _) => field == "access",
        };
        let impact = if shuts_out {
            Impact::Breaking
        } else {
            Impact::Access
        };
        let (old, new) = (shown(&old[field]), shown(&new[field]));
        note(impact, format!("`{field}`: {old} → {new}"));
    }
    // They fix what a caller cannot choose, and may hold a key.
    if changed(&"arguments") {
        note(Impact::Access, "its `arguments` are changed".into());
    }
    for field in ["handler", "script", "_meta"].into_iter().filter(changed) {
        note(Impact::Other, format!("its `{field}` is changed"));
    }
}

/// The items of a list, or a value that stands for a list of one.
fn listed(value: &Value) -> impl Iterator<Item = &Value> {
    (value.as_array())
        .map_or(slice::from_ref(value), Vec::as_slice)
        .iter()
}
