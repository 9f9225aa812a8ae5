"""Soaks toolgate, and then overloads it. Run it with `make soak`, or `make soak ARGS=120`."""

import argparse
import asyncio
import sys
import tempfile
from pathlib import Path

from support.cluster import Cluster, install_crds
from support.kube import Kube
from support.toolgate import Toolgate
from support.usage import usage

from .overload import LIMITS, overload
from .run import EDITS_PER_SECOND, Soak
from .stage import staged


async def soak_and_overload(cluster: Cluster, seconds: int) -> bool:
    async with staged() as stage:
        soak = Soak(stage, cluster)
        await soak.run(seconds)
        outcomes = ", ".join(f"{count:,} {name}" for name, count in stage.outcomes.most_common())
        print(f"{stage.outcomes.total():,} calls in {soak.seconds:.0f} s, all right: {outcomes}")
        print(f"{len(stage.ledger.posted):,} POSTs reached a backend, none of them twice")
        print(f"{soak.drains} proxies were drained and replaced")
        print("Both proxies came to serve the last edits")
        print(f"The lasting one took {usage(soak.lasting.server.pid).cpu_seconds:.0f} CPU seconds")

        rate = soak.reloads / soak.seconds
        reloads = f"{soak.reloads:,} of {soak.edits:,} edits seen in effect, {rate:.1f} a second"
        checks = {reloads: rate >= 0.95 * EDITS_PER_SECOND}
        for gauge in soak.gauges:
            for level in gauge.descriptors, gauge.memory:
                quarters = ", ".join(f"{median:.1f}" for median in level.quarters())
                checks[f"{gauge.name}, {level.unit} by quarter: {quarters}"] = level.is_flat()
        for line, passed in checks.items():
            print(line if passed else f"{line}: FAILED")

        for way in LIMITS:
            print(await overload(stage, soak.lasting, way))
        return all(checks.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("seconds", nargs="?", type=int, default=600, help="of mixed load")
    seconds = parser.parse_args().seconds
    if seconds < 10:
        parser.error("a soak takes at least 10 seconds")
    with (
        tempfile.TemporaryDirectory() as folder,
        Kube(Path(folder)) as kube,
        Toolgate(Path(folder)) as toolgate,
    ):
        install_crds(kube)
        passed = asyncio.run(soak_and_overload(Cluster(kube, toolgate), seconds))
    sys.exit(not passed)


main()
