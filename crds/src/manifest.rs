//! The CRDs as YAML.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{
    ArtifactKind, ConfigurationPlan, Exposition, GatewayGroup, SecretSource, Service,
    artifact::AnyArtifact,
};

/// Every CRD, as a YAML stream.
pub fn crds_yaml() -> String {
    crds()
        .map(|crd| serde_saphyr::to_string(&crd).expect("JSON can be written as YAML"))
        .collect::<Vec<_>>()
        .join("---\n")
}

/// Every CRD.
pub fn crds() -> impl Iterator<Item = Value> {
    let own = [
        Service::crd(),
        ConfigurationPlan::crd(),
        Exposition::crd(),
        GatewayGroup::crd(),
        SecretSource::crd(),
    ];
    let artifacts = ArtifactKind::ALL.map(artifact);
    own.map(complete).into_iter().chain(artifacts)
}

/// Cuts the CRD of one kind out of the one that has the fields of all five.
fn artifact(kind: ArtifactKind) -> Value {
    let (short_name, description) = match kind {
        ArtifactKind::CustomTools => ("customtools", "Tools that are built on those of a Service."),
        ArtifactKind::ToolsOutputFilters => ("tof", "What callers see of the answers of tools."),
        ArtifactKind::Prompts => ("prompts", "Prompts that the endpoints of a Service offer."),
        ArtifactKind::Resources => ("res", "Resources that the endpoints of a Service offer."),
        ArtifactKind::Skills => ("skills", "Skills that the endpoints of a Service offer."),
    };
    let mut crd = complete(AnyArtifact::crd());
    let resource = kind.resource();
    crd["metadata"]["name"] = format!("{}.{}", resource.plural, resource.group).into();
    let names = &mut crd["spec"]["names"];
    names["kind"] = kind.name().into();
    names["plural"] = json!(resource.plural);
    names["singular"] = json!(resource.plural);
    names["shortNames"] = json!([short_name]);

    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["title"] = kind.name().into();
    schema["description"] = description.into();
    let fields = &mut schema["properties"]["spec"]["properties"];
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|field, _| kind.has_field(field));
    }
    if kind == ArtifactKind::CustomTools {
        // CEL rules cannot see fields of several types, which `access` and `scopes` are.
        let tool = &mut fields["customTools"]["additionalProperties"];
        tool["oneOf"] = ["tool", "script", "handler"]
            .map(|body| json!({"required": [body]}))
            .into();
        tool["anyOf"] = json!([
            {"required": ["access", "scopes"]},
            {"not": {"required": ["handler"]}},
        ]);
    }
    crd
}

/// Adds what all kinds have in common.
fn complete(crd: CustomResourceDefinition) -> Value {
    let mut crd = json!(crd);
    crd["spec"]["names"]["categories"] = json!(["toolgate"]);
    let version = &mut crd["spec"]["versions"][0];

    let ready = r#".status.conditions[?(@.type=="Ready")].status"#;
    let mut columns = vec![json!({"name": "Ready", "type": "string", "jsonPath": ready})];
    let own = version["additionalPrinterColumns"].as_array();
    columns.extend(own.into_iter().flatten().cloned());
    columns.extend([
        json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
        json!({"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1}),
    ]);
    version["additionalPrinterColumns"] = columns.into();

    let schema = &mut version["schema"]["openAPIV3Schema"];
    let status = &mut schema["properties"]["status"];
    // Flux and Helm take a resource that has no status for ready.
    status["default"] = json!({"observedGeneration": -1});
    if status["description"].is_null() {
        status["description"] = "What the operator made of the resource.".into();
    }
    tidy(schema);
    crd
}

/// Turns what schemars writes into what the API server takes without a warning.
fn tidy(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    // Without `nullable`, the API server drops a null, so that CEL's `has` agrees with serde.
    schema.shift_remove("nullable");
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if schema.get("additionalProperties") == Some(&Value::Bool(false)) {
        schema.shift_remove("additionalProperties");
    }
    if let Some(format) = schema.get_mut("format").filter(|f| *f != "double") {
        *format = if format == "uint32" { "int32" } else { "int64" }.into();
    }
    for bound in ["minimum", "maximum"] {
        // Written as 1.0, a bound differs from the 1 that the API server gives back.
        if let Some(number) = schema.get(bound).and_then(Value::as_f64) {
            schema[bound] = (number as i64).into();
        }
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(tidy);
    }
    if let Some(Value::Object(entry)) = schema.get_mut("additionalProperties") {
        // Dropping a null here would drop its key.
        let nullable = entry.get("nullable").cloned();
        let entry = &mut schema["additionalProperties"];
        tidy(entry);
        if let Some(nullable) = nullable {
            entry["nullable"] = nullable;
        }
    }
    schema.get_mut("items").into_iter().for_each(tidy);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_yaml_is_current() {
        let committed = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/crds.yaml"));
        assert!(
            committed.is_ok_and(|text| text == crds_yaml()),
            "crds/crds.yaml is stale: run `make manifests`"
        );
    }

    fn assert_described(path: &str, schema: &Value) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}.{name}");
            assert!(field["description"].is_string(), "{path} is not described");
            assert_described(&path, field);
            assert_described(&path, &field["items"]);
            assert_described(&path, &field["additionalProperties"]);
        }
    }

    #[test]
    fn every_field_is_described() {
        for crd in crds() {
            let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
            assert_described(&crd["spec"]["names"]["kind"].to_string(), schema);
        }
    }

    #[test]
    fn debug_output_holds_no_secret() {
        let source: crate::SecretSourceSpec = serde_saphyr::from_str(
            "secrets: [{name: a, token: hush, password: hush, oauth2ClientConfiguration: {clientId: a, clientSecret: hush}}]",
        )
        .unwrap();
        assert!(!format!("{source:?}").contains("hush"));
    }

    #[test]
    fn an_unquoted_version_keeps_its_digits() {
        let service: crate::ServiceRef =
            serde_saphyr::from_str("{name: a, version: 1.10}").unwrap();
        assert_eq!(service.version.as_deref(), Some("1.10"));
    }
}
