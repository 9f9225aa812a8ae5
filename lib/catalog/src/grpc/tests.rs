use proptest::prelude::*;
use prost_reflect::{
    DescriptorPool, DynamicMessage, MessageDescriptor,
    prost::encoding::{bytes, uint64},
};
use protox::file::File;
use serde_json::{Value, json};

use super::json::{Error, Writer};
use crate::{
    Api,
    testing::{compile, gather, seeded},
};

const EVERYTHING: &str = r#"
    syntax = "proto3";
    import "google/protobuf/any.proto";
    import "google/protobuf/struct.proto";
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/wrappers.proto";
    enum Colour { NONE = 0; RED = 1; }
    message All {
        int32 a_b = 1; sint32 c = 2; sint64 d = 3; uint64 e = 4; int64 f = 5; bool g = 6;
        Colour colour = 7; optional uint32 h = 8; repeated sint64 many = 9;
        oneof choice { int32 number = 10; string text = 11; All nested = 12; }
        string i = 13; bytes j = 14; All k = 15; repeated All l = 16; map<int32, string> m = 17;
        google.protobuf.Int64Value n = 18; google.protobuf.Any any = 19;
        double o = 20; float p = 21; sfixed64 q = 22; sfixed32 r = 23; repeated fixed32 s = 24;
        google.protobuf.Struct t = 25; google.protobuf.Timestamp u = 26; map<string, All> v = 27;
    }
"#;

fn message(source: &str) -> MessageDescriptor {
    let mut pool = DescriptorPool::global();
    let file = File::from_source("all.proto", source).unwrap();
    pool.add_file_descriptor_proto(file.into()).unwrap();
    pool.get_message_by_name("All").unwrap()
}

fn json(message: &MessageDescriptor, bytes: &[u8]) -> Result<Value, Error> {
    let mut writer = Writer::new(0, 1 << 20);
    writer.write(message, bytes)?;
    Ok(serde_json::from_slice(&writer.out).unwrap())
}

fn delimited(number: u32, value: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut record = Vec::new();
    bytes::encode(number, &value.into(), &mut record);
    record
}

fn varint(number: u32, value: u64) -> Vec<u8> {
    let mut record = Vec::new();
    uint64::encode(number, &value, &mut record);
    record
}

/// Valid encodings of `All`, with fields in any order and repeated at will.
fn encodings() -> impl Strategy<Value = Vec<u8>> {
    let number = || prop_oneof![0..3_u64, any::<u64>()];
    let key =
        |number: u8, wire_type: u8| vec![0x80 | (number << 3 & 0x7f) | wire_type, number >> 4];
    let record = prop_oneof![
        6 => (1..=10_u32, number()).prop_map(|(field, value)| varint(field, value)),
        1 => number().prop_map(|value| varint(99, value)),
        1 => prop::collection::vec(0..128_u8, 0..3).prop_map(|packed| delimited(9, packed)),
        2 => (prop::sample::select(vec![11, 13, 14]), "[a\"\né]{0,3}").prop_map(|(f, text)| delimited(f, text)),
        1 => (0..3_u64, "[ab]?").prop_map(|(k, v)| delimited(17, [varint(1, k), delimited(2, v)].concat())),
        1 => number().prop_map(|value| delimited(18, varint(1, value))),
        1 => (prop::sample::select(vec![20, 22]), 1..=u64::MAX).prop_map(move |(f, n)| [&key(f, 1)[..], &n.to_le_bytes()].concat()),
        1 => (prop::sample::select(vec![21, 23, 24]), 1..=u32::MAX).prop_map(move |(f, n)| [&key(f, 5)[..], &n.to_le_bytes()].concat()),
        1 => (0..1_u64 << 33).prop_map(|seconds| delimited(26, varint(1, seconds))),
    ];
    let join =
        |records| prop::collection::vec(records, 0..8).prop_map(|all: Vec<Vec<u8>>| all.concat());
    join(record.boxed()).prop_recursive(3, 24, 4, move |inner| {
        let nested = (prop::sample::select(vec![12, 15, 16]), inner.clone());
        let entry = inner
            .clone()
            .prop_map(|all| delimited(27, delimited(2, all)));
        join(
            prop_oneof![
                inner,
                entry,
                nested.prop_map(|(field, all)| delimited(field, all))
            ]
            .boxed(),
        )
    })
}

