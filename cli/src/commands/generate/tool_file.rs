//! One file of `mcp-tools/`: its definition as data, and the rest as the body of a handler.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    thread,
};

use anyhow::{anyhow, ensure};
use oxc::{
    allocator::Allocator,
    ast::ast::{
        Declaration, Expression, IdentifierReference, ImportDeclaration,
        ImportDeclarationSpecifier, Program, Statement, VariableDeclarationKind,
    },
    ast_visit::Visit,
    parser::Parser,
    span::{GetSpan, SourceType, Span},
};
use serde_json::{Map, Value, json};
use toolgate_crds::CustomTool;
use toolgate_script::MAX_BODY_BYTES;

use super::constants::{Constants, Refusal};
use crate::{files::Fault, text_file};

const BUILDER: &str = "mcpTool";
const FORM: &str =
    "a tool's file must have `export default mcpTool(name, config).handler(function)`";
const OTHER_BODIES: [&str; 4] = ["handler", "script", "tool", "arguments"];
/// The parser recurses, at worst once for each byte. Pages that it does not reach cost nothing.
const STACK_BYTES_PER_BYTE: usize = 4 << 10;

pub struct ToolFile {
    pub path: PathBuf,
    pub name: String,
    pub entry: CustomTool,
    /// The line of each field of the entry; that of the name is under the empty one.
    lines: HashMap<String, usize>,
}

impl ToolFile {
    /// A file that holds nothing but types has no tool.
    pub fn read(path: &Path) -> anyhow::Result<Option<Self>> {
        let text = text_file::read(path)?;
        ensure!(
            text.len() <= MAX_BODY_BYTES,
            Fault::in_file(path, format!("a tool may have {MAX_BODY_BYTES} bytes"))
        );
        ensure!(
            !text.trim().is_empty(),
            Fault::in_file(path, format!("it is empty; {FORM}"))
        );
        let stack = (1 << 20) + text.len() * STACK_BYTES_PER_BYTE;
        let parsed = thread::scope(|scope| {
            let parser = thread::Builder::new().stack_size(stack);
            let parser = parser.spawn_scoped(scope, || Self::parse(path, &text))?;
            parser
                .join()
                .map_err(|_| anyhow!("cannot parse {}", path.display()))
        })?;
        parsed.map_err(|Refusal(at, cause)| anyhow!(Fault::at(path, line(&text, at), cause)))
    }

    /// Where it gives a field of the entry, or else its name.
    pub fn fault(&self, field: &str, cause: impl ToString) -> Fault {
        Fault::at(
            &self.path,
            *self.lines.get(field).unwrap_or(&self.lines[""]),
            cause,
        )
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.path.display(), self.lines[""])
    }

    fn parse(path: &Path, text: &str) -> Result<Option<Self>, Refusal> {
        let allocator = Allocator::default();
        let parsed = Parser::new(&allocator, text, SourceType::ts().with_module(true)).parse();
        if let Some(error) = parsed.diagnostics.errors().next() {
            let offsets = error.labels.iter().map(|label| label.offset());
            let at = Span::empty(offsets.max().unwrap_or(text.len() as u32));
            return Err(Refusal(at, error.message.to_string()));
        }
        let mut module = Module::new(&parsed.program)?;
        let Some(definition) = module.exported else {
            let code = module.parts.iter().find(|part| !part.is_type);
            return code.map_or(Ok(None), |part| Err(Refusal(part.span, FORM.into())));
        };
        let constants = &mut module.constants;
        let [name, config, handler] = arguments(constants.resolve(definition))
            .ok_or_else(|| Refusal::new(definition, FORM))?;
        let mut lines = HashMap::from([
            (String::new(), line(text, name.span())),
            ("handler".into(), line(text, handler.span())),
        ]);
        let name = constants.text(name)?;
        let Expression::ObjectExpression(config) = constants.resolve(config) else {
            return Err(Refusal::new(
                config,
                "the config must be an object literal, or a `const` that is one",
            ));
        };
        let mut fields = Map::new();
        for (field, value, at) in constants.members(config)? {
            check_field(&field, &value).map_err(|cause| Refusal(at, cause))?;
            lines.insert(field.clone(), line(text, at));
            fields.insert(field, value);
        }
        fields.insert("handler".into(), module.body(text, handler)?.into());
        let entry = serde_json::from_value(fields.into());
        Ok(Some(Self {
            path: path.to_owned(),
            entry: entry.map_err(|error| Refusal(config.span, error.to_string()))?,
            name,
            lines,
        }))
    }
}

fn line(text: &str, at: Span) -> usize {
    let before = text.bytes().take(at.start as usize);
    1 + before.filter(|byte| *byte == b'\n').count()
}

fn check_field(field: &str, value: &Value) -> Result<(), String> {
    if OTHER_BODIES.contains(&field) {
        return Err(format!(
            "the config has no `{field}`; the code goes in .handler(...)"
        ));
    }
    let alone = serde_json::from_value::<CustomTool>(json!({field: value}));
    alone.map(drop).map_err(|error| format!("{field}: {error}"))
}

/// The name, the config and the function in `mcpTool(name, config).handler(function)`.
fn arguments<'a>(definition: &'a Expression<'a>) -> Option<[&'a Expression<'a>; 3]> {
    let Expression::CallExpression(outer) = definition else {
        return None;
    };
    let method = outer.callee.as_member_expression()?;
    let Expression::CallExpression(inner) = method.object().get_inner_expression() else {
        return None;
    };
    let ([name, config], [handler]) = (&inner.arguments[..], &outer.arguments[..]) else {
        return None;
    };
    let fits =
        method.static_property_name() == Some("handler") && inner.callee.is_specific_id(BUILDER);
    let all = [
        name.as_expression()?,
        config.as_expression()?,
        handler.as_expression()?,
    ];
    fits.then_some(all)
}

