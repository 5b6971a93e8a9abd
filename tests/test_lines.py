"""AudioSocket, Twilio's Media Streams and the browser's WebSocket, with stand-ins as the peers."""

import random
import socket
import ssl
import threading
import uuid
from contextlib import ExitStack, suppress

import jwt
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from portero.auth import stored
from portero.codecs.audio import silence
from portero.config.fields import split_address
from portero.config.sources import given
from portero.errors import PorteroError
from portero.ivr.lines import connection
from portero.ivr.lines.line import HungUp
from portero.ivr.lines.playback import Playback
from portero.server import checks
from tests.callers import GET_IN, PIN
from tests.peers import SILENT, App, Twilio, call
from tests.sites import TWILIO_URL, site, synthetic, wav
from tests.support import eventually

HANG_UP = b"\x00\x00\x00"


@pytest.fixture
def server(engines):
    with site(engines) as server:
        yield server


def asterisk(server, talk, then=b""):
    """Written out in bytes, as res_audiosocket.c sends them."""
    sock = socket.create_connection(split_address(server.at.audiosocket.listen), 60)
    sock.sendall(b"\x01\x00\x10" + uuid.UUID(talk["id"]).bytes + then)
    return sock


def rest(sock):
    with sock, sock.makefile("rb") as file:
        return file.read()


def outcome(server, talk):
    return eventually(lambda: server.api.read(talk)["outcome"])


def test_each_line_takes_over_a_conversation(server, neural):
    api, speak = server.api, synthetic()
    api.enrol(speak, "alto")
    for line in ("audiosocket", "twilio", "browser"):
        talk = api.start()
        heard = call(server, line, talk, f"say: {PIN}, repeat", splicer=speak)
        assert (heard[0], heard[-1]) == ("ask_pin", "granted"), line
        assert api.read(talk)["outcome"] == "granted"
    assert 'portero_verdicts_total{verdict="granted"} 3' in api("GET /metrics")[1]


def test_the_menu_over_audiosocket_leaves_its_account_and_token_with_the_api(engines, neural, home):
    route, speak = {"service": "sip:bank@127.0.0.1"}, synthetic()
    with site(engines, route=route, recordings={"folder": str(home / "calls")}) as server:
        server.api.enrol(speak, "alto")
        talk = server.api.start("menu", language="en", reference="pbx-1")
        assert (talk["ask"], talk["outcome"]) == (None, None)
        call(server, "audiosocket", talk, GET_IN, splicer=speak)
        talk, key = server.api.read(talk), server.api("GET /token-key")[1]
    assert (talk["outcome"], talk["account"]) == ("granted", "1001")
    claims = jwt.decode(talk["token"], key, ["EdDSA"], audience=route["service"], leeway=600)
    assert (claims["sub"], claims["call"], claims["reference"]) == ("1001", talk["id"], "pbx-1")
    assert len(list(home.glob("calls/*-1001-*"))) == 1


def test_a_denied_caller_of_the_menu_leaves_no_account_or_token(server):
    talk = server.api.start("menu", language="en")
    assert "denied" in call(server, "audiosocket", talk, f"{GET_IN}, hang up")
    assert server.api.read(talk) == talk | {"outcome": "denied"}


@pytest.mark.parametrize("kind", [Twilio, App])
def test_a_key_cuts_a_prompt_short_and_a_hang_up_is_settled(server, kind):
    talk = server.api.start("menu", language="en")
    with kind(server, talk["id"]) as peer:
        peer.wait_for_prompt()
        menu = len(peer.playing)
        peer.press("1")
        eventually(lambda: peer.listen(0.1) or "clear" in peer.told)
        peer.wait_for_prompt()
        assert len(peer.playing) < menu
        if kind is Twilio:
            peer.send("stop")
            assert peer.until_closed().code == 1000
        else:
            assert peer.messages[-1]["text"].startswith("Say your account number")
    assert outcome(server, talk) == "incomplete"


