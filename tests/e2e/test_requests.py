"""Arguments reach the backend exactly as its description says."""

import base64
import json
from email.parser import BytesParser
from email.policy import HTTP

import pytest

from support import manifests
from support.schemas import record

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
INT64 = {**INTEGER, "format": "int64"}
FILE = {**STRING, "format": "binary"}
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
BYTES = bytes(range(256)) + b"\r\n--\r\n"
BASE64 = base64.b64encode(BYTES).decode()
BIG = 9007199254740995


def array(items):
    return {"type": "array", "items": items}


def parameter(name, place="query", schema=STRING, **rest):
    return {"name": name, "in": place, "schema": schema, **rest}


def operation(*parameters, content=None, required=False, **rest):
    """`content` is a schema for JSON, or a list of (media type, schema[, encoding])."""
    offers = [("application/json", content)] if isinstance(content, dict) else content or []
    media = {
        name: dict(zip(["schema", "encoding"], parts, strict=False)) for name, *parts in offers
    }
    body = {"requestBody": {"required": required, "content": media}} if media else {}
    return {"post": {"parameters": list(parameters), **body, **rest}}


# What a string, an array and an object become, by location, style and explode.
VALUES = ["a b", ["a", "b,c"], {"x": 1, "y": "="}]
STYLES = {
    ("path", "simple", False): ["/a%20b", "/a,b%2Cc", "/x,1,y,%3D"],
    ("path", "simple", True): ["/a%20b", "/a,b%2Cc", "/x=1,y=%3D"],
    ("path", "label", False): ["/.a%20b", "/.a,b%2Cc", "/.x,1,y,%3D"],
    ("path", "label", True): ["/.a%20b", "/.a.b%2Cc", "/.x=1.y=%3D"],
    ("path", "matrix", False): ["/;p=a%20b", "/;p=a,b%2Cc", "/;p=x,1,y,%3D"],
    ("path", "matrix", True): ["/;p=a%20b", "/;p=a;p=b%2Cc", "/;x=1;y=%3D"],
    ("query", "form", False): ["?p=a%20b", "?p=a,b%2Cc", "?p=x,1,y,%3D"],
    ("query", "form", True): ["?p=a%20b", "?p=a&p=b%2Cc", "?x=1&y=%3D"],
    ("query", "spaceDelimited", False): ["?p=a%20b", "?p=a%20b%2Cc", "?p=x%201%20y%20%3D"],
    ("query", "pipeDelimited", False): ["?p=a%20b", "?p=a%7Cb%2Cc", "?p=x%7C1%7Cy%7C%3D"],
    ("query", "deepObject", True): [
        "?p=a%20b",
        "?p%5B%5D=a&p%5B%5D=b%2Cc",
        "?p%5Bx%5D=1&p%5By%5D=%3D",
    ],
    ("header", "simple", False): ["a b", "a,b,c", "x,1,y,="],
    ("header", "simple", True): ["a b", "a,b,c", "x=1,y=="],
    ("cookie", "form", False): ["p=a%20b", "p=a,b%2Cc", "p=x,1,y,="],
    ("cookie", "form", True): ["p=a%20b", "p=a; p=b%2Cc", "x=1; y=="],
}
RESERVED = [
    "Host",
    "Authorization",
    "Content-Length",
    "Transfer-Encoding",
    "Cookie",
    "X-Api-Key",
    "Connection",
    "X-Forwarded-For",
    "X-HTTP-Method-Override",
    "Content-Type",
]
PATCHES = [
    f"application/{kind}" for kind in ["json-patch+json", "merge-patch+json", "apply-patch+yaml"]
]

