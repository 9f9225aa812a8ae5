//! Which headers pass between a caller and a backend.

use http::{HeaderMap, HeaderName, header};
use toolgate_crds::HeaderRules;

/// Names, parsed. `deny` beats both `allow` and `rename`.
#[derive(Debug)]
struct Rules {
    allow: Vec<HeaderName>,
    deny: Vec<HeaderName>,
    rename: Vec<(HeaderName, HeaderName)>,
}

impl Rules {
    fn new(rules: &HeaderRules) -> Result<Self, String> {
        let parse = |name: &String| {
            HeaderName::try_from(name).map_err(|_| format!("{name:?} is not a header name"))
        };
        Ok(Self {
            allow: rules.allow.iter().map(parse).collect::<Result<_, _>>()?,
            deny: rules.deny.iter().map(parse).collect::<Result<_, _>>()?,
            rename: (rules.rename.iter())
                .map(|rename| Ok((parse(&rename.from)?, parse(&rename.to)?)))
                .collect::<Result<_, String>>()?,
        })
    }

    /// The headers that pass, by these rules or `by_default`. A renamed one replaces its target.
    fn apply(&self, headers: &HeaderMap, by_default: impl Fn(&HeaderName) -> bool) -> HeaderMap {
        let mut passed = HeaderMap::new();
        for (name, value) in headers {
            let moves = self.rename.iter().any(|(from, _)| from == name);
            if (by_default(name) || self.allow.contains(name)) && !moves && !self.denies(name) {
                passed.append(name, value.clone());
            }
        }
        for (from, to) in &self.rename {
            if headers.contains_key(from) && !self.denies(from) {
                passed.remove(to);
                for value in headers.get_all(from) {
                    passed.append(to, value.clone());
                }
            }
        }
        passed
    }

    fn denies(&self, name: &HeaderName) -> bool {
        self.deny.contains(name)
    }
}

#[derive(Debug)]
pub struct RequestHeaders {
    rules: Rules,
    /// A `deny` list with no `allow` list lets the rest through, as in reShapr.
    open: bool,
}

impl RequestHeaders {
    pub fn new(rules: &HeaderRules) -> Result<Self, String> {
        let open = rules.allow.is_empty() && !rules.deny.is_empty();
        let mut rules = Rules::new(rules)?;
        let renamed: Vec<_> = rules
            .rename
            .iter()
            .flat_map(|(from, to)| [from, to])
            .collect();
        if let Some(name) = renamed.iter().find(|name| stays_with_caller(name)) {
            return Err(format!(
                "{name} belongs to the MCP request and cannot be renamed"
            ));
        }
        // reShapr's users had to allow `content-type` and `accept`; toolgate sets them itself.
        rules.allow.retain(|name| !stays_with_caller(name));
        Ok(Self { rules, open })
    }

    /// Those of a caller's headers that reach the backend.
    pub fn forwarded(&self, headers: &HeaderMap) -> HeaderMap {
        self.rules.apply(headers, |name| match name.as_str() {
            "traceparent" | "tracestate" => true,
            "authorization" | "cookie" => false,
            _ => self.open && !stays_with_caller(name),
        })
    }

    pub fn denies(&self, name: &HeaderName) -> bool {
        self.rules.denies(name)
    }
}

/// Headers about the caller's own connection and message, which would be wrong on another.
fn stays_with_caller(name: &HeaderName) -> bool {
    let name = name.as_str();
    name.starts_with("mcp-")
        || name.starts_with("proxy-")
        || matches!(
            name,
            "accept"
                | "accept-encoding"
                | "connection"
                | "content-encoding"
                | "content-length"
                | "content-type"
                | "expect"
                | "host"
                | "keep-alive"
                | "last-event-id"
                | "te"
                | "trailer"
                | "transfer-encoding"
                | "upgrade"
                | "x-reshapr-key"
        )
}

#[derive(Debug)]
pub struct ResponseHeaders(Rules);

