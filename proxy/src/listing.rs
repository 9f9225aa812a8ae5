//! The bytes of `tools/list`, written when an Exposition is built.

use std::ops::Range;

use bytes::Bytes;
use toolgate_catalog::{Endpoint, Tool};

use crate::{Limits, caller::Surface, code_mode, rpc};

pub struct Listing {
    /// The JSON array for a caller who may use everything.
    pub whole: Bytes,
    /// Each native tool's position in the catalog, and its place in `whole`.
    spans: Vec<(usize, Range<usize>)>,
}

impl Listing {
    pub fn new(endpoint: &Endpoint, limits: &Limits) -> Self {
        let mut array = Array::default();
        let mut spans = Vec::new();
        for tool in endpoint.listed() {
            let text = array.next();
            let start = text.len();
            rpc::write(text, &endpoint.definition(tool));
            spans.push((endpoint.catalog.position(tool), start..text.len()));
        }
        let tools = Vec::from_iter(endpoint.catalog.tools());
        let whole = array.finish(endpoint, &tools, limits, |_| true);
        Self { whole, spans }
    }

    pub fn of(&self, surface: Surface, limits: &Limits) -> Bytes {
        if !surface.varies() {
            return self.whole.clone();
        }
        let mut array = Array::default();
        for (_, span) in self
            .spans
            .iter()
            .filter(|(position, _)| surface.shows(*position))
        {
            array.next().extend_from_slice(&self.whole[span.clone()]);
        }
        let shown = |tool| surface.shows(surface.position_of(tool));
        array.finish(
            surface.endpoint,
            &Vec::from_iter(surface.tools()),
            limits,
            shown,
        )
    }
}

struct Array(Vec<u8>);

impl Default for Array {
    fn default() -> Self {
        Self(vec![b'['])
    }
}

impl Array {
    fn next(&mut self) -> &mut Vec<u8> {
        if self.0.len() > 1 {
            self.0.push(b',');
        }
        &mut self.0
    }

    /// Ends with the tools of Code Mode, which describe the `tools` behind them.
    fn finish(
        mut self,
        endpoint: &Endpoint,
        tools: &[&Tool],
        limits: &Limits,
        shown: impl Fn(code_mode::Tool) -> bool,
    ) -> Bytes {
        for tool in code_mode::Tool::ALL {
            if endpoint.has_code_mode() && shown(tool) {
                rpc::write(self.next(), &tool.definition(tools, limits));
            }
        }
        self.0.push(b']');
        self.0.into_boxed_slice().into()
    }
}
