//! Reads the entry document and, round by round, the documents that it refers to.

use std::collections::HashSet;

use futures_util::future::join_all;
use indexmap::{IndexMap, IndexSet};
use url::Url;

use super::{
    Description, DescriptionError, Document, Index, LoadError, Loader, MAX_DOCUMENT_BYTES, Span,
    index::locate, json, references, yaml,
};
use crate::{Format, sniff};

const MAX_DOCUMENTS: usize = 10_000;
const MAX_TOTAL_BYTES: usize = 128 << 20;
const CONCURRENT_LOADS: usize = 8;

impl Description {
    pub(crate) async fn gather_openapi(
        entry: Url,
        bytes: bytes::Bytes,
        loader: &impl Loader,
    ) -> Result<Self, DescriptionError> {
        let text = to_json(&entry, &bytes)?;
        drop(bytes);
        let may_leave = references::may_leave(&text);
        let mut gathering = Gathering {
            bytes: text.len(),
            description: Self {
                format: Format::OpenApi,
                documents: IndexMap::from([(entry, Document::Text(text))]),
            },
            index: Index::default(),
            scanned: HashSet::new(),
            waiting: Vec::new(),
        };
        if may_leave {
            gathering.scan(vec![gathering.description.root(0)]);
        }
        while !gathering.waiting.is_empty() {
            gathering.round(loader).await?;
        }
        Ok(gathering.description)
    }
}

struct Gathering {
    description: Description,
    bytes: usize,
    index: Index,
    scanned: HashSet<Span>,
    /// References into documents that are not read yet.
    waiting: Vec<Waiting>,
}

struct Waiting {
    from: usize,
    reference: String,
    url: Url,
}

impl Gathering {
    async fn round(&mut self, loader: &impl Loader) -> Result<(), DescriptionError> {
        let waiting = std::mem::take(&mut self.waiting);
        let urls: IndexSet<Url> = waiting.iter().map(|waiting| waiting.url.clone()).collect();
        if self.description.documents.len() + urls.len() > MAX_DOCUMENTS {
            return Err(self.too_large(format!("{MAX_DOCUMENTS} documents")));
        }
        for batch in Vec::from_iter(urls).chunks(CONCURRENT_LOADS) {
            let loads: Vec<_> = batch.iter().map(|url| loader.load(url)).collect();
            for (url, loaded) in batch.iter().zip(join_all(loads).await) {
                self.add(url, loaded)?;
            }
        }
        let Self {
            index, description, ..
        } = self;
        let targets = waiting
            .iter()
            .filter_map(|w| index.resolve(description, w.from, &w.reference).ok())
            .collect();
        self.scan(targets);
        Ok(())
    }

    fn add(
        &mut self,
        url: &Url,
        loaded: Result<bytes::Bytes, LoadError>,
    ) -> Result<(), DescriptionError> {
        let document = match loaded {
            Ok(bytes) => {
                let text = to_json(url, &bytes)?;
                self.bytes += text.len().max(bytes.len());
                Document::Text(text)
            }
            Err(LoadError::NotFound(cause)) => Document::Missing(cause),
            Err(cause) => return Err(DescriptionError::unreadable(url, cause)),
        };
        if self.bytes > MAX_TOTAL_BYTES {
            return Err(self.too_large(format!("{} MiB", MAX_TOTAL_BYTES >> 20)));
        }
        self.description.documents.insert(url.clone(), document);
        Ok(())
    }

    /// Follows references as far as the documents at hand go. Those that lead nowhere are left
    /// for the compiler, which knows the operations that need them.
    fn scan(&mut self, mut spans: Vec<Span>) {
        let description = &self.description;
        while let Some(span) = spans.pop() {
            if !self.scanned.insert(span) {
                continue;
            }
            let from = span.document;
            let whole = self.scanned.contains(&description.root(from));
            for reference in references::within(description.text(span)) {
                if whole && references::is_covered_by_scan(&reference) {
                    continue;
                }
                match locate(description.url(from), &reference) {
                    Ok(Some(url)) if !description.documents.contains_key(&url) => {
                        self.waiting.push(Waiting {
                            from,
                            reference,
                            url,
                        });
                    }
                    _ => spans.extend(self.index.resolve(description, from, &reference)),
                }
            }
        }
    }

    fn too_large(&self, limit: String) -> DescriptionError {
        let cause =
            format!("with the documents that it refers to, it is over the limit of {limit}");
        DescriptionError::invalid(self.description.url(0), cause)
    }
}

fn to_json(url: &Url, bytes: &[u8]) -> Result<String, DescriptionError> {
    let invalid = |cause: String| DescriptionError::invalid(url, cause);
    if bytes.len() > MAX_DOCUMENT_BYTES {
        return Err(invalid(format!(
            "it is over the limit of {} MiB",
            MAX_DOCUMENT_BYTES >> 20
        )));
    }
    let text = sniff::text(bytes).map_err(invalid)?;
    if json::is_meant(text) {
        json::compact(text)
    } else {
        yaml::to_json(text)
    }
    .map_err(invalid)
}
