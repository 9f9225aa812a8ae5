//! The browser's side of elicitation.
//!
//! Whoever opens a link must first show that they are the one who asked for it, or an attacker
//! could send their own link to a victim and receive the victim's credential. A cookie then ties
//! every later step to that browser.

use std::{collections::HashMap, time::Duration};

use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use url::form_urlencoded;

use super::{
    html::{self, Form},
    response::Response,
};
use crate::{
    Gateway,
    auth::{self, Guard, ResourceServer},
    credentials::OAuthClient,
    elicitation::{
        StoreError,
        invitation::{self, Away, Invitation},
    },
    exposition::Server,
    keys::{fingerprint, random_text},
};

pub const MAX_FORM_BYTES: usize = 16 * 1024;

const CALLBACK: &str = "callback";
const SIGN_IN: &str = "sign-in";

type Fields = HashMap<String, String>;

enum Refusal {
    Gone,
    NotYours,
    BadToken,
    NotApproved,
    /// The cause is for the log.
    Failed(String),
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.to_string())
    }
}

/// `fields` is the query of a GET, or the body of a POST.
pub async fn serve(
    gateway: &Gateway,
    method: &Method,
    page: &str,
    headers: &HeaderMap,
    fields: &[u8],
) -> Response {
    let fields: Fields = form_urlencoded::parse(fields).into_owned().collect();
    let (status, title, text) = match step(gateway, method, page, headers, &fields).await {
        Ok(response) => return response,
        Err(Refusal::Gone) => (
            StatusCode::NOT_FOUND,
            "This link no longer works",
            "It has been used or has expired. Ask your agent to try again.",
        ),
        Err(Refusal::NotYours) => (
            StatusCode::FORBIDDEN,
            "This link is not yours",
            "It was made for another user. If someone sent it to you, do not go on.",
        ),
        Err(Refusal::BadToken) => (
            StatusCode::BAD_REQUEST,
            "That is not a token",
            "Go back, and enter it on one line.",
        ),
        Err(Refusal::NotApproved) => (
            StatusCode::FORBIDDEN,
            "Access was not approved",
            "Nothing has been saved.",
        ),
        Err(Refusal::Failed(cause)) => {
            tracing::warn!("an elicitation failed: {cause}");
            (
                StatusCode::BAD_GATEWAY,
                "Something went wrong",
                "Nothing has been saved. The server's log has the cause.",
            )
        }
    };
    html::notice(status, title, text)
}

async fn step(
    gateway: &Gateway,
    method: &Method,
    page: &str,
    headers: &HeaderMap,
    fields: &Fields,
) -> Result<Response, Refusal> {
    let field = |name: &str| fields.get(name).map_or("", String::as_str);
    let (page, for_exposition) = page.split_once('/').unwrap_or((page, ""));
    let id = match page {
        CALLBACK | SIGN_IN => field("state").split('.').next().unwrap_or_default(),
        _ => field("elicitationId"),
    };
    let invitation = Invitation::get(gateway, id).await?.ok_or(Refusal::Gone)?;
    let exposition = gateway.routes.load().by_id(&invitation.exposition).cloned();
    let server = exposition
        .as_ref()
        .and_then(|exposition| exposition.server.as_ref());
    let server = server
        .filter(|server| server.credentials.settings.use_elicitation)
        .filter(|server| server.endpoint.backend == invitation.backend)
        .ok_or(Refusal::Gone)?;
    let visit = Visit {
        gateway,
        server,
        headers,
        id,
        invitation,
    };
    match (method.as_str(), page) {
        ("GET", "form" | "connect") => visit.open().await,
        ("POST", "complete") => visit.submit(field("key"), field("token").trim()).await,
        ("GET", CALLBACK | SIGN_IN) if for_exposition == server.id => {
            visit
                .come_back(
                    page == SIGN_IN,
                    field("state"),
                    field("code"),
                    fields.get("iss"),
                )
                .await
        }
        _ => Err(Refusal::Gone),
    }
}

