import base64
import hmac
import http.server
import json
import os
import ssl
import threading
import urllib.error
import urllib.request

import jwt
import pytest

from portero.accounts.repository import AccountRepository
from portero.accounts.vault import Vault
from portero.auth import token
from portero.auth.call_info import CallInfo
from tests.callers import GET_IN, PIN, enrol_at_home, ring
from tests.support import Serving, eventually, needs_sip, tcp_port

SECRET = "a secret of at least 24 characters"


@pytest.fixture
def api(monkeypatch, engines):
    port = tcp_port()
    monkeypatch.setenv("PORTERO_HTTP__LISTEN", f"127.0.0.1:{port}")
    monkeypatch.setenv("PORTERO_HTTP__TOKEN", SECRET)

    def ask(route, body=None, bearer=SECRET):
        method, path = route.split()
        headers = {"Authorization": f"Bearer {bearer}", "Content-Type": "application/json"}
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}{path}",
            body and json.dumps(body).encode(),
            headers,
            method=method,
        )
        try:
            response = urllib.request.urlopen(request, timeout=20)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            text = response.read().decode()
            return response.status, json.loads(text) if text[:1] in ("{", "[") else text

    return ask


@needs_sip
def test_an_operator_manages_accounts_behind_the_token(api):
    with Serving():
        routes = api("GET /openapi.json")[1]["paths"]
        for path, methods in routes.items():
            for method in methods:
                status, _ = api(
                    f"{method.upper()} {path.format(number=1, call_id=0)}", bearer="wrong"
                )
                assert status == (200 if path in ("/health", "/ready") else 401), path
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


@needs_sip
def test_with_tls_it_answers_https_and_nothing_in_the_clear(api, tls):
    settings = {f"PORTERO_HTTP__TLS__{name.upper()}": path for name, path in tls.items()}
    request = urllib.request.Request(
        f"https://{os.environ['PORTERO_HTTP__LISTEN']}/accounts",
        headers={"Authorization": f"Bearer {SECRET}"},
    )
    with Serving(**settings):
        trusting = ssl.create_default_context(cafile=tls["certificate"])
        with urllib.request.urlopen(request, timeout=20, context=trusting) as response:
            assert json.load(response) == []
        with pytest.raises(OSError):
            api("GET /accounts")


class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(
            (self.headers, self.rfile.read(int(self.headers["Content-Length"])))
        )
        self.send_response(self.server.status)
        self.end_headers()


@needs_sip
def test_an_outcome_is_in_the_metrics_and_reaches_the_webhook_signed_after_a_restart(api):
    enrol_at_home()
    with http.server.HTTPServer(("127.0.0.1", 0), Hook) as hook:
        hook.posts, hook.status = [], 503
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        settings = {
            "PORTERO_WEBHOOK__URL": f"http://127.0.0.1:{hook.server_port}",
            "PORTERO_WEBHOOK__SECRET": SECRET,
        }
        with Serving(**settings) as server:
            ring(server.address, GET_IN)
            eventually(lambda: len(hook.posts) > 1)
            metrics = api("GET /metrics")[1]
        hook.posts, hook.status = [], 204
        with Serving(**settings):
            [(headers, body)] = eventually(lambda: hook.posts)
            event = json.loads(body)
            assert api(f"GET /calls/{event['by']}")[1] == event
        hook.shutdown()
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert (
        headers["webhook-signature"]
        == "v1," + base64.b64encode(hmac.digest(SECRET.encode(), signed, "sha256")).decode()
    )
    assert (event["account"], event["details"]["outcome"]) == ("1001", "granted")
    assert 'portero_calls_total{outcome="granted"} 1' in metrics
    assert PIN not in json.dumps(event["details"])


@needs_sip
def test_it_is_not_ready_while_the_store_is_away(api, redis):
    with Serving(PORTERO_STORE__REDIS=redis.url):
        assert api("GET /ready")[0] == 200
        redis.__exit__()
        assert (api("GET /ready")[0], api("GET /health")[0], api("GET /accounts")[0]) == (
            503,
            200,
            503,
        )


def test_a_token_is_for_one_service_and_thirty_seconds(clock):
    repository = AccountRepository(Vault.in_memory(), clock)

    def check(audience):
        return jwt.decode(
            token.issue(repository, "1001", CallInfo("c"), "sip:a@b"),
            token.public_key(repository),
            ["EdDSA"],
            audience=audience,
        )

    assert check("sip:a@b")["sub"] == "1001"
    assert check("sip:a@b")["jti"] != check("sip:a@b")["jti"]
    with pytest.raises(jwt.InvalidAudienceError):
        check("sip:other@b")
    clock.ahead = -31
    with pytest.raises(jwt.ExpiredSignatureError):
        check("sip:a@b")
