//! The skills extension. A remote skill is read whole, so that its digests and files agree.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use rmcp::ErrorData;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use toolgate_catalog::content::{Content, List, MAX_SKILL_BYTES, Package, Skill, SkillSource};
use url::Url;

use super::{Asked, invalid, remote::LONGEST_COPY};
use crate::{
    Exposition, Gateway,
    context::Context,
    dispatch::Served,
    failure::{Failure, FailureKind},
    link::Link,
};

const TIMEOUT: Duration = Duration::from_secs(30);
/// However short the plan's `ttlMs`, callers cannot have a skill read more often.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// How long a failure is the answer for a skill that has no good version.
const FAILURE_PAUSE: Duration = Duration::from_secs(2);
/// Lists wait for a reading, so the pause after a failed one is at least this many times as long.
const PAUSE_FACTOR: u32 = 5;
const SKILLS_AT_ONCE: usize = 8;
const FILES_AT_ONCE: usize = 4;

/// The remote skills of an Exposition, by their roots.
pub struct RemoteSkills(HashMap<String, Slot>);

struct Slot {
    version: u64,
    good: ArcSwapOption<Package>,
    /// Until when the last reading counts, and how it went. Holding the lock keeps one in flight.
    last: Mutex<Option<(Instant, Obtained)>>,
}

type Obtained = Result<Arc<Package>, Failure>;

impl RemoteSkills {
    /// A skill whose entry is as it was `before` keeps its last good version. One whose entry has
    /// changed does not, since the change may be meant to take a file away.
    pub fn new(content: &Content, before: Option<&Self>) -> Self {
        let slot = |skill: &Skill| {
            let old = before.and_then(|before| before.0.get(&skill.root));
            let old = old.filter(|old| old.version == skill.version);
            let slot = Slot {
                version: skill.version,
                good: old.and_then(|old| old.good.load_full()).into(),
                last: Mutex::default(),
            };
            (skill.root.clone(), slot)
        };
        Self(content.skills().map(slot).collect())
    }
}

async fn package(context: &Context<'_>, skill: &Skill) -> Obtained {
    if let SkillSource::Inline(package) = &skill.source {
        return Ok(package.clone());
    }
    let slot = &context.server.library.skills.0[&skill.root];
    let mut last = match (slot.last.try_lock(), slot.good.load_full()) {
        (Ok(last), _) => last,
        (Err(_), Some(good)) => return Ok(good),
        (Err(_), None) => slot.last.lock().await,
    };
    let started = Instant::now();
    if let Some((_, outcome)) = last.as_ref().filter(|(until, _)| started < *until) {
        return outcome.clone();
    }
    let mut pause =
        Duration::from_millis(context.server.cache_ms).clamp(SHORTEST_PAUSE, LONGEST_COPY);
    let outcome = obtain(context, skill).await.or_else(|message| {
        context.warn(&message);
        let good = slot.good.load_full();
        let usual = if good.is_some() { pause } else { FAILURE_PAUSE };
        pause = usual.max(started.elapsed() * PAUSE_FACTOR);
        good.ok_or(Failure::new(FailureKind::Backend, message))
    });
    slot.good.store(outcome.clone().ok());
    *last = Some((Instant::now() + pause, outcome.clone()));
    outcome
}

async fn obtain(context: &Context<'_>, skill: &Skill) -> Result<Arc<Package>, String> {
    let (files, secret) = match &skill.source {
        SkillSource::Inline(package) => return Ok(package.clone()),
        SkillSource::Remote { files, secret } => (files, secret.as_deref()),
    };
    let late = || format!("it was not read within {} s", TIMEOUT.as_secs());
    let read = tokio::time::timeout(TIMEOUT, download(context, files, secret)).await;
    let read = read.unwrap_or_else(|_| Err(late()));
    (read.and_then(|files| skill.package(&files).map(Arc::new)))
        .map_err(|cause| format!("The skill {} cannot be read: {cause}", skill.name))
}

