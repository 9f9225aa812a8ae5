//! Changes to what surrounds the tools: the mode, the gates, and the artifacts.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};
use toolgate_catalog::Artifact;

use super::{
    Offer,
    report::{Comparison, Impact, code, shown},
};

pub fn compare(old: Option<&Offer>, new: Option<&Offer>, found: &mut Comparison) {
    let [before, after] = [old, new].map(|offer| offer.and_then(|offer| offer.settings.as_ref()));
    match (before, after) {
        (Some(before), Some(after)) => fields("", before, after, found),
        (None, Some(after)) if old.is_none() => introduce(after, found),
        _ => {}
    }
    if let Some((Offer { artifacts: old, .. }, Offer { artifacts: new, .. })) = old.zip(new) {
        entries("prompt", &old.prompts, &new.prompts, found);
        entries("resource", &old.resources, &new.resources, found);
        let (before, after) = (&old.resource_templates, &new.resource_templates);
        entries("resource template", before, after, found);
        entries("skill", &old.skills, &new.skills, found);
        entries("output filter", &old.filters, &new.filters, found);
    }
}

/// What a reviewer needs to know of a new Exposition.
fn introduce(settings: &Value, found: &mut Comparison) {
    let gates = [
        "apiKey",
        "apiKeySecretRef",
        "oauth2Configuration",
        "workload",
    ];
    let detail = match gates.iter().find(|gate| !settings[gate].is_null()) {
        Some(gate) => format!("callers must pass `{gate}`"),
        None if settings["backendSecretRef"].is_null() => "callers need no key or token".into(),
        None => "callers need no key or token to use the backend's credential".into(),
    };
    found.note(Impact::Access, None, detail);
    let mode = shown(&settings["toolExposureMode"]);
    found.note(Impact::Other, None, format!("`toolExposureMode` is {mode}"));
}

fn fields(path: &str, old: &Value, new: &Value, found: &mut Comparison) {
    let mut note = |old: &Value, new: &Value, detail: String| {
        found.note(
            impact(path, old, new),
            None,
            format!("{}{detail}", code(path)),
        );
    };
    let is_list = |value: &Value| value.is_array() || value.is_null();
    match (old, new) {
        _ if old == new => {}
        (Value::Object(before), Value::Object(after)) => {
            for name in BTreeSet::from_iter(before.keys().chain(after.keys())) {
                let path = format!("{path}.{name}");
                fields(path.trim_start_matches('.'), &old[name], &new[name], found);
            }
        }
        _ if is_list(old) && is_list(new) => {
            for item in missing(old, new) {
                note(item, &Value::Null, format!(" loses {}", setting(item)));
            }
            for item in missing(new, old) {
                note(&Value::Null, item, format!(" gains {}", setting(item)));
            }
        }
        _ => note(old, new, format!(": {} → {}", setting(old), setting(new))),
    }
}

/// The items of one list that the other lacks.
fn missing<'a>(list: &'a Value, other: &'a Value) -> impl Iterator<Item = &'a Value> {
    let lacks = |item: &&Value| other.as_array().is_none_or(|other| !other.contains(item));
    list.as_array().into_iter().flatten().filter(lacks)
}

fn impact(path: &str, old: &Value, new: &Value) -> Impact {
    let shuts_out = match path.split_once('.').unwrap_or((path, "")) {
        ("toolExposureMode", _) => return Impact::breaking_if(new != "HYBRID"),
        ("structuredOutput", _) => return Impact::breaking_if(new.is_null()),
        ("organization", _) => true,
        ("backendSecret", "useElicitation") => new == true,
        ("oauth2Configuration", "authorizationServers" | "staticAudiences") => !old.is_null(),
        ("apiKey" | "apiKeySecretRef" | "toolPolicies", _)
        | ("oauth2Configuration", "" | "scopes")
        | ("workload", "") => !new.is_null(),
        ("oauth2Configuration" | "workload" | "headerPolicy" | "gatewayGroup", _)
        | ("allowAnonymous" | "readOnly" | "backendSecretRef" | "audit", _)
        | ("backendSecret" | "backendEndpoint", _) => false,
        _ => return Impact::Other,
    };
    if shuts_out {
        Impact::Breaking
    } else {
        Impact::Access
    }
}

/// The query of a URL can hold a credential, and a pull request is public.
fn setting(value: &Value) -> String {
    fn without_queries(value: &mut Value) {
        match value {
            Value::String(text) if text.contains("://") => {
                text.truncate(text.find('?').map_or(text.len(), |at| at + 1));
            }
            Value::Array(items) => items.iter_mut().for_each(without_queries),
            Value::Object(members) => members.values_mut().for_each(without_queries),
            _ => {}
        }
    }
    let mut value = value.clone();
    without_queries(&mut value);
    shown(&value)
}

fn entries<T: Serialize>(
    noun: &str,
    old: &[Artifact<T>],
    new: &[Artifact<T>],
    found: &mut Comparison,
) {
    let [old, new] = [old, new].map(merged);
    // A filter guards data, where the others offer it.
    let is_guard = noun == "output filter";
    for name in BTreeSet::from_iter(old.keys().chain(new.keys())) {
        let (verb, impact) = match (old.get(name), new.get(name)) {
            (before, after) if before == after => continue,
            (None, _) => ("is new", Impact::Other),
            (_, None) => ("is removed", Impact::Breaking),
            _ => ("is changed", Impact::Other),
        };
        let impact = if is_guard { Impact::Access } else { impact };
        found.note(impact, None, format!("{noun} {} {verb}", code(name)));
    }
}

/// Each name, with every entry that has it.
fn merged<T: Serialize>(artifacts: &[Artifact<T>]) -> BTreeMap<&str, Vec<Value>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for (name, entry) in artifacts.iter().flat_map(|artifact| &artifact.entries) {
        all.entry(name.as_str()).or_default().push(json!(entry));
    }
    all
}
