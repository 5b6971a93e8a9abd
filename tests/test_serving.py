"""`portero serve` as an operator runs it: whole calls, handing over, many hosts, and faults."""

import functools
import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import jwt
import numpy as np
import psutil
import pytest

from portero.accounts.repository import AccountRepository
from portero.codecs.audio import silence
from portero.config.sources import load
from portero.ivr.lines.sip.addresses import free_ports
from portero.simulation.caller import ScriptContext
from portero.simulation.load.phone import Phone, bound
from tests.callers import (
    FROM_THE_CODE,
    FROM_THE_PIN,
    PIN,
    SHORT_CALLS,
    accounts,
    enrol_at_home,
    phone_of,
    pin_was_understood,
    ring,
)
from tests.lines import BehindNat, OtherCodec, Pbx, Target, proxy_at, status, talk, talk_until
from tests.sites import Api, synthetic, wav
from tests.support import ROOT, Serving, eventually, needs_sip, portero, program

pytestmark = [needs_sip, pytest.mark.usefixtures("engines")]

NOW = "{{press: {}, interrupt: true}}".format


def side_by_side(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: call(), calls))


def get_in(address, account=1001, kind=Phone, **more):
    return ring(address, FROM_THE_PIN, phone_of(account, address, kind, **more))


def test_a_port_in_use_is_reported_and_nothing_is_made(home):
    with bound() as taken:
        said = portero("serve", "--sip", "{}:{}".format(*taken.getsockname()), status=2).stderr
    assert "already in use" in said
    assert not list(home.iterdir())


