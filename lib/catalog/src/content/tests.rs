use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use proptest::prelude::*;
use url::Url;

use super::{
    placeholders::Filler,
    uri_template::{Pattern, UriTemplate, canonical},
};
use crate::{request::component, testing::seeded};

fn forwarded(pattern: &str, target: &str, uri: &str) -> Option<Result<String, String>> {
    let pattern = Pattern::parse(pattern).unwrap();
    Some(
        UriTemplate::parse(target)
            .unwrap()
            .fill(&pattern.read(&canonical(uri))?),
    )
}

#[test]
fn only_a_plus_or_the_name_path_lets_a_variable_span_segments() {
    assert_eq!(forwarded("a:/{p}", "/d/{p}", "a:/x/y"), None);
    let sent = |pattern, target, uri| forwarded(pattern, target, uri).unwrap().unwrap();
    assert_eq!(sent("a:/{p}", "/d/{+p}", "a:/x%2Fy"), "/d/x%2Fy");
    assert_eq!(sent("a:/{+p}", "/d/{p}", "a:/x/y z"), "/d/x/y%20z");
    assert_eq!(sent("a:/{path}", "/d/{path}", "a:/x/y%2Fz"), "/d/x/y/z");
    assert_eq!(sent("a:/{+p}", "/d?p={p}", "a:/x/y"), "/d?p=x%2Fy");
}

#[test]
fn a_query_takes_only_its_own_parameters_and_each_once() {
    let sent = |uri| forwarded("a:/d{?x,y}", "/d{?x,y}", uri).map(Result::unwrap);
    assert_eq!(sent("a:/d").unwrap(), "/d");
    assert_eq!(sent("a:/d?y=%26z%3D1&x=1").unwrap(), "/d?x=1&y=%26z%3D1");
    assert_eq!(sent("a:/d?admin=1"), None);
    assert_eq!(sent("a:/d?x=1&x=2"), None);
}

#[test]
fn a_value_cannot_climb_together_with_the_text_beside_it() {
    let sent = forwarded("a:/{x}/{y}", "/d/{x}{y}/e", "a:/./.");
    assert!(sent.unwrap().is_err());
}

#[test]
fn a_text_cannot_grow_without_bound() {
    let value = "x".repeat(1 << 20);
    let mut filler = Filler::new(|_| Some(Cow::from(&value)));
    assert!(filler.fill(&"${a}".repeat(17)).is_err());
}

/// Mostly the pieces that mean something in a URL.
const HOSTILE: &str = r"(\.|\.\.|/|\\|%2[eEfF5]|%5[cC]|%00|[?#&=;@:%{}+ ]|a|é){0,8}";

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn encoded_values_are_read_back(one in ".{1,20}", two in ".{0,20}") {
        let pattern = Pattern::parse("shop://a/{one}/b{?two}").unwrap();
        let uri = format!("shop://a/{}/b?two={}", component(&one), component(&two));
        let variables = pattern.read(&uri).unwrap();
        prop_assert_eq!((&variables["one"].text, &variables["two"].text), (&one, &two));
    }

    #[test]
    fn the_canonical_spelling_means_the_same(uri in HOSTILE) {
        let spelling = canonical(&uri);
        prop_assert!(percent_decode_str(&spelling).eq(percent_decode_str(&uri)));
        prop_assert_eq!(canonical(&spelling), spelling);
    }

    #[test]
    fn no_uri_leads_out_of_the_templates_place(value in HOSTILE, spans: bool) {
        let pattern = if spans { "a:/{+v}" } else { "a:/{v}" };
        if let Some(Ok(sent)) = forwarded(pattern, "http://h/d/{v}/end", &format!("a:/{value}")) {
            let url = Url::parse(&sent).unwrap();
            prop_assert_eq!(format!("http://h{}", url.path()), sent);
            prop_assert!(url.path().starts_with("/d/") && url.path().ends_with("/end"));
            prop_assert!(spans || url.path().matches('/').count() == 3);
            let decoded = percent_decode_str(url.path()).decode_utf8().unwrap();
            prop_assert!(!decoded.split(['/', '\\']).any(|segment| segment == ".."));
        }
    }

    #[test]
    fn any_text_is_a_template_or_is_refused(text in r"[a-c{}+?,/*.é(]{0,16}") {
        if let Ok(pattern) = Pattern::parse(&text) {
            let has_variables = text.contains('{');
            prop_assert_eq!(has_variables, pattern.template.names().count() > 0);
            prop_assert!(has_variables || pattern.read(&canonical(&text)).is_some());
        }
    }

    #[test]
    fn values_are_inserted_once_and_all_else_stays(
        parts in prop::collection::vec(r"(\$|\{|\}|\$\{c\}|\$\{ |é| ){0,6}", 3),
        a in r"(\$\{[ab]\}|\$|\{|\}|x){0,4}",
    ) {
        let mut filler = Filler::new(|name| match name {
            "a" => Some(Cow::from(&a)),
            "b" => Some(Cow::from("B")),
            _ => None,
        });
        let [x, y, z] = &parts[..] else { unreachable!() };
        let filled = filler.fill(&format!("{x}${{a}}{y}${{b}}{z}"));
        prop_assert_eq!(filled.unwrap(), format!("{x}{a}{y}B{z}"));
    }
}
