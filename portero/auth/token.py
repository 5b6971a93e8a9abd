"""The token that tells a service which account was let in: a JWT signed with Ed25519."""

import secrets

import jwt
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from portero.accounts.repository import AccountRepository
from portero.auth.call_info import CallInfo

HEADER = "X-Portero-Token"
LIFE = 30


def issue(repository: AccountRepository, account: str, info: CallInfo, audience: str) -> str:
    now = int(repository.clock())
    claims = {
        "iss": "portero",
        "sub": account,
        "aud": audience,
        "call": info.id,
        "jti": secrets.token_hex(16),
        "iat": now,
        "exp": now + LIFE,
    }
    return jwt.encode(claims | info.references, _key(repository), "EdDSA")


def public_key(repository: AccountRepository) -> str:
    return (
        _key(repository)
        .public_key()
        .public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        .decode()
    )


def _key(repository: AccountRepository) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(repository.secret("token"))
