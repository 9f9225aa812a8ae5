//! Works out the values in a tool's definition without running its file.

use std::collections::{HashMap, HashSet};

use oxc::{
    ast::ast::{
        ArrayExpressionElement, BinaryOperator, Expression, ObjectExpression, ObjectPropertyKind,
        TemplateLiteral, UnaryOperator,
    },
    span::{GetSpan, Span},
};
use serde_json::Value;

/// Constants that hold each other can double the size at each step.
const MAX_BYTES: usize = 4 << 20;
const MAX_DEPTH: usize = 64;
const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

const NOT_CONSTANT: &str = "the definition is read without running the file, so it can hold only \
    literals, template strings, spreads and the file's own `const` values";

/// Why a file cannot be used, and where.
pub struct Refusal(pub Span, pub String);

impl Refusal {
    pub fn new(at: &impl GetSpan, cause: impl Into<String>) -> Self {
        Self(at.span(), cause.into())
    }
}

#[derive(Default)]
pub struct Constants<'a> {
    declared: HashMap<&'a str, &'a Expression<'a>>,
    /// Those that a value was taken from.
    pub used: HashSet<&'a str>,
    spent: usize,
    depth: usize,
}

impl<'a> Constants<'a> {
    pub fn declare(&mut self, name: &'a str, value: &'a Expression<'a>) {
        self.declared.insert(name, value);
    }

    /// The expression itself, or the one that it names, without `as`, `satisfies` or brackets.
    pub fn resolve(&mut self, mut expression: &'a Expression<'a>) -> &'a Expression<'a> {
        for _ in 0..MAX_DEPTH {
            expression = expression.get_inner_expression();
            let Expression::Identifier(name) = expression else {
                break;
            };
            let Some((name, value)) = self.declared.get_key_value(name.name.as_str()) else {
                break;
            };
            self.used.insert(name);
            expression = value;
        }
        expression
    }

    /// `None` is `undefined`.
    pub fn value(&mut self, expression: &'a Expression<'a>) -> Result<Option<Value>, Refusal> {
        let expression = self.resolve(expression);
        self.spent += match expression {
            Expression::StringLiteral(_) | Expression::TemplateLiteral(_) => {
                expression.span().size() as usize
            }
            _ => 8,
        };
        self.depth += 1;
        if self.spent > MAX_BYTES || self.depth > MAX_DEPTH {
            let cause =
                format!("the definition may have {MAX_BYTES} bytes, nested {MAX_DEPTH} deep");
            return Err(Refusal::new(expression, cause));
        }
        let value = self.evaluate(expression);
        self.depth -= 1;
        value
    }

    fn evaluate(&mut self, expression: &'a Expression<'a>) -> Result<Option<Value>, Refusal> {
        let refusal = || Refusal::new(expression, NOT_CONSTANT);
        Ok(Some(match expression {
            Expression::NullLiteral(_) => Value::Null,
            Expression::BooleanLiteral(literal) => literal.value.into(),
            Expression::NumericLiteral(literal) => number(literal.value).ok_or_else(refusal)?,
            Expression::StringLiteral(literal) => literal.value.as_str().into(),
            Expression::TemplateLiteral(template) => self.template(template)?.into(),
            Expression::Identifier(name) if name.name == "undefined" => return Ok(None),
            Expression::Identifier(name) => {
                let cause = format!(
                    "{} is not a `const` of this file; {NOT_CONSTANT}",
                    name.name
                );
                return Err(Refusal::new(expression, cause));
            }
            Expression::UnaryExpression(unary)
                if unary.operator == UnaryOperator::UnaryNegation =>
            {
                let operand = self
                    .value(&unary.argument)?
                    .and_then(|value| value.as_f64());
                operand.and_then(|it| number(-it)).ok_or_else(refusal)?
            }
            Expression::BinaryExpression(binary) => {
                let operands = self.value(&binary.left)?.zip(self.value(&binary.right)?);
                (operands.and_then(|(left, right)| calculate(&left, binary.operator, &right)))
                    .ok_or_else(refusal)?
            }
            Expression::ArrayExpression(array) => self.items(&array.elements)?.into(),
            Expression::ObjectExpression(object) => {
                let members = self.members(object)?.into_iter();
                members.map(|(name, value, _)| (name, value)).collect()
            }
            Expression::StaticMemberExpression(member) => {
                let (object, name) = (self.value(&member.object)?, member.property.name.as_str());
                (object.and_then(|object| object.get(name).cloned())).ok_or_else(refusal)?
            }
            _ => return Err(refusal()),
        }))
    }

