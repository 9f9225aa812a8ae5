//! JSON-RPC messages, read without copying and written without building a tree.

use std::borrow::Cow;

use bytes::{Buf, Bytes, buf::Chain};
use rmcp::ErrorData;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{IgnoredAny, MapAccess, Visitor, value::MapAccessDeserializer},
};
use serde_json::{Map, Value, value::RawValue};

use crate::{notices::Level, subscription::Interests};

const MAX_ID_BYTES: usize = 1024;

/// A request, or a notification if it has no id.
#[derive(Debug)]
pub struct Request<'a> {
    pub id: Option<&'a RawValue>,
    pub method: Cow<'a, str>,
    pub params: Params<'a>,
}

/// Every parameter that some method reads.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Params<'a> {
    pub name: Option<String>,
    pub uri: Option<String>,
    #[serde(borrow)]
    pub arguments: Option<&'a RawValue>,
    #[serde(borrow, rename = "ref")]
    pub reference: Option<&'a RawValue>,
    #[serde(borrow)]
    pub argument: Option<&'a RawValue>,
    pub cursor: Option<String>,
    pub protocol_version: Option<String>,
    #[serde(borrow)]
    pub request_id: Option<&'a RawValue>,
    pub notifications: Option<Interests>,
    pub request_state: Option<String>,
    pub input_responses: Option<Map<String, Value>>,
    #[serde(borrow)]
    pub capabilities: Option<&'a RawValue>,
    pub level: Option<Level>,
    #[serde(borrow, rename = "_meta", deserialize_with = "object_or_null")]
    pub meta: Meta<'a>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    pub version: Option<String>,
    #[serde(borrow, rename = "io.modelcontextprotocol/clientCapabilities")]
    pub capabilities: Option<&'a RawValue>,
    #[serde(rename = "io.modelcontextprotocol/logLevel")]
    pub log_level: Option<Level>,
    #[serde(borrow, rename = "progressToken")]
    pub progress_token: Option<&'a RawValue>,
    #[serde(borrow, rename = "toolgate/envelope")]
    pub envelope: Option<&'a RawValue>,
    /// Whether `execute_code` is to say when each of its calls was made.
    #[serde(default, rename = "toolgate/timeline")]
    pub timeline: bool,
    #[serde(borrow)]
    pub traceparent: Option<&'a RawValue>,
    #[serde(borrow)]
    pub tracestate: Option<&'a RawValue>,
    #[serde(borrow)]
    pub baggage: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    id: Option<&'a RawValue>,
    #[serde(borrow, default)]
    method: Cow<'a, str>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    result: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

fn even_if_null<'a, D: Deserializer<'a>>(from: D) -> Result<Option<&'a RawValue>, D::Error> {
    <&RawValue>::deserialize(from).map(Some)
}

/// serde would also read the struct from an array.
fn object_or_null<'a, D: Deserializer<'a>>(from: D) -> Result<Meta<'a>, D::Error> {
    struct Object;
    impl<'a> Visitor<'a> for Object {
        type Value = Meta<'a>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("an object as _meta")
        }

        fn visit_unit<E>(self) -> Result<Meta<'a>, E> {
            Ok(Meta::default())
        }

        fn visit_map<M: MapAccess<'a>>(self, map: M) -> Result<Meta<'a>, M::Error> {
            Meta::deserialize(MapAccessDeserializer::new(map))
        }
    }
    from.deserialize_any(Object)
}

/// A message that cannot be served, with its id if that could be read.
#[derive(Debug)]
pub struct Malformed<'a> {
    pub id: Option<&'a RawValue>,
    pub error: ErrorData,
}

impl<'a> Request<'a> {
    /// `None` for a response.
    pub fn parse(text: &'a [u8]) -> Result<Option<Self>, Malformed<'a>> {
        let invalid = |id, message: &'static str| Malformed {
            id,
            error: ErrorData::invalid_request(message, None),
        };
        let envelope: Envelope = serde_json::from_slice(text).map_err(|error| Malformed {
            id: None,
            error: unreadable(&error),
        })?;
        // serde also reads a struct from an array.
        if !text.trim_ascii_start().starts_with(b"{") {
            return Err(invalid(None, "A message must be a JSON object"));
        }
        let Envelope { id, method, .. } = envelope;
        if method.is_empty() && (envelope.result.is_some() || envelope.error.is_some()) {
            return Ok(None);
        }
        if !id.is_none_or(is_id) {
            return Err(invalid(
                None,
                "id must be a string or a number, of at most 1024 bytes",
            ));
        }
        if envelope.jsonrpc.map(RawValue::get) != Some("\"2.0\"") {
            return Err(invalid(id, "jsonrpc must be \"2.0\""));
        }
        if method.is_empty() {
            return Err(invalid(id, "method is missing"));
        }
        let params = match envelope.params.map(RawValue::get) {
            None | Some("[]") => Ok(Params::default()),
            Some(text) if text.starts_with('{') => {
                serde_json::from_str(text).map_err(|error| format!("Invalid params: {error}"))
            }
            Some(_) => Err("params must be an object".to_owned()),
        };
        let params = params.map_err(|message| Malformed {
            id,
            error: ErrorData::invalid_params(message, None),
        })?;
        Ok(Some(Self { id, method, params }))
    }

    /// The tool, prompt or resource that the request is about.
    pub fn target(&self) -> Option<&str> {
        match &*self.method {
            "tools/call" | "prompts/get" => self.params.name.as_deref(),
            "resources/read" => self.params.uri.as_deref(),
            _ => None,
        }
    }
}

pub fn required<'a, T>(parameter: &'a Option<T>, name: &str) -> Result<&'a T, ErrorData> {
    let missing = || ErrorData::invalid_params(format!("params.{name} is missing"), None);
    parameter.as_ref().ok_or_else(missing)
}

