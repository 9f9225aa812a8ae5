"""The command line as a whole, `init`, what `serve` prints, and the dry runs."""

import json
import os
import pty
import re
import select
import shlex
import subprocess
import tarfile

import pytest
import yaml

from support import manifests
from support.client import Client
from support.paths import BINARY, ROOT
from support.process import Process
from support.shell import Shell, orders
from support.streams import Stdio

PORTS = ["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]


@pytest.fixture
def shell(tmp_path):
    shell = Shell(tmp_path, KUBECONFIG=str(tmp_path / "none"))
    shell.write("orders.json", orders())
    return shell


def test_every_command_has_examples_with_flags_that_exist(shell):
    pages = re.findall(r"^## toolgate(.*)$", shell("reference", "commands"), re.MULTILINE)
    helps = {page.strip(): shell(*page.split(), "--help") for page in pages}
    assert {"", "init", "plan create", "add mcp-tool", "exec", "operator"} <= set(helps)
    for text in helps.values():
        examples = text.split("\nExamples:\n")[1].replace("\\\n", "")
        commands = re.findall(r"\btoolgate ([a-z][^|&\n]*)", examples)
        assert commands
        for command in commands:
            name = max((page for page in helps if command.startswith(page)), key=len)
            for flag in re.findall(r" (--[\w-]+)", command):
                assert flag in helps[name], command


@pytest.mark.parametrize("page", ["commands", "resources"])
def test_the_reference_is_current(shell, page):
    path = f"docs/reference/{page}.md"
    is_current = shell("reference", page) == (ROOT / path).read_text()
    assert is_current, f"run `toolgate reference {page} > {path}`"


def test_bash_completes_commands_and_flags(shell):
    def complete(*words):
        script = shell("completions", "bash") + (
            f"\nCOMP_WORDS=(toolgate {' '.join(words)}); COMP_CWORD={len(words)}\n"
            f'_toolgate toolgate {words[-1]} {("toolgate", *words)[-2]}; echo "${{COMPREPLY[@]}}"'
        )
        return subprocess.run(["bash"], input=script, capture_output=True, text=True).stdout.split()

    assert complete("gen") == ["generate"]
    assert complete("plan", "create", "--toolE") == ["--toolExposureMode"]
    assert "#compdef toolgate" in shell("completions", "zsh")


@pytest.mark.parametrize("command", ["crds", "completions zsh", "reference resources", "--help"])
def test_a_closed_pipe_is_no_error(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([BINARY, *command.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_progress_shows_on_a_terminal_only(shell, backend):
    backend.on("/api.json", orders())
    command = ["init", f"{backend.url}/api.json", "--backend", backend.url, "--dry-run"]
    assert shell.run(*command).stderr == ""

    terminal, device = pty.openpty()
    shown = bytearray()

    def once_shown(_):
        while b"Reading the description" not in shown and select.select([terminal], [], [], 60)[0]:
            shown.extend(os.read(terminal, 10000))
        return orders()

    backend.on("/api.json", once_shown)
    env = {**os.environ, "TERM": "xterm"}
    subprocess.run([BINARY, *command], stdout=subprocess.DEVNULL, stderr=device, env=env)
    os.close(terminal)
    os.close(device)
    assert b"Reading the description" in shown


def test_a_release_archive_takes_a_newcomer_to_a_call(shell, backend, tmp_path_factory):
    unpacked = tmp_path_factory.mktemp("release")
    archive = unpacked / "toolgate.tar.gz"
    hurried = {**os.environ, "GZIP": "-1"}
    subprocess.run([ROOT / ".github/archive.sh", BINARY, archive], env=hurried, check=True)
    with tarfile.open(archive) as files:
        files.extractall(unpacked, filter="data")
    assert (unpacked / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()

    def run(*arguments):
        command = [unpacked / "toolgate", *arguments]
        return subprocess.check_output(command, cwd=shell.folder, env={}, text=True)

    backend.on("GET /orders", [{"id": "a"}, {"id": "b"}])
    run("init", "orders.json", "--backend", backend.url, "--mode", "code")
    with Process([unpacked / "toolgate", "serve", "-f", ".", *PORTS], cwd=shell.folder) as server:
        url = server.wait_for(r"(http://\S+/mcp\S*)\s")[1]
        assert run("exec", url, "return api.get_orders().content.length") == "2\n"
    for large in (archive, unpacked / "toolgate"):
        large.unlink()


def test_init_writes_manifests_that_serve_and_validate(shell, toolgate, backend):
    shell.write("orders.json", {**orders(), "servers": [{"url": f"{backend.url}/v1"}]})
    assert "toolgate serve -f ." in shell("init", "orders.json")
    assert set(shell.files()) == {"orders.json", "service.yaml", "plan.yaml", "exposition.yaml"}
    path = "/mcp/default/orders-api"
    assert shell.json("validate", "-f", ".")["expositions"] == [
        {"namespace": "default", "name": "orders-api", "tools": 4, "path": path}
    ]
    toolgate.start("serve", "-f", shell.folder).client(path).call("get_orders").json()
    assert backend.last.target == "/v1/orders"


def test_init_overwrites_nothing_and_writes_all_or_none(shell, backend):
    assert "--backend URL" in shell.error("init", "orders.json", code=2)
    assert "missing.yaml" in shell.error("init", "missing.yaml", "--backend", "http://a")
    assert "hush" not in shell.error("init", backend.url.replace("//", "//me:hush@"), code=2)
    shell.write("exposition.yaml", "mine")
    before = shell.files()
    assert "exposition.yaml" in shell.error("init", "orders.json", "--backend", "http://a")
    assert shell.files() == before
    assert set(before) == {"orders.json", "exposition.yaml"}


def test_init_can_embed_the_description_whatever_its_title(shell):
    shell.write("odd.json", {**orders(), "info": {"title": "注文", "version": "1"}})
    shell("init", "odd.json", "--backend", "http://a", "--inline", "--read-only", "-n", "shop")
    (shell.folder / "odd.json").unlink()
    assert shell("validate", "-f", ".") == "shop/odd: 2 tools at /mcp/shop/odd\n"


@pytest.mark.parametrize("server", ["/v1", "https://shop.example.com/v1/"])
def test_a_backend_that_lacks_the_descriptions_path_gets_a_warning(shell, toolgate, server):
    description = shell.write("orders.json", {**orders(), "servers": [{"url": server}]})
    init = ["init", description, "--dry-run", "--backend"]
    assert "use http://a:1/v1" in shell.run(*init, "http://a:1").stderr
    assert shell.run(*init, "http://a:1/v2").stderr == ""
    with Process([BINARY, "serve", description, "--backend", "http://a:1", *PORTS]) as serve:
        serve.wait_for("use http://a:1/v1")


def test_validate_gives_its_faults_as_data_too(shell):
    shell("init", "orders.json", "--backend", "http://a")
    assert shell("validate") == shell("validate", ".") == shell("validate", "-f", ".")
    assert "no Exposition" in shell.json("validate", "service.yaml")["warnings"][0]
    plan = shell.files()["plan.yaml"].decode()
    for wrong in ["  apiKeys: true\n", "  apiKey: true\n"]:
        shell.write("plan.yaml", plan + wrong)
        (error,) = json.loads(shell.run("validate", "-o", "json", code=1).stdout)["errors"]
        assert re.match(r"\./plan\.yaml:\d+: .*apiKey", error)


def test_serve_says_how_to_give_manifests(shell):
    shell("init", "orders.json", "--backend", "http://a")
    for path in [".", "plan.yaml"]:
        assert f"toolgate serve -f {path}" in shell.error("serve", path, *PORTS, code=2)


def test_a_list_with_commas_is_not_taken_for_one_item(shell):
    flags = ["--be", "http://a", "--eo", "DELETE /a,DELETE /b", "--dry-run"]
    assert "JSON array" in shell.error("plan", "create", "orders", *flags, code=2)


def test_a_cause_is_told_once(shell):
    flags = ["--gateway-namespace=a", "--admin-listen=127.0.0.1:0"]
    said = shell.error("operator", *flags, KUBERNETES_SERVICE_PORT="none")
    assert said.count("No such file") == 1


def test_plan_create_takes_both_spellings_and_needs_no_cluster_for_a_dry_run(shell):
    def spec(flags):
        return yaml.safe_load(shell("plan", "create", "p", "--dry-run", *shlex.split(flags)))[
            "spec"
        ]

    theirs = spec(
        """-s shop --backendEndpoint http://a --toolExposureMode CODE --apiKey --bt 500
        --io '["GET /a", "GET /b"]' --reqhp '{"rename": ["X-A:X-B"]}' --cacheScope private"""
    )
    assert theirs == spec(
        """--service shop --backend-endpoint http://a --tool-exposure-mode code --api-key
        --backend-timeout 500 --included-operations 'GET /a' --included-operations 'GET /b'
        --request-header-policy '{"rename": [{"from": "X-A", "to": "X-B"}]}'
        --cache-scope private"""
    )
    assert theirs == {
        "service": {"name": "shop"},
        "backendEndpoint": "http://a",
        "backendTimeout": 500,
        "toolExposureMode": "CODE",
        "includedOperations": ["GET /a", "GET /b"],
        "apiKey": True,
        "headerPolicy": {"request": {"rename": [{"from": "X-A", "to": "X-B"}]}},
        "cachePolicy": {"cacheScope": "private"},
    }


def test_the_dry_runs_together_are_a_whole_configuration(shell):
    create = ["plan", "create", "p", "--from", "orders.json", "--be", "http://a", "--dry-run"]
    shell.write("all/plan.json", shell(*create, "-n", "shop", "-o", "json"))
    shell.write("all/exposition.yaml", shell("expose", "p", "-n", "shop", "--dry-run"))
    assert shell("validate", "-f", "all") == "shop/p: 4 tools at /mcp/shop/p\n"


def test_cluster_commands_say_what_is_missing(shell):
    assert "KUBECONFIG" in shell.error("expose", "p", code=3)
    assert "backendEndpoint" in shell.error("plan", "create", "p", "--be", "nowhere", code=2)
    assert "lower-case" in shell.error("expose", "My Plan", code=2)


def test_serve_prints_settings_that_hold_no_key(toolgate, backend):
    documents = manifests.exposed(orders(), backend.url, apiKey=True)
    server = toolgate.serve_manifests(
        [*documents, manifests.secret("api-api-key", {"key": "hush"})]
    )
    server.wait_for("A terminal")
    url = server.url
    assert server.stdout in ("", url + "\n")
    assert "hush" not in server.stderr

    def setting(client):
        return re.search(rf"{client}.*:\n +(.*)", server.stderr)[1]

    assert shlex.split(setting("Claude Code")) == [
        *["claude", "mcp", "add", "--transport", "http", "api", url],
        *["--scope", "project", "--header", "x-reshapr-key: ${TOOLGATE_API_KEY}"],
    ]
    assert json.loads(setting("Cursor"))["mcpServers"] == {
        "api": {"url": url, "headers": {"x-reshapr-key": "${env:TOOLGATE_API_KEY}"}}
    }
    code = json.loads(setting("VS Code"))
    reference = f"${{input:{code['inputs'][0]['id']}}}"
    assert code["servers"] == {
        "api": {"type": "http", "url": url, "headers": {"x-reshapr-key": reference}}
    }
    assert Client(url, headers={"x-reshapr-key": "hush"}).tools()
    desktop = json.loads(setting("Claude Desktop"))["mcpServers"]["api"]
    assert (desktop["command"], desktop["args"][:2]) == (str(BINARY), ["serve", "--stdio"])
    with Stdio(*desktop["args"][2:]) as stdio:
        stdio.send("tools/list", id=1)
        assert len(stdio.receive()["result"]["tools"]) == 4


def test_a_credential_in_the_descriptions_url_is_not_printed(toolgate, backend):
    backend.on("/api.json", orders())
    server = toolgate.start("serve", f"{backend.url}/api.json?key=hush", "--backend", backend.url)
    server.wait_for("A terminal")
    assert "hush" not in server.stdout + server.stderr


def test_standard_input_gets_no_settings_and_alone_can_be_trusted(shell):
    serve = ["serve", "orders.json", "--backend", "http://a"]
    done = shell.run(*serve, "--stdio", "--trusted")
    assert done.stdout == ""
    assert "Cursor" not in done.stderr
    assert "--stdio" in shell.error(*serve, "--trusted", code=2)