#[test]
fn answers_read_as_the_library_reads_them() {
    let all = message(EVERYTHING);
    proptest!(seeded(400), |(bytes in encodings())| {
        let decoded = DynamicMessage::decode(all.clone(), &bytes[..]).unwrap();
        let expected: Value = serde_json::from_str(&serde_json::to_string(&decoded).unwrap()).unwrap();
        prop_assert_eq!(json(&all, &bytes).unwrap(), expected);
    });
}

#[test]
fn damaged_bytes_give_json_or_an_error() {
    let all = message(EVERYTHING);
    proptest!(seeded(600), |(mut bytes in encodings(), at: prop::sample::Index, byte: u8)| {
        bytes.insert(at.index(bytes.len() + 1), byte);
        prop_assert!(json(&all, &bytes).map_or(true, |json| json.is_object()));
    });
}

#[test]
fn groups_extensions_and_set_defaults_of_proto2_are_kept() {
    let all = message(
        "message All { optional int32 a = 1; optional group G = 2 { optional int32 b = 3; }
         extensions 9; } extend All { optional bool more = 9; }",
    );
    let bytes = [
        varint(1, 0),
        vec![0x13],
        varint(3, 7),
        vec![0x14],
        varint(9, 1),
    ]
    .concat();
    assert_eq!(
        json(&all, &bytes).unwrap(),
        json!({"a": 0, "g": {"b": 7}, "[more]": true})
    );
}

#[test]
fn an_any_of_an_unknown_type_is_kept_and_endless_ones_are_refused() {
    let all = message(EVERYTHING);
    let any = |name: &str, value: Vec<u8>| [delimited(1, name), delimited(2, value)].concat();
    assert_eq!(
        json(&all, &delimited(19, any("x/Other", vec![8, 1]))).unwrap(),
        json!({"any": {"@type": "x/Other", "value": "CAE="}})
    );
    let deep = (0..2000).fold(Vec::new(), |inner, _| any("x/google.protobuf.Any", inner));
    assert!(matches!(
        json(&all, &delimited(19, deep)),
        Err(Error::TooDeep)
    ));
}

#[test]
fn the_size_limit_holds_for_the_json() {
    let many = delimited(9, vec![1; 300_000]);
    assert!(matches!(
        json(&message(EVERYTHING), &many),
        Err(Error::TooLarge(_))
    ));
}

#[test]
fn deep_nesting_is_refused_even_between_misleading_comments() {
    let deep = "message A { /* } */ // }\n option x = \"}\";".repeat(9000);
    let error = compile(&deep).unwrap_err().to_string();
    assert!(error.contains("line 33 is nested"), "{error}");
}

#[test]
fn a_file_of_imports_offers_their_services_under_distinct_names() {
    let service = |package| {
        format!(
            "syntax = 'proto3'; package {package}; message M {{}} service S {{ rpc Get(M) returns (M); }}"
        )
    };
    let description = gather(&[
        (
            "file:///all/all.proto",
            "import 'a/s.proto'; import 'b/s.proto';",
        ),
        ("file:///a/s.proto", &service("x.a.v1")),
        ("file:///all/b/s.proto", &service("b")),
    ]);
    let api = Api::compile(&description.unwrap()).unwrap();
    let names: Vec<_> = api.operations.iter().map(|o| o.name.as_str()).collect();
    assert_eq!(names, ["x.a.v1.S.Get", "b.S.Get"]);
    assert_eq!(api.version.as_deref(), Some("v1"));
}

#[test]
fn an_import_cannot_leave_its_root() {
    let error = gather(&[
        ("file:///a/b.proto", "import '../c.proto';"),
        ("file:///c.proto", ""),
    ]);
    assert!(
        error
            .unwrap_err()
            .to_string()
            .contains("invalid import path")
    );
}

#[test]
fn an_edition_is_read_unless_it_delimits_messages() {
    let source = |option: &str| {
        format!(
            "// Notes.\nedition = \"2023\";\noption features.field_presence = IMPLICIT;
             enum E {{ option features.enum_type = CLOSED; ONE = 1; }}
             message M {{ E e = 1; M m = 2 [{option}]; }} service S {{ rpc Get(M) returns (M); }}"
        )
    };
    assert!(compile(&source("features.field_presence = EXPLICIT")).is_ok());
    let refusal = |option| compile(&source(option)).unwrap_err().to_string();
    assert!(refusal("features.message_encoding = DELIMITED").contains("M.m"));
    assert!(refusal("unknown = 1").contains("line 5"));
}
