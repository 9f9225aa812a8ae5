//! The resources of `serve`, which shows them to the console after each change.

mod edit;
mod snapshot;

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, fchown},
    path::Path,
    sync::Arc,
    time::Duration,
};

use serde_json::json;
use tokio::sync::{Mutex, mpsc, watch};
use toolgate_proxy::Gateway;

use super::{
    choices::{Change, Choices},
    error::{Error, aside},
    manifest,
    preview::Preview,
    view::{Exposition, Home, Overview, Plan, Target},
};
use crate::files::{Compiled, Configuration};
use snapshot::Snapshot;

/// How long saving waits for `serve` to take the change in.
const RELOAD_TIMEOUT: Duration = Duration::from_secs(30);

/// The end that `serve` holds. The default one has no console behind it.
#[derive(Default)]
pub struct Link(Option<Ends>);

struct Ends {
    gateway: Arc<Gateway>,
    snapshots: watch::Sender<Option<Arc<Snapshot>>>,
    /// For a plan that is in no file.
    edits: mpsc::Receiver<(Target, Choices)>,
}

pub struct Files {
    snapshots: watch::Receiver<Option<Arc<Snapshot>>>,
    /// Held throughout a save, so that two never edit one file at once.
    edits: Mutex<mpsc::Sender<(Target, Choices)>>,
}

impl Link {
    pub(super) fn new(gateway: Arc<Gateway>) -> (Self, Files) {
        let (snapshots, shown) = watch::channel(None);
        let (made, edits) = mpsc::channel(1);
        let files = Files {
            snapshots: shown,
            edits: made.into(),
        };
        (
            Self(Some(Ends {
                gateway,
                snapshots,
                edits,
            })),
            files,
        )
    }

    /// Shows what is served, and waits until the files or the console change the configuration.
    pub async fn changed(&mut self, configuration: &mut Configuration, served: &Compiled) {
        let Some(ends) = &mut self.0 else {
            return configuration.changed().await;
        };
        let snapshot = Snapshot::of(configuration, served, &ends.gateway);
        ends.snapshots.send_replace(Some(snapshot.into()));
        tokio::select! {
            () = configuration.changed() => {}
            Some((target, choices)) = ends.edits.recv() => {
                let namespace = configuration.manifests.resources.namespaces.get_mut(&target.namespace);
                if let Some(plan) = namespace.and_then(|within| within.plans.get_mut(&target.name)) {
                    plan.spec = choices.applied_to(&plan.spec);
                }
            }
        }
    }
}

impl Files {
    pub async fn overview(&self) -> Result<Overview, Error> {
        let snapshot = self.snapshot().await?;
        Ok(Overview {
            place: "Served from this machine".into(),
            notice: snapshot.faults.clone(),
            expositions: snapshot.expositions.clone(),
            plans: snapshot.plans.keys().cloned().collect(),
        })
    }

    pub async fn exposition(&self, target: &Target) -> Result<Exposition, Error> {
        let snapshot = self.snapshot().await?;
        let found = snapshot.expositions.iter().find(|e| e.target == *target);
        found.cloned().ok_or_else(|| target.missing("Exposition"))
    }

    pub async fn plan(&self, target: &Target) -> Result<Plan, Error> {
        let snapshot = self.snapshot().await?;
        let held = snapshot.plan(target)?;
        Ok(Plan {
            service: held.plan.spec.service.name.clone(),
            choices: Choices::of(&held.plan.spec),
            owner: None,
            home: (held.file.clone()).map_or(Home::Memory, |path| Home::File { path }),
        })
    }

    pub async fn preview(&self, target: &Target) -> Result<Arc<Preview>, Error> {
        self.snapshot().await?.plan(target)?.preview.clone()
    }

    pub async fn yaml(&self, target: &Target, change: &Change) -> Result<String, Error> {
        let snapshot = self.snapshot().await?;
        let plan = &snapshot.plan(target)?.plan;
        let wanted = change.rebased(&Choices::of(&plan.spec))?;
        manifest::yaml(&plan.metadata, json!(plan.spec), &wanted)
    }

    pub async fn save(&self, target: &Target, change: &Change) -> Result<Plan, Error> {
        let edits = self.edits.lock().await;
        let plan = self.plan(target).await?;
        let saved = match plan.home {
            Home::File { path } => {
                let (target, change) = (target.clone(), change.clone());
                aside(move || save_in(&path, &target, &change)).await?
            }
            _ => {
                let wanted = change.rebased(&plan.choices)?;
                let sent = edits.send((target.clone(), wanted.clone())).await;
                sent.map(|()| wanted).map_err(Error::unavailable)?
            }
        };
        let has_it = |snapshot: &Snapshot| {
            (snapshot.plan(target)).is_ok_and(|held| Choices::of(&held.plan.spec) == saved)
        };
        (tokio::time::timeout(RELOAD_TIMEOUT, self.once(has_it)).await).map_err(|_| {
            Error::Unavailable("The file is saved, but not in effect yet. The log says why.".into())
        })??;
        self.plan(target).await
    }

    async fn snapshot(&self) -> Result<Arc<Snapshot>, Error> {
        self.once(|_| true).await
    }

    async fn once(&self, holds: impl Fn(&Snapshot) -> bool) -> Result<Arc<Snapshot>, Error> {
        let mut snapshots = self.snapshots.clone();
        let found = snapshots
            .wait_for(|now| now.as_deref().is_some_and(&holds))
            .await;
        (found.ok().and_then(|now| now.clone()))
            .ok_or_else(|| Error::Unavailable("toolgate is stopping.".into()))
    }
}

fn save_in(path: &Path, target: &Target, change: &Change) -> Result<Choices, Error> {
    let failed = |error: io::Error| {
        let path = path.display();
        Error::Unavailable(format!(
            "Cannot save to {path}: {error}. Show YAML has the change."
        ))
    };
    let text = fs::read_to_string(path).map_err(failed)?;
    let (edited, choices) = edit::apply(path, &text, target, change)?;
    replace(path, &text, &edited).map_err(failed)?;
    Ok(choices)
}

/// In one step, so that a full disk loses nothing, and only while the file holds what was `read`.
/// It keeps its mode, and symbolic links to it hold.
fn replace(path: &Path, read: &str, text: &str) -> io::Result<()> {
    let path = path.canonicalize()?;
    let old = File::options().write(true).open(&path)?.metadata()?;
    let draft = path.with_file_name(format!(".toolgate-{}", std::process::id()));
    let mut options = File::options();
    let mut file = (options.write(true).create_new(true).mode(old.mode())).open(&draft)?;
    // Only root can give a file away, and anyone else may still edit one that is not theirs.
    fchown(&file, Some(old.uid()), Some(old.gid())).ok();
    let outcome = (file.write_all(text.as_bytes()))
        .and_then(|()| file.set_permissions(old.permissions()))
        .and_then(|()| file.sync_all())
        .and_then(|()| match fs::read(&path)? == read.as_bytes() {
            true => fs::rename(&draft, &path),
            false => Err(io::Error::other("another program has just changed it")),
        });
    outcome.inspect_err(|_| _ = fs::remove_file(&draft))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changed_since_it_was_read_is_kept() {
        let file = std::env::temp_dir().join(format!("toolgate-plan-{}", std::process::id()));
        fs::write(&file, "theirs").unwrap();
        assert!(replace(&file, "earlier", "ours").is_err());
        assert_eq!(fs::read_to_string(&file).unwrap(), "theirs");
        replace(&file, "theirs", "ours").unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "ours");
        fs::remove_file(file).unwrap();
    }
}
