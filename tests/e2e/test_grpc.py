"""gRPC services, against a grpcio server and the real etcd."""

import base64
import json
import shutil

import grpc
import pytest
import trustme
from grpc_reflection.v1alpha import reflection

from support import manifests, samples, web
from support.grpc_server import PROTOS, SHOP, Shop, descriptor_set
from support.paths import shared, tool
from support.process import Process
from support.streams import OpenRequest
from support.waiting import eventually, free_port, races_a_deadline

TOOLS = ["Echo", "Refuse", "Wait", "Count", "Shop_GetName", "Depot_GetName"]
ETCD = "corpus/grpc/etcd/etcd/api/etcdserverpb/rpc.proto"


@pytest.fixture(scope="module")
def module_shop():
    with Shop() as server:
        yield server


@pytest.fixture
def shop():
    with Shop() as server:
        yield server


@pytest.fixture(scope="module")
def server(module_toolgate, module_shop):
    return module_toolgate.serve(SHOP, module_shop.url, toolExposureMode="HYBRID")


@pytest.fixture(scope="module")
def client(server):
    return server.client()


def failure(result):
    line, body = result.error.split("\n", 1)
    return line, json.loads(body)


def test_methods_are_tools_with_their_comments_and_cautious_hints(server, client):
    tools = client.tools()
    assert [name for name in tools if name in TOOLS] == TOOLS
    assert "Upload is skipped: it takes a stream of requests" in server.stderr
    assert tools["Echo"]["description"] == "Gives back what it is given."
    hints = {name: tools[name]["annotations"] for name in TOOLS}
    assert [name for name in TOOLS if hints[name]["readOnlyHint"]] == ["Echo"]
    assert [name for name in TOOLS if hints[name]["idempotentHint"]] == ["Echo", "Refuse"]
    fields = tools["Echo"]["inputSchema"]["properties"]
    assert fields["display_name"]["description"] == "What the label says."
    assert fields["made_at"] == {"type": "string", "format": "date-time"}
    assert "Base64" in fields["photo"]["description"]


def test_the_json_mapping_goes_both_ways(client, module_shop):
    same = {
        "serial": str(-(2**63)),
        "checksum": str(2**64 - 1),
        "photo": "AP8=",
        "size": "SMALL",
        "parts": [{"parts": [{"crate": 0}]}],
        "prices": {"-1": {"cents": "9007199254740993"}},
        "keeps": "1.500s",
        "mask": "displayName,parts.madeAt",
        "notes": {"a": [1.5, None, {"b": True}], "c": {}},
        "extra": {"@type": "type.googleapis.com/money.Money", "cents": "3"},
        "batch": "0",
        "sold": False,
    }
    given = {**same, "display_name": "é", "made_at": "2031-04-05T08:07:08+02:00", "stock": 0}
    answer = client.call("Echo", given).json()
    assert answer == {**same, "displayName": "é", "madeAt": "2031-04-05T06:07:08Z"}
    request = module_shop.request
    assert (request.serial, request.checksum, request.photo) == (-(2**63), 2**64 - 1, b"\0\xff")
    assert client.call("Echo", answer).json() == answer


def test_other_spellings_and_whole_messages(client):
    given = {"serial": 2**53 + 1, "size": 1, "parts": [{"displayName": "a"}], "aisle": None}
    expected = {"serial": str(2**53 + 1), "size": "SMALL", "parts": [{"displayName": "a"}]}
    assert client.call("Echo", given).json() == expected
    assert client.call("Echo").json() == {}
    assert client.call("Depot_GetName", {"value": "n"}).json() == "n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"aisle": "a", "crate": 1}, "oneof"),
        ({"stock": 2**31}, "`stock`"),
        ({"serial": 2.0**60}, "exactly"),
        ({"checksum": -1}, "`checksum`"),
        ({"photo": "not base64!"}, "`photo`"),
        ({"made_at": "yesterday"}, "`made_at`"),
        ({"size": "HUGE"}, "SMALL"),
        ({"parts": [{"colour": 1}]}, "colour"),
    ],
)
def test_arguments_that_do_not_fit_are_not_sent(client, module_shop, arguments, cause):
    before = module_shop.calls
    assert cause in client.call("Echo", arguments).error
    assert module_shop.calls == before


