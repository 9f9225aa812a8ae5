//! What stands in for a broken artifact: its last good version, less all that the broken one takes
//! away.

use std::collections::{BTreeMap, BTreeSet};

use toolgate_crds::{Access, ArtifactKind, ArtifactSpec, CustomTool, Scopes};

use super::draft::{Candidate, Claim};
use crate::{Artifacts, endpoint::Gate};

pub struct Fallback<'a> {
    pub served: ArtifactSpec,
    /// The tools that its filters can no longer guard, or that its custom tools would hide.
    pub shut: BTreeSet<String>,
    kept: Option<ArtifactSpec>,
    candidate: &'a Candidate,
}

impl<'a> Fallback<'a> {
    pub(super) fn new(candidate: &'a Candidate, before: &Artifacts) -> Self {
        let artifact = &candidate.artifact;
        let kept = before.spec_of(artifact.kind, &artifact.name);
        let mut this = Self {
            served: kept.clone().unwrap_or_default(),
            shut: BTreeSet::new(),
            kept,
            candidate,
        };
        match artifact.kind {
            ArtifactKind::CustomTools => this.narrow_tools(before),
            ArtifactKind::ToolsOutputFilters => this.add_filters(),
            _ => this.narrow_content(),
        }
        this
    }

    pub fn is_kept(&self) -> bool {
        self.kept.is_some()
    }

    /// Gives up the entry that `field` is in, or else all entries. Says whether there were any.
    pub fn give_up(&mut self, field: &str) -> bool {
        let before = self.served.clone();
        let served = &mut self.served;
        for (name, tool) in take(&mut served.custom_tools, field) {
            self.shut.extend(hidden_by(&name, &tool));
        }
        for (tool, filter) in take(&mut served.filters, field) {
            let kept = self.kept.as_mut().and_then(|k| k.filters.remove(&tool));
            match kept.filter(|kept| *kept != filter) {
                Some(kept) => _ = served.filters.insert(tool, kept),
                None => _ = self.shut.insert(tool),
            }
        }
        take(&mut served.prompts, field);
        take(&mut served.skills, field);
        match field.starts_with("spec.resourceTemplates") || served.resources.is_empty() {
            true => _ = take(&mut served.resource_templates, field),
            false => _ = take(&mut served.resources, field),
        }
        self.served != before
    }

    fn narrow_tools(&mut self, before: &Artifacts) {
        let artifact = &self.candidate.artifact;
        if self.candidate.claim != Claim::Attached && !self.is_kept() {
            return;
        }
        let current = &artifact.spec.custom_tools;
        let hidden = (current.iter().chain(&self.served.custom_tools))
            .flat_map(|(name, tool)| hidden_by(name, tool));
        self.shut = (before.withheld.get(&artifact.name).cloned()).unwrap_or_default();
        self.shut.extend(hidden);
        // Whose credentials a plan lends is worked out from what attached artifacts declare now.
        let declared = current.values().flat_map(|tool| &tool.tools);
        let callees: BTreeSet<_> = declared
            .filter(|_| self.candidate.claim == Claim::Attached)
            .filter_map(|declared| declared.service.as_ref())
            .collect();
        self.served.custom_tools.retain(|name, kept| {
            let mut calls = kept.tools.iter().filter_map(|d| d.service.as_ref());
            calls.all(|service| callees.contains(service))
                && current.get(name).is_some_and(|now| narrow(kept, now))
        });
    }

    /// A new filter hides something, so each is applied as soon as it is good by itself.
    fn add_filters(&mut self) {
        let current = &self.candidate.artifact.spec.filters;
        if self.candidate.problem.is_none() {
            self.served.filters.extend(current.clone());
            return;
        }
        // A filter that has changed may hide more than the kept one. One that does not parse is
        // empty here.
        let is_covered = |tool: &&String| {
            let (kept, now) = (self.served.filters.get(*tool), &current[*tool]);
            kept.is_some_and(|kept| kept == now || *now == Default::default())
        };
        let guarded = self.candidate.artifact.guarded();
        self.shut = guarded.filter(|tool| !is_covered(tool)).cloned().collect();
    }

