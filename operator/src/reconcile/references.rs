//! The status of the kinds that only others make use of: GatewayGroups and SecretSources.

use toolgate_catalog::resource_id;
use toolgate_crds::GatewayGroupStatus;

use super::Pass;
use crate::{
    object::Kind,
    status::{Details, Health, Notice, State, Verdict},
};

pub fn no_pool(field: &str) -> Health {
    let message = format!(
        "{field}: the group selects no pool that this namespace may use; \
         give it all the labels of one, or have the installer admit the namespace"
    );
    State::Stalled.because("NoPool", message)
}

impl Pass<'_> {
    pub(super) fn gateway_groups(&mut self) {
        for (name, group) in &self.resources.gateway_groups {
            let config = &self.cluster.settings.config;
            let pools = config.select(self.namespace, Some(group)).into_iter();
            let pools: Vec<_> = pools.map(|pool| config.pools[pool].name.clone()).collect();
            let health = match pools.is_empty() {
                true => no_pool("spec.labels"),
                false => State::Ready.because(
                    "Selected",
                    format!("it selects pool {}", pools.join(" and ")),
                ),
            };
            let details = Details::Group(GatewayGroupStatus {
                gateway_group_id: Some(resource_id(self.namespace, name)),
                pools,
                ..GatewayGroupStatus::default()
            });
            self.report_after_rollout(
                Kind::GatewayGroup,
                name,
                [name.as_str()],
                Verdict::new(health, details),
            );
        }
    }

    /// Beside the standard conditions, each entry has one in reShapr's form.
    pub(super) fn secret_sources(&mut self) {
        for (name, source) in &self.resources.secret_sources {
            let usable = State::Ready.because("Resolved", "every entry is usable");
            let mut verdict = Verdict::new(usable, Details::None {});
            for (index, entry) in source.spec.secrets.iter().enumerate() {
                let (status, reason, message) = match self.resolver.entry(source, index) {
                    Ok(_) => ("READY", "Resolved", "the entry is usable".to_owned()),
                    Err(problem) => {
                        let health = Health::of(&problem, "SecretSource").missing_is_failing();
                        if verdict.health.state == State::Ready {
                            verdict.health = health.clone();
                        }
                        ("ERROR", health.reason, health.message)
                    }
                };
                verdict.notices.push(Notice {
                    type_: entry.name.clone(),
                    status,
                    reason,
                    message,
                });
            }
            let entries = source.spec.secrets.iter().map(|entry| entry.name.as_str());
            self.report_after_rollout(Kind::SecretSource, name, entries, verdict);
        }
    }
}
