import json

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from portero.accounts import backup, layout
from portero.accounts.repository import AccountRepository
from portero.accounts.sqlite import SqliteStore
from portero.accounts.vault import Vault
from portero.auth import token
from portero.auth.call_info import CallInfo
from portero.config.sources import load
from tests.support import portero


def issued(repository):
    return token.issue(repository, "1001", CallInfo("c"), "sip:a@b")


def test_a_token_is_for_one_service_and_thirty_seconds(clock):
    repository = AccountRepository(Vault.in_memory(), clock)

    def check(audience):
        key = token.public_key(repository)
        return jwt.decode(issued(repository), key, ["EdDSA"], audience=audience)

    assert check("sip:a@b")["sub"] == "1001"
    assert check("sip:a@b")["jti"] != check("sip:a@b")["jti"]
    with pytest.raises(jwt.InvalidAudienceError):
        check("sip:other@b")
    clock.ahead = -31
    with pytest.raises(jwt.ExpiredSignatureError):
        check("sip:a@b")


def test_tokens_verify_all_through_a_change_of_key(clock):
    repository = AccountRepository.open(load(), clock)

    def verifies(signed, keys):
        key = jwt.PyJWKSet.from_dict(keys)[jwt.get_unverified_header(signed)["kid"]]
        return jwt.decode(signed, key, ["EdDSA"], audience="sip:a@b", leeway=600)["sub"] == "1001"

    next_pem = portero("keys", "add-signing").stdout
    old, cached = issued(repository), token.key_set(repository)
    released = Ed25519PrivateKey.from_private_bytes(repository.secret("token")).public_key()
    assert jwt.decode(old, released, ["EdDSA"], audience="sip:a@b", leeway=600)

    portero("keys", "rotate-signing")
    new, fetched = issued(repository), json.loads(portero("keys", "public", "--jwks").stdout)
    assert all(verifies(signed, keys) for signed in (old, new) for keys in (cached, fetched))
    assert portero("keys", "public").stdout == next_pem

    clock.ahead = token.OVERLAP
    assert verifies(new, token.key_set(repository))
    with pytest.raises(KeyError):
        verifies(old, token.key_set(repository))


@pytest.mark.parametrize("in_use", [False, True])
def test_a_restore_brings_a_changed_key_only_to_a_site_that_has_signed_nothing(tmp_path, in_use):
    site = AccountRepository(Vault.in_memory())
    other = AccountRepository(Vault(SqliteStore(None), site.vault.keyring), home=tmp_path)
    token.rotate_key(site, "test")
    backup.back_up(site, "test", tmp_path / "backup")
    own = token.public_key(other)
    if in_use:
        other.vault.transact(lambda entries: entries.put(layout.ENROLLED + "a", b"1 0"))
    backup.restore(other, "test", tmp_path / "backup")
    assert token.public_key(other) == (own if in_use else token.public_key(site))


def test_a_kid_is_the_thumbprint_that_rfc_8037_gives_for_its_example():
    raw = jwt.utils.base64url_decode("11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo")
    key = Ed25519PublicKey.from_public_bytes(raw)
    assert token._id(key) == "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k"