/// The top level of a file.
#[derive(Default)]
struct Module<'a> {
    parts: Vec<Part<'a>>,
    constants: Constants<'a>,
    exported: Option<&'a Expression<'a>>,
}

/// A statement that the handler may need.
struct Part<'a> {
    /// The comments before it.
    lead: Span,
    /// Without `export`.
    span: Span,
    is_type: bool,
    is_declaration: bool,
    /// The name and the value, if it declares one constant and no more.
    constant: Option<(&'a str, &'a Expression<'a>)>,
    mentions: HashSet<&'a str>,
}

impl<'a> Module<'a> {
    fn new(program: &'a Program<'a>) -> Result<Self, Refusal> {
        let mut module = Self::default();
        let prologue = program.directives.last().map(GetSpan::span);
        let prologue = prologue.or(program.hashbang.as_ref().map(GetSpan::span));
        let mut end = prologue.map_or(0, |span| span.end);
        for statement in &program.body {
            let lead = Span::new(end, statement.span().start);
            end = statement.span().end;
            match statement {
                Statement::ImportDeclaration(import) => check_import(import)?,
                Statement::ExportDefaultDeclaration(export) => {
                    let definition = export.declaration.as_expression();
                    module.exported =
                        Some(definition.ok_or_else(|| Refusal::new(statement, FORM))?);
                }
                Statement::ExportDeclaration(export) => {
                    module.add(lead, statement, Some(&export.declaration));
                }
                _ if statement.is_module_declaration() => {}
                _ => module.add(lead, statement, statement.as_declaration()),
            }
        }
        Ok(module)
    }

    fn add(
        &mut self,
        lead: Span,
        statement: &Statement<'a>,
        declaration: Option<&'a Declaration<'a>>,
    ) {
        if declaration.is_some_and(Declaration::declare) {
            return;
        }
        let mut constant = None;
        if let Some(Declaration::VariableDeclaration(variables)) = declaration
            && variables.kind == VariableDeclarationKind::Const
        {
            for variable in &variables.declarations {
                if let Some((name, value)) = variable
                    .id
                    .get_identifier_name()
                    .zip(variable.init.as_ref())
                {
                    self.constants.declare(name.as_str(), value);
                    constant =
                        Some((name.as_str(), value)).filter(|_| variables.declarations.len() == 1);
                }
            }
        }
        let mut mentions = Mentions::default();
        mentions.visit_statement(statement);
        self.parts.push(Part {
            lead,
            span: declaration.map_or(statement.span(), GetSpan::span),
            is_type: declaration.is_some_and(Declaration::is_type),
            is_declaration: declaration.is_some(),
            constant,
            mentions: mentions.0,
        });
    }

    /// All but the constants that only the definition uses, and then the function.
    fn body(&self, text: &str, handler: &Expression<'a>) -> Result<String, Refusal> {
        let used = &self.constants.used;
        let mut mentions = Mentions::default();
        mentions.visit_expression(handler);
        let mut needed = mentions.0;
        let is_kept = |part: &Part, needed: &HashSet<&str>| {
            (part.constant).is_none_or(|(name, _)| !used.contains(name) || needed.contains(name))
        };
        let mut known = None;
        while known.replace(needed.len()) != Some(needed.len()) {
            for part in self.parts.iter().rev() {
                if is_kept(part, &needed) {
                    needed.extend(&part.mentions);
                }
            }
        }
        let mut body = String::new();
        for part in self.parts.iter().filter(|part| is_kept(part, &needed)) {
            self.check(part)?;
            body.extend([&text[part.lead], &text[part.span]]);
            // Where a statement was left out, the next must not run on from this one.
            if !body.ends_with([';', '}']) {
                body.push(';');
            }
        }
        let body = format!("{}\n\nreturn {};\n", body.trim(), &text[handler.span()]);
        Ok(body.trim_start().to_owned())
    }

    fn check(&self, part: &Part) -> Result<(), Refusal> {
        if part.mentions.contains(BUILDER) {
            return Err(Refusal(
                part.span,
                "a file defines one tool, as its default export".into(),
            ));
        }
        // A gate that a statement sets would silently be missing from the resource.
        let is_read = |name: &&&str| self.constants.used.contains(**name) && !self.is_literal(name);
        match part.mentions.iter().filter(is_read).min() {
            Some(name) if !part.is_declaration => Err(Refusal(
                part.span,
                format!(
                    "this statement could change {name}, but the definition is read without running it"
                ),
            )),
            _ => Ok(()),
        }
    }

    fn is_literal(&self, wanted: &str) -> bool {
        let mut constants = self.parts.iter().filter_map(|part| part.constant);
        constants.any(|(name, value)| name == wanted && value.get_inner_expression().is_literal())
    }
}

/// Types vanish, and `mcpTool` needs no import but may have one.
fn check_import(import: &ImportDeclaration) -> Result<(), Refusal> {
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
    let cause = format!(
        "a tool is one file, and cannot import code from {source:?}; copy the code here, make it a \
         tool of its own and declare that in `tools`, or use `import type` for types"
    );
    Err(Refusal::new(import, cause))
}

/// The names that code refers to.
#[derive(Default)]
struct Mentions<'a>(HashSet<&'a str>);

impl<'a> Visit<'a> for Mentions<'a> {
    fn visit_identifier_reference(&mut self, reference: &IdentifierReference<'a>) {
        self.0.insert(reference.name.as_str());
    }
}
