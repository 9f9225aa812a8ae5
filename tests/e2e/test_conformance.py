"""The official conformance suite. tests/conformance/not-passed.yaml says what fails, and why."""

import json
import re
import subprocess

import pytest
import yaml

from support import manifests
from support.backend import Reply
from support.client import STATELESS, WITH_SESSION
from support.paths import NODE_MODULES, ROOT, tool

FOLDER = ROOT / "tests/conformance"

# The suite calls tools by these names and expects these kinds of content back.
ANSWERS = {
    "test_simple_text": Reply("This is a simple text response for testing."),
    "test_image_content": Reply(b"\x89PNG\r\n\x1a\n", headers={"Content-Type": "image/png"}),
    "test_audio_content": Reply(b"RIFF\x24\0\0\0WAVE", headers={"Content-Type": "audio/wav"}),
    "test_embedded_resource": Reply(b"%PDF-1.7\n\xff", headers={"Content-Type": "application/pdf"}),
    "test_error_handling": Reply("This tool fails on purpose.", status=500),
}


def failed_checks(results):
    """What went wrong, by scenario and then by check."""
    scenarios = {}
    for file in results.glob("*/checks.json"):
        name = re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.*", file.parent.name)[1]
        scenarios[name] = {
            check["id"]: check.get("errorMessage") or check["description"]
            for check in json.loads(file.read_text())
            if check["status"] in ("FAILURE", "WARNING")
        }
    return scenarios


@pytest.fixture
def server(toolgate, backend):
    names = [*ANSWERS, "test_trigger_tool_change"]

    def resources():
        paths = {f"/{name}": {"get": {"operationId": name, "summary": name}} for name in names}
        return manifests.exposed(manifests.openapi(paths), backend.url, toolNaming="operationId")

    def add_a_tool(_):
        names.append(f"added_{len(names)}")
        manifests.write(served.manifest, resources())
        return "Added."

    for name, answer in ANSWERS.items():
        backend.on(f"/{name}", answer)
    backend.on("/test_trigger_tool_change", add_a_tool)
    served = toolgate.serve_manifests(resources())
    return served


@pytest.mark.parametrize("revision", [WITH_SESSION, STATELESS])
def test_exactly_the_listed_scenarios_fail(server, tmp_path, revision):
    command = ["server", "--url", server.url, "--requirements", revision, "-o", tmp_path]
    done = subprocess.run([tool("conformance"), *command], capture_output=True, text=True)
    scenarios = failed_checks(tmp_path)
    required = NODE_MODULES / f"@modelcontextprotocol/conformance/requirements/{revision}.yaml"
    assert set(yaml.safe_load(required.read_text())["server"]) <= set(scenarios), done.stderr

    groups = yaml.safe_load((FOLDER / "not-passed.yaml").read_text())
    assert all(group["reason"] for group in groups)
    listed = {entry for group in groups for entry in group.get(revision, [])}
    failing = {
        scenario if scenario in listed else f"{scenario}:{check}": message
        for scenario, checks in scenarios.items()
        for check, message in checks.items()
    }
    unexpected = [f"{entry}: {failing[entry]}" for entry in sorted(set(failing) - listed)]
    assert not unexpected, "\n".join(["these fail and are not listed:", *unexpected])
    assert not listed - set(failing), "these pass now: take them off the list"
