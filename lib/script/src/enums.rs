//! Bounds the values of enums. The compiler works them out, and `B = A + A` doubles a string.

use std::collections::HashMap;

use oxc::ast::ast::{IdentifierName, IdentifierReference, Program, StringLiteral, TSEnumMember};
use oxc::ast_visit::Visit;

use crate::parse::Refusal;

/// For all members together.
const MAX_BYTES: usize = 4 << 20;

pub fn check(program: &Program<'_>) -> Result<(), Refusal> {
    let mut sizes = Sizes::default();
    sizes.visit_program(program);
    sizes.refusal.map_or(Ok(()), Err)
}

#[derive(Default)]
struct Sizes {
    /// The most that a member of each name may hold.
    members: HashMap<String, usize>,
    /// Of all the members that have been mentioned since the current one began.
    mentioned: usize,
    total: usize,
    refusal: Option<Refusal>,
}

impl Sizes {
    fn mention(&mut self, name: &str) {
        let size = self.members.get(name).copied().unwrap_or(0);
        self.mentioned = self.mentioned.saturating_add(size);
    }
}

impl<'a> Visit<'a> for Sizes {
    fn visit_ts_enum_member(&mut self, member: &TSEnumMember<'a>) {
        let outer = std::mem::take(&mut self.mentioned);
        if let Some(value) = &member.initializer {
            self.visit_expression(value);
        }
        let mentioned = std::mem::replace(&mut self.mentioned, outer);
        let size = mentioned.saturating_add(member.span.size() as usize);
        let most = self
            .members
            .entry(member.id.static_name().to_string())
            .or_default();
        *most = size.max(*most);
        self.total = self.total.saturating_add(size);
        if self.total > MAX_BYTES && self.refusal.is_none() {
            let message = "the values of this enum grow too large";
            self.refusal = Some(Refusal::new(message, member.span.start as usize));
        }
    }

    fn visit_identifier_reference(&mut self, name: &IdentifierReference<'a>) {
        self.mention(&name.name);
    }

    fn visit_identifier_name(&mut self, name: &IdentifierName<'a>) {
        self.mention(&name.name);
    }

    fn visit_string_literal(&mut self, name: &StringLiteral<'a>) {
        self.mention(&name.value);
    }
}
