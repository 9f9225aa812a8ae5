use std::collections::HashSet;

use proptest::prelude::*;
use serde_json::{Map, json};
use toolgate_crds::ToolNaming;

use super::*;
use crate::testing::{compile, seeded};

/// The tool of each operation, where `ids` are both the paths and the operation ids.
fn names(ids: &[String], tool_naming: ToolNaming, limit: usize) -> HashMap<String, String> {
    let paths: Map<_, _> = ids
        .iter()
        .map(|id| (format!("/{id}"), json!({"get": {"operationId": id}})))
        .collect();
    let api = compile(&json!({"openapi": "3.1.0", "paths": paths}).to_string()).unwrap();
    let plan = ConfigurationPlanSpec {
        tool_naming,
        max_tool_name_length: Some(limit),
        ..Default::default()
    };
    let catalog = Catalog::new(Arc::new(api), &BundledService::default(), &plan);
    for tool in catalog.tools() {
        assert!(std::ptr::eq(catalog.find(&tool.name).unwrap(), tool));
    }
    let named = |tool: &Tool| (catalog.operation(tool).name.clone(), tool.name.clone());
    catalog.tools().iter().map(named).collect()
}

fn ids() -> impl Strategy<Value = Vec<String>> {
    let id = prop_oneof!["[abA_/é-]{1,4}", "(ab[./_]){20}[ab]"];
    prop::collection::btree_set(id, 1..12).prop_map(Vec::from_iter)
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn names_are_safe_and_unique(ids in ids(), limit in 16..=64usize) {
        for naming in [ToolNaming::Path, ToolNaming::OperationId] {
            let names = names(&ids, naming, limit);
            prop_assert_eq!(names.values().collect::<HashSet<_>>().len(), ids.len());
            prop_assert!(names.values().all(|name| text::is_safe(name, &['-'], limit)), "{names:?}");
        }
    }

    #[test]
    fn names_survive_reordering_and_unrelated_operations(ids in ids(), limit in 16..=64usize) {
        let before = names(&ids, ToolNaming::OperationId, limit);
        let more: Vec<_> = ids.into_iter().chain(["other".into(), "z".repeat(80)]).rev().collect();
        let after = names(&more, ToolNaming::OperationId, limit);
        prop_assert!(before.iter().all(|(operation, name)| after[operation] == *name));
    }

    #[test]
    fn patterns_match_as_a_regular_expression_would(pattern in "[ab*]{0,6}", name in "[ab]{0,6}") {
        let regex = json!({"pattern": format!("^{}$", pattern.replace('*', ".*"))});
        prop_assert_eq!(selection::matches(&pattern, &name), jsonschema::is_valid(&regex, &json!(name)));
    }
}
