"""`portero serve` as an operator runs it: handing over, many lines, many hosts, and faults."""

import os
import random
import resource
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import psutil
import pytest

from portero.config.settings import DialogueSettings
from portero.ivr.lines.sip.addresses import free_ports
from portero.ivr.prompts import Prompts
from portero.simulation.caller import ScriptContext
from portero.simulation.load.generator import spotter_of
from portero.simulation.load.phone import Phone, bound, header
from tests.callers import GET_IN, PIN, TO_THE_PIN, enrol_at_home, ring
from tests.support import ROOT, Serving, eventually, needs_sip, portero, program

pytestmark = [needs_sip, pytest.mark.usefixtures("engines")]

NOW = "{{press: {}, interrupt: true}}".format
ENROL = (
    f"{NOW(2)}, {NOW('1001#')}, {NOW('$code')}, {NOW(1)}, say: name, {NOW(PIN)}, {NOW(PIN)}"
    + f", say: {PIN}" * 3
    + ", repeat, repeat"
)


def status(address):
    with closing(Phone(address)) as phone:
        return phone.invite()


def after_key(wanted, act):
    class Meddling(Phone):
        def press(self, key):
            super().press(key)
            if key == wanted:
                act()

    return Meddling


@contextmanager
def kamailio(folder, *arguments):
    command = [program("kamailio"), "-DD", "-E", "-Y", folder, *map(str, arguments)]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            time.sleep(1)
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_the_demo_works_without_campp(without_campp, tmp_path):
    demo = portero("demo", cwd=tmp_path)
    assert "7 of 7 calls ended as they should" in demo.stdout
    assert "softphone" in demo.stdout
    assert "built-in verifier alone" in demo.stderr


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


@pytest.mark.parametrize("lines", [4, 10])
def test_when_all_lines_are_busy_a_caller_gets_busy_and_a_freed_line_is_used(lines):
    if lines > 4:
        program("kamailio")
    with Serving("--lines", lines) as server, ExitStack() as stack:
        phones = [stack.enter_context(closing(Phone(server.address))) for _ in range(lines)]
        assert [phone.invite() for phone in phones] == [200] * lines
        assert status(server.address) == 486
        phones[0].ask("BYE")
        assert status(server.address) == 200


@pytest.mark.parametrize("lines", [4, 5])
def test_only_the_networks_allowed_may_call(lines):
    if lines > 4:
        program("kamailio")
    with Serving("--lines", lines, PORTERO_SIP__ALLOW="127.0.0.2/32") as server:
        assert status(server.address) == 403


def test_a_pbx_is_referred_to_the_service_and_passes_the_token_on(service):
    class Pbx(Phone):
        def respond(self, request):
            return "202 Accepted" if request.startswith("REFER") else "200 OK"

        def listen(self):
            yield from super().listen()
            if self.requests and (refer := self.requests[-1]).startswith("REFER"):
                self.requests.append("followed")
                target, _, extra = header(refer, "Refer-To").strip("<>").partition("?")
                with closing(Phone(target.partition("@")[2])) as onward:
                    answer = onward.ask("INVITE", onward.offer(), extra.replace("=", ": ") + "\r\n")
                event = (
                    "Event: refer\r\nSubscription-State: terminated\r\nContent-Type:"
                    " message/sipfrag\r\n"
                )
                self.request("NOTIFY", answer.splitlines(True)[0], event)

    enrol_at_home()
    with Serving(PORTERO_ROUTE__SERVICE=service.address) as server:
        assert ring(server.address, GET_IN, pbx := Pbx(server.address))[-1] == "granted"
        assert service.next() == "let in 1001"
        assert pbx.requests[-1].startswith("BYE")
        assert not server.children("sip.worker")[1:]  # none was started for a bridge


def test_a_phone_that_refuses_refer_is_bridged_to_the_service(service):
    enrol_at_home()
    with Serving(PORTERO_ROUTE__SERVICE=service.address) as server:
        phone = Phone(server.address)
        assert "granted" in ring(server.address, GET_IN, phone)
        assert service.next() == "let in 1001"
        [refer] = [request for request in phone.requests if request.startswith("REFER")]
    with closing(Phone(service.address.partition("@")[2])) as thief:
        thief.ask(
            "INVITE", thief.offer(), f"X-Portero-Token: {header(refer, 'X-Portero-Token')}\r\n"
        )
        assert "turned away" in service.next()