PATHS = {
    **{
        f"/{place}-{style}-{explode}" + ("/{p}" if place == "path" else ""): operation(
            parameter("p", place, {}, style=style, explode=explode)
        )
        for place, style, explode in STYLES
    },
    "/files/{n}": operation(),
    "/pairs/{a}.{b}": operation(),
    "/fixed?beta=true#part": operation(parameter("q")),
    "/names/{id}": operation(
        *map(parameter, ["page[size]", "$top", "at<", "at>", "at", "id"]),
        content=record(**{"@type": STRING}),
    ),
    "/tags/{name}": operation(parameter("dryRun"), content=record(name=STRING, colour=STRING)),
    "/search": operation(
        parameter("q"),
        parameter("limit", schema=INTEGER),
        parameter("id", schema=INT64),
        parameter("exact", schema={"type": "boolean"}),
        parameter("ids", schema=array(INTEGER), explode=False),
        parameter("words", schema=array(STRING)),
        parameter("f", schema={"type": "object"}, style="deepObject"),
        parameter("next", allowReserved=True),
        {
            "name": "where",
            "in": "query",
            "content": {"application/json": {"schema": {"type": "object"}}},
        },
        parameter("X-Trace", "header"),
        parameter("session", "cookie"),
        parameter("theme", "cookie"),
        content=record(
            note={**STRING, "nullable": True},
            title=STRING,
            filter=record(a=INTEGER, b=STRING),
            owners=array(INT64),
            ratio={"type": "number"},
            extra={},
        ),
    ),
    "/reserved": operation(*(parameter(name, "header", required=True) for name in RESERVED)),
    "/list": operation(content=array(INTEGER)),
    "/anything": operation(parameter("dryRun"), content={"type": "object"}),
    "/shadow": operation(parameter("body"), content=array(INTEGER)),
    "/needed": operation(content=record(a=INTEGER), required=True),
    "/optional": operation(content=record(["a"], a=INTEGER, b=INTEGER)),
    "/either": operation(
        content=[(kind, record(a=INTEGER)) for kind in ["text/xml", FORM, "application/json"]]
    ),
    "/wild": operation(content=[("*/*", record(a=INTEGER))]),
    "/vendor": operation(content=[("application/vnd.api+json", record(a=INTEGER))]),
    "/merge": operation(content=[(PATCHES[1], record(a=INTEGER))]),
    "/patch": operation(content=[(kind, {"type": "object"}) for kind in PATCHES]),
    "/form": operation(
        content=[
            (
                FORM,
                record(
                    to=STRING,
                    tags=array(STRING),
                    ids=array(INTEGER),
                    meta={"type": "object"},
                    deep={"type": "object"},
                ),
                {"ids": {"explode": False}, "deep": {"style": "deepObject"}},
            )
        ]
    ),
    "/upload": operation(
        content=[
            (
                MULTIPART,
                record(title=STRING, meta={"type": "object"}, logo=FILE, pages=array(FILE)),
                {"logo": {"contentType": "image/png, image/gif"}},
            )
        ]
    ),
    "/message": operation(
        content=[
            ("application/json", record(text=STRING)),
            (MULTIPART, record(text=STRING, photo=FILE)),
        ]
    ),
    "/avatar": operation(
        content=[
            (kind, record(photo={**FILE, "nullable": True}))
            for kind in ["application/json", MULTIPART]
        ]
    ),
    "/scan": operation(content=[(kind, record(photo=FILE)) for kind in [FORM, MULTIPART]]),
    "/bare": operation(content=[(MULTIPART, FILE)]),
    "/typed": operation(
        content=[(MULTIPART, record(photo={}), {"photo": {"contentType": "image/png"}})]
    ),
    "/text": operation(content=[("text/csv", STRING)]),
    "/xml": operation(content=[("application/xml", record(a=INTEGER))]),
    "/binary": operation(content=[("application/pdf", FILE)]),
    "/picture": operation(responses={"200": {"content": {"image/png": {}, "image/gif": {}}}}),
    "/report": operation(responses={"200": {"content": {"text/xml": {}, "application/json": {}}}}),
}
SCHEMES = {"key": {"type": "apiKey", "in": "header", "name": "X-Api-Key"}}


@pytest.fixture(scope="module")
def client(module_toolgate, module_backend):
    description = manifests.openapi(PATHS, "3.0.3", components={"securitySchemes": SCHEMES})
    return module_toolgate.serve(
        description, module_backend.url, toolExposureMode="HYBRID"
    ).client()


@pytest.fixture
def sent(client, module_backend):
    def call(tool, /, **arguments):
        client.call(f"post_{tool}", arguments).json()
        return module_backend.last

    return call


@pytest.fixture
def refused(client, module_backend):
    def call(tool, /, **arguments):
        module_backend.requests.clear()
        error = client.call(f"post_{tool}", arguments).error
        assert module_backend.requests == []
        return error

    return call


def offered(client, tool):
    return client.tools()[f"post_{tool}"]["inputSchema"]["properties"]


def content(request):
    return request.headers["Content-Type"], request.body


def parts(request):
    """The name, file name, stated media type and bytes of each part."""
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    message = BytesParser(policy=HTTP).parsebytes(head + request.body)
    assert message.get_content_type() == MULTIPART
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part["Content-Type"],
            part.get_payload(decode=True),
        )
        for part in message.iter_parts()
    ]


