//! What the installer declares: the pools, and who may use which name.

use std::collections::BTreeMap;

use serde::Deserialize;
use toolgate_crds::GatewayGroup;
use url::Url;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub(crate) pools: Vec<PoolConfig>,
    /// Each organization, with the namespaces that may ask for it.
    #[serde(default)]
    organizations: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct PoolConfig {
    pub name: String,
    /// The gateway namespace.
    pub namespace: String,
    /// The namespaces that may use the pool. A final `*` matches any text.
    namespaces: Vec<String>,
    /// Whether the default gateway group selects it.
    #[serde(default)]
    default: bool,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    public_url: String,
    /// The variables of the proxies that each namespace may read.
    #[serde(default)]
    env: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    Syntax(#[from] Box<serde_saphyr::Error>),
    #[error("the file must hold exactly one YAML document")]
    Documents,
    #[error("declare at least one pool")]
    NoPool,
    #[error("pools {0:?} and {1:?} have the same name or namespace; each needs its own")]
    Shared(String, String),
    #[error("pool {0:?} has no labels, so every gateway group would select it; give it one")]
    Unlabelled(String),
    #[error("the public URL of pool {0:?} must be an http or https URL without user or query")]
    PublicUrl(String),
    #[error("organization {0:?} must be made of letters, digits, '-' and '_'")]
    Organization(String),
}

impl Config {
    pub fn from_yaml(text: &str) -> Result<Self, ConfigError> {
        // This way of reading skips empty documents.
        let documents: Vec<Self> = serde_saphyr::from_str_multiple(text).map_err(Box::new)?;
        let [config]: [Self; 1] = documents.try_into().or(Err(ConfigError::Documents))?;
        config.checked()
    }

    /// One pool, which every namespace may use and every gateway group selects.
    pub fn single_pool(namespace: String, public_url: Option<String>) -> Result<Self, ConfigError> {
        let pool = PoolConfig {
            name: "default".into(),
            namespace,
            namespaces: vec!["*".into()],
            default: true,
            public_url: public_url.unwrap_or_default(),
            ..PoolConfig::default()
        };
        Self {
            pools: vec![pool],
            organizations: BTreeMap::new(),
        }
        .checked()
    }

    pub fn is_gateway_namespace(&self, namespace: &str) -> bool {
        self.pools.iter().any(|pool| pool.namespace == namespace)
    }

    fn checked(self) -> Result<Self, ConfigError> {
        if self.pools.is_empty() {
            return Err(ConfigError::NoPool);
        }
        for (index, pool) in self.pools.iter().enumerate() {
            let clashes =
                |other: &&PoolConfig| other.name == pool.name || other.namespace == pool.namespace;
            if let Some(other) = self.pools[..index].iter().find(clashes) {
                return Err(ConfigError::Shared(other.name.clone(), pool.name.clone()));
            }
            if pool.labels.is_empty() && self.pools.len() > 1 {
                return Err(ConfigError::Unlabelled(pool.name.clone()));
            }
            if !pool.public_url.is_empty() && !is_base_url(&pool.public_url) {
                return Err(ConfigError::PublicUrl(pool.name.clone()));
            }
        }
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        match self
            .organizations
            .keys()
            .find(|name| name.is_empty() || !name.chars().all(plain))
        {
            Some(name) => Err(ConfigError::Organization(name.clone())),
            None => Ok(self),
        }
    }

    /// The pools that a group of this namespace selects; `None` is the default group.
    pub(crate) fn select(&self, namespace: &str, group: Option<&GatewayGroup>) -> Vec<usize> {
        let selected = |pool: &PoolConfig| match group {
            Some(group) => pool
                .labels
                .iter()
                .all(|(k, v)| group.spec.labels.get(k) == Some(v)),
            None => pool.default,
        };
        let pools = self.pools.iter().enumerate();
        pools
            .filter(|(_, pool)| pool.admits(namespace) && selected(pool))
            .map(|(i, _)| i)
            .collect()
    }

    /// A name that the installer has mapped no longer belongs to the namespace that bears it.
    pub(crate) fn grants(&self, organization: &str, namespace: &str) -> bool {
        match self.organizations.get(organization) {
            Some(namespaces) => namespaces.iter().any(|granted| granted == namespace),
            None => organization == namespace,
        }
    }

    pub(crate) fn is_mapped(&self, organization: &str) -> bool {
        self.organizations.contains_key(organization)
    }
}

impl PoolConfig {
    fn admits(&self, namespace: &str) -> bool {
        self.namespaces
            .iter()
            .any(|pattern| match pattern.strip_suffix('*') {
                Some(prefix) => namespace.starts_with(prefix),
                None => namespace == pattern,
            })
    }

    pub fn lends(&self, variable: &String, namespace: &str) -> bool {
        self.env
            .get(namespace)
            .is_some_and(|names| names.contains(variable))
    }

    /// Only a path, if the pool has no public URL.
    pub fn url(&self, organization: &str, name: &str) -> String {
        format!(
            "{}/mcp/{organization}/{name}",
            self.public_url
                .trim_end_matches('/')
                .trim_end_matches("/mcp")
        )
    }
}

fn is_base_url(text: &str) -> bool {
    Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
        && !text.contains(['@', '?', '#'])
}

#[cfg(test)]
mod tests {
    use toolgate_crds::GatewayGroupSpec;

    use super::*;

    const TWO_POOLS: &str = "
pools:
- {name: edge, namespace: a, namespaces: ['*'], default: true, labels: {zone: edge}}
- {name: inner, namespace: b, namespaces: [pay-*], labels: {zone: inner}}
organizations: {acme: [shop]}";

    #[test]
    fn labels_select_but_do_not_authorise() {
        let config = Config::from_yaml(TWO_POOLS).unwrap();
        let labels = [("zone".into(), "inner".into()), ("more".into(), "x".into())].into();
        let group = GatewayGroup::new(
            "g",
            GatewayGroupSpec {
                labels,
                ..Default::default()
            },
        );
        assert_eq!(config.select("pay-eu", Some(&group)), [1]);
        assert!(config.select("shop", Some(&group)).is_empty());
        assert_eq!(config.select("pay-eu", None), [0]);
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let saved = format!("\u{feff}# Pools\n---{TWO_POOLS}\n---\n").replace('\n', "\r\n");
        let read = |text| format!("{:?}", Config::from_yaml(text).unwrap());
        assert_eq!(read(&saved), read(TWO_POOLS));
    }

    #[test]
    fn a_mapped_organization_belongs_to_its_namespaces_alone() {
        let config = Config::from_yaml(TWO_POOLS).unwrap();
        assert!(config.grants("acme", "shop") && config.grants("shop", "shop"));
        assert!(!config.grants("acme", "acme") && !config.grants("shop", "pay"));
    }

    #[test]
    fn pools_that_could_leak_into_each_other_are_refused() {
        for (from, to, message) in [
            ("namespace: b", "namespace: a", "same name or namespace"),
            (", labels: {zone: edge}", "", "no labels"),
            ("namespaces: [pay-*], ", "", "namespaces"),
            ("default: true", "publicUrl: mcp.example", "public URL"),
            ("acme", "a/b", "must be made of"),
        ] {
            let error = Config::from_yaml(&TWO_POOLS.replace(from, to)).unwrap_err();
            assert!(error.to_string().contains(message), "{error}");
        }
    }
}
