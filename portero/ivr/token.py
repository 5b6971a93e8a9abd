"""The token that tells a service which account was let in: a JWT signed with Ed25519."""

import secrets

import jwt
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from portero.accounts.book import Book

HEADER = "X-Portero-Token"
LIFE = 30


def issue(book: Book, account: str, call_id: str, audience: str) -> str:
    now = int(book.clock())
    claims = {
        "iss": "portero",
        "sub": account,
        "aud": audience,
        "call": call_id,
        "jti": secrets.token_hex(16),
        "iat": now,
        "exp": now + LIFE,
    }
    return jwt.encode(claims, _key(book), "EdDSA")


def public_key(book: Book) -> str:
    return (
        _key(book)
        .public_key()
        .public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        .decode()
    )


def _key(book: Book) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(book.secret("token"))
