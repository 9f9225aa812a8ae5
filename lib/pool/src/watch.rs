//! A watch that never ends, and gives each list in one piece.

use std::{fmt::Debug, time::Duration};

use futures_util::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};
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
    let config = config.timeout(WATCH_SECONDS);
    let watch = Watch {
        events: watcher(api.clone(), config.clone()).boxed(),
        api,
        config,
        optional,
        pause: None,
    };
    stream::unfold(watch, |mut watch| async {
        Some((watch.next().await?, watch))
    })
}

struct Watch<K> {
    api: Api<K>,
    config: Config,
    optional: bool,
    events: BoxStream<'static, Result<Event<K>, Error>>,
    /// How long to wait first, if the last attempt failed.
    pause: Option<Duration>,
}

impl<K: Watched> Watch<K> {
    async fn next(&mut self) -> Option<Change<K>> {
        let pause = self.pause.take();
        if let Some(pause) = pause {
            tokio::time::sleep(pause).await;
        }
        let mut listed = Vec::new();
        loop {
            match self.events.next().await?.map(|event| event.modify(trim)) {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(object)) => listed.push(object),
                Ok(Event::InitDone) => return Some(Change::Listed(listed)),
                Ok(Event::Apply(object)) => return Some(Change::Applied(object)),
                Ok(Event::Delete(object)) => return Some(Change::Deleted(object)),
                Err(error) => {
                    let longer = pause.map_or(FIRST_PAUSE, |last| LONGEST_PAUSE.min(last * 2));
                    self.pause = Some(longer);
                    return Some(self.recover(&error));
                }
            }
        }
    }

    fn recover(&mut self, error: &Error) -> Change<K> {
        let mut hint = "";
        match error {
            Error::InitialListFailed(kube::Error::Api(status)) if status.code == 404 => {
                if self.optional {
                    return Change::Listed(Vec::new());
                }
                hint = "; install the CRDs";
            }
            // The watcher would only ask again. A new list tells whether the objects are gone.
            Error::WatchStartFailed(kube::Error::Api(status)) if status.code == 404 => {
                self.events = watcher(self.api.clone(), self.config.clone()).boxed();
            }
            _ => {}
        }
        tracing::warn!("cannot watch {}: {error}{hint}", self.api.resource_url());
        Change::Interrupted
    }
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

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use tokio::{
        io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
        net::TcpListener,
    };

    use super::*;

    /// Lists one object, and answers 404 to every watch.
    async fn api_server(listener: TcpListener) {
        let list = r#"{"metadata": {"resourceVersion": "1"}, "items": [{"metadata": {}}]}"#;
        while let Ok((mut connection, _)) = listener.accept().await {
            let (mut head, mut reader) = (String::new(), BufReader::new(&mut connection));
            while reader.read_line(&mut head).await.unwrap() > "\r\n".len() {}
            let (status, body) = match head.contains("watch=true") {
                true => (404, "no such page"),
                false => (200, list),
            };
            let answer = format!("HTTP/1.1 {status} \r\nConnection: close\r\n\r\n{body}");
            connection.write_all(answer.as_bytes()).await.unwrap();
        }
    }

    #[tokio::test]
    async fn a_watch_that_is_not_found_loses_no_object() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(api_server(listener));
        let client = kube::Config::new(url.parse().unwrap()).try_into().unwrap();
        let changes = watch_if_defined(Api::<ConfigMap>::all(client));
        let sizes = changes.take(3).map(|change| match change {
            Change::Listed(objects) => Some(objects.len()),
            _ => None,
        });
        assert_eq!(sizes.collect::<Vec<_>>().await, [Some(1), None, Some(1)]);
    }
}
