//! What an answer's `Cache-Control` says.

use std::time::Duration;

use http::{HeaderMap, header::CACHE_CONTROL};

#[derive(Default)]
pub struct CacheControl {
    pub max_age: Option<Duration>,
    no_cache: bool,
    no_store: bool,
}

impl CacheControl {
    pub fn of(headers: &HeaderMap) -> Self {
        let lines = headers.get_all(CACHE_CONTROL).into_iter();
        let lines = lines.filter_map(|line| line.to_str().ok());
        let mut said = Self::default();
        for directive in lines.flat_map(|line| line.split(',')) {
            let (name, value) = directive.split_once('=').unwrap_or((directive, ""));
            match name.trim().to_ascii_lowercase().as_str() {
                "max-age" if said.max_age.is_none() => {
                    let seconds = value.trim().trim_matches('"').parse();
                    said.max_age = seconds.ok().map(Duration::from_secs);
                }
                "no-cache" => said.no_cache = true,
                "no-store" => said.no_store = true,
                _ => {}
            }
        }
        said
    }

    /// How long the answer holds without asking again. `None` if it must not be kept at all.
    pub fn lifetime(&self) -> Option<Duration> {
        let lifetime = self.max_age.filter(|_| !self.no_cache).unwrap_or_default();
        (!self.no_store).then_some(lifetime)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(lines: &[&str]) -> Option<u64> {
        let header = |line: &&str| (CACHE_CONTROL, line.parse().unwrap());
        let said = CacheControl::of(&lines.iter().map(header).collect());
        said.lifetime().map(|lifetime| lifetime.as_secs())
    }

    #[test]
    fn directives_count_in_any_case_and_on_any_line() {
        assert_eq!(seconds(&["public", "Max-Age=\"7\", max-age=9"]), Some(7));
        assert_eq!(seconds(&["s-maxage=7, max-age=soon"]), Some(0));
        assert_eq!(seconds(&["max-age=7", "No-Cache"]), Some(0));
        assert_eq!(seconds(&["max-age=7, no-store"]), None);
    }
}
