"""The HTTP API, as a program uses it."""

import json
import re
import socket
import sqlite3
import ssl
import threading
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import jwt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portero.codecs.audio import silence
from portero.config.fields import split_address
from portero.ivr.lines.listener import free_address
from portero.server import limits
from tests.callers import PIN
from tests.sites import SECRET, site, synthetic, wav


@pytest.fixture
def api(engines):
    with site(engines) as server:
        yield server.api


def test_only_health_and_the_public_keys_need_no_token(api):
    for path, methods in api("GET /openapi.json")[1]["paths"].items():
        for method in methods:
            status, _ = api(f"{method.upper()} {re.sub(r'{[a-z_]+}', '1', path)}", bearer="wrong")
            is_open = path in ("/health", "/ready", "/.well-known/jwks.json")
            assert status == (200 if is_open else 401), path


def test_an_operator_manages_accounts(api):
    for number in ("1", "10", "2"):
        status, added = api("POST /accounts", {"number": number, "label": "<b>"})
        assert (status, len(added["code"])) == (201, 10)
    assert api("POST /accounts", {"number": "1"})[0] == 409
    assert api("POST /accounts", {"number": "3", "label": "x" * 20_000})[0] == 413
    assert [each["number"] for each in api("GET /accounts?after=1")[1]] == ["10", "2"]
    assert api("POST /accounts/1/code")[1]["code"] != added["code"]
    assert api("POST /accounts/1/reset-pin")[0] == 409
    assert api("POST /accounts/1/unlock")[0] == api("DELETE /accounts/1")[0] == 204
    assert api("GET /accounts/1")[1]["state"] == "erased"
    assert api("GET /accounts/404")[0] == 404
    events = [entry["event"] for entry in api("GET /accounts/1/audit")[1]]
    assert events == ["added", "code_issued", "code_issued", "unlocked", "erased"]


def test_an_app_enrols_a_voice_which_gets_in_through_two_hosts(engines, neural):
    speak = synthetic()
    with site(engines) as first, site(engines) as second:
        first.api.enrol(speak, "alto")
        talk = first.api.start(reference="order-7")
        assert talk == {
            "id": str(uuid.UUID(talk["id"])),
            "ask": {"kind": "pin", "digits": None, "text": "Please say your PIN."},
            "outcome": None,
            "token": None,
            "reference": "order-7",
        }
        talk = second.api.answer(talk, speak(PIN, "alto"))
        talk = first.api.converse(talk, speak, "alto")
        assert (talk["outcome"], second.api.read(talk)) == ("granted", talk)

        keys = jwt.PyJWKClient(f"http://{second.api.address}/.well-known/jwks.json")
        for key in (keys.get_signing_key_from_jwt(talk["token"]), first.api("GET /token-key")[1]):
            claims = jwt.decode(talk["token"], key, ["EdDSA"], audience="portero", leeway=600)
            assert (claims["sub"], claims["reference"]) == ("1001", "order-7")

        denied = first.api.converse(first.api.start(), speak, "bass")
        assert (denied["outcome"], denied["token"]) == ("denied", None)
        metrics = first.api("GET /metrics")[1]
        for word in ("granted", "denied"):
            assert f'portero_calls_total{{outcome="{word}"}} 1' in metrics
            assert f'portero_verdicts_total{{verdict="{word}"}} 1' in metrics

        first.api("DELETE /accounts/1001")
        assert first.api(f"GET /conversations/{talk['id']}")[0] == 404


def test_a_repeated_request_changes_nothing(api):
    api("POST /accounts", {"number": "1001"})
    talk, speak = api.start(), synthetic()
    pin, route = speak(PIN, "alto"), f"POST /conversations/{talk['id']}/audio"
    with ThreadPoolExecutor(3) as pool:
        asked, *others = pool.map(lambda _: api.answer(talk, pin), range(3))
    assert asked["ask"]["kind"] == "digits"
    assert others == [asked, asked] == [api.answer(talk, pin), api.read(talk)]

    digits = speak(asked["ask"]["digits"], "alto")
    more = api.answer(talk, digits, Idempotency_Key="2")
    assert api.answer(talk, digits, Idempotency_Key="2") == more != asked
    status, refusal = api(route, wav(pin), Idempotency_Key="2")
    assert (status, "use a new key" in refusal["detail"]) == (422, True)

    ended = api.converse(more, speak, "alto")
    assert api.answer(talk, pin) == ended
    assert api(route, wav(silence(1)))[0] == 409
    assert api.events().count("attempt") == 1


