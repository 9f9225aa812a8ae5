"""Whether what a process holds stays level."""

import statistics
from typing import NamedTuple

from support.toolgate import Server
from support.usage import descriptors, usage

from .stage import CALLERS

MOST_DESCRIPTORS = 16 * CALLERS
SLACK = {"MB": 2, "descriptors": 4}


class Level(NamedTuple):
    unit: str
    samples: list[float]

    def quarters(self) -> list[float]:
        """The median of each quarter of the run."""
        count = len(self.samples)
        parts = (self.samples[count * part // 4 : count * (part + 1) // 4] for part in range(4))
        return [statistics.median(part) for part in parts]

    def is_flat(self) -> bool:
        """The first quarter is for pools and caches to fill."""
        _, settled, *later = self.quarters()
        return max(later) <= settled + SLACK[self.unit]


class Gauge:
    def __init__(self, name: str, server: Server):
        self.name, self.server = name, server
        self.descriptors, self.memory = Level("descriptors", []), Level("MB", [])

    def sample(self) -> None:
        self.server.check_running()
        count = descriptors(self.server.pid)
        assert count <= MOST_DESCRIPTORS, f"{self.name} has {count} descriptors"
        self.descriptors.samples.append(count)
        self.memory.samples.append(usage(self.server.pid).resident_mb)
