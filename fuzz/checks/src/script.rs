//! Code is refused at a place within it, or becomes one function that it cannot break out of.

use oxc::{
    allocator::Allocator,
    ast::ast::{Expression, Statement},
    parser::Parser,
    span::SourceType,
};
use toolgate_script::Script;

/// The parser recurses, and here nothing makes room for it on the stack.
const MOST_BYTES: usize = 2000;

pub fn script(input: &[u8]) {
    let Ok(code) = str::from_utf8(input) else {
        return;
    };
    for prepared in [Script::interpret(code), Script::compile(code)] {
        let position = match prepared {
            Ok(script) => {
                if code.len() <= MOST_BYTES {
                    is_one_function(script.source());
                }
                let (line, column) = (1 + code.len() % 3, 1 + code.len() % 61);
                script.locate(&format!("at f (script:{line}:{column})"))
            }
            Err(refusal) => {
                assert!(!refusal.message.is_empty());
                refusal.position
            }
        };
        if let Some(at) = position {
            let lines = code.split(['\n', '\r', '\u{2028}', '\u{2029}']).count();
            assert!((1..=lines).contains(&at.line), "{at:?}");
            assert!((1..=code.len() + 1).contains(&at.column), "{at:?}");
        }
    }
}

fn is_one_function(source: &str) {
    let allocator = Allocator::default();
    let parsed = Parser::new(&allocator, source, SourceType::cjs()).parse();
    if !parsed.diagnostics.is_empty() {
        // A final block that starts like an object is taken for one, and the engine may refuse it.
        return assert!(source.contains("return {"), "{source}");
    }
    let [Statement::ExpressionStatement(only)] = &parsed.program.body[..] else {
        panic!("not one expression: {source}");
    };
    let is_function = matches!(
        &only.expression,
        Expression::SequenceExpression(parts) if matches!(
            parts.expressions[..],
            [Expression::NumericLiteral(_), Expression::FunctionExpression(_)]
        )
    );
    assert!(is_function, "not a function: {source}");
}

pub fn parses(source: &str, language: SourceType) {
    let errors = Parser::new(&Allocator::default(), source, language)
        .parse()
        .diagnostics;
    assert!(errors.is_empty(), "{source}\n{errors:?}");
}