pub fn unreadable(error: &serde_json::Error) -> ErrorData {
    if error.is_data() {
        ErrorData::invalid_request(format!("Not a JSON-RPC message: {error}"), None)
    } else {
        ErrorData::parse_error(format!("Not JSON: {error}"), None)
    }
}

fn is_id(id: &RawValue) -> bool {
    let id = id.get();
    id.len() <= MAX_ID_BYTES && id.starts_with(|c: char| matches!(c, '"' | '-' | '0'..='9'))
}

/// An outgoing message: its own start, a part that many messages share, and its closing braces.
pub type Payload = Chain<Chain<Bytes, Bytes>, Bytes>;

pub fn payload(whole: impl Into<Bytes>) -> Payload {
    whole.into().chain(Bytes::new()).chain(Bytes::new())
}

pub fn to_vec(payload: &Payload) -> Vec<u8> {
    let front = payload.first_ref();
    [&front.first_ref()[..], front.last_ref(), payload.last_ref()].concat()
}

/// Structured content keeps the backend's layout. In JSON, a raw line break is only a space.
pub fn on_one_line(payload: &Payload) -> Vec<u8> {
    let mut line = to_vec(payload);
    for byte in &mut line {
        *byte = if matches!(*byte, b'\n' | b'\r') {
            b' '
        } else {
            *byte
        };
    }
    line
}

pub fn error(id: Option<&RawValue>, error: &ErrorData) -> Payload {
    #[derive(Serialize)]
    struct Failed<'a> {
        jsonrpc: &'static str,
        id: Option<&'a RawValue>,
        error: &'a ErrorData,
    }
    let mut text = Vec::new();
    let jsonrpc = "2.0";
    write(&mut text, &Failed { jsonrpc, id, error });
    payload(text)
}

pub fn write(out: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(out, value).expect("JSON can be written to memory");
}

/// A successful response, written field by field.
pub struct Reply(Vec<u8>);

impl Reply {
    pub fn to(id: &RawValue) -> Self {
        let mut text = Vec::with_capacity(256);
        for part in [r#"{"jsonrpc":"2.0","id":"#, id.get(), r#","result":{"#] {
            text.extend_from_slice(part.as_bytes());
        }
        Self(text)
    }

    /// Starts a field. The caller appends exactly one JSON value.
    pub fn raw(&mut self, key: &'static str) -> &mut Vec<u8> {
        if self.0.last() != Some(&b'{') {
            self.0.push(b',');
        }
        for part in ["\"", key, "\":"] {
            self.0.extend_from_slice(part.as_bytes());
        }
        &mut self.0
    }

    pub fn field(&mut self, key: &'static str, value: &impl Serialize) {
        write(self.raw(key), value);
    }

    pub fn finish(mut self) -> Payload {
        self.0.extend_from_slice(b"}}");
        payload(self.0)
    }

    /// Ends with a field whose JSON is sent without being copied.
    pub fn finish_with(mut self, key: &'static str, json: Bytes) -> Payload {
        self.raw(key);
        Bytes::from(self.0)
            .chain(json)
            .chain(Bytes::from_static(b"}}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn code(text: &str) -> i32 {
        Request::parse(text.as_bytes()).unwrap_err().error.code.0
    }

    #[test]
    fn each_kind_of_malformed_message_has_its_code() {
        assert_eq!(code("{"), -32700);
        assert_eq!(code("7"), -32600);
        assert_eq!(code(r#"["2.0",1,"ping",null,null,null]"#), -32600);
        assert_eq!(code(r#"{"id":1,"method":"ping"}"#), -32600);
        assert_eq!(
            code(r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#),
            -32600
        );
        assert_eq!(
            code(r#"{"jsonrpc":"2.0","id":1,"method":"a","method":"b"}"#),
            -32600
        );
        assert_eq!(
            code(r#"{"jsonrpc":"2.0","id":1,"method":"a","params":{"name":7}}"#),
            -32602
        );
    }

    #[test]
    fn meta_is_an_object_or_null() {
        let with =
            |meta| format!(r#"{{"jsonrpc":"2.0","method":"a","params":{{"_meta":{meta}}}}}"#);
        assert!(Request::parse(with("null").as_bytes()).is_ok());
        let by_position = r#"["2026-07-28",{},null,null,null,false,null,null,null]"#;
        assert_eq!(code(&with(by_position)), -32602);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_reply_echoes_any_id_exactly(
            id in prop_oneof![any::<i64>().prop_map(Value::from), ".{0,40}".prop_map(Value::from)],
            name in ".*",
        ) {
            let text = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": name}}).to_string();
            let request = Request::parse(text.as_bytes()).unwrap().unwrap();
            let mut reply = Reply::to(request.id.unwrap());
            reply.field("name", &request.target());
            let sent = to_vec(&reply.finish_with("tools", Bytes::from_static(b"[]")));
            prop_assert_eq!(
                serde_json::from_slice::<Value>(&sent).unwrap(),
                json!({"jsonrpc": "2.0", "id": id, "result": {"name": name, "tools": []}})
            );
        }

        #[test]
        fn a_damaged_message_is_served_only_if_it_is_still_json(at in 0..60usize, byte in 0..128u8) {
            let mut text = br#"{"jsonrpc":"2.0","id":12,"method":"a","params":{"arguments":{}}}"#.to_vec();
            text[at] = byte;
            match Request::parse(&text) {
                Ok(_) => prop_assert!(serde_json::from_slice::<Value>(&text).is_ok()),
                Err(bad) => {
                    let answer: Value = serde_json::from_slice(&to_vec(&error(bad.id, &bad.error))).unwrap();
                    prop_assert!(answer["error"]["code"].is_i64());
                }
            }
        }
    }
}
