"""Handing a call over, by REFER and by a bridge."""

import os
import signal
import socket
from contextlib import closing
from urllib.parse import unquote

import pytest
from aiosipua import SipMessage

from portero.codecs.audio import silence
from portero.ivr.lines.sip import sip_line
from portero.simulation.load.phone import response_to
from tests.lines import Lines, Pbx, Target, seconds_of, talk, talk_until, tone
from tests.support import eventually, needs_sip

pytestmark = needs_sip

HEADERS = {"X-Portero-Token": "a.b-c_d", "X-Portero-Account": "1&2"}


@pytest.fixture(scope="module", params=[False, True], ids=["alone", "kamailio"])
def lines(request):
    with Lines(kamailio=request.param) as running:
        yield running


@pytest.fixture
def target():
    with closing(Target()) as phone:
        yield phone


def referred(pbx, call, target):
    call.transfer(target.uri, HEADERS)
    talk_until(pbx, lambda _: pbx.received("REFER"))
    return pbx.received("REFER")[0]


def until_answered(phone, target):
    def is_answered(_):
        list(target.listen())
        return target.received("ACK") and target.far_media[1]

    talk_until(phone, is_answered)


def test_a_pbx_gets_the_headers_both_on_the_refer_and_in_its_address(lines, target):
    with lines.call(Pbx(lines.address)) as (pbx, call):
        refer = referred(pbx, call, target)
        pbx.notify(200)
        talk_until(pbx, lambda _: pbx.received("BYE"))
    assert call.transferred
    address, _, query = refer.get_header("Refer-To").strip("<>").partition("?")
    assert address == target.uri
    assert dict(map(unquote, pair.split("=")) for pair in query.split("&")) == HEADERS
    assert {name: refer.get_header(name) for name in HEADERS} == HEADERS


@pytest.mark.parametrize("outcome", [200, 480])
def test_a_target_that_rings_for_long_is_called_once(lines, target, monkeypatch, outcome):
    monkeypatch.setattr(sip_line, "REFER_WITHIN", 4)
    with lines.call(Pbx(lines.address)) as (pbx, call):
        referred(pbx, call, target)
        pbx.notify(180)
        talk(pbx, silence(4.5))
        assert call.transferred is None
        pbx.notify(outcome)
        talk_until(pbx, lambda _: pbx.received("BYE"))
    assert call.transferred == (outcome == 200)
    list(target.listen())
    assert not target.requests


def test_a_refer_of_which_nothing_more_is_heard_fails_and_is_not_placed_again(
    lines, target, monkeypatch
):
    monkeypatch.setattr(sip_line, "REFER_WITHIN", 0.5)
    with lines.call(Pbx(lines.address)) as (pbx, call):
        referred(pbx, call, target)
        talk_until(pbx, lambda _: pbx.received("BYE"))
    assert call.transferred is False
    list(target.listen())
    assert not target.requests


def test_a_phone_that_refuses_refer_is_bridged_with_audio_and_keys_both_ways(lines, target):
    with lines.call() as (phone, call):
        call.transfer(target.uri, HEADERS)
        until_answered(phone, target)
        heard = {phone: 0, target: 0}

        def both_hear():
            for _ in range(5):
                phone.speak(tone(700, 0.02))
                heard[target] += seconds_of(700, talk(target, tone(1100, 0.02)))
                heard[phone] += sum(seconds_of(1100, frame) for _, frame in phone.listen())
            return min(heard.values()) > 0.2

        eventually(both_hear)
        phone.press("5")
        talk_until(target, lambda _: 5 in target.events)
    talk_until(target, lambda _: target.received("BYE"))
    assert call.transferred
    invite = target.received("INVITE")[0]
    assert {name: invite.get_header(name) for name in HEADERS} == HEADERS
    assert invite.from_addr.uri.user == "bench"


def test_a_service_outside_the_allowed_networks_can_hang_up_a_bridged_call():
    with (
        Lines(kamailio=True, allow="127.0.0.1/32") as lines,
        closing(Target("127.0.0.2")) as target,
        lines.call() as (phone, call),
    ):
        call.transfer(target.uri, bridge=True)
        until_answered(phone, target)
        assert target.ask("BYE").status_code == 200
        talk_until(phone, lambda _: phone.received("BYE"))


def test_an_answer_that_is_out_of_bounds_does_not_reach_a_bridging_worker(caplog):
    class Overlong(Target):
        def offer(self):
            return super().offer() + "a=crypto:1\r\n" * 70

    caplog.set_level("INFO", "portero")
    with (
        Lines(kamailio=True) as lines,
        closing(Overlong()) as target,
        lines.call() as (phone, call),
    ):
        call.transfer(target.uri, bridge=True)
        talk_until(phone, lambda _: [*target.listen()] or "dropped a response" in caplog.text)
        assert not target.received("ACK")


def test_a_bridge_over_tcp_works_behind_kamailio_and_else_fails_without_harm(lines, target):
    with socket.create_server(("127.0.0.1", 0)) as server, lines.call() as (phone, call):
        call.transfer(f"sip:bank@127.0.0.1:{server.getsockname()[1]};transport=tcp", bridge=True)
        if lines.listener.proxy:
            server.settimeout(20)
            with server.accept()[0] as connection:
                invite = SipMessage.parse(connection.recv(65_535))
                connection.sendall(
                    bytes(target.respond(invite)).replace(target.uri.encode(), invite.uri.encode())
                )
                connection.settimeout(20)
                assert connection.recv(65_535).startswith(b"ACK")
        else:
            talk_until(phone, lambda _: phone.received("BYE"))
            assert call.transferred is False
    assert all(worker.running for worker in lines.listener.dialler.workers.values())


def test_a_bridging_worker_that_has_died_is_replaced(lines):
    for _ in range(2):
        with closing(Target()) as target, lines.call() as (phone, call):
            call.transfer(target.uri, bridge=True)
            until_answered(phone, target)
        os.kill((worker := lines.listener.dialler.workers[0]).pid, signal.SIGKILL)
        worker.wait()


@pytest.mark.parametrize("kamailio", [False, True])
def test_a_trunk_that_challenges_a_bridge_gets_the_registrations_credentials(kamailio):
    class Trunk(Target):
        def respond(self, request):
            if request.method != "INVITE" or request.get_header("Proxy-Authorization"):
                return super().respond(request)
            challenge = response_to(request, 407, "Proxy Authentication Required")
            challenge.set_header("Proxy-Authenticate", 'Digest realm="trunk", nonce="1"')
            return challenge

    with closing(Trunk()) as trunk:
        account = {"uri": trunk.uri, "registrar": trunk.uri.replace("bank@", "")}
        account |= {"user": "portero", "password": "open sesame"}
        with Lines(kamailio=kamailio, registration=account) as lines, lines.call() as (phone, call):
            call.transfer(trunk.uri, bridge=True)
            until_answered(phone, trunk)
    assert 'username="portero"' in trunk.received("INVITE")[-1].get_header("Proxy-Authorization")
