//! One run of a script: what it may call, and what it is told.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard};
use rmcp::model::ErrorCode;
use serde_json::{Map, Value};
use tokio::time::Instant;
use toolgate_catalog::{Code, Custom, Tool};
use toolgate_sandbox::{self as sandbox, Notice, Replay, Reply, Run, ToolCall, Topic};

use super::{
    Foreign, Tree, facts,
    journal::{Ending, Journal, budget_message},
    record::Lookup,
    reply::{self, refusal},
    well_formed,
};
use crate::{
    asking::{Method, Question},
    audit::InnerCall,
    context::Context,
    exposition::Server,
    failure::{Failure, FailureKind},
    metrics::Limit,
    observe::ScriptRun,
    pipeline::{self, Origin},
};

/// Who wrote a script, which decides what it can reach.
#[derive(Clone, Copy)]
pub enum Author<'a> {
    /// In Code Mode. It reaches what the caller sees.
    Caller { code: &'a str },
    /// A custom tool reaches what it declares.
    Owner {
        tool: &'a Tool,
        custom: &'a Custom,
        code: &'a Code,
    },
}

pub struct Host<'a> {
    context: &'a Context<'a>,
    tree: &'a Tree<'a>,
    author: Author<'a>,
    /// Of the script's own calls.
    origin: Origin<'a>,
    journal: Mutex<Journal>,
    awaits_input: AtomicBool,
}

/// A host with the input of its run, which tells that run from others of the same script.
struct Running<'a>(&'a Host<'a>, &'a str);

impl<'a> Host<'a> {
    /// `origin` is of the call that starts the script.
    pub fn new(
        context: &'a Context<'a>,
        tree: &'a Tree<'a>,
        origin: Origin<'a>,
        author: Author<'a>,
    ) -> Self {
        let origin = Origin {
            parent: origin.parent.through_script(),
            tree: Some(tree),
            depth: origin.depth + 1,
            read_only: origin.read_only || context.server.endpoint.read_only,
            skips_policies: matches!(author, Author::Owner { custom, .. } if custom.guards_itself),
        };
        let journal = Mutex::new(Journal::new(tree.budget.calls));
        Self {
            context,
            tree,
            author,
            origin,
            journal,
            awaits_input: AtomicBool::new(false),
        }
    }

    /// Never ends if the script needs input from the client: the tree ends in its place.
    pub async fn run(&self, input: String) -> Result<Run, Failure> {
        let (context, tree) = (self.context, self.tree);
        let observed = ScriptRun::start(self.origin.parent, context.server);
        let admitted = match context.server.load.admit_script(context) {
            Ok(admitted) => admitted,
            Err(busy) => {
                observed.end_as(busy.kind.code(), 0);
                return Err(busy);
            }
        };
        let (sandbox, limits) = (&context.gateway.sandbox, self.limits());
        let run = match self.author {
            Author::Caller { code } => sandbox.run(code, &limits, &Running(self, code)).await,
            Author::Owner { tool, code, .. } => {
                tree.has_handler.fetch_or(code.is_handler, Relaxed);
                let program = context.server.program(tool);
                sandbox
                    .invoke(program, input.clone(), &limits, &Running(self, &input))
                    .await
            }
        };
        if run.result == Err(sandbox::Failure::Stalled) && self.awaits_input.load(Relaxed) {
            observed.end_as("input_required", run.peak_pages);
            drop(admitted);
            return tree.pause().await;
        }
        observed.end(&run);
        Ok(run)
    }

    fn limits(&self) -> sandbox::Limits {
        let (plan, usual) = (&self.context.server.limits, sandbox::Limits::default());
        sandbox::Limits {
            memory_pages: plan.memory_pages,
            timeout: self.tree.budget.time,
            code_chars: plan.code_chars,
            result_chars: match self.author {
                Author::Caller { .. } => plan.result_chars,
                // It stands where a backend's answer would.
                Author::Owner { .. } => plan.response_bytes,
            },
            // An answer and its index must fit, however far the plan raises the size of answers.
            held_bytes: usual.held_bytes.max(plan.response_bytes.saturating_mul(6)),
            ..usual
        }
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock()
    }