def test_an_error_has_its_status_and_details(client):
    assert failure(client.call("Refuse")) == (
        "gRPC NOT_FOUND",
        {
            "code": 5,
            "status": "NOT_FOUND",
            "message": "100% épuisé",
            "details": [
                {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "SOLD_OUT"},
                {"@type": "type.googleapis.com/money.Money", "cents": "5"},
            ],
        },
    )
    script = "const r = api.Refuse({}); return [r.ok, r.status, r.content.details[0].reason];"
    assert client.execute(script).json() == [False, 404, "SOLD_OUT"]


def test_a_stream_is_collected_up_to_a_count_and_a_size(client):
    def collect(**arguments):
        answer = client.call("Count", arguments).json()
        return len(answer["messages"]), answer["complete"], answer.get("stoppedBy")

    assert client.call("Count", {"to": 2}).json()["messages"][1]["stock"] == 2
    assert collect(to=0) == (0, True, None)
    assert collect(to=3) == (3, True, None)
    assert collect(to=10**6) == (1000, False, "count")
    assert collect(to=10**6, __max_messages=2) == (2, False, "count")
    assert collect(to=10**6, padding=2**20) == (9, False, "size")


def test_a_stream_that_fails_keeps_its_messages(client):
    line, body = failure(client.call("Count", {"to": 2, "then_fail": True}))
    assert (line, len(body["messages"]), body["complete"]) == ("gRPC ABORTED", 2, False)


@races_a_deadline
def test_the_deadline_is_sent_ends_a_stream_and_fails_a_call(toolgate, shop):
    shop.cancelled.clear()
    client = toolgate.serve(SHOP, shop.url, backendTimeout=700).client()
    answer = client.call("Count", {"to": 1, "then_wait": True}).json()
    assert (len(answer["messages"]), answer["stoppedBy"]) == (1, "time")
    assert shop.cancelled.wait(10)
    shop.cancelled.clear()
    error = client.call("Wait").error
    assert "timed out after 700 ms" in error or "DEADLINE_EXCEEDED" in error
    assert 0 < shop.seconds_left < 0.8


def test_a_caller_that_leaves_cancels_the_call(toolgate, shop):
    client = toolgate.serve(SHOP, shop.url, backendTimeout=50_000).client()
    message, headers = client.prepare("tools/call", {"name": "Wait"})
    with OpenRequest(client.url, headers, message):
        assert shop.waiting.wait(20)
    assert shop.cancelled.wait(20)


def test_metadata_follows_the_header_policy_and_carries_the_credential(toolgate, shop):
    policy = {"request": {"allow": ["x-tenant"]}, "response": {"allow": ["x-service"]}}
    credential = {"token": "the-backend-token"}
    server = toolgate.serve(SHOP, shop.url, credential=credential, headerPolicy=policy)
    client = server.client(headers={"X-Tenant": "t1", "X-Other": "o"})
    assert "x-service: Depot" in client.call("Depot_GetName", {"value": ""})["content"][1]["text"]
    assert shop.metadata["authorization"] == "Bearer the-backend-token"
    assert (shop.metadata["x-tenant"], "x-other" in shop.metadata) == ("t1", False)
    assert "Bearer [redacted]" in client.call("Refuse").error


def test_tls_with_a_private_authority_and_a_client_certificate(toolgate):
    authority = trustme.CA()
    ca_pem = authority.cert_pem.bytes()
    pair = authority.issue_cert("127.0.0.1")
    pairs = [(pair.private_key_pem.bytes(), pair.cert_chain_pems[0].bytes())]
    ours = authority.issue_cert("gateway.test")
    identity = {
        "clientCertPem": ours.cert_chain_pems[0].bytes().decode(),
        "clientKeyPem": ours.private_key_pem.bytes().decode(),
    }
    trust = {"certPem": ca_pem.decode()}
    with Shop(grpc.ssl_server_credentials(pairs, ca_pem, require_client_auth=True)) as shop:
        for lacking in [trust, identity]:
            client = toolgate.serve(SHOP, shop.url, credential=lacking).client()
            assert client.call("Echo").is_error
        assert shop.calls == 0
        by_reflection = {"secretRef": "api"}
        backend, both = f"https://{shop.address}", {**trust, **identity}
        server = toolgate.serve(shop.url, backend, service=by_reflection, credential=both)
        assert server.client().call("Echo", {"stock": 1}).json() == {"stock": 1}