    /// In order, each with the place where it is given.
    pub fn members(
        &mut self,
        object: &'a ObjectExpression<'a>,
    ) -> Result<Vec<(String, Value, Span)>, Refusal> {
        let mut members: Vec<(String, Value, Span)> = Vec::new();
        for member in &object.properties {
            match member {
                ObjectPropertyKind::SpreadProperty(spread) => match self.value(&spread.argument)? {
                    Some(Value::Object(more)) => {
                        members.extend(more.into_iter().map(|(k, v)| (k, v, spread.span)));
                    }
                    _ => return Err(Refusal::new(member, "only an object can be spread here")),
                },
                ObjectPropertyKind::ObjectProperty(property) => {
                    let name = match property.key.as_expression() {
                        Some(key) => self.text(key)?,
                        None => property.key.static_name().unwrap_or_default().into_owned(),
                    };
                    match self.value(&property.value)? {
                        Some(value) => members.push((name, value, property.span)),
                        None => members.retain(|(other, ..)| *other != name),
                    }
                }
            }
        }
        Ok(members)
    }

    fn items(&mut self, elements: &'a [ArrayExpressionElement<'a>]) -> Result<Vec<Value>, Refusal> {
        let mut items = Vec::new();
        for element in elements {
            let refusal = || Refusal::new(element, NOT_CONSTANT);
            if let ArrayExpressionElement::SpreadElement(spread) = element {
                let Some(Value::Array(more)) = self.value(&spread.argument)? else {
                    return Err(refusal());
                };
                items.extend(more);
            } else {
                let item = element.as_expression().ok_or_else(refusal)?;
                items.push(self.value(item)?.ok_or_else(refusal)?);
            }
        }
        Ok(items)
    }

    fn template(&mut self, template: &'a TemplateLiteral<'a>) -> Result<String, Refusal> {
        let mut text = String::new();
        for (at, part) in template.quasis.iter().enumerate() {
            text.extend(part.value.cooked.as_ref().map(|cooked| cooked.as_str()));
            if let Some(expression) = template.expressions.get(at) {
                text += &self.text(expression)?;
            }
        }
        Ok(text)
    }

    pub fn text(&mut self, expression: &'a Expression<'a>) -> Result<String, Refusal> {
        (self.value(expression)?.as_ref().and_then(as_text))
            .ok_or_else(|| Refusal::new(expression, "this must be a string or a number"))
    }
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn calculate(left: &Value, operator: BinaryOperator, right: &Value) -> Option<Value> {
    if operator == BinaryOperator::Addition && (left.is_string() || right.is_string()) {
        return Some((as_text(left)? + &as_text(right)?).into());
    }
    let (left, right) = (left.as_f64()?, right.as_f64()?);
    number(match operator {
        BinaryOperator::Addition => left + right,
        BinaryOperator::Subtraction => left - right,
        BinaryOperator::Multiplication => left * right,
        BinaryOperator::Division => left / right,
        _ => return None,
    })
}

fn number(value: f64) -> Option<Value> {
    match value.fract() == 0.0 && value.abs() <= MAX_SAFE_INTEGER {
        true => Some((value as i64).into()),
        false => serde_json::Number::from_f64(value).map(Value::Number),
    }
}