def test_a_bad_request_is_told_why_and_never_shown_its_pin(api):
    api("POST /accounts", {"number": "1001"})
    enrol = {"purpose": "enrol", "account": "1001", "pin": PIN, "consent": "terms-1"}
    for changes, status, cause in [
        ({"purpose": "enroll"}, 422, "'enrol'"),
        ({"account": "404"}, 404, "no account 404"),
        ({"account": None}, 422, "1 to 12 digits"),
        ({"account": float("nan")}, 422, "account"),
        ({"pin": int(PIN)}, 422, "valid string"),
        ({"pin": PIN + "0"}, 422, "6 digits"),
        ({"pin": "123456"}, 422, "too easy"),
        ({"consent": None}, 422, "needs consent"),
        ({"consent": "\ud800"}, 422, "consent"),
        ({"\ud800": 1}, 422, "unicode"),
        ({"language": "xx"}, 422, "choose from"),
        ({"caller": "600"}, 422, "takes no caller"),
        ({"purpose": "menu"}, 422, "takes no account"),
        ({"reference": "x" * 10_000}, 413, "10,000 bytes"),
    ]:
        answer = api("POST /conversations", enrol | changes)
        assert (answer[0], cause in str(answer), PIN in str(answer)) == (status, True, False), (
            answer
        )
    for body in (json.dumps(enrol).encode()[:-1], b"[" * 9000, b"\xff"):
        answer = api("POST /conversations", body)
        assert (answer[0] in (400, 422), PIN in str(answer)) == (True, False)
    assert api("POST /conversations", iter([b" " * 9000] * 2))[0] == 413  # in chunks


def test_no_json_gives_a_500(api):
    text = st.text(st.characters(), max_size=4) | st.just("\udc00") | st.just("1001")
    values = st.none() | st.floats() | text | st.lists(text, max_size=1)
    names = st.sampled_from(
        ["account", "pin", "consent", "code", "caller", "language", "reference", "number"]
    )
    purposes = st.sampled_from(["verify", "enrol", "menu", "add_occasion", "change_pin"])

    @settings(max_examples=100)
    @given(purposes, st.dictionaries(names, values, max_size=2))
    def check(purpose, fields):
        account = {} if purpose == "menu" else {"account": "1"}
        assert api("POST /conversations", {"purpose": purpose} | account | fields)[0] < 500
        assert api("POST /accounts", {"number": "1", "label": fields.get("pin")} | fields)[0] < 500

    check()


def test_audio_that_cannot_be_used_costs_nothing(api):
    talk = api.start()
    route = f"POST /conversations/{talk['id']}/audio"
    for body, status, cause in [
        (b"", 422, "is empty"),
        (b"not audio", 422, "not audio"),
        (wav(silence(65)), 422, "longer than 60 s"),
        (wav(silence(2))[:9000], 422, "cut short"),
    ]:
        answer = api(route, body)
        assert (answer[0], cause in answer[1]["detail"]) == (status, True), answer
    assert api(route, b"x", Content_Length="12000001")[0] == 413
    assert api(route, b"x", Content_Type="multipart/form-data; boundary=x")[0] == 415
    assert api.read(talk) == talk
    for id in (uuid.uuid4(), "nonsense"):
        assert api(f"POST /conversations/{id}/audio", b"x")[0] == 404
    assert api(f"POST /conversations/{api.start('menu')['id']}/audio", wav(silence(1)))[0] == 409
    assert api.answer(talk, silence(1))["ask"]["text"].startswith("I didn't catch that.")


def test_idle_and_slow_connections_do_not_shut_it(api, monkeypatch):
    monkeypatch.setattr(limits, "MOST_CONNECTIONS", 100)
    slow_body = b"POST /accounts HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{"
    with ExitStack() as stack:
        held = []
        for sent in [slow_body, b"GET /he", b""] * 100:
            held.append(stack.enter_context(socket.create_connection(split_address(api.address))))
            held[-1].sendall(sent)
        assert api("GET /accounts") == (200, [])
        held[1].settimeout(30)
        with pytest.raises(ConnectionError):  # it has made way
            if not held[1].recv(1):
                raise ConnectionError


def test_with_tls_it_answers_https_and_nothing_in_the_clear(engines, tls):
    with site(engines, http={"listen": free_address(), "token": SECRET, "tls": tls}) as server:
        trusting = ssl.create_default_context(cafile=tls["certificate"])
        url = f"https://{server.api.address}/health"
        with urllib.request.urlopen(url, timeout=20, context=trusting) as response:
            assert json.load(response)["ready"]
        with pytest.raises(OSError):
            server.api("GET /accounts")


def test_it_is_not_ready_while_the_store_is_away(engines, redis):
    with site(engines, store={"redis": redis.url}) as server:
        assert server.api("GET /ready")[0] == 200
        redis.__exit__()
        statuses = [server.api(f"GET /{path}")[0] for path in ("ready", "health", "accounts")]
        assert statuses == [503, 200, 503]
        threshold = re.search(r"^portero_threshold (.*)", server.api("GET /metrics")[1], re.M)[1]
        assert 0 < server.api("GET /health")[1]["threshold"] == round(float(threshold), 3)


def test_it_is_not_ready_while_the_store_is_locked_or_it_is_stopping(engines, home):
    with site(engines) as server:
        with closing(sqlite3.connect(home / "portero.db", timeout=30)) as other:
            other.execute("BEGIN IMMEDIATE")
            assert server.api("GET /ready")[0] == 503
        assert server.api("GET /ready")[0] == 200
        server.drain(threading.Event())
        assert server.api("GET /ready")[0] == 503
        assert server.api("POST /conversations", {"purpose": "menu"})[0] == 503
