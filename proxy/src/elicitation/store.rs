//! Where links and users' credentials are kept: in memory, or sealed in Valkey for all replicas.
//!
//! A value is `1:` and then JSON, sealed with the pool's key ring and bound to its key.

use std::{
    sync::OnceLock,
    time::{Duration, Instant},
};

use quick_cache::{Weighter, sync::Cache};
use redis::{
    Cmd,
    aio::{ConnectionManager, ConnectionManagerConfig},
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::OnceCell;

use crate::{Gateway, keys::KeyRing, rpc};

const FORMAT: &str = "1:";
const TIMEOUT: Duration = Duration::from_secs(2);
/// For links, and as much again for credentials.
const BYTES_IN_MEMORY: u64 = 64 << 20;
const USUAL_ENTRY_BYTES: u64 = 1024;

/// What a value is, and its name.
pub enum Key {
    Link(String),
    Credential(String),
}

impl Key {
    fn text(&self) -> String {
        match self {
            Self::Link(name) => format!("toolgate:link:{name}"),
            Self::Credential(name) => format!("toolgate:credential:{name}"),
        }
    }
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
    /// Two caches, so that no flood of links can push credentials out.
    Memory {
        links: OnceLock<Memory>,
        credentials: OnceLock<Memory>,
    },
    Valkey(Box<redis::Client>, OnceCell<ConnectionManager>),
}

/// Each value with the time at which it expires.
type Memory = Cache<String, (String, Instant), BySize>;

#[derive(Clone)]
struct BySize;

impl Weighter<String, (String, Instant)> for BySize {
    fn weight(&self, key: &String, (value, _): &(String, Instant)) -> u64 {
        (128 + key.len() + value.len()) as u64
    }
}

fn new_memory() -> Memory {
    let entries = (BYTES_IN_MEMORY / USUAL_ENTRY_BYTES) as usize;
    Cache::with_weighter(entries, BYTES_IN_MEMORY, BySize)
}

enum Command {
    Get,
    Take,
    Put(String, Duration),
    Replace(String, Duration),
}

impl CredentialStore {
    pub fn in_memory() -> Self {
        Self(Place::Memory {
            links: OnceLock::new(),
            credentials: OnceLock::new(),
        })
    }

    /// Connects on first use, so that a store that is down stops only the plans that need it.
    pub fn at(url: &str) -> Result<Self, StoreError> {
        if url == "memory" {
            return Ok(Self::in_memory());
        }
        let client = redis::Client::open(url).or(Err(StoreError::Url))?;
        Ok(Self(Place::Valkey(Box::new(client), OnceCell::new())))
    }

    async fn run(&self, key: &Key, command: Command) -> Result<Option<String>, StoreError> {
        match &self.0 {
            Place::Memory { links, credentials } => {
                let cache = match key {
                    Key::Link(_) => links.get_or_init(new_memory),
                    Key::Credential(_) => credentials.get_or_init(new_memory),
                };
                Ok(in_memory(cache, &key.text(), command))
            }
            Place::Valkey(client, connection) => {
                let work = in_valkey(client, connection, to_valkey(&key.text(), command));
                tokio::time::timeout(TIMEOUT, work)
                    .await
                    .or(Err(StoreError::Timeout))?
            }
        }
    }
}

fn in_memory(cache: &Memory, key: &str, command: Command) -> Option<String> {
    let entry = |value, lifetime| (value, Instant::now() + lifetime);
    let found = match command {
        Command::Get => cache.get(key),
        Command::Take => cache.remove(key).map(|(_, entry)| entry),
        Command::Put(value, lifetime) => {
            cache.insert(key.to_owned(), entry(value, lifetime));
            None
        }
        Command::Replace(value, lifetime) => {
            cache
                .replace(key.to_owned(), entry(value, lifetime), false)
                .ok();
            None
        }
    };
    found
        .filter(|(_, until)| Instant::now() < *until)
        .map(|(value, _)| value)
}

fn to_valkey(key: &str, command: Command) -> Cmd {
    let set = |value: String, lifetime: Duration| {
        let seconds = lifetime.as_secs().max(1);
        redis::cmd("SET")
            .arg(key)
            .arg(value)
            .arg("EX")
            .arg(seconds)
            .clone()
    };
    match command {
        Command::Get => redis::cmd("GET").arg(key).clone(),
        Command::Take => redis::cmd("GETDEL").arg(key).clone(),
        Command::Put(value, lifetime) => set(value, lifetime),
        Command::Replace(value, lifetime) => set(value, lifetime).arg("XX").clone(),
    }
}

async fn in_valkey(
    client: &redis::Client,
    connection: &OnceCell<ConnectionManager>,
    command: Cmd,
) -> Result<Option<String>, StoreError> {
    let settings = ConnectionManagerConfig::new().set_number_of_retries(1);
    let connect = || ConnectionManager::new_with_config(client.clone(), settings);
    let mut connection = connection.get_or_try_init(connect).await?.clone();
    Ok(match command.query_async(&mut connection).await {
        // The manager reconnects only once a command has met the dead connection.
        Err(error) if error.is_io_error() => command.query_async(&mut connection).await?,
        outcome => outcome?,
    })
}

pub async fn get<T: DeserializeOwned>(
    gateway: &Gateway,
    key: &Key,
) -> Result<Option<T>, StoreError> {
    read(gateway, key, Command::Get).await
}

/// Of several replicas that take at once, one gets the value.
pub async fn take<T: DeserializeOwned>(
    gateway: &Gateway,
    key: &Key,
) -> Result<Option<T>, StoreError> {
    read(gateway, key, Command::Take).await
}

pub async fn put(
    gateway: &Gateway,
    key: &Key,
    value: &impl Serialize,
    lifetime: Duration,
) -> Result<(), StoreError> {
    let value = seal(&gateway.keys.load(), key, value);
    run(gateway, key, Command::Put(value, lifetime))
        .await
        .map(drop)
}

/// Does nothing unless the key has a value.
pub async fn replace(
    gateway: &Gateway,
    key: &Key,
    value: &impl Serialize,
    lifetime: Duration,
) -> Result<(), StoreError> {
    let value = seal(&gateway.keys.load(), key, value);
    run(gateway, key, Command::Replace(value, lifetime))
        .await
        .map(drop)
}

/// A value that does not open, as when its key has left the ring, counts as absent.
async fn read<T: DeserializeOwned>(
    gateway: &Gateway,
    key: &Key,
    command: Command,
) -> Result<Option<T>, StoreError> {
    let value = run(gateway, key, command).await?;
    Ok(value.and_then(|value| open(&gateway.keys.load(), key, &value)))
}

async fn run(gateway: &Gateway, key: &Key, command: Command) -> Result<Option<String>, StoreError> {
    let store = gateway.store.as_ref().ok_or(StoreError::Absent)?;
    store.run(key, command).await
}

fn seal(ring: &KeyRing, key: &Key, value: &impl Serialize) -> String {
    let mut plain = Vec::new();
    rpc::write(&mut plain, value);
    [FORMAT, &ring.seal(&["store", &key.text()], &plain)].concat()
}

fn open<T: DeserializeOwned>(ring: &KeyRing, key: &Key, value: &str) -> Option<T> {
    let sealed = value.strip_prefix(FORMAT)?;
    let plain = ring.open(&["store", &key.text()], sealed.as_bytes())?;
    serde_json::from_slice(&plain).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::elicitation::Stored;

    const FORMAT_1: &str = "1:AAECAwQFBgcICQoLoLUiAJFBlPfYOwxiScefmFeL62FGnDqydlW7jgsJiYc";

    #[test]
    fn a_credential_of_format_1_opens_under_its_own_key_alone() {
        let ring = KeyRing::new(&[[7; 32]]).unwrap();
        let under = |name: &str| open::<Stored>(&ring, &Key::Credential(name.into()), FORMAT_1);
        assert_eq!(under("name").unwrap().token, "kept");
        assert!(under("other").is_none());
    }

    #[test]
    fn memory_is_bounded_in_bytes_however_long_the_values_are() {
        let (cache, length) = (new_memory(), 20_000);
        for number in 0..2 * BYTES_IN_MEMORY as usize / length {
            let put = Command::Put("x".repeat(length), Duration::from_secs(60));
            in_memory(&cache, &number.to_string(), put);
        }
        assert!(cache.len() * length <= BYTES_IN_MEMORY as usize);
    }
}