def test_speech_cuts_a_prompt_short(server):
    with App(server, server.api.start("menu", language="en")["id"]) as peer:
        peer.wait_for_prompt()
        peer.press("1")
        eventually(lambda: peer.listen(0.1) or peer.told.count("prompt") == 2)
        peer.wait_for_prompt()
        peer.send_audio(silence(0.5))
        peer.send_audio(synthetic()("1001", "alto"))
        eventually(lambda: peer.listen(0.1) or peer.told.count("clear") == 2)


def test_a_line_needs_a_conversation_that_is_open_and_free(server):
    talk = server.api.start()
    assert rest(asterisk(server, {"id": str(uuid.uuid4())})) == HANG_UP
    with Twilio(server, "") as peer:
        assert "<Parameter" in peer.until_closed().reason
    with App(server, talk["id"].upper()) as first:
        first.wait_for_prompt()
        with App(server, talk["id"]) as second:
            assert "a line has taken" in second.until_closed().reason
        assert server.api(f"POST /conversations/{talk['id']}/audio", wav(silence(1)))[0] == 409
    assert outcome(server, talk) == "incomplete"
    with App(server, talk["id"]) as late:
        assert "has ended" in late.until_closed().reason


def test_each_line_refuses_a_stranger_who_has_the_id(engines):
    with site(engines, lines={"audiosocket": {"allow": ["127.0.0.2/32"]}}) as server:
        talk = server.api.start()
        assert rest(asterisk(server, talk)) == HANG_UP
        for stranger in (
            lambda: Twilio(server, talk["id"], token="another account's"),
            lambda: Twilio(server, talk["id"], url="wss://elsewhere.example/twilio"),
            lambda: App(server, talk["id"], origin="https://elsewhere.example"),
            lambda: App(server, talk["id"], origin="null"),
        ):
            with pytest.raises(InvalidStatus, match="403"):
                stranger()
        with Twilio(server, talk["id"], url=f"{TWILIO_URL}/") as peer:
            peer.wait_for_prompt()


def test_a_full_line_is_busy_but_idle_connections_do_not_fill_it(engines):
    with site(engines, calls=1) as server, ExitStack() as stack:
        for _ in range(150):
            stack.enter_context(socket.create_connection(split_address(server.at.browser.listen)))
        talk = server.api.start()
        with App(server, server.api.start()["id"]) as first:
            first.wait_for_prompt()
            with App(server, talk["id"]) as second:
                assert second.until_closed().code == 1013
        eventually(lambda: not server.calls())
        with App(server, talk["id"]) as again:
            again.wait_for_prompt()


def test_a_peer_that_sends_no_audio_hears_the_prompt_and_is_then_dropped(server, monkeypatch):
    talk = server.api.start()
    sock = asterisk(server, talk)
    with sock.makefile("rb") as file:
        messages = [file.read(3 + 320) for _ in range(20)]
    assert {each[:3] for each in messages} == {b"\x10\x01\x40"}
    assert any(messages[-1][3:])
    monkeypatch.setattr(connection, "STALLED", 0.1)
    assert rest(sock).endswith(HANG_UP)
    assert server.api.read(talk)["outcome"] == "incomplete"


