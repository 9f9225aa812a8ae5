//! Adds custom tools to a catalog: what they hide, what they call, and what that says of them.

use std::collections::HashMap;

use toolgate_crds::ConfigurationPlanSpec;

use super::{Catalog, Source, Tool};
use crate::{
    ArtifactError, Artifacts, Hints,
    custom::{self, Body, Custom, Target},
    text,
};

/// Hints pass up through this many levels of custom tools. Any above them count as writes.
const HINT_ROUNDS: usize = 5;

impl Catalog {
    /// Custom tools are listed first.
    pub fn with_custom_tools(
        mut self,
        artifacts: &Artifacts,
        plan: &ConfigurationPlanSpec,
    ) -> Result<Self, ArtifactError> {
        let customs = custom::compile(artifacts)?;
        let generated = self.generated();
        let withheld = artifacts.withheld.values().flatten();
        let mut hidden: Vec<usize> = withheld
            .filter_map(|name| generated.get(name).copied())
            .collect();
        let mut tools = Vec::new();
        for mut custom in customs {
            let name = custom.operation.name.clone();
            if let Some(&namesake) = self.positions.get(&name) {
                if custom.is_handler() {
                    let operation = &self.operation(&self.tools[namesake]).name;
                    let cause = format!(
                        "CustomTools {:?} defines the tool {name:?}, which the operation {operation:?} generates too; rename the handler",
                        custom.artifact
                    );
                    return Err(custom.error("", cause));
                }
                hidden.push(namesake);
            }
            let mut is_offered = !custom.is_dropped;
            if plan.workload.is_some() {
                is_offered = custom.workload.is_some();
                custom.gate.take_if(|_| is_offered);
            }
            // Even a dropped tool hides its target, so that taking access away never widens it.
            if let Body::Mapping { target, .. } = &custom.body {
                match generated.get(&target.name) {
                    Some(&target) => {
                        is_offered &= self.tools[target].is_offered;
                        hidden.push(target);
                    }
                    // The Service leaves it out.
                    None if self.api.operations.iter().any(|op| op.name == target.name) => continue,
                    None => {
                        let names = self.api.operations.iter().map(|op| op.name.as_str());
                        return Err(custom.error("tool", unknown("operation", &target.name, names)));
                    }
                }
            }
            tools.push(Tool {
                name,
                hints: Hints::WRITE,
                may_write: false,
                is_offered,
                aliases: Vec::new(),
                source: Source::Custom(custom.into()),
            });
        }
        if plan.workload.is_some() {
            hidden.extend(0..self.tools.len());
        }
        for position in hidden {
            self.tools[position].is_offered = false;
        }
        tools.append(&mut self.tools);
        let mut catalog = Self::arranged(self.api, tools, plan);
        catalog.find_targets()?;
        for _ in 0..HINT_ROUNDS {
            catalog.derive_hints(plan);
        }
        Ok(catalog)
    }

    /// The generated tools by every name that an author may use: tool, operation or operation id.
    fn generated(&self) -> HashMap<String, usize> {
        let generated = || {
            self.tools
                .iter()
                .zip(0..)
                .filter(|(tool, _)| self.custom(tool).is_none())
        };
        let mut ids = HashMap::new();
        for (tool, position) in generated() {
            if let Some(id) = &self.operation(tool).id {
                ids.entry(id)
                    .and_modify(|only| *only = None)
                    .or_insert(Some(position));
            }
        }
        // An id counts only if it is unique, and gives way to the other kinds of name.
        let mut names: HashMap<_, _> = ids
            .into_iter()
            .filter_map(|(id, only)| Some((id.clone(), only?)))
            .collect();
        for (tool, position) in generated() {
            names.insert(self.operation(tool).name.clone(), position);
        }
        for (tool, position) in generated() {
            names.extend(tool.spellings().map(|name| (name.into(), position)));
        }
        names
    }

    fn find_targets(&mut self) -> Result<(), ArtifactError> {
        let generated = self.generated();
        for position in 0..self.tools.len() {
            let Some(custom) = self.custom(&self.tools[position]) else {
                continue;
            };
            let find = |target: &Target| {
                let any = self.positions.get(&target.name).copied();
                let of_operation = generated.get(&target.name).copied();
                let found = match custom.body {
                    _ if target.service.is_some() => return Ok(None),
                    Body::Mapping { .. } => of_operation,
                    // A script that hides a generated tool can still call it.
                    Body::Code(_) if any == Some(position) => of_operation.or(any),
                    Body::Code(_) => any.or(of_operation),
                };
                let names = self.tools.iter().map(|tool| tool.name.as_str());
                found
                    .map(Some)
                    .ok_or_else(|| custom.error("tools", unknown("tool", &target.name, names)))
            };
            let found: Vec<_> = custom
                .targets()
                .iter()
                .map(find)
                .collect::<Result<_, _>>()?;
            if let Source::Custom(custom) = &mut self.tools[position].source {
                for (target, position) in custom.targets_mut().iter_mut().zip(found) {
                    target.position = position;
                }
            }
        }
        Ok(())
    }

    fn derive_hints(&mut self, plan: &ConfigurationPlanSpec) {
        for position in 0..self.tools.len() {
            if let Some(custom) = self.custom(&self.tools[position]) {
                self.tools[position].hints = custom.hints(self.hints_of_targets(custom, plan));
            }
        }
    }

    fn hints_of_targets(&self, custom: &Custom, plan: &ConfigurationPlanSpec) -> Hints {
        let reachable = custom.targets().iter().filter(|_| !plan.read_only);
        let mut all = reachable.map(|target| {
            target
                .position
                .map_or(Hints::WRITE, |at| self.tools[at].hints)
        });
        match custom.body {
            Body::Mapping { .. } => all.next().unwrap_or(Hints::READ),
            // Code can repeat a call, so only reading makes it idempotent.
            Body::Code(_) => all.fold(Hints::READ, |so_far, one| Hints {
                read_only: so_far.read_only && one.read_only,
                destructive: so_far.destructive || one.destructive,
                idempotent: so_far.read_only && one.read_only,
            }),
        }
    }
}

fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    match text::nearest(name, known) {
        Some(nearest) => format!("the Service has no {kind} {name:?}; did you mean {nearest:?}?"),
        None => format!("the Service has no {kind} {name:?}"),
    }
}
