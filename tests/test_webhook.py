"""The webhook, against a receiver that answers as each test says."""

import base64
import hmac
import http.server
import json
import threading
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
import standardwebhooks

from portero.accounts.repository import AccountRepository
from portero.accounts.vault import Vault
from portero.auth.call_info import CallInfo
from portero.auth.conversation import Conversation
from portero.config.http import Webhook
from portero.config.sources import given
from portero.errors import PorteroError
from portero.server import webhook
from tests.callers import PIN
from tests.sites import SECRET, site, synthetic
from tests.support import eventually

WHSEC = "whsec_" + base64.b64encode(bytes(range(32))).decode()


class Receiver(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, headers = self.server.answer(name := json.loads(body)["event"])
        self.server.posts.append((self.headers, body))
        self.server.names.append(name)
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()


@pytest.fixture
def hook():
    with http.server.HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts, server.names, server.answer = [], [], lambda name: (204, {})
        server.url = f"http://127.0.0.1:{server.server_port}/events"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def clock(clock, monkeypatch):
    monkeypatch.setattr(webhook, "time", SimpleNamespace(monotonic=clock, time=time.time))
    return clock


def sender(url, *events, secret=WHSEC):
    repository = AccountRepository(Vault.in_memory())
    for event in events:
        repository.write("test", lambda each, event=event: each.post(each.note(event, "")))
    return webhook.WebhookSender(repository, Webhook(url=url, secret=secret))


def test_outcomes_reach_the_official_library_after_a_restart(engines, hook):
    settings = {"url": hook.url, "secret": WHSEC}
    hook.answer = lambda name: (503, {})
    with site(engines, webhook=settings) as server:
        server.api.converse(server.api.start(reference="order-7"), synthetic(), "alto")
        Conversation.of_call(server.services, CallInfo("c" * 16, sip_call_id="a@pbx")).settle(0)
        eventually(lambda: hook.posts)
        assert 'portero_webhook_events{state="waiting"} 2' in server.api("GET /metrics")[1]
    hook.answer = lambda name: (204, {})
    with site(engines, webhook=settings) as server:
        eventually(lambda: b"a@pbx" in hook.posts[-1][1])
        first, second = (
            standardwebhooks.Webhook(WHSEC).verify(body, dict(headers))
            for headers, body in hook.posts[-2:]
        )
        assert server.api(f"GET /calls/{first['by']}")[1].items() >= first.items()
    assert (first["details"]["outcome"], first["details"]["reference"]) == ("denied", "order-7")
    assert second["details"]["sip_call_id"] == "a@pbx"
    assert PIN not in str(first["details"])


def test_a_plain_secret_is_the_key_itself(hook):
    assert sender(hook.url, "a", secret=SECRET).deliver()
    [(headers, body)] = hook.posts
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.digest(SECRET.encode(), signed, "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"


@pytest.mark.parametrize(("status", "tries"), [(400, 1), (500, 5)])
def test_a_refused_event_blocks_no_other_and_is_not_lost(hook, clock, caplog, status, tries):
    events = sender(hook.url)
    events.deliver()
    repository = AccountRepository(events._vault)
    for name in ("bad", "good"):
        repository.write("test", lambda each, name=name: each.post(each.note(name, "")))
    hook.answer = lambda name: (status if name == "bad" else 204, {})
    for _ in range(6):
        events.deliver()
    assert hook.names == ["bad"] * tries + ["good"]
    assert (events.count(set_aside=False), events.count(set_aside=True)) == (0, 1)
    assert f"{hook.posts[0][0]['webhook-id']}, which is set aside" in caplog.text

    hook.answer, clock.ahead = lambda name: (204, {}), webhook.RETRY_SET_ASIDE
    events.deliver()
    assert hook.posts[-1][0]["webhook-id"] == hook.posts[0][0]["webhook-id"]
    assert events.count(set_aside=True) == 0


@pytest.mark.parametrize("status", [302, 401, 404, 429, 503])
def test_events_keep_their_order_while_the_receiver_is_out_of_order(hook, status):
    events, hook.answer = sender(hook.url, "a", "b"), lambda name: (status, {"Location": "/"})
    assert not any(events.deliver() for _ in range(8))
    hook.answer = lambda name: (200, {})
    assert events.deliver()
    assert hook.names == ["a"] * 9 + ["b"]


@pytest.mark.parametrize("as_date", [False, True])
def test_it_waits_as_long_as_retry_after_says(hook, clock, as_date):
    wait = formatdate(time.time() + 900, usegmt=True) if as_date else "900"
    events, hook.answer = sender(hook.url, "a"), lambda name: (429, {"Retry-After": wait})
    for clock.ahead, posts in [(0, 1), (800, 1), (901, 2)]:
        events.deliver()
        assert len(hook.posts) == posts


def test_after_410_it_posts_no_more_and_keeps_the_events(hook, clock, caplog):
    events, hook.answer = sender(hook.url, "a", "b"), lambda name: (410, {})
    for clock.ahead in (0, 10**7):
        events.deliver()
    assert (hook.names, events.count(set_aside=False)) == (["a"], 2)
    assert "answered 410" in caplog.text


def test_a_password_in_the_address_is_sent_and_never_shown(hook, caplog, home):
    url = hook.url.replace("//", "//portero:hunter%402@")
    hook.answer = lambda name: (401, {})
    assert not sender(url, "a").deliver()
    basic = base64.b64encode(b"portero:hunter@2").decode()
    assert hook.posts[0][0]["Authorization"] == f"Basic {basic}"
    with pytest.raises(PorteroError, match="%-encoded") as refusal:
        given({"webhook": {"url": url.replace("%40", "/")}}, home)
    assert "401" in caplog.text
    assert "hunter" not in caplog.text + str(refusal.value)


def test_a_standard_secret_that_is_not_base_64_is_refused(home):
    with pytest.raises(PorteroError, match="base 64"):
        given({"webhook": {"url": "https://a.example", "secret": f"whsec_{SECRET}"}}, home)
