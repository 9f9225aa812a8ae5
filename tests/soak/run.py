"""The soak itself: an operator and two proxies, of which one is replaced again and again."""

import asyncio
import itertools
import random
import signal
import time
from contextlib import closing

from support.cluster import DEADLINE, Cluster

from . import manifests
from .client import Caller, Proxy
from .levels import Gauge
from .manifests import EDITED_KINDS, HASTY, STEADY
from .scenarios import FILLS_A_SLOT, WAYS, Scenario, mix
from .stage import CALLERS, Stage

EDITS_PER_SECOND = 10
SECONDS_BETWEEN_DRAINS = 3
# Keeps this process to a part of a core.
CALLS_PER_SECOND = 1500
# A slow machine takes longer than it was asked to, rather than do less than this.
LEAST_EDITS, LEAST_DRAINS, LEAST_ROUNDS = 15, 1, 2


class Soak:
    def __init__(self, stage: Stage, cluster: Cluster):
        self.stage, self.cluster = stage, cluster
        cluster.create(stage.documents)
        operator = cluster.operator()
        self.lasting = self._start_proxy()
        self.proxies = [self.lasting, self._start_proxy()]
        for name in (STEADY, HASTY):
            cluster.wait(name=name)
        self.edits = self.drains = 0
        self.seconds = 0.0
        self.gauges = [
            Gauge("The lasting proxy", self.lasting.server),
            Gauge("The operator", operator),
        ]
        self._stopping = False
        # Every scenario comes up, however rare it is in the mix.
        self._due = list(mix()) * LEAST_ROUNDS

    def _start_proxy(self) -> Proxy:
        return Proxy(self.cluster.proxy(), self.cluster.team)

    @property
    def reloads(self) -> int:
        """How many of the edits a backend has seen in effect."""
        return len(self.stage.ledger.edits - {0})

    async def run(self, seconds: float) -> None:
        await self._fill_sandbox_slots()
        start = time.monotonic()
        async with asyncio.TaskGroup() as tasks:
            for caller in self.stage.callers:
                tasks.create_task(self._keep_calling(caller))
            tasks.create_task(asyncio.to_thread(self._keep_editing))
            tasks.create_task(self._keep_replacing())
            try:
                while time.monotonic() < start + seconds:
                    for gauge in self.gauges:
                        gauge.sample()
                    self.stage.check()
                    await asyncio.sleep(1)
                await self.stage.until(self._has_done_enough, "edits and drains have taken effect")
            finally:
                self._stopping = True
                self.seconds = time.monotonic() - start
        self.stage.check()
        for proxy in self.proxies:
            await self._wait_for_last_edits(proxy)
        for kind in EDITED_KINDS:
            await asyncio.to_thread(self.cluster.wait, kind, STEADY)
        for server in *(gauge.server for gauge in self.gauges), self.proxies[1].server:
            assert "panicked" not in server.stderr, server.stderr

    async def _fill_sandbox_slots(self) -> None:
        """A slot keeps some of what it has used. One first used late would look like a leak."""
        stage, ledger = self.stage, self.stage.ledger
        ledger.release.clear()
        held = asyncio.gather(*(one.call(self.lasting, FILLS_A_SLOT) for one in stage.callers))
        await stage.until(lambda: ledger.held == CALLERS, "each caller has a script running")
        ledger.release.set()
        await held

    async def _wait_for_last_edits(self, proxy: Proxy) -> None:
        """An edit may be overtaken by a later one. The last to each resource has no such excuse."""
        stage, deadline = self.stage, time.monotonic() + DEADLINE
        last = {self.edits - back for back in range(len(EDITED_KINDS))}
        while True:
            await stage.callers[0].call(proxy, Scenario(STEADY, "handled", "probe"))
            stage.check()
            if (served := stage.ledger.probed) == last:
                return
            assert time.monotonic() < deadline, f"edits {served} are served, in place of {last}"
            await asyncio.sleep(0.1)

    def _has_done_enough(self) -> bool:
        return self.reloads >= LEAST_EDITS and self.drains >= LEAST_DRAINS and not self._due

    async def _keep_calling(self, caller: Caller) -> None:
        dice, weights = random.Random(caller.name), mix()
        scenarios, bounds = list(weights), list(itertools.accumulate(weights.values()))
        while not self._stopping:
            scenario = dice.choices(scenarios, cum_weights=bounds)[0]
            if self._due and dice.random() < 0.5:
                scenario = self._due.pop()
            turn_ends = time.monotonic() + CALLERS / CALLS_PER_SECOND
            await caller.call(dice.choice(self.proxies), scenario)
            await asyncio.sleep(turn_ends - time.monotonic())

    def _keep_editing(self) -> None:
        kube, start = self.cluster.kube, time.monotonic()
        with closing(kube.connect()) as connection:
            while not self._stopping:
                self.edits += 1
                kind, spec = manifests.edit(self.edits, self.stage.steady_backend)
                kube.call("PATCH", self.cluster.path(kind, STEADY), {"spec": spec}, connection)
                time.sleep(max(0, start + self.edits / EDITS_PER_SECOND - time.monotonic()))

    async def _keep_replacing(self) -> None:
        while not self._stopping:
            await asyncio.sleep(SECONDS_BETWEEN_DRAINS)
            await self._drain(await asyncio.to_thread(self._start_proxy))
            self.drains += 1

    async def _drain(self, successor: Proxy) -> None:
        """As Kubernetes does: no new calls go to it, and then it gets SIGTERM with calls open."""
        stage, ledger = self.stage, self.stage.ledger
        old, self.proxies[1] = self.proxies[1], successor
        ledger.release.clear()
        held = asyncio.gather(
            *(
                caller.call(old, Scenario(STEADY, way, "held"))
                for caller, way in zip(stage.callers, WAYS, strict=False)
            )
        )
        await stage.until(lambda: ledger.held == len(WAYS), "the held calls have arrived")
        # No server can answer a request that is still on its way when it closes the connection.
        await stage.until(lambda: not old.open_tickets & ledger.unseen, "all requests are read")
        old.server.popen.send_signal(signal.SIGTERM)
        await asyncio.sleep(0.2)
        ledger.release.set()
        await held
        await stage.until(lambda: old.server.popen.poll() is not None, "the proxy has stopped")
        assert old.server.popen.returncode == 0, old.server.stderr[-2000:]
        assert "panicked" not in old.server.stderr, old.server.stderr
        await stage.until(lambda: not old.open_tickets, "its callers have their answers")
        old.hang_up()
