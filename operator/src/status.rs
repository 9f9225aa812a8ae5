//! What a resource's status should say, as a pure function of how the resource is doing.

mod write;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolgate_catalog::{Problem, Reason};
use toolgate_crds::{
    ArtifactStatus, Condition, ConfigurationPlanStatus, ExpositionStatus, GatewayGroupStatus,
    Phase, Progress, ServiceStatus,
};
use toolgate_pool::version;

use crate::object::Object;
pub use write::update;

const READY: &str = "Ready";
const RECONCILING: &str = "Reconciling";
const STALLED: &str = "Stalled";
/// An Event holds 1024 bytes.
const MAX_MESSAGE_BYTES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Ready,
    /// The operator is finding out again what an earlier pass or leader knew. A status that is
    /// about the current generation stands meanwhile.
    Checking,
    /// A change is on its way.
    Working,
    /// Something else has to appear first.
    Waiting,
    /// Something is wrong that may pass by itself.
    Failing,
    /// A person has to act.
    Stalled,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    pub state: State,
    pub reason: &'static str,
    pub message: String,
}

impl State {
    pub fn because(self, reason: &'static str, message: impl Into<String>) -> Health {
        Health {
            state: self,
            reason,
            message: message.into(),
        }
    }

    pub fn phase(self) -> Phase {
        match self {
            Self::Ready => Phase::Ready,
            Self::Checking | Self::Working | Self::Waiting => Phase::InProgress,
            Self::Failing | Self::Stalled => Phase::Error,
        }
    }
}

impl Health {
    /// A problem, as the resource of this kind shows it: another's is named, its own is not.
    pub fn of(problem: &Problem, kind: &str) -> Self {
        let (state, reason) = match problem.reason {
            Reason::NotFound => (State::Waiting, "ReferenceNotFound"),
            Reason::ServiceNotReady => (State::Waiting, "ServiceNotReady"),
            Reason::Invalid => (State::Stalled, "Invalid"),
            Reason::Unsupported => (State::Stalled, "Unsupported"),
        };
        let health = state.because(reason, format!("{}: {}", problem.field, problem.message));
        if problem.kind == kind {
            health
        } else {
            health.about(problem.kind, &problem.name)
        }
    }

    /// As in reShapr, some kinds show a reference without a target as an error, though the target
    /// may yet appear.
    pub fn missing_is_failing(mut self) -> Self {
        if self.state == State::Waiting {
            self.state = State::Failing;
        }
        self
    }

    /// The same, as a resource that depends on this one shows it.
    pub fn about(self, kind: &str, name: &str) -> Self {
        Self {
            message: format!("{kind} {name}: {}", self.message),
            ..self
        }
    }
}

/// A further condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub type_: String,
    pub status: &'static str,
    pub reason: &'static str,
    pub message: String,
}

impl Notice {
    /// One that exists only while it is true.
    pub fn raised(type_: &str, reason: &'static str, message: String) -> Self {
        Self {
            type_: type_.to_owned(),
            status: "True",
            reason,
            message,
        }
    }
}

/// The fields of a status that its kind alone has.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Details {
    None {},
    Service(ServiceStatus),
    Plan(ConfigurationPlanStatus),
    Exposition(Box<ExpositionStatus>),
    Group(GatewayGroupStatus),
    Artifact(ArtifactStatus),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub health: Health,
    pub notices: Vec<Notice>,
    pub details: Details,
}

impl Verdict {
    pub fn new(health: Health, details: Details) -> Self {
        Self {
            health,
            notices: Vec::new(),
            details,
        }
    }
}

/// A resource as the API server has it.
pub struct Tracked {
    pub uid: String,
    pub version: u64,
    pub generation: i64,
    /// Why the spec does not parse.
    pub malformed: Option<String>,
    status: Value,
    progress: Progress,
    /// A verdict that `status` is known to express.
    expressed: Option<Verdict>,
    /// The verdict that is being written.
    sent: Option<Verdict>,
}

impl Tracked {
    pub fn new(object: &Object, malformed: Option<String>) -> Self {
        // A status that another controller wrote may be anything. It is replaced.
        let status = object
            .status
            .as_ref()
            .and_then(|raw| serde_json::from_str(raw.get()).ok());
        let status: Value = status.unwrap_or_default();
        Self {
            uid: object.metadata.uid.clone().unwrap_or_default(),
            version: version(&object.metadata),
            generation: object.metadata.generation.unwrap_or_default(),
            malformed,
            progress: Progress::deserialize(&status).unwrap_or_default(),
            status,
            expressed: None,
            sent: None,
        }
    }

