//! What the page is told of resources. `cli/console/types.d.ts` declares the same.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};
use toolgate_crds::ToolExposureMode;

use super::{choices::Choices, error::Error};

/// A plan or an Exposition.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Target {
    pub namespace: String,
    pub name: String,
}

impl Target {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    pub fn id(&self) -> String {
        toolgate_catalog::resource_id(&self.namespace, &self.name)
    }

    /// These go into the API server's paths.
    pub fn check(&self) -> Result<(), Error> {
        let is_name = |name: &str| {
            let allowed = |c: char| c.is_ascii_alphanumeric() || "-._:".contains(c);
            !matches!(name, "" | "." | "..") && name.chars().all(allowed)
        };
        match is_name(&self.namespace) && is_name(&self.name) {
            true => Ok(()),
            false => Err(Error::Invalid(format!("No resource can be named {self}."))),
        }
    }

    pub fn missing(&self, kind: &str) -> Error {
        Error::NotFound(format!("There is no {kind} {self}."))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Serialize)]
pub struct Overview {
    /// The cluster or the files, in a few words.
    pub place: String,
    /// What the list leaves out, or what is not in effect.
    pub notice: Option<String>,
    pub expositions: Vec<Exposition>,
    /// Those that the user may list, exposed or not.
    pub plans: Vec<Target>,
}

#[derive(Clone, Serialize)]
pub struct Exposition {
    #[serde(flatten)]
    pub target: Target,
    pub plan: String,
    pub health: Health,
    pub cause: String,
    /// Only a path, where the pool has no public URL.
    pub url: Option<String>,
    pub mode: Option<ToolExposureMode>,
    pub operations: Option<usize>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Health {
    Ready,
    Waiting,
    Failing,
}

#[derive(Serialize)]
pub struct Plan {
    pub service: String,
    pub choices: Choices,
    pub owner: Option<Owner>,
    pub home: Home,
}

/// What applies a plan from elsewhere, and so may undo a change.
#[derive(Debug, PartialEq, Serialize)]
pub struct Owner {
    pub tool: &'static str,
    pub source: Option<String>,
}

/// Where saving writes.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Home {
    Cluster { writable: bool },
    File { path: PathBuf },
    Memory,
}
