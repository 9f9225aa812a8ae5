//! Takes a tool's file apart: into code that yields its definition, and the body of its handler.

use std::collections::{HashMap, HashSet};

use oxc::{
    allocator::Allocator,
    ast::ast::{
        Declaration, Expression, IdentifierReference, ImportDeclaration,
        ImportDeclarationSpecifier, NumericLiteral, Program, Statement, VariableDeclarationKind,
    },
    ast_visit::{Visit, walk},
    parser::Parser,
    span::{GetSpan, SourceType, Span},
    syntax::operator::UnaryOperator,
};
use toolgate_script::is_unsafe_integer;

use super::definition::EXPORTED;

const BUILDER: &str = "mcpTool";
pub const FORM: &str =
    "a tool's file must have `export default mcpTool(name, config).handler(function)`";

/// Why a file cannot be used, and on which line.
pub struct Refusal(pub usize, pub String);

pub struct Source {
    /// The file as the body of a function, line for line, with its export in [`EXPORTED`].
    pub code: String,
    pub handler: String,
    /// The line of each field that the config spells out; that of the name is under the empty one.
    pub lines: HashMap<String, usize>,
}

/// A file that holds nothing but types has no tool.
pub fn parse(text: &str) -> Result<Option<Source>, Refusal> {
    let allocator = Allocator::default();
    let parsed = Parser::new(&allocator, text, SourceType::ts().with_module(true)).parse();
    if let Some(error) = parsed.diagnostics.errors().next() {
        let offsets = error.labels.iter().map(|label| label.offset());
        let at = Span::empty(offsets.max().unwrap_or(text.len() as u32));
        return Err(refusal(text, at, &error.message));
    }
    let mut module = Module::new(&parsed.program)?;
    let Some(definition) = module.exported else {
        let code = module.parts.iter().find(|part| !part.is_type);
        return code.map_or(Ok(None), |part| Err(refusal(text, part.span, FORM)));
    };
    let [name, config, handler] =
        (module.arguments(definition)).ok_or_else(|| refusal(text, definition.span(), FORM))?;
    let mut lines = HashMap::from([
        (String::new(), line(text, name.span())),
        ("handler".into(), line(text, handler.span())),
    ]);
    let handler = module.body(handler)?;
    if let Expression::ObjectExpression(config) = module.resolve(config) {
        for property in config.properties.iter().filter_map(|it| it.as_property()) {
            let field = property.key.static_name();
            lines.extend(field.map(|field| (field.into(), line(text, property.span))));
        }
    }
    let code = module.code(&parsed.program);
    Ok(Some(Source {
        code,
        handler,
        lines,
    }))
}

fn line(text: &str, at: Span) -> usize {
    let before = text.bytes().take(at.start as usize);
    1 + before.filter(|byte| *byte == b'\n').count()
}

fn refusal(text: &str, at: Span, cause: &str) -> Refusal {
    Refusal(line(text, at), cause.into())
}

/// The top level of a file.
#[derive(Default)]
struct Module<'a> {
    text: &'a str,
    parts: Vec<Part<'a>>,
    exported: Option<&'a Expression<'a>>,
    /// The constants that were followed to find the call of `mcpTool`.
    followed: HashSet<&'a str>,
    /// What only a module may hold, with what stands for it in a function.
    edits: Vec<(Span, String)>,
}

/// A statement that the handler may need.
struct Part<'a> {
    /// The comments before it.
    lead: Span,
    /// Without `export`.
    span: Span,
    is_type: bool,
    /// The name and the value, if it declares one constant and no more.
    constant: Option<(&'a str, &'a Expression<'a>)>,
    mentions: Mentions<'a>,
}

impl<'a> Module<'a> {
    fn new(program: &'a Program<'a>) -> Result<Self, Refusal> {
        let text = program.source_text;
        let mut module = Self {
            text,
            ..Self::default()
        };
        let prologue = program.directives.last().map(GetSpan::span);
        let prologue = prologue.or(program.hashbang.as_ref().map(GetSpan::span));
        let mut end = prologue.map_or(0, |span| span.end);
        module.edits.push((Span::new(0, end), String::new()));
        for statement in &program.body {
            let whole = statement.span();
            let (lead, up_to) = (Span::new(end, whole.start), |inner: Span| {
                Span::new(whole.start, inner.start)
            });
            end = whole.end;
            let declaration = match statement {
                Statement::ExportDeclaration(export) => Some(&export.declaration),
                _ => statement.as_declaration(),
            };
            let edit = match (statement, declaration) {
                (Statement::ImportDeclaration(import), _) => {
                    check_import(import).map_err(|cause| refusal(text, whole, &cause))?;
                    (whole, ";".into())
                }
                (Statement::ExportDefaultDeclaration(export), _) => {
                    let definition = export.declaration.as_expression();
                    let definition = definition.ok_or_else(|| refusal(text, whole, FORM))?;
                    module.exported = Some(definition);
                    (up_to(definition.span()), format!("const {EXPORTED} = "))
                }
                (_, Some(declaration)) if declaration.declare() => (whole, ";".into()),
                (_, None) if statement.is_module_declaration() => (whole, ";".into()),
                _ => {
                    let part = Part::new(lead, statement, declaration);
                    let export = up_to(part.span);
                    module.parts.push(part);
                    (export, String::new())
                }
            };
            module.edits.push(edit);
        }
        Ok(module)
    }

    /// The expression itself, or the one that it names, without `as`, `satisfies` or brackets.
    fn resolve(&mut self, expression: &'a Expression<'a>) -> &'a Expression<'a> {
        let expression = expression.get_inner_expression();
        let mut constants = self.parts.iter().filter_map(|part| part.constant);
        match constants.find(|(name, _)| expression.is_specific_id(name)) {
            Some((name, value)) if self.followed.insert(name) => self.resolve(value),
            _ => expression,
        }
    }