@pytest.mark.parametrize(("place", "style", "explode"), STYLES)
def test_every_style(sent, place, style, explode):
    route = f"{place}-{style}-{explode}"
    for value, expected in zip(VALUES, STYLES[place, style, explode], strict=True):
        request = sent(route.lower() + ("_p" if place == "path" else ""), p=value)
        if place in ("path", "query"):
            assert request.target == f"/{route}{expected}"
        else:
            assert request.headers["p" if place == "header" else "Cookie"] == expected


def test_parameters_of_a_post_stay_out_of_its_body(sent):
    request = sent("search", ids=[1, 2], f={"min": 3}, session="a;b", theme="dark", title="t")
    assert request.target == "/search?ids=1,2&f%5Bmin%5D=3"
    assert request.headers.get_all("Cookie") == ["session=a%3Bb; theme=dark"]
    assert content(request) == ("application/json", b'{"title":"t"}')


def test_nested_reserved_and_json_query_values(sent):
    nested = sent("search", f={"a": {"b": 1}, "c": [{"d": 2}]})
    assert nested.query == [("f[a][b]", "1"), ("f[c][0][d]", "2")]
    assert sent("search", next="/a:b?c&d#e").target == "/search?next=/a:b?c%26d%23e"
    assert sent("search", where={"a": [1]}).query == [("where", '{"a":[1]}')]


def test_a_header_value_goes_as_utf_8(sent):
    assert sent("search", **{"X-Trace": "é"}).headers["X-Trace"].encode("latin-1") == "é".encode()


def test_a_query_in_the_path_is_kept(sent):
    assert sent("fixed_beta_true_part", q="x").target == "/fixed?beta=true&q=x"


def test_a_path_value_stays_one_segment(sent, refused):
    assert sent("files_n", n="a b/c?d").target == "/files/a%20b%2Fc%3Fd"
    assert sent("files_n", n="%2e%2e").target == "/files/%252e%252e"
    assert sent("pairs_a_b", a="v1..v2", b="diff").target == "/pairs/v1..v2.diff"
    for value in ["..", ".", "", "../admin", "a\\..\\b", None]:
        assert "`n`" in refused("files_n", n=value)
    assert "`a`" in refused("pairs_a_b", a=".", b="")


def test_an_overlong_url_is_refused(refused):
    assert "56 KiB" in refused("search", q="x" * 60_000)


@pytest.mark.parametrize("base", ["/shop/v2", "/shop/v2/"])
def test_the_path_of_the_base_url_is_kept(toolgate, backend, tmp_path, base):
    description = manifests.openapi({"/items": {"get": {}}}, servers=[{"url": backend.url + base}])
    (tmp_path / "api.json").write_text(json.dumps(description))
    toolgate.start("serve", tmp_path / "api.json").client("/mcp").call("get_items").json()
    toolgate.serve(description, backend.url + base).client().call("get_items").json()
    toolgate.serve(description, backend.url).client().call("get_items").json()
    assert [r.target for r in backend.requests] == ["/shop/v2/items", "/shop/v2/items", "/items"]


def test_awkward_names_get_safe_aliases_and_go_on_the_wire_as_written(client, sent, refused):
    arguments = offered(client, "names_id")
    assert list(arguments) == ["id", "page_size", "top", "at_2", "at_3", "at", "id_2", "type"]
    assert "`at>`" in arguments["at_3"]["description"]
    request = sent("names_id", **{name: str(n) for n, name in enumerate(arguments)})
    assert request.target == "/names/0?page%5Bsize%5D=1&%24top=2&at%3C=3&at%3E=4&at=5&id=6"
    assert request.json() == {"@type": "7"}
    assert sent("names_id", id="1", **{"page[size]": "9"}).query == [("page[size]", "9")]
    assert "also given" in refused("names_id", id="1", top="1", **{"$top": "2"})


def test_a_body_that_collides_or_is_no_object_goes_under_body(sent):
    renamed = sent("tags_name", name="old", body={"name": "new"})
    assert (renamed.target, renamed.json()) == ("/tags/old", {"name": "new"})
    assert sent("list", body=[1, 2]).body == b"[1,2]"
    shadowed = sent("shadow", body="a", requestBody=[1])
    assert (shadowed.target, shadowed.body) == ("/shadow?body=a", b"[1]")


def test_flat_arguments_still_work_but_a_misspelt_parameter_does_not(sent, refused):
    assert sent("tags_name", name="old", colour="red").json() == {"colour": "red"}
    assert sent("anything", a=1, b=None).json() == {"a": 1, "b": None}
    assert "Did you mean `dryRun`?" in refused("tags_name", name="old", dryrun="All")
    assert "Did you mean `dryRun`?" in refused("anything", dry_run="All")


