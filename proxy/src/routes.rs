//! Finds the Exposition that a path names.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use percent_encoding::percent_decode_str;

use crate::{Address, Exposition, exposition::Server};

#[derive(Clone)]
pub enum Route {
    To(Arc<Exposition>),
    /// reShapr's older form, by Service and version.
    Older(Arc<Exposition>),
    Ambiguous,
}

#[derive(Default)]
pub struct Routes {
    /// By decoded path.
    paths: HashMap<String, Route>,
    by_id: HashMap<String, Arc<Exposition>>,
    /// By namespace, and then by `name:version` and by `name`.
    services: HashMap<(String, String), Route>,
}

impl Routes {
    pub fn new(expositions: Vec<Arc<Exposition>>, short_path: bool) -> Self {
        let mut routes = Self::default();
        if let [only] = &expositions[..]
            && short_path
        {
            routes.paths.insert("/mcp".into(), Route::To(only.clone()));
        }
        let mut older_paths: HashMap<String, Vec<&Arc<Exposition>>> = HashMap::new();
        let mut services: HashMap<_, Vec<&Arc<Exposition>>> = HashMap::new();
        for exposition in &expositions {
            let at = &exposition.address;
            for service in [format!("{}:{}", at.service, at.version), at.service.clone()] {
                services
                    .entry((at.namespace.clone(), service))
                    .or_default()
                    .push(exposition);
            }
            for path in [format!("/mcp/{}", at.id), by_name(at)] {
                (routes.paths.entry(path))
                    .and_modify(|route| *route = Route::Ambiguous)
                    .or_insert_with(|| Route::To(exposition.clone()));
            }
            routes.by_id.insert(at.id.clone(), exposition.clone());
            if !at.version.is_empty() {
                let path = format!("/mcp/{}/{}/{}", at.organization, at.service, at.version);
                older_paths.entry(path).or_default().push(exposition);
            }
        }
        for (path, candidates) in older_paths {
            routes.paths.entry(path).or_insert(latest(&candidates));
        }
        routes.services = services
            .into_iter()
            .map(|(key, all)| (key, latest(&all)))
            .collect();
        routes
    }

    pub fn find(&self, path: &str) -> Option<&Route> {
        self.paths
            .get(path)
            .or_else(|| self.paths.get(&decode(path)?))
    }

    pub fn by_id(&self, id: &str) -> Option<&Arc<Exposition>> {
        self.by_id.get(id)
    }

    pub fn server(&self, id: &str) -> Option<&Server> {
        self.by_id(id)?.server.as_ref()
    }

    /// What a custom tool reaches by naming a Service.
    pub fn of_service(&self, namespace: &str, service: &str) -> Option<&Route> {
        self.services
            .get(&(namespace.to_owned(), service.to_owned()))
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Exposition>> {
        self.by_id.values()
    }

    /// The path to give to users: by name, unless another Exposition has that name too.
    pub fn preferred_path(&self, address: &Address) -> String {
        let path = by_name(address);
        match self.paths.get(&path) {
            Some(Route::To(_)) => path,
            _ => format!("/mcp/{}", address.id),
        }
    }
}

fn by_name(address: &Address) -> String {
    format!("/mcp/{}/{}", address.organization, address.name)
}

/// In the older form, and only there, `+` in the Service's name is a space.
fn decode(path: &str) -> Option<String> {
    let mut segments: Vec<String> = path.splitn(6, '/').map(str::to_owned).collect();
    if let [_, _, _, service, _] = &mut segments[..] {
        *service = service.replace('+', " ");
    }
    let path = segments.join("/");
    Some(percent_decode_str(&path).decode_utf8().ok()?.into_owned())
}

/// The Exposition of a Service's latest plan, where that can be told.
fn latest(candidates: &[&Arc<Exposition>]) -> Route {
    // Expositions of one plan serve the same, so any fixed choice among them will do.
    let newest = (candidates.iter()).max_by_key(|e| (&e.address.plan, Reverse(&e.address.name)));
    let Some(&chosen) = newest else {
        return Route::Ambiguous;
    };
    let is_no_rival = |other: &&Arc<Exposition>| {
        let (other, chosen) = (&other.address, &chosen.address);
        other.namespace == chosen.namespace && (other.plan.0.is_some() || other.plan == chosen.plan)
    };
    if candidates.iter().all(is_no_rival) {
        Route::Older(chosen.clone())
    } else {
        Route::Ambiguous
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exposition(namespace: &str, name: &str, created: Option<i64>) -> Arc<Exposition> {
        Exposition::unavailable(Address {
            id: format!("{namespace}-{name}"),
            namespace: namespace.into(),
            name: name.into(),
            organization: "acme".into(),
            service: "pet shop".into(),
            version: "1+b".into(),
            plan: (created, name.into()),
        })
    }

    fn found(expositions: &[Arc<Exposition>], path: &str) -> String {
        match Routes::new(expositions.to_vec(), true).find(path) {
            Some(Route::To(found) | Route::Older(found)) => found.address.id.clone(),
            Some(Route::Ambiguous) => "ambiguous".into(),
            None => "none".into(),
        }
    }

    #[test]
    fn every_form_finds_the_exposition() {
        let one = [exposition("a", "x", None)];
        for path in [
            "/mcp",
            "/mcp/a-x",
            "/mcp/acme/x",
            "/mcp/acme/pet+shop/1+b",
            "/mcp/acme/pet%20shop/1%2Bb",
        ] {
            assert_eq!(found(&one, path), "a-x", "{path}");
        }
        assert_eq!(found(&one, "/mcp/a/x"), "none");
    }

    #[test]
    fn the_older_form_takes_the_latest_plan() {
        let two = [
            exposition("a", "new", Some(2)),
            exposition("a", "old", Some(1)),
        ];
        assert_eq!(found(&two, "/mcp/acme/pet+shop/1+b"), "a-new");
        assert_eq!(found(&two, "/mcp"), "none");
    }

    #[test]
    fn a_path_that_two_could_mean_is_refused() {
        let undated = [exposition("a", "x", None), exposition("a", "y", None)];
        assert_eq!(found(&undated, "/mcp/acme/pet+shop/1+b"), "ambiguous");
        let neighbours = [exposition("a", "x", Some(1)), exposition("b", "x", Some(2))];
        assert_eq!(found(&neighbours, "/mcp/acme/pet+shop/1+b"), "ambiguous");
        assert_eq!(found(&neighbours, "/mcp/acme/x"), "ambiguous");
        assert_eq!(found(&neighbours, "/mcp/b-x"), "b-x");
    }
}
