//! Finds the tools that filters are keyed by.

use std::{collections::HashMap, sync::Arc};

use super::Filter;
use crate::{ArtifactError, Artifacts, Catalog, Operation, catalog::name_mark, text::sanitise};

/// The filters of one catalog.
#[derive(Debug, Default)]
pub struct Filters {
    /// By position in the catalog; empty if the plan applies no filter.
    of_tools: Vec<Option<Arc<Filter>>>,
    /// A warning for each key that names no tool of the API.
    pub unmatched: Vec<String>,
}

struct Entry<'a> {
    artifact: &'a str,
    key: &'a str,
    filter: Arc<Filter>,
}

/// Finds the faults that filters have whatever the plan says.
pub fn check(artifacts: &Artifacts) -> Result<(), ArtifactError> {
    entries(artifacts).map(drop)
}

/// Without those that have no step.
fn entries(artifacts: &Artifacts) -> Result<Vec<Entry<'_>>, ArtifactError> {
    let mut entries = Vec::new();
    for artifact in &artifacts.filters {
        for (key, entry) in &artifact.entries {
            let filter = Filter::new(entry).map_err(|(field, cause)| {
                error(
                    &artifact.name,
                    format!("spec.filters[{key}].{field}"),
                    cause,
                )
            })?;
            if filter != Filter::default() {
                entries.push(Entry {
                    artifact: &artifact.name,
                    key,
                    filter: filter.into(),
                });
            }
        }
    }
    Ok(entries)
}

fn error(artifact: &str, field: String, cause: String) -> ArtifactError {
    ArtifactError {
        kind: "ToolsOutputFilters",
        name: artifact.to_owned(),
        field,
        cause,
    }
}

impl Filters {
    pub fn new(artifacts: &Artifacts, catalog: &Catalog) -> Result<Self, ArtifactError> {
        let entries = entries(artifacts)?;
        if entries.is_empty() && artifacts.closed.is_empty() {
            return Ok(Self::default());
        }
        let names = Names::new(catalog);
        let mut chosen: Vec<Option<&Entry>> = vec![None; catalog.all().len()];
        let mut unmatched = Vec::new();
        for entry in &entries {
            let Some(positions) = names.find(entry.key) else {
                let Entry { artifact, key, .. } = entry;
                unmatched.push(format!(
                    "{key:?} of ToolsOutputFilters {artifact:?} names no tool, so it filters nothing"
                ));
                continue;
            };
            for &position in positions {
                let first = chosen[position].get_or_insert(entry);
                if first.filter != entry.filter {
                    return Err(clash(first, entry, &catalog.all()[position].name));
                }
            }
        }
        let filter = |entry: Option<&Entry>| Some(entry?.filter.clone());
        let mut of_tools: Vec<_> = chosen.into_iter().map(filter).collect();
        let closed = artifacts.closed.iter().filter_map(|key| names.find(key));
        for &position in closed.flatten() {
            of_tools[position] = Some(Arc::new(Filter::closed()));
        }
        Ok(Self {
            of_tools,
            unmatched,
        })
    }

    /// Tells whether a key names one of these operations, under any plan's naming.
    pub(crate) fn matcher(operations: &[Operation]) -> impl Fn(&str) -> bool {
        let others = operations.iter().flat_map(other_names);
        let names = Names {
            callable: HashMap::new(),
            others: others.map(|name| (name, Vec::new())).collect(),
        };
        move |key| names.find(key).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.of_tools.is_empty()
    }

    /// Takes a position in the catalog.
    pub fn of(&self, position: usize) -> Option<&Arc<Filter>> {
        self.of_tools.get(position)?.as_ref()
    }
}

fn clash(first: &Entry, later: &Entry, tool: &str) -> ArtifactError {
    let cause = format!(
        "the tool {tool:?} already has another filter, {:?} of ToolsOutputFilters {:?}; merge the two",
        first.key, first.artifact
    );
    let field = format!("spec.filters[{}]", later.key);
    error(later.artifact, field, cause)
}

/// Filters belong to a Service, but its plans name tools differently. No naming may shed a filter.
struct Names<'a> {
    /// The spellings that call a tool in this plan. A custom tool may share one with a tool that
    /// it hides.
    callable: HashMap<&'a str, Vec<usize>>,
    /// What else an operation goes by. One that the Service leaves out has no position.
    others: HashMap<String, Vec<usize>>,
}

impl<'a> Names<'a> {
    fn new(catalog: &'a Catalog) -> Self {
        let mut others = HashMap::<_, Vec<_>>::new();
        for name in catalog.api().operations.iter().flat_map(other_names) {
            others.entry(name).or_default();
        }
        for (position, tool) in catalog.all().iter().enumerate() {
            if catalog.custom(tool).is_none() {
                for name in other_names(catalog.operation(tool)) {
                    others.entry(name).or_default().push(position);
                }
            }
        }
        let mut callable = HashMap::<_, Vec<_>>::new();
        for (name, position) in catalog.spellings() {
            callable.entry(name).or_default().push(position);
        }
        Self { callable, others }
    }

    fn find(&self, key: &str) -> Option<&[usize]> {
        let by_mark = || self.others.get(&key[key.rfind('_')?..]);
        let by_name = self.callable.get(key).or_else(|| self.others.get(key));
        by_name.or_else(by_mark).map(Vec::as_slice)
    }
}

/// The last is how the operation's tool name ends wherever it is shortened or has a namesake.
fn other_names(operation: &Operation) -> impl Iterator<Item = String> {
    let names = [&operation.name, operation.bare_name(), &operation.tool_name];
    (names.into_iter().chain(operation.id.as_deref()))
        .flat_map(|name| [name.to_owned(), sanitise(name, &['-'])])
        .chain([name_mark(&operation.name)])
}
