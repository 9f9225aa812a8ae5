//! What a proxy reads from its Secrets: a bundle, or a stored description.

use std::sync::{Arc, LazyLock};

use toolgate_catalog::{Api, Bundle, Description, Endpoint, Reach};

use crate::description::compile;

const SECRET: &str = "s3cr3t-of-the-backend";

static API: LazyLock<Arc<Api>> = LazyLock::new(|| {
    let text = br#"{"openapi": "3.1.0", "paths": {"/pets": {"get": {"tags": ["pets"]}},
        "/pets/{id}": {"get": {}, "delete": {"operationId": "dropPet"}}}}"#;
    compile(text).expect("a good description")
});

pub fn bundle(input: &[u8]) {
    if let Ok(description) = Description::from_bytes(input) {
        let stored = Description::from_bytes(&description.to_bytes());
        assert_eq!(stored.as_ref(), Ok(&description));
        Api::compile(&description).ok();
    }
    if let Ok(bundle) = serde_json::from_slice(input) {
        settles(&bundle);
        if !String::from_utf8_lossy(input).contains(SECRET) {
            compiles_or_says_why(bundle);
        }
    }
}

/// Otherwise the operator would never find its Secret up to date.
fn settles(bundle: &Bundle) {
    let stored = serde_json::to_string(bundle).expect("plain data serialises");
    assert_eq!(
        &serde_json::from_str::<Bundle>(&stored).expect(&stored),
        bundle
    );
}

fn compiles_or_says_why(mut bundle: Bundle) {
    if let Some(token) = (bundle.credential.as_mut()).and_then(|it| it.token.as_mut()) {
        *token = serde_json::from_value(SECRET.into()).expect("any text will do");
    }
    let mut shown = format!("{bundle:?}");
    match Endpoint::compile(&bundle, API.clone(), Reach::Public) {
        Ok(endpoint) => {
            for tool in endpoint.listed() {
                let definition = endpoint.definition(tool);
                assert_eq!(definition["inputSchema"]["type"], "object");
                assert_eq!(
                    endpoint.catalog.find(&tool.name).map(|it| &it.name),
                    Some(&tool.name)
                );
                shown += &definition.to_string();
            }
        }
        Err(fault) => {
            assert!(!fault.cause.is_empty());
            shown += &fault.to_string();
        }
    }
    assert!(!shown.contains(SECRET), "{shown}");
}
