"""get_api_types. The TypeScript compiler is the judge of what the declarations mean."""

import json
import re
import statistics
import subprocess

import pytest

from support import corpus, manifests
from support.client import RpcError
from support.paths import tool
from support.queries import declared_tools
from support.schemas import record, ref

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
HOSTILE = 'a */ oops( /* \\ " \u2028 oops(\r\n`${x}` **/ *\x00/'


def content(schema, media="application/json"):
    return {"description": "", "content": {media: {"schema": schema}}}


def answers(schema, media="application/json", **rest):
    return {"responses": {"200": content(schema, media)}, **rest}


def query(name, schema, **rest):
    return {"name": name, "in": "query", "schema": schema, **rest}


def wide(prefix, **more):
    return record(**{f"{prefix}_field_{n}": STRING for n in range(60)}, **more)


SCHEMAS = {
    "Pet": record(
        ["id", "name", "password", "age"],
        id={"type": "integer", "format": "int64", "readOnly": True},
        name=STRING,
        password={"type": "string", "writeOnly": True},
        age=INTEGER,
        nick={"type": ["string", "null"]},
        parent=ref("Pet"),
        scores={"type": "object", "additionalProperties": INTEGER},
        tags={"type": "array", "items": {"oneOf": [STRING, ref("Event")]}},
    ),
    # Names that TypeScript has for itself.
    "Event": record(["at"], at=STRING),
    "Record": {"type": "object", "additionalProperties": ref("Record")},
    "2fa.code": record(code=STRING),
    "Shape": {"oneOf": [ref("Circle"), ref("Square")]},
    "Circle": {"allOf": [ref("Shape"), record(["kind", "r"], kind={"const": "o"}, r=INTEGER)]},
    "Square": {"allOf": [ref("Shape"), record(["kind", "a"], kind={"const": "x"}, a=INTEGER)]},
    "Loop": {"anyOf": [STRING, ref("Loop")]},
    **{f"Level{n}": wide(f"level{n}", next=ref(f"Level{n + 1}")) for n in range(8)},
    "Level8": record(["bottom"], bottom=STRING),
    "Hidden": record(a=STRING),
}
API = manifests.openapi(
    {
        "/items": {
            "get": {
                "summary": "List stock",
                "parameters": [
                    query("shop", STRING, required=True, description="Shop to look in"),
                    query("state", {"type": "string", "enum": ["new", "used"]}),
                    query("limit", INTEGER),
                ],
            }
        },
        "/gift-cards": {"get": {}},
        "/pets": {
            "get": answers(
                {"type": "array", "items": ref("Pet")}, parameters=[query("owner_id", INTEGER)]
            ),
            "post": answers(ref("Pet"), requestBody=content(record(["pet"], pet=ref("Pet")))),
        },
        "/shape": {"get": answers(ref("Shape"))},
        "/odd": {
            "get": answers(
                record(
                    a=ref("Record"),
                    b=ref("2fa.code"),
                    c=ref("Loop"),
                    d={"anyOf": [ref("Event"), {}]},
                )
            )
        },
        "/logo": {"get": answers({"type": "string", "format": "binary"}, "image/png")},
        "/deep": {"get": answers(ref("Level0"))},
        "/hostile": {
            "get": answers(
                record(**{HOSTILE: {"enum": [HOSTILE], "description": "@@ts-expect-error"}}),
                summary=HOSTILE,
                parameters=[
                    query("q", {"type": "string", "default": "*/ x("}, description=HOSTILE)
                ],
            )
        },
        "/hidden": {"get": answers(ref("Hidden"))},
    },
    components={"schemas": SCHEMAS},
)


@pytest.fixture(scope="module")
def client(module_toolgate, module_backend):
    plan = {"toolExposureMode": "CODE", "excludedOperations": ["GET /hidden"]}
    return module_toolgate.serve(API, module_backend.url, **plan).client()


def declare(client, *tools, **arguments):
    return client.call("get_api_types", {"tools": list(tools), **arguments}).text


