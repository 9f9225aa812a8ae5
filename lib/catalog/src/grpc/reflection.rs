//! Asks a server for its descriptors.

use std::collections::BTreeSet;

use bytes::Bytes;
use prost_reflect::prost::encoding::string;
use url::Url;

use super::{
    Stored,
    answer::{Status, UNIMPLEMENTED},
    call,
    descriptor_set::{Descriptors, check_count},
    wire::{self, Malformed},
};
use crate::{DescriptionError, LoadError, Loader, text::clip};

// Field numbers of `ServerReflectionRequest`, then of `ServerReflectionResponse`.
const FILE_BY_NAME: u32 = 3;
const FILE_WITH_SYMBOL: u32 = 4;
const LIST_SERVICES: u32 = 7;
const FILES: u32 = 4;
const SERVICES: u32 = 6;

const ADVICE: &str = "give its .proto file or a descriptor set instead";

struct Session<'a, L> {
    loader: &'a L,
    /// The versions of the protocol that the server may have, the one to try first at the end.
    versions: Vec<&'static str>,
}

pub async fn gather(server: &Url, loader: &impl Loader) -> Result<Stored, DescriptionError> {
    let unreadable = |cause| DescriptionError::unreadable(server, cause);
    let invalid = |cause| DescriptionError::invalid(server, cause);
    let mut session = Session {
        loader,
        versions: vec!["v1alpha", "v1"],
    };
    let all = BTreeSet::from(["*".into()]);
    let listed = session.ask(LIST_SERVICES, &all, SERVICES);
    let mut services = BTreeSet::new();
    for service in listed.await.map_err(unreadable)? {
        let names = wire::field(&service, 1).map_err(|cause| unreadable(cause.into()))?;
        services.extend(
            names
                .iter()
                .map(|name| String::from_utf8_lossy(name).into_owned()),
        );
    }
    services.retain(|name| !name.starts_with("grpc.reflection."));

    let (mut descriptors, mut asked) = (Descriptors::default(), BTreeSet::new());
    let (mut question, mut wanted) = (FILE_WITH_SYMBOL, services.clone());
    while !wanted.is_empty() {
        check_count(asked.len() + wanted.len()).map_err(invalid)?;
        let files = session.ask(question, &wanted, FILES).await;
        for file in files.map_err(unreadable)? {
            descriptors.add(&file).map_err(invalid)?;
        }
        asked.append(&mut wanted);
        (question, wanted) = (FILE_BY_NAME, &descriptors.missing() - &asked);
    }
    let pool = descriptors.link(ADVICE).map_err(invalid)?;
    Ok(Stored {
        server: Some(server.to_string()),
        ..Stored::new(&pool, services.into_iter().collect())
    })
}

impl<L: Loader> Session<'_, L> {
    /// Asks about all `subjects` in one stream. Gives the items of the answers of one kind.
    async fn ask(
        &mut self,
        question: u32,
        subjects: &BTreeSet<String>,
        answer: u32,
    ) -> Result<Vec<Bytes>, LoadError> {
        let mut body = Vec::new();
        for subject in subjects {
            wire::frame(&mut body, |body| string::encode(question, subject, body));
        }
        let body = self.exchange(body).await?;
        let mut items = Vec::new();
        for message in wire::unframe(&body)? {
            for list in wire::field(message, answer)? {
                items.extend(
                    wire::field(list, 1)?
                        .iter()
                        .map(|item| body.slice_ref(item)),
                );
            }
        }
        Ok(items)
    }

    async fn exchange(&mut self, body: Vec<u8>) -> Result<Bytes, LoadError> {
        while let Some(version) = self.versions.last() {
            let path = format!("/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo");
            let response = self
                .loader
                .call(call::post(path, body.clone(), None))
                .await?;
            let cause = match Status::of(response.headers()) {
                Some(Status { code: 0, .. }) => return Ok(response.into_body()),
                Some(Status {
                    code: UNIMPLEMENTED,
                    ..
                }) => {
                    self.versions.pop();
                    continue;
                }
                Some(status) => format!("{}: {:?}", status.name(), clip(&status.message, 300)),
                None => format!("HTTP {}, with no gRPC status", response.status()),
            };
            return Err(LoadError::Unavailable(format!(
                "reflection answered {cause}"
            )));
        }
        Err(LoadError::NotFound(format!(
            "the server does not offer reflection; {ADVICE}"
        )))
    }
}

impl From<Malformed> for LoadError {
    fn from(cause: Malformed) -> Self {
        Self::Unavailable(format!("the answer to reflection is malformed: {cause}"))
    }
}
