"""The skills extension: manifests that match the files, and a last good version."""

import base64
import hashlib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import manifests
from support.backend import Reply
from support.content import complaints, offering, read, refusal
from support.waiting import eventually, races_a_deadline

ROOT = "skill://billing/refunds"
MAIN = f"{ROOT}/SKILL.md"
TEXT = "---\nname: refunds\ndescription: Refunds an order.\nmetadata: {version: '2'}\n---\nAsk.\n"
FILES = {
    "SKILL.md": b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode(),
    "forms/eu/long%20form.md": "Größe".encode(),
    "forms/stamp.png": b"\x89PNG\r\n\x1a\n",
}


def hosted(backend, *more, **plan):
    for path, content in FILES.items():
        backend.on(f"/skills/refunds/{path}", content)
    skill = {
        "remoteContent": f"{backend.url}/skills/refunds/?sig=hush",
        "files": ["./forms/eu/long form.md", "forms/stamp.png", "SKILL.md"],
        "path": "billing",
        "remoteSecret": "host",
        "_meta": {"team": "billing"},
    }
    entry = {"name": "host", "token": "host-secret"}
    secrets = manifests.resource("SecretSource", "host", {"secrets": [entry]})
    return offering(backend.url, manifests.skills({"refunds": skill}), secrets, *more, **plan)


@pytest.fixture(scope="module")
def client(module_toolgate, module_backend):
    return module_toolgate.serve_manifests(hosted(module_backend)).client()


def test_every_file_is_served_byte_for_byte_as_the_manifest_says(client, module_backend):
    with ThreadPoolExecutor() as pool:
        lists = list(pool.map(lambda _: client.request("skills/list")["skills"], range(4)))
    [skill] = lists[0]
    assert client.request("skills/get", {"uri": MAIN})["skill"] == skill
    assert skill["frontmatter"] == {
        "name": "refunds",
        "description": "Refunds an order.",
        "metadata": {"version": "2"},
    }
    for listed, (path, content) in zip(skill["resources"], FILES.items(), strict=True):
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        assert listed == {"uri": f"{ROOT}/{path}", "digest": digest, "size": len(content)}
        served = read(client, listed["uri"])
        assert content == (served.get("text", "").encode() or base64.b64decode(served["blob"]))
    sent = [(each.query, each.headers["Authorization"]) for each in module_backend.requests]
    assert sent == [([("sig", "hush")], "Bearer host-secret")] * len(FILES)


def test_a_file_that_echoes_the_remote_secret_does_not_show_it(toolgate, backend):
    documents = hosted(backend)
    backend.on("/skills/refunds/SKILL.md", f"{TEXT}Read with host-secret.")
    client = toolgate.serve_manifests(documents).client()
    assert read(client, MAIN)["text"] == f"{TEXT}Read with [redacted]."


def test_a_skill_is_advertised_and_its_files_are_ordinary_resources(client):
    extensions = client.request("server/discover")["capabilities"]["extensions"]
    assert extensions == {"io.modelcontextprotocol/skills": {"directoryRead": True}}
    main, *others = client.request("resources/list")["resources"]
    assert (main["name"], main["description"]) == ("refunds", "Refunds an order.")
    assert (main["mimeType"], main["_meta"]) == ("text/markdown", {"team": "billing"})
    assert [other["mimeType"] for other in others] == ["text/markdown", "image/png"]


def test_a_directory_lists_its_own_children(client):
    def children(uri):
        listed = client.request("resources/directory/read", {"uri": uri})["resources"]
        return {each["uri"].removeprefix(uri): each["mimeType"] for each in listed}

    assert children("skill://billing") == {"/refunds": "inode/directory"}
    assert children(ROOT) == {"/SKILL.md": "text/markdown", "/forms": "inode/directory"}
    assert children(f"{ROOT}/forms") == {"/stamp.png": "image/png", "/eu": "inode/directory"}


