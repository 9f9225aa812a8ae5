"""Ten times the limit on concurrent calls, all at once: the proxy sheds load, and recovers."""

import asyncio
import itertools
import os

from support.usage import descriptors

from .client import Proxy
from .manifests import STEADY
from .scenarios import WAYS, Scenario
from .stage import Stage

# The defaults of limits.maxConcurrentCalls and --max-runs.
LIMITS = {"write": 256, "script": 128}
# A proxy starts a worker for each core as connections come, and keeps it.
WORKERS_DESCRIPTORS = 4 * len(os.sched_getaffinity(0))


async def overload(stage: Stage, proxy: Proxy, way: str) -> str:
    """The backend holds each call that gets through, until every other one has been refused."""
    ledger, limit = stage.ledger, LIMITS[way]
    scenario = Scenario(STEADY, way, "held", "answered busy")
    await recovered(stage, proxy)
    most = descriptors(proxy.server.pid) + WORKERS_DESCRIPTORS

    ledger.release.clear()
    callers = itertools.islice(itertools.cycle(stage.callers), 10 * limit)
    calls = [asyncio.create_task(caller.call(proxy, scenario)) for caller in callers]
    await asyncio.sleep(0)
    await stage.until(lambda: len(proxy.open_tickets) == ledger.held, "the excess is refused")
    admitted, posted = ledger.held, len(ledger.posted)
    assert limit // 2 <= admitted <= limit, f"{admitted} calls got past a limit of {limit}"
    ledger.release.set()
    outcomes = await asyncio.gather(*calls)
    stage.check()
    assert outcomes.count("answered") == admitted
    assert len(ledger.posted) == posted, "a refused call reached the backend after all"

    await recovered(stage, proxy)
    proxy.hang_up()
    # Connections to the backend are kept for a few seconds.
    await stage.until(lambda: descriptors(proxy.server.pid) <= most, "descriptors are closed")
    return f"{len(calls):,} at once by `{way}`: {admitted} answered, the rest refused as busy"


async def recovered(stage: Stage, proxy: Proxy) -> None:
    calls = zip(stage.callers, itertools.cycle(WAYS), strict=False)
    await asyncio.gather(*(one.call(proxy, Scenario(STEADY, way, "ok")) for one, way in calls))
    stage.check()
