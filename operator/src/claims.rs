//! Who has which URL, among namespaces that share an organization. The first to publish keeps it.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;
use toolgate_pool::Envelope;

/// The namespace that holds each path.
#[derive(Default)]
pub struct Claims(HashMap<String, String>);

impl Claims {
    /// Takes all of an Exposition's paths, or gives the one that another namespace holds.
    pub fn take(&mut self, envelope: &Envelope) -> Result<(), String> {
        let theirs = |path: &String| {
            self.0
                .get(path)
                .is_some_and(|owner| *owner != envelope.namespace)
        };
        if let Some(path) = paths(envelope).find(theirs) {
            return Err(path);
        }
        self.0
            .extend(paths(envelope).map(|path| (path, envelope.namespace.clone())));
        Ok(())
    }

    /// Frees the paths of a namespace that none of these has, and says whether there were any.
    pub fn keep_only<'a>(
        &mut self,
        namespace: &str,
        kept: impl Iterator<Item = &'a Envelope>,
    ) -> bool {
        let kept: HashSet<_> = kept.flat_map(paths).collect();
        let before = self.0.len();
        self.0
            .retain(|path, owner| owner != namespace || kept.contains(path));
        self.0.len() < before
    }
}

fn paths(envelope: &Envelope) -> impl Iterator<Item = String> {
    let Envelope {
        organization,
        name,
        service,
        service_version,
        ..
    } = envelope;
    let by_name = format!("/mcp/{organization}/{name}");
    let by_service = |service: &str| format!("/mcp/{organization}/{service}/{service_version}");
    // A Service called `a+b` or `a%20b` would get the requests for one called `a b`.
    let spaced = by_service(&service.replace('+', " "));
    let decoded = percent_decode_str(&spaced).decode_utf8_lossy().into_owned();
    [by_name, by_service(service), decoded].into_iter()
}
