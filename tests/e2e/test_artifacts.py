"""Artifacts from files."""

import json
import re
import shutil
import sys

import pytest
import yaml

from support import artifacts, manifests
from support.artifact_edits import BROKEN, ONLY_ID, TestEdits, soon  # noqa: F401
from support.artifacts import ORDER, TestServing  # noqa: F401
from support.custom import SHOP, giving, handler
from support.paths import ROOT
from support.process import Process
from support.waiting import eventually, free_port


class Files:
    def __init__(self, toolgate):
        self.toolgate = toolgate
        self.documents = {}
        self.path = toolgate.write([])
        self.server = None

    def apply(self, *documents):
        self.documents |= {(d["kind"], d["metadata"]["name"]): d for d in documents}
        manifests.write(self.path, list(self.documents.values()))

    def remove(self, document):
        del self.documents[document["kind"], document["metadata"]["name"]]
        self.apply()

    def fault(self, document):
        result = self.toolgate.run("validate", "-f", self.path)
        subject = f"{document['kind']} {document['metadata']['name']}"
        found = re.findall(rf"resources\.yaml:\d+: {subject}: (.*)", result.stderr)
        assert (result.returncode, bool(found)) == (1, True), result.stderr
        return "\n".join(found)

    def client(self, name="api", headers=None):
        self.server = self.server or self.toolgate.start("serve", "-f", self.path)
        return self.server.client(f"/mcp/default/{name}", headers=headers)


@pytest.fixture
def site(toolgate):
    return Files(toolgate)


@pytest.fixture(scope="module")
def shop(module_toolgate):
    with artifacts.everything(Files(module_toolgate)) as (shop, documents):
        shop.site.apply(*documents)
        yield shop


@pytest.fixture
def folder(toolgate, backend):
    backend.default = ORDER
    return toolgate.write(manifests.exposed(SHOP, backend.url)).parent


def test_the_file_form_is_named_after_its_file(toolgate, folder, backend):
    names = ["tools", "ids.json", "more.yml"]
    manifests.write(
        folder / "resources.yaml", manifests.exposed(SHOP, backend.url, artifacts=names)
    )
    (folder / "team").mkdir()
    for file, tools in {
        "tools.yaml": "ab",
        "team/tools.yaml": "c",
        "more.yml": "d",
        "other.yaml": "e",
    }.items():
        documents = [manifests.custom_tools({tool: giving("1")}, service="api:1") for tool in tools]
        manifests.write(folder / file, list(map(manifests.file_form, documents)))
    ids = manifests.file_form(manifests.filters({"get_orders_id": ONLY_ID}))
    (folder / "ids.json").write_text(json.dumps(ids, indent="\t"))
    client = toolgate.start("serve", "-f", folder).client()
    assert {name for name in client.tools() if len(name) == 1} == set("abcd")
    assert client.call("get_orders_id", {"id": "7"}).json() == {"id": "7"}

    edit = manifests.custom_tools({"d": giving("2")})
    manifests.write(folder / "more.yml", [manifests.file_form(edit)])
    soon(lambda: client.call("d").json(), 2)


def test_only_the_templates_of_a_helm_chart_are_skipped(toolgate, folder):
    (folder / "chart/templates").mkdir(parents=True)
    (folder / "chart/templates/a.yaml").write_text("apiVersion: v1\nkind: ConfigMap\n{{- if .x }}")
    assert "a.yaml:3" in toolgate.run("validate", "-f", folder).stderr
    (folder / "chart/Chart.yaml").write_text("apiVersion: v2\nname: shop")
    assert toolgate.run("validate", "-f", folder).returncode == 0


