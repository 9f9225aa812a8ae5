"""toolgate in front of a real server, the Kubernetes API, with its own description."""

import pytest

COLLECTION = "api_v1_namespaces_namespace_configmaps"
PATH = "/api/v1/namespaces/default/configmaps"


@pytest.fixture(scope="module")
def client(module_toolgate, kube):
    """The token and the private CA serve both to fetch the description and to call the API."""
    server = module_toolgate.serve(
        f"{kube.url}/openapi/v3/api/v1",
        kube.url,
        service={"secretRef": "api"},
        credential={"token": kube.token, "certPem": kube.ca_pem},
        toolExposureMode="HYBRID",
        backendTimeout=30_000,
    )
    return server.client()


def test_a_config_map_is_created_patched_listed_and_deleted(client, kube):
    here = {"namespace": "default"}
    one = {**here, "name": "through-mcp"}
    metadata = {"name": "through-mcp", "labels": {"made-by": "mcp"}}
    data = {"colour": "red", "size": "10", "note": 'café "crème"\n'}

    created = client.call(f"post_{COLLECTION}", {**here, "metadata": metadata, "data": data}).json()
    stored = kube.call("GET", f"{PATH}/through-mcp")
    assert stored["data"] == data
    assert stored["metadata"]["uid"] == created["metadata"]["uid"]

    again = client.call(f"post_{COLLECTION}", {**here, "metadata": metadata})
    assert "409" in again.error
    assert "already exists" in again.error

    patch = {"data": {"colour": "blue", "size": None}}
    client.call(f"patch_{COLLECTION}_name", {**one, "body": patch}).json()
    patched = {"colour": "blue", "note": data["note"]}
    assert kube.call("GET", f"{PATH}/through-mcp")["data"] == patched

    listed = client.call(f"get_{COLLECTION}", {**here, "labelSelector": "made-by in (mcp, x)"})
    assert [item["data"] for item in listed.json()["items"]] == [patched]

    assert client.call(f"delete_{COLLECTION}_name", one).json()["status"] == "Success"
    assert kube.request("GET", f"{PATH}/through-mcp")[0] == 404
    assert "404" in client.call(f"get_{COLLECTION}_name", one).error


def test_a_script_does_the_same(client):
    result = client.execute(f"""
        const namespace = "default", name = "through-a-script";
        const steps = [
            api.post_{COLLECTION}({{namespace, metadata: {{name}}, data: {{a: "1"}}}}),
            api.patch_{COLLECTION}_name({{namespace, name, body: {{data: {{b: "2"}}}}}}),
            api.get_{COLLECTION}({{namespace, fieldSelector: "metadata.name=" + name}}),
            api.delete_{COLLECTION}_name({{namespace, name}}),
            api.get_{COLLECTION}_name({{namespace, name}}),
        ];
        return [steps.map(step => step.status), steps[2].content.items.map(item => item.data)];""")
    assert result.json() == [[201, 200, 200, 200, 404], [{"a": "1", "b": "2"}]]
