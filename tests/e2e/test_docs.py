"""The manual's commands, manifests and links. cluster/test_docs.py follows the tutorial."""

import functools
import json
import re
import subprocess

import pytest
import yaml

from support import manifests, pages
from support.cluster import CRDS
from support.paths import BINARY, ROOT, tool
from support.pods import CHART
from support.reader import Reader
from support.shell import Shell, orders

each_page = pytest.mark.parametrize("page", pages.PAGES, ids=lambda p: str(p.relative_to(ROOT)))
BLOCKS = [block for page in pages.PAGES for block in pages.blocks(page)]

NOT_RUN = {
    "cargo install": "It fetches and compiles every dependency again",
    "tar -xzf": "It writes to the home folder; test_commands.py unpacks an archive and runs it",
    "make run": "test_quick_start.py runs it",
    "make test": "It is what runs this test",
}
"""Commands of the README."""

UNLISTED_FLAGS = {
    "--server-side",
    "--force-conflicts",
    "--include_imports",
    "--include_source_info",
    "--be",
}
"""Those of kubectl, Helm and protoc, and a short spelling that cluster/test_commands.py uses."""


def test_the_readme_works_as_it_is_written(tmp_path, backend):
    backend.on("GET /orders", [])
    with Reader(tmp_path) as reader:

        def check_that_serve_prints(command):
            reader.servers["toolgate serve"].wait_for(re.escape(command), timeout=20)

        manifests.write(reader.checkout / "openapi.yaml", [orders()])
        reader.run("rm -r deploy")
        reader.swaps["http://localhost:8080"] = backend.url
        reader.stand_ins = {command: lambda _: None for command in NOT_RUN}
        reader.stand_ins["claude mcp add"] = check_that_serve_prints
        reader.follow(pages.blocks(pages.README))
    assert backend.last.target == "/orders?status=open"


def test_the_readme_lists_every_page():
    table = pages.README.read_text().split("\n## Manual\n")[1]
    listed = {ROOT / path for path in re.findall(r"\]\((docs/.+?\.md)\)", table)}
    assert listed == set(pages.DOCS.rglob("*.md"))


@each_page
def test_links_lead_somewhere(page):
    text = re.sub(r"`.*?`", "", pages.prose(page))
    for target in re.findall(r"\]\((?!https?://)(.+?)\)", text):
        path, _, anchor = target.partition("#")
        file = (page.parent / path).resolve() if path else page
        assert file.exists(), target
        assert not anchor or anchor in pages.anchors(file), target


def test_the_architecture_page_names_the_tree_as_it_is():
    spans = pages.code_spans(pages.prose(pages.DOCS / "architecture.md"))
    crates = {str(path.parent.relative_to(ROOT)) for path in ROOT.glob("lib/*/Cargo.toml")}
    assert crates <= set(spans)
    for path in filter(re.compile("(cli|crds|lib|operator|proxy)/").match, spans):
        assert (ROOT / path).exists()


@functools.cache
def flags_by_command():
    reference = subprocess.check_output([BINARY, "reference", "commands"], text=True)
    flags = {}
    for section in reference.split("\n## toolgate")[1:]:
        arguments = " ".join(re.findall(r"^\| (`.*?) \| ", section, re.MULTILINE))
        flags[section.split("\n")[0].strip()] = {"--help", *re.findall(r"`(-[\w-]+)", arguments)}
    return flags


def shell_texts(page):
    scripts = [block.text for block in pages.blocks(page) if block.language == "sh"]
    return scripts + [span.replace("\n", " ") for span in pages.code_spans(pages.prose(page))]


def commands_in(page):
    """What follows `toolgate` where that starts a command, without quoted arguments."""
    for text in shell_texts(page):
        text = re.sub(r"'[^']*'|<\((?!toolgate).*?\)|\\\n| #.*", " ", text)
        yield from re.findall(r"(?:^|[(|&] ?|=\S+ )toolgate ([a-z-][^|&)\n]*)", text, re.MULTILINE)


@each_page
def test_commands_and_their_flags_exist(page):
    known = flags_by_command()
    groups = {name.rpartition(" ")[0] for name in known}
    for command in commands_in(page):
        words = command.split()
        name = ""
        while name in groups and words and not words[0].startswith("-"):
            name = f"{name} {words.pop(0)}".strip()
        assert name in known, command
        flags = re.findall(r"(?<!\S)--?[a-zA-Z][\w-]*", command)
        assert set(flags) <= known[name] | known[""], command


@each_page
def test_flags_that_are_named_alone_exist(page):
    known = UNLISTED_FLAGS.union(*flags_by_command().values())
    spans = pages.code_spans(pages.prose(page))
    assert {span.split()[0] for span in spans if re.match(r"--\w", span)} <= known


@each_page
def test_make_targets_exist(page):
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    named = re.findall(r"^make (\w+)", "\n".join(shell_texts(page)), re.MULTILINE)
    assert set(named) <= set(targets)


@each_page
def test_no_block_escapes_the_checks(page):
    languages = {block.language for block in pages.blocks(page)}
    assert languages <= {"sh", "yaml", "json", "js", "ts", "text", "markdown", "python", ""}
    assert "```" not in pages.prose(page)
    for block in pages.blocks(page):
        assert block.language == "yaml" or "apiVersion:" not in block.text, block
        if block.language == "json":
            json.loads(block.text)


