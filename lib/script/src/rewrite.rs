//! Decides what a script's result is when it has no `return`, and makes a module a function body.

use std::collections::HashMap;

use oxc::allocator::Allocator;
use oxc::ast::ast::{
    Declaration, ExportDefaultDeclaration, ExportDefaultDeclarationKind, Expression,
    IdentifierReference, Program, Statement,
};
use oxc::ast_visit::{Visit, walk};
use oxc::span::{GetSpan, Span};

use crate::calls::OwnToolCalls;
use crate::parse::{self, Language, Refusal};
use crate::position::Edits;
use crate::{gather, integers};

const DEFAULT_EXPORT: &str = "$default";

/// A stored body gives only what it returns: its last expression may be nothing for callers to see.
pub fn as_body(program: &Program<'_>) -> Result<Edits, Refusal> {
    if let Some(statement) = program.body.iter().find(|s| s.is_module_declaration()) {
        let message = "this is the body of a function: it cannot import or export. \
                       Give its result with `return`";
        return Err(Refusal::new(message, statement.span().start as usize).after_parsing());
    }
    Ok(adapted(program, Edits::default()))
}

/// Adds the edits that code of any form gets.
fn adapted(program: &Program<'_>, mut edits: Edits) -> Edits {
    if let Some(hashbang) = &program.hashbang {
        edits.replace(hashbang.span.start..hashbang.span.end, "");
    }
    gather::add_awaits(program, &mut edits);
    integers::quote_long(program, &mut edits);
    edits
}

/// The engine calls a result that is a function, so an entry point only has to be returned.
pub fn as_function(program: &Program<'_>) -> Result<Edits, Refusal> {
    let text = program.source_text;
    let mut edits = Edits::default();
    let mut exported = None;
    for statement in &program.body {
        exported = unexport(statement, &mut edits)?.or(exported);
    }

    let is_called = |name: &str| Uses::of(program).0.contains_key(name);
    let entry = match exported {
        Some(name) if name == DEFAULT_EXPORT || !is_called(name) => Some(name),
        _ => uncalled_function(program),
    };
    match (
        entry,
        last_effective(&program.body),
        program.directives.last(),
    ) {
        (Some(name), ..) => edits.insert(text.len() as u32, format!("\n;return {name}")),
        (None, Some(Statement::BlockStatement(block)), _) if is_object(text, &block.body) => {
            edits.insert(block.span.start, ";return ");
        }
        (None, Some(last), _) => return_value_of(last, &mut edits),
        // A script that is just a string parses as a directive.
        (None, None, Some(string)) => edits.insert(string.span.start, ";return "),
        (None, None, None) => {}
    }
    Ok(adapted(program, edits))
}

/// Accepts code that ends in an object or an anonymous function, which cannot start a statement.
pub fn with_final_literal(text: &str, error_at: usize, language: Language) -> Option<Edits> {
    let text_before = &text[..text.ceil_char_boundary(error_at + "async function".len())];
    let starts_literal = |at: &usize| {
        let rest = &text[*at..];
        ["{", "function", "async function"]
            .iter()
            .any(|start| rest.starts_with(start))
    };
    let breaks = text_before
        .rmatch_indices(['\n', ';'])
        .map(|(at, _)| at + 1);
    let is_indent = |c: char| c.is_whitespace() && c != '\n';
    let starts = breaks
        .chain([0])
        .map(|at| text.len() - text[at..].trim_start_matches(is_indent).len());
    let start = starts.filter(|at| *at <= error_at).find(starts_literal)?;

    let returning = format!("{};return {}", &text[..start], &text[start..]);
    let allocator = Allocator::default();
    let program = parse::guarded(&allocator, &returning, language).ok()?;
    let is_last = program.body.last()?.span().start as usize == start + 1;
    let mut edits = as_function(&program).ok().filter(|_| is_last)?;
    edits.include_insertion(start, ";return ");
    Some(edits)
}

/// Removes the module syntax of a statement. Gives the name of a default export.
fn unexport<'a>(
    statement: &'a Statement<'_>,
    edits: &mut Edits,
) -> Result<Option<&'a str>, Refusal> {
    let Span { start, end, .. } = statement.span();
    match statement {
        Statement::ExportDefaultDeclaration(export) => return Ok(unexport_default(export, edits)),
        Statement::ExportDeclaration(export) => {
            edits.replace(start..export.declaration.span().start, ";");
        }
        Statement::ExportNamedDeclaration(_) => edits.replace(start..end, ";"),
        Statement::ImportDeclaration(import) if import.import_kind.is_type() => {
            edits.replace(start..end, ";");
        }
        _ if statement.is_module_declaration() => {
            let message = "scripts cannot import modules; `api` and `rs` are globals";
            return Err(Refusal::new(message, start as usize).after_parsing());
        }
        _ => {}
    }
    Ok(None)
}

fn unexport_default<'a>(
    export: &'a ExportDefaultDeclaration<'_>,
    edits: &mut Edits,
) -> Option<&'a str> {
    let keywords = export.span.start..export.declaration.span().start;
    let name = match &export.declaration {
        ExportDefaultDeclarationKind::FunctionDeclaration(function) => {
            function.id.as_ref().map(|id| id.name.as_str())
        }
        ExportDefaultDeclarationKind::Identifier(name) => {
            edits.replace(export.span.start..export.span.end, ";");
            return Some(name.name.as_str());
        }
        _ => None,
    };
    if name.is_some() {
        edits.replace(keywords, ";");
        return name;
    }
    edits.replace(keywords, format!(";const {DEFAULT_EXPORT}="));
    edits.insert(export.span.end, ";");
    Some(DEFAULT_EXPORT)
}

