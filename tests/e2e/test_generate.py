"""`toolgate add mcp-tool` and `toolgate generate`."""

import json
import random
import re
import subprocess

import pytest
import yaml

from support import manifests
from support.paths import ROOT, tool
from support.shell import Shell, orders

SUMMARY = """\
import { mcpTool } from "toolgate";
import type { Unit } from "./units";

const AREA = "reports";
const open = { access: true, scopes: false } as const;
const input = {
  type: "object",
  properties: {
    id: { type: "string" },
    factor: { type: "integer", default: 2 * 5, minimum: -1 },
    page_id: { type: "integer" },
  },
  required: ["id"],
} satisfies object

enum Mood { Good = "good" }

// Counts what was ordered.
export function total(order: Types.Order): number {
  return order.lines.reduce((sum, line) => sum + line.count, 0);
}

export default mcpTool(`${AREA}.summary`, {
  ...open,
  description: `One of the ${AREA}: ` + 'an order\\'s size.',
  title: undefined,
  inputSchema: input,
  outputSchema: { type: "object", properties: { items: { type: "integer" } }, required: ["items"] },
  tools: [{ tool: "get_orders_id" }, { tool: "getOrder" }],
}).handler(async ({ input, ctx }) => {
  const link: URL = new URL("https://shop.example.com");
  setTimeout(() => console.log(link.searchParams.get("a"), rs.fail, new TextEncoder()), 1000);
  const page: number | undefined = input.page_id;
  const order = await ctx.api.get_orders_id({ id: input.id });
  if (!order.ok) return { isError: true, content: [{ type: "text", text: "No such order" }] };
  const items = total(ctx.api.getOrder({ id: input.id }).content) * input.factor;
  const text = `${items} ${unit} in ${AREA}:
\t${Mood.Good}`;
  return { content: [{ type: "text", text }], structuredContent: { items } };
});

const unit: Unit = "items";
"""


def simple(name="t", config="", before=""):
    return (
        f"{before}\nexport default mcpTool('{name}', {{\n  access: true, scopes: false,\n"
        f"  {config}\n}}).handler(() => ({{content: []}}));\n"
    )


@pytest.fixture
def project(tmp_path, backend):
    shell = Shell(tmp_path)
    shell.write("orders.json", orders())
    shell("init", "orders.json", "--backend", backend.url, "--name", "api")
    shell.write("mcp-tools/units.ts", 'export type Unit = "items";\n')
    return shell


def tsc(project, *arguments):
    """The files in which it finds a fault, and what it says."""
    command = [tool("tsc"), "--strict", "--pretty", "false", *(arguments or ["-p", "mcp-tools"])]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    files = set(re.findall(r"^mcp-tools/(\S+)\.ts\(", done.stdout, re.MULTILINE))
    assert bool(files) == bool(done.returncode), done.stdout + done.stderr
    return files, done.stdout


def test_an_added_tool_works_at_once(project, toolgate):
    assert "mcp-tools/reports.hello.ts" in project("add", "mcp-tool", "reports.hello")
    assert "5 tools" in project("validate", "-f", ".")
    project("generate", "--check")
    assert tsc(project) == (set(), "")
    client = toolgate.start("serve", "-f", project.folder).client()
    assert client.call("reports.hello").text == "Hello, world!"
    assert client.call("reports.hello", {"name": "Ada"})["structuredContent"] == {
        "greeting": "Hello, Ada!"
    }


def test_add_changes_nothing_when_it_fails(project):
    project.write("mcp-tools/mine.ts", simple("taken"))
    before = project.files()
    assert "mine.ts" in project.error("add", "mcp-tool", "mine")
    assert "mine.ts" in project.error("add", "mcp-tool", "taken")
    assert "GET /orders" in project.error("add", "mcp-tool", "get_orders")
    project.error("add", "mcp-tool", "../up", code=2)
    assert project.files() == before


