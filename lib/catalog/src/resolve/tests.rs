use k8s_openapi::api::core::v1::Secret;
use serde::de::DeserializeOwned;

use super::*;

fn object<T: DeserializeOwned>(name: &str, rest: &str) -> (String, T) {
    let yaml = format!("{{metadata: {{name: {name}}}, {rest}}}");
    (name.to_owned(), serde_saphyr::from_str(&yaml).unwrap())
}

fn secret(name: &str, rest: &str) -> (String, Data) {
    let (name, secret) = object::<Secret>(name, rest);
    (name, secret.into())
}

/// Two versions of one API, and an Exposition of a plan that has these further fields.
fn shop(plan: &str) -> Namespace {
    let plan = format!("spec: {{backendEndpoint: 'http://shop', {plan}}}");
    Namespace {
        services: [
            object("a", "spec: {name: shop, url: a.yaml}"),
            object("b", "spec: {name: shop, url: b.yaml, version: 2}"),
        ]
        .into(),
        plans: [object("plan", &plan)].into(),
        expositions: [object("shop", "spec: {configurationPlan: plan}")].into(),
        secret_sources: [object(
            "source",
            "spec: {secrets: [{name: backend, valuesFrom: {secretRef: values, tokenKey: token}}]}",
        )]
        .into(),
        secrets: [secret(
            "values",
            r#"stringData: {token: "hush\n", empty: ""}"#,
        )]
        .into(),
        ..Namespace::default()
    }
}

fn bundle(namespace: &Namespace) -> Result<Bundle, Problem> {
    let described = |digest: &str| Described {
        digest: digest.into(),
        version: Some("1".into()),
    };
    let descriptions = ["a", "b"]
        .map(|name| (name.to_owned(), described(name)))
        .into();
    let draft = Resolver::new(namespace).plan(&namespace.plans["plan"], &descriptions)?;
    Resolver::expose(&namespace.expositions["shop"], "org", &draft.bundle)
}

#[test]
fn a_version_is_the_services_own_before_the_descriptions() {
    let digest = |service| bundle(&shop(service)).map(|bundle| bundle.description);
    assert_eq!(digest("service: {name: shop, version: 1}").unwrap(), "a");
    assert_eq!(digest("service: {name: shop, version: 2}").unwrap(), "b");
    assert_eq!(digest("service: {name: shop}").unwrap(), "a");
    let problem = digest("service: {name: shop, version: 3}").unwrap_err();
    assert_eq!(problem.field, "spec.service.version");
}

#[test]
fn secret_values_lose_their_final_line_break() {
    let bundle = bundle(&shop(
        "service: {name: shop}, backendSecretRef: backend, apiKeySecretRef: {name: values, key: token}",
    ))
    .unwrap();
    assert_eq!(bundle.credential.unwrap().token, Some("hush".into()));
    let key = bundle.api_key.unwrap();
    assert!(key.matches(b"hush") && !key.matches(b"hus") && !key.matches(b""));
}

#[test]
fn a_gate_that_cannot_be_built_gives_no_bundle() {
    for (fields, field, reason) in [
        ("apiKey: true", "spec.apiKey", Reason::NotFound),
        (
            "apiKeySecretRef: {name: values, key: empty}",
            "spec.apiKeySecretRef",
            Reason::Invalid,
        ),
        (
            "backendSecretRef: values",
            "spec.backendSecretRef",
            Reason::NotFound,
        ),
        ("oauth2: {clientId: a}", "spec.oauth2", Reason::Unsupported),
        (
            "oauth2Configuration: {authorizationServers: [a], secretRef: absent}",
            "spec.oauth2Configuration.secretRef",
            Reason::NotFound,
        ),
        (
            "workload: {authorizer: a, secretRef: absent}",
            "spec.workload.secretRef",
            Reason::NotFound,
        ),
        ("artifacts: [filter]", "spec.artifacts[0]", Reason::NotFound),
    ] {
        let problem = bundle(&shop(&format!("service: {{name: shop}}, {fields}"))).unwrap_err();
        assert_eq!((problem.field.as_str(), problem.reason), (field, reason));
    }
}

#[test]
fn a_secret_written_for_proxies_cannot_be_named() {
    let mut namespace = shop("service: {name: shop}, backendSecretRef: backend");
    let fields = format!("type: {POOL_SECRET_TYPE}, stringData: {{token: theirs}}");
    namespace.secrets = [secret("values", &fields)].into();
    let problem = bundle(&namespace).unwrap_err();
    assert_eq!(problem.field, "spec.secrets[0].valuesFrom.tokenKey");
}

#[test]
fn entries_of_one_name_must_agree() {
    for (token, agree) in [("hush", true), ("other", false)] {
        let mut namespace = shop("service: {name: shop}, backendSecretRef: backend");
        let spec = format!("spec: {{secrets: [{{name: backend, token: {token}}}]}}");
        namespace.secret_sources.extend([object("second", &spec)]);
        assert_eq!(bundle(&namespace).is_ok(), agree);
    }
}

#[test]
fn a_service_has_one_source_and_a_usable_interval() {
    let namespace = Namespace::default();
    for (spec, field) in [
        ("{}", "spec"),
        ("{url: a, inline: b}", "spec"),
        ("{url: a, interval: 10ms}", "spec.interval"),
        ("{url: a, interval: -5s}", "spec.interval"),
        ("{inline: a, interval: 5s}", "spec.interval"),
        (
            "{configMapRef: {name: a, key: b}}",
            "spec.configMapRef.name",
        ),
    ] {
        let (_, service) = object("a", &format!("spec: {spec}"));
        assert_eq!(
            Resolver::new(&namespace)
                .source(&service)
                .unwrap_err()
                .field,
            field
        );
    }
}
