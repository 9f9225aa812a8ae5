"""Credentials that go in a query, are a certificate, or must first be obtained."""

import base64
import itertools
import ssl
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl

import pytest
import trustme

from support import manifests
from support.backend import Backend, Reply
from support.waiting import eventually

KEY = {"name": "key", "in": "query", "schema": {"type": "string"}}
API = manifests.openapi({"/a": {"get": {"parameters": [KEY]}}})
SECRET = "client secret+1"


def form(request):
    return dict(parse_qsl(request.body.decode()))


@pytest.fixture
def tokens():
    """A token endpoint that numbers its tokens."""
    with Backend() as mock:
        numbers = itertools.count(1)
        mock.lifetime = 3600
        mock.default = lambda _: Reply(
            {"access_token": f"token-{next(numbers)}", "expires_in": mock.lifetime}, delay=0.2
        )
        yield mock


def oauth(tokens, **entry):
    client = {"clientId": "me", "clientSecret": SECRET, "tokenEndpoint": f"{tokens.url}/token"}
    return {"oauth2ClientConfiguration": {**client, "scopes": ["a", "b"]}, **entry}


def sent(client, backend):
    client.call("get_a")
    return backend.last.headers["Authorization"]


def test_a_query_key_cannot_be_overridden_and_is_not_shown(toolgate, backend):
    link = "</a?page=2&key=a%26secret>"
    backend.default = Reply({"next": link}, headers={"Link": link})
    entry = {"token": "a&secret", "tokenQueryParam": "key"}
    result = toolgate.serve(API, backend.url, credential=entry).client().call("get_a", {"key": "x"})
    assert backend.last.query == [("key", "a&secret")]
    assert "secret" not in str(result)


def test_a_credential_does_not_follow_a_redirect(toolgate, backend):
    with Backend() as elsewhere:
        backend.default = Reply(status=307, headers={"Location": elsewhere.url})
        toolgate.serve(API, backend.url, credential={"token": "t"}).client().call("get_a")
        assert not elsewhere.requests


def test_a_client_certificate_is_shown_to_the_backend_and_a_descriptions_host(toolgate):
    authority = trustme.CA()
    identity = authority.issue_cert("client.example")
    with Backend(tls=True) as backend:
        backend.tls.verify_mode = ssl.CERT_REQUIRED
        authority.configure_trust(backend.tls)
        backend.on("/openapi.json", API)
        trust = {"certPem": backend.ca_pem}
        assert toolgate.serve(API, backend.url, credential=trust).client().call("get_a").is_error
        assert not backend.requests
        entry = {
            **trust,
            "clientCertPem": identity.cert_chain_pems[0].bytes().decode(),
            "clientKeyPem": identity.private_key_pem.bytes().decode(),
        }
        url = f"{backend.url}/openapi.json"
        server = toolgate.serve(url, backend.url, credential=entry, service={"secretRef": "api"})
        assert server.client().call("get_a").json() == {"ok": True}


def test_many_calls_share_one_token_until_it_is_refused(toolgate, backend, tokens):
    client = toolgate.serve(API, backend.url, credential=oauth(tokens)).client()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: sent(client, backend), range(8))) == {"Bearer token-1"}
    [asked] = tokens.requests
    assert form(asked) == {"grant_type": "client_credentials", "scope": "a b"}
    assert base64.b64decode(asked.headers["Authorization"][6:]) == b"me:client+secret%2B1"

    backend.default = Reply(status=401)
    assert sent(client, backend) == "Bearer token-1"
    assert sent(client, backend) == "Bearer token-2"


@pytest.mark.parametrize("lifetime", [2, 1.5, "1"])
def test_a_token_is_renewed_before_it_expires(toolgate, backend, tokens, lifetime):
    tokens.lifetime = lifetime
    client = toolgate.serve(API, backend.url, credential=oauth(tokens)).client()
    eventually(lambda: sent(client, backend) == "Bearer token-2")


def test_a_server_that_refuses_the_header_gets_the_secret_in_the_form(toolgate, backend, tokens):
    def only_by_form(request):
        known = form(request).get("client_secret") == SECRET
        return {"access_token": "t"} if known else Reply({"error": "invalid_client"}, 401)

    tokens.default = only_by_form
    client = toolgate.serve(API, backend.url, credential=oauth(tokens)).client()
    assert sent(client, backend) == "Bearer t"


def test_without_a_token_nothing_is_sent_and_only_the_log_says_why(toolgate, backend, tokens):
    tokens.default = Reply({"error": "invalid_scope", "error_description": SECRET}, 400)
    server = toolgate.serve(API, backend.url, "--log-level=trace", credential=oauth(tokens))
    result = server.client().call("get_a")
    assert "invalid_scope" not in result.error
    server.wait_for(f"invalid_scope.*{result['_meta']['toolgate/error']['correlationId']}")
    assert SECRET not in server.stderr
    assert not backend.requests


def test_each_callers_token_is_exchanged_once_for_one_of_their_own(
    toolgate, backend, tokens, issuer
):
    entry = oauth(tokens, authMethod="OAUTH2_TOKEN_EXCHANGE")
    server = toolgate.serve(
        API, backend.url, credential=entry, oauth2Configuration=issuer.protects()
    )
    ana, ben = issuer.bearer(sub="ana"), issuer.bearer(sub="ben")
    seen = [sent(server.client(headers=caller), backend) for caller in (ana, ben, ana)]
    assert seen == ["Bearer token-1", "Bearer token-2", "Bearer token-1"]
    assert form(tokens.last) == {
        "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
        "subject_token": ben["Authorization"].removeprefix("Bearer "),
        "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
        "scope": "a b",
    }


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"oauth2ClientConfiguration": {"clientId": "a"}}, "tokenEndpoint"),
        ({"authMethod": "OAUTH2_CLIENT_CREDENTIALS"}, "need an oauth2ClientConfiguration"),
        (
            {"authMethod": "OAUTH2_TOKEN_EXCHANGE", "oauth2ClientConfiguration": {"clientId": "a"}},
            "needs callers' tokens",
        ),
        ({"useElicitation": True, "token": "t"}, "each user brings"),
        ({"clientCertPem": "c"}, "clientKeyPem"),
        ({"clientCertPem": "c", "clientKeyPem": "k"}, "not a private key"),
    ],
)
def test_an_entry_that_cannot_work_is_refused(toolgate, backend, entry, cause):
    documents = manifests.exposed(API, backend.url, credential=entry, allowAnonymous=True)
    result = toolgate.run("validate", "-f", toolgate.write(documents))
    assert result.returncode == 1
    assert cause in result.stderr