def test_helpers_constants_and_types_work_in_the_handler(project, toolgate, backend):
    project.write("mcp-tools/any-name.ts", SUMMARY)
    assert project.json("generate")["tools"] == ["reports.summary"]
    text = (project.folder / "mcp-tools.yaml").read_text()
    assert "handler: |" in text
    entry = yaml.safe_load(text)["spec"]["customTools"]["reports.summary"]
    assert entry["description"] == "One of the reports: an order's size."
    assert entry["inputSchema"]["properties"]["factor"] == {
        "type": "integer",
        "default": 10,
        "minimum": -1,
    }
    assert "// Counts what was ordered.\nfunction total" in entry["handler"]
    assert "access" not in entry["handler"]

    backend.on("/orders/a", {"id": "a", "lines": [{"count": 1}, {"count": 2}]})
    result = (
        toolgate.start("serve", "-f", project.folder).client().call("reports.summary", {"id": "a"})
    )
    assert result.text == "30 items in reports:\n\tgood"
    assert result["structuredContent"] == {"items": 30}


@pytest.mark.parametrize(
    "change",
    [
        "gate.scopes = 'admin'",
        "function lock() { gate.scopes = 'admin' }\nconst locked = lock();",
        "const alias = gate, done = Object.assign(alias, {scopes: 'admin'});",
        "class Lock { static { gate.scopes = 'admin' } }",
    ],
)
def test_a_gate_is_what_the_file_makes_of_it(project, change):
    before = f"const gate: any = {{scopes: false}};\n{change}"
    project.write("mcp-tools/t.ts", simple(config="...gate,", before=before))
    project("generate")
    resource = yaml.safe_load(project.files()["mcp-tools.yaml"])
    assert resource["spec"]["customTools"]["t"]["scopes"] == "admin"


def test_a_definition_may_use_enums_and_helpers(project, toolgate):
    code = """\
#!/usr/bin/env node
import {
  mcpTool,
} from "toolgate"
export enum Size { Small = "s", Large = "l" }
declare const unused: number
const seen: string[] = []
const first = seen.push("loaded")
const object = (properties: object) => Object.freeze({ type: "object", properties })
const builder = mcpTool("sized", {
  description: ["Takes", Object.values(Size).join(" or ")].join(" "),
  access: true,
  scopes: false,
  inputSchema: object({
    size: { enum: Object.values(Size), default: Size.Large },
    id: { type: "integer", maximum: 9223372036854775807 },
  }),
})
const tool = builder.handler(run)
export default tool
async function run({ input }) {
  return { content: [{ type: "text", text: `${seen} ${input.size}` }] }
}"""
    project.write("mcp-tools/t.ts", "\ufeff" + code.replace("\n", "\r\n"))
    project("generate")
    entry = yaml.safe_load(project.files()["mcp-tools.yaml"])["spec"]["customTools"]["sized"]
    assert entry["description"] == "Takes s or l"
    assert float(entry["inputSchema"]["properties"]["id"]["maximum"] + 0) == 2**63
    assert toolgate.start("serve", "-f", project.folder).client().call("sized").text == "loaded l"


def test_tsc_takes_right_code_and_refuses_wrong_code(project):
    mistakes = {
        "unknown_input": ("input.page_id", "input.page"),
        "input_type": ("* input.factor", "* input.id"),
        "optional_input": ("* input.factor", "* input.page_id"),
        "undeclared_tool": ("await ctx.api.get_orders_id", "await ctx.api.delete_orders_id"),
        "tool_argument": ("get_orders_id({ id: input.id })", "get_orders_id({ id: true })"),
        "answer_field": ("line.count", "line.amount"),
        "result_type": ("structuredContent: { items }", "structuredContent: { items: text }"),
        "no_structure": (", structuredContent: { items }", ""),
        "no_content": ('content: [{ type: "text", text }], ', ""),
        "no_fetch": ("const items =", "fetch('/'); const items ="),
    }
    project.write("mcp-tools/right.ts", SUMMARY)
    project.write(
        "mcp-tools/no_input.ts",
        simple().replace(
            "() => ({content: []})", "({input}) => ({content: [], _meta: {a: input.a}})"
        ),
    )
    for name, (right, wrong) in mistakes.items():
        assert right in SUMMARY
        project.write(
            f"mcp-tools/{name}.ts", SUMMARY.replace(".summary", f".{name}").replace(right, wrong)
        )
    project("generate")
    files, said = tsc(project)
    assert files == {*mistakes, "no_input"}, said
    with_the_dom = ["--noEmit", "mcp-tools/right.ts", "mcp-tools/toolgate.d.ts"]
    assert tsc(project, *with_the_dom) == (set(), "")