@functools.cache
def fields_by_kind():
    def fields(crd):
        [version] = crd["spec"]["versions"]
        return set(version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"])

    crds = yaml.load_all(CRDS.read_text(), yaml.CSafeLoader)
    return {crd["spec"]["names"]["kind"]: fields(crd) for crd in crds}


def shop():
    """An API with every operation that the manual's examples name."""
    description = orders()
    for operation in [
        "POST /orders/{id}/cancel",
        "POST /refunds",
        "GET /payroll",
        "GET /pets",
        "DELETE /pets",
        "POST /search",
        "GET /logout",
        "GET /v1/forecast",
    ]:
        method, path = operation.split()
        names = re.findall(r"{(\w+)}", path)
        parameters = [{"name": name, "in": "path", "required": True} for name in names]
        parameters.append({"name": "order", "in": "query"})
        description["paths"].setdefault(path, {})[method.lower()] = {"parameters": parameters}
    return json.dumps(description)


def surroundings(service):
    """What an example may take for granted."""
    target = {"service": {"name": service}}
    entries = [{"name": name, "token": "hush"} for name in ["cluster", "wiki"]]
    return [
        manifests.resource("Service", service, {"inline": shop(), "version": "2"}),
        manifests.resource(
            "ConfigurationPlan",
            "shop",
            {**target, "backendEndpoint": "https://shop.example.com", "apiKey": True},
        ),
        manifests.resource("Exposition", "shop", {"configurationPlan": "shop"}),
        manifests.resource("SecretSource", "others", {"secrets": entries}),
        manifests.secret("shop-api-key", {"key": "a-key-that-is-long-enough"}),
        manifests.secret("shop-token", {"token": "hush"}),
        manifests.secret("shop", {"secret": "hush"}),
    ]


def completed(fragment):
    """A fragment holds some fields of one kind's spec."""
    kinds = [kind for kind, fields in fields_by_kind().items() if set(fragment) <= fields]
    assert kinds, "no rule covers this block"
    kind = "ConfigurationPlan" if "ConfigurationPlan" in kinds else kinds[0]
    spec = {"service": {"name": "shop"}} if "service" in fields_by_kind()[kind] else {}
    if kind == "ConfigurationPlan":
        spec["backendEndpoint"] = "https://shop.example.com"
    return manifests.resource(kind, "shop", {**spec, **fragment})


def check_manifests(shell, documents):
    def identity(document):
        return document["kind"], document.get("metadata", {}).get("name")

    documents = [document if "kind" in document else completed(document) for document in documents]
    # `validate` skips the kinds of other groups.
    assert {document.get("apiVersion") for document in documents} <= {
        "reshapr.io/v1alpha1",
        "v1",
    }, "wrong apiVersion"
    service = "shop"
    for spec in (document.get("spec", {}) for document in documents):
        service = spec.get("service", {}).get("name", service)
        # The example's host does not exist.
        if "url" in spec:
            text = "scalar Money scalar DateTime type Query { total(at: DateTime): Money }"
            spec["url"] = str(shell.write("description", text if "scalars" in spec else shop()))
    given = set(map(identity, documents))
    others = [document for document in surroundings(service) if identity(document) not in given]
    files = [
        manifests.write(shell.folder / "example.yaml", documents),
        manifests.write(shell.folder / "others.yaml", others),
    ]
    report = shell.json("validate", "-f", *files)
    assert not report["warnings"]
    assert all(exposition["tools"] for exposition in report["expositions"])


def check_chart_values(text):
    command = [tool("helm"), "template", "toolgate", CHART, "--values=-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def check_pools(shell, text):
    """The operator reads this file before it looks for a cluster."""
    pools = shell.write("pools.yaml", text)
    said = shell.error("operator", "--pools", pools, "--admin-listen=127.0.0.1:0")
    assert "cannot find a cluster" in said


def check_yaml(folder, text):
    shell = Shell(folder, KUBECONFIG=str(folder / "none"))
    documents = list(yaml.safe_load_all(text))
    assert all(isinstance(document, dict) for document in documents), "no rule covers this block"
    if isinstance(documents[0].get("pools"), list):
        check_pools(shell, text)
    elif set(documents[0]) <= set(yaml.safe_load((CHART / "values.yaml").read_text())):
        check_chart_values(text)
    else:
        check_manifests(shell, documents)


@pytest.mark.parametrize("block", [block for block in BLOCKS if block.language == "yaml"], ids=str)
def test_yaml_is_valid(block, tmp_path):
    check_yaml(tmp_path, block.text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("toolPolicy: []", "no rule covers"),
        ("- name: shop", "no rule covers"),
        ("limits: {calls: 1}", "unknown field"),
        ("filters: {get_nothing: {compact: true}}", "names no tool"),
        ("{apiVersion: reshapr.oi/v1alpha1, kind: Service}", "apiVersion"),
        ("proxy: {replica: 1}", "replica"),
        ("pools: [{name: edge}]", "missing field"),
    ],
)
def test_faulty_yaml_would_be_noticed(text, cause, tmp_path):
    with pytest.raises(AssertionError, match=cause):
        check_yaml(tmp_path, text)
