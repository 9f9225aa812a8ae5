"""What checking an access token and a tool policy adds to a small call."""

import tempfile
from pathlib import Path

import calls
import load
import shop
from report import against, table
from support.issuer import Issuer
from support.toolgate import Toolgate

TARGET = 1.25
POLICY = {"tools": ["get_*"], "scopes": "books:all:read", "access": "caller.claims.team == 'shop'"}


def run() -> None:
    case = calls.CASES["call-1k"]
    with (
        tempfile.TemporaryDirectory() as folder,
        Toolgate(Path(folder)) as toolgate,
        Issuer() as issuer,
        shop.backend() as backend,
    ):
        issuer.add_key("rsa", "RS256")
        bearer = issuer.bearer("rsa", scope="books:read", team="shop")
        gates = {"oauth2Configuration": issuer.protects(), "toolPolicies": [POLICY]}
        with load.on_core(load.SERVER_CORE):
            open_server = toolgate.serve(shop.DESCRIPTION, backend.url)
            guarded_server = toolgate.serve(shop.DESCRIPTION, backend.url, **gates)
        plain, guarded = [], []
        for _ in range(load.ROUNDS):
            plain.append(load.measure(open_server.pid, calls.traffic(open_server, case)))
            traffic = calls.traffic(guarded_server, case, bearer)
            guarded.append(load.measure(guarded_server.pid, traffic))
    without, with_token = min(plain).cpu_micros, min(guarded).cpu_micros
    ratio = with_token / without
    row = [
        "call-1k",
        f"{without:.1f}",
        f"{with_token:.1f}",
        f"{ratio:.2f}x",
        against(ratio, TARGET),
    ]
    table("A token and a policy", ["Case", "Open µs", "Guarded µs", "Ratio", "Target"], [row])
