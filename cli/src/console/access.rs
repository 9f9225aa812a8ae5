//! Who may use the console: its own page, in a browser that was given the link.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{
    HeaderMap,
    header::{AUTHORIZATION, HOST, ORIGIN},
    uri::Authority,
};
use parking_lot::Mutex;
use toolgate_catalog::ApiKey;
use toolgate_pool::KeyRing;

pub struct Tokens {
    lasting: String,
    single_use: Mutex<Option<ApiKey>>,
}

impl Tokens {
    pub fn new() -> Self {
        Self {
            lasting: random(),
            single_use: Mutex::default(),
        }
    }

    pub fn lasting(&self) -> &str {
        &self.lasting
    }

    /// A token that one request can present, to ask for the lasting one.
    pub fn for_one_use(&mut self) -> String {
        let token = random();
        self.single_use = Some(ApiKey::new(token.as_bytes())).into();
        token
    }

    /// Digests are compared, so the time that this takes says nothing about a token.
    pub fn admit(&self, headers: &HeaderMap) -> bool {
        let header = headers.get(AUTHORIZATION).map(|value| value.as_bytes());
        let Some(offered) = header.and_then(|value| value.strip_prefix(b"Bearer ")) else {
            return false;
        };
        let mut single_use = self.single_use.lock();
        ApiKey::new(self.lasting.as_bytes()).matches(offered)
            || single_use.take_if(|key| key.matches(offered)).is_some()
    }
}

fn random() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(KeyRing::random_key())
}

/// Another host name means DNS rebinding, and another origin someone else's page. Any port will
/// do, as an SSH tunnel may change it.
pub fn is_own_page(headers: &HeaderMap) -> bool {
    let host = headers.get(HOST).map(|host| host.as_bytes());
    let Some(host) = host.and_then(|host| Authority::try_from(host).ok()) else {
        return false;
    };
    let own = format!("http://{host}");
    ["127.0.0.1", "localhost"].contains(&host.host())
        && headers.get_all(ORIGIN).iter().all(|origin| *origin == own)
}
