"""The official conformance suite, against the manifests in tests/conformance."""

import itertools
import json
import re
import subprocess

import pytest
import yaml

from support import manifests
from support.client import STATELESS, WITH_SESSION
from support.paths import NODE_MODULES, ROOT, tool

FIXTURE = ROOT / "tests/conformance"
SLOW_TIMERS = ROOT / "tests/e2e/support/slow_timers.mjs"
PATH = "/mcp/default/conformance"

# These need a request from the server in the middle of a call. The client's answer may reach
# another replica, and replicas share no state, so toolgate sends none over HTTP. The fixture
# leaves their tools out.
NEED_A_HELD_SESSION = {
    "elicitation-sep1034-defaults",
    "elicitation-sep1330-enums",
    "tools-call-elicitation",
    "tools-call-sampling",
}
# Lists change only when manifests do, so the suite cannot provoke these from the fixture alone.
# It then warns, which is not scored.
NEED_AN_EDIT = {
    "sep-2575-server-sends-prompts-list-changed-on-subscription",
    "sep-2575-server-sends-tools-list-changed-on-subscription",
}


def run_suite(server, results, *selection):
    """The exit status, and the checks by scenario."""
    suite = [tool("node"), "--import", SLOW_TIMERS, tool("conformance")]
    command = [*suite, "server", "--url", server.base + PATH, "-o", results]
    done = subprocess.run([*command, *selection], capture_output=True, text=True)
    scenarios = {
        re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.*", file.parent.name)[1]: json.loads(
            file.read_text()
        )
        for file in results.glob("*/checks.json")
    }
    assert scenarios, done.stderr
    return done.returncode, scenarios


def having(status, checks):
    return {each["id"]: each.get("errorMessage") for each in checks if each["status"] == status}


@pytest.fixture(scope="module")
def server(module_toolgate):
    return module_toolgate.start("serve", "-f", FIXTURE)


def test_the_fixture_is_valid(toolgate):
    done = toolgate.run("validate", "-f", FIXTURE)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("revision", "count", "failing", "warning"),
    [(STATELESS, 37, set(), NEED_AN_EDIT), (WITH_SESSION, 30, NEED_A_HELD_SESSION, set())],
)
def test_the_scored_scenarios_pass(server, tmp_path, revision, count, failing, warning):
    status, scenarios = run_suite(server, tmp_path, "--requirements", revision)
    listed = NODE_MODULES / f"@modelcontextprotocol/conformance/requirements/{revision}.yaml"
    scored = yaml.safe_load(listed.read_text())["server"]
    assert len(scored) == count
    failures = {name: having("FAILURE", checks) for name, checks in scenarios.items()}
    # Of those that are not scored, only the tasks extension's are not for toolgate.
    failed = {name: why for name, why in failures.items() if why and not name.startswith("tasks-")}
    assert set(failed) == failing, failed
    warnings = having("WARNING", [check for name in scored for check in scenarios[name]])
    assert set(warnings) == warning, warnings
    assert status == bool(failing)


@pytest.mark.parametrize("part", ["directory", "enumeration", "manifest"])
def test_the_scenarios_of_the_skills_extension_pass(server, tmp_path, part):
    name = f"sep-2640-skills-{part}"
    _, scenarios = run_suite(server, tmp_path, "--scenario", name, "--force")
    assert having("SUCCESS", scenarios[name])
    assert having("FAILURE", scenarios[name]) | having("WARNING", scenarios[name]) == {}


def test_the_suite_hears_of_lists_that_an_edit_changes(toolgate, backend, tmp_path):
    triggers = ["test_trigger_tool_change", "test_trigger_prompt_change"]
    numbers = itertools.count()

    def edition():
        number = next(numbers)
        paths = {f"/{name}": {"get": {"summary": f"{number}"}} for name in triggers}
        for name in triggers:
            paths[f"/{name}"]["get"]["operationId"] = name
        api = manifests.openapi(paths)
        return [
            *manifests.exposed(api, backend.url, name="conformance", toolNaming="operationId"),
            manifests.prompts({f"p{number}": {"result": "Hi"}}, "edited", service="conformance"),
        ]

    def edit(_):
        manifests.write(manifest, edition())
        return "Edited."

    backend.default = edit
    manifest = toolgate.write(edition())
    artifacts = [file for file in FIXTURE.iterdir() if file.name != "endpoint.yaml"]
    server = toolgate.start("serve", "-f", manifest, *artifacts)
    _, scenarios = run_suite(server, tmp_path, "--scenario", "server-stateless", "--force")
    checks = scenarios["server-stateless"]
    assert having("FAILURE", checks) | having("WARNING", checks) == {}
    assert set(having("SUCCESS", checks)) >= NEED_AN_EDIT