@pytest.mark.parametrize(
    ("field", "is_dropped"),
    [
        ("excludedOperations", True),
        ("limits", True),
        ("includedOperations", False),
        ("artifacts", False),
        ("toolPolicies", False),
    ],
)
def test_a_blank_field_is_dropped_unless_that_would_widen(toolgate, folder, field, is_dropped):
    file = folder / "resources.yaml"
    blank = f"  {field}: # none\n    # - a\n  backendEndpoint:"
    file.write_text(file.read_text().replace("  backendEndpoint:", blank))
    result = toolgate.run("validate", "-f", folder)
    assert (result.returncode == 0, "has no value" not in result.stderr) == (is_dropped,) * 2


TOOLS = """\
apiVersion: reshapr.io/v1alpha1
kind: CustomTools
service: {name: api, version: 1}
customTools:
  reports:
    script: return 1
  reports.revenue:
    access: true
    scopes: false
    tools:
      - tool: get_stock
    handler: "return {content: []}"
"""


@pytest.mark.parametrize("is_file_form", [True, False])
@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("return {content: []}", BROKEN, 12, r"\[reports.revenue\].handler"),
        ("get_stock", "get_stok", 10, "get_stok"),
        ("access: true", "title: Open", 7, "needs access"),
        ("scopes: false", "title: Open", 7, "needs scopes"),
        ("scopes: false", "scopes: # later", 9, "has no value"),
        ("scopes: false", "scope: false", 9, "unknown field `scope`; did you mean `scopes`"),
        ("script: return 1", "title: Empty", 5, "exactly one of"),
        ("version: 1", "version: 1.0", 3, '"1.0"'),
        ("customTools:", "customtools:", 4, "did you mean `customTools`"),
        ("customTools:", "filters:", 4, "unknown field `filters`"),
    ],
)
def test_validate_names_the_line_of_an_entry(toolgate, folder, is_file_form, old, new, line, cause):
    lines = TOOLS.replace(old, new).splitlines()
    if not is_file_form:
        lines[2:] = ["metadata: {name: tools}", "spec:", *(f"  {text}" for text in lines[2:])]
        line += 2
    (folder / "tools.yaml").write_text("\n".join(lines))
    result = toolgate.run("validate", "-f", folder)
    assert result.returncode == 1
    assert re.search(rf"tools\.yaml:{line}: CustomTools.*{cause}", result.stderr), result.stderr


@pytest.mark.parametrize(
    "slip",
    [
        {"apiVersion": "reshapr/v1alpha1"},
        {"kind": "ToolOutputFilters"},
        {"filters": None},
        {"service": {"name": "apo"}},
    ],
)
def test_a_slip_in_a_filter_does_not_pass_unseen(toolgate, folder, slip):
    document = manifests.file_form(manifests.filters({"get_orders_id": ONLY_ID}))
    manifests.write(folder / "ids.yaml", [{**document, **slip}])
    result = toolgate.run("validate", "-f", folder)
    assert (result.returncode, "ids.yaml:" in result.stderr) == (1, True)
    server = toolgate.start("serve", "-f", folder, ready=False)
    eventually(lambda: "ids.yaml:" in server.stderr)


def test_a_filter_that_moves_into_a_broken_file_goes_on_guarding(toolgate, folder):
    text = manifests.dump([manifests.filters({"get_orders_id": ONLY_ID})])
    (folder / "old.yaml").write_text(text)
    server = toolgate.start("serve", "-f", folder)
    client = server.client()
    (folder / "new.yaml").write_text(text + "  [")
    (folder / "old.yaml").unlink()
    manifests.write(folder / "tools.yaml", [manifests.custom_tools({"t": giving("1")})])
    soon(lambda: "t" in client.tools(), True)
    assert client.call("get_orders_id", {"id": "7"}).json() == {"id": "7"}
    (folder / "new.yaml").unlink()
    soon(lambda: client.call("get_orders_id", {"id": "7"}).json(), ORDER)