def compile_strictly(folder, *sources, libraries="es2022"):
    """Each source is a module of its own, unless there is only one."""
    files = [folder / f"source{n}.ts" for n in range(len(sources))]
    for file, source in zip(files, sources, strict=True):
        file.write_text(source + ("\nexport {};" if len(sources) > 1 else ""))
    command = [tool("tsc"), "--strict", "--noEmit", "--lib", libraries, *files]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[:3000]


def cut(declarations):
    return re.findall(r"type (\w+) =", declarations.partition("// Cut for size")[2])


def script(body):
    return f"\nasync function script() {{\n{body}\n}}\n"


def test_the_shape_of_the_contract(client):
    text = declare(client, "get_items", "get_gift-cards")
    assert text.startswith("//")
    assert "type ToolResult<T = any>" in text
    assert "declare const rs: {" in text
    assert text.endswith(
        """declare const api: {
  /** List stock */
  get_items(input: {
    /** Shop to look in */
    shop: string;
    state?: "new" | "used";
    limit?: number;
  }): ToolResult;
  "get_gift-cards"(input: Record<string, never> | void): ToolResult;
};
"""
    )


def test_tools_come_in_the_order_asked_for_and_none_means_all(client):
    asked = declare(client, "get_shape", "get_items", "get_shape")
    assert declared_tools(asked) == ["get_shape", "get_items"]
    listed = client.call("search_tools", {"limit": 100}).json()["tools"]
    assert declared_tools(declare(client)) == [tool["name"] for tool in listed]
    assert client.call("get_api_types", {}).text == declare(client)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tools": ["get_pet", "get_items", "zzz"]}, r"get_pet \(did you mean get_pets\?\), zzz"),
        ({"tools": ["get_hidden"]}, "Unknown tools: get_hidden"),
        ({"types": ["Hidden", "Pet", "Nope"]}, "Unknown types: Hidden, Nope"),
        ({"tools": [1]}, "tools must be an array of strings"),
    ],
)
def test_what_is_unknown_or_not_selected_is_refused_by_name(client, arguments, message):
    with pytest.raises(RpcError, match=message) as refusal:
        client.call("get_api_types", arguments)
    assert refusal.value.code == -32602


def test_right_scripts_compile_and_wrong_ones_do_not(client, tmp_path):
    body = f"""
        const pets = api.get_pets();
        if (!pets.ok) rs.fail(pets.error.message, pets.status);
        const pet = pets.content[0];
        const age: number = pet.age + (pet.parent?.parent?.scores?.["x"] ?? 0);
        const nick: string | null | undefined = pet.nick;
        pet.tags?.map((tag) => (typeof tag === "string" ? tag : tag.at));
        api.get_pets({{ owner_id: pet.id }});
        api.post_pets({{ pet: {{ name: "Rex", password: "p", age }} }});
        const [shape, logo] = await Promise.all([api.get_shape(), api.get_logo()]);
        const size: number = shape.content.kind === "o" ? shape.content.r : shape.content.a;
        const data: string = logo.content.mimeType + logo.content.base64 + logo.headers["etag"];
        const handle = rs.callToolAsync("get_pets", {{}});
        rs.awaitPromises([handle, handle])[1].ok && rs.awaitPromises(handle, handle)[1].ok;
        api.get_hostile().content[{json.dumps(HOSTILE)}] === {json.dumps(HOSTILE)};
        api["get_gift-cards"]({{}});
        // @ts-expect-error: may be beyond 2^53
        const id: number = pet.id;
        // @ts-expect-error: write-only
        pet.password;
        // @ts-expect-error: read-only
        api.post_pets({{ pet: {{ id: 1, name: "Rex", password: "p", age }} }});
        // @ts-expect-error: required
        api.get_items({{}});
        // @ts-expect-error: not in the enum
        api.get_items({{ shop: "north", state: "broken" }});
        // @ts-expect-error: not selected
        api.get_hidden();
    """
    compile_strictly(tmp_path, declare(client) + script(body), libraries="es2022,dom")


def test_a_branch_that_allows_anything_does_not_hide_the_others(client):
    assert "d?: Types.Event | any;" in declare(client, "get_odd")


