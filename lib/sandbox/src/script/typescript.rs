//! Strips types, and compiles the few TypeScript features that exist at run time, such as enums.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::codegen::{Codegen, CodegenOptions};
use oxc::parser::Parser;
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::transformer::{TransformOptions, Transformer};

use super::length_in_js;
use super::parse::Refusal;
use super::position::line_start;

/// A line and a column in UTF-16 code units, both from 0.
type Place = (u32, u32);

pub struct SourceMap {
    original: String,
    generated: String,
    /// Generated and original places, sorted.
    tokens: Vec<(Place, Place)>,
}

/// `source` is code that the guarded parser has accepted, inside a function.
pub fn strip(source: String) -> Result<(String, SourceMap), Refusal> {
    let (allocator, path) = (Allocator::default(), Path::new("script.ts"));
    let parsed = Parser::new(&allocator, &source, SourceType::ts().with_script(true)).parse();
    if parsed.panicked {
        Refusal::check(&parsed.diagnostics, source.len())?;
    }
    let mut program = parsed.program;
    let analysis = SemanticBuilder::new().with_enum_eval(true).build(&program);
    let scoping = analysis.semantic.into_scoping();
    let transformed = Transformer::new(&allocator, path, &TransformOptions::default())
        .build_with_scoping(scoping, &mut program);
    Refusal::check(&transformed.diagnostics, source.len())?;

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
    let map = SourceMap {
        generated: generated.clone(),
        original: source.clone(),
        tokens,
    };
    Ok((generated, map))
}

impl SourceMap {
    /// The original offset of a generated line and column in bytes.
    pub fn original(&self, line: usize, column: usize) -> Option<usize> {
        let text = &self.generated[line_start(&self.generated, line)?..];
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