@pytest.mark.parametrize(
    ("method", "uri"),
    [
        ("skills/get", ROOT),
        ("skills/get", "skill://other/SKILL.md"),
        ("resources/read", f"{ROOT}/unlisted.md"),
        ("resources/read", f"{ROOT}/../secret"),
        ("resources/directory/read", MAIN),
        ("resources/directory/read", f"{ROOT}/for"),
    ],
)
def test_what_is_not_part_of_a_skill_is_invalid_params(client, module_backend, method, uri):
    assert refusal(client, method, uri=uri).code == -32602
    assert {each.path.removeprefix("/skills/refunds/") for each in module_backend.requests} <= set(
        FILES
    )


def test_the_last_good_version_outlives_a_failure_and_a_reload(toolgate, backend):
    plan = {"cachePolicy": {"ttlMs": 0}}
    server = toolgate.serve_manifests(hosted(backend, **plan))
    client = server.client()
    good = read(client, MAIN)
    edited = hosted(backend, manifests.prompts({"hi": {"result": "Hi"}}), **plan)
    backend.on("/skills/refunds/SKILL.md", TEXT + "New.")
    backend.on("/skills/refunds/forms/stamp.png", Reply(status=503))
    manifests.write(server.manifest, edited)
    eventually(lambda: client.request("prompts/list")["prompts"])
    assert read(client, MAIN) == good
    server.wait_for("refunds cannot be read: forms/stamp.png: its host answered 503")

    backend.on("/skills/refunds/forms/stamp.png", b"")
    eventually(lambda: read(client, MAIN)["text"].endswith("New."))
    assert "hush" not in server.stderr


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        ("SKILL.md", TEXT.replace("refunds", "other"), "must say `name: refunds`"),
        ("forms/stamp.png", 16 << 20, "more than 16 MiB"),
    ],
    ids=["name", "size"],
)
def test_a_skill_with_no_good_version_is_left_out(toolgate, backend, path, content, cause):
    inline = {"inline": {"SKILL.md": TEXT.replace("refunds", "returns")}}
    documents = hosted(backend, manifests.skills({"returns": inline}, "more"))
    backend.on(f"/skills/refunds/{path}", bytes(content) if isinstance(content, int) else content)
    client = toolgate.serve_manifests(documents).client()
    listed = client.request("skills/list")["skills"]
    assert [skill["uri"] for skill in listed] == ["skill://returns/SKILL.md"]
    error = refusal(client, "skills/get", uri=MAIN)
    assert error.code == -32603
    assert cause in error.message


@races_a_deadline
def test_a_slow_host_that_fails_does_not_hold_up_every_list(toolgate, backend):
    backend.requests.clear()
    documents = hosted(backend)
    backend.on("/skills/refunds/SKILL.md", Reply(status=503, delay=1))
    client = toolgate.serve_manifests(documents).client()
    assert client.request("resources/list")["resources"] == []
    time.sleep(2.1)
    client.request("resources/list")
    assert len(backend.requests) == len(FILES)


def test_validate_warns_of_a_remote_skill_that_cannot_be_served(toolgate, backend):
    file = toolgate.write(hosted(backend))
    assert "warning" not in toolgate.run("validate", "-f", file).stderr
    backend.on("/skills/refunds/SKILL.md", TEXT.replace("refunds", "other"))
    done = toolgate.run("validate", "-f", file)
    assert done.returncode == 0
    assert "must say `name: refunds`" in done.stderr


HOST = {"remoteContent": "https://skills.invalid/refunds"}


@pytest.mark.parametrize(
    ("name", "skill", "cause"),
    [
        ("Refunds", HOST, "lower-case letters"),
        ("refunds", {}, "give either inline"),
        ("refunds", {**HOST, "files": ["../other/key"]}, "none of them `.` or `..`"),
        ("refunds", {**HOST, "files": [f"{n}.md" for n in range(512)]}, "at most 512 files"),
        ("refunds", {"inline": {"README.md": TEXT}}, "has no SKILL.md"),
        ("refunds", {"inline": {"SKILL.md": "# Refunds"}}, "must start with YAML frontmatter"),
        ("refunds", {"inline": {"SKILL.md": "---\nname: refunds\n---"}}, "needs a description"),
    ],
)
def test_a_faulty_skill_is_refused_with_its_cause(toolgate, backend, name, skill, cause):
    assert cause in complaints(toolgate, offering(backend.url, manifests.skills({name: skill})))