struct Visit<'a> {
    gateway: &'a Gateway,
    server: &'a Server,
    headers: &'a HeaderMap,
    id: &'a str,
    invitation: Invitation,
}

impl<'a> Visit<'a> {
    async fn open(self) -> Result<Response, Refusal> {
        let server = self.server;
        match (
            self.is_owner("").await,
            self.guard(),
            &server.credentials.oauth,
        ) {
            (true, _, Some(client)) => self.send_away(client, false).await,
            (false, Guard::OAuth(oauth), _) => self.sign_in(oauth).await,
            (is_owner, _, client) => Ok(Form {
                id: self.id,
                service: &server.service.name,
                backend: &server.endpoint.backend,
                asks_key: !is_owner,
                asks_token: client.is_none(),
            }
            .page()),
        }
    }

    async fn submit(self, key: &str, token: &str) -> Result<Response, Refusal> {
        let credentials = &self.server.credentials;
        if !self.is_owner(key).await {
            Err(Refusal::NotYours)
        } else if let Some(client) = &credentials.oauth {
            self.send_away(client, false).await
        } else if token.is_empty() || credentials.settings.proof_of(token).is_err() {
            Err(Refusal::BadToken)
        } else {
            self.finish(token.to_owned(), None).await
        }
    }

    /// The user signs in as their client did, and the token that results must be of the same user.
    async fn sign_in(self, oauth: &ResourceServer) -> Result<Response, Refusal> {
        let issuer = self
            .invitation
            .issuer
            .as_ref()
            .and_then(|name| oauth.issuer(name));
        let issuer = issuer.ok_or(Refusal::Gone)?;
        let mut settings = issuer
            .sign_in_client(&self.callback(true))
            .await
            .map_err(Refusal::Failed)?;
        if settings.scopes.is_empty() {
            settings.scopes.clone_from(&oauth.configuration.scopes);
        }
        settings
            .resource
            .get_or_insert(self.gateway.public_url().of(&self.invitation.path));
        self.send_away(&issuer.oauth_client(settings), true).await
    }

    async fn send_away(
        mut self,
        client: &OAuthClient,
        to_sign_in: bool,
    ) -> Result<Response, Refusal> {
        let (cookie, verifier) = (random_text(), random_text());
        let state = format!("{}.{}", self.id, random_text());
        let url = client.authorization_url(&self.callback(to_sign_in), &state, &verifier);
        let url =
            url.ok_or_else(|| Refusal::Failed("there is no authorization endpoint".into()))?;
        self.invitation.browser = Some(fingerprint(&[&cookie]));
        self.invitation.verified = !to_sign_in;
        let sign_in = to_sign_in.then(|| client.settings.clone());
        self.invitation.away = Some(Away {
            state: fingerprint(&[&state]),
            verifier,
            sign_in,
        });
        self.invitation.save(self.gateway, self.id).await?;

        let secure = if self.gateway.public_url().is_secure() {
            "; Secure"
        } else {
            ""
        };
        let cookie = format!(
            "{}={cookie}; Max-Age=900; HttpOnly; SameSite=Lax{secure}",
            self.cookie_name()
        );
        let mut response = html::redirect(url.as_str());
        let cookie = HeaderValue::try_from(cookie).expect("base64 is a header value");
        response.headers_mut().insert(header::SET_COOKIE, cookie);
        Ok(response)
    }