def test_deep_types_are_left_out_and_can_be_asked_for(client):
    text = declare(client, "get_deep")
    assert len(text) < 4096
    assert "level0_field_59" in text
    for _ in range(8):
        left_out = cut(text)
        if not left_out:
            break
        assert "get_api_types" in text
        text = declare(client, types=left_out)
        assert "declare const" not in text
    assert "type Level8 = { bottom: string; }" in text


def test_awkward_names_are_the_same_in_search_types_and_scripts(toolgate, backend, tmp_path):
    ids = ["get-user", "get_user", "2fa", "delete", "new"]
    paths = {f"/{n}": {"get": {"operationId": name}} for n, name in enumerate(ids)}
    plan = {"toolExposureMode": "CODE", "toolNaming": "operationId"}
    client = toolgate.serve(manifests.openapi(paths), backend.url, **plan).client()
    backend.default = lambda request: {"path": request.path}
    names = [tool["name"] for tool in client.call("search_tools", {}).json()["tools"]]
    assert declared_tools(declare(client)) == names
    code = f"return [{', '.join(f'api[{json.dumps(name)}]().content.path' for name in names)}];"
    compile_strictly(tmp_path, declare(client) + script(code))
    assert client.execute(code).json() == list(paths)


def test_a_tool_without_named_arguments_may_still_take_some(toolgate, backend):
    labels = {"type": "object", "additionalProperties": STRING}
    tools = {"label": {"inputSchema": labels, "script": "return input"}}
    documents = manifests.exposed(API, backend.url, toolExposureMode="CODE")
    client = toolgate.serve_manifests([*documents, manifests.custom_tools(tools)]).client()
    assert client.execute("return api.label({a: 'b'}).content").json() == {"a": "b"}
    assert "label(input: { [key: string]: string; } | void)" in declare(client, "label")


def test_a_long_chain_of_references_is_declared(toolgate, backend, tmp_path):
    chain = {f"T{n}": record(next=ref(f"T{n + 1}")) for n in range(5000)} | {"T5000": STRING}
    paths = {"/a": {"get": answers(ref("T0"))}}
    description = manifests.openapi(paths, components={"schemas": chain})
    text = declare(toolgate.serve(description, backend.url, toolExposureMode="CODE").client())
    assert len(text) < 10_000
    compile_strictly(tmp_path, text)


SCRIPTS = {
    "petstore": """
        const sold = api.get_pet_findbystatus({ status: "sold" }).content;
        return sold.map((pet) => api.get_pet_petid({ petId: pet.id! }).content.category?.name);
    """,
    "github": """
        const where = { owner: "o", repo: "r" };
        const pulls = api.get_repos_owner_repo_pulls({ ...where, state: "open" }).content;
        const [issue] = api.get_repos_owner_repo_issues(where).content;
        // @ts-expect-error: a string, even where there is room only for a sketch of the user
        const login: number | undefined = issue.user?.login;
        return pulls.filter((pull) => !pull.draft).map((pull) => [pull.title, pull.user?.login]);
    """,
    "kubernetes": """
        const all = api.get_apis_apps_v1_deployments({ limit: 5 }).content.items;
        return all.map((deployment) => deployment.spec?.replicas);
    """,
}


@pytest.mark.parametrize("api", corpus.OPENAPI)
def test_every_tool_and_type_of_a_real_api_compiles(toolgate, backend, tmp_path, api):
    client = toolgate.serve(corpus.path(api), backend.url, toolExposureMode="CODE").client()
    overview = declare(client)
    assert len(overview.encode()) <= 100_000
    tools = declared_tools(overview)
    assert len(tools) == corpus.OPENAPI[api].operations

    types = []
    while left_out := cut(text := declare(client, *tools, types=types)):
        assert not set(left_out) <= set(types)
        types += left_out
    sample = script(SCRIPTS.get(api, ""))
    compile_strictly(tmp_path, overview, declare(client, *tools[:3]), text + sample)

    if api == "github":
        sizes = [len(declare(client, name).encode()) for name in tools[::10]]
        assert statistics.quantiles(sizes, n=4)[2] < 4096