def test_a_peer_that_takes_no_audio_is_dropped(monkeypatch):
    monkeypatch.setattr(connection, "STALLED", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket() as peer:
        peer.connect(listener.getsockname())
        ours = connection.Connection(listener.accept()[0], "127.0.0.1")
        ours.write(bytes(50_000_000))
        with pytest.raises(HungUp):
            ours.read(0)
        ours.close()


def test_a_prompt_goes_on_while_its_call_is_busy_and_no_frame_is_sent_twice():
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket() as peer:
        peer.connect(listener.getsockname())
        peer.settimeout(60)
        with listener.accept()[0] as ours:
            playback = Playback(connection.Connection(ours, "127.0.0.1"), b".")
            playback.add([b"a", b"b", b"c"])
            assert [peer.recv(1) for _ in range(3)] == [b"a", b"b", b"c"]
            for _ in range(5):
                playback.advance()
        assert rest(peer) == b".."


def test_a_conversation_that_is_left_ends_and_is_forgotten(server, clock):
    server.services.repository.clock = clock
    talks = [server.api.start(), server.api.start("menu")]
    clock.ahead = stored.LIFE
    assert [server.api.read(talk)["outcome"] for talk in talks] == ["incomplete"] * 2
    assert rest(asterisk(server, talks[1])) == HANG_UP
    clock.ahead = stored.KEPT + 1
    server.conversations.expire()
    assert not list(server.services.repository.vault.sealed("conversation"))


def test_a_stopping_server_finishes_calls_and_then_apologises(engines):
    with ExitStack() as stack:
        server = stack.enter_context(site(engines))
        talk, late = server.api.start(), server.api.start()
        with App(server, talk["id"]) as peer:
            peer.wait_for_prompt()
            draining = threading.Thread(target=server.drain, args=[impatient := threading.Event()])
            draining.start()
            eventually(lambda: all(each._draining for each in server._streams))
            assert rest(asterisk(server, late)) == HANG_UP
            assert draining.is_alive()
            impatient.set()
            (stopping := threading.Thread(target=stack.close)).start()
            while "technical problem" not in peer.messages[-1].get("text", ""):
                peer.listen(0.1)
            peer.wait_for_prompt()
            for _ in range(3):
                peer.send_audio(silence(2))
            peer.until_closed()
        stopping.join()
    assert peer.messages[-1] == {"type": "ended", "outcome": "fault"}


def test_broken_messages_end_only_their_own_call(server, caplog):
    rng = random.Random(0)
    for _ in range(30):
        junk = b"".join(
            bytes([rng.choice([0x03, 0x10, 0x10, 0x12]), 0, size]) + rng.randbytes(size)
            for size in rng.choices(range(5), k=6)
        )
        sock = asterisk(server, server.api.start(), junk + rng.randbytes(2))
        sock.shutdown(socket.SHUT_WR)
        assert rest(sock).endswith(HANG_UP)
    junk = [
        "{",
        "[]",
        "[" * 5000,
        '{"event": "media", "media": {"payload": "a"}}',
        b"1",
        "x" * 70_000,
    ]
    for kind, message in [(kind, message) for kind in (Twilio, App) for message in junk]:
        talk = server.api.start()
        with kind(server, talk["id"]) as peer:
            peer.wait_for_prompt()
            with suppress(ConnectionClosed):
                peer.socket.send(message)
                peer.send_audio(SILENT)
        assert outcome(server, talk) in ("fault", "incomplete")
    for address in (server.at.twilio.listen, server.at.browser.listen):
        for request in (rng.randbytes(99) + b"\r\n", b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"):
            sock = socket.create_connection(split_address(address), 60)
            sock.sendall(request)
            assert not rest(sock).startswith(b"HTTP/1.1 101")
    eventually(lambda: not server.calls())
    assert "Error in" not in caplog.text  # how a bug is logged


def test_a_websocket_can_have_tls(engines, tls):
    with site(engines, lines={"browser": {"tls": tls}}) as server:
        trusting = ssl.create_default_context(cafile=tls["certificate"])
        with App(server, server.api.start()["id"], scheme="wss", ssl=trusting) as peer:
            peer.wait_for_prompt()
            assert not peer.socket.socket.session.has_ticket


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"lines": {"audiosocket": {"listen": "10.0.0.5:9092"}}}, "say who may call"),
        ({"lines": {"browser": {"listen": "10.0.0.5:80", "origins": []}}}, "set tls"),
        ({"lines": {"twilio": {"listen": "127.0.0.1:1", "url": TWILIO_URL}}}, "TWILIO__AUTH_TOKEN"),
        ({"lines": {"sip": False}}, "nothing else to serve; set http.listen"),
        ({}, "needs pjsua2.*To serve without SIP, set http.listen"),
        (
            {"sip": {"listen": "127.0.0.1:1"}, "lines": {"audiosocket": {"listen": "127.0.0.1:1"}}},
            "pass --no-sip",
        ),
    ],
)
def test_settings_that_cannot_serve_say_what_to_do(values, advice, home, monkeypatch):
    monkeypatch.setattr(checks, "has_pjsua2", lambda: False)
    with pytest.raises(PorteroError, match=advice):
        (settings := given(values, home)).check_secrets()
        checks.answers_sip(settings)
