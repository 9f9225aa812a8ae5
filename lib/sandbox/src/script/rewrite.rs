//! Decides what a script's result is when it has no `return`, and makes a module a function body.

use oxc::allocator::Allocator;
use oxc::ast::ast::{
    ArrowFunctionExpression, CallExpression, Declaration, ExportDefaultDeclaration,
    ExportDefaultDeclarationKind, Expression, Function, IdentifierReference, Program, Statement,
};
use oxc::ast_visit::{Visit, walk};
use oxc::semantic::ScopeFlags;
use oxc::span::{GetSpan, Span};

use super::parse::{Parser, Refusal};
use super::position::Edits;
use super::{gather, integers};

const DEFAULT_EXPORT: &str = "$default";

/// The engine calls a result that is a function, so an entry point only has to be returned.
pub fn as_function(program: &Program<'_>) -> Result<Edits, Refusal> {
    let text = program.source_text;
    let mut edits = Edits::default();
    let mut survey = Survey::default();
    survey.visit_program(program);
    if let Some(hashbang) = &program.hashbang {
        edits.replace(hashbang.span.start..hashbang.span.end, "");
    }
    let mut exported = None;
    for statement in &program.body {
        exported = unexport(statement, &mut edits)?.or(exported);
    }

    let is_called = |name: &str| survey.uses.iter().any(|(used, _)| *used == name);
    let entry = match exported {
        Some(name) if name == DEFAULT_EXPORT || !is_called(name) => Some(name),
        _ => uncalled_function(&program.body, &survey),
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
    gather::add_awaits(program, &mut edits);
    integers::quote_long(program, &mut edits);
    Ok(edits)
}

/// Accepts code that ends in an object or an anonymous function, which cannot start a statement.
pub fn with_final_literal(text: &str, error_at: usize, parser: &Parser<'_>) -> Option<Edits> {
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
    let starts = breaks
        .chain([0])
        .map(|at| text.len() - text[at..].trim_start().len());
    let start = starts.filter(|at| *at <= error_at).find(starts_literal)?;

    let returning = format!("{};return {}", &text[..start], &text[start..]);
    let allocator = Allocator::default();
    let program = parser.parse(&allocator, &returning).ok()?;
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
            return Err(Refusal {
                message: "scripts cannot import modules; `api` and `rs` are globals".into(),
                offset: start as usize,
            });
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
fn uncalled_function<'a>(body: &'a [Statement<'_>], survey: &Survey<'_>) -> Option<&'a str> {
    let mut candidates = Vec::new();
    let mut last = None;
    for statement in body {
        let declaration = match statement {
            Statement::ExportDeclaration(export) => &export.declaration,
            Statement::EmptyStatement(_) => continue,
            _ if statement.is_module_declaration() => continue,
            _ => statement.as_declaration()?,
        };
        if declaration.is_typescript_syntax() {
            continue;
        }
        let Some(name) = function_name(declaration) else {
            last = None;
            continue;
        };
        let span = declaration.span();
        let mut uses = survey.uses.iter();
        if !uses.any(|(used, at)| *used == name && !span.contains_inclusive(*at)) {
            candidates.push(name);
            last = Some(name);
        }
    }
    let main = candidates.into_iter().find(|name| *name == "main");
    main.or(last.filter(|_| !survey.calls_tools))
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

/// What the rewrite needs to know about the whole program.
#[derive(Default)]
struct Survey<'a> {
    /// Each use of a name, and where.
    uses: Vec<(&'a str, Span)>,
    /// Whether it calls a tool outside any function.
    calls_tools: bool,
    depth: usize,
}

impl<'a> Visit<'a> for Survey<'a> {
    fn visit_identifier_reference(&mut self, name: &IdentifierReference<'a>) {
        self.uses.push((name.name.as_str(), name.span));
    }

    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        self.calls_tools |= self.depth == 0 && gather::is_tool_call(call);
        walk::walk_call_expression(self, call);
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

    fn visit_arrow_function_expression(&mut self, function: &ArrowFunctionExpression<'a>) {
        self.depth += 1;
        walk::walk_arrow_function_expression(self, function);
        self.depth -= 1;
    }

    fn visit_function(&mut self, function: &Function<'a>, flags: ScopeFlags) {
        self.depth += 1;
        walk::walk_function(self, function, flags);
        self.depth -= 1;
    }
}