def test_the_manuals_example_passes(project):
    example = re.search(r"```ts\n(.*?)```", (ROOT / "docs/tool-files.md").read_text(), re.DOTALL)
    project.write("mcp-tools/example.ts", example[1])
    project("generate")
    assert tsc(project) == (set(), "")


def test_any_json_in_a_definition_reaches_clients_and_other_yaml_readers(project, toolgate):
    chance = random.Random(1)
    pieces = [
        *" \t\n\r#:-|>'\"`$\\{é😀\x1b\x85\u2028\ufeff",
        "no",
        "null",
        "1.10",
        "---",
        "<<",
        "=",
    ]

    def text():
        return "".join(chance.choices(pieces, k=chance.choice([0, 1, 1, 2, 5, 60])))

    def value(depth):
        kind = chance.randrange(6 if depth else 4)
        if kind < 4:
            return [text(), text(), chance.choice([None, True, -7, 0.5]), 2**40][kind]
        items = [value(depth - 1) for _ in range(chance.randrange(4))]
        return items if kind == 4 else {text(): item for item in items}

    meta = {"values": [value(3) for _ in range(400)]}
    project.write("mcp-tools/t.ts", simple(config=f"_meta: {json.dumps(meta)},"))
    project("generate")
    resource = yaml.safe_load(project.files()["mcp-tools.yaml"])
    assert resource["spec"]["customTools"]["t"]["_meta"] == meta
    url = toolgate.start("serve", "-f", project.folder).url
    assert yaml.safe_load(project("tools", url, "-o", "yaml"))[0]["_meta"] == meta


def test_check_fails_only_while_the_output_is_stale(project):
    project.write("mcp-tools/a.ts", SUMMARY)
    before = project.files()
    assert "mcp-tools.yaml" in project.error("generate", "--check")
    assert project.files() == before
    project("generate")
    for name, content in project.files().items():
        if name.startswith("mcp-tools"):
            project.write(name, "\ufeff" + content.decode().replace("\n", "\r\n"))
    (project.folder / "mcp-tools/a.ts").rename(project.folder / "mcp-tools/z.ts")
    project("generate", "--check")

    description = orders()
    description["components"]["schemas"]["Line"]["properties"]["price"] = {"type": "number"}
    project.write("orders.json", description)
    assert "stale: mcp-tools/toolgate.d.ts;" in project.error("generate", "--check")
    (project.folder / "mcp-tools/z.ts").unlink()
    project("generate")
    assert "4 tools" in project("validate", "-f", ".")


def test_only_its_own_output_is_replaced_even_if_that_is_broken(project):
    project.write("mcp-tools/tsconfig.json", "// mine\n{}")
    project("add", "mcp-tool", "a")
    good = project.files()
    assert good["mcp-tools/tsconfig.json"] == b"// mine\n{}"
    project.write("mcp-tools.yaml", good["mcp-tools.yaml"].decode() + "<<<<<<< HEAD\n: [\n")
    project("generate")
    assert project.files() == good
    project.write("mcp-tools.yaml", "mine: true\n")
    assert "not written by toolgate" in project.error("generate")


