"""From files, as in a cluster, an operation does not shed its filter by being renamed."""

from support import manifests
from support.artifact_edits import ONLY_ID, soon


def test_a_description_is_held_back_until_the_filter_has_the_new_name(toolgate, backend):
    def documents(path, *keys):
        described = manifests.openapi({path: {"get": {}}})
        filters = manifests.filters(dict.fromkeys(keys, ONLY_ID))
        return [*manifests.exposed(described, backend.url), filters]

    backend.default = {"id": 1, "card": "4111"}
    file = toolgate.write(documents("/cards", "get_cards"))
    server = toolgate.start("serve", "-f", file)
    client = server.client("/mcp/default/api")

    manifests.write(file, documents("/wallets", "get_cards"))
    server.wait_for("no longer has .*get_cards")
    assert set(client.tools()) == {"get_cards"}

    manifests.write(file, documents("/wallets", "get_cards", "get_wallets"))
    soon(lambda: set(client.tools()), {"get_wallets"})
    assert client.call("get_wallets").json() == {"id": 1}
