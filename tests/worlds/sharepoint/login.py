"""Entra ID's token endpoint."""

import secrets
from base64 import urlsafe_b64decode
from datetime import UTC, datetime, timedelta
from functools import cache
from urllib.parse import parse_qsl

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.servers import Server
from tests.worlds.vendor import as_json

CLIENT_SECRET = "s3cret"


@cache
def app_certificate(name="sluice"):
    """The certificate, and the text of a secret that holds it and its key."""
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now, now + timedelta(1))
    certificate = builder.sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    text = certificate.public_bytes(pem) + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    return certificate, text.decode()


class Login(Server):
    def __init__(self, certificate):
        super().__init__(certificate)
        self.tokens = {}  # The origin that each is for, and whether a certificate earned it.
        self.expired = set()

    def answer(self, seen):
        tenant = f"{self.url}/contoso"
        endpoint = f"{tenant}/oauth2/v2.0/token"
        if seen.path == "/contoso/v2.0/.well-known/openid-configuration":
            return as_json({"authorization_endpoint": tenant, "token_endpoint": endpoint, "issuer": f"{tenant}/v2.0"})
        form = dict(parse_qsl(seen.body.decode()))
        is_certified = "client_assertion" in form and _is_signed(form["client_assertion"], endpoint)
        is_known = is_certified or form.get("client_secret") == CLIENT_SECRET
        if not (is_known and self.url + seen.path == endpoint and form["grant_type"] == "client_credentials"):
            return as_json({"error": "invalid_client", "error_description": "AADSTS700027: not this app's"}, 401)
        token = secrets.token_hex(8)
        self.tokens[token] = form["scope"].removesuffix("/.default"), is_certified
        return as_json({"access_token": token, "expires_in": 3600, "token_type": "Bearer"})

    def holder(self, seen):
        """What the request's token is for, if it has a live one."""
        token = seen.headers.get("Authorization", "").removeprefix("Bearer ")
        return self.tokens[token] if token in self.tokens.keys() - self.expired else (None, False)

    def expire_tokens(self):
        self.expired |= self.tokens.keys()


def _is_signed(assertion, endpoint):
    certificate, _ = app_certificate()
    try:
        jwt.decode(assertion, certificate.public_key(), ["RS256"], audience=endpoint, issuer="app", leeway=5)
    except jwt.InvalidTokenError:
        return False
    thumbprint = urlsafe_b64decode(jwt.get_unverified_header(assertion)["x5t"] + "==")
    return thumbprint == certificate.fingerprint(hashes.SHA1())
