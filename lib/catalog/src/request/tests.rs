use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use proptest::prelude::*;
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::*;
use crate::{
    Catalog,
    testing::{catalog, seeded},
};

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    catalog(
        "
        openapi: 3.1.0
        paths:
          /files/{name}/raw:
            get: {}
          /search:
            post:
              parameters:
                - {name: q, in: query, schema: {type: string}}
                - {name: r, in: query, allowReserved: true, schema: {type: string}}
                - {name: c, in: cookie, schema: {type: string}}
                - {name: jar, in: cookie, schema: {type: object}}
                - {name: id, in: query, schema: {type: integer}}
              requestBody:
                content:
                  application/x-www-form-urlencoded:
                    schema: {properties: {f: {type: string}}}
        ",
    )
});

fn call(tool: &str, arguments: Value) -> Result<BackendRequest, ArgumentError> {
    CATALOG.request(CATALOG.find(tool).unwrap(), arguments)
}

fn url(request: &BackendRequest) -> Url {
    request
        .path_and_query
        .parse::<http::uri::PathAndQuery>()
        .unwrap();
    Url::parse(&format!("http://backend.test{}", request.path_and_query)).unwrap()
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8().unwrap().into()
}

#[test]
fn the_name_of_a_member_does_not_end_early_in_a_cookie() {
    let request = call("post_search", json!({"jar": {"a=b": "c=d"}})).unwrap();
    assert_eq!(request.headers["cookie"], "a%3Db=c=d");
}

const TEXT: &str = "([./\\\\?#&=+;, \"\r\n\0é😀a]|%2[eEfF]|%){0,8}";

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_path_value_stays_one_segment_or_is_refused(name in TEXT) {
        match call("get_files_name_raw", json!({"name": name})) {
            Ok(request) => {
                let segments: Vec<_> = url(&request).path_segments().unwrap().map(decoded).collect();
                prop_assert_eq!(segments, ["files", &name, "raw"]);
            }
            Err(_) => prop_assert!(name.is_empty() || name == "." || name.contains("..")),
        }
    }

    #[test]
    fn text_arrives_as_it_was_given(text in TEXT) {
        let request = call("post_search", json!({"q": text, "r": text, "c": text, "f": text})).unwrap();
        let query: Vec<_> = url(&request).query_pairs().into_owned().collect();
        prop_assert_eq!(query, [("q".into(), text.clone()), ("r".into(), text.clone())]);
        let form: Vec<_> = form_urlencoded::parse(&request.body).into_owned().collect();
        prop_assert_eq!(form, [("f".into(), text.clone())]);
        let cookie = request.headers["cookie"].to_str().unwrap();
        prop_assert!(!cookie.contains([';', ' ']));
        prop_assert_eq!(decoded(cookie), format!("c={text}"));
    }

    #[test]
    fn an_integer_keeps_its_digits_or_is_refused(id in any::<i128>(), shift in 0..127u32) {
        let id = id >> shift;
        let fits = i64::try_from(id).is_ok() || u64::try_from(id).is_ok();
        for given in [format!("{id}"), format!("\"{id}\"")] {
            let request = call("post_search", json!({"id": serde_json::from_str::<Value>(&given).unwrap()}));
            let sent = request.ok().map(|request| request.path_and_query);
            prop_assert_eq!(sent, fits.then(|| format!("/search?id={id}")));
        }
    }
}
