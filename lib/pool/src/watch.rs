//! A watch that never ends, and gives each list in one piece.

use std::{fmt::Debug, mem, time::Duration};

use futures_util::{Stream, StreamExt, stream};
use kube::{
    Api, Resource,
    api::ObjectMeta,
    runtime::watcher::{Config, Event, watcher},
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

pub fn watch<K>(api: Api<K>, config: Config) -> impl Stream<Item = Change<K>> + Send
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let path = api.resource_url().to_owned();
    let events =
        watcher(api, config.timeout(WATCH_SECONDS)).map(|event| event.map(|e| e.modify(trim)));
    stream::unfold(
        (events.boxed(), path, None),
        |(mut events, path, mut pause)| async move {
            if let Some(pause) = pause {
                tokio::time::sleep(pause).await;
            }
            let mut listed = Vec::new();
            let change = loop {
                match events.next().await? {
                    Ok(Event::Init) => listed.clear(),
                    Ok(Event::InitApply(object)) => listed.push(object),
                    Ok(Event::InitDone) => break Change::Listed(mem::take(&mut listed)),
                    Ok(Event::Apply(object)) => break Change::Applied(object),
                    Ok(Event::Delete(object)) => break Change::Deleted(object),
                    Err(error) => {
                        tracing::warn!("cannot watch {path}: {error}");
                        break Change::Interrupted;
                    }
                }
            };
            pause = matches!(change, Change::Interrupted)
                .then(|| pause.map_or(FIRST_PAUSE, |last: Duration| LONGEST_PAUSE.min(last * 2)));
            Some((change, (events, path, pause)))
        },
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
