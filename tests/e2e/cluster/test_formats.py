"""GraphQL and gRPC services in a cluster."""

from support import graphql_server, manifests
from support.grpc_server import Shop


def test_a_proxy_serves_what_the_operator_introspected_and_reflected(cluster, backend, host):
    host.default = backend.default = graphql_server.answer
    scalars = {"scalars": {"Money": "integer"}}
    with Shop(reflects=False) as shop:
        cluster.operator()
        with Shop() as described:
            cluster.create(manifests.exposed(f"{host.url}/graphql", backend.url, service=scalars))
            cluster.create(manifests.exposed(described.url, shop.url, name="shop"))
            cluster.wait("Service", operations=10)
            cluster.wait("Service", "shop", operations=6, version="v1")
        host.close()

        proxy = cluster.proxy()
        skipped = [cluster.wait(name=name)["skippedOperations"] for name in ["api", "shop"]]
        assert [each["operation"] for [each] in skipped] == ["bookAdded", "Upload"]
        library = cluster.client(proxy)
        assert library.call("stock").json() == {"data": {"stock": 3}}
        assert "integer" in library.call("echo", {"price": {}}).error
        assert cluster.client(proxy, "shop").call("Echo", {"stock": 1}).json() == {"stock": 1}
