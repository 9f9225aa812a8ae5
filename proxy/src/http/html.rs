//! The pages that a user sees when asked for a credential.

use http::{HeaderValue, StatusCode, header};

use super::response::{self, Response};
use crate::rpc;

const STYLE: &str = "\
:root{color-scheme:light dark}\
body{font:16px/1.5 system-ui,sans-serif;max-width:28rem;margin:12vh auto;padding:0 1.25rem}\
h1{font-size:1.35rem}label{display:block;margin-top:1rem;font-weight:600}\
input,button{font:inherit;padding:.55rem .75rem;border-radius:.4rem;box-sizing:border-box}\
input{display:block;width:100%;margin-top:.25rem;border:1px solid GrayText}\
button{margin-top:1.25rem;border:0;background:#2456c9;color:#fff;cursor:pointer}\
small{display:block;margin-top:1.5rem;opacity:.8}";

pub struct Form<'a> {
    pub id: &'a str,
    pub service: &'a str,
    pub backend: &'a str,
    pub asks_key: bool,
    pub asks_token: bool,
}

impl Form<'_> {
    pub fn page(&self) -> Response {
        let field = |shown: bool, name, label| match shown {
            true => format!(
                r#"<label>{label}<input name="{name}" type="password" autocomplete="off" required></label>"#
            ),
            false => String::new(),
        };
        let body = format!(
            r#"<p>An agent asks to call <b>{backend}</b> as you.</p>
<form method="post" action="complete"><input type="hidden" name="elicitationId" value="{id}">
{key}{token}<button>Continue</button></form>
<small>Go on only if your own agent has just shown you this link. The agent never sees what you enter.</small>"#,
            backend = escape(self.backend),
            id = escape(self.id),
            key = field(
                self.asks_key,
                "key",
                "The API key that your agent connects with"
            ),
            token = field(self.asks_token, "token", "Your token"),
        );
        page(
            StatusCode::OK,
            &format!("Connect to {}", self.service),
            &body,
        )
    }
}

pub fn notice(status: StatusCode, title: &str, text: &str) -> Response {
    page(status, title, &format!("<p>{}</p>", escape(text)))
}

pub fn redirect(url: &str) -> Response {
    let mut response = page(StatusCode::SEE_OTHER, "One moment", "");
    if let Ok(location) = HeaderValue::try_from(url) {
        response.headers_mut().insert(header::LOCATION, location);
    }
    response
}

fn page(status: StatusCode, title: &str, body: &str) -> Response {
    let title = escape(title);
    let html = format!(
        r#"<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<title>{title}</title><style>{STYLE}</style><h1>{title}</h1>{body}</html>"#
    );
    let mut response = response::typed(status, "text/html; charset=utf-8", rpc::payload(html));
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
        ),
        // `no-referrer` would make the form's `Origin` null, which is refused.
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
