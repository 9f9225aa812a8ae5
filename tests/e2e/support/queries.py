"""Query sets for `search_tools`, and how well a server answers them."""

import json
import re
from typing import NamedTuple

from .client import Client
from .paths import ROOT, shared

OWN = ROOT / "tests/search"
SHARED = "github (shared)"
# The name of each set, and of the API in `corpus.OPENAPI` that it asks about.
SETS = {SHARED: "github"} | {path.stem: path.stem for path in sorted(OWN.glob("*.json"))}


class Quality(NamedTuple):
    queries: int
    first: float
    """The share of queries with a right tool in first place."""
    five: float
    largest_answer: int


def quality(client: Client, name: str) -> Quality:
    path = shared("search/github-queries.json") if name == SHARED else OWN / f"{name}.json"
    places, sizes = [], []
    for case in json.loads(path.read_text())["queries"]:
        right = {tool_name(client, operation) for operation in case["accept"]}
        answer = client.call("search_tools", {"query": case["query"]})
        found = [tool["name"] for tool in answer.json()["tools"]]
        places.append(next((at for at, tool in enumerate(found) if tool in right), 99))
        sizes.append(len(answer.text.encode()))
    first, five = (sum(place < n for place in places) / len(places) for n in (1, 5))
    return Quality(len(places), first, five, max(sizes))


def tool_name(client: Client, operation: str) -> str:
    """The listed name of an operation such as `GET /pets/{id}`, looked up without search."""
    spelling = re.sub("[{}]", "", re.sub("[ /]", "_", operation)).replace("__", "_").lower()
    return declared_tools(client.call("get_api_types", {"tools": [spelling]}).text)[0]


def declared_tools(declarations: str) -> list[str]:
    api = declarations.partition("\ndeclare const api: {")[2]
    return re.findall(r'^  "?([\w.-]+)"?\(input: ', api, re.MULTILINE)
