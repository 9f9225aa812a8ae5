//! What an operation does, and how well that suits what a query asks for.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Get,
    List,
    Search,
    Create,
    Update,
    Delete,
    /// Any other change: merge, restart, approve.
    Act,
}

use Action::*;

const ALL: [Action; 7] = [Get, List, Search, Create, Update, Delete, Act];

/// How well an operation (column) serves a request (row), in the order of [`ALL`].
const FIT: [[f32; 7]; 7] = [
    [1.0, 0.8, 0.6, 0.0, 0.0, 0.0, 0.2],
    [0.7, 1.0, 0.8, 0.0, 0.0, 0.0, 0.1],
    [0.7, 0.85, 1.0, 0.0, 0.0, 0.0, 0.1],
    [0.0, 0.0, 0.0, 1.0, 0.5, 0.0, 0.7],
    [0.0, 0.0, 0.0, 0.45, 1.0, 0.2, 0.7],
    [0.0, 0.0, 0.0, 0.1, 0.3, 1.0, 0.5],
    [0.15, 0.1, 0.1, 0.9, 0.9, 0.45, 1.0],
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Actions(u8);

impl Actions {
    pub const READS: Self = Self::of(Get).with(List).with(Search);

    pub const fn of(action: Action) -> Self {
        Self(1 << action as u8)
    }

    pub const fn with(self, action: Action) -> Self {
        Self(self.0 | Self::of(action).0)
    }

    pub fn has(self, action: Action) -> bool {
        self.0 & Self::of(action).0 != 0
    }

    pub fn reads(self) -> bool {
        self.0 & Self::READS.0 != 0
    }

    fn iter(self) -> impl Iterator<Item = Action> {
        ALL.into_iter().filter(move |action| self.has(*action))
    }
}

/// How welcome each kind of operation is, from 0 to 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wish([f32; 7]);

impl Wish {
    /// Also welcomes what serves `actions`, as far as `confidence` goes.
    pub fn or(mut self, actions: Actions, confidence: f32) -> Self {
        for action in actions.iter() {
            for (welcome, fit) in self.0.iter_mut().zip(FIT[action as usize]) {
                *welcome = welcome.max(fit * confidence);
            }
        }
        self
    }

    pub fn fit(&self, actions: Actions) -> f32 {
        actions
            .iter()
            .map(|action| self.0[action as usize])
            .fold(0.0, f32::max)
    }
}