impl ResponseHeaders {
    pub fn new(rules: &HeaderRules) -> Result<Self, String> {
        let rules = Rules::new(rules)?;
        let renamed = rules.rename.iter().map(|(from, _)| from);
        if rules
            .allow
            .iter()
            .chain(renamed)
            .any(|name| name == header::SET_COOKIE)
        {
            return Err("set-cookie holds credentials and is never shown to callers".into());
        }
        Ok(Self(rules))
    }

    /// What a model is shown beside a body: only what it needs for its next call.
    pub fn for_model(&self, headers: &HeaderMap) -> HeaderMap {
        self.0.apply(headers, leads_on)
    }

    /// What a script can read, which costs no context.
    pub fn for_script(&self, headers: &HeaderMap) -> HeaderMap {
        self.0
            .apply(headers, |name| leads_on(name) || describes(name))
    }
}

fn leads_on(name: &HeaderName) -> bool {
    const PAGING_WORDS: [&str; 12] = [
        "continuation",
        "count",
        "cursor",
        "next",
        "offset",
        "page",
        "pages",
        "pagination",
        "paging",
        "prev",
        "total",
        "totalpages",
    ];
    match name.as_str() {
        "link" | "location" | "content-range" | "retry-after" | "x-has-more" | "x-hasmore" => true,
        // In nearly every answer, so worth not taking apart.
        "connection" | "content-length" | "content-type" | "date" | "etag" | "server" => false,
        name => {
            let counts_other_things = || name.contains("limit") || name.contains("retry");
            name.split('-').any(|word| PAGING_WORDS.contains(&word)) && !counts_other_things()
        }
    }
}

fn describes(name: &HeaderName) -> bool {
    let name = name.as_str();
    matches!(
        name,
        "content-type" | "content-disposition" | "etag" | "last-modified"
    ) || name.trim_start_matches("x-").starts_with("ratelimit")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &'static str)]) -> HeaderMap {
        let parse = |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
        pairs.iter().map(parse).collect()
    }

    fn rules(yaml: &str) -> HeaderRules {
        serde_saphyr::from_str(yaml).unwrap()
    }

    fn forwarded(yaml: &str) -> HeaderMap {
        RequestHeaders::new(&rules(yaml))
            .unwrap()
            .forwarded(&headers(&[
                ("authorization", "caller"),
                ("content-type", "application/json"),
                ("x-reshapr-key", "key"),
                ("x-a", "a"),
                ("x-b", "b"),
            ]))
    }

    #[test]
    fn only_what_is_allowed_or_renamed_is_forwarded() {
        assert_eq!(forwarded("{}"), headers(&[]));
        assert_eq!(
            forwarded("allow: [X-A, X-Reshapr-Key]"),
            headers(&[("x-a", "a")])
        );
        assert_eq!(
            forwarded("{allow: [authorization], rename: [{from: x-a, to: authorization}]}"),
            headers(&[("authorization", "a")])
        );
    }

    #[test]
    fn a_deny_list_alone_forwards_the_rest_but_no_credential() {
        assert_eq!(forwarded("deny: [x-a]"), headers(&[("x-b", "b")]));
    }

    #[test]
    fn deny_beats_allow_and_rename() {
        assert_eq!(forwarded("{allow: [x-a], deny: [x-a]}"), headers(&[]));
        let renamed = forwarded("{allow: [x-c], deny: [x-a], rename: [{from: x-a, to: x-c}]}");
        assert_eq!(renamed, headers(&[]));
    }

    #[test]
    fn a_model_sees_paging_headers_and_no_cookies() {
        let paging = [
            ("link", "l"),
            ("x-total-count", "9"),
            ("x-next-cursor", "c"),
        ];
        let others = [
            ("set-cookie", "s"),
            ("x-account", "a"),
            ("x-ratelimit-total", "5"),
        ];
        let answer = headers(&[paging, others].concat());
        let chosen = ResponseHeaders::new(&rules("{}"))
            .unwrap()
            .for_model(&answer);
        assert_eq!(chosen, headers(&paging));
        assert!(ResponseHeaders::new(&rules("allow: [Set-Cookie]")).is_err());
    }
}
