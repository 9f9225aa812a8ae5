"""Builds descriptions and resources as plain dictionaries."""

import json
from pathlib import Path
from typing import Any

import yaml

Document = dict[str, Any]
Description = Document | Path | str
"""A document, a file, a URL, or a document's text."""


def openapi(paths: Document, version: str = "3.1.0", **rest: Any) -> Document:
    return {"openapi": version, "info": {"title": "Test", "version": "1"}, "paths": paths, **rest}


def resource(kind: str, name: str, spec: Document, namespace: str | None = None) -> Document:
    return {
        "apiVersion": "reshapr.io/v1alpha1",
        "kind": kind,
        "metadata": _metadata(name, namespace),
        "spec": spec,
    }


def secret(name: str, values: dict[str, str], namespace: str | None = None) -> Document:
    metadata = _metadata(name, namespace)
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values}


def exposed(
    description: Description,
    backend: str,
    *,
    name: str = "api",
    namespace: str | None = None,
    service: Document | None = None,
    credential: Document | None = None,
    **plan: Any,
) -> list[Document]:
    """A Service, a ConfigurationPlan and an Exposition, in that order and all called `name`.

    Keyword arguments are fields of the plan. `service` adds fields to the Service. `credential`
    holds the fields of a SecretSource entry, which comes last and which the plan then uses.
    """
    target = {"service": {"name": name}}
    if credential is not None:
        plan["backendSecretRef"] = name
    specs = {
        "Service": {**_source(description), **(service or {})},
        "ConfigurationPlan": {**target, "backendEndpoint": backend, **plan},
        "Exposition": {
            **target,
            "configurationPlan": name,
            "gatewayGroup": "Default Gateway Group",
        },
    }
    if credential is not None:
        specs["SecretSource"] = {"secrets": [{"name": name, **credential}]}
    return [resource(kind, name, spec, namespace) for kind, spec in specs.items()]


def artifact(
    kind: str, name: str, *, service: str = "api", namespace: str | None = None, **payload: Any
) -> Document:
    """A resource of any of the five artifact kinds. `service` may be `name:version`."""
    target = dict(zip(("name", "version"), service.split(":"), strict=False))
    return resource(kind, name, {"service": target, **payload}, namespace)


def custom_tools(tools: Document, name: str = "tools", **where: Any) -> Document:
    return artifact("CustomTools", name, customTools=tools, **where)


def filters(entries: Document, name: str = "filters", **where: Any) -> Document:
    return artifact("ToolsOutputFilters", name, filters=entries, **where)


def prompts(entries: Document, name: str = "prompts", **where: Any) -> Document:
    return artifact("Prompts", name, prompts=entries, **where)


def resources(
    entries: Document, templates: Document | None = None, name: str = "resources", **where: Any
) -> Document:
    return artifact(
        "Resources", name, resources=entries, resourceTemplates=templates or {}, **where
    )


def skills(entries: Document, name: str = "skills", **where: Any) -> Document:
    return artifact("Skills", name, skills=entries, **where)


def handler(code: str, *tools: str, **fields: Any) -> Document:
    """An entry of `custom_tools` that is open to all, unless `fields` say otherwise."""
    declared = [{"tool": tool} for tool in tools]
    return {"access": True, "scopes": False, "tools": declared, "handler": code, **fields}


def file_form(document: Document) -> Document:
    """An artifact as reShapr's CLI takes it."""
    return {"apiVersion": document["apiVersion"], "kind": document["kind"], **document["spec"]}


def dump(documents: list[Document]) -> str:
    return yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True)


def write(path: Path, documents: list[Document]) -> Path:
    """Replaces the file in one step, so that a watcher never reads half of it."""
    draft = path.with_suffix(".draft")
    draft.write_text(dump(documents))
    return draft.replace(path)


def _metadata(name: str, namespace: str | None) -> Document:
    return {"name": name, "namespace": namespace} if namespace else {"name": name}


def _source(description: Description) -> Document:
    if isinstance(description, Path):
        return {"url": str(description)}
    if isinstance(description, dict):
        return {"inline": json.dumps(description, ensure_ascii=False)}
    is_url = description.startswith(("http://", "https://", "grpc://", "grpcs://"))
    return {"url" if is_url else "inline": description}
