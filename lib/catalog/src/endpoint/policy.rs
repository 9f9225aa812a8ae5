//! Which caller may use which tool.

use toolgate_crds::ToolPolicy;

use super::gate::{Gate, Identity, ToolFacts};
use crate::{CODE_MODE_TOOLS, Catalog, Tool, catalog::matches};

const MAX_POLICIES: usize = 1000;

/// A plan's `toolPolicies`, matched to its tools.
#[derive(Debug, Default)]
pub struct Policies {
    gates: Vec<Gate>,
    /// For each tool of the catalog and then each of Code Mode, the gates that it is behind.
    guarding: Vec<Vec<usize>>,
    /// Patterns that guard nothing, which is likely a mistake.
    pub unmatched: Vec<String>,
}

impl Policies {
    pub(super) fn gates(policies: &[ToolPolicy]) -> Result<Vec<Gate>, String> {
        if policies.len() > MAX_POLICIES {
            return Err(format!("a plan may have {MAX_POLICIES} policies"));
        }
        let gate = |policy: &ToolPolicy| {
            if policy.tools.is_empty() {
                return Err("tools must name at least one tool".to_owned());
            }
            if policy.scopes.is_none() && policy.access.is_none() {
                return Err("give it scopes or access".to_owned());
            }
            Gate::new(policy.scopes.as_ref(), policy.access.as_ref())
        };
        (policies.iter().zip(1..))
            .map(|(policy, number)| gate(policy).map_err(|why| format!("policy {number}: {why}")))
            .collect()
    }

    pub(super) fn new(policies: &[ToolPolicy], catalog: &Catalog) -> Result<Self, String> {
        let mut own_gates = catalog
            .tools()
            .iter()
            .filter_map(|tool| own_gate(catalog, tool));
        if policies.is_empty() && own_gates.all(Gate::is_open) {
            return Ok(Self::default());
        }
        let native = catalog.all().len();
        let mut compiled = Self {
            gates: Self::gates(policies)?,
            guarding: vec![Vec::new(); native + CODE_MODE_TOOLS.len()],
            unmatched: Vec::new(),
        };
        let operations = (catalog.all().iter().zip(0..))
            .map(|(tool, position)| (catalog.operation(tool), position))
            .flat_map(|(operation, at)| [(&*operation.name, at), (operation.bare_name(), at)]);
        let names: Vec<(&str, usize)> = catalog.spellings().chain(operations).collect();
        for (gate, policy) in policies.iter().enumerate() {
            for pattern in &policy.tools {
                let named = names.iter().filter(|(name, _)| matches(pattern, name));
                // Only by their exact names, or `get_*` would take `get_api_types` away.
                let own = CODE_MODE_TOOLS.iter().position(|name| name == pattern);
                let positions: Vec<_> = (named.map(|(_, position)| *position))
                    .chain(own.map(|index| native + index))
                    .collect();
                if positions.is_empty() {
                    compiled.unmatched.push(pattern.clone());
                }
                for position in positions {
                    if compiled.guarding[position].last() != Some(&gate) {
                        compiled.guarding[position].push(gate);
                    }
                }
            }
        }
        Ok(compiled)
    }

    /// How many positions [`Self::admits`] takes: none if every caller may use every tool.
    pub fn positions(&self) -> usize {
        self.guarding.len()
    }

    /// Whether a caller may use a tool. Code Mode's tools follow those of `catalog`.
    pub fn admits(&self, catalog: &Catalog, position: usize, caller: &Identity) -> bool {
        let mut gates = self.before(catalog, position, caller);
        gates.all(|(gate, facts)| gate.admits(caller, facts))
    }

    /// Whether a caller passes a custom tool's own `access` and `scopes`, which nothing skips.
    pub fn passes_own_gate(catalog: &Catalog, tool: &Tool, caller: &Identity) -> bool {
        own_gate(catalog, tool).is_none_or(|gate| gate.admits(caller, facts(catalog, tool)))
    }

    /// Every scope that some policy or offered tool asks for.
    pub fn scopes<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = &'a String> {
        let own = catalog
            .tools()
            .iter()
            .filter_map(|tool| own_gate(catalog, tool));
        self.gates.iter().chain(own).flat_map(|gate| &gate.scopes)
    }

    /// The scopes that `caller` would need for a tool.
    pub fn missing_scopes<'a>(
        &'a self,
        catalog: &'a Catalog,
        position: usize,
        caller: &Identity,
    ) -> Vec<&'a str> {
        let needed = self
            .before(catalog, position, caller)
            .flat_map(|(gate, _)| &gate.scopes);
        needed
            .map(String::as_str)
            .filter(|scope| !caller.holds(scope))
            .collect()
    }

    fn before<'a>(
        &'a self,
        catalog: &'a Catalog,
        position: usize,
        caller: &Identity,
    ) -> impl Iterator<Item = (&'a Gate, ToolFacts<'a>)> + use<'a> {
        let tool = catalog.all().get(position);
        let own = tool.and_then(|tool| Some((own_gate(catalog, tool)?, facts(catalog, tool))));
        // A declarative tool is of no use to a caller who is refused the one call that it makes.
        let replaced = tool
            .filter(|tool| {
                catalog
                    .custom(tool)
                    .is_some_and(|custom| !custom.guards_itself)
            })
            .and_then(|tool| catalog.replaced_by(tool));
        let positions = [Some(position), replaced.map(|tool| catalog.position(tool))];
        let positions = positions.map(|position| position.filter(|_| !caller.is_system));
        let policies = positions.into_iter().flatten().flat_map(move |position| {
            let facts = match catalog.all().get(position) {
                Some(tool) => facts(catalog, tool),
                None => ToolFacts {
                    name: CODE_MODE_TOOLS[position - catalog.all().len()],
                    ..ToolFacts::default()
                },
            };
            let gates = self.guarding.get(position).into_iter().flatten();
            gates.map(move |gate| (&self.gates[*gate], facts))
        });
        own.into_iter().chain(policies)
    }
}

fn own_gate<'a>(catalog: &Catalog, tool: &'a Tool) -> Option<&'a Gate> {
    catalog.custom(tool)?.gate.as_ref()
}

fn facts<'a>(catalog: &'a Catalog, tool: &'a Tool) -> ToolFacts<'a> {
    let operation = catalog.operation(tool);
    ToolFacts {
        name: &tool.name,
        operation: &operation.name,
        tags: &operation.tags,
        read_only: tool.hints.read_only,
        destructive: tool.hints.destructive,
    }
}
