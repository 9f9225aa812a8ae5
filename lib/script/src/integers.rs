//! Integers that a number cannot hold arrive from tools as strings, so such literals become strings
//! too, wherever they serve as data and not for arithmetic.

use std::collections::HashSet;

use oxc::ast::ast::{
    AssignmentExpression, BinaryExpression, Expression, Program, StaticMemberExpression,
    UnaryExpression, VariableDeclarator,
};
use oxc::ast_visit::{Visit, walk};
use oxc::span::{GetSpan, Span};

use crate::position::Edits;

const MAX_SAFE_INTEGER: &[u8] = b"9007199254740991";

/// A number keeps this many digits. Round ones such as 10^18 are more likely amounts than ids, and
/// stay numbers unless they are compared.
const EXACT_DIGITS: usize = 15;

/// Whether a JavaScript number might lose some of these decimal digits.
pub fn is_unsafe_integer(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    (digits.len(), digits) > (MAX_SAFE_INTEGER.len(), MAX_SAFE_INTEGER)
}

pub fn quote_long(program: &Program<'_>, edits: &mut Edits) {
    let mut runs = (program.source_text.as_bytes()).split(|b| !b.is_ascii_digit() && *b != b'_');
    if runs.all(|digits| digits.len() < MAX_SAFE_INTEGER.len()) {
        return;
    }
    let mut survey = Survey {
        text: program.source_text,
        ..Survey::default()
    };
    survey.visit_program(program);
    for (span, variable) in survey.literals {
        if !variable.is_some_and(|name| survey.computed.contains(&name)) {
            let digits = span.source_text(survey.text).replace('_', "");
            edits.replace(span.start..span.end, format!("\"{digits}\""));
        }
    }
}

#[derive(Default)]
struct Survey<'a> {
    text: &'a str,
    /// Each with the variable that it initialises, if any.
    literals: Vec<(Span, Option<&'a str>)>,
    /// The variables used in arithmetic.
    computed: HashSet<&'a str>,
}

impl<'a> Survey<'a> {
    /// For a long integer literal, the number of its digits without the zeros at its end.
    fn precision(&self, expression: &Expression<'_>) -> Option<usize> {
        let (Expression::NumericLiteral(_) | Expression::UnaryExpression(_)) = expression else {
            return None;
        };
        let text = expression.span().source_text(self.text);
        let digits = text.strip_prefix('-').unwrap_or(text).replace('_', "");
        let is_long = digits.bytes().all(|byte| byte.is_ascii_digit())
            && is_unsafe_integer(digits.as_bytes());
        is_long.then(|| digits.trim_end_matches('0').len())
    }

    fn visit_data(&mut self, expression: &Expression<'a>, variable: Option<&'a str>) {
        match self.precision(expression) {
            Some(..=EXACT_DIGITS) => {}
            Some(_) => self.literals.push((expression.span(), variable)),
            None => walk::walk_expression(self, expression),
        }
    }

    fn visit_operand(&mut self, operand: &Expression<'a>) {
        if self.precision(operand.get_inner_expression()).is_none() {
            self.visit_expression(operand);
        }
    }
}

impl<'a> Visit<'a> for Survey<'a> {
    fn visit_expression(&mut self, expression: &Expression<'a>) {
        self.visit_data(expression, None);
    }

    fn visit_variable_declarator(&mut self, declarator: &VariableDeclarator<'a>) {
        self.visit_binding_pattern(&declarator.id);
        if let Some(value) = &declarator.init {
            let name = declarator.id.get_binding_identifier();
            self.visit_data(value, name.map(|id| id.name.as_str()));
        }
    }

    fn visit_binary_expression(&mut self, expression: &BinaryExpression<'a>) {
        let (operator, sides) = (expression.operator, [&expression.left, &expression.right]);
        let is_arithmetic = match operator.as_str() {
            "+" => sides.iter().any(|side| side.is_number_literal()),
            _ => operator.is_arithmetic(),
        };
        for side in sides {
            match side {
                Expression::Identifier(id) if is_arithmetic => {
                    self.computed.insert(id.name.as_str());
                }
                _ if operator.is_equality() && self.precision(side).is_some() => {
                    self.literals.push((side.span(), None));
                }
                _ => self.visit_operand(side),
            }
        }
    }

    fn visit_assignment_expression(&mut self, assignment: &AssignmentExpression<'a>) {
        if !assignment.operator.is_arithmetic() {
            return walk::walk_assignment_expression(self, assignment);
        }
        let target = assignment.left.span().source_text(self.text);
        self.computed.insert(target);
        self.visit_assignment_target(&assignment.left);
        self.visit_operand(&assignment.right);
    }

    fn visit_unary_expression(&mut self, expression: &UnaryExpression<'a>) {
        self.visit_operand(&expression.argument);
    }

    fn visit_static_member_expression(&mut self, member: &StaticMemberExpression<'a>) {
        self.visit_operand(&member.object);
    }
}
