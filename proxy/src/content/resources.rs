//! `resources/list` and `resources/read`.

use bytes::Bytes;
use http::{StatusCode, header::CONTENT_TYPE};
use rmcp::ErrorData;
use toolgate_catalog::{
    BackendRequest,
    content::{Data, Found, List, MAX_URI_BYTES, Reading},
};
use toolgate_crds::CacheScope;

use super::{Asked, invalid, skills, success};
use crate::{
    answer::{Answer, Body},
    dispatch::{self, Served},
    failure::{Failure, FailureKind},
    filter,
    pipeline::{self, Origin},
};

pub async fn list(asked: Asked<'_>) -> Result<Served, ErrorData> {
    let own = &asked.content().resource_list;
    let packages = skills::packages(asked).await;
    let all = match packages.is_empty() {
        true => own.clone(),
        false => List::join(
            [own]
                .into_iter()
                .chain(packages.iter().map(|p| &p.resources)),
        ),
    };
    asked.list("resources", all.0)
}

pub async fn read(asked: Asked<'_>) -> Result<Served, ErrorData> {
    let (uri, context) = (asked.uri()?, asked.context);
    if uri.len() > MAX_URI_BYTES {
        return Err(invalid(format!("A URI has at most {MAX_URI_BYTES} bytes")));
    }
    if let Some(skill) = asked.content().skill(uri) {
        return skills::read(asked, skill, uri).await;
    }
    let found = (asked.content().resource(uri)).ok_or_else(|| asked.not_found(uri))?;
    let reading = found.reading().map_err(invalid)?;
    let is_from_backend = matches!(reading, Reading::Backend(_));
    let admit = || {
        (context.server.load.admit_call(context)).map_err(|busy| dispatch::too_many(context, busy))
    };
    let answer = match reading {
        Reading::Done(contents) => return Ok(asked.cacheable("contents", contents)),
        Reading::Remote { url, secret } => {
            let _admitted = admit()?;
            context
                .server
                .library
                .remote
                .answer(context, &url, secret)
                .await
        }
        Reading::Backend(request) => {
            let tools = context
                .server
                .endpoint
                .tools_at(&found, &request.path_and_query);
            let tools = tools.ok_or_else(|| asked.not_found(uri))?;
            let _admitted = admit()?;
            match from_backend(asked, &tools, request.clone()).await {
                Err(failure) if failure.kind == FailureKind::CredentialMissing => {
                    match dispatch::ask_credential(context, asked.request, asked.id, asked.revision)
                        .await
                    {
                        Ok(Some(question)) => return Ok(question),
                        Ok(None) => from_backend(asked, &tools, request).await,
                        Err(failure) => Err(failure),
                    }
                }
                outcome => outcome,
            }
        }
    };
    let contents = match answer {
        Ok(answer) if answer.status.is_success() => contents(&found, &answer),
        Ok(answer) if matches!(answer.status, StatusCode::NOT_FOUND | StatusCode::GONE) => {
            return Err(asked.not_found(uri));
        }
        Ok(answer) => {
            let message = format!("The resource cannot be read: {}", answer.status_line());
            return asked.fail(Failure::new(FailureKind::Backend, message));
        }
        Err(failure) => return asked.fail(failure),
    };
    if !is_from_backend {
        return Ok(asked.cacheable("contents", contents));
    }
    let mut reply = asked.reply();
    if asked.revision.is_stateless() {
        // The backend may answer each caller differently, whatever the plan says of its lists.
        reply.field("ttlMs", &context.server.cache_ms);
        reply.field("cacheScope", &CacheScope::Private);
    }
    Ok(success(reply.finish_with("contents", contents)))
}

/// Reads under the policies and the filters of the tools at these positions.
async fn from_backend(
    asked: Asked<'_>,
    positions: &[usize],
    request: BackendRequest,
) -> Result<Answer, Failure> {
    let (context, endpoint) = (asked.context, &asked.context.server.endpoint);
    let origin = Origin::client(asked.parent);
    let of_tool = |failure: Failure| {
        let message = format!("The resource is a tool's answer. {}", failure.message);
        Failure::new(failure.kind, message)
    };
    let (mut filters, mut read_only) = (Vec::new(), true);
    for tool in positions.iter().map(|at| &endpoint.catalog.all()[*at]) {
        pipeline::admit(context, origin, tool).map_err(of_tool)?;
        // A patch may work only once.
        if let Some(filter) = (endpoint.filter_of(tool)).filter(|one| !filters.contains(one)) {
            filter::check_open(filter).map_err(of_tool)?;
            filters.push(filter);
        }
        read_only &= tool.hints.read_only;
    }
    let exchange = pipeline::exchange(context, asked.parent, request, read_only, Into::into);
    let mut answer = exchange.await?;
    // No other body is shown.
    if answer.status.is_success() {
        for filter in filters {
            filter::resource(context, filter, &mut answer).await?;
        }
    }
    Ok(answer)
}

fn contents(found: &Found, answer: &Answer) -> Bytes {
    match &answer.body {
        Body::Binary { media_type, bytes } => found.contents(Data::Blob(bytes), Some(media_type)),
        Body::Text(text) => {
            // The charset no longer holds once the text is decoded.
            let declared = answer
                .headers
                .get(CONTENT_TYPE)
                .and_then(|value| value.to_str().ok());
            let essence = declared
                .and_then(|value| value.split(';').next())
                .map(str::trim);
            found.contents(Data::Text(text.as_str()), essence)
        }
    }
}
