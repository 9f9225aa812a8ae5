//! Configuration from files: what the operator does in a cluster, for one process.

mod artifact;
mod descriptions;
mod fault;
mod folder;
mod manifests;
mod object;
mod outline;
mod pass;
mod project;
mod stamps;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use toolgate_proxy::{Exposition, Gateway};

use descriptions::Readers;
pub use descriptions::Reading;
pub use fault::Fault;
pub use manifests::Manifests;
pub use object::{Resource, parse};
pub use outline::Outline;
use pass::{Built, Pass};
pub use project::{Project, holds_manifests, is_manifest, without_credentials};
pub use stamps::Stamps;

pub struct Configuration {
    pub manifests: Manifests,
    readers: Readers,
    /// So that what has not changed is not compiled again.
    built: HashMap<String, Built>,
}

#[derive(Default)]
pub struct Compiled {
    /// Those with a fault are among them, and answer 503.
    pub expositions: Vec<Arc<Exposition>>,
    pub faults: BTreeSet<Fault>,
    pub warnings: BTreeSet<Fault>,
    /// Why an Exposition is not served, by its id.
    pub causes: HashMap<String, String>,
}

impl Compiled {
    pub fn served(&self) -> impl Iterator<Item = &Arc<Exposition>> {
        self.expositions
            .iter()
            .filter(|exposition| exposition.is_served())
    }
}

impl Configuration {
    /// Returns once every description has been read, or has failed to be.
    pub async fn start(manifests: Manifests) -> Self {
        let mut readers = Readers::default();
        readers.follow(&manifests);
        readers.settled().await;
        readers.review(&manifests);
        Self {
            manifests,
            readers,
            built: HashMap::new(),
        }
    }

    /// Waits until a manifest or a description changes. A slow host holds back no other change.
    pub async fn changed(&mut self) {
        tokio::select! {
            () = self.manifests.changed() => self.readers.follow(&self.manifests),
            () = self.readers.changed() => {}
        }
        self.readers.review(&self.manifests);
    }

    pub fn reading(&self, namespace: &str, service: &str) -> Reading {
        self.readers.reading(namespace, service)
    }

    pub fn compile(&mut self, gateway: &Gateway) -> Compiled {
        let mut pass = Pass {
            manifests: &self.manifests,
            gateway,
            before: std::mem::take(&mut self.built),
            built: &mut self.built,
            compiled: Compiled::default(),
            latest: None,
        };
        pass.compiled
            .faults
            .extend(self.manifests.faults.iter().cloned());
        for (name, namespace) in &self.manifests.resources.namespaces {
            pass.namespace(name, namespace, &self.readers);
        }
        pass.compiled
    }
}
