"""Makes values that fit a JSON Schema, as a model that reads a tool's schema would."""

import base64
import itertools
import json
import math
import random
import re
from contextlib import suppress
from typing import Any

import rstr
from jsonschema import Draft202012Validator

FORMATS = {
    "date": "2031-04-05",
    "date-time": "2031-04-05T06:07:08Z",
    "email": "someone@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/a?b=c",
    "uuid": "3f2b8c1e-7a4d-4e6f-9b0a-5c1d2e3f4a5b",
}
WORDED = {
    "enum": r"(?s).*One of: (.+?)\.(?: |$)",
    "exclusiveMinimum": r"Greater than (\S+)\.(?: |$)",
    "exclusiveMaximum": r"Less than (\S+)\.(?: |$)",
    "multipleOf": r"A multiple of (\S+)\.(?: |$)",
}
NOT_SHOWN = re.compile("Recursive:|are left out here")
# Optional members are filled in down to this depth.
DEPTH = 3
ATTEMPTS = 30


def arguments(schema: dict[str, Any], seed: str, everything: bool) -> dict[str, Any]:
    """Either the required arguments alone, or all of them. The same seed gives the same ones."""
    return _Sampler(schema, seed, DEPTH if everything else 0).valid()


def with_worded_limits(schema: dict[str, Any]) -> dict[str, Any]:
    """Some limits stand in the description, since not every model provider takes the keyword."""
    words = schema.get("description", "")
    limits: dict[str, Any] = {}
    for keyword, sentence in WORDED.items():
        if found := re.search(sentence, words):
            with suppress(ValueError):
                limits[keyword] = json.loads(f"[{found[1]}]" if keyword == "enum" else found[1])
    if found := re.search(r"Format: ([\w-]+)", words):
        limits["format"] = found[1]
    if "No duplicates." in words:
        limits["uniqueItems"] = True
    if "Give either `text` or `base64`." in words:
        limits.update(required=["base64"], maxProperties=1)
    return {**schema, **limits}


class _NotShown(Exception):
    """The schema says that it does not spell out this value."""


