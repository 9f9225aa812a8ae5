//! Finds the errors that the parser leaves to a later pass. Then strips types, and compiles the few
//! TypeScript features that exist at run time, such as enums.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::codegen::{Codegen, CodegenOptions};
use oxc::semantic::SemanticBuilder;
use oxc::transformer::{TransformOptions, Transformer};

use crate::parse::{self, Language, Refusal};
use crate::position::line_start;
use crate::{enums, length_in_js, scopes};

/// A line and a column in UTF-16 code units, both from 0.
type Place = (u32, u32);

#[derive(Debug)]
pub struct SourceMap {
    original: String,
    /// Generated and original places, sorted.
    tokens: Vec<(Place, Place)>,
}

/// `source` is code that the guarded parser has accepted, inside a function. JavaScript stays as
/// it is, and so needs no map.
pub fn to_javascript(
    source: &mut String,
    language: Language,
) -> Result<Option<SourceMap>, Refusal> {
    let end = source.len();
    let check = |diagnostics| Refusal::check(diagnostics, end).map_err(Refusal::after_parsing);
    let (allocator, path) = (Allocator::default(), Path::new("script.ts"));
    let parsed = parse::unguarded(&allocator, source, language);
    check(&parsed.diagnostics)?;
    let mut program = parsed.program;
    if language == Language::TypeScript {
        enums::check(&program).map_err(Refusal::after_parsing)?;
    }
    scopes::check(&program).map_err(Refusal::after_parsing)?;
    // The engine runs it in sloppy mode.
    program.source_type = program.source_type.with_script(true);
    let analysis = SemanticBuilder::new()
        .with_check_syntax_error(true)
        .with_enum_eval(true)
        .build(&program);
    check(&analysis.diagnostics)?;
    if language == Language::JavaScript {
        return Ok(None);
    }
    let scoping = analysis.semantic.into_scoping();
    let transformed = Transformer::new(&allocator, path, &TransformOptions::default())
        .build_with_scoping(scoping, &mut program);
    check(&transformed.diagnostics)?;

    let options = CodegenOptions {
        source_map_path: Some(path.to_owned()),
        indent_width: 0,
        ..CodegenOptions::default()
    };
    let printed = Codegen::new().with_options(options).build(&program);
    let tokens = printed.map.iter().flat_map(|map| map.get_tokens());
    let tokens = tokens.map(|token| {
        let generated = (token.get_dst_line(), token.get_dst_col());
        (generated, (token.get_src_line(), token.get_src_col()))
    });
    let (tokens, generated) = (tokens.collect(), printed.code);
    let original = std::mem::replace(source, generated);
    Ok(Some(SourceMap { original, tokens }))
}

impl SourceMap {
    /// The original offset of a generated line and column in bytes.
    pub fn original(&self, generated: &str, line: usize, column: usize) -> Option<usize> {
        let text = &generated[line_start(generated, line)?..];
        let column = length_in_js(&text[..text.floor_char_boundary(column)]);
        let place = (line as u32, column as u32);
        let before = self.tokens.partition_point(|(at, _)| *at <= place);
        let (_, (line, column)) = self.tokens[before.checked_sub(1)?];

        let start = line_start(&self.original, line as usize)?;
        let mut units = 0;
        let (offset, _) = self.original[start..]
            .char_indices()
            .find(|(_, character)| {
                units += character.len_utf16();
                units > column as usize
            })?;
        Some(start + offset)
    }
}