def test_in_bridge_mode_an_agent_gets_no_token_and_a_failure_is_told(service):
    with Serving(PORTERO_ROUTE__AGENT=service.address, PORTERO_ROUTE__TRANSFER="bridge") as server:
        phone = Phone(server.address)
        assert ring(server.address, f"{NOW(0)}, silence", phone)[-2:] == [
            "to_agent",
            "transfer_failed",
        ]
    assert "turned away" in service.next()
    assert not any(request.startswith("REFER") for request in phone.requests)


REGISTRAR = """#!KAMAILIO
loadmodule "tm.so"
loadmodule "sl.so"
loadmodule "pv.so"
loadmodule "textops.so"
loadmodule "auth.so"
loadmodule "usrloc.so"
loadmodule "registrar.so"
request_route {
    if (!is_method("REGISTER")) {
        lookup("location");
        t_relay();
    } else if (pv_www_authenticate("pbx", "open sesame", "0")) {
        save("location");
    } else {
        www_challenge("pbx", "1");
    }
}
"""


@pytest.mark.parametrize("lines", [4, 8])
def test_it_registers_with_digest_and_is_called_through_the_pbx(tmp_path, home, lines):
    pbx = f"127.0.0.1:{free_ports(1)[0]}"
    (tmp_path / "pbx.cfg").write_text(REGISTRAR)
    (home / "portero.toml").write_text(
        f"[sip.registration]\nuri = 'sip:en@{pbx}'\nregistrar = 'sip:{pbx}'\nuser ="
        " 'en'\npassword = 'open sesame'"
    )
    with (
        kamailio(tmp_path, "-f", tmp_path / "pbx.cfg", "-l", f"udp:{pbx}"),
        Serving("--lines", lines) as server,
    ):
        eventually(lambda: server.said("registration: 200"))
        assert ring(pbx, "hang up") == ["menu"]


def test_two_hosts_share_one_redis_and_one_of_them_can_be_lost(tmp_path, redis, monkeypatch):
    monkeypatch.setenv("PORTERO_STORE__REDIS", redis.url)
    notes = ScriptContext({"1001": portero("accounts", "add", "1001").stdout.strip()})
    front = f"127.0.0.1:{free_ports(1)[0]}"
    with Serving() as one, Serving() as two:
        (tmp_path / "hosts").write_text(f"1 sip:{one.address}\n1 sip:{two.address}\n")
        defines = ["-A", f'HOSTS="{tmp_path}/hosts"', "-A", 'TRUNK="127.0.0.0/8"']
        with kamailio(
            tmp_path, "-f", ROOT / "examples/two-hosts.cfg", "-l", f"udp:{front}", *defines
        ):
            assert "enrolled" in ring(front, ENROL, notes=notes)
            used, other = (one, two) if one.said("call from") else (two, one)
            used.process.kill()
            assert "granted" in ring(front, GET_IN)
            assert ring(front, "hang up") == ["menu"]
        assert other.said("call from") == 2


@pytest.mark.parametrize(
    ("victim", "lines"), [("sip.worker", 4), ("sip.worker", 8), ("kamailio", 8)]
)
def test_a_killed_child_is_started_again(victim, lines):
    if lines > 4:
        program("kamailio")
    with Serving("--lines", lines) as server, ExitStack() as stack:
        for _ in range(lines if victim == "sip.worker" else 0):
            assert stack.enter_context(closing(Phone(server.address))).invite() == 200
        for child in server.children(victim):
            child.kill()
        eventually(lambda: server.said("started again"))
        eventually(lambda: status(server.address) == 200)
        assert ring(server.address, "hang up") == ["menu"]


def test_a_server_killed_in_a_pin_change_apologises_leaves_no_child_and_loses_nothing():
    program("kamailio")
    enrol_at_home()
    change = f"{NOW(3)}, {NOW('1001#')}, say: {PIN}, repeat, {NOW(1)}, {NOW(938156)}, silence"
    with Serving("--lines", 8) as server:
        children = server.children()
        assert (
            ring(server.address, change, after_key("6", server.process.kill)(server.address))[-1]
            == "apology"
        )
        eventually(
            lambda: not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in children)
        )
    with Serving(address=server.address) as server:
        assert "granted" in ring(server.address, GET_IN)


