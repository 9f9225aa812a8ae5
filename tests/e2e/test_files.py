"""`serve` and `validate`: manifests as people keep them, and changes to them."""

import json
import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from support import manifests
from support.backend import Reply
from support.client import Client
from support.paths import BINARY, ROOT
from support.process import Process
from support.waiting import eventually

ONE = manifests.openapi({"/a": {"get": {}}})
TWO = manifests.openapi({"/a": {"get": {}}, "/ping": {"get": {}}})
MANIFEST = """\
apiVersion: reshapr.io/v1alpha1
kind: Service
metadata: {name: shop}
spec:
  url: api/openapi.json
  version: "1.10"
---
apiVersion: reshapr.io/v1alpha1
kind: ConfigurationPlan
metadata: {name: shop}
spec:
  service: {name: shop, version: "1.10"}
  backendEndpoint: http://127.0.0.1:9
  toolExposureMode: TOOLS
---
apiVersion: reshapr.io/v1alpha1
kind: Exposition
metadata:
  name: shop
  annotations: {reshapr.io/organization: acme, reshapr.io/instance: ctrl.reshapr-system}
spec:
  service: {name: shop, version: "1.10"}
  configurationPlan: shop
  gatewayGroup: Default Gateway Group
"""
UNRELATED = "apiVersion: v1\nkind: Service\nmetadata: {name: shop}\nspec: {ports: [{port: 80}]}\n"
AS_LIST = {"apiVersion": "v1", "kind": "List", "items": list(yaml.safe_load_all(MANIFEST))}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "api").mkdir()
    (tmp_path / "api/openapi.json").write_text(json.dumps(ONE))
    (tmp_path / "shop.yaml").write_text(MANIFEST)
    return tmp_path


def replace(file, text):
    """In one step: on a busy machine, `write_text` can leave a file empty for a while."""
    draft = file.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(file)


def listed(server, path=None):
    return list(server.client(path).tools())


@pytest.mark.parametrize(
    "content",
    [
        MANIFEST.encode(),
        MANIFEST.encode("utf-8-sig"),
        MANIFEST.encode("utf-16"),
        MANIFEST.replace("\n", "\r\n").encode(),
        MANIFEST.replace("\n", "  # é\n").encode(),
        f"---\n# nothing\n---\n{MANIFEST}---\n...\n".encode(),
        MANIFEST.replace('"1.10"', "1.10").encode(),
        f"{UNRELATED}---\n{MANIFEST}".encode(),
        yaml.safe_dump(AS_LIST).encode(),
        json.dumps(AS_LIST, indent="\t").encode(),
    ],
    ids=[
        "clean",
        "bom",
        "utf-16",
        "crlf",
        "comments",
        "empty",
        "unquoted",
        "unrelated",
        "list",
        "json",
    ],
)
def test_a_manifest_means_the_same_however_it_is_saved(toolgate, folder, content):
    (folder / "shop.yaml").write_bytes(content)
    assert listed(toolgate.start("serve", "-f", folder), "/mcp/acme/shop/1.10") == ["get_a"]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("TOOLS", "SCRIPT", 14, "SCRIPT"),
        ("toolExposureMode", "toolExposureMod", 14, "toolExposureMod"),
        ("  toolExposureMode", "toolExposureMode", 14, "belong under spec"),
        ("toolExposureMode: TOOLS", "toolExposureMode: a: b", 14, ""),
        ("toolExposureMode: TOOLS", "backendSecretRef: absent", 14, "absent"),
        ("toolExposureMode: TOOLS", "artifacts: [absent]", 14, "artifacts"),
        ("toolExposureMode: TOOLS", "oauth2Configuration: # later", 14, "has no value"),
        ("toolExposureMode: TOOLS", "apiKey:", 14, "has no value"),
        ("toolExposureMode: TOOLS", "readOnly: # yes", 14, "has no value"),
        ("http://127.0.0.1:9", "shop:80", 13, "http or https"),
        ("configurationPlan: shop", "configurationPlan: shp", 23, "shp"),
        ("api/openapi.json", "absent.json", 5, "absent.json"),
        ("kind: Exposition", "kind: Expo", 17, "Expo"),
        ("v1alpha1\nkind: Exposition", "v2\nkind: Exposition", 16, "v1alpha1"),
    ],
)
def test_validate_names_file_line_and_cause(toolgate, folder, old, new, line, cause):
    (folder / "shop.yaml").write_text(MANIFEST.replace(old, new))
    result = toolgate.run("validate", "-f", folder)
    assert result.returncode == 1
    assert re.search(rf"shop\.yaml:{line}: .*{cause}", result.stderr), result.stderr


