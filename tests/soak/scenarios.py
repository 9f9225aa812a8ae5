"""What callers ask for, and which answers are right."""

import json
from typing import Any, NamedTuple

from .manifests import HASTY, STEADY

# It also checks that nothing is left of other runs.
SCRIPT = """
if ({}.planted || globalThis.planted) rs.fail("another run has left something");
const [written] = await Promise.all([api.write(%s), api.brief({behaviour: "ok", ticket: 0})]);
if (!written.ok) rs.fail("the write failed");
return written.content;"""
WAYS = ["read", "write", "brief", "script", "handled"]
BROKEN_ANSWERS = {
    **dict.fromkeys(["reset", "close", "cut", "garbage", "miscoded", "refuse"], "backend"),
    "endless": "output_too_large",
}
HOSTILE = {
    "const kept = []; for (;;) kept.push('x'.repeat(1e5) + kept.length)": "output_too_large",
    "return 'x'.repeat(1e6)": "output_too_large",
    "const dive = () => dive() + 1; dive()": "invalid_input output_too_large",
    "Object.prototype.planted = globalThis.planted = 1; throw 'done'": "invalid_input",
    "for (let i = 0; i < 99; i++) api.read({behaviour: 'ok', ticket: 0}); null.x": "invalid_input",
    "rs.callToolAsync('read', {behaviour: 'slow', ticket: 0}); null.x": "invalid_input",
    "await new Promise(() => {})": "invalid_input",
    "[".ljust(1500, "["): "invalid_input",
}
ENDLESS = [
    "for (;;) {}",
    "for (;;) console.log('x'.repeat(999))",
    "for (;;) await null",
    "/(a+)+$/.test('a'.repeat(50) + 'b')",
    "await new Promise(done => setTimeout(done, 1e9))",
]


class Scenario(NamedTuple):
    exposition: str
    way: str
    """A tool, `script` for SCRIPT, or `code` for the script that `behaviour` holds."""
    behaviour: str
    outcomes: str = "answered"
    """Those that are right, with spaces between."""
    leaves: bool = False
    """The caller disconnects without waiting."""

    def call(self, ticket: int) -> dict[str, Any]:
        arguments = {"behaviour": self.behaviour, "ticket": ticket, **self._note(ticket)}
        if self.way not in ("script", "code"):
            return {"name": self.way, "arguments": arguments}
        code = self.behaviour if self.way == "code" else SCRIPT % json.dumps(arguments)
        return {"name": "execute_code", "arguments": {"code": code}}

    def _note(self, ticket: int) -> dict[str, str]:
        return {"note": f'"{ticket}"\né'} if self.way in ("write", "script") else {}

    def judge(self, answer: dict[str, Any], ticket: int, caller: str) -> str:
        assert "result" in answer, answer
        result = answer["result"]
        text = result["content"][0]["text"]
        if result.get("isError"):
            error = result["_meta"]["toolgate/error"]
            assert text, answer
            assert error["correlationId"], answer
            outcome: str = error["code"]
        else:
            echo = json.loads(text)
            expected = (ticket, caller, self.exposition)
            assert (echo["ticket"], echo["caller"], echo["plan"]) == expected, answer
            assert json.loads(echo["body"] or "{}") == self._note(ticket), answer
            assert ("padding" in echo) != (self.way == "brief"), answer
            assert self.way != "handled" or echo["subject"] == caller, answer
            outcome = "answered"
        assert outcome in self.outcomes.split(), answer
        return outcome


# Waits for the others, having written to its memory, and then uses all of its stack.
FILLS_A_SLOT = Scenario(
    STEADY,
    "code",
    """new Uint8Array(2 << 20).fill(1);
    api.read({behaviour: "held", ticket: 0});
    const dive = () => dive() + 1; dive()""",
    "invalid_input output_too_large",
)


def failing(exposition: str, way: str, behaviour: str, outcomes: str) -> Scenario:
    """Where a script makes the call, its `rs.fail` is the error."""
    declared = " invalid_input" if way in ("script", "handled") else ""
    return Scenario(exposition, way, behaviour, outcomes + declared)


def mix() -> dict[Scenario, float]:
    """How often each is drawn."""
    weights: dict[Scenario, float] = {}
    for way in WAYS:
        weights[Scenario(STEADY, way, "ok")] = 100
        weights[Scenario(STEADY, way, "slow")] = weights[Scenario(STEADY, way, "trickle")] = 5
        for behaviour in ("slow", "hang"):
            weights[Scenario(STEADY, way, behaviour, leaves=True)] = 2
        # These share their connections with the good calls.
        for behaviour, code in BROKEN_ANSWERS.items():
            weights[failing(STEADY, way, behaviour, code)] = 2
        # This backend sometimes answers twice, so any call to it may fail. None may be wrong.
        for behaviour, weight in [("ok", 5), ("twice", 1)]:
            weights[failing(HASTY, way, behaviour, "answered backend timeout")] = weight
        for behaviour in ("hang", "drip"):
            weights[failing(HASTY, way, behaviour, "timeout backend")] = 0.5
        weights[failing(HASTY, way, "late", "timeout backend answered")] = 0.5
    weights[Scenario(STEADY, "read", "large")] = weights[Scenario(STEADY, "brief", "large")] = 3
    weights |= {Scenario(STEADY, "code", code, codes): 0.5 for code, codes in HOSTILE.items()}
    weights |= {Scenario(HASTY, "code", code, "timeout"): 0.1 for code in ENDLESS}
    weights[Scenario(STEADY, "code", ENDLESS[0], leaves=True)] = 0.5
    return weights
