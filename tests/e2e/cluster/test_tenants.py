"""Several teams and several pools on one operator."""

import json

from support import manifests
from support.cluster import condition, description, wait_for_status
from support.waiting import eventually


def pool(name, namespace, namespaces, **fields):
    return {
        "name": name,
        "namespace": namespace,
        "namespaces": namespaces,
        "labels": {"zone": name},
        **fields,
    }


def in_organization(documents, organization):
    for document in documents:
        document["metadata"]["annotations"] = {"reshapr.io/organization": organization}
    return documents


def test_groups_select_among_the_pools_that_a_namespace_may_use(cluster, backend):
    inner, other = cluster.add_namespace("inner"), cluster.add_namespace("other")
    pools = [
        pool("edge", cluster.gateway, ["*"], default=True, publicUrl="https://edge.example"),
        pool("inner", inner, [cluster.team], publicUrl="https://inner.example"),
    ]
    cluster.operator(config={"pools": pools})
    edge_proxy, inner_proxy = cluster.proxy(), cluster.proxy(inner)
    documents = manifests.exposed(description("/a"), backend.url)
    documents[2]["spec"]["gatewayGroup"] = "Inner"
    labels = {"zone": "inner", "unrelated": "x"}
    documents.append(manifests.resource("GatewayGroup", "api", {"name": "Inner", "labels": labels}))
    cluster.create(documents)
    cluster.create(documents, other)

    cluster.wait(pools=["inner"], url=f"https://inner.example/mcp/{cluster.team}/api")
    cluster.wait("GatewayGroup", pools=["inner"])
    for kind in ["GatewayGroup", "Exposition"]:
        cluster.wait(kind, namespace=other, reason="NoPool")
    assert cluster.client(inner_proxy).send("tools/list").status == 200
    assert cluster.client(inner_proxy, namespace=other).send("tools/list").status == 404
    assert cluster.stored("bundle") == cluster.stored("description") == []

    cluster.edit("GatewayGroup", labels={"zone": "edge"})
    cluster.wait("GatewayGroup", pools=["edge"])
    assert cluster.client(edge_proxy).send("tools/list").status == 200
    wait_for_status(cluster.client(inner_proxy), 404)
    assert cluster.stored("keys")[0]["data"] != cluster.stored("keys", inner)[0]["data"]


def test_references_stay_in_their_namespace(cluster, proxy, backend):
    other = cluster.add_namespace("other")
    values = {"valuesFrom": {"secretRef": "token", "tokenKey": "token"}}
    documents = manifests.exposed(description("/a"), backend.url, credential=values, apiKey=True)
    cluster.create([manifests.secret("token", {"token": "hush"}), *documents])
    bundle = f"bundle-{cluster.wait()['expositionId']}"

    def message():
        return cluster.wait(namespace=other, reason="ReferenceNotFound")["message"]

    service, plan, exposition, source = documents
    for document, missing in [
        (exposition, "ConfigurationPlan"),
        (plan, "Service"),
        (service, "SecretSource entry"),
        (source, 'Secret "token"'),
    ]:
        cluster.create([document], other)
        eventually(lambda what=missing: f"no {what}" in message())

    entry = {"name": "a", "valuesFrom": {"secretRef": bundle, "tokenKey": "envelope"}}
    cluster.create(
        [manifests.resource("SecretSource", "api", {"secrets": [entry]})], cluster.gateway
    )
    cluster.wait("SecretSource", namespace=cluster.gateway, reason="ReferenceNotFound")


def test_a_url_stays_with_the_namespace_that_has_it(cluster, backend):
    partner, stranger, namesake = map(cluster.add_namespace, ["partner", "stranger", "acme"])
    config = {
        "pools": [pool("edge", cluster.gateway, ["*"], default=True)],
        "organizations": {namesake: [cluster.team, partner]},
    }
    operator, proxy = cluster.operator(config=config), cluster.proxy()
    # The partner's is the older resource, and asks for the organization later.
    cluster.create(manifests.exposed(description("/partner"), backend.url), partner)
    cluster.wait(namespace=partner)
    for namespace, path in [(cluster.team, "/a"), (stranger, "/b"), (namesake, "/c")]:
        documents = manifests.exposed(description(path), backend.url)
        cluster.create(in_organization(documents, namesake), namespace)
    cluster.wait(url=f"/mcp/{namesake}/api")
    cluster.patch("Exposition", in_organization([{"metadata": {}}], namesake)[0], namespace=partner)

    status = cluster.wait(namespace=stranger, url=f"/mcp/{stranger}/api")
    assert "not granted" in condition(status, "OrganizationNotGranted")["message"]
    cluster.wait(namespace=namesake, reason="OrganizationNotGranted")
    cluster.wait(namespace=partner, reason="UrlTaken")
    operator.stop()
    cluster.operator(config=config)
    cluster.edit("Exposition", namespace=partner, keepOnDelete=True)
    cluster.wait(namespace=partner, reason="UrlTaken")
    for name in ["api", "api/1"]:
        assert set(cluster.client(proxy, name, namesake).tools()) == {"get_a"}

    cluster.delete("Exposition")
    cluster.wait(namespace=partner)
    assert set(cluster.client(proxy, "api", namesake).tools()) == {"get_partner"}


