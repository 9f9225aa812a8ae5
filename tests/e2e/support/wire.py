"""Checks a request that a backend received against its description and the call's arguments."""

import base64
import email
import email.policy
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from typing import Any
from urllib.parse import parse_qsl, unquote

from .backend import Request
from .described import FORM, MULTIPART, Operation, Style


def argument_names(names: list[str]) -> list[str]:
    """The names under which clients are offered these parameters or body fields."""
    offered: list[str] = []
    for name in names:
        stem = alias = name
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,64}", name):
            stem = alias = re.sub(r"[^A-Za-z0-9.-]+", "_", name).strip("_") or "param"
        number = 1
        while alias in offered or (alias != name and alias in names):
            number += 1
            alias = f"{stem}_{number}"
        offered.append(alias)
    return offered


def parameter_arguments(operation: Operation) -> dict[str, Any]:
    """The parameters that a tool must offer, by argument name."""
    parameters = operation.parameters
    return dict(zip(argument_names([each.name for each in parameters]), parameters, strict=True))


def check(operation: Operation, arguments: dict[str, Any], request: Request) -> None:
    """Every argument is where the description puts it, and nothing else was sent."""
    parameters = parameter_arguments(operation)
    given: dict[str, list[tuple[str, Any, Style]]] = {
        location: [] for location in ("path", "query", "header", "cookie")
    }
    for name, parameter in parameters.items():
        if arguments.get(name) is not None:
            given[parameter.location].append((parameter.name, arguments[name], parameter.style))

    assert request.method == operation.method
    template, _, fixed_query = operation.path.partition("?")
    variables = {name: _joined(value, ",") for name, value, _ in given["path"]}
    segments = [
        re.sub(r"\{(.+?)\}", lambda found: variables[found[1]], segment)
        for segment in template.split("/")
    ]
    assert [unquote(segment) for segment in request.path.split("/")] == segments

    fixed = [(name, value, Style()) for name, value in parse_qsl(fixed_query)]
    _check_pairs(fixed + given["query"], request.query)
    for name, value, _ in given["header"]:
        assert request.headers.get_all(name) == [_joined(value, ",")]
    _check_pairs(given["cookie"], parse_qsl(request.headers.get("Cookie", ""), separator="; "))

    fields = {name: value for name, value in arguments.items() if name not in parameters}
    _check_body(operation, fields, request)


def _check_body(operation: Operation, fields: dict[str, Any], request: Request) -> None:
    if "contentType" in fields and len(operation.media_types) > 1:
        chosen = fields.pop("contentType")
        assert not fields or request.headers["Content-Type"] == chosen
    if not fields:
        assert request.body in (b"", b"{}") or request.headers.get_content_type() == MULTIPART
        return
    media_type = request.headers.get_content_type()
    assert "*" not in media_type
    assert any(fnmatch(media_type, each.partition(";")[0]) for each in operation.media_types)

    # A lone argument called `body` is the whole body, or else a field with that name.
    readings = [fields["body"], fields] if list(fields) == ["body"] else [fields]
    for reading in readings:
        try:
            return _check_content(operation, media_type, reading, request)
        except AssertionError:
            if reading is readings[-1]:
                raise


def _check_content(operation: Operation, media_type: str, value: Any, request: Request) -> None:
    if media_type.endswith("json"):
        sent = request.json()
        if isinstance(sent, dict) and sent != value:
            sent = dict(zip(argument_names(list(sent)), sent.values(), strict=True))
        assert json.dumps(sent, sort_keys=True) == json.dumps(value, sort_keys=True)
    elif media_type == FORM:
        assert isinstance(value, dict)
        styles = operation.form_styles
        fields = [(name, each, styles.get(name, Style())) for name, each in value.items()]
        _check_pairs(fields, parse_qsl(request.body.decode(), keep_blank_values=True))
    elif media_type == MULTIPART:
        assert isinstance(value, dict)
        _check_parts(value, request)
    else:
        assert _carries(request.body, value)


def _check_pairs(fields: list[tuple[str, Any, Style]], received: list[tuple[str, str]]) -> None:
    expected: Counter[tuple[str, str]] = Counter()
    nested = []
    for name, value, style in fields:
        if _is_nested(value) or (isinstance(value, dict) and not style.deep and style.delimiter):
            nested.append(value)
        elif isinstance(value, dict):
            keys = (f"{name}[{key}]" if style.deep else key for key in value)
            pairs = Counter(zip(keys, map(_text, value.values()), strict=True))
            # In a form, an object with no stated style may also go as JSON.
            as_json = [
                each for each in received if each[0] == name and _carries(each[1].encode(), value)
            ]
            expected.update(as_json or pairs)
        elif isinstance(value, list) and style.delimiter is None:
            expected.update((name, _text(item)) for item in value)
        elif value is not None and value != []:
            expected[name, _joined(value, style.delimiter or "")] += 1
    assert not expected - Counter(received), f"not sent as described; got {received}"
    rest = Counter(received) - expected
    # OpenAPI leaves open how nested values are written, but none of their parts may be lost.
    text = " ".join(value for _, value in rest)
    for leaf in _leaves(nested):
        assert _text(leaf) in text or json.dumps(leaf, ensure_ascii=False) in text
    assert nested or not rest, "sent without being asked for"


def _check_parts(fields: dict[str, Any], request: Request) -> None:
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    message = email.message_from_bytes(head + request.body, policy=email.policy.HTTP)
    assert not message.defects
    parts: dict[str, list[bytes]] = {}
    for part in message.iter_parts():
        name = part.get_param("name", header="Content-Disposition")
        parts.setdefault(name, []).append(part.get_payload(decode=True))
    if not set(parts) <= set(fields):
        parts = dict(zip(argument_names(list(parts)), parts.values(), strict=True))
    for name, value in fields.items():
        sent = parts.pop(name, [])
        whole = len(sent) == 1 and _carries(sent[0], value)
        items = value if isinstance(value, list) else [] if value is None else [value]
        assert whole or (len(sent) == len(items) and all(map(_carries, sent, items))), (name, sent)
    assert not parts, "sent without being asked for"


def _carries(data: bytes, value: Any) -> bool:
    """Whether these bytes are the value: as text, as JSON, or decoded from base64."""
    if isinstance(value, dict) and list(value) == ["base64"]:
        value = value["base64"]
    if isinstance(value, dict | list):
        with suppress(ValueError):
            return json.loads(data) == value
        return False
    return _text(value).encode() in (data, base64.b64encode(data))


def _text(scalar: Any) -> str:
    return scalar if isinstance(scalar, str) else json.dumps(scalar)


def _joined(value: Any, delimiter: str) -> str:
    return delimiter.join(map(_text, value)) if isinstance(value, list) else _text(value)


def _members(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value


def _is_nested(value: Any) -> bool:
    is_container = isinstance(value, dict | list)
    return is_container and any(isinstance(each, dict | list) for each in _members(value))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for member in _members(value):
            yield from _leaves(member)
    elif value is not None:
        yield value
