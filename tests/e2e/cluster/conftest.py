import pytest

from support.backend import Backend
from support.cluster import Cluster, install_crds


@pytest.fixture
def cluster(kube, toolgate):
    install_crds(kube)
    with Cluster(kube, toolgate) as installation:
        yield installation


@pytest.fixture
def proxy(cluster):
    """A proxy, with an operator behind it."""
    cluster.operator()
    return cluster.proxy()


@pytest.fixture
def host():
    """Where descriptions are read from."""
    with Backend() as mock:
        yield mock
