//! The `OTEL_*` variables. They are often set for a whole machine or cluster, so none of them stops
//! the server; each that cannot be honoured is logged.

use std::{collections::BTreeMap, str::FromStr};

use percent_encoding::percent_decode_str;

pub struct Variable {
    pub name: String,
    pub value: String,
}

impl Variable {
    /// Its `key=value` items, with the values percent-decoded. `None` if one has another form.
    pub fn pairs(&self) -> Option<Vec<(String, String)>> {
        let items = self.value.split(',').filter(|item| !item.trim().is_empty());
        let pair = |item: &str| {
            let (key, value) = item.split_once('=')?;
            let value = percent_decode_str(value.trim()).decode_utf8().ok()?;
            (!key.trim().is_empty()).then(|| (key.trim().to_owned(), value.into_owned()))
        };
        items.map(pair).collect()
    }

    /// Its items in lower case, less those that are not `known`.
    pub fn list(&self, known: &[&'static str]) -> Vec<&'static str> {
        let items = self.value.split(',').map(str::trim);
        let find = |item: &str| {
            let found = known.iter().find(|known| known.eq_ignore_ascii_case(item));
            if found.is_none() {
                let (name, known) = (&self.name, known.join(", "));
                tracing::warn!("{name}: {item:?} is not supported and is ignored; use {known}");
            }
            found.copied()
        };
        (items.filter(|item| !item.is_empty()).filter_map(find)).collect()
    }
}

/// The variables that are set and have not yet been read, by their names without `OTEL_`.
pub struct Environment(BTreeMap<String, Variable>);

impl Environment {
    /// reShapr reads the same names with `QUARKUS_` in front. Those count where ours are not set.
    pub fn read() -> Self {
        let mut variables = BTreeMap::new();
        for prefix in ["QUARKUS_OTEL_", "OTEL_"] {
            for (name, value) in std::env::vars_os() {
                let name = name.to_string_lossy().into_owned();
                let value = value.to_string_lossy().trim().to_owned();
                if let Some(key) = name.strip_prefix(prefix).filter(|_| !value.is_empty()) {
                    variables.insert(key.to_owned(), Variable { name, value });
                }
            }
        }
        Self(variables)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, key: &str) -> Option<Variable> {
        self.0.remove(key)
    }

    /// A setting of the exporter: that for traces, or else that for all signals.
    pub fn otlp(&mut self, key: &str) -> Option<Variable> {
        let general = self.take(&format!("EXPORTER_OTLP_{key}"));
        self.take(&format!("EXPORTER_OTLP_TRACES_{key}"))
            .or(general)
    }

    /// Tells of the variables that nothing has read, unless they ask for nothing.
    pub fn finish(self) {
        for (key, Variable { name, value }) in self.0 {
            if key.contains("METRIC") && !matches!(&*value, "none" | "prometheus") {
                tracing::warn!("{name} is ignored: metrics are only scraped, at /metrics");
            } else if key.contains("LOGS") && value != "none" {
                tracing::warn!("{name} is ignored: logs only go to standard error");
            } else if !key.ends_with("_EXPORTER") {
                tracing::warn!("{name} is not supported and is ignored");
            }
        }
    }
}

/// The one of `known` that a variable names.
pub fn choice(variable: Option<Variable>, known: &[&'static str]) -> Option<&'static str> {
    variable?.list(known).first().copied()
}

pub fn is_true(variable: Option<Variable>) -> bool {
    choice(variable, &["true", "false"]) == Some("true")
}

pub fn number<T>(variable: Option<Variable>, least: T, most: T) -> Option<T>
where
    T: FromStr + PartialOrd + std::fmt::Display,
{
    let Variable { name, value } = variable?;
    let number = value.parse().ok().filter(|n| least <= *n && *n <= most);
    if number.is_none() {
        tracing::warn!("{name}: {value:?} is ignored; use a number from {least} to {most}");
    }
    number
}