def test_validate_says_what_would_be_served(toolgate, folder):
    result = toolgate.run("validate", "-f", folder, folder / "shop.yaml")
    assert (result.returncode, result.stdout) == (0, "default/shop: 1 tool at /mcp/acme/shop\n")


def test_validate_refuses_two_objects_of_one_name_and_files_with_none(toolgate, folder):
    assert toolgate.run("validate", "-f", folder / "api/openapi.json").returncode == 1
    assert toolgate.run("validate", "-f", folder / "absent.yaml").returncode == 1
    (folder / "copy.yaml").write_text(MANIFEST)
    assert "already defined at" in toolgate.run("validate", "-f", folder).stderr


@pytest.mark.parametrize("mistake", ["data: {key: hush-hush!}", "stringData: {key: hush-hush"])
def test_a_mistake_in_a_secret_does_not_print_it(toolgate, folder, mistake):
    secret = f"apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\n{mistake}\n"
    (folder / "secret.yaml").write_text(secret)
    result = toolgate.run("validate", "-f", folder)
    assert "secret.yaml:" in result.stderr
    assert "hush" not in result.stderr


def test_edits_are_served_and_broken_ones_are_not(toolgate, folder):
    server = toolgate.start("serve", "-f", folder)
    manifest, description = folder / "shop.yaml", folder / "api/openapi.json"
    replace(description, json.dumps(TWO))
    eventually(lambda: listed(server) == ["get_a", "get_ping"])

    replace(description, '{"openapi": "3.1.0", "paths": {')
    server.wait_for(r"ERROR.*shop\.yaml:5")
    replace(manifest, MANIFEST.replace("TOOLS", "[TOOLS"))
    server.wait_for(r"ERROR.*shop\.yaml:1\d")
    assert listed(server) == ["get_a", "get_ping"]

    # Taking access away does not wait for the description to be mended.
    replace(manifest, MANIFEST.replace("toolExposureMode: TOOLS", "excludedOperations: [GET /a]"))
    eventually(lambda: listed(server) == ["get_ping"])
    manifest.unlink()
    eventually(lambda: server.client().send("tools/list").status == 404)


def test_an_edit_that_keeps_time_and_size_is_served(toolgate, folder):
    """As `cp -p` makes one, from a build whose files all have the same time."""
    server = toolgate.start("serve", "-f", folder)
    manifest = folder / "shop.yaml"
    before = manifest.stat()
    with manifest.open("r+") as file:
        file.write(MANIFEST.replace("TOOLS", " CODE"))
    os.utime(manifest, ns=(before.st_atime_ns, before.st_mtime_ns))
    eventually(lambda: "execute_code" in listed(server))


def test_a_file_that_never_settles_holds_back_no_edit(toolgate, folder):
    server = toolgate.start("serve", "-f", folder)
    done = threading.Event()

    def keep_logging():
        with (folder / "log.json").open("w", buffering=1) as log:
            while not done.wait(0.002):
                print("{}", file=log)

    with ThreadPoolExecutor() as pool:
        pool.submit(keep_logging)
        try:
            eventually((folder / "log.json").exists)
            replace(folder / "shop.yaml", MANIFEST.replace("TOOLS", "CODE"))
            eventually(lambda: "execute_code" in listed(server))
        finally:
            done.set()


def test_descriptions_that_keep_changing_hold_back_no_edit(toolgate, folder, backend):
    documents = []
    for number in range(80):
        # Each is new at every read, and the delays spread the reads over the second.
        def answer(_, delay=number / 80):
            return Reply({**ONE, "info": {"title": str(time.time()), "version": "1"}}, delay=delay)

        backend.on(f"/{number}.json", answer)
        spec = {"url": f"{backend.url}/{number}.json", "interval": "1s"}
        documents.append(manifests.resource("Service", f"s{number}", spec))
    manifests.write(folder / "others.yaml", documents)
    server = toolgate.start("serve", "-f", folder)
    replace(folder / "shop.yaml", MANIFEST.replace("TOOLS", "CODE"))
    eventually(lambda: "execute_code" in listed(server))


