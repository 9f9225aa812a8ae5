use apollo_compiler::{ExecutableDocument, Schema};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{
    Catalog,
    testing::{catalog, compile, seeded},
};

const SCHEMA: &str = r#"
    type Query implements Node { id: ID! secret: String node(id: ID): Node pet: Pet all: [Any] }
    interface Node { id: ID! secret: String }
    union Any = Query | Pet | Toy
    type Pet implements Node {
        id: ID! secret: String name: String! root: Query toy: Toy toys(like: String): [Toy]
    }
    type Toy { name: String owner: Pet old: Int @deprecated price(in: String!): Int }
"#;

fn body(catalog: &Catalog, tool: &str, arguments: Value) -> Result<Value, String> {
    let request = catalog.request(catalog.find(tool).unwrap(), arguments);
    Ok(serde_json::from_slice(&request.map_err(|e| e.to_string())?.body).unwrap())
}

fn query(catalog: &Catalog, tool: &str) -> String {
    let body = body(catalog, tool, json!({})).unwrap();
    body["query"].as_str().unwrap().replace(" }", "}")
}

#[test]
fn the_default_selection_stops_at_a_repeated_type_and_leaves_out_what_needs_asking() {
    assert_eq!(
        query(&catalog(SCHEMA), "pet"),
        "query pet{pet{id secret name toy{name owner{id secret name}}}}"
    );
}

#[test]
fn fields_of_one_name_and_two_types_get_an_alias() {
    let query = query(&catalog(SCHEMA), "all");
    assert!(query.contains("...on Pet{id secret name "), "{query}");
    assert!(query.contains("...on Toy{Toy_name:name "), "{query}");
}

#[test]
fn an_interface_that_the_root_implements_gives_only_its_id() {
    let query = query(&catalog(SCHEMA), "node");
    assert!(
        query.starts_with("query node{node{__typename id ...on Pet{secret"),
        "{query}"
    );
}

#[test]
fn the_default_selection_of_a_dense_schema_is_bounded() {
    let links: String = (0..60).map(|n| format!("t{n}: T{n} ")).collect();
    let types: String = (0..60)
        .map(|n| format!("type T{n} {{ id: ID a: Int {links} }}"))
        .collect();
    let query = query(&catalog(&format!("type Query {{ t: T0 }} {types}")), "t");
    assert!(query.split([' ', '{']).count() < 260, "{query}");
}

#[test]
fn a_field_of_an_undefined_type_is_skipped_alone() {
    let api = compile("type Query { a: Int b: Gone c(x: Gone): Int }").unwrap();
    assert_eq!((api.operations.len(), api.skipped.len()), (1, 2));
    assert!(api.skipped[0].reason.contains("Gone"));
}

#[test]
fn deep_nesting_is_refused_with_its_line() {
    let deep = format!(
        "type Query {{\n a: {}Int{} }}",
        "[".repeat(9000),
        "]".repeat(9000)
    );
    assert!(compile(&deep).unwrap_err().to_string().contains("line 2"));
}

#[test]
fn whatever_fields_are_named_the_query_is_valid_and_holds_no_value_and_no_root_field() {
    let catalog = catalog(SCHEMA);
    let schema = Schema::parse_and_validate(SCHEMA, "").unwrap();
    let leaves = [
        "id",
        "secret",
        "x:secret",
        "name",
        "toy",
        "root",
        "__typename",
        "__schema",
        "toys(like:\"VALUE\")",
        "price(in:\"VALUE\")",
        "}",
        "{",
        "} pet {",
        "#",
        "...F",
        "id@skip(if:true)",
    ];
    let openers = [
        "root",
        "toy",
        "owner",
        "toys",
        "...",
        "...on Query",
        "...on Node",
        "...on Pet",
    ];
    let fields = prop::sample::select(leaves.to_vec())
        .prop_map(String::from)
        .prop_recursive(3, 8, 3, move |inner| {
            (
                prop::sample::select(openers.to_vec()),
                prop::collection::vec(inner, 1..3),
            )
                .prop_map(|(opener, inner)| format!("{opener}{{{}}}", inner.join(" ")))
        });
    let tools = prop::sample::select(vec!["pet", "node", "all"]);
    let accepted = std::cell::Cell::new(0);
    proptest!(seeded(1500), |(tool in tools, fields in fields)| {
        if let Ok(body) = body(&catalog, tool, json!({"__fields": fields})) {
            accepted.set(accepted.get() + 1);
            let query = body["query"].as_str().unwrap();
            prop_assert!(!query.contains("VALUE"));
            let document = ExecutableDocument::parse_and_validate(&schema, query, "").unwrap();
            let operation = document.operations.get(None).unwrap();
            let may_be_root = |parent: &str, name: &str| {
                name != "__typename" && (parent == "Query" || parent == "Node" && name != "id")
            };
            prop_assert_eq!(operation.selection_set.selections.len(), 1);
            let mut sets: Vec<_> = operation.selection_set.fields().map(|f| &f.selection_set).collect();
            while let Some(set) = sets.pop() {
                prop_assert!(!set.fields().any(|field| may_be_root(&set.ty, &field.name)), "{}", query);
                sets.extend(set.fields().map(|field| &field.selection_set));
                let fragments = set.selections.iter().filter_map(|s| s.as_inline_fragment());
                sets.extend(fragments.map(|fragment| &fragment.selection_set));
            }
        }
    });
    assert!(accepted.get() > 50);
}

#[test]
fn a_credential_is_selected_unasked_only_where_it_is_the_point() {
    let others: String = (0..9).map(|n| format!("f{n}: Int ")).collect();
    let catalog = catalog(&format!(
        "type Query {{ repo: Repo login: Session }} type Session {{ token: String }}
         type Repo {{ cloneToken: String {others} }}"
    ));
    assert!(!query(&catalog, "repo").contains("cloneToken"));
    assert!(query(&catalog, "login").contains("token"));
}
