"""A mock of a workload's authorizer and handoffs."""

from typing import Any

from .backend import Backend, Request


class Authorizer(Backend):
    """Agrees where the envelope names every capability of the tool."""

    def __init__(self, tls: bool = False):
        super().__init__(tls)
        self.default = self._decide

    def asked(self, phase: str | None = None) -> list[dict[str, Any]]:
        questions = (request.json() for request in self.requests)
        return [question for question in questions if phase in (None, question["phase"])]

    def _decide(self, request: Request) -> dict[str, bool]:
        question = request.json()
        held = str(question["envelope"])
        return {"allow": all(needed in held for needed in question["capabilities"])}