class _Sampler:
    def __init__(self, root: dict[str, Any], seed: str, optional_depth: int):
        self.root = root
        self.random = random.Random(seed)
        self.optional_depth = optional_depth
        # Every value differs from the others, so that one sent in another's place is noticed.
        self.serial = itertools.count(11)

    def valid(self) -> Any:
        problem = "it needs a value whose form is not shown"
        for _ in range(ATTEMPTS):
            with suppress(_NotShown):
                value = self.any(self.root, 0)
                error = next(Draft202012Validator(self.root).iter_errors(value), None)
                if error is None:
                    return value
                problem = error.message[:300]
        raise AssertionError(f"found no arguments for the schema: {problem}")

    def any(self, schema: Any, depth: int) -> Any:
        # Where one branch of a union is not shown, another may be.
        for _ in schema.get("anyOf", []) if isinstance(schema, dict) else []:
            with suppress(_NotShown):
                return self.of(self.flattened(schema), depth)
        return self.of(self.flattened(schema), depth)

    def of(self, schema: dict[str, Any], depth: int) -> Any:
        if "const" in schema:
            return schema["const"]
        if "enum" in schema:
            return self.random.choice(
                [each for each in schema["enum"] if each is not None] or [None]
            )
        match self.type_of(schema):
            case "object":
                return self.object(schema, depth)
            case "array":
                return self.array(schema, depth)
            case "integer" | "number" as kind:
                return self.number(schema, kind)
            case "boolean":
                return self.random.choice([True, False])
            case "null":
                return None
            case _:
                return self.string(schema, depth)

    def flattened(self, schema: Any) -> dict[str, Any]:
        """Follows references, takes one branch of each union, and merges what must all hold."""
        merged = with_worded_limits(schema) if isinstance(schema, dict) else {}
        if NOT_SHOWN.search(merged.get("description", "")):
            raise _NotShown
        parts = list(merged.pop("allOf", []))
        if reference := merged.pop("$ref", None):
            parts.append(self.root["$defs"][reference.removeprefix("#/$defs/")])
        for union in ("oneOf", "anyOf"):
            if branches := merged.pop(union, None):
                useful = [each for each in branches if each != {"type": "null"}]
                parts.append(self.random.choice(useful or branches))
        for part in map(self.flattened, parts):
            properties = dict(merged.get("properties", {}))
            for name, member in part.get("properties", {}).items():
                both = {"allOf": [properties[name], member]} if name in properties else member
                properties[name] = both
            required = merged.get("required", []) + part.get("required", [])
            merged = {**part, **merged}
            if properties or required:
                merged.update(properties=properties, required=required)
        return merged

    def type_of(self, schema: dict[str, Any]) -> str:
        implied = "object" if "properties" in schema else "array" if "items" in schema else "string"
        kinds = schema.get("type", implied)
        if isinstance(kinds, str):
            return kinds
        return self.random.choice([kind for kind in kinds if kind != "null"] or kinds)

    def object(self, schema: dict[str, Any], depth: int) -> dict[str, Any]:
        properties = schema.get("properties", {})
        other = schema.get("additionalProperties", {})
        required = list(dict.fromkeys(schema.get("required", [])))
        optional = [name for name in properties if name not in required]
        if not properties and other is not False and depth > 0:
            optional = ["key"]
        wanted = schema.get("maxProperties", math.inf) if depth < self.optional_depth else 0
        members = {name: self.any(properties.get(name, other), depth + 1) for name in required}
        for name in optional:
            if len(members) < max(wanted, schema.get("minProperties", 0)):
                with suppress(_NotShown):
                    members[name] = self.any(properties.get(name, other), depth + 1)
        return members

    def array(self, schema: dict[str, Any], depth: int) -> list[Any]:
        usual = 0 if depth > self.optional_depth + 1 else 1 if schema.get("uniqueItems") else 2
        count = min(max(usual, schema.get("minItems", 0)), schema.get("maxItems", math.inf))
        return [self.any(schema.get("items", {}), depth + 1) for _ in range(count)]

    def number(self, schema: dict[str, Any], kind: str) -> float:
        whole = kind == "integer" or "multipleOf" in schema
        margin = 1 if whole else 0.125
        low = max(
            schema.get("minimum", -math.inf), schema.get("exclusiveMinimum", -math.inf) + margin
        )
        high = min(
            schema.get("maximum", math.inf), schema.get("exclusiveMaximum", math.inf) - margin
        )
        value = next(self.serial) * schema.get("multipleOf", 1) + (0 if whole else 0.25)
        value = min(max(value, low), high)
        return int(value) if value == int(value) else value

    def string(self, schema: dict[str, Any], depth: int) -> str:
        if schema.get("format") in FORMATS:
            return FORMATS[schema["format"]]
        if "pattern" in schema:
            return self.matching(schema)
        # Characters that mean something in a URL, a form or JSON. An argument at the top may be a
        # header, which takes only ASCII.
        text = f'v{next(self.serial)} &=/?#%+"{"é" if depth > 1 else "e"}'
        if schema.get("contentEncoding") == "base64" or schema.get("format") == "byte":
            return base64.b64encode(text.encode() + b"\x00\xff\r\n").decode()
        return text.ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]

    def matching(self, schema: dict[str, Any]) -> str:
        shortest, longest = max(schema.get("minLength", 0), 1), schema.get("maxLength", math.inf)
        for attempt in range(10 * ATTEMPTS):
            maker = rstr.Xeger(self.random, star_plus_limit=shortest + attempt % 10)
            text = maker.xeger(schema["pattern"])
            if shortest <= len(text) <= longest and text.isprintable() and text.strip(". ") == text:
                break
        return text