/// In a script that only declares things: the function that nothing else uses, if it is called
/// `main`, or if only its helpers follow it and the declarations call no tool themselves.
fn uncalled_function<'a>(program: &'a Program<'_>) -> Option<&'a str> {
    let only_declares = |s: &Statement<'_>| {
        s.is_declaration() || s.is_module_declaration() || matches!(s, Statement::EmptyStatement(_))
    };
    if !program.body.iter().all(only_declares) {
        return None;
    }
    let Uses(uses) = Uses::of(program);
    let (mut main, mut last) = (None, None);
    let declarations = program.body.iter().filter_map(|statement| match statement {
        Statement::ExportDeclaration(export) => Some(&export.declaration),
        _ => statement.as_declaration(),
    });
    for declaration in declarations {
        if declaration.is_typescript_syntax() {
            continue;
        }
        let Some(name) = function_name(declaration) else {
            last = None;
            continue;
        };
        let is_own = |all: &Span| declaration.span().contains_inclusive(*all);
        if uses.get(name).is_none_or(is_own) {
            last = Some(name);
            main = main.or(last.filter(|name| *name == "main"));
        }
    }
    let mut calls = OwnToolCalls::default();
    calls.visit_program(program);
    main.or(last.filter(|_| calls.0.is_empty()))
}

fn function_name<'a>(declaration: &'a Declaration<'_>) -> Option<&'a str> {
    match declaration {
        Declaration::FunctionDeclaration(function) => Some(function.id.as_ref()?.name.as_str()),
        Declaration::VariableDeclaration(variables) => {
            let last = variables.declarations.last()?;
            let is_function = last.init.as_ref()?.get_inner_expression().is_function();
            let name = last.id.get_binding_identifier().filter(|_| is_function)?;
            Some(name.name.as_str())
        }
        _ => None,
    }
}

/// The last statement that does anything when it is reached.
fn last_effective<'a, 'b>(body: &'b [Statement<'a>]) -> Option<&'b Statement<'a>> {
    body.iter().rfind(|statement| {
        !matches!(
            statement,
            Statement::EmptyStatement(_)
                | Statement::FunctionDeclaration(_)
                | Statement::TSInterfaceDeclaration(_)
                | Statement::TSTypeAliasDeclaration(_)
                | Statement::ExportNamedDeclaration(_)
        ) && !matches!(statement, Statement::ExportDefaultDeclaration(export)
            if matches!(export.declaration, ExportDefaultDeclarationKind::Identifier(_)
                | ExportDefaultDeclarationKind::FunctionDeclaration(_)))
    })
}

/// `{ total }`, `{ a, b }` and `{ total: 3 }` parse as blocks.
fn is_object(text: &str, block: &[Statement<'_>]) -> bool {
    let is_name = |expression: &Expression<'_>| matches!(expression, Expression::Identifier(_));
    match block {
        [only] if only.span().source_text(text).ends_with(';') => false,
        [Statement::LabeledStatement(labeled)] => match &labeled.body {
            Statement::BlockStatement(inner) => is_object(text, &inner.body),
            body => matches!(body, Statement::ExpressionStatement(_)),
        },
        [Statement::ExpressionStatement(only)] => match &only.expression {
            Expression::SequenceExpression(sequence) => sequence.expressions.iter().all(is_name),
            expression => is_name(expression),
        },
        _ => block.is_empty(),
    }
}

fn return_value_of(statement: &Statement<'_>, edits: &mut Edits) {
    let mut of_block = |body: &[Statement<'_>]| {
        if let Some(last) = last_effective(body) {
            return_value_of(last, edits);
        }
    };
    match statement {
        Statement::ExpressionStatement(expression) => {
            edits.insert(expression.span.start, " return ")
        }
        Statement::BlockStatement(block) => of_block(&block.body),
        Statement::TryStatement(attempt) => {
            of_block(&attempt.block.body);
            if let Some(handler) = &attempt.handler {
                of_block(&handler.body.body);
            }
        }
        Statement::IfStatement(choice) => {
            return_value_of(&choice.consequent, edits);
            if let Some(alternate) = &choice.alternate {
                return_value_of(alternate, edits);
            }
        }
        _ => {}
    }
}

/// For each name, the span from its first use to its last.
#[derive(Default)]
struct Uses<'a>(HashMap<&'a str, Span>);

impl<'a> Uses<'a> {
    fn of(program: &Program<'a>) -> Self {
        let mut uses = Self::default();
        uses.visit_program(program);
        uses
    }
}

impl<'a> Visit<'a> for Uses<'a> {
    fn visit_identifier_reference(&mut self, name: &IdentifierReference<'a>) {
        let all = self.0.entry(name.name.as_str()).or_insert(name.span);
        *all = all.merge(name.span);
    }

    // Exporting a function by name does not call it.
    fn visit_statement(&mut self, statement: &Statement<'a>) {
        match statement {
            Statement::ExportNamedDeclaration(_) => {}
            Statement::ExportDefaultDeclaration(export)
                if matches!(
                    export.declaration,
                    ExportDefaultDeclarationKind::Identifier(_)
                ) => {}
            _ => walk::walk_statement(self, statement),
        }
    }
}
