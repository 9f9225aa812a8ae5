//! Bounds the work of resolving names. Each is looked for in every scope around it, and in a
//! parameter list once more for every function around it.

use std::cell::Cell;

use oxc::ast::AstKind;
use oxc::ast::ast::Program;
use oxc::ast_visit::Visit;
use oxc::semantic::{ScopeFlags, ScopeId};
use oxc::span::GetSpan;

use crate::parse::{Refusal, TOO_DEEP};

const LOOKUPS_PER_BYTE: usize = 32;
const SPARE_LOOKUPS: usize = 200_000;

pub fn check(program: &Program<'_>) -> Result<(), Refusal> {
    let mut lookups = Lookups {
        rounds: Vec::new(),
        left: LOOKUPS_PER_BYTE * program.source_text.len() + SPARE_LOOKUPS,
        refusal: None,
    };
    lookups.visit_program(program);
    lookups.refusal.map_or(Ok(()), Err)
}

struct Lookups {
    /// For each open scope, how often a name in it may be resolved.
    rounds: Vec<usize>,
    left: usize,
    refusal: Option<Refusal>,
}

impl Lookups {
    fn rounds(&self) -> usize {
        self.rounds.last().copied().unwrap_or(1)
    }
}

impl<'a> Visit<'a> for Lookups {
    fn enter_scope(&mut self, flags: ScopeFlags, _: &Cell<Option<ScopeId>>) {
        let has_parameters = flags.is_function() || flags.is_catch_clause();
        self.rounds
            .push(self.rounds() + usize::from(has_parameters));
    }

    fn leave_scope(&mut self) {
        self.rounds.pop();
    }

    fn enter_node(&mut self, node: AstKind<'a>) {
        if let AstKind::IdentifierReference(_) | AstKind::BindingIdentifier(_) = node {
            self.left = self.left.saturating_sub(self.rounds.len() * self.rounds());
            if self.left == 0 && self.refusal.is_none() {
                self.refusal = Some(Refusal::new(TOO_DEEP, node.span().start as usize));
            }
        }
    }
}