def test_a_server_killed_at_the_last_step_of_an_enrolment_keeps_none_of_it_and_the_code_holds():
    notes = ScriptContext({"1001": portero("accounts", "add", "1001").stdout.strip()})
    with Serving("--log-level", "debug") as server, ThreadPoolExecutor() as pool:
        call = pool.submit(ring, server.address, ENROL, notes=notes)
        eventually(lambda: server.said("check_string: <Signal.DONE"), 120)
        server.process.kill()
        assert call.result()[-1] == "apology"
    assert "awaiting enrolment" in portero("accounts", "show", "1001").stdout
    with Serving() as server:
        steps = f"{NOW(2)}, {NOW('1001#')}, {NOW('$code')}, hang up"
        assert ring(server.address, steps, notes=notes)[-1] == "consent"


def test_with_redis_killed_nobody_is_granted_and_service_resumes_when_it_is_back(
    redis, monkeypatch
):
    monkeypatch.setenv("PORTERO_STORE__REDIS", redis.url)
    enrol_at_home()
    with Serving() as server:
        heard = ring(server.address, GET_IN, after_key("#", redis.__exit__)(server.address))
        assert heard[-1] == "apology"
        assert "granted" not in heard
        redis.__enter__()
        assert "granted" in ring(server.address, GET_IN)


def test_with_the_disk_full_nobody_is_granted_and_service_resumes_when_there_is_room():
    enrol_at_home()
    with Serving() as server:
        unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, unlimited[1]))
        assert ring(server.address, f"press: 1, press: 1001#, say: {PIN}, repeat")[-1] == "apology"
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
        assert "granted" in ring(server.address, GET_IN)


def test_twenty_calls_at_once_that_know_the_pin_get_five_attempts_between_them():
    program("kamailio")
    repository = enrol_at_home()
    with Serving("--lines", 20) as server, ThreadPoolExecutor(20) as pool:
        few = spotter_of(Prompts(DialogueSettings()))
        heard = list(
            pool.map(lambda _: ring(server.address, GET_IN, voice="bass", spotter=few), range(20))
        )
    reasons = [
        entry.details["reason"] for entry in repository.trail("1001") if entry.event == "denied"
    ]
    assert len(reasons) > 5
    assert sum("locked" not in reason for reason in reasons) == 5
    assert not any("granted" in each for each in heard)


def test_a_host_that_falls_behind_answers_busy_until_it_has_caught_up(redis, monkeypatch):
    program("kamailio")
    monkeypatch.setenv("PORTERO_STORE__REDIS", redis.url)
    calls = max(4, 2 * os.cpu_count()) + 1
    with Serving("--lines", calls + 4) as server, ExitStack() as stack:
        phones = [stack.enter_context(closing(Phone(server.address))) for _ in range(calls)]
        with redis.frozen():
            assert [phone.invite() for phone in phones] == [200] * calls
            eventually(lambda: server.said("falling behind"))
            time.sleep(0.5)
            assert status(server.address) == 486
        eventually(lambda: status(server.address) == 200)
        assert not server.said("call failed")


def test_sigterm_lets_a_call_finish_and_takes_no_new_one():
    enrol_at_home()
    with Serving() as server, ThreadPoolExecutor() as pool:
        call = pool.submit(ring, server.address, GET_IN)
        eventually(lambda: server.said("call from"))
        server.process.terminate()
        eventually(lambda: server.said("stopping"))
        time.sleep(0.5)
        assert status(server.address) == 486
        assert "granted" in call.result()
        assert server.process.wait(20) == 0


def test_rubbish_a_flood_of_invites_and_a_silent_caller_do_not_disturb_a_call():
    enrol_at_home()
    rng = random.Random(0)
    with (
        Serving() as server,
        ThreadPoolExecutor() as pool,
        closing(Phone(server.address)) as silent,
        bound() as noise,
    ):
        phone = Phone(server.address)
        assert phone.invite() == silent.invite() == 200
        call = pool.submit(ring, server.address, f"{TO_THE_PIN}, say: {PIN}, repeat", phone)
        for _ in range(300):
            with closing(Phone(server.address)) as flood:
                invite = flood.request("INVITE", flood.offer(), "Content-Type: application/sdp\r\n")
            at = rng.randrange(20, len(invite))
            noise.sendto(
                invite[:at]
                + rng.randbytes(4).replace(b".", b"")
                + invite[at + 4 :][: rng.randrange(400)],
                silent.server,
            )
            noise.sendto(rng.randbytes(rng.randrange(1, 200)), silent.far_media)
            time.sleep(0.04)
        assert "granted" in call.result()
        assert not server.said("started again")