    fn narrow_content(&mut self) {
        let (served, now) = (&mut self.served, &self.candidate.artifact.spec);
        let resolves = |secret: &Option<String>| {
            (secret.as_ref()).is_none_or(|secret| self.candidate.secrets.contains_key(secret))
        };
        served
            .prompts
            .retain(|key, _| now.prompts.contains_key(key));
        (served.resources)
            .retain(|key, kept| now.resources.contains_key(key) && resolves(&kept.remote_secret));
        served.resource_templates.retain(|key, kept| {
            now.resource_templates.contains_key(key) && resolves(&kept.remote_secret)
        });
        (served.skills)
            .retain(|key, kept| now.skills.contains_key(key) && resolves(&kept.remote_secret));
    }
}

/// Removes the entry that a path such as `spec.prompts[greet].result` is in, or else all.
fn take<T>(entries: &mut BTreeMap<String, T>, field: &str) -> BTreeMap<String, T> {
    let within = field.split_once('[').map_or("", |(_, within)| within);
    let mut keys = within.rmatch_indices(']').map(|(end, _)| &within[..end]);
    match keys.find_map(|key| entries.remove_entry(key)) {
        Some(entry) => [entry].into(),
        None => std::mem::take(entries),
    }
}

/// The generated tools that a custom tool takes the place of.
fn hidden_by(name: &str, tool: &CustomTool) -> impl Iterator<Item = String> + use<> {
    let namesake = tool.handler.is_none().then(|| name.to_owned());
    tool.tool.clone().into_iter().chain(namesake)
}

/// Has a kept tool admit only callers whom both versions admit: the new gates were not written for
/// the old body. Says whether that can be done.
fn narrow(kept: &mut CustomTool, now: &CustomTool) -> bool {
    // With both, the calls that a tool makes skip `toolPolicies`.
    let states_both = |tool: &CustomTool| tool.access.is_some() && tool.scopes.is_some();
    if states_both(kept) != states_both(now) || now.scopes == Some(Scopes::Switch(true)) {
        return false;
    }
    // Once in brackets, a rule that lacks its outer ones would parse, and admit callers by itself.
    if Gate::new(None, now.access.as_ref()).is_err() {
        return false;
    }
    // Without its `workload`, other tools could call it past the new handoff.
    if now.workload.is_some() && now.workload != kept.workload {
        return false;
    }
    kept.workload.clone_from(&now.workload);
    let were_both = states_both(kept);
    kept.access = both_rules(kept.access.take(), now.access.clone());
    kept.scopes = both_scopes(kept.scopes.take(), now.scopes.clone());
    let keeps_workload = kept.workload.is_some();
    states_both(kept) == were_both && (kept.access != Some(Access::Fixed(false)) || keeps_workload)
}

fn both_rules(kept: Option<Access>, now: Option<Access>) -> Option<Access> {
    use Access::{Fixed, Rule};
    match (kept, now) {
        (Some(Fixed(false)), _) | (_, Some(Fixed(false))) => Some(Fixed(false)),
        (Some(Rule(kept)), Some(Rule(now))) => {
            // The line breaks end any comment.
            let clause = format!("&& ({now}\n)");
            Some(Rule(match kept == now || kept.contains(&clause) {
                true => kept,
                false => format!("({kept}\n) {clause}"),
            }))
        }
        (rule @ Some(Rule(_)), _) | (_, rule @ Some(Rule(_))) => rule,
        (kept, now) => kept.or(now),
    }
}

fn both_scopes(kept: Option<Scopes>, now: Option<Scopes>) -> Option<Scopes> {
    let list = |scopes| match scopes {
        Scopes::Switch(_) => Vec::new(),
        Scopes::One(scope) => vec![scope],
        Scopes::All(scopes) => scopes,
    };
    match (kept, now) {
        (Some(Scopes::Switch(_)), now @ Some(_)) => now,
        (Some(kept), Some(now)) if kept != now => {
            let all: BTreeSet<_> = list(kept).into_iter().chain(list(now)).collect();
            Some(Scopes::All(all.into_iter().collect()))
        }
        (kept, now) => kept.or(now),
    }
}