def test_manifests_from_a_pipe_outlast_an_edit_of_another_file(folder):
    piped = manifests.write(folder / "piped", manifests.exposed(TWO, "http://a"))
    ports = "--listen=127.0.0.1:0 --admin-listen=127.0.0.1:0"
    script = f'exec "$0" serve -f shop.yaml <(cat "$1") {ports}'
    with Process(["bash", "-c", script, BINARY, piped], cwd=folder) as server:
        base = server.wait_for(r"(http://\S+)/mcp/default/api\s")[1]
        replace(folder / "shop.yaml", MANIFEST.replace("TOOLS", "CODE"))
        eventually(lambda: "execute_code" in Client(f"{base}/mcp/acme/shop").tools())
        assert list(Client(f"{base}/mcp/default/api").tools()) == ["get_a", "get_ping"]


def test_a_broken_link_to_a_manifest_is_a_fault(toolgate, folder):
    """It may be a filter. An editor's lock, or a link to anything else, is none."""
    for name in ".#shop.yaml", "result":
        (folder / name).symlink_to("gone")
    assert toolgate.run("validate", "-f", folder).returncode == 0
    (folder / "filter.yaml").symlink_to("gone")
    assert "filter.yaml: No such file" in toolgate.run("validate", "-f", folder).stderr


def test_a_long_list_on_one_line_is_read(toolgate, folder):
    """Work for each item that is as long as the line would take minutes."""
    items = [manifests.secret(f"s{number}", {"key": "a"}) for number in range(1000)]
    text = json.dumps({"kind": "List", "padding": "x" * 4_000_000, "items": items})
    (folder / "secrets.json").write_text(text)
    assert toolgate.run("validate", "-f", folder).returncode == 0


def test_a_new_file_is_served_beside_one_that_cannot_be(toolgate, folder, backend):
    (folder / "bad.yaml").write_text(
        manifests.dump(manifests.exposed("{", backend.url, name="bad"))
    )
    server = toolgate.start("serve", "-f", folder)
    assert server.client("/mcp/default/bad").send("tools/list").status == 503
    manifests.write(folder / "api/more.yml", manifests.exposed(TWO, backend.url, namespace="b"))
    eventually(lambda: listed(server, "/mcp/b/api") == ["get_a", "get_ping"])
    assert listed(server, "/mcp/acme/shop") == ["get_a"]


def test_no_call_fails_while_the_configuration_is_swapped(toolgate, backend):
    server = toolgate.serve(ONE, backend.url)
    done = False

    def keep_calling():
        while not done:
            assert server.client().call("get_a").json() == {"ok": True}

    with ThreadPoolExecutor() as pool:
        calls = pool.submit(keep_calling)
        try:
            for mode, count in [("HYBRID", 4), ("TOOLS", 1)] * 2:
                plan = manifests.exposed(ONE, backend.url, toolExposureMode=mode)
                manifests.write(server.manifest, plan)
                eventually(lambda count=count: len(listed(server)) == count)
        finally:
            done = True
        calls.result()
    assert backend.requests


def test_a_description_at_a_url_is_read_with_its_credential_and_again(toolgate, backend):
    current = ONE

    def guarded(request):
        return current if request.headers["Authorization"] == "Bearer docs" else Reply(status=401)

    backend.on("/openapi.json", guarded)
    url = f"{backend.url}/openapi.json"
    refused = toolgate.run("validate", "-f", toolgate.write(manifests.exposed(url, backend.url)))
    assert refused.returncode == 1
    assert "401" in refused.stderr

    entry = {"secrets": [{"name": "docs", "token": "docs"}]}
    documents = manifests.exposed(url, backend.url, service={"secretRef": "docs", "interval": "1s"})
    server = toolgate.serve_manifests([*documents, manifests.resource("SecretSource", "d", entry)])
    assert listed(server) == ["get_a"]
    current = TWO
    eventually(lambda: listed(server) == ["get_a", "get_ping"])
    current = Reply(status=500)
    server.wait_for("ERROR.*500")
    assert listed(server) == ["get_a", "get_ping"]


def test_the_backend_defaults_to_the_descriptions_server(toolgate, folder, backend):
    description = folder / "api/openapi.json"
    refused = toolgate.run("serve", description, "--listen=127.0.0.1:0")
    assert refused.returncode == 1
    assert "--backend" in refused.stderr
    description.write_text(json.dumps({**ONE, "servers": [{"url": f"{backend.url}/shop/v2/"}]}))
    server = toolgate.start("serve", description)
    assert server.url == f"{server.base}/mcp"
    server.client().call("get_a").json()
    assert backend.last.target == "/shop/v2/a"


def test_crds_prints_the_committed_file(toolgate):
    assert toolgate.run("crds").stdout == (ROOT / "crds/crds.yaml").read_text()
