//! A description of any format is refused, or gives tools that clients accept and can call.

use std::{collections::HashSet, sync::Arc};

use bytes::Bytes;
use futures_util::FutureExt;
use oxc::span::SourceType;
use serde_json::{Value, json};
use toolgate_catalog::{
    Api, BackendRequest, BundledService, Catalog, Declarations, Description, DescriptionError,
    Format, LoadError, Loader, SearchIndex, Tool,
};
use toolgate_crds::{ConfigurationPlanSpec, SchemaDialect};
use url::Url;

use crate::script::parses;

const ENTRY: &str = "inline:///api";

struct OneDocument<'a>(&'a [u8]);

impl Loader for OneDocument<'_> {
    async fn load(&self, url: &Url) -> Result<Bytes, LoadError> {
        match url.as_str() {
            ENTRY => Ok(Bytes::copy_from_slice(self.0)),
            _ => Err(LoadError::NotFound("there is no other document".into())),
        }
    }
}

pub fn compile(text: &[u8]) -> Result<Arc<Api>, DescriptionError> {
    let entry = Url::parse(ENTRY).expect("a URL");
    let gathered = Description::gather(&entry, &OneDocument(text)).now_or_never();
    let description = gathered.expect("nothing waits")?;
    let stored = Description::from_bytes(&description.to_bytes());
    assert_eq!(stored.as_ref(), Ok(&description));
    Api::compile(&description).map(Arc::new)
}

pub fn catalog(api: Arc<Api>, schema_dialect: SchemaDialect) -> Catalog {
    let plan = ConfigurationPlanSpec {
        schema_dialect,
        ..ConfigurationPlanSpec::default()
    };
    Catalog::new(api, &BundledService::default(), &plan)
}

pub fn description(input: &[u8]) {
    let Ok(api) = compile(input) else { return };
    let dialect = [SchemaDialect::Portable, SchemaDialect::Full][input.len() % 2];
    let catalog = catalog(api, dialect);
    let mut names = HashSet::new();
    for tool in catalog.tools() {
        let name = &tool.name;
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        assert!((1..=64).contains(&name.len()) && name.chars().all(is_allowed));
        assert!(names.insert(name), "two tools are called {name}");
        assert_eq!(catalog.find(name).map(|found| &found.name), Some(name));
        assert!(!catalog.description(tool).is_empty());

        let schema = catalog.input_schema(tool);
        for schema in [&schema, &catalog.output_schema(tool)] {
            assert_eq!(schema["type"], "object");
            if let Err(fault) = jsonschema::draft202012::meta::validate(schema) {
                panic!("{name} has an invalid schema: {fault}\n{schema}");
            }
        }
        for arguments in [json!({}), sample(&schema, &schema, 4)] {
            if let Ok(request) = catalog.request(tool, arguments) {
                is_sendable(&request, catalog.api().format);
            }
        }
    }
    // Both take longer than all of the above.
    match input.len() / 2 % 4 {
        0 => drop(SearchIndex::new(&catalog).search("list items")),
        1 => declares_typescript(&catalog),
        _ => {}
    }
}

/// No text of the description ends a comment or a string.
fn declares_typescript(catalog: &Catalog) {
    let tools: Vec<&Tool> = catalog.tools().iter().collect();
    let text = Declarations::new(catalog).of(&tools, &[], None);
    parses(&text.expect("no type is named"), SourceType::d_ts());
}

/// The request stays below the backend's base URL, and a GraphQL document parses.
pub fn is_sendable(request: &BackendRequest, format: Format) -> Url {
    let address = format!("http://backend.test/base{}", request.path_and_query);
    let uri: http::Uri = address.parse().expect(&address);
    let url = Url::parse(&address).expect(&address);
    let stays = url.path() == "/base" || url.path().starts_with("/base/");
    assert!(stays && url.fragment().is_none(), "{address}");
    let depth = |path: &str| path.split('/').count();
    assert_eq!(depth(url.path()), depth(uri.path()), "{address}");
    if format == Format::GraphQl {
        let body: Value = serde_json::from_slice(&request.body).expect("JSON");
        let query = body["query"].as_str().expect("a query");
        let document = apollo_compiler::ast::Document::parse(query, "query").expect(query);
        let mut definitions = document.definitions.iter();
        assert!(definitions.any(|one| one.as_operation_definition().is_some()));
        assert!(!definitions.any(|one| one.as_operation_definition().is_some()));
    }
    url
}

/// A value that has every field, and often fits.
fn sample(schema: &Value, root: &Value, depth: usize) -> Value {
    let Some(depth) = depth.checked_sub(1) else {
        return json!({});
    };
    let referred = (schema["$ref"].as_str()).map(|to| root.pointer(&to[1..]).expect(to));
    if let Some(inner) = referred.or(schema["anyOf"].get(0)) {
        return sample(inner, root, depth);
    }
    if let Some(listed) = schema["enum"].get(0) {
        return listed.clone();
    }
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("object") => (schema["properties"].as_object().into_iter().flatten())
            .map(|(name, property)| (name, sample(property, root, depth)))
            .collect(),
        Some("array") => json!([sample(&schema["items"], root, depth)]),
        Some("integer" | "number") => json!(1),
        Some("boolean") => json!(true),
        _ => json!("1234"),
    }
}
