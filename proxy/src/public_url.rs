//! Where clients reach the proxy. Audiences and links come from this, never from a request.

use url::{Position, Url};

const METADATA: &str = "/.well-known/oauth-protected-resource";

#[derive(Clone, Debug)]
pub struct PublicUrl {
    origin: String,
    /// The path that an ingress puts before the proxy's own. It has no slash at its end.
    prefix: String,
}

impl PublicUrl {
    /// People give both `https://host/shop` and `https://host/shop/mcp`, and mean the same.
    pub fn new(url: &Url) -> Self {
        let path = url.path().trim_end_matches('/');
        Self {
            origin: format!(
                "{}://{}",
                url.scheme(),
                &url[Position::BeforeHost..Position::AfterPort]
            ),
            prefix: path.strip_suffix("/mcp").unwrap_or(path).to_owned(),
        }
    }

    /// The public URL of one of the proxy's paths.
    pub fn of(&self, path: &str) -> String {
        [&self.origin, &self.prefix, path].concat()
    }

    /// Whether `url` is that of `path`. Scheme and host may be in any case.
    pub(crate) fn names(&self, url: &str, path: &str) -> bool {
        let origin = (url.strip_suffix('/').unwrap_or(url).strip_suffix(path))
            .and_then(|rest| rest.strip_suffix(&self.prefix));
        origin.is_some_and(|origin| origin.eq_ignore_ascii_case(&self.origin))
    }

    /// RFC 9728 puts the well-known part between the origin and the whole path.
    pub(crate) fn metadata_of(&self, path: &str) -> String {
        [&self.origin, METADATA, &self.prefix, path].concat()
    }

    /// The proxy's path whose metadata is at `path`, if that is where `path` points.
    pub(crate) fn described_by<'a>(&self, path: &'a str) -> Option<&'a str> {
        Some(self.local(path.strip_prefix(METADATA)?))
    }

    /// A request's path without the prefix, whether or not the ingress has removed that.
    pub(crate) fn local<'a>(&self, path: &'a str) -> &'a str {
        let is_ours = |rest: &&str| rest.starts_with("/mcp") || rest.starts_with("/elicitation/");
        let path = path
            .strip_prefix(&self.prefix)
            .filter(is_ours)
            .unwrap_or(path);
        path.strip_suffix('/').unwrap_or(path)
    }

    pub(crate) fn is_secure(&self) -> bool {
        self.origin.starts_with("https:")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_stays_in_resources_and_their_metadata() {
        for given in [
            "https://mcp.example/shop",
            "https://MCP.example:443/shop/mcp/",
        ] {
            let public = PublicUrl::new(&given.parse().unwrap());
            assert_eq!(public.of("/mcp"), "https://mcp.example/shop/mcp");
            let metadata = "/.well-known/oauth-protected-resource/shop/mcp";
            assert_eq!(
                public.metadata_of("/mcp"),
                format!("https://mcp.example{metadata}")
            );
            assert_eq!(public.described_by(metadata), Some("/mcp"));
            assert!(public.names("HTTPS://mcp.EXAMPLE/shop/mcp/", "/mcp"));
            assert!(!public.names("https://mcp.example/mcp", "/mcp"));
            assert!(!public.names("https://mcp.example/shop/mcp/a/b", "/mcp/a/bb"));
        }
    }
}