def test_a_backend_that_is_down_or_speaks_no_grpc_fails_the_call(toolgate, backend):
    down = toolgate.serve(SHOP, f"grpc://127.0.0.1:{free_port()}").client()
    assert down.call("Count").error.startswith("Service Unavailable")
    assert toolgate.serve(SHOP, backend.url).client().call("Echo").error.startswith("Bad Gateway")


@pytest.mark.parametrize(
    ("fields", "offered"),
    [
        ({"readOnly": True}, ["Echo"]),
        ({"includedOperations": ["Wait", "Depot.GetName"]}, ["Wait", "Depot_GetName"]),
        ({"excludedOperations": ["GetName"]}, TOOLS[:4]),
        ({"includedTags": ["Depot"]}, ["Depot_GetName"]),
        ({"toolPolicies": [{"tools": ["GetName"], "access": False}]}, TOOLS[:4]),
    ],
)
def test_plans_select_methods(toolgate, module_shop, fields, offered):
    assert list(toolgate.serve(SHOP, module_shop.url, **fields).client().tools()) == offered


def test_a_service_named_after_one_proto_service_offers_only_that_one(toolgate, module_shop):
    name = "test.shop.v1.Depot"
    documents = manifests.exposed(SHOP, module_shop.url, includedOperations=["GetName", "Echo"])
    documents[0]["spec"]["name"] = name
    for document in documents[1:]:
        document["spec"]["service"] = {"name": name, "version": "v1"}
    client = toolgate.serve_manifests(documents).client()
    assert list(client.tools()) == ["GetName"]
    assert client.call("GetName", {"value": "n"}).json() == "n"


def test_reflection_describes_the_server_and_makes_it_the_backend(toolgate, module_shop):
    client = toolgate.start("serve", module_shop.url).client()
    assert sorted(client.tools()) == sorted(TOOLS)
    assert (
        client.call("Echo", {"prices": {"1": {"cents": 2}}}).json()["prices"]["1"]["cents"] == "2"
    )
    with Shop(reflects=False) as silent:
        assert "does not offer reflection" in toolgate.run("serve", silent.url).stderr


def test_a_service_that_reflection_only_lists_is_skipped(toolgate, monkeypatch):
    enable = reflection.enable_server_reflection
    monkeypatch.setattr(
        reflection,
        "enable_server_reflection",
        lambda names, *rest: enable([*names, "grpc.health.v1.Health"], *rest),
    )
    with Shop() as shop:
        server = toolgate.start("serve", shop.url)
        assert sorted(server.client().tools()) == sorted(TOOLS)
    assert "grpc.health.v1.Health is skipped: reflection lists this service" in server.stderr


def test_the_required_members_of_a_oneof_are_a_choice(toolgate, module_shop, tmp_path):
    (tmp_path / "behavior.proto").write_text("""
        syntax = "proto3";
        package google.api;
        import "google/protobuf/descriptor.proto";
        enum FieldBehavior { UNSPECIFIED = 0; REQUIRED = 2; }
        extend google.protobuf.FieldOptions { repeated FieldBehavior field_behavior = 1052; }
    """)
    required = "[(google.api.field_behavior) = REQUIRED]"
    (tmp_path / "shop.proto").write_text(f"""
        syntax = "proto3";
        package test.shop.v1;
        import "behavior.proto";
        service Shop {{ rpc Echo(Item) returns (Item); }}
        message Item {{
          int32 stock = 4 {required};
          oneof place {{ string aisle = 9 {required}; int32 crate = 10 {required}; }}
        }}
    """)
    client = toolgate.serve(tmp_path / "shop.proto", module_shop.url).client()
    assert client.tools()["Echo"]["inputSchema"]["required"] == ["stock"]
    assert client.call("Echo", {"stock": 1, "crate": 2}).json() == {"stock": 1, "crate": 2}


