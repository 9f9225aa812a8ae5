//! Finds the tool calls that a piece of code makes itself, outside any function in it.

use oxc::ast::ast::{ArrowFunctionExpression, CallExpression, Expression, Function};
use oxc::ast_visit::{Visit, walk};
use oxc::semantic::ScopeFlags;
use oxc::span::Span;

#[derive(Default)]
pub struct OwnToolCalls(pub Vec<Span>);

impl<'a> Visit<'a> for OwnToolCalls {
    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        self.0.extend(is_tool_call(call).then_some(call.span));
        walk::walk_call_expression(self, call);
    }

    fn visit_arrow_function_expression(&mut self, _: &ArrowFunctionExpression<'a>) {}

    fn visit_function(&mut self, _: &Function<'a>, _: ScopeFlags) {}
}

pub fn is_tool_call(call: &CallExpression<'_>) -> bool {
    let is_api = |owner: &Expression<'_>| {
        owner.is_specific_id("api") || owner.is_specific_member_access("ctx", "api")
    };
    let owner = call.callee.get_member_expr().map(|member| member.object());
    owner.is_some_and(is_api) || call.callee.is_specific_member_access("rs", "callTool")
}
