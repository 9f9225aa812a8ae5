//! Which hosts and web pages may talk to the listener. This is what stops DNS rebinding.

use std::net::IpAddr;

use http::uri::Authority;
use url::Url;

#[derive(Clone, Debug, Default)]
pub struct Access {
    /// Whether the listener is on a loopback address.
    pub loopback: bool,
    /// Where clients reach this proxy.
    pub public_url: Option<Url>,
    /// Host names. On a listener that is not on loopback, none means any.
    pub allowed_hosts: Vec<String>,
    /// Origins such as `https://app.example.com`, or `*`.
    pub allowed_origins: Vec<String>,
}

impl Access {
    pub(super) fn allows_host(&self, host: Option<&str>) -> bool {
        if !self.loopback && self.allowed_hosts.is_empty() {
            return true;
        }
        let Some(authority) = host.and_then(|host| host.parse::<Authority>().ok()) else {
            return false;
        };
        let is = |name: &str| name.eq_ignore_ascii_case(authority.host()) || authority == *name;
        self.loopback && is_loopback(authority.host())
            || self
                .public_url
                .as_ref()
                .and_then(Url::host_str)
                .is_some_and(is)
            || self.allowed_hosts.iter().any(|name| is(name))
    }

    /// A page is our own if it came from the public URL, or from this very loopback listener.
    pub(super) fn allows_origin(&self, origin: &str, host: Option<&str>) -> bool {
        let is = |listed: &str| listed.trim_end_matches('/').eq_ignore_ascii_case(origin);
        let from_listener = || {
            let page: Authority = origin.split_once("://")?.1.parse().ok()?;
            let listener: Authority = host?.parse().ok()?;
            let local = is_loopback(page.host()) && is_loopback(listener.host());
            Some(local && page.port_u16() == listener.port_u16())
        };
        self.allowed_origins
            .iter()
            .any(|listed| listed == "*" || is(listed))
            || self
                .public_url
                .as_ref()
                .is_some_and(|url| is(&url.origin().ascii_serialization()))
            || from_listener() == Some(true)
    }
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_loopback() -> Access {
        Access {
            loopback: true,
            public_url: "https://mcp.example/shop".parse().ok(),
            allowed_origins: vec!["https://app.example/".into()],
            ..Access::default()
        }
    }

    #[test]
    fn a_loopback_listener_takes_only_its_own_names() {
        for host in ["localhost:7777", "127.0.0.1", "[::1]:1", "MCP.example"] {
            assert!(on_loopback().allows_host(Some(host)), "{host}");
        }
        for host in [
            "localhost.evil.example",
            "127.0.0.1.evil.example",
            "",
            "a b",
        ] {
            assert!(!on_loopback().allows_host(Some(host)), "{host}");
        }
        assert!(!on_loopback().allows_host(None));
    }

    #[test]
    fn another_listener_takes_any_host_until_some_are_listed() {
        let mut access = Access::default();
        assert!(access.allows_host(Some("any.example")));
        access.allowed_hosts = vec!["one.example".into()];
        assert!(access.allows_host(Some("one.example:443")));
        assert!(!access.allows_host(Some("any.example")));
    }

    #[test]
    fn an_origin_is_foreign_unless_it_is_ours_or_listed() {
        let allows = |origin| on_loopback().allows_origin(origin, Some("127.0.0.1:7777"));
        for origin in [
            "https://app.example",
            "https://mcp.example",
            "http://localhost:7777",
        ] {
            assert!(allows(origin), "{origin}");
        }
        for origin in [
            "http://app.example",
            "http://localhost:3000",
            "null",
            "https://app.example.evil",
        ] {
            assert!(!allows(origin), "{origin}");
        }
        assert!(!Access::default().allows_origin("http://evil.example", Some("evil.example")));
    }
}
