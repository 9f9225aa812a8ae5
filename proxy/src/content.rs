//! Serves prompts, resources, completions and skills.

mod completion;
mod mirrored;
mod prompts;
mod remote;
mod resources;
mod skills;
mod watched;

use bytes::Bytes;
use http::StatusCode;
use rmcp::{ErrorData, model::ErrorCode};
use serde_json::{Map, Value, json, value::RawValue};
use toolgate_catalog::{Bundle, content::Content};

use crate::{
    BuildError, Gateway,
    context::Context,
    dispatch::{self, Outcome, Served, Verdict},
    exposition::Server,
    failure::{Failure, FailureKind},
    observe::Parent,
    revision::Revision,
    rpc::{self, Payload, Reply, Request, required},
};
use mirrored::MirroredArguments;
pub use mirrored::check_headers;
use remote::Remote;
use skills::RemoteSkills;
pub use watched::{Watched, room_for};

/// What serving an Exposition's content takes, beyond what was compiled.
pub struct Library {
    remote: Remote,
    skills: RemoteSkills,
    mirrored: MirroredArguments,
}

impl Library {
    pub fn new(gateway: &Gateway, bundle: &Bundle, content: &Content) -> Result<Self, BuildError> {
        let routes = gateway.routes.load();
        let before = routes.server(&bundle.id());
        Ok(Self {
            remote: Remote::new(gateway, &bundle.artifacts)?,
            skills: RemoteSkills::new(content, before.map(|server| &server.library.skills)),
            mirrored: MirroredArguments::new(&bundle.artifacts),
        })
    }
}

/// Prompts and resources are advertised even where there are none, as a reload may bring some.
pub fn advertise(server: &Server, capabilities: &mut Value) {
    let content = &server.endpoint.content;
    capabilities["prompts"] = json!({"listChanged": true});
    capabilities["resources"] = json!({"listChanged": true, "subscribe": true});
    capabilities["completions"] = json!({});
    if content.has_apps() {
        capabilities["extensions"]["io.modelcontextprotocol/ui"] = json!({});
    }
    if content.skills().next().is_some() {
        let settings = json!({"directoryRead": true});
        capabilities["extensions"]["io.modelcontextprotocol/skills"] = settings;
    }
}

/// One request, and the ways to answer it.
#[derive(Clone, Copy)]
struct Asked<'a> {
    context: &'a Context<'a>,
    parent: Parent<'a>,
    request: &'a Request<'a>,
    id: &'a RawValue,
    revision: Revision,
}

/// Answers every method that `dispatch` does not know.
pub async fn respond(
    context: &Context<'_>,
    parent: Parent<'_>,
    request: &Request<'_>,
    id: &RawValue,
    revision: Revision,
) -> Result<Served, ErrorData> {
    let asked = Asked {
        context,
        parent,
        request,
        id,
        revision,
    };
    let content = asked.content();
    match &*request.method {
        "prompts/list" => asked.list("prompts", content.prompt_list.0.clone()),
        "prompts/get" => prompts::get(asked).await,
        "resources/list" => resources::list(asked).await,
        "resources/templates/list" => {
            asked.list("resourceTemplates", content.template_list.0.clone())
        }
        "resources/read" => resources::read(asked).await,
        "resources/subscribe" if !revision.is_stateless() => watched::subscribe(asked),
        "resources/unsubscribe" if !revision.is_stateless() => watched::unsubscribe(asked),
        "resources/directory/read" => skills::read_directory(asked).await,
        "skills/list" => skills::list(asked).await,
        "skills/get" => skills::get(asked).await,
        "completion/complete" => completion::complete(asked),
        _ => Err(ErrorData::new(
            ErrorCode::METHOD_NOT_FOUND,
            "Method not found",
            None,
        )),
    }
}

impl<'a> Asked<'a> {
    fn content(self) -> &'a Content {
        &self.context.server.endpoint.content
    }

    fn uri(self) -> Result<&'a str, ErrorData> {
        required(&self.request.params.uri, "uri").map(String::as_str)
    }

    fn reply(self) -> Reply {
        dispatch::reply(
            self.context,
            self.id,
            self.revision,
            "complete",
            &Map::new(),
        )
    }

    fn list(self, key: &'static str, items: Bytes) -> Result<Served, ErrorData> {
        let (context, request) = (self.context, self.request);
        dispatch::list(context, request, self.revision, self.reply(), key, items).map(success)
    }

    /// An answer that is the same for every caller.
    fn cacheable(self, key: &'static str, json: Bytes) -> Served {
        let mut reply = self.reply();
        dispatch::cacheable(self.context, self.revision, &mut reply);
        success(reply.finish_with(key, json))
    }

    /// These methods have no `isError`, so a failure is a protocol error.
    fn fail(self, failure: Failure) -> Result<Served, ErrorData> {
        let code = match failure.kind {
            FailureKind::Busy => return Err(dispatch::too_many(self.context, failure)),
            FailureKind::InvalidInput => ErrorCode::INVALID_PARAMS,
            _ => ErrorCode::INTERNAL_ERROR,
        };
        let error = ErrorData::new(code, failure.message, None);
        let error = self.context.reported(error, failure.kind);
        Ok((
            Outcome::Answer(StatusCode::OK, rpc::error(Some(self.id), &error)),
            Verdict::Refused(code, failure.kind),
        ))
    }

    fn not_found(self, uri: &str) -> ErrorData {
        let code = match self.revision.is_stateless() {
            true => ErrorCode::INVALID_PARAMS,
            false => ErrorCode::RESOURCE_NOT_FOUND,
        };
        ErrorData::new(code, "Resource not found", Some(json!({"uri": uri})))
    }
}

fn success(answer: Payload) -> Served {
    (Outcome::Answer(StatusCode::OK, answer), Verdict::Success)
}

fn invalid(message: impl Into<String>) -> ErrorData {
    ErrorData::invalid_params(message.into(), None)
}