def test_a_body_is_sent_if_it_is_given_or_required(sent, refused):
    assert content(sent("needed")) == ("application/json", b"{}")
    assert content(sent("optional")) == (None, b"")
    assert "`a` is required" in refused("optional", b=1)


def test_null_clears_a_nullable_field_and_otherwise_means_absent(sent):
    request = sent("search", q=None, note=None, title=None, filter={"a": None}, **{"X-Trace": None})
    assert (request.target, request.json()) == ("/search", {"note": None, "filter": {}})
    assert "X-Trace" not in request.headers
    assert sent("merge", a=None).json() == {"a": None}


def test_strings_are_converted_only_where_the_schema_rules_them_out(sent):
    request = sent(
        "search",
        limit="5",
        exact="true",
        q="007",
        filter='{"a":"1","b":"2"}',
        title="[1]",
        extra="3",
    )
    assert request.target == "/search?q=007&limit=5&exact=true"
    assert request.json() == {"filter": {"a": 1, "b": "2"}, "title": "[1]", "extra": "3"}


def test_parameters_take_what_is_the_same_on_the_wire(sent):
    assert sent("files_n", n=7).target == "/files/7"
    assert (
        sent("search", limit=5.0, ids="1,2", words="a,b").target
        == "/search?limit=5&ids=1,2&words=a%2Cb"
    )
    assert sent("search", q=["a", "b"], ids=3).target == "/search?q=a%2Cb&ids=3"


@pytest.mark.parametrize("spell", [int, str])
def test_large_integers_keep_their_digits(sent, refused, spell):
    for number in BIG, -(2**63), 2**64 - 1:
        request = sent("search", id=spell(number), owners=[spell(number)])
        assert (request.query, request.json()) == ([("id", str(number))], {"owners": [number]})
    assert "`owners[0]` is a number too large" in refused("search", owners=[spell(2**64 + 1)])


def test_a_number_that_was_rounded_is_refused_unless_a_real_one_is_wanted(sent, refused):
    assert "`extra.id`" in refused("search", extra={"id": 2**64 + 1})
    assert "`q`" in refused("search", q=2**64 + 1)
    assert "`ratio`" in refused("search", ratio=2**64 + 1)
    assert sent("search", ratio=1e30).json() == {"ratio": 1e30}


def test_a_script_passes_a_large_id_back_unharmed(client, module_backend):
    module_backend.on("/report", {"id": BIG})
    code = "const {id} = api.post_report({}).content; return api.post_search({id, owners: [id]}).ok"
    assert client.execute(code).json() is True
    assert module_backend.last.target == f"/search?id={BIG}"
    assert module_backend.last.json() == {"owners": [BIG]}


def test_arguments_cannot_frame_route_or_authenticate_a_request(client, sent, refused):
    assert offered(client, "reserved") == {}
    assert "Authorization" not in sent("reserved").headers
    assert "not an argument" in refused("reserved", Host="other.test")
    assert "line breaks" in refused("search", **{"X-Trace": "a\r\nHost: other.test"})


def test_media_types_are_stated_and_json_is_preferred(sent):
    for tool, media_type in [("either", "json"), ("wild", "json"), ("vendor", "vnd.api+json")]:
        assert content(sent(tool, a=1)) == (f"application/{media_type}", b'{"a":1}')
    accepts = [sent(tool).headers["Accept"] for tool in ["report", "picture", "list"]]
    assert accepts == ["application/json", "image/png, image/gif", "*/*"]


def test_each_kind_of_patch_can_be_sent(sent, refused):
    assert content(sent("patch", body={"a": None})) == (PATCHES[1], b'{"a":null}')
    assert content(sent("patch", body={}, contentType=PATCHES[2])) == (PATCHES[2], b"{}")
    steps = [{"op": "replace", "path": "/a", "value": None}]
    request = sent("patch", body=steps)
    assert (request.headers["Content-Type"], request.json()) == (PATCHES[0], steps)
    assert "must be one of" in refused("patch", body={}, contentType="text/html")


def test_a_form(sent):
    assert content(sent("form", to="+1 2")) == (FORM, b"to=%2B1+2")
    request = sent("form", tags=["a", "b"], ids=[1, 2], meta={"a": 1}, deep={"b": 2}, to=None)
    assert request.body == b"tags=a&tags=b&ids=1,2&meta=%7B%22a%22%3A1%7D&deep%5Bb%5D=2"


