"""The processes that face the network: what they can reach, and what cannot bring them down."""

import importlib.util
import os
import random
import signal
import time
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest

from portero.ivr.lines.sip.process import installed_build
from portero.simulation.load.phone import SDP, Phone
from tests.lines import Lines, assert_audio_both_ways, talk_until
from tests.support import ROOT, eventually, needs_sip

pytestmark = needs_sip


@pytest.mark.parametrize("kamailio", [False, True])
def test_they_inherit_no_secret(monkeypatch, kamailio):
    for name in ("PORTERO_HTTP__TOKEN", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "hush")
    with Lines(kamailio=kamailio) as lines:
        started = [*lines.listener.workers, *[lines.listener.proxy] * kamailio]
        processes = [psutil.Process(each.pid) for each in started]
        assert not [each for each in processes if "hush" in each.environ().values()]


def run_in_workers(code, folder, monkeypatch):
    (folder / "sitecustomize.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", f"{folder}:{ROOT}")


# Runs inside a real worker, on its main thread, as code that had broken in would.
INTRUDER = """
import os, signal

def attempt(*_):
    for path, flags in {attempts!r}:
        try:
            os.close(os.open(path, flags))
            os.write(2, b"opened\\n")
        except PermissionError:
            os.write(2, b"refused\\n")

signal.signal(signal.SIGHUP, attempt)
"""


def test_a_worker_can_open_neither_the_state_folder_nor_the_servers_memory(
    home, tmp_path, monkeypatch, capfd
):
    if not installed_build().confined:
        pytest.skip("this kernel has no Landlock")
    for path in (home / "portero.db", tmp_path / "elsewhere.key"):
        path.write_text("secret")
    attempts = [
        (str(home), os.O_RDONLY),
        (f"{home}/portero.db", os.O_RDONLY),
        (f"{home}/portero.db", os.O_WRONLY),
        (f"{home}/new", os.O_CREAT | os.O_WRONLY),
        (f"{tmp_path}/elsewhere.key", os.O_RDONLY),
        (f"/proc/{os.getpid()}/environ", os.O_RDONLY),
        (f"/proc/{os.getpid()}/mem", os.O_RDONLY),
    ]
    run_in_workers(INTRUDER.format(attempts=attempts), tmp_path, monkeypatch)
    said = []
    with Lines() as lines, lines.call() as (phone, call):
        os.kill(lines.listener.workers[0].pid, signal.SIGHUP)
        eventually(lambda: said.extend(capfd.readouterr().err.split()) or len(said) >= 7)
        assert_audio_both_ways(phone, call)
    assert said == ["refused"] * len(attempts)


@pytest.mark.parametrize(("victim", "count"), [("worker", 4), ("worker", 8), ("kamailio", 8)])
def test_a_killed_process_is_started_again(caplog, victim, count):
    with Lines(kamailio=count > 4, lines=count) as lines, ExitStack() as stack:
        for _ in range(count if victim == "worker" else 0):
            assert stack.enter_context(closing(Phone(lines.address))).invite() == 200
            lines.answered()
        for each in list(lines.listener.workers) if victim == "worker" else [lines.listener.proxy]:
            psutil.Process(each.pid).kill()
        eventually(lambda: "started again" in caplog.text)
        phone = eventually(lambda: (phone := Phone(lines.address)).invite() == 200 and phone)
        with closing(phone):
            assert_audio_both_ways(phone, lines.answered())


FLAW = """
import os
from portero.ivr.lines.sip import invite

summarise = invite.summarise
invite.summarise = lambda data, *more: os._exit(1) if b"deadly" in data else summarise(data, *more)
"""


def test_a_message_that_stops_a_worker_does_not_do_so_again(tmp_path, monkeypatch, caplog):
    run_in_workers(FLAW, tmp_path, monkeypatch)
    with Lines() as lines:
        with closing(Phone(lines.address, "deadly")) as phone:
            assert phone.invite() == 500
        with lines.call() as (phone, call):
            assert_audio_both_ways(phone, call)
    assert caplog.text.count("started again") == 1


