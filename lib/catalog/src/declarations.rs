//! TypeScript declarations of tools, their answers and the types that they share.

mod budget;
mod read;
mod shape;
mod text;
mod tidy;
mod write;

use std::collections::HashMap;

use indexmap::IndexSet;

use self::{
    budget::Selection,
    read::Reader,
    write::{Piece, Writer},
};
use crate::{Catalog, Operation, Tool, search::summary::line};

const PREAMBLE: &str = include_str!("declarations/preamble.d.ts");
const MAX_TOOL_DOC_BYTES: usize = 240;

/// The room that each tool or type asked for adds to an answer.
const BYTES_EACH: usize = 3_100;
/// Past this, an answer gains only the types that it cannot do without.
const AMPLE_BYTES: usize = 40_000;
/// The most that the whole surface may take.
const MAX_BYTES: usize = 100_000;

const ASK_FOR_FEWER: &str = "// There are too many tools to describe at once. Find some with search_tools, \
    and pass their names to get_api_types as `tools`.\n";

#[derive(Debug, thiserror::Error)]
#[error("Unknown types: {}. Give names from the Types namespace of an earlier answer.", .0.join(", "))]
pub struct UnknownTypes(pub Vec<String>);

/// Every tool and type of a catalog, written once. An answer is a choice among these pieces.
pub struct Declarations {
    tools: HashMap<String, Piece>,
    types: Vec<Piece>,
    type_ids: HashMap<String, usize>,
}

impl Declarations {
    pub fn new(catalog: &Catalog) -> Self {
        Self::of_tools(catalog, &Vec::from_iter(catalog.tools()))
    }

    /// For these tools alone, whether or not the plan offers them.
    pub fn of_tools(catalog: &Catalog, chosen: &[&Tool]) -> Self {
        let mut reader = Reader::new(&catalog.api().definitions);
        let shapes: Vec<_> = (chosen.iter())
            .map(|tool| reader.operation(&tool.name, catalog.operation(tool), catalog.output(tool)))
            .collect();
        let (mut named, names) = reader.finish();
        tidy::break_cycles(&mut named);
        tidy::share_nullable_twins(&mut named);

        let mut writer = Writer::new(&named, names);
        let mut tools = HashMap::new();
        for (tool, (input, output)) in chosen.iter().zip(shapes) {
            let doc = tool_doc(catalog.operation(tool));
            tools.insert(
                tool.name.clone(),
                writer.tool(&tool.name, &doc, &input, &output),
            );
        }
        let types = writer.types();
        let type_ids = types
            .iter()
            .enumerate()
            .map(|(id, piece)| (piece.name.clone(), id))
            .collect();
        Self {
            tools,
            types,
            type_ids,
        }
    }

    /// These tools and these types in full, and as many of the types beneath them as fit.
    ///
    /// Where a caller may use only some `visible` tools, the types of the others are unknown.
    pub fn of(
        &self,
        tools: &[&Tool],
        types: &[&str],
        visible: Option<&[&Tool]>,
    ) -> Result<String, UnknownTypes> {
        let visible = visible.filter(|_| !types.is_empty());
        let known = visible.map(|tools| self.beneath(tools));
        let id = |name: &str| {
            let id = self
                .type_ids
                .get(name.strip_prefix("Types.").unwrap_or(name));
            id.filter(|id| known.as_ref().is_none_or(|known| known.contains(*id)))
        };
        let unknown = types.iter().filter(|name| id(name).is_none());
        let unknown: Vec<String> = unknown.map(ToString::to_string).collect();
        if !unknown.is_empty() {
            return Err(UnknownTypes(unknown));
        }
        let types = types.iter().filter_map(|name| id(name).copied()).collect();
        Ok(self.assemble(&self.pieces(tools), |tool| &tool.documented, &types))
    }

    /// A whole surface, within [`MAX_BYTES`]: a large one loses its comments, a huge one its types.
    pub fn overview(&self, tools: &[&Tool]) -> String {
        let tools = self.pieces(tools);
        let forms: [fn(&Piece) -> &str; 2] = [|tool| &tool.documented, |tool| &tool.brief];
        (forms.into_iter())
            .filter(|form| tools.iter().map(|tool| form(tool).len()).sum::<usize>() < MAX_BYTES)
            .map(|form| self.assemble(&tools, form, &IndexSet::new()))
            .find(|text| text.len() <= MAX_BYTES)
            .unwrap_or_else(|| names_only(&tools))
    }

    /// For a compiler, which has room for all: the members of an interface for these tools, and
    /// those of the namespace `Types`.
    pub fn in_full(&self, tools: &[&Tool]) -> (String, String) {
        let members = self.pieces(tools).into_iter();
        let types = self.beneath(tools).into_iter().map(|id| &self.types[id]);
        (
            members.map(|tool| &*tool.documented).collect(),
            types.map(|piece| &*piece.documented).collect(),
        )
    }

    /// The types that these tools name, however indirectly.
    fn beneath(&self, tools: &[&Tool]) -> IndexSet<usize> {
        let uses = self.pieces(tools).into_iter().flat_map(|tool| &tool.uses);
        let mut found: IndexSet<usize> = uses.map(|used| used.piece).collect();
        let mut next = 0;
        while let Some(&id) = found.get_index(next) {
            found.extend(self.types[id].uses.iter().map(|used| used.piece));
            next += 1;
        }
        found
    }

    fn pieces(&self, tools: &[&Tool]) -> Vec<&Piece> {
        let distinct: IndexSet<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
        distinct
            .into_iter()
            .filter_map(|name| self.tools.get(name))
            .collect()
    }

    fn assemble(
        &self,
        tools: &[&Piece],
        form: fn(&Piece) -> &str,
        types: &IndexSet<usize>,
    ) -> String {
        let mut text = String::new();
        // Who asks only for types has seen the rest.
        if !tools.is_empty() || types.is_empty() {
            text.extend([PREAMBLE, "declare const api: {\n"]);
            text.extend(tools.iter().map(|tool| form(tool)));
            text.push_str("};\n");
        }
        let mut selection = Selection::new(&self.types, text.len());
        types.iter().for_each(|id| selection.add_type(*id));
        tools.iter().for_each(|tool| selection.add_tool(tool));
        let budget = (PREAMBLE.len() + BYTES_EACH * (tools.len() + types.len())).min(AMPLE_BYTES);
        selection.fill(budget);
        selection.write(&mut text);
        text
    }
}

fn names_only(tools: &[&Piece]) -> String {
    /// Room for the closing lines.
    const RESERVE: usize = 100;
    let mut text = [ASK_FOR_FEWER, PREAMBLE, "declare const api: {\n"].concat();
    for (at, tool) in tools.iter().enumerate() {
        let line = format!(
            "  {}(input: any): ToolResult;\n",
            text::member_name(&tool.name)
        );
        if text.len() + line.len() + RESERVE > MAX_BYTES {
            text += &format!(
                "  // And {} more.\n  [tool: string]: (input: any) => ToolResult;\n",
                tools.len() - at
            );
            break;
        }
        text += &line;
    }
    text + "};\n"
}

fn tool_doc(operation: &Operation) -> String {
    let [summary, description] =
        [&operation.summary, &operation.description].map(|text| line(text, MAX_TOOL_DOC_BYTES));
    let summary_stem = summary.trim_end_matches('.');
    let text = match description.as_str() {
        "" => summary,
        repeating if repeating.starts_with(summary_stem) => description,
        _ => format!("{summary_stem}. {description}"),
    };
    let mark = if operation.deprecated {
        "@deprecated "
    } else {
        ""
    };
    format!("{mark}{text}")
}
