//! The requests of the page.

use std::{collections::HashMap, sync::Arc};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use toolgate_crds::ToolExposureMode;
use toolgate_proxy::Gateway;

use super::{
    choices::{Change, Choices},
    cluster::Cluster,
    error::{Error, aside},
    files::Files,
    playground::{Caller, Playground},
    preview::Preview,
    view::Target,
};

const MAX_FOUND: usize = 50;

pub struct Console {
    pub store: Store,
    /// It measures lists, with its own limits.
    pub gateway: Arc<Gateway>,
    pub allow_loopback: bool,
}

pub enum Store {
    Cluster(Box<Cluster>),
    Files(Files),
}

/// Calls the method that both stores have.
macro_rules! either {
    ($console:ident.$($call:tt)*) => {
        match &$console.store {
            Store::Cluster(store) => store.$($call)*.await,
            Store::Files(store) => store.$($call)*.await,
        }
    };
}

#[derive(Deserialize)]
struct Choose {
    rules: Choices,
    picks: HashMap<String, bool>,
}

#[derive(Deserialize)]
struct Measure {
    choices: Choices,
}

#[derive(Deserialize)]
struct Trial {
    #[serde(flatten)]
    caller: Caller,
    #[serde(alias = "query", alias = "tool", alias = "code")]
    text: String,
}

impl Console {
    pub async fn answer(&self, name: &str, body: &[u8]) -> Result<Value, Error> {
        if name == "overview" {
            return Ok(json!(either!(self.overview())?));
        }
        let target: &Target = &parse(body)?;
        target.check()?;
        Ok(match name {
            "plan" => json!(either!(self.plan(target))?),
            "save" => json!(either!(self.save(target, &parse::<Change>(body)?))?),
            "yaml" => json!(either!(self.yaml(target, &parse::<Change>(body)?))?),
            "operations" => {
                let preview = self.preview(target, true).await?;
                aside(move || Ok(preview.operations())).await?
            }
            "choose" => {
                let Choose { rules, picks } = parse(body)?;
                let preview = self.preview(target, false).await?;
                json!(aside(move || preview.choose(rules, &picks)).await?)
            }
            "cost" => {
                let Measure { choices } = parse(body)?;
                let (preview, gateway) = (self.preview(target, false).await?, self.gateway.clone());
                json!(aside(move || preview.cost(&choices, &gateway)).await?)
            }
            "search" | "types" | "run" => self.try_out(name, target, parse(body)?).await?,
            _ => return Err(Error::NotFound("There is no such request.".into())),
        })
    }

    async fn try_out(&self, name: &str, target: &Target, trial: Trial) -> Result<Value, Error> {
        let Trial { caller, text } = trial;
        let exposition = either!(self.exposition(target))?;
        if exposition.mode != Some(ToolExposureMode::Tools) {
            let endpoint = Playground::connect(&exposition, &caller, self.allow_loopback).await?;
            return match name {
                "search" => endpoint.search(&text, MAX_FOUND).await,
                "types" => Ok(endpoint.types(&text).await?.into()),
                _ => endpoint.run(&text).await,
            };
        }
        if name == "run" {
            return Err(Error::Invalid(
                "Scripts need the mode CODE or HYBRID.".into(),
            ));
        }
        // The page starts with an empty query.
        let plan = Target::new(&target.namespace, &exposition.plan);
        let preview = self.preview(&plan, text.is_empty()).await?;
        match name {
            "search" => aside(move || preview.search(&text, MAX_FOUND)).await,
            _ => Ok(aside(move || preview.types(&text)).await?.into()),
        }
    }

    async fn preview(&self, plan: &Target, afresh: bool) -> Result<Arc<Preview>, Error> {
        match &self.store {
            Store::Cluster(cluster) => cluster.preview(plan, afresh).await,
            Store::Files(files) => files.preview(plan).await,
        }
    }
}

/// The parser's own message could quote the user's key.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(body).map_err(|error| {
        Error::Invalid(format!(
            "The request has a fault at column {}.",
            error.column()
        ))
    })
}