impl Exposition {
    /// Reads its remote skills, and says why any of them could not be served now.
    pub async fn skill_faults(&self, gateway: &Arc<Gateway>) -> Vec<String> {
        let Some(server) = &self.server else {
            return Vec::new();
        };
        let link = Link::default();
        let context = Context::new(gateway, server, &server.tokenless, None, None, &link);
        let skills = server.endpoint.content.skills();
        let readings = Vec::from_iter(skills.map(|skill| obtain(&context, skill)));
        let outcomes = stream::iter(readings).buffered(SKILLS_AT_ONCE);
        let outcomes: Vec<_> = outcomes.collect().await;
        outcomes.into_iter().filter_map(Result::err).collect()
    }
}

async fn download(
    context: &Context<'_>,
    files: &BTreeMap<String, Url>,
    secret: Option<&str>,
) -> Result<BTreeMap<String, Bytes>, String> {
    let remote = &context.server.library.remote;
    let mut readings = Vec::new();
    for (path, url) in files {
        readings.push(async move {
            (
                path,
                remote.get(context, url, secret, MAX_SKILL_BYTES).await,
            )
        });
    }
    let mut readings = stream::iter(readings).buffer_unordered(FILES_AT_ONCE);
    let (mut read, mut total) = (BTreeMap::new(), 0);
    while let Some((path, response)) = readings.next().await {
        let response = response.map_err(|failure| format!("{path}: {}", failure.message))?;
        if response.status() != StatusCode::OK {
            return Err(format!("{path}: its host answered {}", response.status()));
        }
        total += response.body().len();
        read.insert(path.clone(), response.into_body());
        if total > MAX_SKILL_BYTES {
            // Enough for the skill to be refused.
            break;
        }
    }
    Ok(read)
}

/// Every skill that has a good version.
pub async fn packages(asked: Asked<'_>) -> Vec<Arc<Package>> {
    let readings = Vec::from_iter(
        asked
            .content()
            .skills()
            .map(|skill| package(asked.context, skill)),
    );
    let outcomes: Vec<_> = stream::iter(readings)
        .buffered(SKILLS_AT_ONCE)
        .collect()
        .await;
    outcomes.into_iter().flatten().collect()
}

pub async fn list(asked: Asked<'_>) -> Result<Served, ErrorData> {
    let packages = packages(asked).await;
    asked.list(
        "skills",
        List::join(packages.iter().map(|each| &each.entry)).0,
    )
}

pub async fn get(asked: Asked<'_>) -> Result<Served, ErrorData> {
    let uri = asked.uri()?;
    let skill = asked
        .content()
        .skill(uri)
        .filter(|skill| skill.uri() == uri);
    let skill = skill.ok_or_else(|| invalid("Unknown skill: give the URI of its SKILL.md"))?;
    match package(asked.context, skill).await {
        Ok(package) => Ok(asked.cacheable("skill", package.entry.items())),
        Err(failure) => asked.fail(failure),
    }
}

pub async fn read(asked: Asked<'_>, skill: &Skill, uri: &str) -> Result<Served, ErrorData> {
    let package = match package(asked.context, skill).await {
        Ok(package) => package,
        Err(failure) => return asked.fail(failure),
    };
    let contents = skill.path_of(uri).and_then(|path| package.contents(&path));
    Ok(asked.cacheable("contents", contents.ok_or_else(|| asked.not_found(uri))?))
}

pub async fn read_directory(asked: Asked<'_>) -> Result<Served, ErrorData> {
    let (uri, content) = (asked.uri()?, asked.content());
    let (mut children, mut seen) = (Vec::<Value>::new(), HashSet::new());
    for skill in content.skills() {
        if let Some(path) = skill.path_of(uri) {
            match package(asked.context, skill).await {
                Ok(package) => children = package.children(uri, &path),
                Err(failure) => return asked.fail(failure),
            }
        } else if let Some(below) = skill
            .directory_below(uri)
            .filter(|one| seen.insert(one.clone()))
        {
            children.push(below);
        }
    }
    if children.is_empty() {
        return Err(invalid("There is no directory at this URI"));
    }
    asked.list("resources", json!(children).to_string().into())
}