    /// The name, the config and the function in `mcpTool(name, config).handler(function)`.
    fn arguments(&mut self, definition: &'a Expression<'a>) -> Option<[&'a Expression<'a>; 3]> {
        let Expression::CallExpression(outer) = self.resolve(definition) else {
            return None;
        };
        let method = outer.callee.as_member_expression()?;
        let Expression::CallExpression(inner) = self.resolve(method.object()) else {
            return None;
        };
        let ([name, config], [handler]) = (&inner.arguments[..], &outer.arguments[..]) else {
            return None;
        };
        let fits = method.static_property_name() == Some("handler")
            && inner.callee.is_specific_id(BUILDER);
        let all = [
            name.as_expression()?,
            config.as_expression()?,
            handler.as_expression()?,
        ];
        fits.then_some(all)
    }

    /// All but the constants that make no difference to the function, and then the function.
    fn body(&self, handler: &Expression<'a>) -> Result<String, Refusal> {
        let mut mentions = Mentions::default();
        mentions.visit_expression(handler);
        let mut needed = mentions.names;
        let is_kept = |part: &Part, needed: &HashSet<&str>| {
            part.constant.is_none_or(|(name, _)| {
                needed.contains(name) || part.mentions.may_act && !self.followed.contains(name)
            })
        };
        let mut known = None;
        while known.replace(needed.len()) != Some(needed.len()) {
            for part in self.parts.iter().rev() {
                if is_kept(part, &needed) {
                    needed.extend(&part.mentions.names);
                }
            }
        }
        let (text, mut body) = (self.text, String::new());
        for part in self.parts.iter().filter(|part| is_kept(part, &needed)) {
            if part.mentions.names.contains(BUILDER) {
                let cause = "a file defines one tool, as its default export";
                return Err(refusal(text, part.span, cause));
            }
            body.extend([&text[part.lead], &text[part.span]]);
            // Where a statement was left out, the next must not run on from this one.
            if !body.ends_with([';', '}']) {
                body.push(';');
            }
        }
        let body = format!("{}\n\nreturn {};\n", body.trim(), &text[handler.span()]);
        Ok(body.trim_start().to_owned())
    }

    fn code(mut self, program: &Program<'a>) -> String {
        self.visit_program(program);
        self.edits.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut code, mut end) = (String::new(), 0);
        for (span, replacement) in &self.edits {
            if span.start >= end {
                code.extend([&self.text[Span::new(end, span.start)], replacement]);
                code.extend(self.text[*span].matches('\n'));
                end = span.end;
            }
        }
        code + &self.text[end as usize..]
    }
}

/// The sandbox takes a long integer for an id and makes it a string, but a bound is a number.
impl<'a> Visit<'a> for Module<'a> {
    fn visit_numeric_literal(&mut self, literal: &NumericLiteral<'a>) {
        if is_unsafe_integer(format!("{:.0}", literal.value).as_bytes()) {
            (self.edits).push((literal.span, format!("{:e}", literal.value)));
        }
    }
}

impl<'a> Part<'a> {
    fn new(lead: Span, statement: &Statement<'a>, declared: Option<&'a Declaration<'a>>) -> Self {
        let mut constant = None;
        if let Some(Declaration::VariableDeclaration(variables)) = declared
            && variables.kind == VariableDeclarationKind::Const
            && let [variable] = &variables.declarations[..]
        {
            let name = variable.id.get_identifier_name();
            constant = name.map(|name| name.as_str()).zip(variable.init.as_ref());
        }
        let mut mentions = Mentions::default();
        mentions.visit_statement(statement);
        Self {
            lead,
            span: declared.map_or(statement.span(), GetSpan::span),
            is_type: declared.is_some_and(Declaration::is_type),
            constant,
            mentions,
        }
    }
}

/// Types vanish, and `mcpTool` needs no import but may have one.
fn check_import(import: &ImportDeclaration) -> Result<(), String> {
    let is_free = |specifier: &ImportDeclarationSpecifier| match specifier {
        ImportDeclarationSpecifier::ImportSpecifier(named) => {
            named.import_kind.is_type() || named.local.name == BUILDER
        }
        _ => false,
    };
    let specifiers = import.specifiers.as_ref();
    if import.import_kind.is_type() || specifiers.is_some_and(|all| all.iter().all(is_free)) {
        return Ok(());
    }
    let source = import.source.value.as_str();
    Err(format!(
        "a tool is one file, and cannot import code from {source:?}; copy the code here, make it a \
         tool of its own and declare that in `tools`, or use `import type` for types"
    ))
}

/// The names that code refers to, and whether it holds anything that can change a value.
#[derive(Default)]
struct Mentions<'a> {
    names: HashSet<&'a str>,
    may_act: bool,
}

impl<'a> Visit<'a> for Mentions<'a> {
    fn visit_identifier_reference(&mut self, reference: &IdentifierReference<'a>) {
        self.names.insert(reference.name.as_str());
    }

    fn visit_expression(&mut self, expression: &Expression<'a>) {
        self.may_act |= match expression {
            Expression::UnaryExpression(unary) => unary.operator == UnaryOperator::Delete,
            Expression::AssignmentExpression(_)
            | Expression::AwaitExpression(_)
            | Expression::CallExpression(_)
            | Expression::ChainExpression(_)
            | Expression::NewExpression(_)
            | Expression::TaggedTemplateExpression(_)
            | Expression::UpdateExpression(_) => true,
            _ => false,
        };
        walk::walk_expression(self, expression);
    }
}