def test_filters_and_custom_tools_work_directly_and_from_a_script(toolgate, module_shop):
    sku = {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}
    echo = "rs.callTool('Echo', {display_name: input.sku, stock: 3, aisle: 'vault'}).content"
    code = {"inputSchema": sku, "tools": [{"tool": "Echo"}]}
    tools = {
        "mapped": {"inputSchema": sku, "tool": "Depot.GetName", "arguments": {"value": "${sku}"}},
        "scripted": {**code, "script": f"return {echo}"},
        "handled": {
            **code,
            "access": True,
            "scopes": False,
            "handler": f"return {{content: [{{type: 'text', text: JSON.stringify({echo})}}]}}",
        },
    }
    filters = {
        "Echo": {"jsonRetain": ["/displayName", "/stock", "/serial"]},
        "Refuse": {"jsonRetain": ["/status"]},
        "Count": {"jsonRetain": ["/messages/stock"], "convertToToon": True},
    }
    documents = manifests.exposed(SHOP, module_shop.url, toolExposureMode="HYBRID")
    client = toolgate.serve_manifests(
        [*documents, manifests.custom_tools(tools), manifests.filters(filters)]
    ).client()
    serial = str(2**63 - 1)
    for name, arguments, expected in [
        ("Echo", {"serial": serial, "aisle": "vault"}, {"serial": serial}),
        ("mapped", {"sku": "pen"}, "pen"),
        ("scripted", {"sku": "pen"}, {"displayName": "pen", "stock": 3}),
        ("handled", {"sku": "pen"}, {"displayName": "pen", "stock": 3}),
    ]:
        assert client.call(name, arguments).json() == expected
        script = f"return api.{name}({json.dumps(arguments)}).content"
        assert client.execute(script).json() == expected
    assert failure(client.call("Refuse")) == ("gRPC NOT_FOUND", {"status": "NOT_FOUND"})
    assert client.call("Count", {"to": 2, "padding": 3}).text == "messages[2]{stock}:\n  1\n  2"


def test_a_descriptor_set(toolgate, module_shop, tmp_path):
    file = tmp_path / "shop.binpb"
    file.write_bytes(descriptor_set("--include_imports", "--include_source_info"))
    client = toolgate.serve(file, module_shop.url).client()
    assert client.tools()["Echo"]["description"] == "Gives back what it is given."
    assert client.call("Echo", {"stock": 1}).json() == {"stock": 1}
    file.write_bytes(descriptor_set())
    error = toolgate.run("serve", file, "--backend", module_shop.url).stderr
    assert "money/money.proto is missing; build the set with --include_imports" in error


def test_a_descriptor_set_of_an_edition(toolgate, module_shop, tmp_path):
    source, file = tmp_path / "echo.proto", tmp_path / "echo.binpb"
    source.write_text("""
        edition = "2023";
        package test.shop.v1;
        message Item { reserved old; int32 stock = 4 [default = 1]; repeated Item parts = 7; }
        service Shop { rpc Echo(Item) returns (Item); }""")
    file.write_bytes(descriptor_set(file=source, root=tmp_path))
    item = {"stock": 2, "parts": [{"stock": 3}]}
    assert toolgate.serve(file, module_shop.url).client().call("Echo", item).json() == item


def test_imports_come_from_a_proto_path(toolgate, module_shop, tmp_path):
    entry = tmp_path / "shop.proto"
    entry.write_bytes("\ufeff".encode() + SHOP.read_bytes().replace(b"\n", b"\r\n"))
    command = ["serve", entry, "--backend", module_shop.url]
    error = toolgate.run(*command).stderr
    assert '"money/money.proto"' in error
    assert "--proto-path" in error
    assert list(toolgate.start(*command, "--proto-path", PROTOS).client().tools()) == TOOLS


def test_imports_come_from_a_host_and_from_a_config_map(toolgate, module_shop, backend):
    files = {path.relative_to(PROTOS): path.read_text() for path in PROTOS.rglob("*.proto")}
    backend.default = "<html>Not here</html>"
    for name, text in files.items():
        backend.on(f"/protos/{name}", text)
    server = toolgate.serve(f"{backend.url}/protos/shop/v1/shop.proto", module_shop.url)
    assert list(server.client().tools()) == TOOLS

    documents = manifests.exposed("", module_shop.url)
    documents[0]["spec"] = {"configMapRef": {"name": "protos", "key": "shop.proto"}}
    data = {name.name: text for name, text in files.items()}
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "protos"}}
    server = toolgate.serve_manifests([*documents, {**config_map, "data": data}])
    assert list(server.client().tools()) == TOOLS


