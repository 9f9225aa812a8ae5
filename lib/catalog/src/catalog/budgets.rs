//! How much each tool may say. A client puts the whole list before its model, so the tools of a
//! long list say less.

use toolgate_crds::SchemaDialect;

use crate::schema::Budget;

const LONG_LIST: usize = 500;
/// What the portable schemas of one list may take together, until each is down to the least.
const LIST_BYTES: usize = 32 << 20;

#[derive(Debug)]
pub struct Budgets {
    pub description_bytes: usize,
    pub input: Budget,
}

impl Budgets {
    pub fn new(tools: usize, dialect: SchemaDialect) -> Self {
        let bytes = (LIST_BYTES / tools.max(1)).clamp(2 << 10, 32 << 10);
        // 1024 is the most that some providers take in the description of a tool.
        let (of_tool, of_argument, bytes) = match dialect {
            SchemaDialect::Portable if tools > LONG_LIST => (400, 200, bytes),
            SchemaDialect::Portable => (1024, 600, bytes),
            SchemaDialect::Full => (4096, 4096, 16 * bytes),
        };
        Self {
            description_bytes: of_tool,
            input: Budget {
                bytes,
                description_bytes: of_argument,
            },
        }
    }
}
