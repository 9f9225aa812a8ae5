"""Where the binary, the installed tools and the test data are."""

import os
import shutil
from pathlib import Path
from typing import NoReturn

import pytest

ROOT = Path(__file__).resolve().parents[3]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
BINARY = Path(os.environ.get("TOOLGATE_BIN") or TARGET / "debug/toolgate").resolve()
TOOLS = ROOT / ".tools"
NODE_MODULES = ROOT / "tests/node_modules"
WEATHER = ROOT / "deploy/examples/weather"

# First on PATH, so that the programs that tests start find one another as well.
os.environ["PATH"] = os.pathsep.join(
    [str(TOOLS / "bin"), str(NODE_MODULES / ".bin"), os.environ["PATH"]]
)


def tool(name: str) -> str:
    """The path of a program that `make tools` installs."""
    found = shutil.which(name)
    if found is None:
        pytest.fail(f"{name} is not installed: run `make tools`", pytrace=False)
    return found


def shared(relative: str) -> Path:
    """Test data kept beside the repository. Without it the test is skipped, except in CI."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        _lacks(f"../shared/{relative}, which is not part of the repository")
    return path


def chromium() -> str:
    """Only root can install it. Without it the test is skipped, except in CI."""
    return shutil.which("chromium") or _lacks("`chromium` on PATH")


def promtool() -> str:
    """Only apt has it. Without it the test is skipped, except in CI."""
    return shutil.which("promtool") or _lacks("`promtool` on PATH; `make tools` gets it from apt")


def _lacks(what: str) -> NoReturn:
    if os.environ.get("CI") == "true":
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")
