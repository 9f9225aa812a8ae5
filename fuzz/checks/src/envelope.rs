//! The JSON-RPC envelope, against a reading of the same bytes as a tree.

#[allow(dead_code, reason = "the proxy uses the rest")]
#[path = "../../../proxy/src/rpc.rs"]
mod rpc;

use serde::de::IgnoredAny;
use serde_json::{Value, value::RawValue};

use rpc::{Reply, Request};

pub fn envelope(input: &[u8]) {
    let is_json = serde_json::from_slice::<IgnoredAny>(input).is_ok();
    // None also for what only a tree refuses: deep nesting, huge numbers and lone surrogates.
    let tree = serde_json::from_slice::<Value>(input).ok();
    let parsed = Request::parse(input);
    assert!(is_json || parsed.is_err(), "what is not JSON is served");

    let (id, sent) = match parsed {
        Ok(None) => {
            let is_response = |tree: Value| tree.get("result").or(tree.get("error")).is_some();
            return assert!(tree.is_none_or(is_response), "a request is ignored");
        }
        Ok(Some(request)) => {
            if let Some(tree) = &tree {
                agrees(&request, tree);
            }
            let Some(id) = request.id else { return };
            let mut reply = Reply::to(id);
            reply.field("target", &request.target());
            (Some(id), reply.finish())
        }
        Err(refused) => {
            assert!([-32700, -32600, -32602].contains(&refused.error.code.0));
            (refused.id, rpc::error(refused.id, &refused.error))
        }
    };

    #[derive(serde::Deserialize)]
    struct Answer {
        id: Box<RawValue>,
    }
    let sent = rpc::to_vec(&sent);
    let answer: Answer = serde_json::from_slice(&sent).expect("the answer is JSON");
    assert_eq!(answer.id.get(), id.map_or("null", RawValue::get));
    assert!(!sent.contains(&b'\n'), "the answer is not one line");
}

/// Whatever checks a message in front of the proxy must see the same call.
fn agrees(request: &Request, tree: &Value) {
    let read = |raw: Option<&RawValue>| raw.map(|raw| raw.get().parse::<Value>().expect("JSON"));
    let params = &tree["params"];
    assert_eq!(tree["jsonrpc"], "2.0");
    assert_eq!(tree["method"], *request.method);
    assert_eq!(tree.get("id"), read(request.id).as_ref());
    assert_eq!(params["name"].as_str(), request.params.name.as_deref());
    assert_eq!(params["uri"].as_str(), request.params.uri.as_deref());
    let arguments = read(request.params.arguments).unwrap_or_default();
    assert_eq!(params["arguments"], arguments);
    let version = &params["_meta"]["io.modelcontextprotocol/protocolVersion"];
    assert_eq!(version.as_str(), request.params.meta.version.as_deref());
}
