//! Most TypeScript in scripts is JavaScript with annotations. Writing spaces over those takes far
//! less time than compiling, and moves nothing, so it needs no source map.

use oxc::allocator::Allocator;
use oxc::ast::AstKind;
use oxc::ast::ast::{
    Expression, TSAsExpression, TSInterfaceDeclaration, TSSatisfiesExpression,
    TSTypeAliasDeclaration, TSTypeAnnotation, TSTypeParameterDeclaration,
    TSTypeParameterInstantiation,
};
use oxc::ast_visit::Visit;
use oxc::span::{GetSpan, Span};

use crate::parse::{self, Language};
use crate::tokens;

/// These mean the same after a cast as after its operand, and so does any word. Others may not:
/// a `(` or `[` on the next line starts a statement only after the cast.
const AFTER_A_CAST: [&str; 10] = [")", "]", "}", ",", ";", ":", "?", "&&", "||", "??"];

/// Makes JavaScript of code that the guarded parser has accepted. Says false, and leaves the code
/// as it is, if that takes the compiler.
pub fn types(source: &mut String) -> bool {
    let allocator = Allocator::default();
    let parsed = parse::unguarded(&allocator, source, Language::TypeScript);
    let mut found = Types {
        text: source,
        spans: Vec::new(),
        needs_compiler: !parsed.diagnostics.is_empty(),
    };
    found.visit_program(&parsed.program);
    if found.needs_compiler {
        return false;
    }
    for (Span { start, end, .. }, mark) in found.spans {
        let range = start as usize..end as usize;
        let blank = mark.to_owned() + &" ".repeat(range.len() - mark.len());
        source.replace_range(range, &blank);
    }
    true
}

struct Types<'t> {
    text: &'t str,
    /// Each with what is written at its start.
    spans: Vec<(Span, &'static str)>,
    needs_compiler: bool,
}

impl Types<'_> {
    fn erase(&mut self, span: Span) {
        self.spans.push((span, ""));
    }

    fn erase_statement(&mut self, span: Span) {
        self.spans.push((span, ";"));
    }

    fn visit_cast(&mut self, operand: &Expression<'_>, whole: Span) {
        let (next, _) = tokens::split(&self.text[whole.end as usize..]);
        self.needs_compiler |= !tokens::is_word(next) && !AFTER_A_CAST.contains(&next);
        self.erase(Span::new(operand.span().end, whole.end));
        self.visit_expression(operand);
    }
}

impl<'a> Visit<'a> for Types<'_> {
    fn enter_node(&mut self, node: AstKind<'a>) {
        self.needs_compiler |= needs_compiler(node);
        match node {
            AstKind::TSNonNullExpression(value) => {
                self.erase(Span::new(value.span.end - 1, value.span.end));
            }
            // No line may break between the parameters and the arrow.
            AstKind::ArrowFunctionExpression(arrow) => {
                if let Some(returned) = &arrow.return_type {
                    self.erase(Span::new(arrow.params.span.end, returned.span.start));
                }
            }
            _ => {}
        }
    }

    fn visit_ts_type_annotation(&mut self, annotation: &TSTypeAnnotation<'a>) {
        self.erase(annotation.span);
    }

    fn visit_ts_type_parameter_declaration(&mut self, list: &TSTypeParameterDeclaration<'a>) {
        self.erase(list.span);
    }

    fn visit_ts_type_parameter_instantiation(&mut self, list: &TSTypeParameterInstantiation<'a>) {
        self.erase(list.span);
    }

    fn visit_ts_as_expression(&mut self, cast: &TSAsExpression<'a>) {
        self.visit_cast(&cast.expression, cast.span);
    }

    fn visit_ts_satisfies_expression(&mut self, cast: &TSSatisfiesExpression<'a>) {
        self.visit_cast(&cast.expression, cast.span);
    }

    fn visit_ts_interface_declaration(&mut self, interface: &TSInterfaceDeclaration<'a>) {
        self.erase_statement(interface.span);
    }

    fn visit_ts_type_alias_declaration(&mut self, alias: &TSTypeAliasDeclaration<'a>) {
        self.erase_statement(alias.span);
    }
}

/// Whether a node is, or may hold, TypeScript that [`Types`] does not erase.
fn needs_compiler(node: AstKind<'_>) -> bool {
    match node {
        AstKind::ArrowFunctionExpression(arrow) => arrow.type_parameters.is_some(),
        AstKind::FormalParameter(parameter) => parameter.optional || parameter.has_modifier(),
        AstKind::Function(function) => function.is_typescript_syntax(),
        AstKind::VariableDeclaration(variables) => variables.declare,
        AstKind::VariableDeclarator(variable) => variable.definite,
        AstKind::Class(_)
        | AstKind::Decorator(_)
        | AstKind::TSEnumDeclaration(_)
        | AstKind::TSExternalModuleDeclaration(_)
        | AstKind::TSGlobalDeclaration(_)
        | AstKind::TSImportEqualsDeclaration(_)
        | AstKind::TSInstantiationExpression(_)
        | AstKind::TSNamespaceDeclaration(_)
        | AstKind::TSThisParameter(_)
        | AstKind::TSTypeAssertion(_) => true,
        _ => node.is_module_declaration(),
    }
}
