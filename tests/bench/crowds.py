"""What many scripts at once do to the proxy: those that wait, and those that spin."""

import socket
import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack

import load
from arena import ONE_BOOK, Arena
from cases import Outcome, Target
from report import verdict
from support.client import Client
from support.streams import OpenRequest
from support.toolgate import Server
from support.usage import allow_many_descriptors, usage

WAITING = 1000
SECONDS_TO_GIVE_BACK = 15
SPINNERS_PER_CORE = 2
PATIENCE_MS = 120_000
STOCK = b'HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 11\r\n\r\n{"stock":7}'


def start(client: Client, code: str) -> OpenRequest:
    params = {"name": "execute_code", "arguments": {"code": code}}
    message, headers = client.prepare("tools/call", params)
    return OpenRequest(client.url, headers, message)


def waiting(arena: Arena) -> Outcome:
    allow_many_descriptors()
    backend = arena.enter_context(socket.create_server(("127.0.0.1", 0)))
    backend.settimeout(60)
    server = arena.serve(
        f"--max-runs={WAITING}",
        backend=f"http://127.0.0.1:{backend.getsockname()[1]}",
        toolExposureMode="CODE",
        backendTimeout=PATIENCE_MS,
        limits={"timeoutMs": PATIENCE_MS, "maxConcurrentCalls": WAITING},
    )
    client = server.client()

    def burst(count: int) -> float:
        """The proxy's memory while this many scripts wait."""
        with ExitStack() as stack:
            runs = []
            for number in range(count):
                code = f"return {number} + api.get_books_id({{id: '7'}}).content.stock"
                request = stack.enter_context(start(client, code))
                call = stack.enter_context(backend.accept()[0])
                call.recv(4096)
                runs.append((request, call))
            megabytes = usage(server.pid).resident_mb
            for number, (request, call) in enumerate(runs):
                call.sendall(STOCK)
                assert f'"text":"{number + 7}"'.encode() in request.start().response.read()
        return megabytes

    before, peak = burst(1), burst(WAITING)
    allowed = before + (peak - before) / 10
    deadline = time.monotonic() + SECONDS_TO_GIVE_BACK
    while (after := usage(server.pid).resident_mb) > allowed and time.monotonic() < deadline:
        time.sleep(0.2)
    wanted = f"Nine tenths of the growth given back (from {before:.0f} MB)"
    targets = [
        Target("", f"{peak:.0f} MB", "Under 300 MB", verdict(peak < 300)),
        Target(", afterwards", f"{after:.0f} MB", wanted, verdict(after <= allowed)),
    ]
    return Outcome({}, targets)


def spinning(arena: Arena) -> Outcome:
    places = {"": [load.SERVER_CORE], ", on every core": load.CORES}
    return Outcome({}, [beside_spinners(arena, name, cores) for name, cores in places.items()])


def ended_runs(server: Server) -> float:
    return sum(n for series, n in server.metrics().items() if "script_runs_total" in series)


def beside_spinners(arena: Arena, subject: str, cores: Sequence[int]) -> Target:
    server = arena.serve(toolExposureMode="HYBRID", limits={"timeoutMs": PATIENCE_MS}, cores=cores)
    client, calls = server.client(), ONE_BOOK.on(server)
    client.execute("1")
    load.measure(calls, 1)
    quiet_rounds, busy_rounds = [], []
    for _ in range(arena.options.rounds):
        quiet_rounds.append(load.measure(calls, arena.options.seconds).p99_millis)
        ended = ended_runs(server)
        with ExitStack() as stack:
            for _ in range(SPINNERS_PER_CORE * len(cores)):
                stack.enter_context(start(client, "for (;;) {}"))
            busy_rounds.append(load.measure(calls, arena.options.seconds).p99_millis)
            assert ended_runs(server) == ended, "a script has stopped spinning"
        time.sleep(0.2)
    quiet, busy = statistics.median(quiet_rounds), statistics.median(busy_rounds)
    wanted = f"Within 10x its quiet value ({quiet:.2f} ms)"
    measured = f"p99 {busy:.2f} ms, {busy / quiet:.1f}x"
    return Target(subject, measured, wanted, verdict(busy <= 10 * quiet))


CASES = {"waiting": waiting, "spinning": spinning}