def test_a_build_in_upstreams_layout_takes_the_wheels_place(tmp_path, monkeypatch):
    """The wheel's own files stand in for it, laid out as pjproject installs them."""
    wheel = Path(importlib.util.find_spec("pjsua2").origin).parent
    (own := tmp_path / "own").mkdir()
    for path in [wheel / "pjsua2.py", *wheel.glob("_pjsua2*.so")]:
        (own / path.name).symlink_to(path)
    for path in wheel.parent.glob("pjsua2*.libs"):
        (tmp_path / path.name).symlink_to(path)
    monkeypatch.setenv("PYTHONPATH", f"{own}:{ROOT}")
    assert installed_build.__wrapped__().codecs == ["PCMA", "PCMU", "G722", "GSM"]
    with Lines() as lines, lines.call() as (phone, call):
        assert_audio_both_ways(phone, call)
        phone.press("7")
        talk_until(phone, lambda _: call.keys == "7")


LINES_TO_ADD = [
    "m=image 0 udptl t38",
    "m=audio 0 RTP/AVP 0",
    "m=audio 4000 RTP/SAVP 8",
    "m=video 4000 RTP/AVP 96",
    "m=audio 4000/2 RTP/AVP",
    "c=IN IP4 0.0.0.0",
    "a=inactive",
    "a=sendonly",
    "a=ptime:10",
    "a=ptime:200",
    "a=rtpmap:0 PCMU/0",
    "a=rtpmap:96 G722/8000/9",
    "a=rtpmap:101 PCMA/8000",
    "a=fmtp:101",
    "a=rtcp-mux",
    "a=crypto:1 AES_CM_128_HMAC_SHA1_80 inline:" + "A" * 40,
    "a=crypto:1 AES_256_CM_HMAC_SHA1_32 inline:" + "A" * 62 + "==",
    "a=crypto:2 NULL inline:" + "A" * 38,
]
HEADERS_TO_ADD = [
    "Require: 100rel",
    "Require: timer",
    "Session-Expires: 0",
    "Session-Expires: 4294967296;refresher=uas",
    "Min-SE: 99999999999",
    "Replaces: a;to-tag=1;from-tag=2",
    "Event: refer",
    "Event: presence",
    "Subscription-State: terminated",
    "RAck: 1 1 INVITE",
    "Refer-To: <>",
    "Contact: *",
    "Contact: <tel:1>",
    "Record-Route: <tel:1>",
    "Content-Type: multipart/mixed",
    "Content-Type: multipart/mixed;boundary=",
    "Content-Type: application/trickle-ice-sdpfrag",
    "Content-Type: application/media_control+xml",
    "P-Asserted-Identity: <",
    "Expires: 0",
]
METHODS = ["INVITE"] * 6
METHODS += ["UPDATE", "INFO", "NOTIFY", "PRACK", "MESSAGE", "SUBSCRIBE", "REFER", "OPTIONS", "ACK"]


class Mutating(Phone):
    """No change adds or alters an address, so whatever is answered goes to loopback."""

    def send_mutated(self, rng, method):
        lines = self.offer().splitlines()
        for _ in range(rng.randrange(4)):
            at = rng.randrange(len(lines))
            words = lines[at].split(" ")
            if "127.0.0.1" not in lines[at]:
                words[rng.randrange(len(words))] = rng.choice(["", "0", "-1", "9" * 30, "x" * 300])
            lines[at : at + 1] = (
                rng.choice(
                    [
                        [],
                        [lines[at]] * 2,
                        [" ".join(words)],
                        *[[lines[at], rng.choice(LINES_TO_ADD)]] * 4,
                    ]
                )
                or lines[:1]
            )
        headers = "".join(f"{each}\r\n" for each in rng.sample(HEADERS_TO_ADD, rng.randrange(3)))
        self.request(method, "\r\n".join([*lines, ""]), SDP + headers)
        self.sip.sendto(rng.randbytes(rng.randrange(1, 100)), self.server)


def throw_mutations(lines, seed):
    rng = random.Random(seed)
    with closing(Mutating(lines.address)) as phone:
        if rng.random() < 0.5:
            phone.invite()
        for _ in range(3 if phone.far_media[1] else 1):
            phone.send_mutated(rng, rng.choice(METHODS))
            time.sleep(0.02)
            for answer in list(phone.responses()):
                if answer.status_code == 200 and answer.cseq.method == "INVITE":
                    phone.acknowledge(answer)


@pytest.mark.parametrize("kamailio", [False, True])
def test_mutated_sip_and_sdp_do_not_disturb_a_call(kamailio):
    with Lines(kamailio=kamailio) as lines, lines.call() as (phone, call):
        for seed in range(100):
            throw_mutations(lines, seed)
            list(phone.listen())
        assert_audio_both_ways(phone, call)
        assert call.ending is None