def test_without_pjsua2_serve_says_what_to_do_and_the_rest_works(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['pjsua2'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "Python 3.11 and 3.12" in portero("serve", status=2).stderr
    assert "MISSING   pjsua2" in portero("doctor", status=1).stdout
    portero("simulate", ROOT / "examples/scripts/get-in.yaml", "--audio")


class LateAck(Phone):
    def acknowledge(self, answer):
        time.sleep(2)
        super().acknowledge(answer)


class OnHoldForAWhile(Phone):
    def invite(self):
        super().invite()
        talk(self, silence(0.5))
        assert super().invite(self.offer("sendonly")) == 200
        talk(self, silence(8))  # longer than Portero waits for an answer
        self.move()
        return super().invite()


@pytest.mark.parametrize(
    "phones",
    [
        (BehindNat, LateAck, OnHoldForAWhile, functools.partial(OtherCodec, "g722", 9)),
        (functools.partial(OtherCodec, "g729", 18),),
    ],
    ids=["nat, late ack, hold, g722", "g729"],
)
def test_each_phone_hears_the_first_word_and_its_pin_is_understood(phones):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    made = [phone_of(1001 + n, address, kind) for n, kind in enumerate(phones)]
    repository = enrol_at_home(accounts(len(phones)))
    with Serving(address=address, **SHORT_CALLS):
        steps = f"say: {PIN}, hang up"
        heard = side_by_side(*(functools.partial(ring, address, steps, each) for each in made))
        assert [each[0] for each in heard] == ["ask_pin"] * len(phones)
        assert all(pin_was_understood(repository, 1001 + n) for n in range(len(phones)))


class FollowsRefer(Pbx):
    def listen(self):
        yield from super().listen()
        if self.received("REFER") and not hasattr(self, "token"):
            refer = self.received("REFER")[0]  # any others are its retransmissions
            self.token = refer.get_header("X-Portero-Token")
            service = refer.get_header("Refer-To").partition("@")[2].partition("?")[0]
            self.notify(status(service, "", f"X-Portero-Token: {self.token}\r\n"))


def test_a_granted_call_reaches_the_service_by_refer_or_by_a_bridge_and_its_token_works_once(
    service,
):
    enrol_at_home(accounts(2))
    said = []
    threading.Thread(target=said.extend, args=[map(str.strip, service.stdout)], daemon=True).start()
    with Serving(PORTERO_ROUTE__SERVICE=service.address, **SHORT_CALLS) as server:
        refuses_refer = phone_of(1002, server.address)
        pbx = phone_of(1001, server.address, FollowsRefer, reference="order%207")
        heard = side_by_side(
            lambda: ring(server.address, FROM_THE_PIN, pbx, until=lambda: False),
            lambda: ring(
                server.address, FROM_THE_PIN, refuses_refer, until=lambda: "let in 1002" in said
            ),
        )
    assert all("granted" in each for each in heard)
    assert pbx.received("BYE")
    claims = jwt.decode(pbx.token, options={"verify_signature": False})
    assert (claims["reference"], claims["sip_call_id"]) == ("order 7", pbx.call_id)
    stolen = f"X-Portero-Token: {pbx.token}\r\n"
    assert status(service.address.partition("@")[2], "", stolen) == 403
    eventually(lambda: len(said) == 3)
    assert sorted(said) == ["let in 1001", "let in 1002", "turned away: used before"]


def test_an_agent_is_told_the_account_and_the_call_and_a_caller_is_told_of_a_failure(home, service):
    with closing(Target()) as agent:
        (home / "portero.toml").write_text(
            f"[route]\nagent = '{agent.uri}'\ntransfer = 'bridge'\n"
            f"[dialled.900123456]\nagent = '{service.address}'\nlanguage = 'en'"
        )
        with Serving(**SHORT_CALLS) as server:
            refused = Phone(server.address, "+34900123456")
            heard = ring(server.address, f"{NOW(0)}, silence", refused)
            assert heard[-2:] == ["to_agent", "transfer_failed"]
            assert not refused.received("REFER")

            with closing(phone_of(1001, server.address)) as phone:
                phone.invite()
                talk(phone, silence(0.5))
                phone.press("0")
                talk_until(phone, lambda _: [*agent.listen()] or agent.received("ACK"))
    told = dict(agent.received("INVITE")[0].headers.items())
    assert {name for name in told if name.startswith("X-")} == {
        "X-Portero-Account",
        "X-Portero-Call",
    }
    assert told["X-Portero-Account"] == ["1001"]
    assert server.said(told["X-Portero-Call"][0])


def wait_for_exit(processes):
    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    eventually(lambda: not any(map(runs, processes)))


def test_two_hosts_share_one_redis_and_one_of_them_can_be_lost(tmp_path, redis, monkeypatch):
    monkeypatch.setenv("PORTERO_STORE__REDIS", redis.url)
    enrol_at_home(accounts(2))
    front = f"127.0.0.1:{free_ports(1)[0]}"
    with Serving(**SHORT_CALLS) as one, Serving(**SHORT_CALLS) as two:
        (tmp_path / "hosts").write_text(f"1 sip:{one.address}\n1 sip:{two.address}\n")
        defines = ["-A", f'HOSTS="{tmp_path}/hosts"', "-A", 'TRUNK="127.0.0.0/8"']
        with proxy_at(front, tmp_path, "-f", ROOT / "examples/two-hosts.cfg", *defines):
            assert "granted" in get_in(front)
            used, other = (one, two) if one.said("call from") else (two, one)
            children = used.children()
            used.process.kill()
            wait_for_exit(children)  # until then a worker would answer, to apologise
            # One of the two is tried on the lost host first.
            assert side_by_side(lambda: get_in(front, 1002)[-1], lambda: status(front)) == [
                "goodbye",
                200,
            ]
        assert other.said("verdict granted") == 1


def kill_at(server, step, *call, **more):
    """Returns what the caller heard."""
    with ThreadPoolExecutor() as pool:
        heard = pool.submit(ring, server.address, *call, **more)
        eventually(lambda: server.said(step) or heard.done(), 120)
        server.process.kill()
        return heard.result()


def test_call_processes_take_the_answers_over_http_and_a_named_token_is_enough(neural):
    api, speak = Api(f"127.0.0.1:{free_ports(1)[0]}"), synthetic()
    with Serving(PORTERO_HTTP__LISTEN=api.address):
        assert api("GET /accounts")[0] == 401
        made = portero("operators", "add", "ivr", "--role", "administrator", "--token")
        api.bearer = made.stdout.strip()
        api.enrol(speak, "alto")
        assert api.converse(talk := api.start(), speak, "alto")["outcome"] == "granted"
        assert api(f"POST /conversations/{talk['id']}/audio", wav(silence(1)))[0] == 409
        assert api(f"POST /conversations/{api.start()['id']}/audio", b"not audio")[0] == 422
        assert api("GET /health")[1]["processes"] == 2
        eventually(lambda: 'verdicts_total{verdict="granted"} 1' in api("GET /metrics")[1])


def test_a_lost_call_process_loses_only_its_own_calls_and_is_replaced():
    with Serving() as server:
        phones, steps = [Phone(server.address) for _ in range(2)], f"{NOW(0)}, hang up"
        for count, phone in enumerate(phones, 1):
            assert phone.invite() == 200
            eventually(lambda count=count: server.said("call from") == count)
        server.call_processes()[0].kill()
        heard = side_by_side(
            *(functools.partial(ring, server.address, steps, each) for each in phones)
        )
        assert sorted("apology" in each for each in heard) == [False, True]
        assert sorted("no_agent" in each for each in heard) == [False, True]
        assert server.said("a call process stopped") == 1
        eventually(lambda: len(server.call_processes()) == 2)


def test_a_server_killed_in_a_pin_change_apologises_leaves_no_child_and_loses_nothing():
    repository = enrol_at_home()
    before = repository.existing("1001").enrolment.pin
    with Serving("--log-level", "debug", **SHORT_CALLS) as server:
        children = server.children()
        phone = phone_of(1001, server.address, purpose="change_pin")
        steps = f"{FROM_THE_PIN}, {NOW(1)}, {NOW(938156)}, silence"
        assert kill_at(server, "new_pin: Keyed", steps, phone)[-1] == "apology"
        wait_for_exit(children)
    assert repository.existing("1001").enrolment.pin == before


def test_a_server_killed_at_the_last_step_of_an_enrolment_keeps_none_of_it_and_the_code_holds():
    code = portero("accounts", "add", "1001").stdout.strip()
    with Serving("--log-level", "debug", **SHORT_CALLS) as server:
        phone, notes = (
            phone_of(1001, server.address, purpose="enrol"),
            ScriptContext({"1001": code}),
        )
        assert kill_at(server, "check_string: ", FROM_THE_CODE, phone, notes=notes)[-1] == "apology"
    account = AccountRepository.open(load()).existing("1001")
    assert account.enrolment is None
    assert account.code.secret.matches(code)


def test_with_redis_killed_nobody_is_granted_and_service_resumes_when_it_is_back(
    redis, monkeypatch
):
    monkeypatch.setenv("PORTERO_STORE__REDIS", redis.url)
    enrol_at_home()
    with Serving(**SHORT_CALLS) as server:
        phone = phone_of(1001, server.address)
        phone.invite()
        talk_until(phone, lambda heard: np.any(np.abs(heard) > 0.01))
        redis.__exit__()
        heard = ring(server.address, FROM_THE_PIN, phone)
        assert heard[-1] == "apology"
        assert "granted" not in heard
        redis.__enter__()
        assert "granted" in get_in(server.address)


def test_with_the_disk_full_nobody_is_granted_and_service_resumes_when_there_is_room():
    enrol_at_home()
    with Serving(**SHORT_CALLS) as server:
        unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
        for each in (processes := [server.process, *server.call_processes()]):
            resource.prlimit(each.pid, resource.RLIMIT_FSIZE, (0, unlimited[1]))
        heard = get_in(server.address)
        assert heard[-1] == "apology"
        assert "granted" not in heard
        for each in processes:
            resource.prlimit(each.pid, resource.RLIMIT_FSIZE, unlimited)
        assert "granted" in get_in(server.address)


def test_a_host_that_falls_behind_answers_busy_until_it_has_caught_up(redis, monkeypatch):
    program("kamailio")
    monkeypatch.setenv("PORTERO_STORE__REDIS", redis.url)
    calls = 5
    with Serving("--lines", 40) as server, ExitStack() as stack:
        phones = [stack.enter_context(closing(Phone(server.address))) for _ in range(calls)]
        with redis.frozen():
            assert [phone.invite() for phone in phones] == [200] * calls
            eventually(lambda: server.said("falling behind"))
            eventually(lambda: status(server.address) == 486, 5)
        eventually(lambda: status(server.address) == 200)
        assert not server.said("call failed")


def test_sigterm_lets_a_call_finish_and_takes_no_new_one():
    enrol_at_home()
    with Serving(**SHORT_CALLS) as server, ThreadPoolExecutor() as pool:
        call = pool.submit(get_in, server.address)
        eventually(lambda: server.said("call from"))
        server.process.terminate()
        with closing(Phone(server.address)) as monitor:
            eventually(lambda: monitor.ask("OPTIONS").status_code == 503)
        assert status(server.address) == 486
        assert "granted" in call.result()
        assert server.process.wait(20) == 0
