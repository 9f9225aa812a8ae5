//! Whether a plan's ways of knowing its callers fit the credential that it lends them.

use toolgate_crds::{AuthMethod, OAuth2Configuration};

use super::{EndpointError, Reach, base_url, fault, gate::check_scope, web_url};
use crate::{Bundle, Credential};

const GUARD_IT: &str = "set apiKey: true, apiKeySecretRef or oauth2Configuration, \
                        or allowAnonymous: true if that is meant";

pub fn may_lend(bundle: &Bundle, reach: Reach) -> bool {
    let plan = &bundle.plan;
    let knows_callers =
        plan.oauth2_configuration.is_some() || bundle.api_key.is_some() || plan.workload.is_some();
    knows_callers || reach == Reach::Local || plan.allow_anonymous
}

pub fn check(bundle: &Bundle, reach: Reach) -> Result<(), EndpointError> {
    let may_lend = may_lend(bundle, reach);
    let lender = match bundle.artifacts.lending_services.first() {
        Some(service) => Some(format!("Service {service:?} through its custom tools")),
        None => bundle
            .artifacts
            .lends_secret()
            .then(|| "a resource template".into()),
    };
    if let Some(lender) = lender.filter(|_| !may_lend) {
        let cause = format!(
            "anyone who reaches this endpoint could use the credential of {lender}; {GUARD_IT}"
        );
        return Err(fault("spec.allowAnonymous")(cause));
    }
    let Some(credential) = &bundle.credential else {
        return Ok(());
    };
    let has_tokens = bundle.plan.oauth2_configuration.is_some() && bundle.api_key.is_none();
    let outcome = if credential.auth_method == Some(AuthMethod::TokenExchange) && !has_tokens {
        Err("token exchange needs callers' tokens; set oauth2Configuration, and no API key".into())
    } else if credential.authenticates() && !may_lend {
        let risk = match credential.use_elicitation {
            true => "anyone could trick a user into giving them a credential",
            false => "anyone who reaches this endpoint could use the backend's credential",
        };
        Err(format!("{risk}; {GUARD_IT}"))
    } else {
        check_client(credential)
    };
    outcome.map_err(fault("spec.backendSecretRef"))
}

fn check_client(credential: &Credential) -> Result<(), String> {
    let Some(client) = &credential.oauth2_client else {
        return Ok(());
    };
    if credential.has_fixed_proof() {
        return Err("its entry has both an OAuth client and a token or password; keep one".into());
    }
    let endpoint = |name: &str, url: &Option<String>| {
        let url = url.as_ref().ok_or("it is missing".to_owned());
        url.and_then(|url| web_url(url))
            .map_err(|why| format!("oauth2ClientConfiguration.{name} of its entry: {why}"))
    };
    endpoint("tokenEndpoint", &client.token_endpoint)?;
    if credential.use_elicitation {
        endpoint("authorizationEndpoint", &client.authorization_endpoint)?;
    } else if client.authorization_endpoint.is_some() {
        return Err("its entry has an authorizationEndpoint, which needs useElicitation".into());
    }
    client
        .scopes
        .iter()
        .try_for_each(|scope| check_scope(scope))
}

pub fn check_issuers(oauth: &OAuth2Configuration) -> Result<(), String> {
    if !(1..=16).contains(&oauth.authorization_servers.len()) {
        return Err("authorizationServers must name 1 to 16 issuers".into());
    }
    match &oauth.jwks_uri {
        Some(url) => drop(web_url(url).map_err(|why| format!("jwksUri: {why}"))?),
        // With its keys given, an issuer is only a name, as old Kubernetes clusters have it.
        None => {
            for issuer in &oauth.authorization_servers {
                base_url(issuer).map_err(|why| format!("authorizationServers: {why}"))?;
            }
        }
    }
    oauth.scopes.iter().try_for_each(|scope| check_scope(scope))
}
