//! The three tools that stand in for a whole API.

mod execute;
mod search;
mod types;

use rmcp::ErrorData;
use serde_json::Value;
use toolgate_catalog::{CODE_MODE_TOOLS, Catalog};

use crate::{Limits, context::Context, tool_result::ToolResult};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Search,
    Types,
    Execute,
}

impl Tool {
    pub fn named(name: &str) -> Option<Self> {
        let position = CODE_MODE_TOOLS.iter().position(|known| *known == name)?;
        Some([Self::Search, Self::Types, Self::Execute][position])
    }

    pub async fn call(
        self,
        context: &Context<'_>,
        arguments: Value,
    ) -> Result<ToolResult, ErrorData> {
        match self {
            Self::Search => search::call(context.server, &arguments),
            Self::Types => types::call(context.server, &arguments),
            Self::Execute => execute::call(context, &arguments).await,
        }
    }
}

/// As `tools/list` shows them.
pub fn definitions(catalog: &Catalog, limits: &Limits) -> [Value; 3] {
    [
        search::definition(catalog),
        types::definition(),
        execute::definition(catalog, limits),
    ]
}