    /// A tool of this Service that the script may call.
    fn find(&self, name: &str) -> Option<&'a Tool> {
        let Author::Owner { code, .. } = self.author else {
            return self.context.surface().find(name);
        };
        let mut own = code.tools.iter().filter(|target| target.name == name);
        Some(&self.context.server.endpoint.catalog.all()[own.find_map(|target| target.position)?])
    }

    fn declares(&self, call: &ToolCall) -> bool {
        matches!(self.author, Author::Owner { code, .. }
            if code.tools.iter().any(|target| target.name == call.tool && target.service == call.service))
    }

    fn names(&self) -> Vec<&'a str> {
        match self.author {
            Author::Caller { .. } => self
                .context
                .surface()
                .tools()
                .map(|tool| tool.name.as_str())
                .collect(),
            Author::Owner { code, .. } => {
                let own = code.tools.iter().filter(|target| target.service.is_none());
                own.map(|target| target.name.as_str()).collect()
            }
        }
    }

    async fn call(&self, call: ToolCall) -> Reply {
        self.tree.hold_if_paused().await;
        let overdrawn = self.tree.spend();
        // One record says that the budget is spent, however long the script then goes on.
        let record = (overdrawn <= 1)
            .then(|| InnerCall::start(self.context, self.origin.parent, &call.tool));
        let mut record = record.flatten();
        let (reply, failure) = match overdrawn {
            0 => self.attempt(&call).await,
            _ => {
                if overdrawn == 1 {
                    self.context.server.meters.hit(Limit::ToolCalls);
                }
                self.journal().overdraw();
                let message = budget_message(self.tree.budget.calls);
                (
                    refusal(ErrorCode::INVALID_REQUEST, message),
                    Some(FailureKind::Busy),
                )
            }
        };
        if let Some(record) = &mut record {
            record.failure = failure;
        }
        reply
    }

    async fn attempt(&self, call: &ToolCall) -> (Reply, Option<FailureKind>) {
        let tool = self.find(&call.tool).filter(|_| call.service.is_none());
        let number = self.journal().begin(call, tool, self.tree.elapsed());
        let (reply, ending) = match (tool, &call.service) {
            (Some(tool), _) => self.call_once(self.context, tool, call).await,
            (None, Some(service)) if self.declares(call) => {
                Box::pin(self.call_another(service, call)).await
            }
            _ => (self.not_allowed(call), Ending::Refused("no such tool")),
        };
        self.journal().end(number, ending, self.tree.elapsed());
        (reply, ending.failure())
    }

    async fn call_another(&self, service: &str, call: &ToolCall) -> (Reply, Ending) {
        let entry = self.tree.entry;
        let calling = async {
            let foreign = Foreign::find(entry, service)?;
            let context = foreign.context(entry);
            let unknown =
                || Failure::invalid(format!("Service {service:?} has no tool {:?}", call.tool));
            let tool = context
                .server
                .endpoint
                .catalog
                .reach(&call.tool)
                .ok_or_else(unknown)?;
            let _admitted = context.server.load.admit_call(&context)?;
            let outcome = self.call_once(&context, tool, call).await;
            entry
                .backend_time
                .fetch_max(context.backend_time.load(Relaxed), Relaxed);
            Ok(outcome)
        };
        calling
            .await
            .unwrap_or_else(|failure| failed(self.context.server, failure))
    }

    /// Makes a call, unless it was made before the tree paused. Code runs again, as it has no
    /// effect but through its own calls.
    async fn call_once(
        &self,
        context: &Context<'_>,
        tool: &Tool,
        call: &ToolCall,
    ) -> (Reply, Ending) {
        let (server, tree) = (context.server, self.tree);
        let is_code = server.endpoint.catalog.has_code(tool);
        let key = || [server.id.as_str(), "/", &tool.name].concat();
        let record = || tree.record().filter(|_| !is_code);
        match record().map(|mut record| record.look_up(&key(), &call.arguments)) {
            Some(Lookup::Made(reply)) => return (reply, Ending::Remembered),
            Some(Lookup::Differs) if !tool.hints.read_only => {
                let message = "Not sent: before it asked for input, the script called this tool with other arguments";
                context.warn(message);
                return (
                    refusal(ErrorCode::INTERNAL_ERROR, message.into()),
                    Ending::Refused("it differs from the call made before"),
                );
            }
            _ => {}
        }
        let _sending = (!is_code).then(|| tree.sending.take(usize::MAX));
        let outcome = match self.arguments(&call.arguments) {
            Ok(arguments) => pipeline::call(context, self.origin, tool, arguments).await,
            Err(failure) => Err(failure),
        };
        let ending = Ending::of(&outcome, is_code);
        let reply = reply::of(server, outcome);
        if let Some(mut record) = record() {
            record.add(key(), &call.arguments, &reply);
        }
        (reply, ending)
    }

    /// As in reShapr, what is neither an object nor its JSON counts as no arguments.
    fn arguments(&self, text: &str) -> Result<Value, Failure> {
        let limit = self.context.gateway.settings.max_request_bytes;
        if text.len() > limit {
            let message = format!("The arguments are over {limit} bytes");
            return Err(Failure::new(FailureKind::InputTooLarge, message));
        }
        if !text.trim_start().starts_with('{') {
            return Ok(Map::new().into());
        }
        serde_json::from_str(&well_formed(text)).map_err(|error| {
            Failure::invalid(format!("The arguments are not usable JSON: {error}"))
        })
    }

    fn not_allowed(&self, call: &ToolCall) -> Reply {
        let reason = match (self.author, &call.service) {
            (Author::Owner { .. }, _) => {
                "A custom tool can call only what its `tools` declares".to_owned()
            }
            (_, Some(_)) => "A script cannot call the tools of another Service".to_owned(),
            (_, None) => self.context.surface().unknown(&call.tool),
        };
        refusal(
            ErrorCode::INVALID_PARAMS,
            format!("Not on the allow-list. {reason}"),
        )
    }

    fn name(&self) -> &str {
        match self.author {
            Author::Caller { .. } => "",
            Author::Owner { tool, .. } => &tool.name,
        }
    }
}

