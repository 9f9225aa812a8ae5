import os

import pytest

pytest.register_assert_rewrite("support")

from support.backend import Backend  # noqa: E402
from support.issuer import Issuer  # noqa: E402
from support.kube import Kube  # noqa: E402
from support.shell import Shell  # noqa: E402
from support.toolgate import Toolgate  # noqa: E402


def pytest_configure():
    """Every toolgate that a test starts inherits this environment."""
    for name in list(os.environ):
        if name.startswith(("TOOLGATE_", "RESHAPR_", "OTEL_")) and name != "TOOLGATE_BIN":
            del os.environ[name]
    # On a busy machine, a mock may take longer than the default of 3 s.
    os.environ["RESHAPR_GATEWAY_BACKEND_HTTP_DEFAULT_TIMEOUT"] = "25000"


def running_toolgate(tmp_path_factory):
    with Toolgate(tmp_path_factory.mktemp("toolgate")) as runner:
        yield runner
        # pytest shows this only for a test that failed.
        print(runner.logs())


@pytest.fixture
def toolgate(tmp_path_factory):
    yield from running_toolgate(tmp_path_factory)


@pytest.fixture(scope="module")
def module_toolgate(tmp_path_factory):
    """For servers that the tests of one file share."""
    yield from running_toolgate(tmp_path_factory)


@pytest.fixture
def backend():
    with Backend() as mock:
        yield mock


@pytest.fixture(scope="module")
def module_backend():
    with Backend() as mock:
        yield mock


@pytest.fixture
def https_backend():
    """Its certificate is signed by a new authority, `ca_pem`."""
    with Backend(tls=True) as mock:
        yield mock


@pytest.fixture(scope="session")
def kube(tmp_path_factory):
    with Kube(tmp_path_factory.mktemp("kube")) as control_plane:
        yield control_plane


@pytest.fixture
def issuer():
    with Issuer() as mock:
        yield mock


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)
