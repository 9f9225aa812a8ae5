//! Applies output filters. Whatever goes wrong, nothing unfiltered comes out.

use std::{mem, sync::Arc};

use http::{HeaderValue, header::CONTENT_TYPE};
use serde_json::{Value, json};
use toolgate_catalog::{Filter, FilterError};

use crate::{
    answer::{Answer, Body, Text},
    context::Context,
    custom::Authored,
    failure::{Failure, FailureKind},
};

const TOON: HeaderValue = HeaderValue::from_static("text/toon");
/// More than this would hold up the other calls of a worker for milliseconds.
const INLINE_BYTES: usize = 256 << 10;

const SUCCEEDED: &str =
    "The call succeeded and any change that it makes has been made, but its answer is";

type Steps = fn(&Filter, &str, usize) -> Result<String, FilterError>;

/// Before the call, so that a backend does not act for an answer that nobody can be shown.
pub fn check_open(filter: &Filter) -> Result<(), Failure> {
    let message = "The tool was not called: its output filter is broken. The status of the \
                   ToolsOutputFilters resource says why";
    match filter.is_closed() {
        true => Err(Failure::new(FailureKind::Internal, message)),
        false => Ok(()),
    }
}

/// An error or a redirect that cannot be filtered keeps its status and loses its body.
pub async fn answer(
    context: &Context<'_>,
    filter: &Arc<Filter>,
    mut answer: Answer,
) -> Result<Answer, Failure> {
    match rewrite_body(context, filter, Filter::apply, &mut answer).await {
        Ok(()) => {
            if filter.gives_toon() {
                answer.headers.insert(CONTENT_TYPE, TOON);
            }
        }
        Err(error) if answer.is_error() => {
            let status = answer.status_line();
            answer.failure = Some(format!("{status} (its body is withheld: {error})"));
        }
        Err(_) if answer.status.is_redirection() => {}
        Err(error) => return Err(withheld(context, SUCCEEDED, error)),
    }
    Ok(answer)
}

/// A resource keeps its media type, so it is never made TOON.
pub async fn resource(
    context: &Context<'_>,
    filter: &Arc<Filter>,
    answer: &mut Answer,
) -> Result<(), Failure> {
    let filtered = rewrite_body(context, filter, Filter::reshape, answer).await;
    filtered.map_err(|error| withheld(context, "The resource is", error))
}

/// A failure leaves the body empty.
async fn rewrite_body(
    context: &Context<'_>,
    filter: &Arc<Filter>,
    steps: Steps,
    answer: &mut Answer,
) -> Result<(), FilterError> {
    let Body::Text(text) = mem::replace(&mut answer.body, Body::Text(Text::default())) else {
        return Err(FilterError::NotJson);
    };
    answer.body = Body::Text(run(context, filter, steps, text).await?);
    Ok(())
}

/// A handler's error that cannot be filtered stays an error, and loses its content.
pub async fn authored(
    context: &Context<'_>,
    filter: &Arc<Filter>,
    mut result: Box<Authored>,
) -> Result<Box<Authored>, Failure> {
    match rewrite(context, filter, &mut result).await {
        Ok(()) => Ok(result),
        Err(error) if result.is_error => {
            let message = format!("The tool failed (its answer is withheld: {error})");
            Err(Failure::new(FailureKind::Declared, message))
        }
        Err(error) => Err(withheld(context, SUCCEEDED, error)),
    }
}

/// Prose or an image can show what a filter hides. `structuredContent` says the same as they do, so
/// where there is some, what is left of it takes their place.
async fn rewrite(
    context: &Context<'_>,
    filter: &Arc<Filter>,
    result: &mut Authored,
) -> Result<(), FilterError> {
    result.is_toon = filter.gives_toon();
    let apply = |text: String| run(context, filter, Filter::apply, text.into());
    let mut stand_in = None;
    if let Some(value) = &mut result.structured_content {
        let text = apply(value.to_string()).await?;
        *value = match result.is_toon {
            true => json!({"result": text.as_str()}),
            false => match serde_json::from_str(text.as_str()).or(Err(FilterError::TooDeep))? {
                object @ Value::Object(_) => object,
                other => json!({"result": other}),
            },
        };
        stand_in = Some(text).filter(|_| !result.content.is_empty());
    }
    for mut item in mem::take(&mut result.content) {
        let filtered = match item["text"].as_str().filter(|_| item["type"] == "text") {
            Some(text) => apply(text.to_owned()).await,
            None => Err(FilterError::NotJson),
        };
        match filtered {
            Ok(text) => item["text"] = text.as_str().into(),
            Err(error) if stand_in.is_none() => return Err(error),
            Err(_) if filter.may_hide() => continue,
            Err(_) => {}
        }
        result.content.push(item);
    }
    if let Some(text) = stand_in.filter(|_| result.content.is_empty()) {
        (result.content).push(json!({"type": "text", "text": text.as_str()}));
    }
    Ok(())
}

/// Whether the body is a string to scripts, even where it reads as JSON, as `[]` and `42` do.
pub fn is_toon(answer: &Answer) -> bool {
    answer.headers.get(CONTENT_TYPE) == Some(&TOON)
}

/// An empty text hides nothing.
async fn run(
    context: &Context<'_>,
    filter: &Arc<Filter>,
    steps: Steps,
    text: Text,
) -> Result<Text, FilterError> {
    if text.as_str().trim_ascii().is_empty() {
        return Ok(text);
    }
    let max_bytes = context.server.limits.response_bytes;
    if text.as_str().len() <= INLINE_BYTES {
        return steps(filter, text.as_str(), max_bytes).map(Text::from);
    }
    let filter = filter.clone();
    let running = tokio::task::spawn_blocking(move || steps(&filter, text.as_str(), max_bytes));
    let filtered = running.await.unwrap_or(Err(FilterError::Closed));
    filtered.map(Text::from)
}

/// The failure of a request that succeeded, but whose answer cannot be filtered.
fn withheld(context: &Context, what: &str, error: FilterError) -> Failure {
    context.warn(&format!("an answer cannot be filtered: {error}"));
    let kind = match error {
        FilterError::TooLarge(_) => FailureKind::OutputTooLarge,
        _ => FailureKind::Backend,
    };
    let message = format!("{what} withheld, as the output filter cannot be applied: {error}");
    Failure::new(kind, message)
}
