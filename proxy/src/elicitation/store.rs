//! Where links and users' credentials are kept: in memory, or sealed in Valkey for all replicas.
//!
//! A value is `1:` and then JSON, sealed with the pool's key ring and bound to its key.

use std::time::{Duration, Instant};

use quick_cache::sync::Cache;
use redis::{
    Cmd, FromRedisValue,
    aio::{ConnectionManager, ConnectionManagerConfig},
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::OnceCell;

use crate::Gateway;

const FORMAT: &str = "1:";
const TIMEOUT: Duration = Duration::from_secs(2);
const ITEMS_IN_MEMORY: usize = 50_000;

#[derive(Clone, Copy)]
pub enum Shelf {
    Links,
    Credentials,
}

/// No message holds the store's URL, which may have a password.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("expected `memory`, or a URL such as redis://valkey:6379 or rediss://:password@valkey")]
    Url,
    #[error("this proxy has no credential store")]
    Absent,
    #[error("the credential store failed: {0}")]
    Valkey(#[from] redis::RedisError),
    #[error("the credential store gave no answer in {} s", TIMEOUT.as_secs())]
    Timeout,
}

pub struct CredentialStore(Place);

enum Place {
    /// A cache for each shelf, so that no flood of links can push credentials out.
    Memory(std::sync::OnceLock<[Cache<String, (String, Instant)>; 2]>),
    Valkey(Box<redis::Client>, OnceCell<ConnectionManager>),
}

enum Command {
    Get,
    Take,
    Put {
        value: String,
        lifetime: Duration,
        only_if_present: bool,
    },
}

impl CredentialStore {
    pub fn in_memory() -> Self {
        Self(Place::Memory(Default::default()))
    }

    /// Connects on first use, so that a store that is down stops only the plans that need it.
    pub fn at(url: &str) -> Result<Self, StoreError> {
        if url == "memory" {
            return Ok(Self::in_memory());
        }
        let client = redis::Client::open(url).or(Err(StoreError::Url))?;
        Ok(Self(Place::Valkey(Box::new(client), OnceCell::new())))
    }

    async fn run(
        &self,
        shelf: Shelf,
        key: &str,
        command: Command,
    ) -> Result<Option<String>, StoreError> {
        match &self.0 {
            Place::Memory(caches) => {
                let caches = caches.get_or_init(|| [(); 2].map(|()| Cache::new(ITEMS_IN_MEMORY)));
                Ok(in_memory(&caches[shelf as usize], key, command))
            }
            Place::Valkey(client, connection) => {
                let work = in_valkey(client, connection, to_valkey(key, command));
                tokio::time::timeout(TIMEOUT, work)
                    .await
                    .or(Err(StoreError::Timeout))?
            }
        }
    }
}

fn in_memory(
    cache: &Cache<String, (String, Instant)>,
    key: &str,
    command: Command,
) -> Option<String> {
    let found = match command {
        Command::Get => cache.get(key),
        Command::Take => cache.remove(key).map(|(_, entry)| entry),
        Command::Put {
            value,
            lifetime,
            only_if_present,
        } => {
            let entry = (value, Instant::now() + lifetime);
            match only_if_present {
                true => drop(cache.replace(key.to_owned(), entry, false)),
                false => cache.insert(key.to_owned(), entry),
            }
            None
        }
    };
    found
        .filter(|(_, until)| Instant::now() < *until)
        .map(|(value, _)| value)
}

fn to_valkey(key: &str, command: Command) -> Cmd {
    match command {
        Command::Get => redis::cmd("GET").arg(key).clone(),
        Command::Take => redis::cmd("GETDEL").arg(key).clone(),
        Command::Put {
            value,
            lifetime,
            only_if_present,
        } => redis::cmd("SET")
            .arg(key)
            .arg(value)
            .arg("EX")
            .arg(lifetime.as_secs().max(1))
            .arg(only_if_present.then_some("XX"))
            .clone(),
    }
}

async fn in_valkey<T: FromRedisValue>(
    client: &redis::Client,
    connection: &OnceCell<ConnectionManager>,
    command: Cmd,
) -> Result<T, StoreError> {
    let settings = ConnectionManagerConfig::new().set_number_of_retries(1);
    let connect = || ConnectionManager::new_with_config(client.clone(), settings);
    let mut connection = connection.get_or_try_init(connect).await?.clone();
    Ok(match command.query_async(&mut connection).await {
        // The manager reconnects only once a command has met the dead connection.
        Err(error) if error.is_io_error() => command.query_async(&mut connection).await?,
        outcome => outcome?,
    })
}

fn key(shelf: Shelf, name: &str) -> String {
    match shelf {
        Shelf::Links => format!("toolgate:link:{name}"),
        Shelf::Credentials => format!("toolgate:credential:{name}"),
    }
}

/// A value that does not open, as when its key has left the ring, counts as absent.
async fn read<T: DeserializeOwned>(
    gateway: &Gateway,
    shelf: Shelf,
    name: &str,
    command: Command,
) -> Result<Option<T>, StoreError> {
    let (store, key) = (
        gateway.store.as_ref().ok_or(StoreError::Absent)?,
        key(shelf, name),
    );
    let value = store.run(shelf, &key, command).await?;
    Ok(value.and_then(|value| open(&gateway.keys.load(), &key, &value)))
}

fn open<T: DeserializeOwned>(ring: &crate::keys::KeyRing, key: &str, value: &str) -> Option<T> {
    let plain = ring.open(&["store", key], value.strip_prefix(FORMAT)?.as_bytes())?;
    serde_json::from_slice(&plain).ok()
}

pub async fn get<T: DeserializeOwned>(
    gateway: &Gateway,
    shelf: Shelf,
    name: &str,
) -> Result<Option<T>, StoreError> {
    read(gateway, shelf, name, Command::Get).await
}

/// Of several replicas that take at once, one gets the value.
pub async fn take<T: DeserializeOwned>(
    gateway: &Gateway,
    shelf: Shelf,
    name: &str,
) -> Result<Option<T>, StoreError> {
    read(gateway, shelf, name, Command::Take).await
}

pub async fn put(
    gateway: &Gateway,
    (shelf, name): (Shelf, &str),
    value: &impl Serialize,
    lifetime: Duration,
    only_if_present: bool,
) -> Result<(), StoreError> {
    let (store, key) = (
        gateway.store.as_ref().ok_or(StoreError::Absent)?,
        key(shelf, name),
    );
    let mut plain = Vec::new();
    crate::rpc::write(&mut plain, value);
    let value = FORMAT.to_owned() + &gateway.keys.load().seal(&["store", &key], &plain);
    let command = Command::Put {
        value,
        lifetime,
        only_if_present,
    };
    store.run(shelf, &key, command).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{elicitation::Stored, keys::KeyRing};

    const FORMAT_1: &str = "1:AAECAwQFBgcICQoLoLUiAJFBlPfYOwxiScefmFeL62FGnDqydlW7jgsJiYc";

    #[test]
    fn a_credential_of_format_1_opens_under_its_own_key_alone() {
        let ring = KeyRing::new(&[[7; 32]]).unwrap();
        let under = |name| open::<Stored>(&ring, &key(Shelf::Credentials, name), FORMAT_1);
        assert_eq!(under("name").unwrap().token, "kept");
        assert!(under("other").is_none());
    }
}