fn failed(server: &Server, failure: Failure) -> (Reply, Ending) {
    let ending = Ending::Failed(failure.kind);
    (reply::of(server, Err(failure)), ending)
}

impl sandbox::Host for Running<'_> {
    fn call(&self, call: ToolCall) -> impl Future<Output = Reply> + Send {
        self.0.call(call)
    }

    fn has_tool(&self, name: &str) -> bool {
        self.0.find(name).is_some()
    }

    fn tool_names(&self) -> Vec<&str> {
        self.0.names()
    }

    fn nearest_tool(&self, name: &str) -> Option<&str> {
        match self.0.author {
            Author::Caller { .. } => self.0.context.surface().nearest(name),
            Author::Owner { .. } => toolgate_catalog::nearest(name, self.0.names()),
        }
    }

    fn replay(&self) -> Replay {
        self.0
            .tree
            .replay(&[&self.0.context.server.id, self.0.name(), self.1])
    }

    fn deadline(&self) -> Option<Instant> {
        Some(self.0.tree.deadline().into())
    }

    fn cancelled(&self) -> impl Future<Output = ()> + Send {
        self.0.tree.cancelled()
    }

    fn lingers(&self) -> bool {
        self.0.tree.has_handler.load(Relaxed)
    }

    fn facts(&self) -> String {
        facts::of(self.0.context, self.0.tree).to_string()
    }

    fn notify(&self, notice: Notice) {
        let tree = self.0.tree;
        tree.request.notices.send(tree.entry, self.0.name(), notice);
    }

    fn ask(&self, question: sandbox::Question) -> Option<String> {
        let method = match question.topic {
            Topic::Elicit => Method::Elicit,
            Topic::Sample => Method::Sample,
            Topic::Roots => Method::Roots,
        };
        let params = serde_json::from_str(&well_formed(&question.params)).unwrap_or_default();
        let question = Question::new(question.key, method, params);
        let answer = self.0.tree.request.dialogue.answer(question);
        self.0.awaits_input.fetch_or(answer.is_none(), Relaxed);
        answer.as_ref().map(Value::to_string)
    }
}
