//! The fields of a plan that the console edits.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolgate_crds::{ConfigurationPlanSpec, ToolExposureMode};

use super::error::Error;

/// It reads from a plan's `spec` too.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Choices {
    pub tool_exposure_mode: ToolExposureMode,
    pub included_operations: Vec<String>,
    pub excluded_operations: Vec<String>,
    pub included_tags: Vec<String>,
    pub excluded_tags: Vec<String>,
    pub read_only: bool,
}

impl Choices {
    pub fn of(plan: &ConfigurationPlanSpec) -> Self {
        Self {
            tool_exposure_mode: plan.tool_exposure_mode,
            included_operations: plan.included_operations.clone(),
            excluded_operations: plan.excluded_operations.clone(),
            included_tags: plan.included_tags.clone(),
            excluded_tags: plan.excluded_tags.clone(),
            read_only: plan.read_only,
        }
    }

    pub fn applied_to(&self, plan: &ConfigurationPlanSpec) -> ConfigurationPlanSpec {
        let this = self.clone();
        ConfigurationPlanSpec {
            tool_exposure_mode: this.tool_exposure_mode,
            included_operations: this.included_operations,
            excluded_operations: this.excluded_operations,
            included_tags: this.included_tags,
            excluded_tags: this.excluded_tags,
            read_only: this.read_only,
            ..plan.clone()
        }
    }

    /// The same, in one order: that of a list means nothing.
    pub fn sorted(mut self) -> Self {
        for list in [
            &mut self.included_operations,
            &mut self.excluded_operations,
            &mut self.included_tags,
            &mut self.excluded_tags,
        ] {
            list.sort();
            list.dedup();
        }
        self
    }

    /// The merge patch of a `spec` that turns `current` into these.
    pub fn patch_of(&self, current: &Self) -> Map<String, Value> {
        let (current, wanted) = (json!(current), json!(self));
        (wanted.as_object().into_iter().flatten())
            .filter(|(field, value)| current[field] != **value)
            .map(|(field, value)| match value.as_array() {
                Some(list) if list.is_empty() => (field.clone(), Value::Null),
                _ => (field.clone(), value.clone()),
            })
            .collect()
    }

    fn selection(&self) -> Self {
        let this = Self {
            tool_exposure_mode: ToolExposureMode::default(),
            ..self.clone()
        };
        this.sorted()
    }
}

/// What the page read, and what its user made of that.
#[derive(Clone, Deserialize)]
pub struct Change {
    pub before: Choices,
    pub after: Choices,
}

impl Change {
    /// Makes the change to the plan as it is now. The rules of selection count as one field: two
    /// people's edits of different lists could add up to more than either meant to offer.
    pub fn rebased(&self, current: &Choices) -> Result<Choices, Error> {
        let mode = self.side(current, |c| c.tool_exposure_mode, "the mode")?;
        let selection = self.side(current, Choices::selection, "the choice of operations")?;
        Ok(Choices {
            tool_exposure_mode: mode.tool_exposure_mode,
            ..selection.clone()
        })
    }

    /// The version whose `part` counts.
    fn side<'a, T: PartialEq>(
        &'a self,
        current: &'a Choices,
        part: impl Fn(&Choices) -> T,
        name: &'static str,
    ) -> Result<&'a Choices, Error> {
        let (before, after, now) = (part(&self.before), part(&self.after), part(current));
        if after == before || after == now {
            Ok(current)
        } else if before == now {
            Ok(&self.after)
        } else {
            Err(Error::Conflict(name))
        }
    }
}
