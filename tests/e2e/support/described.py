"""Reads what a description says about its requests, sharing no code with toolgate."""

import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

METHODS = ["get", "put", "post", "delete", "options", "head", "patch", "trace"]
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
DELIMITERS = {
    **{"csv": ",", "ssv": " ", "tsv": "\t", "pipes": "|", "multi": None},
    **{"form": ",", "simple": ",", "deepObject": ",", "spaceDelimited": " ", "pipeDelimited": "|"},
}


@dataclass
class Style:
    delimiter: str | None = None
    """What joins an array's items. Without one, each item is a pair of its own."""
    deep: bool = False


@dataclass
class Parameter:
    name: str
    location: str
    style: Style


@dataclass
class Operation:
    method: str
    path: str
    parameters: list[Parameter]
    media_types: list[str]
    """Empty if it takes no body."""
    form_styles: dict[str, Style]

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


class _Yaml12(yaml.CSafeLoader):
    """Leaves dates, `on`, `no` and `=` as the strings that they are in YAML 1.2."""


_Yaml12.yaml_implicit_resolvers = {
    first: [(tag, rule) for tag, rule in rules if not re.search("bool|timestamp|value", tag)]
    for first, rules in yaml.CSafeLoader.yaml_implicit_resolvers.items()
}
_Yaml12.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("^(true|false)$"), "tf")


def parse(file: Path) -> Any:
    text = file.read_text("utf-8")
    return json.loads(text) if file.suffix == ".json" else yaml.load(text, _Yaml12)


def operations(entry: Path) -> list[Operation]:
    @functools.cache
    def load(file: Path) -> Any:
        return _with_absolute_references(parse(file), file)

    def follow(node: Any) -> Any:
        while "$ref" in node:
            file, pointer = node["$ref"]
            node = load(file)
            for token in unquote(pointer).split("/")[1:]:
                key = token.replace("~1", "/").replace("~0", "~")
                node = node[int(key) if isinstance(node, list) else key]
        return node

    root = load(entry.resolve())
    schemes = root.get("components", {}).get("securitySchemes", root.get("securityDefinitions", {}))
    credentials = [each["name"].lower() for each in schemes.values() if each.get("in") == "header"]
    # The body decides its own type, and credentials are not for a model to give.
    reserved = [(name, "header") for name in ("content-type", "authorization", *credentials)]
    found = []
    for path, item in root["paths"].items():
        item = follow(item)
        for method in (key for key in item if key in METHODS):
            operation = follow(item[method])
            listed = map(follow, item.get("parameters", []) + operation.get("parameters", []))
            merged = {(each["name"], each["in"]): each for each in listed}
            declared = [
                each for (name, at), each in merged.items() if (name.lower(), at) not in reserved
            ]
            if "swagger" in root:
                rest = _swagger(declared, operation.get("consumes", root.get("consumes", [])))
            else:
                rest = _openapi(declared, follow(operation.get("requestBody", {})))
            found.append(Operation(method.upper(), path, *rest))
    return found


def _with_absolute_references(node: Any, file: Path) -> Any:
    if isinstance(node, list):
        return [_with_absolute_references(item, file) for item in node]
    if not isinstance(node, dict):
        return node
    if isinstance(node.get("$ref"), str):
        target, _, pointer = node["$ref"].partition("#")
        return {"$ref": ((file.parent / target).resolve() if target else file, pointer)}
    return {key: _with_absolute_references(value, file) for key, value in node.items()}


def _openapi(declared: list[Any], body: Any) -> tuple[list[Parameter], list[str], dict[str, Style]]:
    def style(node: Any, location: str) -> Style:
        in_pairs = location in ("query", "cookie")
        name = node.get("style", "form" if in_pairs else "simple")
        exploded = in_pairs and node.get("explode", name == "form")
        return Style(None if exploded else DELIMITERS[name], deep=name == "deepObject")

    parameters = [Parameter(each["name"], each["in"], style(each, each["in"])) for each in declared]
    content = body.get("content", {})
    encodings = content.get(FORM, {}).get("encoding", {})
    form_styles = {name: style(each, "query") for name, each in encodings.items()}
    return parameters, list(content), form_styles


def _swagger(
    declared: list[Any], consumes: list[str]
) -> tuple[list[Parameter], list[str], dict[str, Style]]:
    everything = [
        Parameter(each["name"], each["in"], Style(DELIMITERS[each.get("collectionFormat", "csv")]))
        for each in declared
    ]
    parameters = [each for each in everything if each.location not in ("body", "formData")]
    form_styles = {each.name: each.style for each in everything if each.location == "formData"}
    if form_styles:
        return parameters, [FORM, MULTIPART], form_styles
    has_body = len(parameters) < len(everything)
    return parameters, (consumes or ["application/json"]) if has_body else [], {}
