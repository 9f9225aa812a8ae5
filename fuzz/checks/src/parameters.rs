//! Any value, sent in every style, arrives as itself and changes nothing around it.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};
use toolgate_catalog::{BackendRequest, Catalog, Format, Reading};
use toolgate_crds::SchemaDialect;
use url::{Url, form_urlencoded};

use crate::description::{catalog, compile, is_sendable};

const STYLES: [(&str, &[&str]); 4] = [
    ("path", &["simple", "label", "matrix"]),
    (
        "query",
        &["form", "spaceDelimited", "pipeDelimited", "deepObject"],
    ),
    ("header", &["simple"]),
    ("cookie", &["form"]),
];
const BODIES: [(&str, &str); 3] = [
    ("json", "application/json"),
    ("form", "application/x-www-form-urlencoded"),
    ("multipart", "multipart/form-data"),
];

static CATALOGS: LazyLock<[Catalog; 3]> = LazyLock::new(|| {
    let graphql = include_str!("../../seeds/graphql/shop.graphql");
    let grpc = include_str!("../../seeds/grpc/shop.proto");
    [&every_style().to_string(), graphql, grpc].map(|text| {
        let api = compile(text.as_bytes()).expect("a good description");
        assert_eq!(api.skipped, []);
        catalog(api, SchemaDialect::Portable)
    })
});

/// Operations at `/PLACE/STYLE/...`, each with the one argument `v`, of any type.
fn every_style() -> Value {
    let mut paths = Map::new();
    for (place, styles) in STYLES {
        for (style, explode) in styles
            .iter()
            .flat_map(|style| [(style, false), (style, true)])
        {
            let parameter = json!({"name": "v", "in": place, "schema": {}, "style": style,
                "explode": explode, "allowReserved": explode && place == "query"});
            let value = if place == "path" { "{v}" } else { "v" };
            let path = format!("/{place}/{style}/{explode}/{value}/end");
            paths.insert(path, json!({"get": {"parameters": [parameter]}}));
        }
    }
    for (place, media_type) in BODIES {
        let content = json!({media_type: {"schema": {"properties": {"v": {}}}}});
        let operation = json!({"post": {"requestBody": {"content": content}}});
        paths.insert(format!("/{place}/form/false/v/end"), operation);
    }
    json!({"openapi": "3.1.0", "paths": paths})
}

pub fn parameters(input: &[u8]) {
    let text = || String::from_utf8_lossy(input).into();
    let value: Value = serde_json::from_slice(input).unwrap_or_else(|_| text());
    let [openapi, graphql, grpc] = &*CATALOGS;
    for tool in openapi.tools() {
        if let Ok(request) = openapi.request(tool, json!({"v": value})) {
            arrives(&value, &request, &is_sendable(&request, Format::OpenApi));
        }
    }
    for tool in graphql.tools() {
        if let Ok(request) = graphql.request(tool, value.clone()) {
            is_sendable(&request, Format::GraphQl);
        }
    }
    if let Some(once) = echoed(grpc, value) {
        match echoed(grpc, once.clone()) {
            Some(twice) => assert_eq!(twice, once),
            None => assert!(may_have_lost_digits(&once), "{once}"),
        }
    }
}

/// A `Struct` holds each number as a double. As an argument, so large a one may be refused.
fn may_have_lost_digits(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_f64().is_some_and(|n| n.abs() >= 2f64.powi(53)),
        Value::Array(items) => items.iter().any(may_have_lost_digits),
        Value::Object(members) => members.values().any(may_have_lost_digits),
        _ => false,
    }
}

fn arrives(value: &Value, request: &BackendRequest, url: &Url) {
    let segments: Vec<_> = url.path().split('/').collect();
    let ["", "base", place, style, explode, segment, "end"] = segments[..] else {
        panic!("the path has changed: {url}");
    };
    assert!(place == "query" || url.query().is_none(), "{url}");
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let header = |name| request.headers.get(name).map(|value| value.as_bytes());
    let pairs: Vec<(String, String)> = match place {
        "json" => {
            let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
            return assert_eq!(&body["v"], value);
        }
        "multipart" => return has_only_its_own_parts(request),
        "path" => {
            let prefix = match style {
                "label" => ".",
                "matrix" => ";v=",
                _ => "",
            };
            vec![("v".into(), decoded(segment).replacen(prefix, "", 1))]
        }
        "header" => {
            let text = String::from_utf8_lossy(header("v").unwrap_or_default());
            vec![("v".into(), text.into())]
        }
        "cookie" => {
            let text = str::from_utf8(header("cookie").unwrap_or_default()).expect("ASCII");
            let pairs = text
                .split_terminator(';')
                .map(|pair| pair.trim().split_once('='));
            let pairs = pairs.map(|pair| pair.expect("a name and a value"));
            pairs
                .map(|(name, text)| (decoded(name), decoded(text)))
                .collect()
        }
        "query" => url.query_pairs().into_owned().collect(),
        _ => form_urlencoded::parse(&request.body).into_owned().collect(),
    };
    let spreads = explode == "true" && style != "deepObject";
    for (name, _) in &pairs {
        let is_own = name == "v" || name.starts_with("v[") && style == "deepObject";
        let is_member = spreads && value.get(name).is_some();
        assert!(
            is_own || is_member,
            "{name:?} is no name of {value}: {request:?}"
        );
    }
    if let Value::String(text) = value {
        assert_eq!(pairs, [("v".into(), text.clone())], "{request:?}");
    }
}

fn has_only_its_own_parts(request: &BackendRequest) {
    let Some(media_type) = request.headers.get("content-type") else {
        return assert!(request.body.is_empty());
    };
    let boundary = media_type
        .to_str()
        .ok()
        .and_then(|text| text.split_once("boundary="));
    let body = String::from_utf8_lossy(&request.body);
    let parts: Vec<_> = body
        .split(&format!("--{}", boundary.expect("a boundary").1))
        .collect();
    let ["", parts @ .., "--\r\n"] = &parts[..] else {
        panic!("the parts are not framed: {body}");
    };
    for part in parts {
        let (head, _) = part.split_once("\r\n\r\n").expect("a head");
        assert!(head.starts_with("\r\nContent-Disposition: form-data; name=\"v\""));
        assert!(head.matches('\n').count() <= 2, "{head}");
    }
}

/// What a caller gets from a gRPC server that answers with the request.
fn echoed(grpc: &Catalog, arguments: Value) -> Option<Value> {
    let tool = grpc.find("Echo").expect("a method");
    let request = grpc.request(tool, arguments).ok()?;
    let response = http::Response::builder().header("grpc-status", "0");
    let reading = Reading {
        max_bytes: usize::MAX,
        stopped_by: None,
    };
    let answer = grpc.answer(
        tool,
        response.body(request.body).expect("a response"),
        reading,
    );
    assert_eq!(answer.failure, None);
    Some(serde_json::from_slice(answer.response.body()).expect("JSON"))
}
