"""A mock authorization server: metadata, keys that can rotate, and tokens as a test wants them."""

import time
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from .backend import Backend, Reply


def new_key(algorithm: str) -> Any:
    if algorithm == "EdDSA":
        return ed25519.Ed25519PrivateKey.generate()
    if algorithm.startswith("ES"):
        return ec.generate_private_key({"ES256": ec.SECP256R1, "ES384": ec.SECP384R1}[algorithm]())
    return rsa.generate_private_key(65537, 2048)


class Issuer(Backend):
    AUDIENCE = "toolgate-tests"

    def __init__(self) -> None:
        super().__init__()
        self.keys: dict[str, tuple[str, Any]] = {}
        self.key_headers: dict[str, str] = {}
        self.add_key("first", "ES256")
        self.default = Reply(status=404)
        self.metadata = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        self.on("/.well-known/openid-configuration", lambda _: self.metadata)
        self.on("/keys", lambda _: Reply({"keys": self._public_keys()}, headers=self.key_headers))

    def add_key(self, name: str, algorithm: str) -> None:
        self.keys[name] = (algorithm, new_key(algorithm))

    def protects(self, **more: Any) -> dict[str, Any]:
        """A plan's `oauth2Configuration`."""
        return {"authorizationServers": [self.url], "staticAudiences": [self.AUDIENCE], **more}

    def claims(self, **changes: Any) -> dict[str, Any]:
        """Those of a good token. One that is given as None is left out."""
        now = int(time.time())
        good = {"iss": self.url, "sub": "ana", "aud": self.AUDIENCE, "iat": now, "exp": now + 900}
        return {name: value for name, value in {**good, **changes}.items() if value is not None}

    def token(self, key: str = "first", header: dict[str, Any] | None = None, **claims: Any) -> str:
        algorithm, private = self.keys[key]
        return jwt.encode(self.claims(**claims), private, algorithm, {"kid": key, **(header or {})})

    def bearer(self, key: str = "first", **claims: Any) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token(key, **claims)}"}

    def _public_keys(self) -> list[dict[str, Any]]:
        return [
            {**jwt.get_algorithm_by_name(name).to_jwk(key.public_key(), as_dict=True), "kid": kid}
            for kid, (name, key) in self.keys.items()
        ]
