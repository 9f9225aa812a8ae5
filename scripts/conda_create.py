"""Creates a conda-forge environment with py-rattler, for machines without micromamba.

conda_create.py PREFIX PACKAGE...
"""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def create(prefix: str, packages: list[str]) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
    # rattler's threads sometimes abort the interpreter while it shuts down, after the work is done.
    os._exit(0)
