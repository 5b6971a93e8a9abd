"""The token that tells a service which account was let in: a JWT signed with Ed25519."""

import hashlib
import json
import secrets

import jwt
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from jwt.algorithms import OKPAlgorithm

from portero.accounts.layout import SECRETS
from portero.accounts.record import Record
from portero.accounts.repository import AccountRepository, Transaction
from portero.auth.call_info import CallInfo

HEADER = "X-Portero-Token"
LIFE = 30
OVERLAP = 300
"""Seconds for which a replaced key is still published: a token's life, and clocks that differ."""


class _Keys(Record):
    """Stored from the first change of key. Until then the site signs with `secret/token`."""

    signing: bytes
    next: bytes | None = None
    replaced: tuple[tuple[bytes, float], ...] = ()
    """Public keys, each with the time until which it is published."""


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
    key = Ed25519PrivateKey.from_private_bytes(_keys(repository).signing)
    return jwt.encode(claims | info.references, key, "EdDSA", {"kid": _id(key.public_key())})


def public_key(repository: AccountRepository) -> str:
    """Of the key that signs, in PEM."""
    return _pem(_public(_keys(repository).signing))


def key_set(repository: AccountRepository) -> dict[str, list[dict[str, str]]]:
    """As a JWKS: the key that signs, then the next, then any that were just replaced."""
    keys, now = _keys(repository), repository.clock()
    published = [
        *(_public(seed) for seed in (keys.signing, keys.next) if seed),
        *(Ed25519PublicKey.from_public_bytes(raw) for raw, until in keys.replaced if now < until),
    ]
    return {
        "keys": [_jwk(key) | {"kid": _id(key), "use": "sig", "alg": "EdDSA"} for key in published]
    }


def add_key(repository: AccountRepository, by: str) -> str:
    """Publish the next key, so that services know it before it signs. Returns it in PEM."""

    def add(transaction: Transaction) -> str:
        keys = _keys(repository)
        if (seed := keys.next) is None:
            _put(transaction, keys.but(next=(seed := secrets.token_bytes(32))))
            transaction.note("token_key_added", "", key=_id(_public(seed)))
        return _pem(_public(seed))

    return repository.write(by, add)


def rotate_key(repository: AccountRepository, by: str) -> str:
    """Sign with the next key from now on, or with a new one if there is none. Returns its id."""

    def rotate(transaction: Transaction) -> str:
        keys, now = _keys(repository), transaction.now
        replaced = [each for each in keys.replaced if now < each[1]]
        replaced.append((_public(keys.signing).public_bytes_raw(), now + OVERLAP))
        seed = keys.next or secrets.token_bytes(32)
        _put(transaction, _Keys(signing=seed, replaced=tuple(replaced)))
        transaction.note("token_key_rotated", "", key=_id(_public(seed)))
        return _id(_public(seed))

    return repository.write(by, rotate)


def _keys(repository: AccountRepository) -> _Keys:
    first = repository.secret("token")
    stored = repository.vault.transact(lambda entries: entries.get(_entry(first)))
    return _Keys.model_validate_json(stored) if stored else _Keys(signing=first)


def _put(transaction: Transaction, keys: _Keys) -> None:
    first = transaction.repository.secret("token")
    transaction.entries.put(_entry(first), keys.model_dump_json().encode())


def _entry(first: bytes) -> str:
    """Named for the first key, so that a restore takes all of a site's keys or none of them."""
    return f"{SECRETS}token-keys/{_id(_public(first))}"


def _public(seed: bytes) -> Ed25519PublicKey:
    return Ed25519PrivateKey.from_private_bytes(seed).public_key()


def _pem(key: Ed25519PublicKey) -> str:
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def _jwk(key: Ed25519PublicKey) -> dict[str, str]:
    return dict(OKPAlgorithm.to_jwk(key, as_dict=True))


def _id(key: Ed25519PublicKey) -> str:
    """Its thumbprint, by RFC 7638."""
    members = json.dumps(_jwk(key), sort_keys=True, separators=(",", ":"))
    return jwt.utils.base64url_encode(hashlib.sha256(members.encode()).digest()).decode()
