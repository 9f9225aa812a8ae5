"""search_tools."""

import pytest

from support import corpus, manifests, queries
from support.client import RpcError


def operation(summary=None, operation_id=None, **rest):
    named = {"summary": summary, "operationId": operation_id}
    return {key: value for key, value in named.items() if value} | rest


def argument(name, **schema):
    return {"name": name, "in": "query", "schema": {"type": "string", **schema}}


ID = [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}]
SHOP = manifests.openapi(
    {
        "/orders": {
            "get": operation("List orders", parameters=[argument("state", enum=["backordered"])]),
            "post": operation("Create an order"),
        },
        "/orders/{id}": {
            "parameters": ID,
            "get": operation("Get an order"),
            "patch": operation("Update an order", parameters=[argument("dueDate")]),
            "delete": operation("Delete an order"),
        },
        "/orders/{id}/comments": {
            "parameters": ID,
            "get": operation("List comments on an order"),
            "post": operation("Create a comment on an order"),
        },
        "/v0/invoices": {"get": operation("List invoices", deprecated=True)},
        "/v1/invoices": {"get": operation("List invoices")},
        "/prs": {"get": operation(None, "listPullRequests")},
        "/pull": {"post": operation("Pull an image", "pullImage")},
        "/requests": {"get": operation("List support requests")},
        "/gift-cards/{id}": {"parameters": ID, "put": operation("Redeem", "cards.redeem")},
        "/usergroups": {"get": {}},
        "/a": {"get": operation("Créer une réservation")},
        "/b": {"get": operation("注文一覧を取得する")},
        "/c": {"get": operation("Список заказов")},
        "/d": {"get": operation(description="Counts [stock](https://example.com). " + "So. " * 99)},
    }
)
EXPOSED = 18


@pytest.fixture(scope="module")
def shop(module_toolgate, module_backend):
    return module_toolgate.serve(SHOP, module_backend.url, toolExposureMode="HYBRID").client()


def search(client, query=None, **arguments):
    return client.call("search_tools", {"query": query, **arguments}).json()


def names(client, query=None, **arguments):
    return [tool["name"] for tool in search(client, query, **arguments)["tools"]]


@pytest.mark.parametrize(
    ("query", "tool"),
    [
        ("pull request", "get_prs"),
        ("show my orders", "get_orders"),
        ("look at one order", "get_orders_id"),
        ("How do I place a new order?", "post_orders"),
        ("get rid of a purchase", "delete_orders_id"),
        ("order delete", "delete_orders_id"),
        ("push back the deadline of an order", "patch_orders_id"),
        ("leave a note on an order", "post_orders_id_comments"),
        ("what are the remarks on order 12", "get_orders_id_comments"),
        ("backordered", "get_orders"),
        ("bills", "get_v1_invoices"),
        ("invocies", "get_v1_invoices"),
        ("invo", "get_v1_invoices"),
        ("user groups", "get_usergroups"),
        ("giftcard", "put_gift-cards_id"),
        ("CREER RESERVATION", "get_a"),
        ("注文", "get_b"),
        ("覧", "get_b"),
        ("заказ", "get_c"),
    ],
)
def test_a_plain_phrase_finds_its_tool_first(shop, query, tool):
    assert names(shop, query)[0] == tool


@pytest.mark.parametrize(
    ("query", "tool"),
    [
        ("listPullRequests", "get_prs"),
        ("cards.redeem", "put_gift-cards_id"),
        ("GET /v0/invoices", "get_v0_invoices"),
        ("get /orders/{id}", "get_orders_id"),
        (" api.get_orders_id ", "get_orders_id"),
    ],
)
def test_any_exact_name_comes_first(shop, query, tool):
    assert names(shop, query)[0] == tool


def test_operation_id_names_are_found_by_their_parts_and_by_their_path_spelling(toolgate, backend):
    plan = {"toolExposureMode": "CODE", "toolNaming": "operationId"}
    client = toolgate.serve(SHOP, backend.url, **plan).client()
    for query in ["pull request", "listPullRequests", "get_prs"]:
        assert names(client, query)[0] == "listPullRequests"


@pytest.mark.parametrize("query", [None, "", "  \n"])
def test_a_blank_query_lists_in_order(shop, query):
    assert names(shop, query, limit=100) == list(shop.tools())[:EXPOSED]


def test_the_answer_counts_and_hints_only_when_there_is_more(shop):
    some = search(shop, "invoices", limit=1)
    assert some.pop("hint")
    entry = {"name": "get_v1_invoices", "description": "List invoices"}
    assert some == {"tools": [entry], "returned": 1, "matched": 2, "exposed": EXPOSED}
    assert "hint" not in search(shop, "invoices")
    assert str(EXPOSED) in shop.tools()["search_tools"]["description"]


@pytest.mark.parametrize("query", ["zebra", "list the zebras", "?!"])
def test_nothing_matches_what_the_api_does_not_have(shop, query):
    assert search(shop, query) == {"tools": [], "returned": 0, "matched": 0, "exposed": EXPOSED}


@pytest.mark.parametrize(
    ("limit", "returned"), [(None, 10), (3, 3), ("4", 4), (0, 1), (-5, 1), (2.0, 2), ("many", 10)]
)
def test_limit(shop, limit, returned):
    assert search(shop, limit=limit)["returned"] == returned


def test_detail(shop):
    def entry(detail):
        return search(shop, "get_orders", detail=detail)["tools"][0]

    assert entry("name") == {"name": "get_orders"}
    assert entry("summary") == entry("everything") == entry(None)
    schema = shop.tools()["get_orders"]["inputSchema"]
    assert entry("schema") == entry("summary") | {"inputSchema": schema}


def test_a_summary_is_one_short_line_and_tells_of_deprecation(shop):
    assert search(shop, "get_d")["tools"][0]["description"] == "Counts stock."
    assert "deprecated" in search(shop, "get_v0_invoices")["tools"][0]["description"]


def test_only_the_start_of_a_long_query_is_read(shop):
    assert names(shop, "invoices " + "é" * 100_000 + " orders") == names(shop, "invoices")


def test_a_query_that_is_no_string_is_refused(shop):
    with pytest.raises(RpcError, match="query must be a string"):
        search(shop, ["orders"])


def test_only_selected_tools_are_found(toolgate, backend):
    plan = {"toolExposureMode": "CODE", "includedOperations": ["GET /orders"]}
    client = toolgate.serve(SHOP, backend.url, **plan).client()
    for query in ["delete an order", "delete_orders_id", "DELETE /orders/{id}", ""]:
        found = search(client, query, detail="name")
        assert found["tools"] == [{"name": "get_orders"}]
        assert found["matched"] == found["exposed"] == 1


@pytest.mark.parametrize("api", sorted(set(queries.SETS.values())))
def test_quality_on_real_apis(toolgate, backend, api):
    client = toolgate.serve(corpus.path(api), backend.url, toolExposureMode="CODE").client()
    for name in (name for name, asked in queries.SETS.items() if asked == api):
        quality = queries.quality(client, name)
        # The targets are set for GitHub's API. The small sets only guard against decay.
        first, five = (0.55, 0.8) if api == "github" else (0.45, 0.75)
        assert quality.first >= first, name
        assert quality.five >= five, name
        assert quality.largest_answer < 2500
    listed = names(client, limit=1000)
    assert len(listed) == min(100, corpus.OPENAPI[api].operations)
    assert [names(client, name)[0] for name in listed] == listed