    async fn come_back(
        mut self,
        signing_in: bool,
        state: &str,
        code: &str,
        iss: Option<&String>,
    ) -> Result<Response, Refusal> {
        let away = self.invitation.away.take().filter(|away| {
            away.state == fingerprint(&[state]) && away.sign_in.is_some() == signing_in
        });
        let away = away.ok_or(Refusal::Gone)?;
        // Else an attacker could pass these steps and send the victim the next server's URL.
        if !self.has_cookie() && !matches!(self.guard(), Guard::Open) {
            return Err(Refusal::NotYours);
        }
        if code.is_empty() {
            return Err(Refusal::NotApproved);
        }
        let callback = self.callback(signing_in);
        let (settings, oauth) = match (away.sign_in, self.guard(), &self.server.credentials.oauth) {
            (Some(settings), Guard::OAuth(oauth), _) => (settings, oauth),
            (None, _, Some(client)) => {
                let granted = client
                    .redeem(code, &callback, &away.verifier)
                    .await
                    .map_err(Refusal::Failed)?;
                return self.finish(granted.token, granted.lifetime).await;
            }
            _ => return Err(Refusal::Gone),
        };
        let issuer = self
            .invitation
            .issuer
            .as_ref()
            .filter(|name| iss.is_none_or(|iss| iss == *name));
        let client = issuer
            .and_then(|name| oauth.issuer(name))
            .ok_or(Refusal::Gone)?
            .oauth_client(settings);
        let granted = client
            .redeem(code, &callback, &away.verifier)
            .await
            .map_err(Refusal::Failed)?;
        if !self.is_owners_token(oauth, &granted.token).await {
            return Err(Refusal::NotYours);
        }
        self.invitation.verified = true;
        self.invitation.save(self.gateway, self.id).await?;
        Ok(html::redirect(&invitation::url(
            self.gateway,
            self.server,
            self.id,
        )))
    }

    async fn finish(self, token: String, lifetime: Option<Duration>) -> Result<Response, Refusal> {
        if !Invitation::complete(self.gateway, self.server, self.id, token, lifetime).await? {
            return Err(Refusal::Gone);
        }
        Ok(html::notice(
            StatusCode::OK,
            "Connected",
            "You can close this page and go back to your agent.",
        ))
    }

    /// By this browser's cookie, or by what lets a caller in.
    async fn is_owner(&self, typed_key: &str) -> bool {
        if self.invitation.verified && self.has_cookie() {
            return true;
        }
        match self.guard() {
            Guard::Open => true,
            Guard::Key(key) => {
                key.matches(typed_key.trim().as_bytes()) || auth::has_key(key, self.headers)
            }
            Guard::OAuth(oauth) => match auth::bearer(self.headers) {
                Some(token) => self.is_owners_token(oauth, token).await,
                None => false,
            },
        }
    }

    async fn is_owners_token(&self, oauth: &ResourceServer, token: &str) -> bool {
        let public = self.gateway.public_url();
        let caller = oauth
            .admit(&self.server.endpoint, token, public, &self.invitation.path)
            .await;
        caller.is_ok_and(|caller| caller.user() == Some(&self.invitation.owner))
    }

    fn has_cookie(&self) -> bool {
        let name = self.cookie_name();
        let lines = self
            .headers
            .get_all(header::COOKIE)
            .iter()
            .filter_map(|line| line.to_str().ok());
        (lines.flat_map(|line| line.split(';')))
            .filter_map(|pair| pair.trim().split_once('='))
            .any(|(key, value)| {
                key == name && Some(fingerprint(&[value])) == self.invitation.browser
            })
    }

    /// One for each link, so that several can be open at once.
    fn cookie_name(&self) -> String {
        format!("toolgate-{:.12}", fingerprint(&["cookie", self.id]))
    }

    /// Whoever asked on standard input is this machine's user, and showed nothing.
    fn guard(&self) -> &'a Guard {
        if self.invitation.path.is_empty() {
            &Guard::Open
        } else {
            &self.server.guard
        }
    }

    /// Fixed, since authorization servers match it exactly; and not shared, so that a code meant
    /// for one server can never be redeemed at another (RFC 9700, section 4.4).
    fn callback(&self, signing_in: bool) -> String {
        let page = if signing_in { SIGN_IN } else { CALLBACK };
        self.gateway
            .public_url()
            .of(&format!("/elicitation/{page}/{}", self.server.id))
    }
}
