//! What `plan create` and `expose` share: creating resources, and waiting for the operator.

use std::time::Duration;

use anyhow::{anyhow, bail};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, PostParams},
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::{exit::Exit, kubeconfig, output};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A running operator writes a first status well within this.
const OPERATOR_PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[group(id = "creating")]
pub struct Args {
    /// Print the manifests, and leave the cluster alone
    #[arg(long)]
    pub dry_run: bool,
    /// Do not wait until it is ready
    #[arg(long)]
    no_wait: bool,
    /// How long to wait until it is ready
    #[arg(long, default_value = "60", value_name = "SECONDS")]
    timeout: u32,
    #[command(flatten)]
    pub output: output::Args,
    #[command(flatten)]
    pub kubeconfig: kubeconfig::Args,
}

pub struct Cluster {
    client: Client,
    wait: Option<Duration>,
}

impl Args {
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        Ok(Cluster {
            client: self.kubeconfig.client().await?,
            wait: (!self.no_wait).then(|| Duration::from_secs(self.timeout.into())),
        })
    }
}

impl Cluster {
    pub fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    fn api(&self, kind: &str) -> Api<DynamicObject> {
        let resource =
            ApiResource::from_gvk(&GroupVersionKind::gvk("reshapr.io", "v1alpha1", kind));
        Api::default_namespaced_with(self.client.clone(), &resource)
    }

    pub async fn list(&self, kind: &str) -> anyhow::Result<Vec<Value>> {
        let listed = request(self.api(kind).list(&ListParams::default())).await?;
        Ok(listed.items.iter().map(|object| json!(object)).collect())
    }

    /// The error for a reference that none of `others` answers to.
    pub fn lacks(&self, kind: &str, name: &str, others: &[Value], advice: &str) -> anyhow::Error {
        let known = match Vec::from_iter(others.iter().map(name_of)) {
            none if none.is_empty() => String::new(),
            names => format!(", only {}", names.join(", ")),
        };
        anyhow!(
            "namespace {} has no {kind} {name}{known}; {advice}",
            self.namespace()
        )
    }

    /// Creates those that are not there yet, or none if one exists with another spec.
    pub async fn create(&self, resources: &[Value]) -> anyhow::Result<()> {
        let mut new = Vec::new();
        for resource in resources {
            let (api, label) = (self.api(kind_of(resource)), label(resource));
            match request(api.get_opt(name_of(resource))).await? {
                None => new.push((api, label, serde_json::from_value(resource.clone())?)),
                Some(same) if same.data["spec"] == resource["spec"] => {
                    output::remark(format_args!("{label} is unchanged"));
                }
                Some(_) => bail!(
                    "{label} already exists in namespace {}, with another spec; choose another \
                     name, or pipe the output of --dry-run to `kubectl apply -f -`",
                    self.namespace()
                ),
            }
        }
        let real = PostParams {
            dry_run: false,
            field_manager: Some("toolgate".into()),
        };
        let trial = PostParams {
            dry_run: true,
            ..real.clone()
        };
        for (api, _, object) in &new {
            request(api.create(&trial, object)).await?;
        }
        for (api, label, object) in &new {
            request(api.create(&real, object)).await?;
            output::remark(format_args!("{label} created"));
        }
        Ok(())
    }

    /// The resource once it is ready, or as it is under `--no-wait`. `causes` are those that it
    /// depends on, whose faults end the wait too.
    pub async fn ready(&self, resource: &Value, causes: &[&Value]) -> anyhow::Result<Value> {
        let (started, label) = (Instant::now(), label(resource));
        let progress = output::progress(format_args!("Waiting for {label}"));
        loop {
            let object = self.get(resource).await?;
            let Some(wait) = self.wait else {
                return Ok(object);
            };
            let phase = phase_of(&object);
            if phase == Some("READY") {
                return Ok(object);
            }
            for cause in causes {
                check(&self.get(cause).await?)?;
            }
            check(&object)?;
            let waited = started.elapsed();
            if phase.is_none() && waited >= wait.min(OPERATOR_PATIENCE) {
                bail!(Exit::Unavailable.because(format!(
                    "{label} exists, but no operator has looked at it; is one running, and does it \
                     watch namespace {}? --no-wait does without",
                    self.namespace()
                )));
            }
            let message = output::one_line(message_of(&object));
            if waited >= wait {
                let seconds = wait.as_secs();
                let cause =
                    format!("{label} exists, but is not ready after {seconds} s: {message}");
                bail!(Exit::Unavailable.because(cause));
            }
            progress.set_message(format!("Waiting for {label}: {message}"));
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn get(&self, resource: &Value) -> anyhow::Result<Value> {
        let api = self.api(kind_of(resource));
        Ok(json!(request(api.get(name_of(resource))).await?))
    }
}

async fn request<T>(call: impl Future<Output = kube::Result<T>>) -> anyhow::Result<T> {
    let unreachable = || Exit::Unavailable.because("the cluster cannot be reached");
    let error = match timeout(REQUEST_TIMEOUT, call).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(kube::Error::Api(status))) => status,
        Ok(Err(other)) => return Err(anyhow!("{other}").context(unreachable())),
        Err(late) => return Err(anyhow!(late).context(unreachable())),
    };
    let names_an_object = (error.details.as_ref()).is_some_and(|about| !about.name.is_empty());
    Err(anyhow!(match error.code {
        401 | 403 => Exit::Refused.because(format!("the cluster refuses: {}", error.message)),
        404 if !names_an_object => Exit::Unavailable.because(
            "the cluster does not know toolgate's resources; install the chart, or apply the \
             output of `toolgate crds`"
        ),
        429 | 500.. => Exit::Unavailable.because(error.message),
        _ => Exit::Failure.because(error.message),
    }))
}

fn check(object: &Value) -> anyhow::Result<()> {
    match phase_of(object) {
        Some("ERROR") => bail!("{} has a fault: {}", label(object), message_of(object)),
        _ => Ok(()),
    }
}

/// `None` until the operator has seen the current spec.
fn phase_of(object: &Value) -> Option<&str> {
    let status = &object["status"];
    let is_current = status["observedGeneration"] == object["metadata"]["generation"];
    status["status"].as_str().filter(|_| is_current)
}

fn message_of(object: &Value) -> &str {
    object["status"]["message"].as_str().unwrap_or_default()
}

fn kind_of(resource: &Value) -> &str {
    resource["kind"].as_str().unwrap_or_default()
}

pub fn name_of(resource: &Value) -> &str {
    resource["metadata"]["name"].as_str().unwrap_or_default()
}

fn label(resource: &Value) -> String {
    format!("{} {}", kind_of(resource), name_of(resource))
}