def test_multipart_with_files(client, sent, refused):
    assert offered(client, "upload")["logo"]["anyOf"][0]["contentEncoding"] == "base64"
    page = {"text": "é", "filename": 'a"\r\n.txt', "contentType": "text/plain"}
    request = sent("upload", title="é", meta={"a": 1}, logo=BASE64, pages=[page, {"base64": "AA"}])
    assert parts(request) == [
        ("title", None, None, "é".encode()),
        ("meta", None, "application/json", b'{"a":1}'),
        ("logo", "logo", "image/png", BYTES),
        ("pages", "a%22%0D%0A.txt", "text/plain", "é".encode()),
        ("pages", "pages", "application/octet-stream", b"\0"),
    ]
    assert "not valid base64" in refused("upload", logo="plain text!")
    assert "either `text` or `base64`" in refused("upload", logo={"filename": "a"})
    assert "not a media type" in refused("upload", logo={"text": "", "contentType": "a\r\nb: c"})


def test_a_json_body_goes_as_multipart_when_it_is_given_a_file(sent):
    assert sent("message", text="a").json() == {"text": "a"}
    assert [part[::3] for part in parts(sent("message", text="a", photo=BASE64))] == [
        ("text", b"a"),
        ("photo", BYTES),
    ]


def test_a_file_is_sent_as_one_however_it_is_declared(sent):
    for tool, name in [
        ("avatar", "photo"),
        ("scan", "photo"),
        ("typed", "photo"),
        ("bare", "file"),
    ]:
        assert [part[::3] for part in parts(sent(tool, **{name: BASE64}))] == [(name, BYTES)]
    assert sent("avatar", photo=None).json() == {"photo": None}


def test_text_and_binary_bodies(sent):
    assert content(sent("text", body="a,é\n")) == ("text/csv", "a,é\n".encode())
    assert content(sent("xml", body="<a>1</a>")) == ("application/xml", b"<a>1</a>")
    assert content(sent("binary", body=BASE64)) == ("application/pdf", BYTES)
    assert content(sent("binary", body={"text": "a", "contentType": "x/y"})) == ("x/y", b"a")


def test_swagger_collections_forms_files_and_bodies(toolgate, backend):
    def field(name, place, **rest):
        return {"name": name, "in": place, **STRING, **rest}

    formats = ["csv", "ssv", "tsv", "pipes", "multi"]
    lists = [field(name, "query", **array(STRING), collectionFormat=name) for name in formats]
    paths = {
        "/lists": operation(*lists, field("plain", "query", **array(STRING))),
        "/form": operation(field("to", "formData"), field("ids", "formData", **array(INTEGER))),
        "/upload": operation(field("to", "formData"), field("doc", "formData", type="file")),
        "/body": operation({"name": "pet", "in": "body", "schema": record(name=STRING)}),
    }
    description = {"swagger": "2.0", "consumes": ["application/json"], "paths": paths}
    client = toolgate.serve(description, backend.url).client()

    client.call("post_lists", dict.fromkeys([*formats, "plain"], ("a", "b"))).json()
    assert (
        backend.last.target
        == "/lists?csv=a,b&ssv=a%20b&tsv=a%09b&pipes=a%7Cb&multi=a&multi=b&plain=a,b"
    )
    client.call("post_form", {"to": "+1", "ids": [1, 2]}).json()
    assert content(backend.last) == (FORM, b"to=%2B1&ids=1,2")
    client.call("post_upload", {"to": "a", "doc": BASE64}).json()
    assert [part[::3] for part in parts(backend.last)] == [("to", b"a"), ("doc", BYTES)]
    client.call("post_body", {"name": "a"}).json()
    assert content(backend.last) == ("application/json", b'{"name":"a"}')


def test_a_name_that_is_repeated_for_each_item_cannot_outgrow_the_limits(toolgate, backend):
    anything = {"type": "object"}
    paths = {
        "/query": operation(parameter("body", schema=anything, style="deepObject")),
        "/cookie": operation(parameter("body", "cookie", anything)),
        "/form": operation(content=[(FORM, anything)]),
        "/parts": operation(content=[(MULTIPART, anything)]),
    }
    client = toolgate.serve(manifests.openapi(paths), backend.url).client()
    limits = {"query": "56 KiB", "cookie": "56 KiB", "form": "32 MiB", "parts": "32 MiB"}
    for tool, limit in limits.items():
        assert limit in client.call(f"post_{tool}", {"body": {"k" * 50_000: [1] * 700}}).error
    assert not backend.requests
