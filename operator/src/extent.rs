use std::collections::BTreeSet;

use toolgate_catalog::Namespace;

/// The part of a namespace that a pass looks at, so that an edit among a thousand Expositions
/// has only its own resolved and compared.
#[derive(Debug)]
pub enum Extent {
    Whole,
    /// The Services that plans know by these names, their plans, and those plans' Expositions.
    Services(BTreeSet<String>),
}

impl Extent {
    pub const NOTHING: Self = Self::Services(BTreeSet::new());

    pub fn service(name: &str) -> Self {
        Self::Services([name.to_owned()].into())
    }

    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Whole)
    }

    pub fn is_nothing(&self) -> bool {
        matches!(self, Self::Services(names) if names.is_empty())
    }

    pub fn covers(&self, service: &str) -> bool {
        match self {
            Self::Whole => true,
            Self::Services(names) => names.contains(service),
        }
    }

    /// Services that call each other are looked at together, as each has a say in the others' state.
    pub fn add_linked(&mut self, resources: &Namespace) {
        let mut linked = BTreeSet::new();
        for artifact in resources.artifacts.values() {
            for callee in artifact.callees() {
                linked.extend([artifact.spec.service.name.clone(), callee.name]);
            }
        }
        if linked.iter().any(|name| self.covers(name)) {
            self.add(Self::Services(linked));
        }
    }

    pub fn add(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::Services(names), Self::Services(more)) => names.extend(more),
            _ => *self = Self::Whole,
        }
    }
}

impl Default for Extent {
    fn default() -> Self {
        Self::NOTHING
    }
}
