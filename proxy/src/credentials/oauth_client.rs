//! The proxy as an OAuth client: requests for tokens, and for a user's approval.

use std::{sync::Arc, time::Duration};

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{
    Request, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use serde_json::Value;
use toolgate_catalog::Proof;
use toolgate_crds::OAuth2Client;
use toolgate_outbound::Client;
use url::{Url, form_urlencoded};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 256 * 1024;
const LONGEST_LIFETIME_SECONDS: f64 = 24.0 * 3600.0;

pub struct OAuthClient {
    pub http: Arc<Client>,
    pub settings: OAuth2Client,
}

pub struct Granted {
    pub token: String,
    pub lifetime: Option<Duration>,
}

type Pairs<'a> = Vec<(&'a str, String)>;

impl OAuthClient {
    /// Where to send a user's browser, for a code that only `verifier` can redeem (RFC 7636).
    pub fn authorization_url(
        &self,
        redirect_uri: &str,
        state: &str,
        verifier: &str,
    ) -> Option<Url> {
        let mut url = Url::parse(self.settings.authorization_endpoint.as_ref()?).ok()?;
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()));
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", self.settings.client_id.expose())
            .append_pair("redirect_uri", redirect_uri)
            .append_pair("state", state)
            .append_pair("code_challenge", &challenge)
            .append_pair("code_challenge_method", "S256")
            .extend_pairs(self.wishes());
        matches!(url.scheme(), "http" | "https").then_some(url)
    }

    pub async fn redeem(
        &self,
        code: &str,
        redirect_uri: &str,
        verifier: &str,
    ) -> Result<Granted, String> {
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", redirect_uri),
            ("code_verifier", verifier),
        ];
        // The scopes were settled when the user approved.
        let resource = self
            .wishes()
            .into_iter()
            .filter(|(name, _)| *name == "resource");
        self.send(&grant, resource.collect()).await
    }

    pub async fn request_token(&self, grant: &[(&str, &str)]) -> Result<Granted, String> {
        self.send(grant, self.wishes()).await
    }

    fn wishes(&self) -> Pairs<'static> {
        let settings = &self.settings;
        let scope = Some(settings.scopes.join(" ")).filter(|scope| !scope.is_empty());
        [
            ("scope", scope),
            ("audience", settings.audience.clone()),
            ("resource", settings.resource.clone()),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .collect()
    }

    /// An error holds only the status and the server's error code: the rest may quote a secret.
    async fn send(&self, grant: &[(&str, &str)], wishes: Pairs<'_>) -> Result<Granted, String> {
        let endpoint = self
            .settings
            .token_endpoint
            .as_deref()
            .ok_or("there is no token endpoint")?;
        let ask = async |basic: Option<Proof>, client: &[(&str, &str)]| {
            let form = form_urlencoded::Serializer::new(String::new())
                .extend_pairs(grant.iter().chain(client))
                .extend_pairs(&wishes)
                .finish();
            post(
                &self.http,
                endpoint,
                basic,
                "application/x-www-form-urlencoded",
                form,
            )
            .await
        };
        let id = self.settings.client_id.expose();
        let (status, answer) = match &self.settings.client_secret {
            None => ask(None, &[("client_id", id)]).await?,
            Some(secret) => {
                let [user, password] = [id, secret.expose()].map(|text| {
                    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>()
                });
                match ask(Proof::basic(&user, &password).ok(), &[]).await? {
                    // RFC 6749 has every server take the header, but some take only the form.
                    (status, answer) if status == 401 || answer["error"] == "invalid_client" => {
                        ask(
                            None,
                            &[("client_id", id), ("client_secret", secret.expose())],
                        )
                        .await?
                    }
                    outcome => outcome,
                }
            }
        };
        let token = answer["access_token"]
            .as_str()
            .filter(|_| status.is_success());
        let Some(token) = token.filter(|token| !token.is_empty()) else {
            let is_code = |text: &&str| text.bytes().all(|b| b.is_ascii_lowercase() || b == b'_');
            let code = answer["error"]
                .as_str()
                .filter(is_code)
                .unwrap_or("no token");
            return Err(format!(
                "the token endpoint answered {status}, with {code:.64}"
            ));
        };
        Ok(Granted {
            token: token.to_owned(),
            lifetime: lifetime(&answer["expires_in"]),
        })
    }
}

/// Servers write it as any number or as a string, and some write 0 for a token that does not expire.
fn lifetime(expires_in: &Value) -> Option<Duration> {
    let seconds = (expires_in.as_f64()).or_else(|| expires_in.as_str()?.parse().ok())?;
    (seconds > 0.0).then(|| Duration::from_secs_f64(seconds.min(LONGEST_LIFETIME_SECONDS)))
}

/// Posts to an authorization server. An answer that is not JSON is null.
pub async fn post(
    http: &Client,
    url: &str,
    proof: Option<Proof>,
    media_type: &str,
    body: String,
) -> Result<(StatusCode, Value), String> {
    let mut request = Request::post(url)
        .header(CONTENT_TYPE, media_type)
        .header(ACCEPT, "application/json")
        .body(body.into())
        .map_err(|error| error.to_string())?;
    if let Some(Proof::Header(name, value)) = proof {
        request.headers_mut().insert(name, value);
    }
    let response = tokio::time::timeout(TIMEOUT, http.send(request, MAX_ANSWER_BYTES))
        .await
        .map_err(|_| format!("no answer came in {} s", TIMEOUT.as_secs()))?
        .map_err(|error| error.to_string())?;
    Ok((
        response.status(),
        serde_json::from_slice(response.body()).unwrap_or_default(),
    ))
}
