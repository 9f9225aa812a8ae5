"""The backends and callers that a soak or an overload is played with."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

from support.issuer import Issuer
from support.manifests import Document
from support.usage import allow_many_descriptors

from .backend import Backend, Ledger
from .client import Caller
from .manifests import HASTY, PATIENCE_MS, STEADY, exposition

CALLERS = 32


class Stage(NamedTuple):
    ledger: Ledger
    callers: list[Caller]
    outcomes: Counter[str]
    documents: list[Document]
    steady_backend: str

    def check(self) -> None:
        faults = self.ledger.faults
        assert not faults, f"{len(faults)} faults, first:\n" + "\n".join(faults[:10])

    async def until(self, is_true: Callable[[], object], what: str) -> None:
        """Ends at the first fault. Its limit on time only keeps a failed run from hanging."""
        for _ in range(PATIENCE_MS // 10):
            self.check()
            if is_true():
                return
            await asyncio.sleep(0.01)
        raise AssertionError(f"still waiting until {what}")


@asynccontextmanager
async def staged() -> AsyncIterator[Stage]:
    allow_many_descriptors()
    ledger, outcomes = Ledger(), Counter[str]()
    with Issuer() as issuer:
        async with Backend(ledger) as steady, Backend(ledger) as hasty:
            callers = [Caller(number, issuer, ledger, outcomes) for number in range(CALLERS)]
            documents = exposition(STEADY, steady.url, issuer.protects())
            documents += exposition(HASTY, hasty.url, issuer.protects())
            yield Stage(ledger, callers, outcomes, documents, steady.url)
