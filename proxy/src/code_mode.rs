//! The three tools that stand in for a whole API.

mod execute;
mod search;
mod types;

use rmcp::ErrorData;
use serde_json::Value;
use toolgate_catalog::{CODE_MODE_TOOLS, Endpoint};

use crate::{
    Limits,
    call::{Called, ToolRequest},
    context::Context,
    pipeline::Origin,
    workload,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Search,
    Types,
    Execute,
}

impl Tool {
    /// In the order of [`CODE_MODE_TOOLS`].
    pub const ALL: [Self; 3] = [Self::Search, Self::Types, Self::Execute];

    /// The one of this name, if the endpoint has Code Mode.
    pub fn find(endpoint: &Endpoint, name: &str) -> Option<Self> {
        if !endpoint.has_code_mode() {
            return None;
        }
        let position = CODE_MODE_TOOLS.iter().position(|known| *known == name)?;
        Some(Self::ALL[position])
    }

    /// As `tools/list` shows it to a caller who may use `tools`.
    pub fn definition(self, tools: &[&toolgate_catalog::Tool], limits: &Limits) -> Value {
        match self {
            Self::Search => search::definition(tools.len()),
            Self::Types => types::definition(),
            Self::Execute => execute::definition(tools, limits),
        }
    }

    pub async fn call(
        self,
        context: &Context<'_>,
        origin: Origin<'_>,
        request: &ToolRequest<'_>,
        arguments: Value,
    ) -> Result<Called, ErrorData> {
        let surface = context.surface();
        if let Err(denied) = surface.check(surface.position_of(self)) {
            return Ok(Called::Done(denied.into()));
        }
        workload::list(context).await;
        match self {
            Self::Search => search::call(context, &arguments).await.map(Called::Done),
            Self::Types => types::call(context, &arguments).await.map(Called::Done),
            Self::Execute => execute::call(context, origin, request, &arguments).await,
        }
    }
}