def test_a_filter_without_a_version_stays_when_a_namesake_comes_first(site, backend):
    backend.default = ORDER
    documents = manifests.exposed(SHOP, backend.url)
    documents[1]["spec"]["service"] = {"name": "api", "version": "1"}
    site.apply(*documents, manifests.filters({"get_orders_id": ONLY_ID}))
    client = site.client()
    site.apply(
        manifests.resource("Service", "a", {**documents[0]["spec"], "name": "api", "version": "2"})
    )
    site.server.wait_for("give the version of one")
    assert client.call("get_orders_id", {"id": "7"}).json() == {"id": "7"}


def test_a_handler_without_gates_is_not_served_from_the_start(site, backend):
    site.apply(
        *manifests.exposed(SHOP, backend.url),
        manifests.custom_tools({"t": {"handler": "return {content: []}", "scopes": False}}),
    )
    assert "t" not in site.client().tools()
    site.server.wait_for("a handler needs access")


def test_a_kept_tool_admits_only_callers_whom_both_versions_admit(site, backend, issuer):
    def sees(**claims):
        return "t" in site.client(headers=issuer.bearer(**claims)).tools()

    good = giving("1", access="caller.claims.team == 'a' // for now", scopes="read")
    plan = manifests.exposed(SHOP, backend.url, oauth2Configuration=issuer.protects())
    site.apply(*plan, manifests.custom_tools({"t": good}))
    assert sees(team="a", scope="read")
    edit = handler(BROKEN, access="caller.claims.role == 'boss'", scopes=["write"])
    site.apply(manifests.custom_tools({"t": edit}))
    soon(lambda: sees(team="a", scope="read write"), False)
    site.server.wait_for("last good version stays in use")
    assert not sees(role="boss", scope="read write")
    for scope in ["read write", "read", "write"]:
        client = site.client(headers=issuer.bearer(team="a", role="boss", scope=scope))
        assert client.call("t").is_error is (scope != "read write")


def test_the_example_serves_each_kind(toolgate, tmp_path):
    examples = shutil.copytree(ROOT / "deploy/examples", tmp_path / "examples")
    ports = {"7780": str(free_port()), "7781": str(free_port())}
    for file in [*examples.rglob("*.py"), *examples.rglob("*.yaml")]:
        file.write_text(re.sub("778[01]", lambda old: ports[old[0]], file.read_text()))
    folder = examples / "artifacts"
    checked = toolgate.run("validate", "-f", folder)
    assert (checked.returncode, checked.stderr) == (0, "")
    kinds = {
        d["kind"] for file in folder.glob("*.yaml") for d in yaml.safe_load_all(file.read_text())
    }
    assert kinds >= {"CustomTools", "ToolsOutputFilters", "Prompts", "Resources", "Skills"}

    server = toolgate.start("serve", "-f", folder)
    client = server.client("/mcp/default/weather")
    weather, authorizer = examples / "weather/weather.py", folder / "authorizer.py"
    with Process([sys.executable, weather]), Process([sys.executable, authorizer]):
        lyon = {"city": "Lyon"}
        assert eventually(lambda: client.call("find_city", lyon).json())["latitude"] == 45.76
        assert "Lyon" in client.call("weather.today", lyon).text
        assert "Tokyo" in client.call("weather.today", {"city": "Atlantis"}).error
        assert len(client.call("temperatures").json()) == 5
        assert client.call("get_v1_cities").text.startswith("[5]{name}")
        assert "Lyon" in str(client.request("prompts/get", {"name": "pack", "arguments": lyon}))
        for uri in [
            "weather://units",
            "file:///v1/cities/Lyon",
            "ui://today",
            "skill://trip/SKILL.md",
        ]:
            assert client.request("resources/read", {"uri": uri})["contents"][0]["text"]

        runtime = server.client("/mcp/default/runtimes", headers={"Toolgate-Envelope": "read"})
        soon(lambda: set(runtime.tools()), {"weather.today"})
        assert "Lyon" in runtime.call("weather.today", lyon).text
        assert runtime.call("weather.today", {"city": "Tokyo"}).is_error
        assert not server.client("/mcp/default/runtimes").tools()