    /// A CRD of another release drops fields of a status. Writing them again would never end.
    pub fn written(&mut self, object: &Object) {
        if version(&object.metadata) == self.version {
            self.expressed = self.sent.take();
        }
    }

    /// The `Ready` condition, if it is about the current generation.
    pub fn condition(&self) -> Option<&Condition> {
        let current =
            |c: &&Condition| c.type_ == READY && c.observed_generation == Some(self.generation);
        self.progress.conditions.iter().find(current)
    }

    pub fn is_ready(&self) -> bool {
        self.condition().is_some_and(|ready| ready.status == "True")
    }

    pub fn revision(&self) -> Option<&str> {
        self.status["revision"].as_str()
    }

    /// The status to write, unless the resource has it already.
    fn change_for(&mut self, verdict: &Verdict) -> Option<Value> {
        let stands = verdict.health.state == State::Checking && self.condition().is_some();
        if stands || self.expressed.as_ref() == Some(verdict) {
            return None;
        }
        let status = self.render(verdict);
        if status == self.status {
            self.expressed = Some(verdict.clone());
            return None;
        }
        Some(status)
    }

    fn render(
        &self,
        Verdict {
            health,
            notices,
            details,
        }: &Verdict,
    ) -> Value {
        let own = |type_, status| self.stamp(type_, status, health.reason, &health.message);
        let mut conditions = match health.state {
            State::Ready => vec![own(READY, "True")],
            State::Stalled => vec![own(READY, "False"), own(STALLED, "True")],
            _ => vec![own(READY, "False"), own(RECONCILING, "True")],
        };
        let free =
            |notice: &&Notice| ![READY, RECONCILING, STALLED].contains(&notice.type_.as_str());
        let notices = notices.iter().filter(free);
        conditions.extend(notices.map(|n| self.stamp(&n.type_, n.status, n.reason, &n.message)));
        let progress = Progress {
            status: Some(health.state.phase()),
            message: clip(&health.message),
            observed_generation: Some(self.generation),
            conditions,
        };
        let mut status = json!(details);
        if let Details::Artifact(_) = details {
            status["state"] = json!(progress.status);
        }
        if let (Value::Object(fields), Value::Object(common)) = (&mut status, json!(progress)) {
            fields.extend(common);
        }
        status
    }

    fn stamp(&self, type_: &str, status: &str, reason: &str, message: &str) -> Condition {
        let same = self
            .progress
            .conditions
            .iter()
            .find(|c| c.type_ == type_ && c.status == status);
        let since = same.and_then(|condition| condition.last_transition_time.clone());
        Condition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: clip(message),
            observed_generation: Some(self.generation),
            last_transition_time: since.or_else(|| Some(format!("{:.0}", Timestamp::now()))),
        }
    }
}

pub fn clip(message: &str) -> String {
    message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tracked(generation: i64, status: &Value) -> Tracked {
        let object = json!({"metadata": {"generation": generation}, "status": status});
        Tracked::new(&serde_json::from_str(&object.to_string()).unwrap(), None)
    }

    fn verdict(state: State) -> Verdict {
        Verdict::new(state.because("Why", "message"), Details::None {})
    }

    #[test]
    fn each_state_has_the_conditions_that_gitops_tools_read() {
        for (state, phase, conditions) in [
            (State::Ready, "READY", "Ready=True"),
            (
                State::Waiting,
                "IN_PROGRESS",
                "Ready=False Reconciling=True",
            ),
            (State::Failing, "ERROR", "Ready=False Reconciling=True"),
            (State::Stalled, "ERROR", "Ready=False Stalled=True"),
        ] {
            let status = tracked(3, &Value::Null)
                .change_for(&verdict(state))
                .unwrap();
            let found = tracked(3, &status).progress.conditions;
            let found: Vec<_> = found
                .iter()
                .map(|c| format!("{}={}", c.type_, c.status))
                .collect();
            assert_eq!(found.join(" "), conditions);
            assert_eq!(
                (&status["status"], &status["observedGeneration"]),
                (&json!(phase), &json!(3))
            );
        }
    }

    #[test]
    fn a_status_stands_until_the_verdict_or_the_generation_changes() {
        let mut status = tracked(1, &Value::Null)
            .change_for(&verdict(State::Ready))
            .unwrap();
        status["conditions"][0]["lastTransitionTime"] = "2020-01-01T00:00:00Z".into();
        for state in [State::Ready, State::Checking] {
            assert_eq!(tracked(1, &status).change_for(&verdict(state)), None);
            assert!(tracked(2, &status).change_for(&verdict(state)).is_some());
        }
        assert!(tracked(1, &status).is_ready() && !tracked(2, &status).is_ready());
    }
}