@pytest.mark.parametrize(
    ("code", "line", "cause"),
    [
        (simple(config="description: describe(),"), 4, "describe is not defined"),
        (simple(config="title: process.env.TITLE,"), 4, "process is not defined"),
        (simple(config="access: (caller) => caller.isAdmin,"), 4, "access: it is not JSON"),
        (simple(config="inputSchema: {pattern: /a/},"), 4, "`pattern` is not JSON"),
        (simple(config="_meta: {a: new Set([1])},"), 4, "`a` is not JSON"),
        (simple(config="descripton: 'a',"), 4, "unknown field `descripton`"),
        (simple(config="handler: 'a',"), 4, ".handler("),
        (simple(config="tools: [{tool: 'get_ordres'}],"), 4, 'did you mean "get_orders"'),
        (simple(config="inputSchema: {type: 'array'},"), 4, "type: object"),
        (simple(config="title: ,"), 4, "Unexpected"),
        (simple().replace("access: true, ", ""), 2, "needs access"),
        (simple(name="a b"), 2, "name"),
        (simple(before="import { help } from './help';"), 1, "cannot import code"),
        (simple(config="_meta: m,", before="const m = {};") + "m.a = 1;", 4, "after mcpTool"),
        (simple(config="title: a,", before="const a = [b], b = [a];"), 1, "not initialized"),
        (simple().replace("'t'", "1"), 2, "must be a string"),
        ("\nexport default 1;", 2, "mcpTool(name, config)"),
        ("\nconst forgotten = 1;", 2, "export default"),
        (simple(config=f"title: {'[' * 20000}{']' * 20000},"), 4, "nest"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_fault_is_told_with_file_and_line(project, code, line, cause):
    project.write("mcp-tools/t.ts", code)
    said = project.error("generate")
    assert said.startswith(f"error: mcp-tools/t.ts:{line}: ")
    assert cause in said
    assert "mcp-tools.yaml" not in project.files()


def test_an_emptied_file_does_not_drop_its_tool_unseen(project):
    project.write("mcp-tools/t.ts", "")
    assert "mcp-tools/t.ts: it is empty" in project.error("generate")


def test_two_tools_of_one_name_name_both_files(project):
    project.write("mcp-tools/a.ts", simple("same"))
    project.write("mcp-tools/more/b.ts", simple("same"))
    said = project.error("generate")
    assert "mcp-tools/a.ts:2" in said
    assert "mcp-tools/more/b.ts:2" in said


def test_the_service_is_chosen_once_and_needs_no_secrets(project):
    fields = {"apiKey": True, "toolNaming": "operationId", "backendSecretRef": "elsewhere"}
    other = manifests.exposed(orders(), "http://a", name="other", namespace="shop", **fields)
    project.write("other.yaml", manifests.dump(other))
    project.write("mcp-tools/t.ts", simple(config="tools: [{tool: 'getOrder'}],"))
    assert "default/api, shop/other" in project.error("generate", code=2)
    project("generate", "--service", "other")
    project("generate", "--check")
    resource = yaml.safe_load(project.files()["mcp-tools.yaml"])
    assert resource["metadata"] == {"name": "other-mcp-tools", "namespace": "shop"}

    before = project.files()
    assert "belong to shop/other" in project.error("add", "mcp-tool", "b", "--service", "api")
    assert project.files() == before


def test_tools_that_no_plan_selects_get_a_warning(project):
    plan = project.files()["plan.yaml"].decode()
    project.write("plan.yaml", plan + "  artifacts: [theirs]\n")
    theirs = manifests.custom_tools({"x": manifests.handler("return 1")}, name="theirs")
    project.write("theirs.yaml", manifests.dump([theirs]))
    assert "name api-mcp-tools" in project.run("add", "mcp-tool", "a").stderr


def test_without_a_service_it_says_what_to_do(tmp_path):
    assert "toolgate init" in Shell(tmp_path).error("add", "mcp-tool", "a")
    assert not list(tmp_path.iterdir())
