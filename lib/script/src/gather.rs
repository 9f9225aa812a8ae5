//! Makes `Promise.all(ids.map(async id => api.get({id}).content))` concurrent.
//!
//! Reading `.content` waits for the call, so such callbacks would run one after another. They get
//! the `await` that they lack, but only where the interleaving cannot show: in a callback that
//! changes nothing, has no statement that is there for its effect, and uses no promise itself.

use std::collections::HashSet;

use oxc::ast::ast::{
    ArrowFunctionExpression, AssignmentExpression, CallExpression, Class, Expression,
    ExpressionStatement, Program, Statement, UpdateExpression,
};
use oxc::ast_visit::{Visit, walk};
use oxc::span::GetSpan;

use crate::calls::{OwnToolCalls, is_tool_call};
use crate::position::Edits;

const CHANGING_METHODS: &str = "add clear delete next pop push reverse set shift splice unshift";
const PURE_FUNCTIONS: &str =
    "Boolean Number String atob btoa encodeURIComponent parseFloat parseInt";

/// Whether anything could go on while a call is under way. If not, a call may simply block, which
/// is quicker. An `await` alone changes nothing where only one async function ever runs.
pub fn may_gather(text: &str, program: Option<&Program<'_>>) -> bool {
    let entries = usize::from(program.is_some_and(ends_in_async_arrow));
    let has_others = || {
        text.matches("async").count() > entries
            || ["setTimeout", "setInterval", "queueMicrotask", "Async"]
                .iter()
                .any(|word| text.contains(word))
    };
    uses_promises(text) || (text.contains("await") && has_others())
}

fn uses_promises(code: &str) -> bool {
    let words = ["Promise", ".then", ".catch", ".finally"];
    words.iter().any(|word| code.contains(word))
}

fn ends_in_async_arrow(program: &Program<'_>) -> bool {
    let value = match program.body.last() {
        Some(Statement::ReturnStatement(last)) => last.argument.as_ref(),
        Some(Statement::ExpressionStatement(last)) => Some(&last.expression),
        _ => None,
    };
    let value = value.map(Expression::get_inner_expression);
    matches!(value, Some(Expression::ArrowFunctionExpression(arrow)) if arrow.r#async)
}

pub fn add_awaits(program: &Program<'_>, edits: &mut Edits) {
    let text = program.source_text;
    if text.contains("Promise.all") && text.contains("async") {
        let pure = &pure_functions(program);
        Gatherings { text, pure, edits }.visit_program(program);
    }
}

/// The built-in ones, and the script's top-level helpers that change nothing.
fn pure_functions<'a>(program: &Program<'a>) -> HashSet<&'a str> {
    let mut pure: HashSet<&str> = PURE_FUNCTIONS.split(' ').collect();
    for statement in &program.body {
        match statement {
            Statement::FunctionDeclaration(function) => {
                let mut body = Body::new(&pure);
                body.visit_statement(statement);
                let name = function.id.as_ref().filter(|_| !body.has_effects);
                pure.extend(name.map(|id| id.name.as_str()));
            }
            Statement::VariableDeclaration(variables) => {
                for variable in &variables.declarations {
                    let mut body = Body::new(&pure);
                    body.visit_variable_declarator(variable);
                    let is_function = variable.init.as_ref().is_some_and(Expression::is_function);
                    if is_function && !body.has_effects {
                        let name = variable.id.get_binding_identifier();
                        pure.extend(name.map(|id| id.name.as_str()));
                    }
                }
            }
            _ => {}
        }
    }
    pure
}

struct Gatherings<'a> {
    text: &'a str,
    pure: &'a HashSet<&'a str>,
    edits: &'a mut Edits,
}

impl<'a> Visit<'a> for Gatherings<'_> {
    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        walk::walk_call_expression(self, call);
        let Some(callback) = gathered_callback(call) else {
            return;
        };
        let code = callback.body.span().source_text(self.text);
        if code.contains("await") || uses_promises(code) {
            return;
        }
        let mut body = Body::new(self.pure);
        body.visit_arrow_function_body(&callback.body);
        let mut calls = OwnToolCalls::default();
        if !body.has_effects {
            calls.visit_arrow_function_body(&callback.body);
        }
        for call in calls.0 {
            self.edits.insert(call.start, "(await ");
            self.edits.insert(call.end, ")");
        }
    }
}

/// The `f` of `Promise.all(list.map(f))`, if it is an async arrow function.
fn gathered_callback<'a, 'b>(
    call: &'b CallExpression<'a>,
) -> Option<&'b ArrowFunctionExpression<'a>> {
    let first_argument = |call: &'b CallExpression<'a>| call.arguments.first()?.as_expression();
    let gathers = |name| call.callee.is_specific_member_access("Promise", name);
    let list = first_argument(call).filter(|_| gathers("all") || gathers("allSettled"))?;
    let Expression::CallExpression(map) = list else {
        return None;
    };
    let is_map = map.callee.get_member_expr()?.static_property_name()? == "map";
    match first_argument(map)? {
        Expression::ArrowFunctionExpression(callback) if is_map && callback.r#async => {
            Some(callback)
        }
        _ => None,
    }
}

fn may_change_something(callee: &Expression<'_>, pure: &HashSet<&str>) -> bool {
    let method = callee.get_member_expr();
    match method.and_then(|member| member.static_property_name()) {
        Some(name) => CHANGING_METHODS.split(' ').any(|method| method == name),
        None => {
            !(callee.get_identifier_reference()).is_some_and(|id| pure.contains(id.name.as_str()))
        }
    }
}

struct Body<'p> {
    pure: &'p HashSet<&'p str>,
    has_effects: bool,
}

impl<'p> Body<'p> {
    fn new(pure: &'p HashSet<&'p str>) -> Self {
        Self {
            pure,
            has_effects: false,
        }
    }
}

impl<'a> Visit<'a> for Body<'_> {
    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        self.has_effects |= !is_tool_call(call) && may_change_something(&call.callee, self.pure);
        walk::walk_call_expression(self, call);
    }

    fn visit_class(&mut self, _: &Class<'a>) {
        self.has_effects = true;
    }

    fn visit_expression_statement(&mut self, _: &ExpressionStatement<'a>) {
        self.has_effects = true;
    }

    fn visit_assignment_expression(&mut self, _: &AssignmentExpression<'a>) {
        self.has_effects = true;
    }

    fn visit_update_expression(&mut self, _: &UpdateExpression<'a>) {
        self.has_effects = true;
    }
}
