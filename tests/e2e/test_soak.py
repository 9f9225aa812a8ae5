"""The short form of `make soak`. Only the long one judges the rate of reloads, and levels."""

import asyncio

import pytest

from soak.client import Proxy
from soak.levels import Level
from soak.overload import LIMITS, overload
from soak.run import Soak
from soak.stage import staged
from support.cluster import Cluster, install_crds


def test_every_call_ends_rightly_amid_edits_drains_and_faults(kube, toolgate):
    async def soak(cluster):
        async with staged() as stage:
            await Soak(stage, cluster).run(seconds=6)
            return stage.outcomes

    install_crds(kube)
    with Cluster(kube, toolgate) as cluster:
        outcomes = asyncio.run(soak(cluster))
    errors = {"backend", "timeout", "invalid_input", "output_too_large"}
    assert set(outcomes) == {"answered", "left", *errors}


@pytest.mark.parametrize("way", LIMITS)
def test_ten_times_the_limit_is_shed_and_the_proxy_recovers(toolgate, way):
    async def flood():
        async with staged() as stage:
            proxy = Proxy(toolgate.serve_manifests(stage.documents), "default")
            await overload(stage, proxy, way)
            return stage.outcomes

    assert asyncio.run(flood())["busy"] >= 9 * LIMITS[way]


@pytest.mark.parametrize(
    ("unit", "quarters", "is_flat"),
    [
        ("MB", [70, 92, 93, 92], True),
        ("MB", [87, 92, 93, 95], False),
        ("descriptors", [55, 56, 56, 54], True),
        ("descriptors", [55, 56, 61, 56], False),
    ],
)
def test_a_slow_rise_is_not_flat(unit, quarters, is_flat):
    assert Level(unit, quarters).is_flat() == is_flat
