//! A watch that never ends, and gives each list in one piece.

use std::{fmt::Debug, time::Duration};

use futures_util::{Stream, StreamExt, stream};
use kube::{
    Api, Resource,
    api::ObjectMeta,
    runtime::watcher::{Config, Error, Event, watcher},
};
use serde::de::DeserializeOwned;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// A connection that died without a word is noticed after this long.
const WATCH_SECONDS: u32 = 60;

pub enum Change<K> {
    /// All that exists now. Whatever is not among these is gone.
    Listed(Vec<K>),
    Applied(K),
    Deleted(K),
    /// The API server is out of reach, so changes may be late.
    Interrupted,
}

pub trait Watched: Resource + Clone + Debug + DeserializeOwned + Send + 'static {}

impl<K: Resource + Clone + Debug + DeserializeOwned + Send + 'static> Watched for K {}

pub fn watch<K: Watched>(api: Api<K>, config: Config) -> impl Stream<Item = Change<K>> + Send {
    changes(api, config, false)
}

/// For a kind whose CRD the cluster may lack. It then has no objects of that kind.
pub fn watch_if_defined<K: Watched>(api: Api<K>) -> impl Stream<Item = Change<K>> + Send {
    changes(api, Config::default(), true)
}

fn changes<K: Watched>(
    api: Api<K>,
    config: Config,
    optional: bool,
) -> impl Stream<Item = Change<K>> + Send {
    let path = api.resource_url().to_owned();
    let events = watcher(api, config.timeout(WATCH_SECONDS));
    let events = events
        .map(|event| event.map(|event| event.modify(trim)))
        .boxed();
    stream::unfold(
        (events, path, None),
        move |(mut events, path, pause)| async move {
            if let Some(pause) = pause {
                tokio::time::sleep(pause).await;
            }
            let longer = pause.map_or(FIRST_PAUSE, |last: Duration| LONGEST_PAUSE.min(last * 2));
            let mut listed = Vec::new();
            let (change, pause) = loop {
                match events.next().await? {
                    Ok(Event::Init) => listed.clear(),
                    Ok(Event::InitApply(object)) => listed.push(object),
                    Ok(Event::InitDone) => break (Change::Listed(listed), None),
                    Ok(Event::Apply(object)) => break (Change::Applied(object), None),
                    Ok(Event::Delete(object)) => break (Change::Deleted(object), None),
                    Err(error) if optional && is_undefined(&error) => {
                        break (Change::Listed(Vec::new()), Some(longer));
                    }
                    Err(error) => {
                        let hint = if is_undefined(&error) {
                            "; install the CRDs"
                        } else {
                            ""
                        };
                        tracing::warn!("cannot watch {path}: {error}{hint}");
                        break (Change::Interrupted, Some(longer));
                    }
                }
            };
            Some((change, (events, path, pause)))
        },
    )
}

fn is_undefined(error: &Error) -> bool {
    matches!(
        error,
        Error::InitialListFailed(kube::Error::Api(status))
            | Error::WatchStartFailed(kube::Error::Api(status)) if status.code == 404
    )
}

/// Drops the bookkeeping of other tools, which can be larger than the object.
fn trim<K: Resource>(object: &mut K) {
    let metadata = object.meta_mut();
    metadata.managed_fields = None;
    if let Some(annotations) = &mut metadata.annotations {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
}

/// An object's resource version. Among objects of one kind, a later write has a larger one.
pub fn version(metadata: &ObjectMeta) -> u64 {
    let text = metadata.resource_version.as_deref();
    text.and_then(|text| text.parse().ok()).unwrap_or_default()
}
