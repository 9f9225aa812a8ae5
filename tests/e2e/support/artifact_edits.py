"""What edits of artifacts do, from files and in a cluster alike.

`TestEdits` needs the fixture `site`: a `Site` that serves nothing yet.
"""

import json
from collections.abc import Callable
from typing import Any

import pytest

from . import manifests
from .artifacts import BY_ID, ORDER, another_plan
from .custom import SHOP, giving, handler, script
from .waiting import eventually

BROKEN = "return {"
RUSH = {"input": BY_ID, "tool": "POST /orders", "arguments": {"body": {"id": "${id}"}}}
ONLY_ID = {"jsonRetain": ["/id"]}
NO_POINTER = {"jsonRetain": ["id"]}


def soon(ask: Callable[[], Any], expected: Any) -> None:
    def check() -> bool:
        assert ask() == expected
        return True

    eventually(check, 30)


class TestEdits:
    @pytest.fixture
    def api(self, site, backend):
        backend.default = ORDER
        site.apply(*manifests.exposed(SHOP, backend.url, includedOperations=["* /orders*"]))
        client = site.client()
        soon(lambda: client.send("tools/list").status, 200)
        return client

    def test_a_new_artifact_with_a_fault_is_left_out_and_says_why(self, site, api):
        site.apply(manifests.custom_tools({"t": giving("1")}, "served"))
        soon(lambda: "t" in api.tools(), True)
        faults = {
            "syntax": ({"a": handler(BROKEN)}, ["customTools[a].handler", "line 1"]),
            "unknown": ({"b": giving("1", "get_stok")}, ["get_stok", "get_stock"]),
            "taken": ({"t": giving("2")}, ['"served"', '"taken"']),
            "generated": ({"get_orders_id": giving("1")}, ['"generated"', "GET /orders/{id}"]),
        }
        documents = [manifests.custom_tools(tools, name) for name, (tools, _) in faults.items()]
        site.apply(*documents, manifests.custom_tools({"last": giving("3")}, "sound"))
        for document, (_, words) in zip(documents, faults.values(), strict=True):
            assert all(word in site.fault(document) for word in words), site.fault(document)
        soon(lambda: "last" in api.tools(), True)
        assert set(api.tools()) == {"t", "last", "get_orders_id", "delete_orders_id", "post_orders"}
        assert api.call("t").json() == 1

    def test_a_broken_edit_leaves_the_last_good_version_less_what_it_takes_away(self, site, api):
        tools = {name: giving("1") for name in ("kept", "removed", "denied", "miswritten")}
        tools["unbracketed"] = giving("1", access="1 == 1")
        site.apply(manifests.custom_tools(tools))
        soon(lambda: "kept" in api.tools(), True)
        edit = {
            "kept": handler(BROKEN),
            "denied": giving("1", access="caller.subject == 'ana'"),
            "miswritten": giving("1", access="caller.("),
            "unbracketed": giving("1", access="1 == 2) || (2 == 2"),
            "rush": RUSH,
        }
        site.apply(manifests.custom_tools(edit))
        assert "customTools[kept]" in site.fault(manifests.custom_tools(edit))
        soon(lambda: set(api.tools()), {"kept", "get_orders_id", "delete_orders_id"})
        assert api.call("kept").json() == 1

        site.apply(manifests.custom_tools({"kept": giving("2")}))
        soon(lambda: api.call("kept").json(), 2)
        assert "post_orders" in api.tools()
        site.remove(manifests.custom_tools({}))
        soon(lambda: "kept" in api.tools(), False)

    def test_a_tool_with_a_slip_in_its_target_keeps_hiding_the_old_one(self, site, api):
        site.apply(manifests.custom_tools({"rush": RUSH}))
        soon(lambda: "rush" in api.tools(), True)
        for name in ("hurry", "hasten"):
            site.apply(edit := manifests.custom_tools({name: {**RUSH, "tool": "POST /order"}}))
            assert name in site.fault(edit)
            soon(lambda: set(api.tools()), {"get_orders_id", "delete_orders_id"})

    def test_a_filter_keeps_its_last_good_version_or_closes_its_tool(self, site, api):
        site.apply(manifests.filters({"get_orders_id": ONLY_ID}))
        soon(lambda: api.call("get_orders_id", {"id": "7"}).json(), {"id": "7"})
        site.apply(
            edit := manifests.filters({"get_orders_id": NO_POINTER, "post_orders": NO_POINTER})
        )
        assert "jsonRetain" in site.fault(edit)
        soon(lambda: api.call("post_orders").is_error, True)
        assert api.call("get_orders_id", {"id": "7"}).json() == {"id": "7"}
        assert api.call("delete_orders_id", {"id": "7"}).json() == ORDER

    @pytest.mark.parametrize("service", ["apo", "api:2"])
    def test_a_filter_that_slips_off_its_service_goes_on_guarding(self, site, api, service):
        site.apply(manifests.filters({"get_orders_id": ONLY_ID}))
        soon(lambda: api.call("get_orders_id", {"id": "7"}).json(), {"id": "7"})
        entries = {"get_orders_id": ONLY_ID, "post_orders": ONLY_ID}
        site.apply(edit := manifests.filters(entries, service=service))
        assert "spec.service" in site.fault(edit)
        soon(lambda: api.call("post_orders").is_error, True)
        assert api.call("get_orders_id", {"id": "7"}).json() == {"id": "7"}
        site.remove(edit)
        soon(lambda: api.call("get_orders_id", {"id": "7"}).json(), ORDER)

    def test_a_new_filter_of_no_service_closes_the_tools_that_it_guards(self, site, api):
        site.apply(manifests.filters({"delete_orders_id": ONLY_ID}, "own"))
        entries = {
            "get_orders_id": ONLY_ID,
            "delete_orders_id": {"jsonRetain": ["/card"]},
            "post_orders": {"compact": True},
        }
        site.apply(stray := manifests.filters(entries, service="apo"))
        assert 'no Service "apo"' in site.fault(stray)
        soon(lambda: api.call("get_orders_id", {"id": "7"}).is_error, True)
        assert api.call("delete_orders_id", {"id": "7"}).json() == {"id": "7"}
        assert api.call("post_orders").json() == ORDER
        site.apply(manifests.resource("Service", "apo", {"inline": json.dumps(SHOP)}))
        soon(lambda: api.call("get_orders_id", {"id": "7"}).json(), ORDER)

    def test_a_kept_filter_does_not_show_what_its_edit_hides(self, site, api):
        site.apply(manifests.filters({"get_orders_id": {"jsonRetain": ["/card"]}}))
        soon(lambda: api.call("get_orders_id", {"id": "7"}).json(), {"card": "4111"})
        site.apply(manifests.filters({"get_orders_id": ONLY_ID}, service="api:2"))
        soon(lambda: api.call("get_orders_id", {"id": "7"}).is_error, True)

    def test_a_filter_does_not_drift_to_a_namesake_that_is_unread(self, site, api, backend):
        site.apply(manifests.filters({"get_orders_id": ONLY_ID}, service="api:1"))
        soon(lambda: api.call("get_orders_id", {"id": "7"}).json(), {"id": "7"})
        site.apply(manifests.resource("Service", "next", {"name": "api", "inline": "{"}))
        site.apply(manifests.exposed(SHOP, backend.url, service={"version": "2"})[0])
        site.apply(manifests.custom_tools({"t": giving("1")}, service="api:2"))
        soon(lambda: "t" in api.tools(), True)
        assert api.call("get_orders_id", {"id": "7"}).json() == {"id": "7"}

    def test_content_is_kept_unless_it_is_removed_or_its_secret_is(self, site, api, backend):
        def uris():
            return {each["uri"] for each in api.request("resources/list")["resources"]}

        remote = {"name": "r", "remoteContent": backend.url, "remoteSecret": "host"}
        entries = {"a://kept": {"name": "k", "text": "1"}, "a://remote": remote}
        source = manifests.resource(
            "SecretSource", "host", {"secrets": [{"name": "host", "token": "t"}]}
        )
        site.apply(source, manifests.resources({**entries, "a://gone": {"name": "g", "text": "1"}}))
        soon(uris, {"a://kept", "a://remote", "a://gone"})
        site.remove(source)
        assert "remoteSecret" in site.fault(manifests.resources({}))
        site.apply(manifests.resources(entries))
        soon(uris, {"a://kept"})

    def test_a_plan_waits_for_the_artifacts_that_it_names(self, site, api, backend):
        plan, exposition = another_plan("named", backend, artifacts=["tools"])
        client = site.client("named")
        site.apply(plan, exposition)
        assert "spec.artifacts[0]" in site.fault(plan)
        site.apply(manifests.custom_tools({"t": handler(BROKEN)}))
        eventually(lambda: "no good version" in site.fault(plan))
        assert client.send("tools/list").status in (404, 503)
        site.apply(manifests.custom_tools({"t": giving("1")}))
        soon(lambda: client.call("t").json(), 1)
        site.remove(manifests.custom_tools({}))
        soon(lambda: client.send("tools/list").status, 503)

    def test_another_services_tools_must_exist_and_its_credential_counts(self, site, api, backend):
        site.apply(tools := manifests.custom_tools({"t": script("return 1", "depot:1/get_stok")}))
        assert 'no Service "depot"' in site.fault(tools)
        site.apply(*manifests.exposed(SHOP, backend.url, name="depot"))
        eventually(lambda: 'no tool "get_stok"' in site.fault(tools))
        soon(lambda: api.call("t").json(), 1)

        vault = manifests.exposed(
            SHOP, backend.url, name="vault", credential={"token": "t"}, allowAnonymous=True
        )
        site.apply(
            *vault,
            manifests.custom_tools({"t": script("return 1", "depot:1/on")}),
            manifests.custom_tools(
                {"on": script("return 1", "vault:1/get_stock")}, "on", service="depot"
            ),
        )
        plan = manifests.resource("ConfigurationPlan", "api", {})
        eventually(lambda: "vault" in site.fault(plan) and "allowAnonymous" in site.fault(plan))

    def test_an_artifact_that_no_plan_applies_is_checked_too(self, site):
        service = manifests.exposed(SHOP, "http://127.0.0.1:9", name="lone")[0]
        site.apply(
            service, tools := manifests.custom_tools({"t": giving("1", "nil")}, service="lone")
        )
        assert '"nil"' in site.fault(tools)