def test_a_fault_in_an_import_is_named_by_file_and_line(toolgate, module_shop, tmp_path):
    shutil.copytree(PROTOS, tmp_path / "protos")
    money = tmp_path / "protos/money/money.proto"
    money.write_text(money.read_text().replace("int64", "Int64"))
    documents = manifests.exposed(tmp_path / "protos/shop/v1/shop.proto", module_shop.url)
    done = toolgate.run("validate", "-f", toolgate.write(documents))
    assert done.returncode == 1
    assert "money/money.proto: line 5: name 'Int64' is not defined" in done.stderr


@pytest.mark.parametrize(
    ("file", "methods", "skips"),
    [
        ("route-guide/route_guide.proto", 4, 2),
        ("etcd/etcd/api/etcdserverpb/rpc.proto", 42, 2),
        ("everything/examples/internal/proto/examplepb/a_bit_of_everything.proto", 37, 0),
    ],
)
def test_published_descriptions_load_and_encode(toolgate, module_shop, file, methods, skips):
    server = toolgate.serve(shared(f"corpus/grpc/{file}"), module_shop.url)
    client = server.client()
    tools = client.tools()
    assert (len(tools), server.stderr.count("is skipped")) == (methods - skips, skips)
    for name, listed in tools.items():
        arguments = samples.arguments(listed["inputSchema"], name, everything=False)
        assert client.call(name, arguments).error.startswith("gRPC UNIMPLEMENTED")
    if methods == 37:
        reads = [tools[name]["annotations"]["readOnlyHint"] for name in ["Lookup", "Create"]]
        assert reads == [True, False]
        assert "required_string_via_field_behavior_annotation" in client.call("Create").error


@pytest.fixture(scope="module")
def etcd(module_toolgate, tmp_path_factory):
    description, url = shared(ETCD), f"http://127.0.0.1:{free_port()}"
    command = [tool("etcd"), f"--data-dir={tmp_path_factory.mktemp('etcd')}"]
    command += [f"--listen-client-urls={url}", f"--advertise-client-urls={url}"]
    with Process([*command, f"--listen-peer-urls=http://127.0.0.1:{free_port()}"]):
        eventually(lambda: web.get(f"{url}/health").status == 200, timeout=60)
        server = module_toolgate.serve(
            description, url, toolExposureMode="HYBRID", backendTimeout=20_000
        )
        yield server.client()


def b64(text):
    return base64.b64encode(text.encode()).decode()


def test_etcd_puts_ranges_and_transacts(etcd):
    key, lease = b64("colour"), str(2**62 + 1)
    assert etcd.call("LeaseGrant", {"ID": lease, "TTL": 600}).json()["ID"] == lease
    put = etcd.call("Put", {"key": key, "value": b64("red"), "lease": lease}).json()
    [found] = etcd.call("Range", {"key": key}).json()["kvs"]
    assert (found["value"], found["lease"]) == (b64("red"), lease)
    assert found["modRevision"] == put["header"]["revision"]

    inner = {"success": [{"request_put": {"key": key, "value": b64("blue")}}]}
    swap = {
        "compare": [{"key": key, "target": "MOD", "mod_revision": found["modRevision"]}],
        "success": [{"request_txn": inner}],
        "failure": [{"request_range": {"key": key}}],
    }
    assert etcd.call("Txn", swap).json()["succeeded"] is True
    again = etcd.call("Txn", swap).json()
    assert "succeeded" not in again
    assert again["responses"][0]["responseRange"]["kvs"][0]["value"] == b64("blue")
    assert failure(etcd.call("Put"))[1]["message"] == "etcdserver: key is not provided"
    assert etcd.call("Snapshot").json()["complete"] is True


def test_etcd_from_a_script(etcd):
    script = """
        const key = btoa("count");
        const {header} = api.Put({key, value: btoa("1")}).content;
        const txn = api.Txn({
            compare: [{key, target: "MOD", result: "EQUAL", mod_revision: header.revision}],
            success: [{request_put: {key, value: btoa("2")}}],
        });
        return [txn.content.succeeded, atob(api.Range({key}).content.kvs[0].value)];"""
    assert etcd.execute(script).json() == [True, "2"]
    assert "kvs?: KeyValue[]" in etcd.call("get_api_types", {"tools": ["Range"]}).text