def test_another_spelling_of_a_service_does_not_take_its_url(cluster, backend):
    partner = cluster.add_namespace("partner")
    config = {
        "pools": [pool("edge", cluster.gateway, ["*"], default=True)],
        "organizations": {"acme": [cluster.team, partner]},
    }
    cluster.operator(config=config)
    proxy = cluster.proxy()

    def expose(namespace, name, service):
        documents = manifests.exposed(
            description(f"/{name}"), backend.url, name=name, service={"name": service}
        )
        documents[1]["spec"]["service"]["name"] = service
        cluster.create(in_organization(documents, "acme"), namespace)

    expose(cluster.team, "api", "Pet shop")
    cluster.wait()
    for name, spelling in [("plus", "Pet+shop"), ("percent", "Pet%20shop")]:
        expose(partner, name, spelling)
        cluster.wait(name=name, namespace=partner, reason="UrlTaken")
        assert set(proxy.client(f"/mcp/acme/{spelling}/1").tools()) == {"get_api"}


def test_a_plan_that_is_slow_to_compile_holds_up_no_other_namespace(cluster, backend):
    other = cluster.add_namespace("other")
    operator, proxy = cluster.operator(), cluster.proxy()
    cluster.create(manifests.exposed(description("/a", "/b"), backend.url))
    cluster.wait()
    rule = " || ".join(f"caller.subject == 'user-{n}'" for n in range(30))
    policies = [{"tools": ["*"], "access": rule}] * 400
    service, plan, _ = manifests.exposed(description("/a"), backend.url, toolPolicies=policies)
    plans = [{**plan, "metadata": {"name": f"slow-{n}"}} for n in range(8)]
    cluster.create([service, *plans], other)
    cluster.wait("Service", namespace=other)

    cluster.edit("ConfigurationPlan", excludedOperations=["GET /b"])
    cluster.wait("ConfigurationPlan")
    assert set(cluster.client(proxy).tools()) == {"get_a"}
    assert "no longer leads" not in operator.stderr


def test_a_namespace_reads_only_the_variables_granted_to_it(cluster, backend):
    other = cluster.add_namespace("other")
    grants = {cluster.team: ["SHOP_TOKEN", "UNSET"]}
    cluster.operator(
        config={"pools": [pool("edge", cluster.gateway, ["*"], default=True, env=grants)]}
    )
    proxy = cluster.proxy(env={"SHOP_TOKEN": "hush"})
    for namespace, name, variable in [
        (cluster.team, "api", "SHOP_TOKEN"),
        (cluster.team, "unset", "UNSET"),
        (other, "api", "SHOP_TOKEN"),
    ]:
        fields = {"credential": {"token": f"${{env:{variable}}}"}, "allowAnonymous": True}
        cluster.create(
            manifests.exposed(description("/a"), backend.url, name=name, **fields), namespace
        )

    assert "SHOP_TOKEN" in cluster.wait(namespace=other, reason="VariableNotGranted")["message"]
    assert cluster.client(proxy, namespace=other).send("tools/list").status == 404
    assert (
        "UNSET is not set" in cluster.wait(name="unset", reason="ProxyFailed", proxies=0)["message"]
    )
    assert cluster.client(proxy, "unset").send("tools/list").status == 503
    assert proxy.metrics()['toolgate_pool_bundles{state="failed"}'] == 1
    cluster.wait()
    cluster.client(proxy).call("get_a").json()
    assert backend.last.headers["Authorization"] == "Bearer hush"


def test_a_malformed_resource_stops_no_watch(cluster, backend):
    other = cluster.add_namespace("other")
    nested = json.loads('{"a":' * 200 + "1" + "}" * 200)
    listed, watched = (
        manifests.exposed(description("/a"), backend.url, name=name, oauth2=nested)
        for name in ["listed", "watched"]
    )
    cluster.create(listed, other)
    cluster.operator()
    cluster.proxy()
    cluster.wait("ConfigurationPlan", "listed", other, reason="Malformed")
    cluster.create(watched, other)
    cluster.wait("ConfigurationPlan", "watched", other, reason="Malformed")
    cluster.create(manifests.exposed(description("/a"), backend.url))
    cluster.wait()


def test_a_missing_gateway_namespace_is_named_in_status(cluster, backend):
    cluster.operator(config={"pools": [pool("edge", "absent", ["*"], default=True)]})
    cluster.create(manifests.exposed(description("/a"), backend.url))
    assert '"absent" not found' in cluster.wait(reason="WriteFailed")["message"]
