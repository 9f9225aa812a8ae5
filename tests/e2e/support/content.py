"""Shortcuts for the tests of prompts, resources and skills."""

from typing import Any

import pytest

from . import manifests
from .client import Client, RpcError
from .streams import OpenRequest
from .toolgate import Toolgate

API = manifests.openapi({"/orders": {"get": {}}})


def offering(backend: str, *artifacts: manifests.Document, **plan: Any) -> list[manifests.Document]:
    return [*manifests.exposed(API, backend, **plan), *artifacts]


def refusal(client: Client, method: str, **params: Any) -> RpcError:
    with pytest.raises(RpcError) as refused:
        client.request(method, params)
    return refused.value


def read(client: Client, uri: str) -> Any:
    [content] = client.request("resources/read", {"uri": uri})["contents"]
    return content


def listen(client: Client, **notifications: Any) -> OpenRequest:
    message, headers = client.prepare("subscriptions/listen", {"notifications": notifications})
    return OpenRequest(client.url, headers, message).start()


def complaints(toolgate: Toolgate, documents: list[manifests.Document]) -> str:
    """What `validate` says of manifests that it must refuse."""
    done = toolgate.run("validate", "-f", toolgate.write(documents))
    assert done.returncode == 1, done.stdout
    return done.stdout + done.stderr
